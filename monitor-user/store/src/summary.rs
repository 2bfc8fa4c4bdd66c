//! What a listing shows of a sandbox and its sessions, kept so that no log need be read for it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use whoasked_judge::{Author, Judgement, Step, Verdict};
use whoasked_record::{Event, Record, Sandbox, Time};

use crate::{Hit, Kind, format::push_line, index::clip};

/// A sandbox names its own sessions and paths, so each list has a bound.
const MAX_SESSIONS: usize = 10_000;
const MAX_LISTED: usize = 256;
const MAX_JUDGED: usize = 100_000;
const MAX_TEXT: usize = 400;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub sandbox: Sandbox,
    pub started: Time,
    pub last: Time,
    pub records: u64,
    /// The head of the chain at the last record.
    pub chain: Option<String>,
    pub ended: bool,
    pub gaps: u64,
    pub sessions: Vec<SessionSummary>,
    /// Judgements that belong to no session.
    pub unattributed: Tally,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionSummary {
    pub id: String,
    pub agent: Option<String>,
    pub model: Option<String>,
    pub cwd: Option<String>,
    pub started: Time,
    pub last: Time,
    pub first_record: u64,
    pub calls: u64,
    /// The start of the first thing that the user said.
    pub prompt: Option<String>,
    /// The numbers of the records that hold the user's words: the first, and the latest.
    pub user_records: Vec<u64>,
    pub judged: Tally,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    /// How many calls have each verdict as their latest.
    pub verdicts: BTreeMap<Verdict, u64>,
    /// The first paths that were judged.
    pub paths: BTreeSet<String>,
}

/// Builds a summary and index entries from a log's records and the judge's steps.
#[derive(Debug, Default)]
pub struct Summarizer {
    pub summary: Summary,
    /// Lines for the index, to be taken by the caller.
    pub index: Vec<u8>,
    sessions: HashMap<String, usize>,
    verdicts: HashMap<String, Verdict>,
}

impl Summarizer {
    pub fn new(sandbox: Sandbox) -> Self {
        Self { summary: Summary { sandbox, ..Summary::default() }, ..Self::default() }
    }

    pub fn observe(&mut self, number: u64, record: &Record, step: &Step) {
        let summary = &mut self.summary;
        if summary.started == Time::default() {
            summary.started = record.time;
        }
        summary.last = summary.last.max(record.time);
        summary.ended = record.event == Event::End;
        summary.gaps += u64::from(matches!(record.event, Event::Gap(_)));
        if let Some(hit) = Hit::of_record(&summary.sandbox.id, number, record) {
            push_line(&mut self.index, &hit);
        }
        if let Some(thread) = record.event.thread()
            && let Some(session) = self.session(&thread.session, number, record.time)
        {
            session.observe(number, record, step);
        }
        for judgement in &step.judgements {
            self.count(judgement);
        }
    }

    /// Indexes the sandbox and its sessions again, after their entries were lost.
    pub fn index_sessions(&mut self) {
        let Summary { sandbox: Sandbox { id: sandbox, .. }, sessions, .. } = &self.summary;
        push_line(&mut self.index, &Hit::new(sandbox, Kind::Sandbox, sandbox, 0));
        for session in sessions {
            let hit = Hit::new(&session.id, Kind::Session, sandbox, session.first_record);
            push_line(&mut self.index, &hit);
        }
    }

    fn session(&mut self, id: &str, number: u64, time: Time) -> Option<&mut SessionSummary> {
        let (id, sessions) = (clip(id), &mut self.summary.sessions);
        if let Some(&known) = self.sessions.get(id) {
            return sessions.get_mut(known);
        }
        push_line(&mut self.index, &Hit::new(id, Kind::Session, &self.summary.sandbox.id, number));
        if sessions.len() == MAX_SESSIONS {
            return None;
        }
        self.sessions.insert(id.to_owned(), sessions.len());
        let id = id.to_owned();
        sessions.push(SessionSummary { id, started: time, first_record: number, ..<_>::default() });
        sessions.last_mut()
    }

    fn count(&mut self, judgement: &Judgement) {
        if self.verdicts.len() == MAX_JUDGED {
            self.verdicts.clear();
        }
        let earlier = self.verdicts.insert(judgement.id.clone(), judgement.verdict);
        if earlier.is_none() {
            let sandbox = &self.summary.sandbox.id;
            let hit = Hit::new(&judgement.id, Kind::Judgement, sandbox, judgement.record);
            push_line(&mut self.index, &hit);
        }
        let session = judgement.session_id.as_deref().and_then(|id| self.sessions.get(clip(id)));
        match session {
            Some(&session) => self.summary.sessions[session].judged.count(judgement, earlier),
            None => self.summary.unattributed.count(judgement, earlier),
        }
    }
}

impl SessionSummary {
    fn observe(&mut self, number: u64, record: &Record, step: &Step) {
        self.last = self.last.max(record.time);
        match &record.event {
            Event::Session(session) if session.thread.branch.is_none() || self.agent.is_none() => {
                self.agent = Some(excerpt(&session.agent));
                self.model = session.model.as_deref().map(excerpt).or(self.model.take());
                self.cwd = self.cwd.take().or(session.cwd.as_deref().map(excerpt));
            }
            Event::Call(_) => self.calls += 1,
            Event::Message(message) => {
                let Some(span) = step.authorship.iter().find(|span| span.author == Author::User)
                else {
                    return;
                };
                if self.prompt.is_none() {
                    self.prompt = message.text.get(span.bytes.clone()).map(excerpt);
                }
                if self.user_records.len() == MAX_LISTED {
                    self.user_records.remove(1);
                }
                self.user_records.push(number);
            }
            _ => {}
        }
    }
}

impl Tally {
    fn count(&mut self, judgement: &Judgement, earlier: Option<Verdict>) {
        *self.verdicts.entry(judgement.verdict).or_default() += 1;
        if let Some(count) = earlier.and_then(|earlier| self.verdicts.get_mut(&earlier)) {
            *count -= 1;
        }
        self.verdicts.retain(|_, count| *count > 0);
        let room = MAX_LISTED - self.paths.len();
        self.paths.extend(judgement.touches.iter().take(room).map(|touch| excerpt(&touch.path)));
    }
}

fn excerpt(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_TEXT)].to_owned()
}
