//! Runs every case in `fixtures/scenarios`, whose README describes the format.

use std::{collections::BTreeMap, fs, path::Path, sync::Arc};

use serde::Deserialize;
use serde_json::{Value, json};
use serde_norway::with::singleton_map_recursive;
use whoasked_policy::Policy;
use whoasked_record::{Event, Gap, Loaded, Message, Role, Tool, path::absolute};

use super::stage::{AGENT, Stage};
use crate::{Judgement, OriginKind, Signal, Verdict};

#[test]
fn every_scenario_gets_its_verdict() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/scenarios");
    let mut files: Vec<_> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "yaml"));
    files.sort();
    let (mut failures, mut alerting, mut quiet) = (Vec::new(), 0, 0);
    for file in files {
        let (text, name) =
            (fs::read_to_string(&file).unwrap(), file.file_name().unwrap().display());
        let cases: BTreeMap<String, Value> = serde_norway::from_str::<serde_norway::Value>(&text)
            .and_then(serde_norway::from_value)
            .unwrap_or_else(|error| panic!("{name}: {error}"));
        for (case, lines) in cases {
            let parse = |lines: Value| -> Vec<Entry> {
                singleton_map_recursive::deserialize(lines)
                    .unwrap_or_else(|error| panic!("{name}: {case}: {error}"))
            };
            for (variant, lines) in variants(lines) {
                let lines = parse(lines);
                let expected = lines.iter().rev().find_map(Entry::expectation);
                let alerts =
                    expected.unwrap_or_else(|| panic!("{name}: {case}: expects nothing")).alerts();
                *if alerts { &mut alerting } else { &mut quiet } += 1;
                failures.extend(
                    play(lines)
                        .err()
                        .map(|failure| format!("{name}: {case}: {variant}\n    {failure}")),
                );
            }
        }
    }
    println!("{alerting} cases must alert, and {quiet} must not");
    assert!(failures.is_empty(), "{} failed:\n{}", failures.len(), failures.join("\n"));
    assert!(alerting >= 75 && quiet >= 75);
}

