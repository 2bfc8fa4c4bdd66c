//! Judges captures again, and agents' own logs for the first time.

mod inputs;
mod report;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};
pub use inputs::Inputs;
use inputs::Job;
use rayon::iter::{ParallelBridge, ParallelIterator};
pub use report::Report;
use whoasked_import::Problem;
use whoasked_judge::{Judgement, Step, Verdict};
use whoasked_policy::Policy;
use whoasked_record::{Event, Record, Ticket};
use whoasked_store::{Replay, Store};

use crate::pipeline::Pipeline;

/// With no `policy`, a capture is judged by those it was made under, and a log by the default.
/// A `ticket` takes the place of each sandbox's own.
pub fn replay(
    inputs: Inputs,
    policy: Option<Arc<Policy>>,
    ticket: Option<&Ticket>,
    store: Option<&Store>,
) -> Report {
    let mut jobs: Vec<_> = inputs.jobs.iter().map(|job| (job, job.bytes())).enumerate().collect();
    // The largest go first, so that no core is left with one at the end.
    jobs.sort_by_key(|(_, (_, bytes))| Reverse(*bytes));
    let progress = progress_bar(jobs.iter().map(|(_, (_, bytes))| bytes).sum());
    let run = |(at, (job, bytes)): (usize, (&Job, u64))| {
        let mut outcome = Outcome::default();
        let judged = match job {
            Job::Capture(log) => outcome.rejudge(log, policy.clone(), ticket),
            Job::Import(log) => {
                outcome.import(log, policy.clone().unwrap_or_default(), ticket, store)
            }
        };
        outcome.errors.extend(judged.err());
        progress.inc(bytes);
        (at, outcome)
    };
    let outcomes: BTreeMap<_, _> = jobs.into_iter().par_bridge().map(run).collect();
    progress.finish_and_clear();
    Report::new(inputs, outcomes.into_values().collect(), policy.is_some() || ticket.is_some())
}

/// It draws on standard error, and only if that is a terminal.
fn progress_bar(bytes: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {bytes} of {total_bytes}, {eta} left");
    ProgressBar::new(bytes).with_style(style.expect("the template is valid"))
}

/// What came of one sandbox.
#[derive(Default)]
struct Outcome {
    /// In order, superseded ones too.
    alerts: Vec<Judgement>,
    /// The last judgement with each id.
    latest: BTreeMap<String, Judgement>,
    changes: Vec<Change>,
    sessions: HashSet<String>,
    calls: usize,
    notes: Vec<String>,
    problems: Vec<Problem>,
    unlisted_problems: usize,
    errors: Vec<anyhow::Error>,
}

/// A verdict that is not the one in the capture. `None` stands for no L2 or L3 touch.
struct Change {
    from: Option<Verdict>,
    to: Option<Verdict>,
    judgement: Judgement,
}

impl Outcome {
    fn rejudge(
        &mut self,
        log: &whoasked_store::Log,
        policy: Option<Arc<Policy>>,
        ticket: Option<&Ticket>,
    ) -> Result<()> {
        for item in Replay::new(log, policy).under(ticket.cloned()) {
            match item {
                Ok((entry, step)) => {
                    self.count(&entry.record);
                    self.take(step);
                }
                Err(error) => self.errors.push(error.into()),
            }
        }
        let stored = log.judgements()?.into_iter().map(|stored| (stored.id.clone(), stored));
        let mut stored: BTreeMap<_, _> = stored.collect();
        for (id, judgement) in &self.latest {
            let (from, to) = (stored.remove(id).map(|it| it.verdict), Some(judgement.verdict));
            if from != to {
                self.changes.push(Change { from, to, judgement: judgement.clone() });
            }
        }
        let gone =
            |judgement: Judgement| Change { from: Some(judgement.verdict), to: None, judgement };
        self.changes.extend(stored.into_values().map(gone));
        self.changes.sort_by_key(|change| change.judgement.record);
        Ok(())
    }

    fn import(
        &mut self,
        log: &whoasked_import::Log,
        policy: Arc<Policy>,
        ticket: Option<&Ticket>,
        store: Option<&Store>,
    ) -> Result<()> {
        let imported = log.read()?;
        (self.problems, self.unlisted_problems) = (imported.problems, imported.unlisted_problems);
        let mut records = imported.records.into_iter();
        let mut first = records.next().context("an empty import")?;
        if let Event::Sandbox(sandbox) = &mut first.event {
            sandbox.ticket = ticket.cloned().map(Box::new);
        }
        let mut pipeline = Pipeline::new(policy, store, first)?;
        for record in records {
            self.count(&record);
            self.take(pipeline.push_step(record));
        }
        pipeline.flush();
        let lost = |why| anyhow::anyhow!("{} is not stored whole: {why}", log.path().display());
        pipeline.outage().map(lost).map_or(Ok(()), Err)
    }

    fn count(&mut self, record: &Record) {
        match &record.event {
            Event::Session(session) => drop(self.sessions.insert(session.thread.session.clone())),
            Event::Call(_) => self.calls += 1,
            _ => {}
        }
    }

    fn take(&mut self, step: Step) {
        for judgement in step.judgements {
            if judgement.verdict.alerts() {
                self.alerts.push(judgement.clone());
            }
            self.latest.insert(judgement.id.clone(), judgement);
        }
        self.notes.extend(step.notes.into_iter().map(|note| match note.session_id {
            Some(session) => format!("session {session}: {}", note.text),
            None => note.text,
        }));
    }
}
