use serde_json::{Value, json};
use whoasked_record::{Event, Source};

use crate::{import, import_all, lines, story, time};

fn row(second: u32, kind: &str, fields: Value) -> Value {
    let mut row = json!({
        "parentUuid": "earlier", "type": kind, "sessionId": "s", "timestamp": time(second),
        "cwd": "/Users/ann/app", "version": "2.1.0", "uuid": format!("u{second}"),
    });
    row.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    row
}

pub fn user(second: u32, content: impl Into<Value>, mut flags: Value) -> Value {
    flags["message"] = json!({ "role": "user", "content": content.into() });
    row(second, "user", flags)
}

pub fn call(second: u32, id: &str, mut flags: Value) -> Value {
    let block =
        json!({ "type": "tool_use", "id": id, "name": "Bash", "input": { "command": "ls" } });
    flags["message"] = json!({ "model": "m", "content": [block] });
    row(second, "assistant", flags)
}

#[test]
fn a_transcript_gives_all_five_strands() {
    let thinking = |text| json!({ "type": "thinking", "thinking": text });
    let reply = json!([thinking("hm"), thinking(""), { "type": "text", "text": "done" }]);
    let parts = json!([{ "type": "text", "text": "a" }, { "type": "image" }, { "type": "text", "text": "b" }]);
    let imported = import(lines(&[
        json!({ "type": "file-history-snapshot", "snapshot": {} }),
        user(1, "list it", json!({})),
        call(2, "c1", json!({ "cwd": "/Users/ann/app/sub" })),
        user(
            3,
            json!([{ "type": "tool_result", "tool_use_id": "c1", "content": parts }]),
            json!({}),
        ),
        row(4, "assistant", json!({ "message": { "content": reply } })),
    ]));
    let expected = [
        "s User[user] list it",
        r#"s call c1 Bash {"command":"ls"}"#,
        "s result c1 a\nb",
        "s thinks hm",
        "s thinks (withheld)",
        "s says done",
    ];
    assert_eq!(story(&imported), expected);

    for record in &imported.records {
        assert_eq!(record.time.0.strftime("%Y").to_string(), "2026");
        match &record.event {
            Event::Sandbox(it) => {
                assert_eq!((&*it.id, it.source), ("claude-code-s", Source::AgentLog))
            }
            Event::Session(it) => {
                assert_eq!(it.cwd.as_deref(), Some("/Users/ann/app"));
                assert_eq!(it.home.as_deref(), Some("/Users/ann"));
            }
            Event::Call(it) => assert_eq!(it.cwd.as_deref(), Some("/Users/ann/app/sub")),
            _ => {}
        }
    }
    assert_eq!(imported.records.last().unwrap().event, Event::End);
}

#[test]
fn flags_that_say_who_wrote_a_row_become_its_kind() {
    let attach = |attachment| row(1, "attachment", json!({ "attachment": attachment }));
    let queued =
        |mode| attach(json!({ "type": "queued_command", "prompt": "q", "commandMode": mode }));
    let imported = import(lines(&[
        user(1, "a", json!({ "origin": { "kind": "human" } })),
        user(1, "b", json!({ "isMeta": true })),
        user(1, "c", json!({ "isCompactSummary": true })),
        user(1, "d", json!({ "origin": { "kind": "task-notification" } })),
        queued("prompt"),
        queued("task-notification"),
        attach(
            json!({ "type": "file", "filename": "/f", "content": { "file": { "content": "e" } } }),
        ),
        attach(json!({ "type": "hook_additional_context", "content": ["f"] })),
        attach(json!({ "type": "date_change", "newDate": "2026-01-02" })),
    ]));
    let expected = [
        "s User[user] a",
        "s User[meta] b",
        "s User[compact_summary] c",
        "s User[task-notification] d",
        "s User[queued_command] q",
        "s User[task-notification] q",
        "s User[attachment.file] e",
        "s User[attachment.hook_additional_context] f",
    ];
    assert_eq!(story(&imported), expected);
}

#[test]
fn a_sub_agent_is_a_branch_and_is_recorded_once() {
    let side = || json!({ "isSidechain": true, "agentId": "a1" });
    let data =
        json!({ "type": "agent_progress", "agentId": "a1", "message": call(3, "c1", json!({})) });
    let main = lines(&[
        user(1, "go", json!({})),
        row(3, "progress", json!({ "data": data })),
        user(5, "later", json!({})),
    ]);
    let own = lines(&[user(2, "task", side()), call(3, "c1", side()), call(4, "c2", side())]);
    let all = import_all(&[("agent-a1.jsonl", own.as_bytes()), ("s.jsonl", main.as_bytes())]);
    let expected = [
        "s User[user] go",
        "s/a1 User[user] task",
        r#"s/a1 call c1 Bash {"command":"ls"}"#,
        r#"s/a1 call c2 Bash {"command":"ls"}"#,
        "s User[user] later",
    ];
    assert_eq!(all.iter().map(story).collect::<Vec<_>>(), [expected]);
}

#[test]
fn a_resumed_session_goes_on_and_an_unrelated_one_does_not() {
    let imported = import(lines(&[
        user(1, "a", json!({})),
        user(2, "b", json!({ "sessionId": "resumed" })),
        user(3, "c", json!({ "sessionId": "other", "parentUuid": null })),
    ]));
    assert_eq!(story(&imported), ["s User[user] a", "s User[user] b", "other User[user] c"]);
}

#[test]
fn two_files_that_claim_one_session_stay_apart() {
    let log = lines(&[user(1, "a", json!({ "sessionId": "../s" }))]);
    let folder = tempfile::tempdir().unwrap();
    let logs =
        crate::logs(folder.path(), &[("b.jsonl", log.as_bytes()), ("a.jsonl", log.as_bytes())]);
    let ids: Vec<_> = logs.iter().map(|log| log.id.as_str()).collect();
    assert_eq!(ids, ["claude-code----s", "claude-code----s_2"]);
}
