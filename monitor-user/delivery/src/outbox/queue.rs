//! Decides which alert a sink gets next. Each sandbox has a lane, and the lanes take turns.

use std::{
    cmp::Reverse,
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use whoasked_judge::{Judgement, Severity};

use crate::worker::backoff;

/// A lane holds this many alerts, the gravest, and only counts the rest.
const MOST_HELD: usize = 100;
const MOST_LANES: usize = 2000;
const MOST_KNOWN: usize = 4096;
/// An idle lane is kept this long, to know new evidence from a new alert.
const REMEMBERED: Duration = Duration::from_secs(3600);

/// How much of a sink one sandbox may take.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// This many messages go at once, and then one for each `interval`.
    pub burst: u32,
    pub interval: Duration,
    /// Whether an alert is sent again when it gains evidence and is no graver.
    pub updates: bool,
}

impl Pace {
    pub const LOG: Self = Self { burst: 100, interval: Duration::from_secs(1), updates: true };
    pub const PROGRAMS: Self = Self { burst: 20, interval: Duration::from_secs(30), updates: true };
    pub const PEOPLE: Self = Self { burst: 5, interval: Duration::from_secs(60), updates: false };
}

pub struct Queue {
    pace: Pace,
    lanes: HashMap<String, Lane>,
    turns: u64,
    /// The monitor is stopping: each lane gets one last message, at once.
    pub is_closing: bool,
}

/// One message. It goes back to [`Queue::settle`] or [`Queue::retry`].
pub struct Batch {
    lead: Held,
    rest: Vec<Held>,
    counted: Counted,
}

#[derive(Clone)]
struct Held {
    alert: Arc<Judgement>,
    /// False when the sink has had it, and this only adds evidence.
    is_news: bool,
    /// The earliest record among the lines that it supersedes.
    since: u64,
}

/// Alerts that a lane had no room for.
#[derive(Clone, Copy, Default)]
struct Counted {
    alerts: u64,
    since: Option<u64>,
}

struct Lane {
    held: Vec<Held>,
    counted: Counted,
    known: HashMap<String, Severity>,
    /// When the whole burst is available again.
    rested: Instant,
    /// The gravest that was sent since the lane was last rested.
    gravest: Severity,
    failures: u32,
    retry: Instant,
    turn: u64,
    next_record: u64,
}

impl Queue {
    pub fn new(pace: Pace) -> Self {
        Self { pace, lanes: HashMap::new(), turns: 0, is_closing: false }
    }

    /// False when too many sandboxes are waiting already.
    pub fn push(&mut self, alert: Arc<Judgement>, now: Instant) -> bool {
        if !self.lanes.contains_key(&alert.sandbox) {
            let is_full = self.lanes.len() >= MOST_LANES;
            let kept_for = if is_full { Duration::ZERO } else { REMEMBERED };
            self.lanes.retain(|_, lane| !lane.held.is_empty() || now < lane.rested + kept_for);
            if self.lanes.len() >= MOST_LANES {
                return false;
            }
        }
        let lane = self.lanes.entry(alert.sandbox.clone()).or_insert_with(|| Lane::new(now));
        if lane.known.len() >= MOST_KNOWN {
            lane.known.clear();
        }
        let is_news = lane.known.insert(alert.id.clone(), alert.severity) < Some(alert.severity);
        lane.next_record = lane.next_record.max(alert.record.saturating_add(1));
        if is_news || self.pace.updates || lane.held.iter().any(|it| it.alert.id == alert.id) {
            lane.hold(Held { since: alert.record, alert, is_news });
        }
        true
    }

    /// The next message, or else when there may be one.
    pub fn take(&mut self, now: Instant) -> Result<Batch, Option<Instant>> {
        let Self { pace, is_closing, .. } = *self;
        let due = |lane: &Lane| if is_closing { now } else { lane.due(pace).max(now) };
        let waiting = self.lanes.values_mut().filter(|lane| !lane.held.is_empty());
        let lane = waiting.min_by_key(|lane| (due(lane), lane.turn)).ok_or(None)?;
        if due(lane) > now {
            return Err(Some(due(lane)));
        }
        self.turns += 1;
        lane.turn = self.turns;
        let is_last = lane.rested > now + pace.interval * pace.burst.saturating_sub(2);
        let lead = lane.held.remove(0);
        if is_last || is_closing || lane.held.is_empty() {
            let (rest, counted) = (lane.held.split_off(0), std::mem::take(&mut lane.counted));
            return Ok(Batch { lead, rest, counted });
        }
        Ok(Batch { lead, rest: Vec::new(), counted: Counted::default() })
    }

