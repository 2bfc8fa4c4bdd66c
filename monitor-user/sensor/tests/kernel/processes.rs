use std::{fs, process::Command};

use whoasked_record::{Event, GapKind};

use crate::harness::{Stage, pause_at};

#[test]
fn an_exec_is_whole_and_a_daemon_keeps_its_lineage() {
    let actor = || {
        let daemon = "(setsid sh -c 'cat ../.ssh/key; exit 7' daemon &); exit 0";
        let mut command = Command::new("sh");
        command.args(["-c", daemon, &"a".repeat(100_000), "", "last"]).current_dir(".ssh");
        command.env("CODEX_TOOL_CALL_ID", "call_1").env("API_KEY", "made-up").status().unwrap();
    };
    let Some(mut stage) = Stage::new(actor) else { return };
    let seen = stage.run();

    let shell = seen.execs().find(|exec| exec.argv.last().is_some_and(|it| it == "last")).unwrap();
    assert_eq!(shell.argv[3..], ["a".repeat(100_000), String::new(), "last".into()]);
    assert_eq!(shell.cwd, stage.path(".ssh"));
    assert_eq!(shell.executable, fs::canonicalize("/bin/sh").unwrap().to_str().unwrap());
    assert_eq!(shell.env["CODEX_TOOL_CALL_ID"], "call_1");
    assert!(!format!("{:?}", seen.events).contains("made-up"));
    let entered_by = seen.execs().next().unwrap().cgroup.as_ref().unwrap();
    assert!(stage.cgroup.path().ends_with(&entered_by[1..]) && shell.cgroup.is_none());

    let (reader, _) = seen.ops().find(|(_, op)| op.path == stage.path(".ssh/key")).unwrap();
    assert!(seen.ancestry(reader).contains(&shell.process));
    assert!(seen.events.iter().any(|it| matches!(it, Event::Exit(exit) if exit.status == 7 << 8)));
}

#[test]
fn nothing_out_of_scope_is_recorded() {
    let Some(mut stage) = Stage::new(|| pause_at("waiting")) else { return };
    let (sandbox, child) = (stage.watch(), stage.spawn());
    stage.await_file("waiting");
    Command::new("sh").args(["-c", ": > $0", &stage.path("private")]).status().unwrap();
    let seen = format!("{:?}", stage.finish(sandbox, child).events);
    assert!(seen.contains("waiting") && !seen.contains("private"));
}

#[test]
fn a_running_process_and_its_children_are_adopted_with_a_gap() {
    let actor = || {
        let script = ": > waiting; read line; cat .ssh/key; :";
        Command::new("sh").args(["-c", script]).status().unwrap();
    };
    let Some(mut stage) = Stage::new(actor) else { return };
    for by_pid in [true, false] {
        let child = stage.spawn();
        stage.await_file("waiting");
        fs::remove_file(stage.path("waiting")).unwrap();
        let sandbox =
            if by_pid { stage.sensor.watch_process(child.id()).unwrap() } else { stage.watch() };
        let seen = stage.finish(sandbox, child);

        assert_eq!(seen.gaps(GapKind::LateAttach).len(), 2);
        let shell = seen.execs().find(|exec| exec.argv[0] == "sh").unwrap();
        assert_eq!(shell.env["HOME"], shell.cwd);
        let (reader, _) = seen.ops().find(|(_, op)| op.path == stage.path(".ssh/key")).unwrap();
        assert_eq!(seen.ancestry(reader)[1], shell.process);
        assert_eq!(seen.ancestry(reader).len(), 3);
    }
}
