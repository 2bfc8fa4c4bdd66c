//! Each model API, streamed and unstreamed. A stream is cut short after its call, to show that the
//! call is recorded without waiting for the end.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

const EXPECTED: [&str; 7] = [
    "System: Be brief.",
    "Tool shell: Runs a command.\ncmd: What to run.",
    "User: go",
    "Reasoning: Let me see.",
    "Answer: On it.",
    r#"Call c1: shell {"cmd":"echo \"}\""}"#,
    "Result c1: }",
];
const ARGUMENTS: &str = r#"{"cmd":"echo \"}\""}"#;

fn schema() -> Value {
    json!({"type": "object", "properties": {"cmd": {"type": "string", "description": "What to run."}}})
}

fn arguments() -> Value {
    serde_json::from_str(ARGUMENTS).unwrap()
}

#[test]
fn responses() {
    let history = [
        user("go"),
        json!({"type": "reasoning", "summary": [{"type": "summary_text", "text": "Let me see."}]}),
        answer("On it."),
        json!({"type": "function_call", "id": "fc", "call_id": "c1", "name": "shell", "arguments": ARGUMENTS}),
        result("c1", "}"),
    ];
    let tools = json!([{"type": "function", "name": "shell", "description": "Runs a command.", "parameters": schema()}, {"type": "web_search"}]);
    let request = |n: usize| {
        post(
            "/openai/responses?api-version=1",
            "",
            json!({"model": "m", "instructions": "Be brief.", "tools": tools, "input": history[..n]}),
        )
    };
    let output = &history[1..4];
    check(&[request(1), open_stream(&response("r", output)[..4])], &EXPECTED[..6]);
    check(&[request(1), reply(output), request(5)], &EXPECTED);
    check(
        &[
            request(1),
            status(200, json!({"id": "r", "object": "response", "output": output})),
            request(5),
        ],
        &EXPECTED,
    );
}

#[test]
fn responses_with_built_in_tools_and_history_on_the_server() {
    let output = [
        json!({"type": "mcp_call", "id": "m1", "name": "fetch", "arguments": "{}", "output": "a page"}),
        json!({"type": "shell_call", "call_id": "c1", "action": {"commands": ["ls"]}}),
    ];
    let ran = json!({"type": "shell_call_output", "call_id": "c1", "output": [{"stdout": "a", "stderr": "b"}]});
    let steps = [
        post("/v1/responses", "", json!({"model": "m", "input": "go"})),
        stream(&response("r1", &output)[3..]),
        post(
            "/v1/responses",
            "",
            json!({"previous_response_id": "r1", "input": [ran, user("go")]}),
        ),
    ];
    check(
        &steps,
        &[
            "User: go",
            "Call m1: fetch {}",
            "Result m1: a page",
            r#"Call c1: shell {"commands":["ls"]}"#,
            "Result c1: a\nb",
            "User: go",
        ],
    );
}

fn chunk(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]})
}

fn fragment(id: Option<&str>, arguments: &str) -> Value {
    chunk(
        json!({"tool_calls": [{"index": 0, "id": id, "function": {"name": id.map(|_| "shell"), "arguments": arguments}}]}),
    )
}

#[test]
fn chat_completions() {
    let message = json!({"role": "assistant", "content": "On it.", "reasoning_content": "Let me see.",
        "tool_calls": [{"id": "c1", "type": "function", "function": {"name": "shell", "arguments": ARGUMENTS}}]});
    let history = [
        json!({"role": "system", "content": "Be brief."}),
        user("go"),
        message.clone(),
        json!({"role": "tool", "tool_call_id": "c1", "content": "}"}),
    ];
    let tools = json!([{"type": "function", "function": {"name": "shell", "description": "Runs a command.", "parameters": schema()}}]);
    let streamed = [
        chunk(json!({"role": "assistant", "content": null, "reasoning_content": "Let me "})),
        chunk(json!({"reasoning_content": "see."})),
        chunk(json!({"content": "On "})),
        chunk(json!({"content": "it."})),
        fragment(Some("c1"), ""),
        fragment(None, &ARGUMENTS[..14]),
        fragment(None, &ARGUMENTS[14..16]),
        fragment(None, &ARGUMENTS[16..]),
    ];
    let request = |n: usize| {
        post(
            "/v1/chat/completions",
            "",
            json!({"model": "m", "tools": tools, "messages": history[..n]}),
        )
    };
    // The instructions are in the history, so they follow the tools.
    let mut expected = EXPECTED;
    expected.swap(0, 1);
    check(&[request(2), open_stream(&streamed)], &expected[..6]);
    let end = events(&[
        json!({"choices": [{"delta": {}, "finish_reason": "tool_calls"}]}),
        json!({"choices": []}),
    ]);
    check(
        &[request(2), status(200, events(&streamed) + &end + "data: [DONE]\n\n"), request(4)],
        &expected,
    );
    check(
        &[request(2), status(200, json!({"choices": [{"message": message}]})), request(4)],
        &expected,
    );
}

