//! Keeps a store within its limits, and leaves a mark for all that it removes.

use std::time::{Duration, Instant, SystemTime};

use memchr::memmem;
use serde::{Deserialize, Serialize};
use whoasked_record::{Record, Time};

use super::{
    ledger::{BLOCK, Piece, Victim, Worth},
    store::State,
};
use crate::{
    Cause, Eviction, FORMAT, Hit, Kind, Log, Mark, Result,
    chain::Hash,
    dir::Dir,
    error::optional,
    format::{Frame, SEGMENT_START, Sealed, line},
    layout::{INDEX, Part, is_sandbox_id},
};

const SWEEP_EVERY: Duration = Duration::from_secs(600);
/// A file of marks takes in its neighbour up to this size, so that a flood leaves few files.
const MAX_MARKS: u64 = 16 * BLOCK;
/// Only records of a conversation have this field, and inside a string its quotes are escaped.
const CONVERSATION: &str = ":{\"thread\":{";

/// The first line of an index that has been compacted.
#[derive(Default, Serialize, Deserialize)]
struct Compacted {
    compacted_to: u64,
}

impl State {
    /// Counts a log that an earlier writer left, and cuts off a line that it left torn.
    pub fn inherit(&mut self, sandbox: &str) -> Result<()> {
        if !is_sandbox_id(sandbox) {
            return Ok(());
        }
        let dir = self.sandboxes.child(sandbox)?;
        let mut parts: Vec<_> = dir.names()?.iter().filter_map(|name| Part::parse(name)).collect();
        parts.sort_unstable();
        if let Some(at) = parts.iter().rposition(|(part, _)| *part == Part::Log) {
            repair(&dir, &Part::Log.name(parts[at].1))?;
        }
        for (part, first) in parts {
            let Some(file) = optional(dir.stat(&part.name(first)))? else { continue };
            let seconds = Duration::from_secs(file.st_mtime.try_into().unwrap_or(0));
            let (bytes, modified) = (file.st_size as u64, SystemTime::UNIX_EPOCH + seconds);
            let piece = match (part, self.ledger.log(sandbox).pieces.get(&first)) {
                (Part::Log, _) => {
                    let worth = if first == 0 { Worth::Context } else { Worth::Conversation };
                    Piece { bytes, modified, worth: Some(worth) }
                }
                (_, Some(log)) => {
                    let worth = log.worth.max((part == Part::Alerts).then_some(Worth::Alert));
                    Piece { bytes: log.bytes + bytes, worth, ..*log }
                }
                (_, None) => continue,
            };
            self.ledger.set(sandbox, first, Some(piece));
        }
        let nearly_all = self.limits.granted().saturating_sub(2 * self.limits.segment());
        let log = self.ledger.log(sandbox);
        log.has_flooded = log.bytes() > nearly_all;
        Ok(())
    }

    /// Makes room for one more sandbox's whole quota now, so that its growth evicts nothing.
    pub fn make_room(&mut self) {
        self.shrink_to(self.limits.size - self.limits.granted());
    }

    pub fn grew(&mut self, sandbox: &str) {
        while self.ledger.log(sandbox).bytes() > self.limits.granted()
            && let Some(first) = self.ledger.log(sandbox).least_worth()
        {
            if !std::mem::replace(&mut self.ledger.log(sandbox).has_flooded, true) {
                self.warn(format_args!("sandbox {sandbox:?} is over its quota and loses records"));
            }
            self.evict(Victim { sandbox: sandbox.to_owned(), first: Some(first) }, Cause::Quota);
            let compacted = self.compact_index();
            self.report(compacted);
        }
        if self.ledger.bytes() > self.limits.size {
            self.shrink_to(self.limits.size.saturating_sub(self.limits.segment()));
        }
    }

    /// Applies the age limit, and drops the index's entries for records that are gone.
    pub fn sweep_if_due(&mut self) {
        if self.swept.is_some_and(|swept| swept.elapsed() < SWEEP_EVERY) {
            return;
        }
        self.swept = Some(Instant::now());
        let limit = SystemTime::now().checked_sub(self.limits.age);
        for victim in limit.map(|limit| self.ledger.older_than(limit)).unwrap_or_default() {
            self.evict(victim, Cause::Age);
        }
        let expired = self.alerts.expire(&self.root, &self.limits);
        let swept = expired.and(self.alerts.reserve(&self.root)).and(self.compact_index());
        self.report(swept);
    }

    pub fn evict(&mut self, victim: Victim, cause: Cause) {
        let Victim { sandbox, first } = victim;
        if self.ledger.get(&sandbox).is_none() {
            return;
        }
        let evicted = match first {
            Some(first) => self.evict_segment(&sandbox, first, cause),
            None => self.evict_log(&sandbox, cause),
        };
        if let (Err(_), Some(first)) = (&evicted, first)
            && let Some(piece) = self.ledger.log(&sandbox).pieces.get_mut(&first)
        {
            // It still counts, and is not chosen again.
            piece.worth = None;
        }
        self.report(evicted);
    }

