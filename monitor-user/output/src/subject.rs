//! From an id to what it names.

use std::collections::BTreeMap;

use whoasked_judge::{Judgement, Step};
use whoasked_record::{Event, Gap, GapKind, Record};
use whoasked_store::{Capture, Error as StoreError, Hit, Kind, Log, Replay};

use crate::{
    Line,
    Tone::{Faint, Plain, Strong},
    alert_line,
    fit::LABEL_WIDTH,
    timeline::{Entry, Strand, Timeline, TimelineBuilder},
    words::name,
};

/// A log up to this size is judged again to show one call, which ties kernel events to it.
const QUICK_REPLAY_BYTES: u64 = 2 << 20;
/// Of a larger log, at most this many records from the call on are read.
const WINDOW: usize = 2000;
const MOST_CANDIDATES: usize = 20;

pub enum Subject {
    /// An alert or another verdict. Its log may be gone.
    Judgement(Box<Judgement>, Option<Log>),
    /// A call that touched no sensitive path.
    Call(Hit, Log),
    Session(String, Log),
    Sandbox(Log),
}

#[derive(Debug, thiserror::Error)]
pub enum LookupError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("{id:?} names several things: give more of one id, or add --sandbox")]
    Ambiguous { id: String, candidates: Vec<Line> },
}

impl Subject {
    /// Finds the one thing whose id is or starts with `id`, within `sandbox` if that is given.
    pub fn find(capture: &Capture, id: &str, sandbox: Option<&str>) -> Result<Self, LookupError> {
        let in_scope = |its: &str| sandbox.is_none_or(|wanted| its.starts_with(wanted));
        let (mut hits, missing) = match capture.resolve(id) {
            Ok(hits) => (hits, StoreError::UnknownId { id: id.to_owned() }),
            Err(error @ StoreError::Evicted(_)) => (Vec::new(), error),
            Err(error) => return Err(error.into()),
        };
        hits.retain(|hit| in_scope(&hit.sandbox));
        // A sandbox can be named after its one session.
        if let [a, b] = &hits[..]
            && a.sandbox == b.sandbox
            && (a.kind.min(b.kind), a.kind.max(b.kind)) == (Kind::Session, Kind::Sandbox)
        {
            hits.retain(|hit| hit.kind == Kind::Session);
        }

        let candidates = match &hits[..] {
            [hit] => return Ok(Self::of_hit(capture, hit)?),
            [] => match &alerts_without_log(capture, id, in_scope)?[..] {
                [] => return Err(missing.into()),
                [alert] => return Ok(Self::Judgement(Box::new(alert.clone()), None)),
                alerts => list(alerts, alert_line),
            },
            hits => list(hits, |hit| describe(capture, hit)),
        };
        Err(LookupError::Ambiguous { id: id.to_owned(), candidates })
    }

    /// The whole session that this is part of, or the sandbox where there is no session.
    pub fn timeline(&self) -> Result<Timeline, StoreError> {
        match self {
            Self::Judgement(alert, None) => {
                let session = alert.session_id.as_deref();
                let mut timeline = TimelineBuilder::new(session, vec![*alert.clone()]).finish();
                timeline.sandbox.id.clone_from(&alert.sandbox);
                timeline.sandbox.pod.clone_from(&alert.pod);
                Ok(timeline)
            }
            Self::Judgement(found, Some(log)) => replay(log, found.session_id.as_deref()),
            Self::Call(hit, log) => replay(log, session_of(log, hit)?.as_deref()),
            Self::Session(session, log) => replay(log, Some(session)),
            Self::Sandbox(log) => replay(log, None),
        }
    }

    /// The timeline, or for a call the part of it that bears on the call. Only with `full` is a
    /// large log read through for one call.
    pub fn excerpt(&self, full: bool) -> Result<Timeline, StoreError> {
        let Self::Call(hit, log) = self else { return self.timeline() };
        if !full && log.size() > QUICK_REPLAY_BYTES {
            return window(log, hit);
        }
        let mut timeline = self.timeline()?;
        timeline.narrow_to_call(&hit.id);
        Ok(timeline)
    }

    pub fn title(&self, timeline: &Timeline) -> Line {
        let (label, text) = match self {
            Self::Call(hit, _) => {
                ("NO ALERT", format!("No sensitive path was found in {}.", hit.id))
            }
            Self::Sandbox(_) => ("SANDBOX", timeline.totals()),
            Self::Judgement(..) | Self::Session(..) => ("SESSION", timeline.totals()),
        };
        Line::new(Strong, label).pad(LABEL_WIDTH).and(Plain, text)
    }

    /// Checks the log's hash chain, and says what was found.
    pub fn integrity(&self) -> Result<String, StoreError> {
        let log = match self {
            Self::Judgement(_, None) => return Ok("the log is gone; only the alert is left".into()),
            Self::Judgement(_, Some(log))
            | Self::Call(_, log)
            | Self::Session(_, log)
            | Self::Sandbox(log) => log,
        };
        let found = log.verify(Vec::new())?;
        Ok(match found.fault {
            Some(fault) => format!("BROKEN: {fault}"),
            None => format!("intact over {} records", found.records),
        })
    }

