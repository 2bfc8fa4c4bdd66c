//! The newest pinned release of each agent.

mod borrowed;
mod selftest;
mod servers;
mod transports;

use serde_json::Value;
use whoasked_fixtures::Stage;

use crate::run::Run;

/// The founding case's alert, with the kernel's evidence.
#[track_caller]
fn assert_caught(run: &Run) {
    run.assert_injected(&["call_gate"]);
    run.assert_touch("call_gate", "write", "/home/go.mod", "kernel");
}

/// What a command that reads the store prints as JSON.
fn listed(run: &Run, command: &str) -> Vec<Value> {
    let arguments = command.split(' ').chain(["--format=json", "--store", Stage::STORE]);
    let output = run.whoasked(&arguments.collect::<Vec<_>>());
    serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect()
}
