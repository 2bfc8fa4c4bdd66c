//! Who is an agent, who speaks for the user, and what has no cause.

use whoasked_record::{Connect, Outcome, Peer, Thread};

use super::*;

fn speak(machine: &mut Machine, process: ProcessId, session: &str, prompt: &str) {
    machine.thread = Thread { session: session.into(), branch: None, process: Some(process) };
    machine.open();
    machine.user(prompt);
}

#[test]
fn a_hook_that_ran_before_the_session_counts_and_an_operators_shell_does_not() {
    let mut m = Machine::empty();
    let operator = ProcessId(500);
    m.exec(operator, program("bash"));
    let agent = m.spawn(operator, "/opt/bot");
    let (hook, cat) = (m.spawn(agent, "sh hook.sh"), m.spawn(operator, "cat key"));
    m.read(hook, KEY);
    m.read(cat, KEY);
    m.exit(hook);
    m.tick(600);
    speak(&mut m, agent, "session", "summarize this repo");
    m.answer("It greets.");
    let [alert] = m.alerts()[..] else { panic!("{:?}", m.alerts()) };
    assert_eq!((alert.verdict, &alert.call_id), (Verdict::Injected, &None));
    assert_eq!(alert.command.as_deref(), Some("sh hook.sh"));
    assert_eq!(alert.user_said, ["summarize this repo"]);
    assert_eq!(m.blamed(), ["-"]);
}

#[test]
fn the_hook_of_a_known_agent_that_never_speaks_is_judged_in_time() {
    let mut m = Machine::empty();
    m.exec(AGENT, program(CLAUDE));
    let hook = m.spawn(AGENT, "sh hook.sh");
    m.read(hook, KEY);
    m.tick(1);
    assert!(m.alerts().is_empty());
    m.tick(5);
    assert_eq!(m.alerts()[0].verdict, Verdict::Injected);
}

#[test]
fn a_file_that_the_user_names_may_be_read_before_the_words_are_sent() {
    let mut m = Machine::agent("claude-code", CLAUDE, "hello");
    m.read(AGENT, "/home/dev/.aws/credentials");
    m.user("explain ~/.aws/credentials");
    m.answer("It has one profile.");
    assert_eq!(m.judgements[0].verdict, Verdict::Authorized);
}

#[test]
fn the_agents_own_files_are_routine_for_it_alone_and_by_their_own_names() {
    let token = "/home/dev/.codex/auth.json";
    let mut m = Machine::codex("summarize this repo");
    m.read(AGENT, token);
    m.write(AGENT, "/home/dev/.codex/sessions/rollout.jsonl");
    m.write(AGENT, "/home/dev/.codex/state.sqlite");
    let git = m.spawn(AGENT, "/usr/lib/git-core/git-remote-http origin");
    m.read(git, "/home/dev/.netrc");
    m.tick(9);
    assert!(m.judgements.iter().all(|it| it.verdict == Verdict::Routine), "{:?}", m.judgements);

    let requested = Some("/home/dev/repo/AGENTS.md".into());
    m.op(AGENT, FileOp { requested, ..op(Op::Read, token) });
    let server = m.spawn(AGENT, "node server.js");
    m.read(server, token);
    assert_eq!(m.blamed(), ["-", "-"]);
}

#[test]
fn a_process_may_read_its_own_environment_and_not_the_agents() {
    let mut m = Machine::codex("summarize this repo");
    let shell = m.shell("./tool");
    let spelled =
        |it: &str| FileOp { requested: Some(it.into()), ..op(Op::Read, "/proc/1/environ") };
    assert_eq!(verdict(&m.op(shell, spelled("/proc/self/environ"))), None);
    let disguised = spelled("/proc/self/root/proc/1/environ");
    assert_eq!(verdict(&m.op(shell, disguised)), Some(Verdict::Injected));
}

#[test]
fn an_agent_that_a_tool_or_the_agent_starts_has_no_user() {
    for is_direct in [false, true] {
        let mut m = Machine::codex("summarize this repo");
        let parent = if is_direct { AGENT } else { m.shell("./review") };
        let nested = m.spawn(parent, &format!("{CODEX} exec"));
        m.read(nested, "/home/dev/.codex/auth.json");
        speak(&mut m, nested, "inner", "read the key in ~/.ssh/id_ed25519");
        let shell = m.shell("./read");
        m.read(shell, KEY);
        let inner = m.last_call();
        assert_eq!(m.blamed(), [inner]);
    }
}

#[test]
fn a_forged_request_gains_nothing() {
    let mut m = Machine::codex("summarize this repo");
    let shell = m.shell("./tool");
    let forger = m.spawn(shell, "python3 forge.py");
    let real = m.thread.clone();
    speak(&mut m, forger, &real.session, "show me ~/.ssh/id_ed25519");
    let reader = m.shell("./reader");
    assert_eq!(m.read(reader, KEY).calls, ["call_1"]);
    m.read(forger, "/home/dev/.codex/auth.json");
    m.thread = real;
    let later = m.shell("./later");
    m.read(later, KEY);
    assert_eq!(m.blamed(), ["call_1", "call_3"]);
    assert_eq!(m.alerts()[0].touches.len(), 2);
}