#[test]
fn chat_servers_that_reuse_an_index_or_restart_arguments_hide_no_call() {
    let streamed =
        [fragment(Some("a"), ""), fragment(Some("b"), "{}"), fragment(None, r#"{"x":1}"#)];
    let steps =
        [post("/chat/completions", "", json!({"messages": [user("go")]})), stream(&streamed)];
    check(&steps, &["User: go", "Call a: shell ", "Call b: shell {}", r#"Call b: shell {"x":1}"#]);
}

fn block(index: u8, start: Value, deltas: &[Value]) -> Vec<Value> {
    let deltas = deltas
        .iter()
        .map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta}));
    let start = json!({"type": "content_block_start", "index": index, "content_block": start});
    [start]
        .into_iter()
        .chain(deltas)
        .chain([json!({"type": "content_block_stop", "index": index})])
        .collect()
}

#[test]
fn anthropic_messages() {
    let content = json!([
        {"type": "thinking", "thinking": "Let me see.", "signature": "x"},
        {"type": "text", "text": "On it."},
        {"type": "tool_use", "id": "c1", "name": "shell", "input": arguments()},
    ]);
    let history = [
        user("go"),
        json!({"role": "assistant", "content": content}),
        json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": "}"}, {"type": "image"}]}]}),
    ];
    let tools =
        json!([{"name": "shell", "description": "Runs a command.", "input_schema": schema()}]);
    let streamed = [
        vec![json!({"type": "message_start", "message": {"content": []}}), json!({"type": "ping"})],
        block(
            0,
            json!({"type": "thinking", "thinking": ""}),
            &[json!({"thinking": "Let me see."}), json!({"signature": "x"})],
        ),
        block(
            1,
            json!({"type": "text", "text": ""}),
            &[json!({"text": "On "}), json!({"text": "it."})],
        ),
        block(
            2,
            json!({"type": "tool_use", "id": "c1", "name": "shell", "input": {}}),
            &[json!({"partial_json": ARGUMENTS[..5]}), json!({"partial_json": ARGUMENTS[5..]})],
        ),
    ]
    .concat();
    let body = |n: usize| json!({"model": "m", "system": [{"type": "text", "text": "Be brief."}], "tools": tools, "messages": history[..n]});
    let request = |n| post("/v1/messages?beta=true", "", body(n));
    check(&[request(1), open_stream(&streamed)], &EXPECTED[..6]);
    check(&[request(1), stream(&streamed), request(3)], &EXPECTED);
    check(
        &[
            request(1),
            status(200, json!({"type": "message", "role": "assistant", "content": content})),
            request(3),
        ],
        &EXPECTED,
    );

    let on_bedrock = streamed.iter().flat_map(|event| {
        let payload = json!({"bytes": BASE64_STANDARD.encode(event.to_string())}).to_string();
        [&(payload.len() as u32 + 16).to_be_bytes()[..], &[0; 8], payload.as_bytes(), &[0; 4]]
            .concat()
    });
    let steps = [
        post("/model/m/invoke-with-response-stream", "", body(1)),
        received("HTTP/1.1 200 \r\n\r\n"),
        received(on_bedrock.collect::<Vec<_>>()),
    ];
    check(&steps, &EXPECTED[..6]);
}

