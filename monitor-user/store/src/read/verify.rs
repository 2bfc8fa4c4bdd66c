//! Checks a log's chain, and the heads that alerts carried away from it.

use std::{cmp::Ordering, iter::Peekable, vec};

use serde::{Deserialize, Serialize};
use whoasked_judge::Judgement;

use super::{Log, log::LogLines};
use crate::{
    Cause, Error, Mark, Result,
    chain::{Chain, Hash, Position},
    format::{Frame, Header, Sealed, record_number},
    lines::Lines,
};

/// What an alert says of the log that it came from. An alert's line parses as one.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Anchor {
    pub id: String,
    pub sandbox: String,
    pub record: u64,
    /// `None` when the record could not be written.
    pub chain: Option<String>,
}

impl From<Judgement> for Anchor {
    fn from(Judgement { id, sandbox, record, chain, .. }: Judgement) -> Self {
        Self { id, sandbox, record, chain }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Verification {
    pub sandbox: String,
    /// How many records were found intact, up to the fault if there is one.
    pub records: u64,
    /// The head of the chain at the last of them.
    pub chain: Option<String>,
    /// How many alerts' heads the log matches.
    pub anchored: u64,
    /// The alerts that cannot be checked, since their records were evicted or never written.
    pub unchecked: Vec<String>,
    pub missing: Vec<Mark>,
    /// The log ends inside a line, as it does when a writer is killed.
    pub torn: bool,
    pub fault: Option<Fault>,
}

/// The first thing that is wrong with a log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Fault {
    Altered {
        record: u64,
    },
    Dropped {
        record: u64,
    },
    Reordered {
        record: u64,
    },
    /// The chain was computed anew over other records, somewhere in `record..=until`.
    Rewritten {
        record: u64,
        until: u64,
        witness: String,
    },
    /// The log ends before `record`, and went on at least `until`.
    Cut {
        record: u64,
        until: u64,
        witness: String,
    },
    /// An alert that was kept elsewhere names a record that is missing.
    Unchecked {
        witness: String,
    },
    /// An alert names a log that is not there.
    Absent {
        witness: String,
        evicted: Option<Cause>,
    },
}

impl Log {
    /// Checks the chain, the heads in the judgements and summary kept with the log, and `alerts`.
    pub fn verify(&self, alerts: Vec<Anchor>) -> Result<Verification> {
        let mut witnesses: Vec<_> = alerts.into_iter().map(|anchor| (anchor, true)).collect();
        for judgement in self.judgements()? {
            let alerts = judgement.verdict.alerts();
            witnesses.push((judgement.into(), alerts));
        }
        if let Some(summary) = self.stored_summary()?.filter(|summary| summary.records > 0) {
            let (id, sandbox) = ("the summary".to_owned(), self.id().to_owned());
            let (record, chain) = (summary.records - 1, summary.chain);
            witnesses.push((Anchor { id, sandbox, record, chain }, false));
        }
        witnesses.sort_by(|(a, _), (b, _)| (a.record, &a.id).cmp(&(b.record, &b.id)));
        witnesses.dedup();

        let (unwritten, witnesses): (Vec<_>, Vec<_>) =
            witnesses.into_iter().partition(|(anchor, _)| anchor.chain.is_none());
        let unchecked = unwritten.into_iter().filter(|(_, alert)| *alert).map(|(it, _)| it.id);
        let sandbox = self.id().to_owned();
        let mut verifier = Verifier {
            found: Verification { sandbox, unchecked: unchecked.collect(), ..<_>::default() },
            witnesses: witnesses.into_iter().peekable(),
            end: Position::default(),
            vouched: 0,
            chain: None,
        };
        // The witnesses were read first, so that a live writer's log is never behind them.
        verifier.found.fault = verifier.run(self.refreshed()?.lines_from(0))?;
        verifier.found.chain = (verifier.end.next > 0).then(|| verifier.end.head.to_string());
        Ok(verifier.found)
    }
}

struct Verifier {
    found: Verification,
    /// Each with whether it is an alert.
    witnesses: Peekable<vec::IntoIter<(Anchor, bool)>>,
    end: Position,
    /// The first record that no witness has vouched for.
    vouched: u64,
    chain: Option<Chain>,
}

impl Verifier {
    fn run(&mut self, mut lines: LogLines) -> Result<Option<Fault>> {
        loop {
            let checked = match lines.next() {
                Ok(Some(line)) => self.line(line),
                Ok(None) => break,
                Err(Error::Damaged { .. }) => Err(self.altered()),
                Err(error) => return Err(error),
            };
            match checked {
                Ok(()) => {}
                Err(Fault::Dropped { record }) if comes_later(&mut lines, record)? => {
                    return Ok(Some(Fault::Reordered { record }));
                }
                Err(fault) => return Ok(Some(fault)),
            }
        }
        self.found.torn = lines.is_torn();
        let record = self.end.next;
        let furthest = self.witnesses.by_ref().max_by_key(|(it, alert)| (*alert, it.record));
        Ok(furthest.map(|(it, _)| Fault::Cut { record, until: it.record, witness: it.id }))
    }

