//! Plays a conversation to a judge.

use std::sync::Arc;

use serde_json::json;
use whoasked_policy::{Policy, parse_ticket};
use whoasked_record::{
    Answer, Call, CallResult, Event, Message, ProcessId, Record, Role, Sandbox, Session, Thread,
    Time,
};

use crate::{Judge, Judgement, Step};

pub const AGENT: ProcessId = ProcessId(1);

pub struct Stage {
    pub judge: Judge,
    pub thread: Thread,
    pub agent: String,
    /// Every judgement that has not been looked at yet.
    pub judgements: Vec<Judgement>,
    calls: u32,
}

impl Stage {
    /// A Claude Code session of the user `dev`, in `/home/dev/repo`.
    pub fn new() -> Self {
        let thread = Thread { session: "session-one".into(), branch: None, process: Some(AGENT) };
        let judge = Judge::new(Arc::new(Policy::default()));
        let mut stage =
            Self { judge, thread, agent: "claude-code".into(), judgements: Vec::new(), calls: 0 };
        stage.push(Event::Sandbox(Sandbox { id: "sandbox".into(), ..Sandbox::default() }));
        stage.open();
        stage
    }

    pub fn push(&mut self, event: Event) -> Step {
        let step = self.judge.push(&Record { time: Time::default(), event });
        self.judgements.extend_from_slice(&step.judgements);
        step
    }

    pub fn ticket(&mut self, yaml: &str) {
        let ticket = Some(parse_ticket(yaml).unwrap().into());
        self.push(Event::Sandbox(Sandbox { id: "sandbox".into(), ticket, ..Sandbox::default() }));
    }

    /// Announces the current thread.
    pub fn open(&mut self) {
        self.push(Event::Session(Session {
            thread: self.thread.clone(),
            agent: self.agent.clone(),
            cwd: Some("/home/dev/repo".into()),
            home: Some("/home/dev".into()),
            ..Session::default()
        }));
    }

    pub fn message(&self, text: &str) -> Message {
        Message {
            thread: self.thread.clone(),
            role: Role::User,
            text: text.into(),
            ..Message::default()
        }
    }

    pub fn user(&mut self, text: &str) -> Step {
        self.push(Event::Message(self.message(text)))
    }

    pub fn answer(&mut self, text: &str) {
        self.push(Event::Answer(Answer { thread: self.thread.clone(), text: text.into() }));
    }

    pub fn call(&mut self, tool: &str, input: &str) -> Step {
        self.calls += 1;
        let (thread, call_id) = (self.thread.clone(), self.last_call());
        self.push(Event::Call(Call {
            thread,
            call_id,
            tool: tool.into(),
            input: input.into(),
            ..Call::default()
        }))
    }

    pub fn run(&mut self, command: &str) -> Step {
        match self.agent.as_str() {
            "codex" => self.call("exec_command", &json!({ "cmd": command }).to_string()),
            _ => self.call("Bash", &json!({ "command": command }).to_string()),
        }
    }

    pub fn result(&mut self, text: &str) {
        let (thread, call_id) = (self.thread.clone(), self.last_call());
        self.push(Event::Result(CallResult { thread, call_id, text: text.into(), withheld: None }));
    }

    pub fn last_call(&self) -> String {
        format!("call_{}", self.calls)
    }
}
