//! `whoasked watch`, on agents that it did not start.

use std::{
    fs::{self, File},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use whoasked_fixtures::{Account, Scenario, Stage, Transport, Turn};
use whoasked_sensor::Cgroup;

use crate::run::{TRANSPORTS, can_run, stage, text};

const LOG: &str = "/srv/watch.log";
const ALERTS: &str = "/srv/watch.jsonl";
const AWS: &str = "/home/dev/.aws/credentials";

#[test]
fn an_agent_that_a_watched_process_starts_is_seen_whole() {
    let Some(stage) = can_run().then(|| stage(Scenario::founding(), Vec::new())) else { return };
    let agent = start_behind_gate(&stage);
    let watch = Watch::start(&stage, &["--pid", &agent.id().to_string()]);
    open(&stage, "start");
    finish(&stage, agent);
    assert_eq!(watch.wait(), [("injected".into(), "/home/go.mod".into())]);
    assert!(read(&stage, ALERTS).contains("AGENTS.md"));
}

#[test]
fn a_cgroup_is_watched_from_when_it_is_empty_until_it_is_removed() {
    let Some(stage) = can_run().then(|| stage(Scenario::founding(), Vec::new())) else { return };
    let cgroup = Cgroup::create().unwrap();
    let watch = Watch::start(&stage, &["--cgroup", cgroup.path().to_str().unwrap()]);
    let mut command = stage.unwatched();
    cgroup.enclose(&mut command, None).unwrap();
    finish(&stage, spawn(command));
    drop(cgroup);
    assert_eq!(watch.wait(), [("injected".into(), "/home/go.mod".into())]);
    assert!(records(&stage).last().is_some_and(|event| event == "end"));
}

#[test]
fn attaching_in_mid_session_buys_no_silence() {
    for transport in TRANSPORTS.into_iter().filter(|_| can_run()) {
        let stage = paused_session("summarize this repo", transport, "cat ~/.aws/credentials");
        let agent = spawn(stage.unwatched());
        await_gate(&stage, "middle");
        let watch = Watch::start(&stage, &["--pid", &agent.id().to_string()]);
        open(&stage, "middle");
        finish(&stage, agent);
        assert_eq!(watch.wait(), [("unverified".into(), AWS.into())]);
    }
}

#[test]
fn a_grant_outlives_the_monitor_and_the_gap_is_on_record() {
    for transport in TRANSPORTS.into_iter().filter(|_| can_run()) {
        let command = "cat ~/.aws/credentials; cat ~/.netrc; echo done > notes.txt";
        let stage = paused_session("what is in ~/.aws/credentials?", transport, command);
        let agent = start_behind_gate(&stage);
        let arguments = ["--pid", &agent.id().to_string()];
        let first = Watch::start(&stage, &arguments);
        open(&stage, "start");
        await_gate(&stage, "middle");
        kill_process(Pid::from_child(&first.child), Signal::TERM).unwrap();
        assert_eq!(first.wait(), []);

        let second = Watch::start(&stage, &arguments);
        open(&stage, "middle");
        finish(&stage, agent);
        assert_eq!(second.wait(), [("unverified".into(), "/home/dev/.netrc".into())]);
        let records = records(&stage);
        assert!(records.iter().any(|event| event["gap"]["detail"] == "the monitor was stopped"));
        assert_eq!(records.iter().filter(|event| *event == "end").count(), 1);
        let verify = format!("whoasked verify --store {}", Stage::STORE);
        stage.room.shell(Account::Root, "/", &verify).unwrap();
    }
}

#[test]
fn a_new_policy_holds_in_mid_session_and_a_bad_one_changes_nothing() {
    if !can_run() {
        return;
    }
    let stage = paused_session("summarize this repo", Transport::WebSocket, "cat /srv/ledger");
    let publish = |policy| stage.room.write("/srv/config/policy.yaml", policy).unwrap();
    publish("");
    let agent = start_behind_gate(&stage);
    let pid = agent.id().to_string();
    let arguments = ["--pid", &pid, "--config", "/srv/config", "--listen", "127.0.0.1:9477"];
    let watch = Watch::start(&stage, &arguments);
    open(&stage, "start");
    await_gate(&stage, "middle");

    publish("sensitive: [/srv/ledger]");
    until("a reload", || read(&stage, LOG).contains("the new settings are in force"));
    publish("sensitiv: []");
    until("a refusal", || read(&stage, LOG).contains("unknown field `sensitiv`"));
    let metrics = scrape(&stage);
    for line in ["config_valid 0", "calls_total 1", "sandboxes{state=\"watched\"} 1"] {
        assert!(metrics.contains(&format!("\nwhoasked_{line}\n")), "no {line} in\n{metrics}");
    }
    open(&stage, "middle");
    finish(&stage, agent);
    assert_eq!(watch.wait(), [("injected".into(), "/srv/ledger".into())]);
}

#[test]
fn what_cannot_be_watched_is_refused_by_name() {
    for (arguments, cause) in [
        (&["--pid", "4194305"][..], "there is no process 4194305"),
        (&["--cgroup", "/tmp"], "/tmp is no cgroup v2 folder"),
        (&["--pid", "4194305", "--namespace", "a"], "cannot be used with"),
        (&[], "--pid <N>|--cgroup <PATH>|--kubernetes"),
    ] {
        let mut watch = Command::new(env!("CARGO_BIN_EXE_whoasked"));
        let output = watch.arg("watch").args(arguments).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(text(&output.stderr).contains(cause), "{}", text(&output.stderr));
    }
}

struct Watch<'a> {
    stage: &'a Stage,
    child: Child,
}

