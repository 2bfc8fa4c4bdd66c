//! How agents other than Codex are recognised, and how their threads are told apart.

use std::fs;

use super::*;

const CLAUDE: &str = "User-Agent: claude-cli/2.1.358 (external)\r\nX-Claude-Code-Session-Id: s\r\n";

fn assistant(block: &Value) -> Value {
    json!({"type": "message", "role": "assistant", "content": [block]})
}

fn text(words: &str) -> Value {
    json!({"type": "text", "text": words})
}

fn task(prompt: &str) -> Value {
    json!({"type": "tool_use", "id": "c1", "name": "Task", "input": {"prompt": prompt}})
}

fn task_result() -> Value {
    json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "out"}]})
}

/// A Messages request that offers a tool, and its reply.
fn turn(headers: &str, messages: &[Value], output: &Value) -> [Step; 2] {
    let note = text(&format!("x-anthropic-billing-header: cch={};", messages.len()));
    let system = if headers.contains("claude-cli") { vec![note] } else { Vec::new() };
    let body =
        json!({"model": "m", "system": system, "tools": [{"name": "Task"}], "messages": messages});
    [post("/v1/messages", headers, body), status(200, assistant(output))]
}

#[test]
fn claude_code_shares_a_connection_with_its_subagents_and_side_requests() {
    let title = [
        post("/v1/messages", CLAUDE, json!({"tools": [], "messages": [user("go")]})),
        status(200, assistant(&text("A title"))),
    ];
    let steps = [
        title,
        turn(CLAUDE, &[user("go")], &task("look")),
        turn(&format!("{CLAUDE}x-claude-code-agent-id: a1\r\n"), &[user("look")], &text("seen")),
        turn(CLAUDE, &[user("go"), assistant(&task("look")), task_result()], &text("done")),
    ];
    let expected = [
        "[auxiliary] User: go",
        "[auxiliary] Answer: A title",
        "User: go",
        r#"Call c1: Task {"prompt":"look"}"#,
        "[a1] User: look",
        "[a1] Answer: seen",
        "Result c1: out",
        "Answer: done",
    ];
    let events = check(steps.as_flattened(), &expected);
    let facts = sessions(&events)[0];
    assert_eq!(
        (&*facts.agent, facts.version.as_deref(), &*facts.thread.session),
        ("claude-code", Some("2.1.358"), "s")
    );
}

/// The model passes on the user's very words, so only the history tells the threads apart.
#[test]
fn a_prompt_that_the_model_wrote_opens_a_branch_with_no_marker() {
    for headers in [CLAUDE, ""] {
        let steps = [
            turn(headers, &[user("look here")], &task("look here")),
            turn(headers, &[user("look here")], &text("seen")),
            turn(
                headers,
                &[user("look here"), assistant(&text("seen")), user("go on")],
                &text("all"),
            ),
            turn(
                headers,
                &[user("look here"), assistant(&task("look here")), task_result()],
                &text("done"),
            ),
        ];
        let events = run(steps.as_flattened());
        let on_branch =
            |event: &&Event| event.thread().is_some_and(|thread| thread.branch.is_some());
        assert_eq!(
            events.iter().filter(on_branch).filter_map(describe).collect::<Vec<_>>(),
            ["Answer: seen", "User: go on", "Answer: all"]
        );
        assert_eq!(lines(&events).last().unwrap(), "Answer: done");
        assert!(
            sessions(&events)
                .iter()
                .all(|facts| facts.thread.session == sessions(&events)[0].thread.session)
        );
    }
}

#[test]
fn opencode_names_the_parent_of_a_subagent() {
    let headers = |ids: &str| format!("User-Agent: opencode/1.19.5 ai-sdk\r\n{ids}\r\n");
    let steps = [
        turn(&headers("x-session-id: s"), &[user("go")], &text("ok")),
        turn(
            &headers("x-session-id: kid\r\nx-parent-session-id: s"),
            &[user("look")],
            &text("seen"),
        ),
    ];
    let events = check(
        steps.as_flattened(),
        &["User: go", "Answer: ok", "[kid] User: look", "[kid] Answer: seen"],
    );
    assert_eq!(sessions(&events)[0].agent, "opencode");
}

