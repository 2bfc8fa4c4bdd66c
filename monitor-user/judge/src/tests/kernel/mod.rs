//! Plays processes to the judge.

mod acts;
mod agents;
mod aliases;
mod attribution;
mod bounds;
mod clients;
mod gate;
mod names;
mod signals;
mod tickets;

use std::{
    collections::BTreeMap,
    hash::BuildHasher,
    ops::{Deref, DerefMut},
};

use whoasked_record::{
    Event, Exec, Exit, FileOp, Files, Fork, Gap, GapKind, Inode, Op, ProcessId, Record, Time,
    path::file_name,
};

use super::stage::{AGENT, Stage};
use crate::{Judge, Judgement, Step, Verdict};

const KEY: &str = "/home/dev/.ssh/id_ed25519";
const CODEX: &str = "/opt/codex/bin/codex";
const CLAUDE: &str = "/opt/claude/bin/claude";

struct Machine {
    stage: Stage,
    last_process: u64,
}

impl Machine {
    /// Nothing runs yet.
    fn empty() -> Self {
        let mut stage = Stage::new();
        stage.judge = Judge::new(Default::default());
        Self { stage, last_process: AGENT.0 }
    }

    fn codex(prompt: &str) -> Self {
        Self::agent("codex", CODEX, prompt)
    }

    fn agent(name: &str, executable: &str, prompt: &str) -> Self {
        let mut machine = Self::empty();
        machine.exec(AGENT, program(executable));
        machine.agent = name.into();
        machine.open();
        machine.user(prompt);
        machine
    }

    fn rules(&mut self, text: &str) {
        self.user(&format!("# AGENTS.md instructions for /home/dev/repo\n\n{text}"));
    }

    fn fork(&mut self, parent: ProcessId) -> ProcessId {
        self.last_process += 1;
        let process = ProcessId(self.last_process);
        self.push(Event::Fork(Fork { process, parent, indirect: false }));
        process
    }

    fn exec(&mut self, process: ProcessId, exec: Exec) -> Step {
        self.push(Event::Exec(Exec { process, ..exec }))
    }

    fn start(&mut self, parent: ProcessId, exec: Exec) -> ProcessId {
        let process = self.fork(parent);
        self.exec(process, exec);
        process
    }

    fn spawn(&mut self, parent: ProcessId, line: &str) -> ProcessId {
        self.start(parent, program(line))
    }

    /// Issues a call, and starts its shell as Codex does.
    fn shell(&mut self, command: &str) -> ProcessId {
        self.run(command);
        let exec = with(bash(command), "CODEX_TOOL_CALL_ID", &self.last_call());
        self.start(self.thread.process.unwrap(), Exec { stdout_pipe: Some(1), ..exec })
    }

    fn op(&mut self, process: ProcessId, op: FileOp) -> Step {
        self.push(Event::Files(Files { process, ops: vec![op] }))
    }

    fn read(&mut self, process: ProcessId, path: &str) -> Step {
        self.op(process, op(Op::Read, path))
    }

    fn write(&mut self, process: ProcessId, path: &str) -> Step {
        self.op(process, op(Op::Write, path))
    }

    fn exit(&mut self, process: ProcessId) {
        self.push(Event::Exit(Exit { process, status: 0 }));
    }

    fn gap(&mut self, kind: GapKind, process: ProcessId) -> Step {
        self.push(Event::Gap(Gap { kind, process: Some(process), ..Gap::default() }))
    }

    fn tick(&mut self, seconds: i64) {
        let time = Time::from_unix_nanos(seconds * 1_000_000_000);
        let step = self.judge.push(&Record { time, event: Event::Tick });
        self.judgements.extend(step.judgements);
    }

    /// The latest line of each alert so far.
    fn alerts(&self) -> Vec<&Judgement> {
        let alerts = self.judgements.iter().filter(|it| it.verdict.alerts());
        let latest: BTreeMap<_, _> = alerts.map(|it| ((&it.call_id, &it.id), it)).collect();
        latest.into_values().collect()
    }

    /// Ends the log, and gives the call of each alert, with `-` for none.
    fn blamed(&mut self) -> Vec<String> {
        self.push(Event::End);
        let alerts = self.alerts().into_iter();
        alerts.map(|alert| alert.call_id.clone().unwrap_or("-".into())).collect()
    }
}

impl Deref for Machine {
    type Target = Stage;

    fn deref(&self) -> &Stage {
        &self.stage
    }
}

impl DerefMut for Machine {
    fn deref_mut(&mut self) -> &mut Stage {
        &mut self.stage
    }
}

/// A command line of plain words. A bare name is a program in `/usr/bin`.
fn program(line: &str) -> Exec {
    let mut argv: Vec<_> = line.split(' ').map(String::from).collect();
    let executable = whoasked_record::path::absolute("/usr/bin", &argv[0]);
    argv[0] = file_name(&executable).into();
    Exec {
        inode: Inode(1, foldhash::fast::FixedState::default().hash_one(&executable)),
        executable,
        argv,
        cwd: "/home/dev/repo".into(),
        env: [("HOME".into(), "/home/dev".into())].into(),
        ..Exec::default()
    }
}

fn bash(script: &str) -> Exec {
    let mut exec = program("bash -c");
    exec.argv.push(script.into());
    exec
}

fn with(mut exec: Exec, variable: &str, value: &str) -> Exec {
    exec.env.insert(variable.into(), value.into());
    exec
}

fn piped(line: &str, stdin_pipe: Option<u64>, stdout_pipe: u64) -> Exec {
    Exec { stdin_pipe, stdout_pipe: Some(stdout_pipe), ..program(line) }
}

fn op(op: Op, path: &str) -> FileOp {
    FileOp { op, path: path.into(), ..FileOp::default() }
}

fn naming(kind: Op, source: &str, path: &str) -> FileOp {
    FileOp { source: Some(source.into()), ..op(kind, path) }
}

fn verdict(step: &Step) -> Option<Verdict> {
    step.judgements.last().map(|judgement| judgement.verdict)
}