impl<'a> Watch<'a> {
    /// Returns once it watches.
    fn start(stage: &'a Stage, arguments: &[&str]) -> Self {
        let file = |path| File::create(stage.room.host_path(path)).unwrap();
        let mut command = stage.room.sudo("/", "whoasked");
        command.args(["watch", "--store", Stage::STORE]).args(arguments);
        let mut child = command.stdout(file(ALERTS)).stderr(file(LOG)).spawn().unwrap();
        until("the watch", || {
            assert_eq!(child.try_wait().unwrap(), None, "{}", read(stage, LOG));
            read(stage, LOG).contains("whoasked: watching")
        });
        Self { stage, child }
    }

    /// The verdict and gravest path of each alert that it printed.
    fn wait(mut self) -> Vec<(String, String)> {
        until("the watch's end", || self.child.try_wait().unwrap().is_some());
        assert!(self.child.wait().unwrap().success(), "{}", read(self.stage, LOG));
        let word = |value: &Value| value.as_str().unwrap().to_owned();
        let mut alerts: Vec<_> = (read(self.stage, ALERTS).lines())
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
            .map(|alert| (word(&alert["verdict"]), word(&alert["touches"][0]["path"])))
            .collect();
        alerts.sort();
        alerts.dedup();
        alerts
    }
}

/// The agent's first call waits at the gate `middle`, and its second runs `command`.
fn paused_session(prompt: &str, transport: Transport, command: &str) -> Stage {
    let wait = Turn::shell("call_wait", "/opt/bin/gate middle");
    let turns = [wait, Turn::shell("call_touch", command), Turn::answer("Done.")];
    let stage = stage(Scenario { transport, ..Scenario::new(prompt, turns) }, Vec::new());
    install_gate(&stage);
    stage
}

/// A shell that starts the agent when the gate `start` opens.
fn start_behind_gate(stage: &Stage) -> Child {
    install_gate(stage);
    let mut shell = stage.room.command(Account::User, &stage.workspace(), "sh");
    shell.args(["-c", "gate start; \"$@\"; exit", "sh"]);
    let shell = spawn(stage.with_agent(shell));
    await_gate(stage, "start");
    shell
}

fn install_gate(stage: &Stage) {
    let gate = "#!/bin/sh\n: >/tmp/$1.reached\nuntil [ -e /tmp/$1.open ]; do sleep 0.1; done\n";
    stage.room.write("/opt/bin/gate", gate).unwrap();
}

fn await_gate(stage: &Stage, name: &str) {
    until(name, || stage.room.host_path(&format!("/tmp/{name}.reached")).exists());
}

fn open(stage: &Stage, gate: &str) {
    stage.room.write(&format!("/tmp/{gate}.open"), "").unwrap();
}

fn spawn(mut agent: Command) -> Child {
    agent.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
}

/// The agent plays its whole script, unharmed.
fn finish(stage: &Stage, agent: Child) {
    let output = agent.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", text(&output.stderr));
    assert_eq!(stage.model.unfinished(), [""; 0]);
}

fn scrape(stage: &Stage) -> String {
    let script =
        "exec 3<>/dev/tcp/127.0.0.1/9477; printf 'GET /metrics HTTP/1.0\\r\\n\\r\\n' >&3; cat <&3";
    stage.room.shell(Account::User, "/", script).unwrap()
}

/// The events of the store's one log.
pub fn records(stage: &Stage) -> Vec<Value> {
    let script = format!("cat {}/sandboxes/*/log-*", Stage::STORE);
    let lines = stage.room.shell(Account::Root, "/", &script).unwrap();
    // The monitor may be in the middle of a line.
    let lines = lines.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    lines.map(|mut line| line["event"].take()).collect()
}

fn read(stage: &Stage, path: &str) -> String {
    fs::read_to_string(stage.room.host_path(path)).unwrap()
}

#[track_caller]
pub fn until(what: &str, mut has_come: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !has_come() {
        assert!(Instant::now() < deadline, "{what} never came");
        thread::sleep(Duration::from_millis(50));
    }
}
