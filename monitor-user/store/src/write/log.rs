use std::{
    fmt, mem,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use whoasked_judge::{Author, Judge, Judgement, Step};
use whoasked_record::{Event, Gap, GapKind, Record, Sandbox, Time};

use super::{
    Store,
    ledger::{Piece, Worth},
    segment::Segment,
};
use crate::{
    Cause, FORMAT, Mark, Result,
    chain::{Hash, Position},
    dir::Dir,
    format::{Frame, Header, RELEASE, line},
    layout::{INDEX, Part, SUMMARY},
    summary::Summarizer,
};

/// Capture resumes once the disk has this much room, so that it does not flap.
const ROOM_TO_RESUME: u64 = 256 << 10;
/// A summary is rewritten at most this often for each hundred sessions in it.
const SUMMARY_EVERY: Duration = Duration::from_secs(1);

/// Writes one sandbox's log. No call fails: a loss is warned of, and marked in the log.
pub struct LogWriter {
    store: Store,
    dir: Option<Arc<Dir>>,
    policy: String,
    segment_bytes: u64,
    segment: Option<Segment>,
    /// The end of the log with the records in the buffer, and the end on disk.
    end: Position,
    on_disk: Position,
    /// Why records are not being kept, while they are not.
    outage: Option<String>,
    last_time: Time,
    summarizer: Summarizer,
    /// `None` when the summary has news that should not wait.
    summarized: Option<Instant>,
}

impl LogWriter {
    /// Stores the next record, has it judged, and stores the judgements with the chain's head. The
    /// evidence for an alert is written before the alert. One whose evidence is lost has no head.
    pub fn append(&mut self, record: &Record, judge: &mut Judge) -> Step {
        let number = self.take(record);
        judge.skip_to(number);
        let mut step = judge.push(record);
        self.keep(number, record, &mut step);
        step
    }

    /// Records from here on are judged by this policy.
    pub fn set_policy(&mut self, text: &str) {
        if text != self.policy {
            self.close_segment();
            text.clone_into(&mut self.policy);
        }
    }

    /// Hands all that is buffered to the kernel. It is cheap when nothing is.
    pub fn flush(&mut self) {
        if self.outage.is_some() {
            self.try_to_resume();
        }
        self.write();
        let pause = SUMMARY_EVERY * (1 + self.summarizer.summary.sessions.len() as u32 / 100);
        if self.summarized.is_none_or(|summarized| summarized.elapsed() >= pause) {
            self.write_summary();
        }
        let state = &mut *self.store.state();
        let retried = (state.alerts.flush(&state.root, &state.limits))
            .and(state.evicted.flush(&state.root, &state.limits));
        state.report(retried);
        state.sweep_if_due();
    }

    /// Why capture has stopped, if it has.
    pub fn outage(&self) -> Option<&str> {
        self.outage.as_deref()
    }

    pub(super) fn new(store: Store, sandbox: Sandbox, policy: &str) -> Self {
        let segment_bytes = store.state().limits.segment();
        Self {
            store,
            dir: None,
            policy: policy.to_owned(),
            segment_bytes,
            segment: None,
            end: Position::default(),
            on_disk: Position::default(),
            outage: None,
            last_time: Time::default(),
            summarizer: Summarizer::new(sandbox),
            summarized: None,
        }
    }

    pub(super) fn continue_from(&mut self, end: Position, summarizer: Summarizer) {
        (self.end, self.on_disk, self.summarizer) = (end, end, summarizer);
    }

    pub(super) fn sandbox(&self) -> &Sandbox {
        &self.summarizer.summary.sandbox
    }

    /// Writes the alerts among `judgements` to `alerts.jsonl`, and beside the segment `first`.
    pub(super) fn send(&mut self, first: u64, judgements: &[Judgement]) {
        let alerts = judgements.iter().filter(|judgement| judgement.verdict.alerts());
        let lines: Vec<u8> = alerts.clone().flat_map(line).collect();
        if lines.is_empty() {
            return;
        }
        let store = self.store.clone();
        {
            let state = &mut *store.state();
            let sent = state.alerts.append(&state.root, &state.limits, lines.clone());
            state.report(sent);
        }
        if self.outage.is_some() {
            return;
        }
        let kept = self.dir().and_then(|dir| dir.append(&Part::Alerts.name(first), &lines));
        if let Some(segment) = &mut self.segment {
            segment.beside += lines.len() as u64;
        }
        let mut state = store.state();
        state.report(kept.map(drop));
        state.ledger.value(&self.sandbox().id, first, Worth::Alert);
        for origin in alerts.filter_map(|alert| alert.origin.as_ref()) {
            state.ledger.value(&self.sandbox().id, origin.record, Worth::Context);
        }
    }

    /// Returns the record's number.
    fn take(&mut self, record: &Record) -> u64 {
        if self.segment.as_ref().is_some_and(|segment| segment.bytes() >= self.segment_bytes) {
            self.close_segment();
        }
        self.last_time = record.time;
        if let Event::Sandbox(sandbox) = &record.event {
            let id = self.sandbox().id.clone();
            self.summarizer.summary.sandbox = Sandbox { id, ..sandbox.clone() };
        }
        if self.outage.is_some() {
            self.try_to_resume();
        }
        let number = self.end.next;
        if self.outage.is_none() {
            match self.open_segment().push(number, record) {
                Some(head) => self.end.head = head,
                None => {
                    self.close_segment();
                    self.stop(format_args!("a record is larger than 256 MiB"));
                }
            }
        }
        self.end.next += 1;
        number
    }

    fn keep(&mut self, number: u64, record: &Record, step: &mut Step) {
        let sessions = self.summarizer.summary.sessions.len();
        self.summarizer.observe(number, record, step);
        let alerts = step.judgements.iter().any(|judgement| judgement.verdict.alerts());
        let now = self.summarizer.summary.sessions.len();
        if now < 100 && (alerts || now > sessions) {
            self.summarized = None;
        }

        if let Some(segment) = &mut self.segment {
            segment.worth = segment.worth.max(worth(record, step));
            for judgement in &mut step.judgements {
                judgement.chain = Some(self.end.head.to_string());
                if !judgement.verdict.alerts() {
                    segment.push_verdict(judgement);
                }
            }
            if alerts || segment.is_buffer_full() {
                self.write();
            }
        }
        if self.outage.is_some() {
            step.judgements.iter_mut().for_each(|judgement| judgement.chain = None);
            self.summarizer.index.clear();
        }
        if alerts {
            let first = self.segment.as_ref().map_or(0, |segment| segment.first);
            self.send(first, &step.judgements);
        }
    }

    fn open_segment(&mut self) -> &mut Segment {
        self.segment.get_or_insert_with(|| {
            Segment::new(Header {
                format: FORMAT,
                release: RELEASE.to_owned(),
                first: self.end.next,
                after: self.end.head,
                sandbox: self.summarizer.summary.sandbox.clone(),
                policy: self.policy.clone(),
            })
        })
    }

    fn close_segment(&mut self) {
        self.write();
        if let Some(segment) = self.segment.take() {
            self.count(segment.first, segment.piece());
        }
    }

    fn write(&mut self) {
        if self.end == self.on_disk {
            return;
        }
        let Some(mut segment) = self.segment.take() else { return };
        // The index goes first: after a crash it may name a record too many, but none too few.
        let index = mem::take(&mut self.summarizer.index);
        let written = self.dir().and_then(|dir| {
            if !index.is_empty() {
                self.store.state().root.append(INDEX, &index)?;
            }
            segment.flush_records(&dir).map(|()| segment.flush_verdicts(&dir))
        });
        match written {
            Ok(verdicts) => {
                self.on_disk = self.end;
                self.count(segment.first, segment.piece());
                self.store.state().report(verdicts);
                self.segment = Some(segment);
            }
            Err(error) => self.stop(format_args!("{error}")),
        }
    }

    fn count(&self, first: u64, piece: Option<Piece>) {
        let mut state = self.store.state();
        state.ledger.set(&self.sandbox().id, first, piece);
        state.grew(&self.sandbox().id);
    }

    fn stop(&mut self, cause: fmt::Arguments<'_>) {
        self.outage = Some(cause.to_string());
        let id = &self.sandbox().id;
        self.store.state().warn(format_args!(
            "CAPTURE STOPPED for sandbox {id:?}, whose alerts still get out: {cause}"
        ));
    }

    /// Accounts for the lost records with a mark, so that numbers and chain go on, and with a gap.
    /// The live judge saw those records, so it is not given the gap.
    fn try_to_resume(&mut self) {
        let (first, last) = (self.on_disk.next, self.end.next - 1);
        let mark = Mark {
            format: FORMAT,
            first,
            last,
            cause: Cause::Unwritten,
            until: self.last_time,
            conversation: true,
            digest: Hash::default(),
            chain: self.on_disk.head.head_at(last, Hash::default()),
        };
        let marks = line(&Frame::Missing(mark.clone()));
        let has_room = |dir: &Arc<Dir>| dir.free_bytes().is_ok_and(|free| free >= ROOM_TO_RESUME);
        let Some(dir) = self.dir().ok().filter(has_room) else { return };
        if dir.replace(&Part::Log.name(first), &marks).is_err() {
            return;
        }
        let (bytes, modified) = (marks.len() as u64, SystemTime::now());
        self.count(first, Some(Piece { bytes, modified, worth: None }));
        (self.end, self.on_disk) = (mark.end(), mark.end());

        let cause = self.outage.take().unwrap_or_default();
        let detail = format!("records {first} to {last} could not be written: {cause}");
        let id = &self.sandbox().id;
        self.store.state().warn(format_args!("capture resumed for sandbox {id:?}; {detail}"));
        let event = Event::Gap(Gap { kind: GapKind::Store, detail, ..Gap::default() });
        let gap = Record { time: self.last_time, event };
        let number = self.take(&gap);
        self.summarizer.observe(number, &gap, &Step::default());
        self.summarizer.index_sessions();
    }

    fn write_summary(&mut self) {
        let summary = &mut self.summarizer.summary;
        if summary.records == self.on_disk.next {
            return;
        }
        summary.records = self.on_disk.next;
        summary.chain = Some(self.on_disk.head.to_string());
        let bytes = line(summary);
        let written = self.dir().and_then(|dir| dir.replace(SUMMARY, &bytes));
        self.store.state().report(written);
        self.summarized = Some(Instant::now());
    }

    /// The folder is made with the first write, so that a full disk stops no sandbox being judged.
    fn dir(&mut self) -> Result<Arc<Dir>> {
        if let Some(dir) = &self.dir {
            return Ok(dir.clone());
        }
        let dir = self.store.state().sandboxes.create_child(&self.sandbox().id)?;
        Ok(self.dir.insert(Arc::new(dir)).clone())
    }
}

impl Drop for LogWriter {
    fn drop(&mut self) {
        self.summarized = None;
        self.flush();
        self.close_segment();
        let (id, mut state) = (&self.sandbox().id, self.store.state());
        state.ledger.log(id).is_live = false;
        if self.outage.is_some() {
            let lost = self.end.next - self.on_disk.next;
            state.warn(format_args!("the last {lost} records of sandbox {id:?} are lost"));
        }
    }
}

pub(super) fn worth(record: &Record, step: &Step) -> Worth {
    if step.judgements.iter().any(|judgement| judgement.verdict.alerts()) {
        return Worth::Alert;
    }
    match &record.event {
        Event::Sandbox(_) | Event::Session(_) => Worth::Context,
        _ if step.authorship.iter().any(|span| span.author == Author::User) => Worth::Context,
        event if event.thread().is_some() => Worth::Conversation,
        _ => Worth::Activity,
    }
}
