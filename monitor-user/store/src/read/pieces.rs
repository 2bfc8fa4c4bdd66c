//! A log file by file, for copying it while it is written.

use std::{fs::File, os::unix::fs::FileExt};

use whoasked_judge::Judgement;

use super::Log;
use crate::{
    Hit, Kind, Notes, Result,
    error::{At, optional},
    format::{MARK_START, push_line},
    layout::{Part, SUMMARY},
    summary::Summarizer,
};

/// A copy that is made in this order verifies at every step: nothing vouches for a record that it
/// lacks.
pub struct Snapshot {
    /// Segment by segment: its records, then its judgements.
    pub files: Vec<LogFile>,
    pub summary: Option<Vec<u8>>,
}

#[derive(Clone, Copy, Debug)]
pub struct LogFile {
    pub part: Part,
    pub first: u64,
    pub bytes: u64,
    /// It holds marks in place of its records.
    pub is_marks: bool,
}

impl LogFile {
    pub fn name(&self) -> String {
        self.part.name(self.first)
    }
}

impl Log {
    /// Whatever vouches for records is measured before they are.
    pub fn snapshot(&self) -> Result<Snapshot> {
        let summary = optional(self.dir.read(SUMMARY))?;
        let mut parts = self.parts()?;
        parts.sort_unstable_by_key(|(part, first)| (*first, *part));
        let mut files = Vec::new();
        for (part, first) in parts.into_iter().rev() {
            files.extend(self.open_part(part, first)?.map(|(found, _)| found));
        }
        files.reverse();
        Ok(Snapshot { files, summary })
    }

    /// A file as it is now, or `None` if it has been evicted.
    pub fn open_part(&self, part: Part, first: u64) -> Result<Option<(LogFile, File)>> {
        let name = part.name(first);
        let Some(file) = optional(self.dir.open_file(&name))? else { return Ok(None) };
        let bytes = file.metadata().at(self.dir.path().join(name))?.len();
        let mut start = [0; MARK_START.len()];
        let is_marks = file.read_exact_at(&mut start, 0).is_ok() && start == MARK_START;
        Ok(Some((LogFile { part, first, bytes, is_marks }, file)))
    }

    /// Index lines for the ids in the segment that starts at `first`.
    pub fn index_of_segment(&self, first: u64) -> Result<Vec<u8>> {
        let mut segment = self.clone();
        segment.segments = vec![(first, Part::Log.name(first))];
        let mut summarizer = Summarizer::new(<_>::default());
        summarizer.summary.sandbox.id = self.id().to_owned();
        for entry in segment.entries_from(first).filter_map(Result::ok) {
            summarizer.observe(entry.number, &entry.record, &<_>::default());
        }
        for part in [Part::Alerts, Part::Verdicts] {
            for it in self.judgements_of(part, first)? {
                let hit = Hit::new(&it.id, Kind::Judgement, self.id(), it.record);
                push_line(&mut summarizer.index, &hit);
            }
        }
        Ok(summarizer.index)
    }

    /// The alerts beside the segments, in order. A rotation of `alerts.jsonl` does not take them.
    pub fn alerts(&self) -> Result<impl Iterator<Item = Judgement>> {
        let files = self.parts()?.into_iter().filter(|(part, _)| *part == Part::Alerts);
        Ok(files.flat_map(|(part, first)| self.judgements_of(part, first).unwrap_or_default()))
    }

    /// Damaged lines are passed over.
    pub fn judgements_of(&self, part: Part, first: u64) -> Result<Vec<Judgement>> {
        let mut judgements = Vec::new();
        if let Some(mut lines) = optional(self.dir.lines(&part.name(first)))? {
            while lines.advance()? {
                judgements.extend(lines.parse::<Judgement>().ok());
            }
        }
        Ok(judgements)
    }

    /// Notes that go when the log does.
    pub fn notes(&self) -> Notes {
        Notes(self.dir.clone())
    }

    fn parts(&self) -> Result<Vec<(Part, u64)>> {
        Ok(self.dir.names()?.iter().filter_map(|name| Part::parse(name)).collect())
    }
}
