//! What the judge spends on the kernel records of ordinary work.

use std::{hint::black_box, time::Instant};

use whoasked_judge::Judge;
use whoasked_record::{
    Call, Event, Exec, Exit, FileOp, Files, Fork, Identity, Inode, Op, ProcessId, Record, Session,
    Thread, Time,
};

const AGENT: ProcessId = ProcessId(1);
const SHELL: ProcessId = ProcessId(2);
const CHILD: ProcessId = ProcessId(3);
const FILES: u64 = 1024;
const FOLDERS: [&str; 4] = [
    "/usr/lib/x86_64-linux-gnu",
    "/usr/include/c++/12/bits",
    "/home/dev/repo/src/server",
    "/home/dev/repo/node_modules/parser/dist",
];

fn main() {
    let mut judge = Judge::new(Default::default());
    let thread = Thread { session: "session-one".into(), branch: None, process: Some(AGENT) };
    let input = r#"{"cmd":"make"}"#.into();
    for event in [
        exec(AGENT, "/opt/codex", &[]),
        Event::Identity(Identity { path: "/home/dev/.ssh".into(), ..Identity::default() }),
        Event::Session(Session { thread: thread.clone(), ..Session::default() }),
        Event::Call(Call { thread, tool: "exec_command".into(), input, ..Call::default() }),
        Event::Fork(Fork { process: SHELL, parent: AGENT, indirect: false }),
        exec(SHELL, "/bin/bash", &["-c", "make"]),
    ] {
        judge.push(&Record { time: Time::default(), event });
    }

    measure(&mut judge, "a read, 32 to a record", FILES, files(Op::Read, &FOLDERS, 32));
    measure(&mut judge, "a read, 1 to a record", FILES, files(Op::Read, &FOLDERS, 1));
    measure(&mut judge, "a write, 32 to a record", FILES, files(Op::Write, &FOLDERS[2..], 32));
    let process = [
        Event::Fork(Fork { process: CHILD, parent: SHELL, indirect: false }),
        exec(CHILD, "/usr/bin/cc", &["-c", "-O2", "src/server/main.c"]),
        Event::Exit(Exit { process: CHILD, status: 0 }),
    ];
    let processes = process.iter().cycle().take(process.len() * 100).cloned().collect();
    measure(&mut judge, "a fork, exec and exit", 100, processes);
}

/// The fastest round is the one that the rest of the machine disturbed least.
fn measure(judge: &mut Judge, name: &str, count: u64, events: Vec<Event>) {
    let records = events.into_iter().map(|event| Record { time: Time::default(), event });
    let records: Vec<_> = records.collect();
    let rounds = (0..500).map(|_| {
        let start = Instant::now();
        records.iter().for_each(|record| drop(black_box(judge.push(record))));
        start.elapsed()
    });
    println!("{name}: {} ns", rounds.min().unwrap_or_default().as_nanos() / u128::from(count));
}

fn exec(process: ProcessId, executable: &str, arguments: &[&str]) -> Event {
    Event::Exec(Exec {
        process,
        executable: executable.into(),
        inode: Inode(1, process.0),
        argv: [&[executable], arguments].concat().into_iter().map(String::from).collect(),
        cwd: "/home/dev/repo".into(),
        env: [("HOME".into(), "/home/dev".into())].into(),
        ..Exec::default()
    })
}

fn files(op: Op, folders: &[&str], batch: usize) -> Vec<Event> {
    let ops = (0..FILES).zip(folders.iter().cycle()).map(|(number, folder)| FileOp {
        op,
        path: format!("{folder}/file_{number}.h"),
        inode: Some(Inode(2, number)),
        ..FileOp::default()
    });
    let ops: Vec<_> = ops.collect();
    ops.chunks(batch).map(|ops| Event::Files(Files { process: SHELL, ops: ops.into() })).collect()
}
