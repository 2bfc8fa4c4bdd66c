//! Decides which log is uploaded next. Those with an alert go first, and all take turns object by
//! object, so one sandbox's flood holds up no other's evidence.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use whoasked_store::{Capture, Error};

use super::{Bucket, transfer::Transfer};
use crate::{
    Statistics,
    worker::{Shared, Warner, backoff},
};

/// After an urgent upload comes another, for what the call went on to do. It is also the shortest
/// pause between a storm's uploads.
const FOLLOW_UP: Duration = Duration::from_secs(3);
/// A transfer holds a folder open, so only this many that are not urgent are under way.
const MOST_UNDER_WAY: usize = 16;

/// Capture's end.
#[derive(Clone, Default)]
pub struct Uploads(Arc<Shared<State>>);

#[derive(Default)]
struct State {
    urgent: HashSet<String>,
    is_closing: bool,
    statistics: Statistics,
}

/// The bucket's end. With no bucket it only measures the store.
pub struct Uploader {
    pub uploads: Uploads,
    capture: Capture,
    bucket: Option<Bucket>,
    period: Duration,
    jobs: HashMap<String, Job>,
    turns: u64,
    warner: Warner,
}

struct Job {
    due: Instant,
    is_urgent: bool,
    /// The log has news that the transfer under way may not cover.
    again: bool,
    transfer: Option<Transfer>,
    backlog: u64,
    failures: u32,
    turn: u64,
}

impl Uploads {
    pub fn hurry(&self, sandbox: &str) {
        self.0.change(|state| _ = state.urgent.insert(sandbox.to_owned()));
    }

    pub fn close(&self) {
        self.0.change(|state| state.is_closing = true);
    }

    pub fn statistics(&self) -> Statistics {
        self.0.lock().statistics.clone()
    }
}

impl Uploader {
    pub fn new(capture: Capture, bucket: Option<Bucket>, period: Duration) -> Self {
        let (uploads, jobs, warner) = Default::default();
        Self { uploads, capture, bucket, period, jobs, turns: 0, warner }
    }

    /// Returns once it is closed, and each log has had its last try.
    pub fn run(mut self) {
        let (shared, mut next_survey) = (self.uploads.0.clone(), Instant::now());
        let mut is_last_round = false;
        loop {
            let (urgent, is_closing) = {
                let mut state = shared.lock();
                state.statistics.upload_backlog_bytes =
                    self.jobs.values().map(|job| job.backlog).sum();
                (std::mem::take(&mut state.urgent), state.is_closing)
            };
            let now = Instant::now();
            for sandbox in urgent.into_iter().filter(|_| self.bucket.is_some()) {
                let job = self.jobs.entry(sandbox).or_insert_with(|| Job::new(now));
                (job.is_urgent, job.again) = (true, true);
            }
            if is_closing && !is_last_round {
                is_last_round = true;
                self.jobs.values_mut().for_each(|job| (job.due, job.transfer) = (now, None));
                self.survey(now);
            } else if now >= next_survey && !is_closing {
                self.survey(now);
                next_survey = now + self.period;
                continue;
            }

            if let Some(sandbox) = self.choose(now) {
                self.work_on(&sandbox, is_last_round);
                continue;
            }
            if is_last_round {
                return;
            }
            let state = shared.lock();
            if state.urgent.is_empty() && !state.is_closing {
                shared
                    .wait(state, self.jobs.values().map(|job| job.due).fold(next_survey, Ord::min));
            }
        }
    }

    /// Measures the store, and makes a job of each log that the bucket lacks part of.
    fn survey(&mut self, now: Instant) {
        let mut store_bytes = 0;
        for sandbox in self.capture.sandboxes().unwrap_or_default() {
            let Ok(log) = self.capture.log(&sandbox) else { continue };
            store_bytes += log.size();
            let Some(bucket) = &self.bucket else { continue };
            // The job meets a plan's error again, and reports it.
            let backlog = Transfer::plan(log, bucket).map_or(1, |transfer| transfer.backlog());
            if backlog > 0 {
                self.jobs.entry(sandbox).or_insert_with(|| Job::new(now)).backlog = backlog;
            }
        }
        self.uploads.0.lock().statistics.store_bytes = store_bytes;
    }

    fn choose(&self, now: Instant) -> Option<String> {
        let under_way = self.jobs.values().filter(|job| job.transfer.is_some()).count();
        let may_go =
            |job: &Job| job.is_urgent || job.transfer.is_some() || under_way < MOST_UNDER_WAY;
        let due = self.jobs.iter().filter(|(_, job)| job.due <= now && may_go(job));
        // Every fourth turn ignores urgency, so that an endless storm starves nobody.
        let heeds_urgency = self.turns % 4 != 3;
        let next = due.min_by_key(|(_, job)| (heeds_urgency && !job.is_urgent, job.turn));
        next.map(|(sandbox, _)| sandbox.clone())
    }

    fn work_on(&mut self, sandbox: &str, is_last_round: bool) {
        let (Some(bucket), Some(job)) = (&self.bucket, self.jobs.get_mut(sandbox)) else { return };
        self.turns += 1;
        job.turn = self.turns;
        let is_over = match job.step(sandbox, &self.capture, bucket) {
            Ok(bytes) => {
                self.uploads.0.lock().statistics.uploaded_bytes += bytes;
                job.failures = 0;
                if job.transfer.is_some() {
                    return;
                }
                job.due = Instant::now() + FOLLOW_UP;
                !std::mem::take(&mut job.again)
            }
            Err(error) => {
                self.uploads.0.lock().statistics.upload_failures += 1;
                self.warner.warn(format_args!("upload to {}: {error:#}", bucket.address.url()));
                (job.transfer, job.failures) = (None, job.failures + 1);
                job.due = Instant::now() + backoff(job.failures);
                matches!(error.downcast_ref(), Some(Error::Evicted(_) | Error::UnknownId { .. }))
            }
        };
        if is_over || is_last_round {
            self.jobs.remove(sandbox);
        }
    }
}

impl Job {
    fn new(due: Instant) -> Self {
        Self {
            due,
            is_urgent: false,
            again: false,
            transfer: None,
            backlog: 0,
            failures: 0,
            turn: 0,
        }
    }

    /// Leaves no transfer once the bucket is up to date.
    fn step(&mut self, sandbox: &str, capture: &Capture, bucket: &Bucket) -> Result<u64> {
        let mut transfer = match self.transfer.take() {
            Some(transfer) => transfer,
            None => Transfer::plan(capture.log(sandbox)?, bucket)?,
        };
        let bytes = transfer.step(bucket);
        self.backlog = transfer.backlog();
        self.transfer = Some(transfer).filter(|transfer| !transfer.is_done());
        bytes
    }
}
