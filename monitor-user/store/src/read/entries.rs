use std::sync::Arc;

use whoasked_record::{Event, Gap, GapKind, Record, Time};

use super::log::LogLines;
use crate::{
    Cause, Mark, Result,
    chain::Position,
    format::{Frame, Header, Sealed, record_number},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub number: u64,
    pub record: Record,
    /// The head of the chain at this record, as stored. `None` for the gap that stands in for
    /// records that are missing.
    pub chain: Option<String>,
}

/// A log's records in order. After an error it goes on with the next line that it can read.
pub struct Entries {
    lines: LogLines,
    from: u64,
    end: Position,
    header: Option<Arc<Header>>,
    /// The record that showed a hole before it, to follow the gap for that hole.
    waiting: Option<Entry>,
}

impl Entries {
    pub(super) fn new(lines: LogLines, from: u64) -> Self {
        let end = Position { next: from, ..Position::default() };
        Self { lines, from, end, header: None, waiting: None }
    }

    /// The header of the segment being read.
    pub(super) fn header(&self) -> Option<&Arc<Header>> {
        self.header.as_ref()
    }

    pub(super) fn end(&self) -> Position {
        self.end
    }

    fn read(&mut self) -> Result<Option<Entry>> {
        while let Some(line) = self.lines.next()? {
            match record_number(line.current()) {
                Some(number) if number < self.from => {}
                Some(number) => {
                    let sealed = Sealed::parse(line.current());
                    let head = sealed.ok_or_else(|| line.damaged("the record has no chain"))?.head;
                    let entry =
                        Entry { number, record: line.parse()?, chain: Some(head.to_string()) };
                    let expected = self.end.next;
                    self.end = Position { next: expected.max(number + 1), head };
                    if number <= expected {
                        return Ok(Some(entry));
                    }
                    let detail = format!("records {expected} to {} are missing", number - 1);
                    let hole = gap(expected, entry.record.time, GapKind::Store, detail);
                    self.waiting = Some(entry);
                    return Ok(Some(hole));
                }
                None => match line.parse()? {
                    Frame::Segment(header) => {
                        let known = self.header.as_ref().map(|known| &known.sandbox.id);
                        if known.is_some_and(|id| *id != header.sandbox.id) {
                            return Err(line.damaged("another sandbox's log begins here"));
                        }
                        self.header = Some(header.into());
                    }
                    Frame::Missing(mark) if mark.last >= self.end.next => {
                        self.end = mark.end();
                        // The writer has put a gap of its own after records that it lost.
                        if mark.cause != Cause::Unwritten {
                            return Ok(Some(mark.entry()));
                        }
                    }
                    Frame::Missing(_) | Frame::Export(_) | Frame::Judgement(_) => {}
                },
            }
        }
        Ok(None)
    }
}

impl Iterator for Entries {
    type Item = Result<Entry>;

    fn next(&mut self) -> Option<Self::Item> {
        self.waiting.take().map(Ok).or_else(|| self.read().transpose())
    }
}

impl Mark {
    pub(crate) fn end(&self) -> Position {
        Position { next: self.last.saturating_add(1), head: self.chain }
    }

    /// With the conversation whole, the judge has no reason to doubt who asked.
    pub(crate) fn entry(&self) -> Entry {
        let kind = if self.conversation { GapKind::Store } else { GapKind::KernelEvents };
        let detail = format!("records {} to {} are missing: {}", self.first, self.last, self.cause);
        gap(self.first, self.until, kind, detail)
    }
}

fn gap(number: u64, time: Time, kind: GapKind, detail: String) -> Entry {
    let event = Event::Gap(Gap { kind, detail, ..Gap::default() });
    Entry { number, record: Record { time, event }, chain: None }
}
