mod claude;
mod codex;
mod damage;

use std::{fs, path::Path};

use serde_json::Value;
use whoasked_import::{Imported, Log, LogFile};
use whoasked_record::{Event, Thread, label};

fn lines(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

fn logs(folder: &Path, files: &[(&str, &[u8])]) -> Vec<Log> {
    let open = |(name, bytes): &(&str, &[u8])| {
        fs::write(folder.join(name), bytes).unwrap();
        LogFile::open(&folder.join(name)).unwrap()
    };
    Log::group(files.iter().filter_map(open).collect())
}

fn import_all(files: &[(&str, &[u8])]) -> Vec<Imported> {
    let folder = tempfile::tempdir().unwrap();
    logs(folder.path(), files).iter().map(|log| log.read().unwrap()).collect()
}

fn import(bytes: impl AsRef<[u8]>) -> Imported {
    import_all(&[("log.jsonl", bytes.as_ref())]).pop().expect("it is a log")
}

/// One line for each part of the conversation, and for each gap.
fn story(imported: &Imported) -> Vec<String> {
    let tell = |event: &Event| {
        let what = match event {
            Event::Message(it) => {
                let kind = it.labels.get(label::KIND).map_or("", String::as_str);
                format!("{:?}[{kind}] {}", it.role, it.text)
            }
            Event::Reasoning(it) => {
                format!("thinks {}", it.text.as_deref().unwrap_or("(withheld)"))
            }
            Event::Call(it) => format!("call {} {} {}", it.call_id, it.tool, it.input),
            Event::Result(it) => format!("result {} {}", it.call_id, it.text),
            Event::Answer(it) => format!("says {}", it.text),
            Event::Tool(it) => format!("tool {} {}", it.name, it.description),
            Event::Gap(it) => return Some(format!("gap {}", it.detail)),
            _ => return None,
        };
        let Thread { session, branch, .. } = event.thread()?;
        let branch = branch.as_ref().map(|branch| format!("/{branch}")).unwrap_or_default();
        Some(format!("{session}{branch} {what}"))
    };
    imported.records.iter().filter_map(|record| tell(&record.event)).collect()
}

fn time(second: u32) -> String {
    format!("2026-01-01T00:00:{second:02}Z")
}