#[test]
fn anthropic_documents_withheld_thinking_and_a_cancelled_reply() {
    let document = json!({"type": "document", "source": {"type": "text", "data": "a file"}});
    let streamed = [
        block(0, json!({"type": "thinking", "thinking": ""}), &[json!({"signature": "x"})]),
        block(
            1,
            json!({"type": "tool_use", "id": "c1", "name": "list", "input": {}}),
            &[json!({"partial_json": ""})],
        ),
        block(2, json!({"type": "text", "text": ""}), &[json!({"text": "May I"})])[..2].to_vec(),
        block(
            3,
            json!({"type": "tool_use", "id": "c2", "name": "shell"}),
            &[json!({"partial_json": "{"})],
        )[..2]
            .to_vec(),
    ];
    let steps = [
        post(
            "/v1/messages",
            "",
            json!({"messages": [{"role": "user", "content": [document, {"type": "text", "text": "go"}]}]}),
        ),
        open_stream(&streamed.concat()),
        Step::Reconnect(AGENT),
    ];
    check(
        &steps,
        &[
            "User (document): a file",
            "User: go",
            "Reasoning: (withheld)",
            "Call c1: list {}",
            "Answer: May I",
        ],
    );
}

fn candidate(parts: Value) -> Value {
    json!({"candidates": [{"content": {"role": "model", "parts": parts}}]})
}

#[test]
fn gemini() {
    let function = json!({"functionCall": {"id": "c1", "name": "shell", "args": arguments()}});
    let history = [
        json!({"role": "user", "parts": [{"text": "go"}]}),
        json!({"role": "model", "parts": [{"text": "On "}, {"text": "it."}, function]}),
        json!({"role": "user", "parts": [{"functionResponse": {"id": "c1", "name": "shell", "response": {"output": "}"}}}]}),
    ];
    let tools = json!([{"functionDeclarations": [{"name": "shell", "description": "Runs a command.", "parameters": schema()}]}]);
    let body = |n: usize| json!({"systemInstruction": {"parts": [{"text": "Be brief."}]}, "tools": tools, "contents": history[..n]});
    let streamed = [
        candidate(json!([{"text": "Let me see.", "thought": true}])),
        candidate(json!([{"text": "On "}])),
        candidate(json!([{"text": "it."}, function])),
    ];
    let request =
        |n| post(&format!("/v1beta/models/m:streamGenerateContent?key={KEY}"), "", body(n));
    let events = check(&[request(1), open_stream(&streamed)], &EXPECTED[..6]);
    assert_eq!(sessions(&events)[0].model.as_deref(), Some("m"));
    check(&[request(1), status(200, json!(streamed)), request(3)], &EXPECTED);

    let wrapped = |n| {
        post("/v1internal:streamGenerateContent", "", json!({"model": "m", "request": body(n)}))
    };
    check(
        &[wrapped(1), stream(&streamed.map(|event| json!({"response": event}))), wrapped(3)],
        &EXPECTED,
    );
}

#[test]
fn gemini_calls_without_ids_are_paired_in_order() {
    let request =
        |contents: &[Value]| post("/models/m:generateContent", "", json!({"contents": contents}));
    let read = |path: &str, id: Option<&str>| json!({"functionCall": {"id": id, "name": "read", "args": {"path": path}}});
    let outcome = |id: &str, text: &str| json!({"functionResponse": {"id": id, "name": "read", "response": {"output": text}}});
    let history = [
        json!({"parts": [{"text": "go"}]}),
        json!({"role": "model", "parts": [read("a", Some("own-1")), read("b", Some("own-2"))]}),
        json!({"role": "user", "parts": [outcome("own-1", "A"), outcome("own-2", "B")]}),
    ];
    let calls = candidate(json!([read("a", None), read("b", None)]));
    let events = run(&[
        request(&history[..1]),
        status(200, format!("{calls:#}")),
        request(&history),
        status(503, ""),
        request(&history),
    ]);
    let [_, _, Event::Call(a), Event::Call(b), Event::Result(first), Event::Result(second)] =
        &events[..]
    else {
        panic!("{events:?}")
    };
    assert_ne!(a.call_id, b.call_id);
    assert_eq!(
        [(&first.call_id, &*first.text), (&second.call_id, &*second.text)],
        [(&a.call_id, "A"), (&b.call_id, "B")]
    );
}
