//! `run` stands in for its command, and `doctor` says whether it can.

use std::{
    fs,
    io::Write,
    os::unix::process::ExitStatusExt,
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};
use whoasked_fixtures::{Account, Scenario, Stage};

use crate::run::{can_run, stage, text};

#[test]
fn the_command_runs_as_the_caller_and_keeps_its_input_output_and_status() {
    let Some(stage) = empty_stage() else { return };
    let mut run = watched(&stage, "read word; echo $word $(id -u) $HOME; exit 42");
    let mut child = run.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"hello\n").unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(
        (output.status.code(), &*text(&output.stdout)),
        (Some(42), "hello 4242 /home/dev\n")
    );

    assert_eq!(watched(&stage, "kill -USR1 $$").status().unwrap().signal(), Some(10));
    let missing = stage.monitor_command().arg("no-such-agent").output().unwrap();
    assert_eq!(missing.status.code(), Some(127));
}

#[test]
fn a_signal_to_the_monitor_reaches_the_command() {
    let Some(stage) = empty_stage() else { return };
    let script = "trap 'exit 5' TERM; echo $PPID > /tmp/monitor; while :; do sleep 0.1; done";
    let mut child = watched(&stage, script).spawn().unwrap();
    kill_process(monitor(&stage), Signal::TERM).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(5));
}

#[test]
fn a_command_outlives_a_killed_monitor_and_still_connects() {
    let Some(stage) = empty_stage() else { return };
    let script = "echo $PPID > /tmp/monitor
        read go; curl -sS -o /dev/null https://api.openai.com/ && echo connected";
    let mut run = watched(&stage, script);
    let mut child = run.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    kill_process(monitor(&stage), Signal::KILL).unwrap();
    drop(child.stdin.take());
    assert_eq!(text(&child.wait_with_output().unwrap().stdout), "connected\n");
}

#[test]
fn a_shell_can_suspend_resume_and_interrupt_it() {
    let Some(stage) = empty_stage() else { return };
    // Tests that are run in the background inherit an ignored SIGINT.
    let mut terminal = stage.room.sudo("/", "env");
    terminal.args(["--default-signal", "script", "-qec", "bash --norc -i", "/dev/null"]);
    let mut child = terminal.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let mut keyboard = child.stdin.take().unwrap();
    let mut press = |keys: &str| keyboard.write_all(keys.as_bytes()).unwrap();

    let job = "echo > /tmp/started; read word; echo $word > /tmp/typed; exec sleep 600";
    stage.room.write("/srv/job", job).unwrap();
    press("whoasked run --store /srv/store -- sh /srv/job; echo $? > /tmp/suspended\n");
    await_line(&stage, "/tmp/started");
    press("\x1a");
    assert_eq!(await_line(&stage, "/tmp/suspended"), "148");
    press("fg\nhello\n");
    assert_eq!(await_line(&stage, "/tmp/typed"), "hello");
    press("\x03");
    // The shell has been told only once the monitor has finished its log.
    while !stage
        .room
        .shell(Account::Root, "/", "tail -qn1 /srv/store/*/*/log* || :")
        .unwrap()
        .contains("\"end\"")
    {
        thread::sleep(Duration::from_millis(50));
    }
    press("exit\n");
    assert_eq!(child.wait().unwrap().code(), Some(130));
}

#[test]
fn doctor_says_what_works_and_what_is_missing() {
    let Some(stage) = empty_stage() else { return };
    let as_root = stage.room.sudo("/", "whoasked").arg("doctor").output().unwrap();
    for said in ["fanotify holds opens", "renames, links and deletes", "never enforced"] {
        assert!(text(&as_root.stdout).contains(said), "{}", text(&as_root.stdout));
    }
    assert!(as_root.status.success() && text(&as_root.stdout).contains("io_uring"));
    let as_user =
        stage.room.command(Account::User, "/", "whoasked").arg("doctor").output().unwrap();
    assert!(as_user.status.code() == Some(1) && text(&as_user.stdout).contains("sudo"));
}

fn empty_stage() -> Option<Stage> {
    can_run().then(|| stage(Scenario::default(), Vec::new()))
}

fn watched(stage: &Stage, script: &str) -> Command {
    let mut command = stage.monitor_command();
    command.args(["sh", "-c", script]);
    command
}

fn monitor(stage: &Stage) -> Pid {
    Pid::from_raw(await_line(stage, "/tmp/monitor").parse().unwrap()).unwrap()
}

fn await_line(stage: &Stage, path: &str) -> String {
    for _ in 0..6000 {
        let text = fs::read_to_string(stage.room.host_path(path)).unwrap_or_default();
        if let Some(line) = text.strip_suffix('\n') {
            return line.into();
        }
        thread::sleep(Duration::from_millis(20));
    }
    panic!("{path} was never written");
}