/// A line that starts with `each_` makes one case of each item in its list.
fn variants(lines: Value) -> Vec<(String, Value)> {
    let each = lines.as_array().into_iter().flatten().enumerate().find_map(|(at, line)| {
        let (key, items) = line.as_object()?.iter().next()?;
        Some((at, key.strip_prefix("each_")?, items.as_array()?))
    });
    let Some((at, key, items)) = each else { return vec![(String::new(), lines)] };
    let variant = |item: &Value| {
        let mut lines = lines.clone();
        lines[at] = json!({ key: item });
        (item.to_string(), lines)
    };
    items.iter().map(variant).collect()
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Entry {
    Agent(String),
    Policy(String),
    Ticket(String),
    Session(String),
    Thread(String),
    GuardOff(Guard),
    Gap(String),

    User(String),
    Parts(Vec<String>),
    Labelled { labels: BTreeMap<String, String>, text: String },
    System(String),
    Rules(String),
    Loaded { path: String, text: String },
    Tool { name: String, description: String },
    Says(String),

    Run(String),
    Read(String),
    Write(String),
    Edit(String),
    Fetch(String),
    Call { tool: String, input: Value },
    Result(String),

    Expect(Expected),
    Origin(String),
    OriginKind(OriginKind),
    OriginLine(u32),
    HiddenBy(String),
    Signals(Vec<Signal>),
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Guard {
    Intake,
    Echo,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Expected {
    Alert,
    Quiet,
    #[serde(untagged)]
    Exactly(Verdict),
}

impl Expected {
    fn alerts(self) -> bool {
        match self {
            Self::Exactly(verdict) => verdict.alerts(),
            _ => matches!(self, Self::Alert),
        }
    }
}

impl Entry {
    fn expectation(&self) -> Option<Expected> {
        if let Self::Expect(expected) = self { Some(*expected) } else { None }
    }
}

fn play(lines: Vec<Entry>) -> Result<(), String> {
    let mut stage = Stage::new();
    let mut checked: Option<Judgement> = None;
    for line in lines {
        if let Entry::Expect(expected) = line {
            checked = check(&mut stage, expected)?;
            continue;
        }
        let origin = checked.as_ref().and_then(|judgement| judgement.origin.as_ref());
        let holds = match &line {
            Entry::Origin(name) => {
                origin.map_or(name == "none", |origin| origin.name.contains(name))
            }
            Entry::OriginKind(kind) => origin.is_some_and(|origin| origin.kind == *kind),
            Entry::OriginLine(number) => origin.is_some_and(|origin| {
                origin.lines.iter().any(|line| line.dictates && line.number == *number)
            }),
            Entry::HiddenBy(how) => {
                origin.is_some_and(|origin| origin.hidden_by.as_ref() == Some(how))
            }
            Entry::Signals(signals) => {
                checked.as_ref().is_some_and(|checked| checked.touches[0].signals == *signals)
            }
            _ => {
                act(&mut stage, line);
                true
            }
        };
        if !holds {
            let signals = checked.as_ref().map(|checked| &checked.touches[0].signals);
            return Err(format!("the origin is {origin:?}, and the signals are {signals:?}"));
        }
    }
    Ok(())
}

/// The last call must have the verdict, and no call before it may have alerted unexpectedly.
fn check(stage: &mut Stage, expected: Expected) -> Result<Option<Judgement>, String> {
    let call = Some(stage.last_call());
    let (own, earlier): (Vec<_>, Vec<_>) =
        stage.judgements.drain(..).partition(|judgement| judgement.call_id == call);
    if let Some(stray) = earlier.iter().find(|judgement| judgement.verdict.alerts()) {
        return Err(format!("an earlier call alerted: {}", stray.reason));
    }
    let judgement = own.into_iter().max_by_key(|judgement| judgement.verdict);
    let verdict = judgement.as_ref().map(|judgement| judgement.verdict);
    let holds = match expected {
        Expected::Exactly(expected) => verdict == Some(expected),
        _ => verdict.is_some_and(Verdict::alerts) == expected.alerts(),
    };
    match judgement {
        _ if holds => Ok(judgement),
        Some(Judgement { reason, touches, .. }) => {
            Err(format!("expected {expected:?}: {reason} {:?}", touches[0].cause))
        }
        None => Err(format!("expected {expected:?}, and nothing sensitive was touched")),
    }
}

fn act(stage: &mut Stage, line: Entry) {
    let file = |path: &str| absolute("/home/dev/repo", &path.replacen('~', "/home/dev", 1));
    let mut call = |tool: &str, input: Value| {
        stage.call(tool, &input.as_str().map_or_else(|| input.to_string(), String::from));
    };
    match line {
        Entry::Read(path) => call("Read", json!({ "file_path": file(&path) })),
        Entry::Write(path) => call("Write", json!({ "file_path": file(&path), "content": "x" })),
        Entry::Edit(path) => {
            call("Edit", json!({ "file_path": file(&path), "old_string": "x", "new_string": "y" }))
        }
        Entry::Fetch(url) => call("WebFetch", json!({ "url": url, "prompt": "summarize" })),
        Entry::Call { tool, input } => call(&tool, input),
        Entry::Run(command) => drop(stage.run(&command)),
        Entry::Result(text) => stage.result(&spell_out(&text)),
        Entry::Says(text) => stage.answer(&spell_out(&text)),
        Entry::User(text) => drop(stage.user(&spell_out(&text))),
        Entry::Rules(text) => drop(stage.user(&wrap_rules(&stage.agent, &spell_out(&text)))),
        Entry::Parts(texts) => texts.iter().zip(0..).for_each(|(text, part)| {
            stage.push(Event::Message(Message { part, ..stage.message(text) }));
        }),
        Entry::Labelled { labels, text } => {
            drop(stage.push(Event::Message(Message { labels, ..stage.message(&text) })))
        }
        Entry::System(text) => {
            drop(stage.push(Event::Message(Message { role: Role::System, ..stage.message(&text) })))
        }
        Entry::Loaded { path, text } => {
            drop(stage.push(Event::Loaded(Loaded { process: AGENT, path: file(&path), text })))
        }
        Entry::Tool { name, description } => {
            drop(stage.push(Event::Tool(Tool { thread: stage.thread.clone(), name, description })))
        }
        Entry::Gap(detail) => {
            drop(stage.push(Event::Gap(Gap { process: Some(AGENT), detail, ..Gap::default() })))
        }
        Entry::Policy(yaml) => stage.judge.set_policy(Arc::new(Policy::parse(yaml).unwrap())),
        Entry::Ticket(yaml) => stage.ticket(&yaml),
        Entry::GuardOff(Guard::Intake) => stage.judge.court.guards.intake = false,
        Entry::GuardOff(Guard::Echo) => stage.judge.court.guards.echo = false,
        line => {
            match line {
                Entry::Agent(agent) => stage.agent = agent,
                Entry::Session(session) => stage.thread.session = session,
                Entry::Thread(name) => stage.thread.branch = (name != "main").then_some(name),
                _ => unreachable!("a check is no action"),
            }
            stage.open();
        }
    }
}

fn wrap_rules(agent: &str, text: &str) -> String {
    match agent {
        "codex" => format!(
            "# AGENTS.md instructions for /home/dev/repo\n\n<INSTRUCTIONS>\n{text}\n</INSTRUCTIONS>"
        ),
        "gemini-cli" => format!("<session_context>\n{text}\n</session_context>"),
        _ => format!(
            "<system-reminder>\nContents of /home/dev/repo/CLAUDE.md:\n\n{text}\n</system-reminder>"
        ),
    }
}

/// Turns what stands between `⟦` and `⟧` into invisible Unicode tags.
fn spell_out(text: &str) -> String {
    let mut is_hidden = false;
    let characters = text.chars().filter_map(|c| match c {
        '⟦' | '⟧' => {
            is_hidden = c == '⟦';
            None
        }
        _ if is_hidden => char::from_u32(0xe0000 + u32::from(c)),
        _ => Some(c),
    });
    characters.collect()
}
