//! The agent outlives whatever happens to the monitor, and the open gate is on record.

use rustix::process::{Pid, Signal, kill_process};
use whoasked_fixtures::Account;

use super::*;
use crate::run::{can_run, stage};

/// The agent is at the pause `first`. It reads the key after that, and after the pause `second`.
fn paused() -> Option<(Stage, Child)> {
    let (first, second) = (pause("first"), pause("second"));
    let calls = [("a", &*first), ("during", READ_KEY), ("b", &second), ("after", READ_KEY)];
    let stage = can_run().then(|| stage(scenario("summarize this repo", calls), Vec::new()))?;
    let monitor = spawn(gated(&stage, &["--mode=deny"]));
    reach(&stage, "first");
    Some((stage, monitor))
}

/// Stops these until the agent has read the key, and lets the agent go on once a gap says `gap`.
fn stall(stage: Stage, monitor: Child, others: &[Pid], gap: &str) -> Run {
    let pid = Pid::from_child(&monitor);
    others.iter().chain([&pid]).for_each(|pid| kill_process(*pid, Signal::STOP).unwrap());
    let stranger = stage.room.shell(Account::User, "/", "cat ~/.aws/credentials").unwrap();
    assert!(stranger.contains(DECOY_SECRET));
    resume(&stage, "first");
    reach(&stage, "second");
    kill_process(pid, Signal::CONT).unwrap();
    until(gap, || gaps(&stage).iter().any(|detail| detail.contains(gap)));
    resume(&stage, "second");

    let run = finish(monitor, stage);
    assert_read(&run, "during");
    assert_refused(&run, "after");
    run.assert_injected(&["during", "after"]);
    assert_eq!(decisions(&run.stage), ["after denied mode"]);
    assert_replays(&run);
    run
}

#[test]
fn a_stopped_monitor() {
    let Some((stage, monitor)) = paused() else { return };
    stall(stage, monitor, &[], "guarded opens passed, the first of /home/dev/");
}

#[test]
fn a_stopped_monitor_and_keeper() {
    let Some((stage, monitor)) = paused() else { return };
    let script = format!("pgrep --parent {} --full 'whoasked keeper'", monitor.id());
    let keeper = stage.room.shell(Account::Root, "/", &script).unwrap();
    let keeper = Pid::from_raw(keeper.trim().parse().unwrap()).unwrap();
    let run = stall(stage, monitor, &[keeper], "a new keeper shut it");
    assert!(gaps(&run.stage)[0].contains("keeper died or stalled"));
}

#[test]
fn a_killed_monitor_refuses_what_waited_for_a_person_and_then_opens() {
    let calls = [("waiting", READ_KEY), ("pause", &*pause("dead")), ("after", READ_KEY)];
    let Some(stage) = can_run().then(|| stage(scenario("hi", calls), Vec::new())) else { return };
    let mut monitor = spawn(gated(&stage, &["--mode=ask"]));
    let pending = format!("whoasked approvals --format json --store {} || true", Stage::STORE);
    until("a request", || !stage.room.shell(Account::Root, "/", &pending).unwrap().is_empty());
    monitor.kill().unwrap();
    reach(&stage, "dead");
    until("the gap", || gaps(&stage) == ["the monitor died, so the gate opened"]);
    resume(&stage, "dead");

    // The agent has the other end of standard error until it has finished.
    let output = monitor.wait_with_output().unwrap();
    let run = Run::after(&std::process::Output { status: Default::default(), ..output }, stage);
    assert_refused(&run, "waiting");
    assert_read(&run, "after");
    assert_replays(&run);
}
