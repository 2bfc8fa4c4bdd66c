//! Records that wait in memory, until it is known whether and where to keep them.

use std::{cell::Cell, rc::Rc};

use whoasked_record::{Event, Gap, GapKind, Record, Time};

const MAX_BYTES: usize = 16 << 20;
const MAX_BYTES_IN_ALL: usize = 64 << 20;

/// The bytes that all sandboxes hold.
pub type Total = Rc<Cell<usize>>;

pub struct Held {
    pub since: Time,
    /// As JSON Lines, which is smaller than the records and has a known size.
    lines: Vec<u8>,
    total: Total,
    gaps: Vec<GapKind>,
}

impl Held {
    pub fn new(total: Total) -> Self {
        Self { since: Time::now(), lines: Vec::new(), total, gaps: Vec::new() }
    }

    /// File events may fill half the room, so that a flood of them leaves some for conversation.
    pub fn push(&mut self, record: &Record) {
        let (share, kind) = match record.event {
            Event::Files(_) | Event::Tick => (2, GapKind::KernelEvents),
            _ => (1, GapKind::Store),
        };
        let has_room =
            self.lines.len() < MAX_BYTES / share && self.total.get() < MAX_BYTES_IN_ALL / share;
        if has_room || matches!(record.event, Event::Sandbox(_)) {
            self.append(record);
        } else if !self.gaps.contains(&kind) {
            self.gaps.push(kind);
            let detail = "more happened than could be held before the log was open".into();
            let event = Event::Gap(Gap { kind, detail, ..Gap::default() });
            self.append(&Record { time: record.time, event });
        }
    }

    pub fn records(&self) -> impl Iterator<Item = Record> {
        let records = serde_json::Deserializer::from_slice(&self.lines).into_iter();
        records.map(|record| record.expect("a record reads back as it was written"))
    }

    fn append(&mut self, record: &Record) {
        let before = self.lines.len();
        serde_json::to_writer(&mut self.lines, record).expect("a record is valid JSON");
        self.lines.push(b'\n');
        self.total.update(|total| total + self.lines.len() - before);
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.total.update(|total| total - self.lines.len());
    }
}

#[cfg(test)]
mod tests {
    use whoasked_record::{FileOp, Files, Message};

    use super::*;

    fn record(event: Event) -> Record {
        Record { time: Time::default(), event }
    }

    #[test]
    fn a_flood_of_files_is_cut_with_a_gap_and_leaves_room_for_the_user() {
        let total = Total::default();
        let mut held = Held::new(total.clone());
        let op = FileOp { path: "a".repeat(1 << 20), ..FileOp::default() };
        let files = record(Event::Files(Files { ops: vec![op], ..Files::default() }));
        (0..100).for_each(|_| held.push(&files));
        let message = record(Event::Message(Message::default()));
        held.push(&message);

        let records: Vec<_> = held.records().collect();
        assert_eq!(records.len(), 10);
        assert!(matches!(&records[8].event, Event::Gap(gap) if gap.kind == GapKind::KernelEvents));
        assert_eq!(records[9], message);
        drop(held);
        assert_eq!(total.get(), 0);
    }

    #[test]
    fn lost_conversation_is_a_gap_when_other_sandboxes_took_the_room() {
        let mut held = Held::new(Rc::new(Cell::new(MAX_BYTES_IN_ALL)));
        (0..3).for_each(|_| held.push(&record(Event::Message(Message::default()))));
        let events: Vec<_> = held.records().map(|record| record.event).collect();
        assert!(matches!(&events[..], [Event::Gap(gap)] if gap.kind == GapKind::Store));
    }
}
