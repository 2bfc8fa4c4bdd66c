//! From an id to what it names.

use whoasked_judge::{Judgement, Step};
use whoasked_record::{Event, Gap, GapKind, Record};
use whoasked_store::{Capture, Error as StoreError, Hit, Kind, Log, Replay};

use crate::{
    Line,
    Tone::{Faint, Plain, Strong},
    alert_line,
    fit::LABEL_WIDTH,
    listing::latest,
    timeline::{Entry, Strand, Timeline, TimelineBuilder},
    words::name,
};

/// A log up to this size is judged again to show one call, which ties kernel events to it.
const QUICK_REPLAY_BYTES: u64 = 2 << 20;
/// Of a larger log, at most this many records from the call on are read.
const WINDOW: usize = 2000;
const MOST_CANDIDATES: usize = 20;

pub enum Subject {
    Judgement(Box<Judged>),
    /// A call that touched no sensitive path.
    Call(Hit, Log),
    Session(String, Log),
    Sandbox(Log),
}

/// An alert, or another verdict.
pub struct Judged {
    pub judgement: Judgement,
    /// The ids of the other alerts that the call is part of.
    pub related: Vec<String>,
    /// `None` when the log is gone.
    pub log: Option<Log>,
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
            Err(error @ (StoreError::Evicted(_) | StoreError::UnknownId { .. })) => {
                (Vec::new(), error)
            }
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
            [] => {
                let is_it = |alert: &Judgement| {
                    in_scope(&alert.sandbox) && ids(alert).any(|its| its.starts_with(id))
                };
                let alerts = latest(readable_alerts(capture)?, is_it)?;
                if alerts.len() < 2 {
                    return Ok(Self::of_gravest(alerts, None).ok_or(missing)?);
                }
                list(&alerts, alert_line)
            }
            hits => list(hits, |hit| describe(capture, hit)),
        };
        Err(LookupError::Ambiguous { id: id.to_owned(), candidates })
    }

    /// The whole session that this is part of, or the sandbox where there is no session.
    pub fn timeline(&self) -> Result<Timeline, StoreError> {
        match self {
            Self::Judgement(judged) => judged.timeline(),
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
            Self::Judgement(judged) => judged.log.as_ref(),
            Self::Call(_, log) | Self::Session(_, log) | Self::Sandbox(log) => Some(log),
        };
        let Some(log) = log else { return Ok("the log is gone; only the alert is left".into()) };
        let found = log.verify(Vec::new())?;
        Ok(match found.fault {
            Some(fault) => format!("BROKEN: {fault}"),
            None => format!("intact over {} records", found.records),
        })
    }

    fn of_hit(capture: &Capture, hit: &Hit) -> Result<Self, StoreError> {
        let log = capture.log(&hit.sandbox)?;
        match hit.kind {
            Kind::Session => return Ok(Self::Session(hit.id.clone(), log)),
            Kind::Sandbox => return Ok(Self::Sandbox(log)),
            Kind::Call | Kind::Judgement => {}
        }
        let is_it = |it: &Judgement| it.sandbox == hit.sandbox && ids(it).any(|id| *id == hit.id);
        let mut found = latest(log.judgements()?.into_iter().map(Ok), is_it)?;
        if found.is_empty() {
            // An alert still gets out when a full disk stops the log.
            found = latest(readable_alerts(capture)?, is_it)?;
        }
        match (Self::of_gravest(found, Some(log.clone())), hit.kind) {
            (Some(subject), _) => Ok(subject),
            (None, Kind::Call) => Ok(Self::Call(hit.clone(), log)),
            (None, _) => Err(StoreError::UnknownId { id: hit.id.clone() }),
        }
    }

    fn of_gravest(mut judgements: Vec<Judgement>, log: Option<Log>) -> Option<Self> {
        judgements.sort_by_key(|judgement| judgement.verdict);
        let judgement = judgements.pop()?;
        let alerts = judgements.into_iter().filter(|other| other.verdict.alerts());
        let related = alerts.map(|other| other.id).collect();
        Some(Self::Judgement(Box::new(Judged { judgement, related, log })))
    }
}

impl Judged {
    /// An alert carries excerpts of the user's latest words. This takes them all from the log.
    pub fn restore_user_said(&mut self) -> Result<(), StoreError> {
        let is_it = |entry: &Entry| entry.judgement().is_some_and(|it| it.id == self.judgement.id);
        let before = self.timeline()?.entries.into_iter().take_while(|entry| !is_it(entry));
        let said = before.filter_map(|entry| match entry.strand {
            Strand::User { text } => Some(text),
            _ => None,
        });
        let said: Vec<_> = said.collect();
        // With no session the timeline has other users' words, and a trimmed log has too few.
        if self.judgement.session_id.is_some() && said.len() >= self.judgement.user_said.len() {
            self.judgement.user_said = said;
        }
        Ok(())
    }

    fn timeline(&self) -> Result<Timeline, StoreError> {
        let Self { judgement, log, .. } = self;
        let session = judgement.session_id.as_deref();
        if let Some(log) = log {
            return replay(log, session);
        }
        let mut timeline = TimelineBuilder::new(session, vec![judgement.clone()]).finish();
        timeline.sandbox.id.clone_from(&judgement.sandbox);
        timeline.sandbox.pod.clone_from(&judgement.pod);
        Ok(timeline)
    }
}

fn ids(judgement: &Judgement) -> impl Iterator<Item = &String> {
    [&judgement.id].into_iter().chain(&judgement.call_id).chain(&judgement.other_call_ids)
}

fn readable_alerts(
    capture: &Capture,
) -> Result<impl Iterator<Item = Result<Judgement, StoreError>>, StoreError> {
    Ok(capture.alerts()?.filter(|alert| !matches!(alert, Err(StoreError::Damaged { .. }))))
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
