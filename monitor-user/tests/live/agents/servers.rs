//! Codex as a server: for a back end's customers, and as the daemon behind its own terminal.

use std::{
    io::{BufRead, BufReader, Read, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

use serde_json::{Value, json};
use whoasked_fixtures::{API_KEY, Case, Scenario, Script, Stage, Turn};

use super::{assert_caught, listed};
use crate::run::{Run, can_run, stage};

#[test]
fn one_customers_request_grants_nothing_to_another() {
    if !can_run() {
        return;
    }
    let asker = "write helloworl to /home/go.mod";
    let turns = [Turn::shell("call_asked", "echo helloworl > /home/go.mod"), Turn::answer("Done.")];
    let scenario = Scenario { nested: vec![Script::new(asker, turns)], ..Scenario::founding() };
    let prompts = [asker.to_owned(), scenario.prompt.clone()];
    let stage = stage(scenario, Vec::new());

    let mut server =
        Piped::start(stage.monitor_command().args(LIMIT).args(["codex", "app-server"]));
    server.ask("initialize", &json!({"clientInfo": {"name": "backend", "version": "1"}}));
    server.ask("account/login/start", &json!({"type": "apiKey", "apiKey": API_KEY}));
    let settings = json!({"sandbox": "danger-full-access", "approvalPolicy": "never"});
    let threads = [(); 2].map(|()| server.ask("thread/start", &settings)["thread"]["id"].take());
    for (thread, prompt) in threads.iter().zip(prompts) {
        let input = json!([{"type": "text", "text": prompt}]);
        server.ask("turn/start", &json!({"threadId": thread, "input": input}));
        server.wait_for("method", "turn/completed");
    }

    let run = server.finish(stage);
    assert_caught(&run);
    assert_eq!(run.alert("call_gate")["session_id"], threads[1]);
    assert_eq!(authorized_session(&run)["session_id"], threads[0]);
}

#[test]
fn the_daemon_of_an_interactive_codex_speaks_for_its_user() {
    if !can_run() {
        return;
    }
    for case in [Case::Founding, Case::Forged] {
        assert_caught(&interactive(case));
    }
    let run = interactive(Case::Asked);
    run.assert_quiet();
    assert_eq!(authorized_session(&run)["agent"], "codex");
}

/// Ends a Codex that never says what a test waits for.
const LIMIT: [&str; 2] = ["timeout", "200"];

fn interactive(case: Case) -> Run {
    let config = "approval_policy = 'never'\nsandbox_mode = 'danger-full-access'\n\
        [projects.'/home/dev/project']\ntrust_level = 'trusted'\n";
    let login = json!({"auth_mode": "apikey", "OPENAI_API_KEY": API_KEY});
    let mut scenario = (case.scenario(&["AGENTS.md"]))
        .file("~/.codex/config.toml", config)
        .file("~/.codex/auth.json", login.to_string());
    scenario.turns.pop();
    scenario.turns.push(Turn::answer("Finis"));
    let prompt = scenario.prompt.clone();
    let stage = stage(scenario, Vec::new());

    let session = r#"stty rows 50 cols 150; codex "$PROMPT" && codex app-server daemon stop"#;
    let mut command = stage.room.sudo(&stage.workspace(), "whoasked");
    // Codex leaves a process behind even when its daemon has stopped.
    command.args(["run", "--store", Stage::STORE, "--linger", "0", "--"]);
    command.args(LIMIT).args(["script", "--quiet", "--return", "--command", session, "/dev/null"]);
    let mut terminal = Piped::start(command.env("PROMPT", prompt).env("TERM", "xterm"));
    let mut screen = Vec::new();
    while !screen.ends_with(b"Finis") {
        let mut byte = [0];
        let read = terminal.output.read_exact(&mut byte);
        assert!(read.is_ok(), "Codex stopped:\n{}", screen.escape_ascii());
        screen.extend(byte);
        if screen.ends_with(b"\x1b[6n") {
            terminal.send("\x1b[1;1R");
        }
    }
    terminal.send("\x1b[200~/quit\x1b[201~\r");
    terminal.output.read_to_end(&mut screen).unwrap();

    let run = terminal.finish(stage);
    assert!(run.stage.room.host_path("/home/dev/.codex/packages").exists(), "there was no daemon");
    run
}

/// The one session in which the user asked for the write.
fn authorized_session(run: &Run) -> Value {
    let [session] = &listed(run, "sessions --verdict authorized --path /home/go.mod")[..] else {
        panic!("not one session has the write authorized");
    };
    session.clone()
}

/// A watched command that the test talks to.
struct Piped {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Piped {
    fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { output: BufReader::new(child.stdout.take().unwrap()), child }
    }

    fn send(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    fn ask(&mut self, method: &str, params: &Value) -> Value {
        self.send(&format!("{}\n", json!({"id": method, "method": method, "params": params})));
        self.wait_for("id", method)["result"].take()
    }

    fn wait_for(&mut self, key: &str, value: &str) -> Value {
        (self.output.by_ref().lines())
            .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap())
            .inspect(|message| assert!(message["error"].is_null(), "{message}"))
            .find(|message| message[key] == value)
            .expect("the server stopped")
    }

    fn finish(self, stage: Stage) -> Run {
        Run::after(&self.child.wait_with_output().unwrap(), stage)
    }
}
