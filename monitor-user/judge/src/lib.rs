//! Rebuilds sessions from records and decides who asked for each touch.
//!
//! The judge is pure: the same records and policy give the same judgements, live or in a replay.
//! `docs/verdict.md` has the rules.

mod act;
mod authority;
mod authorship;
mod case;
mod containers;
mod court;
mod gate;
mod judgement;
mod kernel;
mod language;
mod origin;
mod session;
mod sources;
mod step;
#[cfg(test)]
mod tests;
mod text;
mod verdict;
mod wire;

use std::sync::Arc;

pub use authorship::{ProfileError, Profiles};
use court::Court;
pub use gate::{Objection, Ruling};
pub use judgement::*;
use kernel::Kernel;
pub use step::*;
use whoasked_policy::Policy;
use whoasked_record::{Event, ProcessId, Record, Thread, Ticket};

/// Judges the records of one sandbox, in order.
#[derive(Debug)]
pub struct Judge {
    court: Court,
    kernel: Kernel,
    next_record: u64,
}

impl Judge {
    pub fn new(policy: Arc<Policy>) -> Self {
        Self { court: Court::new(policy), kernel: Kernel::default(), next_record: 0 }
    }

    /// Takes the sandbox's next record. The first one is number 0.
    pub fn push(&mut self, record: &Record) -> Step {
        let mut step = Step::default();
        (self.court.record, self.court.time) = (self.next_record, record.time);
        self.next_record += 1;
        self.kernel.push(&mut self.court, record, &mut step);
        self.court.take(&record.event, &mut step);
        if let Event::Call(call) = &record.event {
            let issued = self.court.judge_call(call, &mut step);
            self.kernel.call_issued(&issued, call);
        }
        self.rule(&record.event, &mut step);
        step
    }

    /// The next record has this number: those between were evicted, or never written.
    pub fn skip_to(&mut self, record: u64) {
        self.next_record = record;
    }

    /// Judges later records by `policy`. What the user granted stays granted.
    pub fn set_policy(&mut self, policy: Arc<Policy>) {
        self.court.policy = policy.within(&self.court.sandbox);
    }

    /// Whether it has had any record.
    pub fn has_begun(&self) -> bool {
        self.next_record > 0
    }

    pub fn ticket(&self) -> Option<&Ticket> {
        self.court.sandbox.ticket.as_deref()
    }

    /// The ticket, if it requires a person's approval and this write is among its allowed paths.
    /// What an agent did not start is not held.
    pub fn ticket_holds(&self, process: ProcessId, path: &str) -> Option<&Ticket> {
        let ticket = self.ticket().filter(|ticket| ticket.requires_human_approval)?;
        let setting = self.kernel.setting_under_agent(&self.court, process)?;
        self.court.policy.bounds()?.allows_write(path, &setting.place(&[], None)).then_some(ticket)
    }

    /// What the result of this call may hold, by all the evidence so far.
    pub fn secrecy(&self, thread: &Thread, call_id: &str) -> Secrecy {
        let session = self.court.sessions.get(&thread.session);
        session.map_or(Secrecy::None, |session| session.calls.secrecy(call_id))
    }
}
