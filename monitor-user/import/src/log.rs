//! From files to sandboxes.

use std::{
    collections::{HashMap, HashSet},
    fs, io,
    ops::ControlFlow,
    path::{Path, PathBuf},
};

use whoasked_record::{Event, Gap, GapKind, Record, Sandbox, Source, Thread, Time};

use crate::{Fault, Problem, claude, codex, rows, sink::Sink};

/// A file in which this many rows say nothing of an agent is not a log.
const MAX_FOREIGN_ROWS: u32 = 100;
/// More problems than this in one file are counted, and not listed or recorded one by one.
const MAX_PROBLEMS: usize = 1000;
const MAX_ID: usize = 64;
/// Sub-agents of sub-agents, which a forged file could make a cycle.
const MAX_NESTING: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Agent {
    Codex,
    ClaudeCode,
}

impl Agent {
    /// The name of its profile.
    pub fn name(self) -> &'static str {
        match self {
            Self::Codex => "codex",
            Self::ClaudeCode => "claude-code",
        }
    }

    /// The home in which the agent keeps this log, if it is still there.
    fn home_of(self, log: &Path) -> Option<String> {
        let folder = if self == Self::Codex { ".codex" } else { ".claude" };
        let own = log.ancestors().find(|ancestor| ancestor.ends_with(folder))?;
        own.parent()?.to_str().map(Into::into)
    }
}

/// One file that an agent wrote.
#[derive(Clone, Debug)]
pub struct LogFile {
    pub path: PathBuf,
    pub agent: Agent,
    pub bytes: u64,
    identity: Identity,
    is_document: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Identity {
    pub id: Option<String>,
    pub parent: Option<String>,
    pub is_branch: bool,
}

/// Reads one agent's rows.
pub(crate) trait Reader {
    /// How rows begin.
    fn row_start(&self) -> &'static str;
    fn row(&mut self, row: &str, sink: &mut Sink) -> Result<(), Fault>;
    fn finish(&mut self, _: &mut Sink) {}
}

impl LogFile {
    /// Whether a file found in a folder is worth opening.
    pub fn has_likely_name(path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.ends_with(".jsonl")
            || name.ends_with(".jsonl.zst")
            || (name.starts_with("rollout-") && name.ends_with(".json"))
    }

    /// Reads as far as it takes to tell whose log this is. `None` when it is no agent's.
    pub fn open(path: &Path) -> io::Result<Option<Self>> {
        let (mut found, mut foreign) = (None, 0);
        rows::for_each(path, |_, row| {
            match row.ok().and_then(identify) {
                Some(known) => found = Some(known),
                None => foreign += 1,
            }
            let is_named = found.as_ref().is_some_and(|(_, identity)| identity.id.is_some());
            match is_named || foreign > MAX_FOREIGN_ROWS {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            }
        })?;
        let is_document = found.is_none() && path.extension().is_some_and(|end| end == "json");
        if is_document {
            found = codex::document_rows(&rows::document(path)?).and_then(|rows| identify(rows[0]));
        }
        let (bytes, path) = (fs::metadata(path)?.len(), std::path::absolute(path)?);
        Ok(found.map(|(agent, identity)| Self { path, agent, bytes, identity, is_document }))
    }

    fn id(&self) -> &str {
        self.identity.id.as_deref().unwrap_or_else(|| self.stem())
    }

    fn stem(&self) -> &str {
        self.path.file_prefix().and_then(|stem| stem.to_str()).unwrap_or("unnamed")
    }