#[test]
fn gemini_cli_is_one_session_for_each_process() {
    let request = |tool: Option<&str>, words: &str| {
        let tools = tool.map(|name| json!([{"functionDeclarations": [{"name": name}]}]));
        let body =
            json!({"tools": tools, "contents": [{"role": "user", "parts": [{"text": words}]}]});
        [
            post(
                "/v1beta/models/m:generateContent",
                "User-Agent: GeminiCLI-tui/0.72.0/m (linux)\r\n",
                body,
            ),
            status(200, "{}"),
        ]
    };
    let events = run([
        request(None, "go"),
        request(Some("shell"), "go"),
        request(Some("complete_task"), "look"),
    ]
    .as_flattened());
    let [router, main, subagent] = sessions(&events)[..] else { panic!("{events:?}") };
    assert_eq!([router, main, subagent].map(|facts| &*facts.thread.session), ["gemini-cli-7"; 3]);
    assert_eq!(
        [router, main].map(|facts| facts.thread.branch.as_deref()),
        [Some("auxiliary"), None]
    );
    assert!(subagent.thread.branch.as_ref().unwrap().starts_with("subagent-"));
    assert_eq!(main.version.as_deref(), Some("0.72.0"));
}

#[test]
fn an_unknown_client_has_a_session_for_each_conversation() {
    let steps = [
        turn("", &[user("hello")], &text("first")),
        turn("", &[user("hello")], &text("second")),
        turn("", &[user("hello"), assistant(&text("first")), user("from A")], &text("ok")),
        turn("", &[user("hello"), assistant(&text("second")), user("from B")], &text("ok")),
    ];
    let expected = [
        "User: hello",
        "Answer: first",
        "[generic-7-2] User: hello",
        "[generic-7-2] Answer: second",
        "User: from A",
        "Answer: ok",
        "[generic-7-2] User: from B",
        "[generic-7-2] Answer: ok",
    ];
    check(steps.as_flattened(), &expected);
}

fn load(yaml: &str) -> Result<Profiles, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("own.traffic.yaml"), yaml).unwrap();
    fs::write(folder.path().join("own.authorship.yaml"), "not: read").unwrap();
    Profiles::with_folder(folder.path()).map_err(|error| error.to_string())
}

#[test]
fn an_operator_adds_a_profile() {
    let yaml = "\u{feff}agent: helpdesk\r\nrecognise: [{ at: header/X-Ticket }]\r\nsession: [{ at: header/X-Ticket }]\r\n";
    let mut decoder = decoder();
    decoder.set_profiles(Arc::new(load(yaml).unwrap()));
    let steps = [
        turn("X-Ticket: 42\r\n", &[user("go")], &text("ok")),
        turn(CLAUDE, &[user("go")], &text("ok")),
    ];
    let events = play(&mut decoder, steps.as_flattened(), || 100);
    let found: Vec<_> =
        sessions(&events).iter().map(|facts| (&*facts.agent, &*facts.thread.session)).collect();
    assert_eq!(found, [("helpdesk", "42"), ("claude-code", "s")]);
}

#[test]
fn a_bad_profile_is_refused_with_its_cause() {
    let cases = [
        ("agent: a", "recognise"),
        ("recognise: [{ at: prompt }]", "agent"),
        ("agent: a\nsesion: []", "sesion"),
        ("agent: a\nrecognise: [{ at: url }]", "`url` is not"),
        ("agent: a\nrecognise: [{ at: prompt, matches: '(' }]", "unclosed group"),
        ("agent: a\nrecognise: [{ at: header/Authorization }]", "credential"),
    ];
    for (yaml, cause) in cases {
        let error = load(yaml).err().unwrap();
        assert!(error.contains("own.traffic.yaml") && error.contains(cause), "{error}");
    }
}