    fn shrink_to(&mut self, bytes: u64) {
        if self.ledger.bytes() <= bytes {
            return;
        }
        for victim in self.ledger.by_size() {
            self.evict(victim, Cause::Size);
            if self.ledger.bytes() <= bytes {
                break;
            }
        }
    }

    fn evict_log(&mut self, sandbox: &str, cause: Cause) -> Result<()> {
        self.ledger.remove(sandbox);
        if let Some(log) = Log::of_sandbox(&self.sandboxes, sandbox)? {
            let summary = log.stored_summary()?.unwrap_or_default();
            let eviction = Eviction {
                sandbox: sandbox.to_owned(),
                time: Time::now(),
                cause,
                sessions: summary.sessions.into_iter().map(|session| session.id).collect(),
                records: summary.records,
                chain: summary.chain,
            };
            let marked = self.evicted.append(&self.root, &self.limits, line(&eviction));
            self.report(marked);
        }
        optional(self.sandboxes.remove_child(sandbox)).map(drop)
    }

    fn evict_segment(&mut self, sandbox: &str, first: u64, cause: Cause) -> Result<()> {
        let (dir, name) = (self.sandboxes.child(sandbox)?, Part::Log.name(first));
        let mut marks = dir.read(&name)?;
        if let Some(mark) = mark_for(&marks, first, cause) {
            marks = line(&Frame::Missing(mark));
            dir.replace(&name, &marks)?;
        }
        dir.remove(&Part::Alerts.name(first))?;
        dir.remove(&Part::Verdicts.name(first))?;

        let pieces = &self.ledger.log(sandbox).pieces;
        let Some(&Piece { modified, .. }) = pieces.get(&first) else { return Ok(()) };
        let before = pieces.range(..first).next_back().map(|(first, piece)| (*first, *piece));
        let piece = Piece { bytes: marks.len() as u64, modified, worth: None };
        self.ledger.set(sandbox, first, Some(piece));
        if let Some((before, Piece { bytes, worth: None, .. })) = before
            && bytes < MAX_MARKS
            && memchr::memchr_iter(b'\n', &marks).count() == 1
        {
            dir.append(&Part::Log.name(before), &marks)?;
            dir.remove(&name)?;
            self.ledger.set(sandbox, before, Some(Piece { bytes: bytes + piece.bytes, ..piece }));
            self.ledger.set(sandbox, first, None);
        }
        Ok(())
    }

    /// Rewrites the index when it has doubled since the last time.
    fn compact_index(&mut self) -> Result<()> {
        let Some(mut lines) = optional(self.root.lines(INDEX))? else { return Ok(()) };
        lines.advance()?;
        let last = lines.parse::<Compacted>().unwrap_or_default().compacted_to;
        let length = self.root.stat(INDEX)?.st_size as u64;
        if length < last.saturating_mul(2).max(self.limits.size / 256) {
            return Ok(());
        }
        let (mut lines, mut kept) = (self.root.lines(INDEX)?, Vec::new());
        while lines.advance()? {
            let is_kept = |hit: Hit| {
                let Some(log) = self.ledger.get(&hit.sandbox) else { return false };
                let piece = log.pieces.range(..=hit.record).next_back();
                matches!(hit.kind, Kind::Sandbox | Kind::Session)
                    || piece.is_none_or(|(_, piece)| piece.worth.is_some())
            };
            if lines.parse().is_ok_and(is_kept) {
                kept.extend_from_slice(lines.current());
                kept.push(b'\n');
            }
        }
        let start = line(&Compacted { compacted_to: kept.len() as u64 });
        self.root.replace(INDEX, &[start, kept].concat())
    }
}

/// The digest is that of the bytes as they are, so evicting does not hide that they were altered.
/// `None` when the file holds no record.
fn mark_for(segment: &[u8], first: u64, cause: Cause) -> Option<Mark> {
    let lines = segment.strip_suffix(b"\n")?;
    let last = &lines[memchr::memrchr(b'\n', lines)? + 1..];
    let sealed = Sealed::parse(last)?;
    Some(Mark {
        format: FORMAT,
        first,
        last: sealed.number,
        cause,
        until: serde_json::from_slice::<Record>(last).map_or(Time::now(), |record| record.time),
        conversation: memmem::find(segment, CONVERSATION.as_bytes()).is_some(),
        digest: Hash::of(&lines[..lines.len() - sealed.seal.len()]),
        chain: sealed.head,
    })
}

/// Cuts a torn line from a log's last file, and removes the file if no record is left in it.
fn repair(dir: &Dir, name: &str) -> Result<()> {
    dir.open_lines(name)?;
    let mut lines = dir.lines(name)?;
    let is_bare =
        !lines.advance()? || (lines.current().starts_with(SEGMENT_START) && !lines.advance()?);
    if is_bare { dir.remove(name) } else { Ok(()) }
}
