use serde_json::{Value, json};
use whoasked_record::Event;

use crate::{import, import_all, lines, story, time};

fn row(second: u32, kind: &str, payload: Value) -> Value {
    json!({ "timestamp": time(second), "type": kind, "payload": payload })
}

pub fn header(id: &str) -> Value {
    row(0, "session_meta", json!({ "id": id, "cwd": "/home/ann/app", "source": "cli" }))
}

fn message(text: &str) -> Value {
    json!({ "type": "message", "role": "user", "content": [{ "type": "input_text", "text": text }] })
}

fn item(second: u32, item: Value) -> Value {
    row(second, "response_item", item)
}

pub fn typed(second: u32, text: &str) -> Value {
    row(second, "event_msg", json!({ "type": "user_message", "message": text }))
}

fn call(id: &str) -> Value {
    json!({ "type": "function_call", "name": "shell", "arguments": "{}", "call_id": id })
}

#[test]
fn only_what_an_event_confirms_is_marked_as_typed() {
    let completed =
        json!({ "type": "UserMessage", "content": [{ "type": "text", "text": "three" }] });
    let imported = import(lines(&[
        header("s"),
        item(1, message("rules")),
        item(1, message("one")),
        typed(1, "one"),
        typed(2, "two"),
        item(2, message("two")),
        item(3, message("three")),
        row(3, "event_msg", json!({ "type": "item_completed", "item": completed })),
        row(4, "compacted", json!({ "message": "sum", "replacement_history": [message("one")] })),
    ]));
    let expected = [
        "s User[response_item] rules",
        "s User[user_message] one",
        "s User[user_message] two",
        "s User[user_message] three",
        "s User[compacted] sum",
    ];
    assert_eq!(story(&imported), expected);
}

#[test]
fn codexs_own_labels_are_kept() {
    let mut labelled = message("one");
    labelled["internal_chat_message_metadata_passthrough"] =
        json!({ "content_item_kinds": ["hook"] });
    let imported = import(lines(&[header("s"), item(1, labelled), typed(1, "one")]));
    assert_eq!(story(&imported), ["s User[hook] one"]);
}

#[test]
fn every_form_of_call_and_result_is_read() {
    let found =
        json!([{ "name": "mcp__wiki", "tools": [{ "name": "ask", "description": "Asks" }] }]);
    let items = [
        json!({ "type": "reasoning", "summary": [{ "text": "hm" }], "content": null }),
        json!({ "type": "custom_tool_call", "name": "exec", "input": "js", "call_id": "a" }),
        json!({ "type": "custom_tool_call_output", "call_id": "a", "output": [{ "text": "ok" }] }),
        json!({ "type": "local_shell_call", "call_id": "b", "action": { "command": ["ls"] } }),
        json!({ "type": "function_call_output", "call_id": "b", "output": "ok" }),
        json!({ "type": "function_call", "namespace": "mcp__wiki", "name": "ask", "call_id": "c", "arguments": "{}" }),
        json!({ "type": "tool_search_output", "call_id": "d", "tools": found }),
    ];
    let rows: Vec<_> = [header("s")].into_iter().chain(items.map(|it| item(1, it))).collect();
    let expected = [
        "s thinks hm",
        "s call a exec js",
        "s result a ok",
        r#"s call b local_shell {"command":["ls"]}"#,
        "s result b ok",
        "s call c mcp__wiki__ask {}",
        "s result d ",
        "s tool mcp__wiki ",
        "s tool mcp__wiki__ask Asks",
    ];
    assert_eq!(story(&import(lines(&rows))), expected);
}

#[test]
fn the_newest_generation_has_no_unknown_rows() {
    let offered =
        json!({ "type": "additional_tools", "tools": [{ "name": "exec", "description": "Runs" }] });
    let imported = import(lines(&[
        header("s"),
        item(1, offered),
        row(1, "world_state", json!({ "full": true })),
        row(1, "token_usage_record", json!({})),
        row(2, "inter_agent_communication", json!({ "content": "done" })),
    ]));
    assert_eq!(story(&imported), ["s tool exec Runs", "s User[agent_message] done"]);
}

#[test]
fn older_generations_have_no_labels() {
    let head = json!({ "id": "s", "timestamp": time(0), "instructions": null });
    let context = "<environment_context><cwd>/root/app</cwd></environment_context>";
    let bare =
        lines(&[head.clone(), json!({ "record_type": "state" }), message(context), call("c")]);
    let document =
        format!("{:#}", json!({ "session": head, "items": [message(context), call("c")] }));
    let all = import_all(&[("a.jsonl", bare.as_bytes()), ("rollout-b.json", document.as_bytes())]);
    assert_eq!(all.len(), 2);
    for imported in all {
        assert_eq!(story(&imported), [&format!("s User[] {context}"), "s call c shell {}"]);
        let Event::Session(session) = &imported.records[1].event else { panic!() };
        assert_eq!(
            (session.cwd.as_deref(), session.home.as_deref()),
            (Some("/root/app"), Some("/root"))
        );
    }
}

#[test]
fn a_forked_sub_agent_joins_its_parent_without_the_history_it_copied() {
    let id = |time| format!("01990000-000{time}-7000-8000-000000000000");
    let turn =
        |second| row(second, "event_msg", json!({ "type": "task_started", "turn_id": id(second) }));
    let history = [header("s"), turn(1), typed(1, "go"), item(1, call("spawn"))];
    let source = json!({ "subagent": { "thread_spawn": { "parent_thread_id": "s" } } });
    let fork =
        row(2, "session_meta", json!({ "id": id(2), "forked_from_id": "s", "source": source }));
    let child = lines(&[fork]) + &lines(&history) + &lines(&[turn(3), typed(3, "task")]);
    let parent = lines(&history);

    let task = format!("s/{} User[user_message] task", id(2));
    let expected = [["s User[user_message] go", "s call spawn shell {}", &task]];
    let both = import_all(&[("a.jsonl", child.as_bytes()), ("b.jsonl", parent.as_bytes())]);
    assert_eq!(both.iter().map(story).collect::<Vec<_>>(), expected);
    assert_eq!([story(&import(&child))], expected);
}

#[test]
fn a_compressed_rollout_is_the_same_rollout() {
    let plain = lines(&[header("s"), typed(1, "go")]);
    let packed = zstd::encode_all(plain.as_bytes(), 1).unwrap();
    assert_eq!(story(&import_all(&[("a.jsonl.zst", &packed)])[0]), ["s User[user_message] go"]);
}
