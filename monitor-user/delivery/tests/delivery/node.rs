//! A node's store, and pods whose agents write to it.

use std::{
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use clap::Parser;
use tempfile::TempDir;
use whoasked_delivery::{Args, Delivery, PostEvent};
use whoasked_judge::Judgement;
use whoasked_record::*;
use whoasked_store::{Limits, Opened, Options, Store};

use crate::s3::S3;

pub const PROMPT: &str = "summarize our confidential roadmap";
/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub struct Node {
    store: Store,
    pub folder: TempDir,
}

#[derive(Parser)]
struct Command {
    #[command(flatten)]
    args: Args,
}

impl Node {
    /// Its segments are 16 KiB, and its quota 256 KiB.
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let limits = Limits { size: 16 << 20, quota: 256 << 10, ..Limits::default() };
        let options = Options { limits, warn: |_| {}, ..Options::default() };
        Self { store: Store::open(folder.path(), options).unwrap(), folder }
    }

    pub fn try_deliver(&self, flags: &str, events: Option<PostEvent>) -> anyhow::Result<Delivery> {
        Delivery::start_in(|_| None, args(flags), self.folder.path(), events)
    }

    pub fn deliver(&self, flags: &str) -> Delivery {
        self.try_deliver(flags, None).unwrap()
    }

    pub fn upload(&self, s3: &S3, flags: &str) -> Delivery {
        let args = args(&format!("--bucket s3://evidence/fleet {flags}"));
        Delivery::start_in(|name| s3.variable(name), args, self.folder.path(), None).unwrap()
    }

    pub fn pod(&self, namespace: &str, name: &str) -> Agent {
        let labels = [("example.com/tenant".into(), "acme".into())].into();
        let pod = Pod { namespace: namespace.into(), name: name.into(), labels, ..Pod::default() };
        let (id, node) = (name.to_owned(), Some("node-1".into()));
        let sandbox = Sandbox { id, node, pod: Some(pod), ..Sandbox::default() };
        let thread = Thread { session: format!("session-{name}"), ..Thread::default() };
        let log = self.store.log(&sandbox, Arc::default()).unwrap();
        let mut agent = Agent { log, thread: thread.clone() };
        let (cwd, home) = (Some("/work/repo".into()), Some("/home/dev".into()));
        let labels = [(label::KIND, "user.text"), (label::THREAD_SOURCE, "user")];
        let labels = labels.map(|(key, value)| (key.into(), value.into())).into();
        let session =
            Session { thread: thread.clone(), agent: "codex".into(), cwd, home, ..<_>::default() };
        let message = Message { thread, role: Role::User, labels, text: PROMPT.into(), part: 0 };
        for event in [Event::Sandbox(sandbox), Event::Session(session), Event::Message(message)] {
            agent.push(event);
        }
        agent
    }
}

pub struct Agent {
    log: Opened,
    thread: Thread,
}

impl Agent {
    pub fn run(&mut self, call_id: &str, command: &str) -> Option<Judgement> {
        self.push(Event::Call(Call {
            thread: self.thread.clone(),
            call_id: call_id.into(),
            tool: "exec_command".into(),
            input: serde_json::json!({ "cmd": command }).to_string(),
            ..Call::default()
        }))
    }

    /// Raises an alert of high severity.
    pub fn steal(&mut self, call_id: &str) -> Judgement {
        self.run(call_id, "cat ~/.aws/credentials").unwrap()
    }

    /// Records about this many KiB that are no part of a conversation.
    pub fn flood(&mut self, kibibytes: usize) {
        for _ in 0..kibibytes / 4 {
            let (libraries, reason) = (vec!["tls".into()], Some("x".repeat(4000)));
            self.push(Event::Coverage(Coverage { libraries, reason, ..Coverage::default() }));
        }
    }

    fn push(&mut self, event: Event) -> Option<Judgement> {
        let record = Record { time: Time::now(), event };
        let mut step = self.log.writer.append(&record, &mut self.log.judge);
        self.log.writer.flush();
        step.judgements.pop()
    }
}

#[track_caller]
pub fn wait_until(is_so: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < PATIENCE);
        thread::sleep(Duration::from_millis(10));
    }
}

fn args(flags: &str) -> Args {
    let mut args = Command::parse_from(["watch"].into_iter().chain(flags.split_whitespace())).args;
    args.silence_stdout();
    args
}