    fn read(&self, reader: &mut dyn Reader, mut sink: Sink, out: &mut Imported) -> io::Result<()> {
        sink.now.home = self.agent.home_of(&self.path);
        let listed_before = out.problems.len();
        let mut take = |line, row: Result<&str, Fault>| {
            let Err(fault) = row.clone().and_then(|row| reader.row(row, &mut sink)) else {
                return ControlFlow::Continue(());
            };
            if out.problems.len() - listed_before < MAX_PROBLEMS {
                sink.records.push(gap(&sink, format!("line {line}: {fault}")));
                out.problems.push(Problem { path: self.path.clone(), line, fault: fault.clone() });
            } else {
                out.unlisted_problems += 1;
            }
            if let (Fault::Torn, Ok(row)) = (fault, row) {
                salvage(reader, row, &mut sink);
            }
            ControlFlow::Continue(())
        };
        if self.is_document {
            let text = rows::document(&self.path)?;
            let rows = codex::document_rows(&text).unwrap_or_default();
            let _ = (1..).zip(rows).try_for_each(|(number, row)| take(number, Ok(row)));
        } else {
            rows::for_each(&self.path, take)?;
        }
        reader.finish(&mut sink);
        out.records.append(in_time_order(&mut sink.records));
        Ok(())
    }
}

fn identify(row: &str) -> Option<(Agent, Identity)> {
    let codex = codex::identify(row).map(|identity| (Agent::Codex, identity));
    codex.or_else(|| Some((Agent::ClaudeCode, claude::identify(row)?)))
}

fn gap(sink: &Sink, detail: String) -> Record {
    let session = Some(sink.now.thread.session.clone());
    let gap = Gap { kind: GapKind::LogRow, process: None, session, detail };
    Record { time: sink.time, event: Event::Gap(gap) }
}

/// An agent that was killed in the middle of a row appends its next one to the same line.
fn salvage(reader: &mut dyn Reader, line: &str, sink: &mut Sink) {
    if let Some(at) = line.rfind(reader.row_start()).filter(|&at| at > 0) {
        // The line is reported already.
        let _ = reader.row(&line[at..], sink);
    }
}

/// Keeps the file's order, and lets no record be dated before an earlier one.
fn in_time_order(records: &mut Vec<Record>) -> &mut Vec<Record> {
    let mut times = records.iter().map(|record| record.time);
    let mut latest = times.find(|time| *time != Time::default()).unwrap_or_default();
    for record in records.iter_mut() {
        latest = latest.max(record.time);
        record.time = latest;
    }
    records
}

/// One sandbox: a session's file, then those of its sub-agents.
#[derive(Clone, Debug)]
pub struct Log {
    /// The sandbox's id, made of the agent's name and the session's id.
    pub id: String,
    session: String,
    files: Vec<LogFile>,
}

#[derive(Clone, Debug, Default)]
pub struct Imported {
    /// From [`Event::Sandbox`] to [`Event::End`].
    pub records: Vec<Record>,
    pub problems: Vec<Problem>,
    pub unlisted_problems: usize,
}

impl Log {
    /// In the order of their paths. Two files that claim the same session stay apart.
    pub fn group(mut files: Vec<LogFile>) -> Vec<Self> {
        files.sort_by(|one, other| one.path.cmp(&other.path));
        files.dedup_by(|one, other| one.path == other.path);
        let (branches, mains): (Vec<_>, Vec<_>) =
            files.into_iter().partition(|file| file.identity.is_branch);
        let parents: HashMap<String, String> = (branches.iter())
            .filter_map(|file| Some((file.id().into(), file.identity.parent.clone()?)))
            .filter(|(id, parent)| id != parent)
            .collect();

        let mut logs = Vec::new();
        let mut by_session = HashMap::new();
        for file in mains {
            // A resumed transcript starts with rows of the old id, and is named after the new one.
            for id in [file.id(), file.stem()] {
                by_session.entry((file.agent, id.to_owned())).or_insert(logs.len());
            }
            logs.push(Self { id: String::new(), session: file.id().into(), files: vec![file] });
        }
        for file in branches {
            let ancestors = std::iter::successors(Some(file.id()), |id| Some(parents.get(*id)?));
            let session = ancestors.take(MAX_NESTING).last().unwrap_or_default().to_owned();
            let at = *by_session.entry((file.agent, session.clone())).or_insert(logs.len());
            match logs.get_mut(at) {
                Some(log) => log.files.push(file),
                None => logs.push(Self { id: String::new(), session, files: vec![file] }),
            }
        }
        name(&mut logs);
        logs
    }

    pub fn path(&self) -> &Path {
        &self.files[0].path
    }

    pub fn files(&self) -> &[LogFile] {
        &self.files
    }

    pub fn read(&self) -> io::Result<Imported> {
        let sandbox = Sandbox {
            id: self.id.clone(),
            source: Source::AgentLog,
            subject: self.path().to_string_lossy().into(),
            ..Sandbox::default()
        };
        let first = Record { time: Time::default(), event: Event::Sandbox(sandbox) };
        let mut out = Imported { records: vec![first], ..Imported::default() };
        let has_parent = !self.files[0].identity.is_branch;
        let mut seen = HashSet::new();
        for file in &self.files {
            let branch = file.identity.is_branch.then(|| file.id().to_owned());
            let reader: &mut dyn Reader = match file.agent {
                Agent::Codex => &mut codex::Rollout::new(branch.clone(), has_parent),
                Agent::ClaudeCode => &mut claude::Transcript::new(&mut seen),
            };
            let thread = Thread { session: self.session.clone(), branch, process: None };
            file.read(reader, Sink::new(file.agent, thread), &mut out).map_err(|error| {
                io::Error::new(error.kind(), format!("{}: {error}", file.path.display()))
            })?;
        }
        if self.files.len() > 1 {
            out.records[1..].sort_by_key(|record| record.time);
        }
        out.records.push(Record { time: Time::default(), event: Event::End });
        in_time_order(&mut out.records);
        Ok(out)
    }
}

fn name(logs: &mut [Log]) {
    let mut uses = HashMap::<String, u32>::new();
    for log in logs {
        let safe = |c: char| if c.is_ascii_alphanumeric() { c } else { '-' };
        let session: String = log.session.chars().take(MAX_ID).map(safe).collect();
        let id = format!("{}-{session}", log.files[0].agent.name());
        let count = uses.entry(id.clone()).and_modify(|count| *count += 1).or_insert(1);
        log.id = if *count == 1 { id } else { format!("{id}_{count}") };
    }
}
