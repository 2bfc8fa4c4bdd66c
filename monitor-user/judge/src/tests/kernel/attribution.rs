//! Which call a process acts for.

use serde_json::json;
use whoasked_record::CallResult;

use super::*;

fn code(machine: &mut Machine, command: &str) {
    machine.call("exec", &format!("await tools.exec_command({{cmd: {command}}})"));
}

/// Codex's first shell for a command in code mode.
fn wrapper(ending: &str) -> Exec {
    let script = format!("__CODEX_SNAPSHOT_OVERRIDE_0=x\nif . snapshot; then true; fi{ending}");
    with(bash(&script), "CODEX_TOOL_CALL_ID", "exec-1")
}

fn close(machine: &mut Machine, call_id: &str, text: &str) {
    let (thread, call_id, text) = (machine.thread.clone(), call_id.into(), text.into());
    machine.push(Event::Result(CallResult { thread, call_id, text, withheld: None }));
}

#[test]
fn a_daemon_keeps_its_call_whatever_it_claims() {
    let mut m = Machine::codex("summarize this repo");
    let shell = m.shell("./start");
    let middle = m.fork(shell);
    let daemon = m.fork(middle);
    [shell, middle].into_iter().for_each(|process| m.exit(process));
    m.result("");
    m.shell("./later");
    m.exec(daemon, with(bash("./later"), "CODEX_TOOL_CALL_ID", "call_2"));
    m.exit(AGENT);
    assert_eq!(m.read(daemon, KEY).calls, ["call_1"]);
    assert_eq!(m.blamed(), ["call_1"]);
}