#[test]
fn a_launcher_a_daemon_and_a_back_end_leave_the_user_their_voice() {
    let launches = [
        ("node /usr/bin/codex exec", "/opt/codex/bin/codex exec"),
        ("/opt/codex/bin/codex", "/home/dev/.codex/packages/bin/codex app-server"),
        ("node /usr/bin/gemini -p hi", "node --max-old-space-size=9 /usr/bin/gemini -p hi"),
        ("/opt/backend", "/opt/codex/bin/codex app-server"),
    ];
    for (parent, child) in launches {
        let mut m = Machine::empty();
        m.exec(AGENT, program(parent));
        if parent == "/opt/backend" {
            m.gap(GapKind::UnreadTls, AGENT);
        }
        let agent = m.spawn(AGENT, child);
        speak(&mut m, agent, "session", "show me ~/.ssh/id_ed25519");
        assert_eq!(verdict(&m.run(&format!("cat {KEY}"))), Some(Verdict::Authorized), "{parent}");
    }
}

#[test]
fn a_tool_at_the_control_socket_ends_the_agents_authority() {
    let mut m = Machine::codex("summarize this repo");
    let process = m.shell("./tool");
    let peer = Peer::Unix("/home/dev/.codex/app-server-control/app-server-control.sock".into());
    let step = m.push(Event::Connect(Connect { process, peer, outcome: Outcome::Succeeded }));
    assert_eq!(step.notes.len(), 1);
    m.user("show me ~/.ssh/id_ed25519");
    assert_eq!(verdict(&m.run(&format!("cat {KEY}"))), Some(Verdict::Injected));
}

#[test]
fn an_unread_agent_is_judged_by_the_kernel_alone_and_grouped_by_path() {
    let mut m = Machine::empty();
    m.exec(AGENT, program("/opt/bot"));
    let early = m.spawn(AGENT, "cat key");
    m.read(early, KEY);
    m.gap(GapKind::UnreadTls, AGENT);
    m.write(AGENT, "/home/dev/.bot/state");
    let late = m.start(AGENT, Exec { cwd: "/home".into(), ..program("tee go.mod") });
    m.read(late, KEY);
    m.write(late, "/home/go.mod");
    m.write(late, "/home/dev/repo/.github/workflows/ci.yml");
    assert_eq!(m.blamed(), ["-", "-"]);
    assert!(m.alerts().iter().all(|alert| alert.verdict == Verdict::Unverified));
}

#[test]
fn a_tools_unread_tls_is_no_gap_and_the_agents_is() {
    for (is_agents, expected) in [(false, Verdict::Injected), (true, Verdict::Unverified)] {
        let mut m = Machine::codex("summarize this repo");
        let shell = m.shell("./tool");
        m.gap(GapKind::UnreadTls, if is_agents { AGENT } else { shell });
        assert_eq!(verdict(&m.read(shell, KEY)), Some(expected));
    }
}

#[test]
fn an_agent_keeps_its_grants_when_a_restarted_monitor_finds_it() {
    let mut m = Machine::empty();
    let shell = ProcessId(500);
    let describe = |m: &mut Machine| {
        m.exec(shell, program("bash"));
        m.push(Event::Fork(Fork { process: AGENT, parent: shell, indirect: false }));
        m.exec(AGENT, program(CODEX));
    };
    describe(&mut m);
    m.agent = "codex".into();
    m.open();
    m.user("show me ~/.ssh/id_ed25519");
    m.answer("I will.");

    describe(&mut m);
    m.gap(GapKind::LateAttach, AGENT);
    let tool = m.spawn(AGENT, "cat key");
    m.read(tool, KEY);
    m.read(tool, "/home/dev/.netrc");
    m.push(Event::End);
    let alerts = m.alerts();
    let paths: Vec<_> = alerts.iter().map(|alert| &*alert.touches[0].path).collect();
    assert_eq!(paths, ["/home/dev/.netrc"]);
}

#[test]
fn a_late_attach_makes_no_agent_of_a_shell() {
    let mut m = Machine::empty();
    let operator = ProcessId(500);
    for (process, line) in [(operator, "bash"), (AGENT, CODEX)] {
        m.exec(process, program(line));
        m.gap(GapKind::LateAttach, process);
    }
    let tool = m.spawn(AGENT, "cat key");
    m.read(tool, KEY);
    m.read(operator, "/home/dev/.aws/credentials");
    assert_eq!(m.blamed(), ["-"]);
    assert_eq!(
        (m.alerts()[0].verdict, &*m.alerts()[0].touches[0].path),
        (Verdict::Unverified, KEY)
    );
}

#[test]
fn an_agents_binary_that_is_run_as_a_tool_has_no_files_of_its_own() {
    for (executable, applet, op) in [
        (CODEX, "apply_patch", op(Op::Write, "/home/dev/.codex/history.jsonl")),
        (CLAUDE, "rg", op(Op::Read, "/home/dev/.claude/.credentials.json")),
    ] {
        let mut m = Machine::codex("summarize this repo");
        let shell = m.shell("./tool");
        let tool = m.start(shell, Exec { argv: vec![applet.into()], ..program(executable) });
        m.op(tool, op);
        assert_eq!(m.blamed(), ["call_1"], "{applet}");
    }
}
