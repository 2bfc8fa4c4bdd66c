//! Counts what each log holds, and chooses what goes when a limit is passed. No I/O.

use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

/// What a small file or a folder takes on disk.
pub const BLOCK: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Bytes for all logs together.
    pub size: u64,
    /// Bytes for one sandbox's log. At most half of `size` is granted.
    pub quota: u64,
    pub age: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { size: 2 << 30, quota: 256 << 20, age: Duration::from_secs(30 * 24 * 60 * 60) }
    }
}

impl Limits {
    pub(super) fn granted(&self) -> u64 {
        self.quota.min(self.size / 2)
    }

    pub(super) fn segment(&self) -> u64 {
        (self.granted() / 16).clamp(4 * BLOCK, 2 << 20)
    }

    pub(super) fn journal(&self) -> u64 {
        (self.size / 32).max(1 << 20)
    }
}

/// Why a segment should be kept. The least worth goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Worth {
    /// Only what processes did.
    Activity,
    Conversation,
    /// What later verdicts rest on: the user's words, a session's facts, an alert's origin.
    Context,
    Alert,
}

#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub bytes: u64,
    pub modified: SystemTime,
    /// `None` for marks, which are never evicted.
    pub worth: Option<Worth>,
}

#[derive(Debug, Default)]
pub struct Holding {
    /// By the number of the first record.
    pub pieces: BTreeMap<u64, Piece>,
    pub is_live: bool,
    pub has_flooded: bool,
    bytes: u64,
}

/// A segment, or with `first: None` a whole log.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Victim {
    pub sandbox: String,
    pub first: Option<u64>,
}

#[derive(Debug, Default)]
pub struct Ledger {
    logs: BTreeMap<String, Holding>,
    bytes: u64,
}

impl Ledger {
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn get(&self, sandbox: &str) -> Option<&Holding> {
        self.logs.get(sandbox)
    }

    pub fn log(&mut self, sandbox: &str) -> &mut Holding {
        self.logs.entry(sandbox.to_owned()).or_insert_with(|| {
            // The folder and its summary.
            self.bytes += 2 * BLOCK;
            Holding { bytes: 2 * BLOCK, ..Holding::default() }
        })
    }

    /// Adds, replaces or removes a piece.
    pub fn set(&mut self, sandbox: &str, first: u64, piece: Option<Piece>) {
        let on_disk = |piece: Option<Piece>| piece.map_or(0, |it| it.bytes.next_multiple_of(BLOCK));
        let log = self.log(sandbox);
        let old = match piece {
            Some(piece) => log.pieces.insert(first, piece),
            None => log.pieces.remove(&first),
        };
        log.bytes = log.bytes + on_disk(piece) - on_disk(old);
        self.bytes = self.bytes + on_disk(piece) - on_disk(old);
    }

    /// Raises the worth of the segment that holds this record.
    pub fn value(&mut self, sandbox: &str, record: u64, worth: Worth) {
        if let Some((_, piece)) = self.log(sandbox).pieces.range_mut(..=record).next_back() {
            piece.worth = piece.worth.map(|known| known.max(worth));
        }
    }

    /// Replaces the guesses about an inherited log with what its records are worth.
    pub fn revalue(&mut self, sandbox: &str, records: Vec<(u64, Worth)>) {
        for piece in self.log(sandbox).pieces.values_mut() {
            piece.worth =
                piece.worth.map(|it| if it == Worth::Alert { it } else { Worth::Activity });
        }
        records.into_iter().for_each(|(record, worth)| self.value(sandbox, record, worth));
    }

    pub fn remove(&mut self, sandbox: &str) {
        self.bytes -= self.logs.remove(sandbox).map_or(0, |log| log.bytes);
    }

    /// The order in which a store that is too large gives up evidence: a flood's own, then logs
    /// without alerts, then other segments without alerts, and last the logs with alerts.
    pub fn by_size(&self) -> Vec<Victim> {
        let mut ranked = Vec::new();
        for (sandbox, log) in &self.logs {
            let mut rank = |class, worth, modified, first| {
                ranked.push((class, worth, modified, Victim { sandbox: sandbox.clone(), first }));
            };
            for (first, worth, modified) in log.closed() {
                let class = match worth {
                    Worth::Alert => 4,
                    _ if log.has_flooded => 0,
                    _ => 2,
                };
                rank(class, worth, modified, Some(first));
            }
            if !log.is_live {
                let has_alert = log.pieces.values().any(|piece| piece.worth == Some(Worth::Alert));
                rank(if has_alert { 3 } else { 1 }, Worth::Activity, log.modified(), None);
            }
        }
        ranked.sort_unstable();
        ranked.into_iter().map(|(.., victim)| victim).collect()
    }

    /// Logs that nobody has written since `limit`, and older segments of the others.
    pub fn older_than(&self, limit: SystemTime) -> Vec<Victim> {
        let mut victims = Vec::new();
        for (sandbox, log) in &self.logs {
            let victim = |first| Victim { sandbox: sandbox.clone(), first };
            if !log.is_live && log.modified() < limit {
                victims.push(victim(None));
                continue;
            }
            let old = log.closed().filter(|(.., modified)| *modified < limit);
            victims.extend(old.map(|(first, ..)| victim(Some(first))));
        }
        victims
    }
}

impl Holding {
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The segment that a log over its quota gives up. Of equal ones the oldest goes, except that
    /// the first with an alert goes last: a storm of alerts must not bury the one that began it.
    pub fn least_worth(&self) -> Option<u64> {
        let first_alert = self.closed().find(|(_, worth, _)| *worth == Worth::Alert);
        let rank = |it: &(u64, Worth, SystemTime)| (it.1, Some(*it) == first_alert, it.0 == 0);
        self.closed().min_by_key(rank).map(|(first, ..)| first)
    }

    /// The last segment stays with its log, since the chain goes on from it.
    fn closed(&self) -> impl Iterator<Item = (u64, Worth, SystemTime)> {
        let pieces = self.pieces.iter().take(self.pieces.len().saturating_sub(1));
        pieces.filter_map(|(first, piece)| Some((*first, piece.worth?, piece.modified)))
    }

    fn modified(&self) -> SystemTime {
        self.pieces.values().map(|piece| piece.modified).max().unwrap_or(SystemTime::UNIX_EPOCH)
    }
}