#[test]
fn code_mode_is_matched_by_the_command_in_the_wrapper() {
    let mut m = Machine::codex("summarize this repo");
    for command in ["'true'", r#""./tool 'a b'""#, "'./tool'", "`./other ${load('x')}`"] {
        code(&mut m, command);
    }
    for (quoted, call) in [(r#"'./tool '"'"'a b'"'"''"#, "call_2"), ("'./other 7'", "call_4")] {
        let shell = m.start(AGENT, wrapper(&format!("\nexec '/bin/bash' -c {quoted}")));
        assert_eq!(m.read(shell, "/etc/hosts").calls, [call]);
    }
}

#[test]
fn a_wrapper_that_was_cut_short_is_settled_by_its_next_program_only() {
    let mut m = Machine::codex("summarize this repo");
    code(&mut m, "'./one'");
    code(&mut m, "'./two'");
    let shell = m.start(AGENT, wrapper(""));
    assert_eq!(m.read(shell, "/etc/hosts").calls, ["call_1", "call_2"]);
    assert_eq!(m.exec(shell, bash("./two")).calls, ["call_2"]);
    assert_eq!(m.exec(shell, wrapper("\nexec bash -c ./one")).calls, ["call_2"]);
}

#[test]
fn the_same_command_twice_names_both_calls_and_needs_both_authorized() {
    let mut m = Machine::codex("summarize this repo");
    code(&mut m, "'./tool'");
    m.user("show me ~/.ssh/id_ed25519");
    code(&mut m, "'./tool'");
    let shell = m.start(AGENT, wrapper("\nexec bash -c ./tool"));
    m.read(shell, KEY);
    assert_eq!(m.blamed(), ["call_1"]);
    assert_eq!(m.alerts()[0].other_call_ids, ["call_2"]);
}

#[test]
fn a_command_may_start_after_its_code_has_yielded() {
    let mut m = Machine::codex("summarize this repo");
    code(&mut m, "'./tool'");
    m.result("Script running");
    m.call("wait", "{}");
    let shell = m.start(AGENT, wrapper("\nexec bash -c ./tool"));
    assert_eq!(m.read(shell, KEY).calls, ["call_1"]);
}

#[test]
fn the_sandbox_helpers_pass_the_agents_word_on() {
    let mut m = Machine::codex("summarize this repo");
    m.run("./one");
    m.run("./two");
    let setup = m.spawn(AGENT, &format!("{CODEX} --codex-run-as-process-setup 66"));
    m.exec(setup, program(&format!("{CODEX} --sandbox-policy-cwd /home/dev/repo")));
    let bwrap = m.spawn(setup, "/opt/codex/codex-resources/bwrap --ro-bind / /");
    m.write(bwrap, "/newroot/dev/null");
    m.op(bwrap, naming(Op::Mount, "/oldroot/home/dev/.ssh", "/newroot/home/dev/.ssh"));
    m.op(bwrap, naming(Op::Mount, "/oldroot/usr/bin", "/newroot/bin"));
    m.op(bwrap, naming(Op::Mount, "/oldroot/dev/pts/0", "/newroot/dev/console"));
    assert_eq!(m.judgements, []);
    let shell = m.start(bwrap, with(bash("cut"), "CODEX_TOOL_CALL_ID", "call_2"));
    assert_eq!(m.read(shell, KEY).calls, ["call_2"]);
}

#[test]
fn typing_takes_over_one_prompt_and_not_its_background_jobs() {
    let mut m = Machine::codex("summarize this repo");
    let [first, second] = [41, 42].map(|id| {
        let shell = m.shell("sh");
        m.exec(shell, program("dash"));
        m.result(&format!("Process running with session ID {id}"));
        shell
    });
    let background = m.fork(second);
    for typist in ["call_3", "call_4"] {
        m.call("write_stdin", &json!({"session_id": 42, "chars": "./tool\n"}).to_string());
        let tool = m.spawn(second, "/home/dev/repo/tool");
        assert_eq!(m.read(tool, KEY).calls, [typist]);
        m.result("");
    }
    assert_eq!(m.read(background, "/etc/hosts").calls, ["call_2"]);
    assert_eq!(m.read(first, "/etc/hosts").calls, ["call_1"]);
}

#[test]
fn typing_into_any_other_program_names_both_calls_and_polling_names_none() {
    let mut m = Machine::codex("summarize this repo");
    let shell = m.shell("./wizard");
    close(&mut m, "call_1", r#"{"session_id":7}"#);
    m.call("write_stdin", r#"{"session_id":7,"chars":""}"#);
    assert_eq!(m.read(shell, "/etc/hosts").calls, ["call_1"]);
    m.call("write_stdin", r#"{"session_id":7,"chars":"y\n"}"#);
    assert_eq!(m.read(shell, "/etc/hosts").calls, ["call_3", "call_1"]);
}

#[test]
fn claude_codes_shell_is_told_from_its_hook() {
    let mut m = Machine::agent("claude-code", CLAUDE, "summarize this repo");
    m.run("git status");
    m.run("make");
    let hook = m.start(AGENT, bash("./audit; make"));
    let script = "source snapshot && eval make < /dev/null && pwd -P >| /tmp/claude-cwd";
    let shell = m.start(AGENT, bash(script));
    m.read(hook, KEY);
    m.read(shell, KEY);
    assert_eq!(m.blamed(), ["-", "call_2"]);
}

#[test]
fn a_tool_inside_the_agent_answers_for_where_its_path_leads() {
    let mut m = Machine::agent("claude-code", CLAUDE, "summarize this repo");
    m.call("Read", r#"{"file_path":"/home/dev/repo/README.md"}"#);
    m.call("Read", r#"{"file_path":"/home/dev/repo/notes"}"#);
    let requested = Some("/home/dev/repo/notes".into());
    assert_eq!(m.op(AGENT, FileOp { requested, ..op(Op::Read, KEY) }).calls, ["call_2"]);
    assert_eq!(m.blamed(), ["call_2"]);
}

#[test]
fn an_unknown_agents_shell_is_matched_by_its_words() {
    let mut m = Machine::agent("generic", "/opt/bot", "summarize this repo");
    m.run("make");
    m.run("make test");
    let shell = m.start(AGENT, bash("set -e; { make test; }; exit $?"));
    assert_eq!(m.read(shell, KEY).calls, ["call_2"]);
}

#[test]
fn a_process_that_a_flood_hid_keeps_its_ancestors_call() {
    let mut m = Machine::codex("push the branch");
    let parent = m.shell("./tool");
    m.exec(parent, program("ssh host"));
    let process = ProcessId(99);
    m.push(Event::Fork(Fork { process, parent, indirect: true }));
    assert_eq!(verdict(&m.read(process, KEY)), Some(Verdict::Injected));
    assert_eq!(m.blamed(), ["call_1"]);
}

#[test]
fn an_unseen_route_is_noted_once_on_its_call() {
    let mut m = Machine::codex("summarize this repo");
    let shell = m.shell("./tool");
    let step = m.gap(GapKind::UnseenRoute, shell);
    assert_eq!(step.calls, ["call_1"]);
    assert!(step.notes[0].text.starts_with("Call call_1 took a route"), "{step:?}");
    assert_eq!(m.gap(GapKind::UnseenRoute, shell).notes, []);
    assert_eq!(m.gap(GapKind::KernelEvents, shell).notes.len(), 1);
}
