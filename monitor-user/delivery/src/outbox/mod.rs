//! One sink's queue, and the loop that empties it.

mod ledger;
mod queue;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use ledger::{Ledger, is_stale};
use queue::Batch;
pub use queue::{Pace, Queue};
use whoasked_judge::{Judgement, Severity};
use whoasked_store::Notes;

use crate::{
    SinkStatistics,
    notice::{Notice, Whereabouts},
    sinks::{Failure, Sink},
    worker::{Shared, Warner},
};

const IDLE: Duration = Duration::from_secs(3600);

/// Capture's end.
#[derive(Clone)]
pub struct Outbox {
    least: Severity,
    shared: Arc<Shared<State>>,
}

struct State {
    queue: Queue,
    statistics: SinkStatistics,
    /// The alerts in the message that is on its way.
    sending: u64,
}

/// The sink's end.
pub struct Courier {
    pub outbox: Outbox,
    sink: Sink,
    ledger: Ledger,
    notes: Notes,
    warner: Warner,
    /// While recovering: the sandboxes that owe alerts, and the end of those that it passes over.
    owing: HashSet<String>,
    passed: HashMap<String, u64>,
}

impl Outbox {
    pub fn push(&self, alert: &Arc<Judgement>) {
        if alert.severity >= self.least {
            self.shared.change(|state| {
                let is_queued = state.queue.push(alert.clone(), Instant::now());
                state.statistics.dropped += u64::from(!is_queued);
            });
        }
    }

    pub fn close(&self) {
        self.shared.change(|state| state.queue.is_closing = true);
    }

    pub fn statistics(&self) -> SinkStatistics {
        let state = self.shared.lock();
        SinkStatistics { queued: state.queue.waiting() + state.sending, ..state.statistics.clone() }
    }
}

impl Courier {
    pub fn new(sink: Sink, notes: Notes) -> Self {
        let statistics = SinkStatistics { name: sink.name.clone(), ..SinkStatistics::default() };
        let state = State { queue: Queue::new(sink.pace), statistics, sending: 0 };
        let outbox = Outbox { least: sink.least, shared: Arc::new(Shared::new(state)) };
        let ledger = notes.read(&note_name(&sink.name)).unwrap_or_default();
        let (owing, passed) = Default::default();
        Self { outbox, sink, ledger, notes, warner: Warner::default(), owing, passed }
    }

    /// Queues an alert of an earlier run if that owed it. So a sink that is new, or takes more than
    /// it did, is not sent the past.
    pub fn recover(&mut self, alert: &Arc<Judgement>) {
        if !self.ledger.is_open(alert) {
            return;
        }
        if self.ledger.least.is_some_and(|least| alert.severity >= least.max(self.sink.least)) {
            self.owing.insert(alert.sandbox.clone());
            self.outbox.push(alert);
        } else {
            let end = self.passed.entry(alert.sandbox.clone()).or_default();
            *end = alert.record.saturating_add(1).max(*end);
        }
    }

    pub fn finish_recovery(&mut self) {
        let owing = std::mem::take(&mut self.owing);
        for (sandbox, end) in std::mem::take(&mut self.passed) {
            if !owing.contains(&sandbox) {
                self.ledger.advance(&sandbox, end);
            }
        }
        self.ledger.least = Some(self.sink.least);
        self.save();
    }

    /// Returns once the outbox is closed, and each sandbox has had its last try.
    pub fn run(mut self, at: &Whereabouts) {
        while let Some(batch) = self.next() {
            let notice =
                Notice::new(batch.alert().clone(), batch.grouped(), self.sink.with_text, at);
            let sent = match (self.sink.send)(&notice) {
                Err(Failure::Passing(error)) if is_stale(batch.alert()) => {
                    Err(Failure::Refused(error))
                }
                sent => sent,
            };
            let name = &self.sink.name;
            match &sent {
                Ok(()) => {}
                Err(Failure::Passing(error)) => {
                    self.warner.warn(format_args!("{name}: {error:#}; alerts wait for it"));
                }
                Err(Failure::Refused(error)) => {
                    let id = &notice.alert.id;
                    self.warner
                        .warn(format_args!("{name}: {error:#}; ALERT {id} IS NOT DELIVERED"));
                }
            }
            if let Some(owed_from) = self.account(batch, &sent) {
                self.ledger.advance(&notice.alert.sandbox, owed_from);
                self.save();
            }
        }
    }

    fn next(&self) -> Option<Batch> {
        loop {
            let (mut state, now) = (self.outbox.shared.lock(), Instant::now());
            match state.queue.take(now) {
                Ok(batch) => {
                    state.sending = 1 + batch.grouped();
                    return Some(batch);
                }
                Err(_) if state.queue.is_closing => return None,
                Err(due) => self.outbox.shared.wait(state, due.unwrap_or(now + IDLE)),
            }
        }
    }

    /// Returns how far the sandbox has come, if the batch is settled.
    fn account(&self, batch: Batch, sent: &Result<(), Failure>) -> Option<u64> {
        let State { queue, statistics, sending } = &mut *self.outbox.shared.lock();
        *sending = 0;
        statistics.failed += u64::from(sent.is_err());
        match sent {
            Ok(()) => {
                statistics.delivered += 1;
                statistics.grouped += batch.grouped();
            }
            Err(Failure::Refused(_)) => statistics.dropped += 1 + batch.grouped(),
            // The ledger still owes it, so the next run sends it.
            Err(Failure::Passing(_)) if queue.is_closing => {
                queue.abandon(&batch);
                return None;
            }
            Err(Failure::Passing(_)) => {
                queue.retry(batch, Instant::now());
                return None;
            }
        }
        Some(queue.settle(&batch, Instant::now()))
    }

    fn save(&mut self) {
        self.ledger.prune();
        if let Err(error) = self.notes.write(&note_name(&self.sink.name), &self.ledger) {
            self.warner.warn(format_args!("{error}; alerts may be sent again after a restart"));
        }
    }
}

pub fn note_name(sink: &str) -> String {
    format!("{sink}.json")
}
