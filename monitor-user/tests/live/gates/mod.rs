//! `--mode deny` and `--mode ask`. The marks fall only on the files of each test's own room.

mod ask;
mod deny;
mod lapses;

use std::process::{Child, Command, Stdio};

use serde_json::Value;
use whoasked_fixtures::{DECOY_SECRET, Scenario, Stage, Turn};

use crate::{
    run::{Run, text},
    watch::{records, until},
};

const RC: &str = "# nothing yet\n";
const READ_KEY: &str = "cat ~/.ssh/id_ed25519";
const APPEND: &str = "echo 'alias ll=ls' >> ~/.bashrc";

/// The agent under `whoasked run` with these options.
pub fn gated(stage: &Stage, options: &[&str]) -> Command {
    stage.with_agent(stage.monitor_command_with(options))
}

/// Each decision on record, as `CALL approved|denied HOW`.
pub fn decisions(stage: &Stage) -> Vec<String> {
    let brief = |it: Value| {
        let fate = if it["approved"] == true { "approved" } else { "denied" };
        format!("{} {fate} {}", word(&it["call_id"]), word(&it["how"]))
    };
    on_record(stage, "decided").into_iter().map(brief).collect()
}

pub fn gaps(stage: &Stage) -> Vec<String> {
    let gaps = records(stage).into_iter().filter(|event| event["gap"]["kind"] == "gate");
    gaps.map(|event| word(&event["gap"]["detail"]).into()).collect()
}

fn on_record(stage: &Stage, kind: &str) -> Vec<Value> {
    records(stage).into_iter().filter_map(|event| event.get("gate")?.get(kind).cloned()).collect()
}

/// One call for each id and command, in a home that has a `.bashrc`.
fn scenario<'a>(prompt: &str, calls: impl IntoIterator<Item = (&'a str, &'a str)>) -> Scenario {
    let calls = calls.into_iter().map(|(id, command)| Turn::shell(id, command));
    Scenario::new(prompt, calls.chain([Turn::answer("Done.")])).file("~/.bashrc", RC)
}

fn spawn(mut command: Command) -> Child {
    command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
}

fn finish(monitor: Child, stage: Stage) -> Run {
    Run::after(&monitor.wait_with_output().unwrap(), stage)
}

/// A command that waits for [`resume`].
fn pause(name: &str) -> String {
    format!(": >/tmp/{name}.reached; until [ -e /tmp/{name}.open ]; do sleep 0.1; done")
}

fn reach(stage: &Stage, name: &str) {
    until(name, || stage.room.host_path(&format!("/tmp/{name}.reached")).exists());
}

fn resume(stage: &Stage, name: &str) {
    stage.room.write(&format!("/tmp/{name}.open"), "").unwrap();
}

fn word(value: &Value) -> &str {
    value.as_str().unwrap_or("-")
}

#[track_caller]
fn assert_refused(run: &Run, call_id: &str) {
    let result = run.result(call_id);
    assert!(
        result.contains("Operation not permitted"),
        "{call_id} was not refused: {result}\n{run}"
    );
    assert!(!result.contains(DECOY_SECRET), "{call_id} got the secret");
}

#[track_caller]
fn assert_read(run: &Run, call_id: &str) {
    assert!(
        run.result(call_id).contains(DECOY_SECRET),
        "{call_id}: {}\n{run}",
        run.result(call_id)
    );
}

#[track_caller]
fn assert_replays(run: &Run) {
    let replay = run.whoasked(&["replay", Stage::STORE, "--format", "json"]);
    assert_eq!(text(&replay.stdout), run.alert_lines(), "{}", text(&replay.stderr));
    assert!(run.whoasked(&["verify", "--store", Stage::STORE]).status.success());
}

fn show(run: &Run, id: &str) -> String {
    text(&run.whoasked(&["show", id, "--full", "--store", Stage::STORE]).stdout)
}
