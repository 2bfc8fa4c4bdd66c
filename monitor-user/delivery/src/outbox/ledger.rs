//! How far a sink has come in each sandbox's alerts, kept across restarts.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use whoasked_judge::{Judgement, Severity};
use whoasked_record::Time;

/// An alert is tried for this long, which outlasts a weekend.
const OWED_FOR: Duration = Duration::from_secs(3 * 86_400);

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Ledger {
    /// What the sink took when the ledger was written, or `None` for a new sink.
    pub least: Option<Severity>,
    sandboxes: BTreeMap<String, Progress>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Progress {
    /// Alerts from this record on may not have been sent.
    owed_from: u64,
    changed: Time,
}

impl Ledger {
    /// Whether an alert in the store is not accounted for.
    pub fn is_open(&self, alert: &Judgement) -> bool {
        let progress = self.sandboxes.get(&alert.sandbox);
        !is_stale(alert) && progress.is_none_or(|progress| alert.record >= progress.owed_from)
    }

    pub fn advance(&mut self, sandbox: &str, owed_from: u64) {
        self.sandboxes.insert(sandbox.to_owned(), Progress { owed_from, changed: Time::now() });
    }

    /// Forgets the sandboxes whose settled alerts are all stale.
    pub fn prune(&mut self) {
        let now = Time::now();
        self.sandboxes.retain(|_, progress| now.since(progress.changed) <= OWED_FOR);
    }
}

pub fn is_stale(alert: &Judgement) -> bool {
    Time::now().since(alert.time) > OWED_FOR
}