    fn line(&mut self, line: &Lines) -> Result<(), Fault> {
        if let Some(sealed) = Sealed::parse(line.current()) {
            return self.record(sealed);
        }
        match line.parse().map_err(|_| self.altered())? {
            Frame::Segment(header) => self.header(&header, line.current()),
            Frame::Missing(mark) => self.mark(mark),
            Frame::Export(_) | Frame::Judgement(_) if self.end.next == 0 => Ok(()),
            Frame::Export(_) | Frame::Judgement(_) => Err(self.altered()),
        }
    }

    fn header(&mut self, header: &Header, line: &[u8]) -> Result<(), Fault> {
        self.expect(header.first)?;
        self.chain.insert(Chain::new(self.end.head)).absorb(line).absorb(b"\n");
        Ok(())
    }

    fn record(&mut self, sealed: Sealed<'_>) -> Result<(), Fault> {
        self.expect(sealed.number)?;
        let altered = self.altered();
        let chain = self.chain.as_mut().ok_or_else(|| altered.clone())?;
        // Hex in capitals would be another line with the same head.
        if chain.absorb(sealed.body).head_at(sealed.number) != sealed.head
            || sealed.seal.iter().any(u8::is_ascii_uppercase)
        {
            return Err(altered);
        }
        chain.absorb(sealed.seal).absorb(b"\n");
        self.found.records += 1;
        self.reach(sealed.number, sealed.head)
    }

    fn mark(&mut self, mark: Mark) -> Result<(), Fault> {
        // A writer that is killed while it joins two files of marks leaves one mark twice.
        if self.found.missing.last() == Some(&mark) && self.end == mark.end() {
            return Ok(());
        }
        self.expect(mark.first)?;
        if mark.last < mark.first || self.end.head.head_at(mark.last, mark.digest) != mark.chain {
            return Err(self.altered());
        }
        while let Some((it, alert)) = self.witnesses.next_if(|(it, _)| it.record <= mark.last) {
            self.found.unchecked.extend(alert.then_some(it.id));
        }
        self.chain = None;
        let (last, head) = (mark.last, mark.chain);
        self.found.missing.push(mark);
        self.reach(last, head)
    }

    fn reach(&mut self, number: u64, head: Hash) -> Result<(), Fault> {
        let vouched = self.vouched;
        self.end = Position { next: number.saturating_add(1), head };
        while let Some((it, alert)) = self.witnesses.next_if(|(it, _)| it.record == number) {
            if it.chain != Some(head.to_string()) {
                return Err(Fault::Rewritten { record: vouched, until: number, witness: it.id });
            }
            self.found.anchored += u64::from(alert);
            self.vouched = self.end.next;
        }
        Ok(())
    }

    fn expect(&self, number: u64) -> Result<(), Fault> {
        match number.cmp(&self.end.next) {
            Ordering::Equal => Ok(()),
            Ordering::Greater => Err(Fault::Dropped { record: self.end.next }),
            Ordering::Less => Err(Fault::Reordered { record: number }),
        }
    }

    fn altered(&self) -> Fault {
        Fault::Altered { record: self.end.next }
    }
}

fn comes_later(lines: &mut LogLines, record: u64) -> Result<bool> {
    while let Some(line) = lines.next()? {
        if record_number(line.current()) == Some(record) {
            return Ok(true);
        }
    }
    Ok(false)
}
