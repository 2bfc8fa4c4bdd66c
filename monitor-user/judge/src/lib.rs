//! Rebuilds sessions from records and decides who asked for each touch.

mod judgement;
mod step;

use std::sync::Arc;

pub use judgement::*;
pub use step::*;
use whoasked_record::{Event, Record, Role, Thread};

/// Judges the records of one sandbox, in order.
#[derive(Debug)]
pub struct Judge {
    records: u64,
}

impl Judge {
    pub fn new<Policy>(_policy: Arc<Policy>) -> Self {
        Self { records: 0 }
    }

    /// Takes the sandbox's next record. The first one is number 0.
    pub fn push(&mut self, record: &Record) -> Step {
        self.records += 1;
        let mut step = Step::default();
        if let Event::Message(message) = &record.event {
            let author = match message.role {
                Role::User => Author::User,
                _ => Author::Untrusted { kind: OriginKind::Context, name: "system prompt".into() },
            };
            step.authorship.push(Span { bytes: 0..message.text.len(), author });
        }
        step
    }

    /// What the result of this call may hold, by all the evidence so far.
    pub fn secrecy(&self, _thread: &Thread, _call_id: &str) -> Secrecy {
        Secrecy::None
    }
}