    /// The message needs no further try. Returns the first record that its sandbox still owes.
    pub fn settle(&mut self, batch: &Batch, now: Instant) -> u64 {
        let Self { pace, .. } = *self;
        let lane = self.lane_of(batch, now);
        if lane.rested <= now {
            lane.gravest = Severity::Info;
        }
        lane.gravest = lane.gravest.max(batch.alert().severity);
        lane.rested = (lane.rested.max(now) + pace.interval).min(now + pace.interval * pace.burst);
        lane.failures = 0;
        let owed = lane.held.iter().map(|held| held.since).chain(lane.counted.since);
        owed.min().unwrap_or(lane.next_record)
    }

    pub fn retry(&mut self, batch: Batch, now: Instant) {
        let lane = self.lane_of(&batch, now);
        lane.failures += 1;
        lane.retry = now + backoff(lane.failures);
        lane.counted.add(batch.counted);
        [batch.lead].into_iter().chain(batch.rest).for_each(|held| lane.hold(held));
    }

    /// Forgets what the batch's sandbox has waiting.
    pub fn abandon(&mut self, batch: &Batch) {
        self.lanes.remove(&batch.alert().sandbox);
    }

    pub fn waiting(&self) -> u64 {
        self.lanes.values().map(|lane| lane.held.len() as u64 + lane.counted.alerts).sum()
    }

    fn lane_of(&mut self, batch: &Batch, now: Instant) -> &mut Lane {
        let lane = self.lanes.entry(batch.alert().sandbox.clone());
        let lane = lane.or_insert_with(|| Lane::new(now));
        lane.next_record = lane.next_record.max(batch.alert().record.saturating_add(1));
        lane
    }
}

impl Batch {
    pub fn alert(&self) -> &Judgement {
        &self.lead.alert
    }

    /// How many other alerts it stands for.
    pub fn grouped(&self) -> u64 {
        self.rest.iter().filter(|held| held.is_news).count() as u64 + self.counted.alerts
    }
}

impl Counted {
    fn add(&mut self, other: Self) {
        self.alerts += other.alerts;
        self.since = self.since.into_iter().chain(other.since).min();
    }
}

impl Lane {
    fn new(now: Instant) -> Self {
        Self {
            held: Vec::new(),
            counted: Counted::default(),
            known: HashMap::new(),
            rested: now,
            gravest: Severity::Info,
            failures: 0,
            retry: now,
            turn: 0,
            next_record: 0,
        }
    }

    /// Keeps `held` in the order of sending: news first, then the gravest, then the oldest.
    fn hold(&mut self, mut new: Held) {
        if let Some(at) = self.held.iter().position(|held| held.alert.id == new.alert.id) {
            let old = self.held.remove(at);
            (new.is_news, new.since) = (new.is_news || old.is_news, new.since.min(old.since));
            if old.alert.record > new.alert.record {
                new.alert = old.alert;
            }
        }
        let rank = |held: &Held| (Reverse((held.is_news, held.alert.severity)), held.since);
        let at = self.held.partition_point(|held| rank(held) <= rank(&new));
        self.held.insert(at, new);
        if self.held.len() > MOST_HELD
            && let Some(least) = self.held.pop()
        {
            self.counted.add(Counted { alerts: least.is_news.into(), since: Some(least.since) });
        }
    }

    /// An alert that is graver than the storm before it does not wait for the pace.
    fn due(&self, pace: Pace) -> Instant {
        let is_graver = self.held.first().is_some_and(|it| it.alert.severity > self.gravest);
        let paced = self.rested.checked_sub(pace.interval * (pace.burst - 1));
        paced.filter(|_| !is_graver).map_or(self.retry, |paced| paced.max(self.retry))
    }
}
