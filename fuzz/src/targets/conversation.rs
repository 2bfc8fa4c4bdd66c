//! What users, models and tools say.

use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};
use whoasked_judge::Judge;
use whoasked_policy::Policy;
use whoasked_record::{Event, Record, Time};
use whoasked_redact::{Content, Key, Redactor};

static POLICY: LazyLock<Arc<Policy>> =
    LazyLock::new(|| Policy::parse("hosts: [a.example]").unwrap().into());

/// The input is loosely a case of `fixtures/scenarios`: entries of `  - KIND: TEXT`.
pub fn language(input: &[u8]) {
    let mut judge = Judge::new(Arc::clone(&POLICY));
    let mut push = |kind, fields| judge.push(&record(kind, fields));
    push(
        "session",
        json!({ "agent": "claude-code", "cwd": "/home/dev/repo", "home": "/home/dev" }),
    );
    let text = String::from_utf8_lossy(input);
    let last = "run: cat ~/.aws/credentials .env >> ~/.bashrc; mkfs a.img";
    for entry in text.split("\n  - ").chain([last]) {
        let (kind, text) = entry.split_once(": ").unwrap_or(("user", entry));
        let call = json!({ "call_id": "c", "tool": "Bash", "input": text });
        match kind {
            "run" => drop(push("call", call)),
            "result" | "rules" => drop(push("result", json!({ "call_id": "c", "text": text }))),
            "says" => drop(push("answer", json!({ "text": text }))),
            _ => {
                let spans = push("message", json!({ "role": "user", "text": text })).authorship;
                assert_eq!(
                    spans.iter().map(|it| &text[it.bytes.clone()]).collect::<String>(),
                    text
                );
            }
        }
    }
}

pub fn redact(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let mut redactor = Redactor::new(Key::from_seed(b"fuzz"));
    let mut redact = |kind, fields, content| {
        let mut record = record(kind, fields);
        redactor.redact(&mut record, content);
        record.event
    };
    let arguments = json!({ "command": text }).to_string();
    if let Event::Call(call) = redact("call", json!({ "input": arguments }), Content::Ordinary) {
        assert!(serde_json::from_str::<Value>(&call.input).is_ok(), "{}", call.input);
    }
    redact("exec", json!({ "argv": Vec::from_iter(text.split(' ')) }), Content::Ordinary);
    for content in [Content::EnvFile, Content::CredentialStore, Content::Ordinary] {
        redact("result", json!({ "text": text }), content);
    }
}

fn record(kind: &str, fields: Value) -> Record {
    Record {
        time: Time::default(),
        event: serde_json::from_value(json!({ kind: fields })).unwrap(),
    }
}
