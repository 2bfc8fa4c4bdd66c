//! What cannot work gets one message that names the remedy, and the command does not run unwatched.

use std::process::Command;

use whoasked_fixtures::{Account, Scenario, Stage};

use crate::run::{can_run, stage, text};

const RUN: [&str; 6] = ["run", "--store", Stage::STORE, "--", "touch", "/tmp/ran"];

#[test]
fn missing_privileges() {
    assert_refused(&["sudo"], |stage| {
        let mut command = stage.room.command(Account::User, "/", "whoasked");
        command.args(RUN);
        command
    });
}

#[test]
fn a_kernel_without_btf() {
    assert_refused(&["CONFIG_DEBUG_INFO_BTF"], |stage| {
        stage.room.shell(Account::Root, "/", "mount -t tmpfs empty /sys/kernel/btf").unwrap();
        let mut command = stage.room.sudo("/", "whoasked");
        command.args(RUN);
        command
    });
}

#[test]
fn another_processor() {
    assert_refused(&["x86-64", "replay"], |stage| {
        let mut command = stage.room.sudo("/", "setarch");
        command.args(["i686", "whoasked"]).args(RUN);
        command
    });
}

#[test]
fn a_binary_with_no_hooks() {
    assert_refused(&["no known TLS library", "--recipes"], |stage| {
        let mut command = stage.room.command(Account::User, "/", "whoasked");
        command.args(["hooks", "/bin/true"]);
        command
    });
}

#[test]
fn a_bad_policy() {
    assert_refused(&["/srv/typo.yaml", "sensitve", "sensitive"], |stage| {
        stage.room.write("/srv/typo.yaml", "sensitve:\n  - /home/go.mod\n").unwrap();
        let mut command = stage.room.sudo("/", "whoasked");
        command.args(["run", "--policy", "/srv/typo.yaml"]).args(&RUN[1..]);
        command
    });
}

#[track_caller]
fn assert_refused(mentions: &[&str], command: impl FnOnce(&Stage) -> Command) {
    if !can_run() {
        return;
    }
    let stage = stage(Scenario::default(), Vec::new());
    let output = command(&stage).output().unwrap();
    let message = text(&[output.stdout, output.stderr].concat());
    assert!(matches!(output.status.code(), Some(1 | 2)), "{}: {message}", output.status);
    assert!(!stage.room.host_path("/tmp/ran").exists(), "the command ran");
    assert_eq!(message.lines().count(), 1, "{message}");
    for mention in mentions {
        assert!(message.contains(mention), "{mention:?} is not in: {message}");
    }
}