    fn of_hit(capture: &Capture, hit: &Hit) -> Result<Self, StoreError> {
        let log = capture.log(&hit.sandbox)?;
        let judgement = match hit.kind {
            Kind::Session => return Ok(Self::Session(hit.id.clone(), log)),
            Kind::Sandbox => return Ok(Self::Sandbox(log)),
            Kind::Call | Kind::Judgement => log.judgement(&hit.id)?,
        };
        // A call is only said to have no alert when the alerts agree.
        let in_scope = |its: &str| its == hit.sandbox;
        let is_it = |it: &Judgement| it.id == hit.id || it.call_id.as_ref() == Some(&hit.id);
        let judgement = match judgement {
            None => alerts_without_log(capture, &hit.id, in_scope)?.into_iter().find(is_it),
            found => found,
        };
        match (judgement, hit.kind) {
            (Some(found), _) => Ok(Self::Judgement(Box::new(found), Some(log))),
            (None, Kind::Call) => Ok(Self::Call(hit.clone(), log)),
            (None, _) => Err(StoreError::UnknownId { id: hit.id.clone() }),
        }
    }
}

/// An alert outlives its log, and still gets out when a full disk stops the log.
fn alerts_without_log(
    capture: &Capture,
    id: &str,
    in_scope: impl Fn(&str) -> bool,
) -> Result<Vec<Judgement>, StoreError> {
    let mut latest = BTreeMap::new();
    for alert in capture.alerts()? {
        let alert = match alert {
            Err(StoreError::Damaged { .. }) => continue,
            other => other?,
        };
        let is_it = [&alert.id].into_iter().chain(&alert.call_id).any(|its| its.starts_with(id));
        if is_it && in_scope(&alert.sandbox) {
            latest.insert(alert.id.clone(), alert);
        }
    }
    Ok(latest.into_values().collect())
}

fn list<T>(candidates: &[T], describe: impl Fn(&T) -> Line) -> Vec<Line> {
    let more = (candidates.len() > MOST_CANDIDATES).then(|| Line::new(Faint, "and more"));
    candidates.iter().take(MOST_CANDIDATES).map(describe).chain(more).collect()
}

fn describe(capture: &Capture, hit: &Hit) -> Line {
    let judgement = capture.log(&hit.sandbox).and_then(|log| log.judgement(&hit.id));
    let line = match judgement {
        Ok(Some(found)) => alert_line(&found),
        _ => Line::new(Faint, format!("{:8} ", name(hit.kind))).and(Strong, &hit.id),
    };
    line.and(Faint, format!("  sandbox {}", hit.sandbox))
}

fn session_of(log: &Log, call: &Hit) -> Result<Option<String>, StoreError> {
    let entry = log.entries_from(call.record).next().transpose()?;
    Ok(entry.and_then(|entry| Some(entry.record.event.thread()?.session.clone())))
}

fn replay(log: &Log, session: Option<&str>) -> Result<Timeline, StoreError> {
    let mut builder = TimelineBuilder::new(session, log.judgements()?);
    builder.set_sandbox(log.sandbox()?);
    let mut last = Default::default();
    for item in Replay::new(log, None) {
        match item {
            Ok((entry, step)) => {
                last = (entry.number, entry.record.time);
                builder.push(entry.number, entry.record, step);
            }
            Err(error @ (StoreError::Damaged { .. } | StoreError::Policy { .. })) => {
                let gap = Gap { kind: GapKind::Store, detail: error.to_string(), ..Gap::default() };
                builder.push(
                    last.0,
                    Record { time: last.1, event: Event::Gap(gap) },
                    Step::default(),
                );
            }
            Err(error) => return Err(error),
        }
    }
    Ok(builder.finish())
}

/// The records from a call to its result, unjudged.
fn window(log: &Log, call: &Hit) -> Result<Timeline, StoreError> {
    let session = session_of(log, call)?;
    let mut builder = TimelineBuilder::new(session.as_deref(), Vec::new());
    builder.set_sandbox(log.sandbox()?);
    for entry in log.entries_from(call.record).take(WINDOW) {
        let entry = entry?;
        let done = matches!(&entry.record.event, Event::Result(it) if it.call_id == call.id);
        builder.push(entry.number, entry.record, Step::default());
        if done {
            break;
        }
    }
    let mut timeline = builder.finish();
    timeline.narrow_to_call(&call.id);

    let text = "This log is large, so it was read only from the call on. `show --full` adds the \
                user's words and ties kernel events to the call.";
    let time = timeline.entries.last().map(|entry| entry.time).unwrap_or_default();
    let strand = Strand::Note { text: text.into() };
    timeline.entries.push(Entry { record: call.record, time, branch: None, strand });
    Ok(timeline)
}
