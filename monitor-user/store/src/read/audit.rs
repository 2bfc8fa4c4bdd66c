//! Verifies every log of a capture against the alerts that name it, and says what was found.

use std::{collections::BTreeMap, fmt};

use super::{Anchor, Capture, Fault, Verification};
use crate::{Cause, Error, Result};

impl Capture {
    /// Checks each log against the capture's own alerts and against `kept`, which are alerts that
    /// were kept elsewhere. Only those show a change by someone who rewrote the whole store.
    pub fn verify(&self, kept: Vec<Anchor>) -> Result<Vec<Verification>> {
        let mut anchors = BTreeMap::<String, Vec<(Anchor, bool)>>::new();
        let own = self.alerts()?.map(|alert| alert.map(|alert| (Anchor::from(alert), false)));
        for anchor in own.chain(kept.into_iter().map(|anchor| Ok((anchor, true)))) {
            let anchor = anchor?;
            anchors.entry(anchor.0.sandbox.clone()).or_default().push(anchor);
        }
        for sandbox in self.sandboxes()? {
            anchors.entry(sandbox).or_default();
        }
        let evictions = self.evictions()?.into_iter().map(|gone| (gone.sandbox, gone.cause));
        let evictions: BTreeMap<_, _> = evictions.collect();

        let mut verifications = Vec::new();
        for (sandbox, mut anchors) in anchors {
            // The store's alerts on a log that was removed are not about a new one of that name.
            let removed = evictions.get(&sandbox);
            anchors.retain(|(_, is_kept)| *is_kept || removed.is_none());
            let kept = anchors.iter().filter(|(_, is_kept)| *is_kept);
            let kept: Vec<_> = kept.map(|(anchor, _)| anchor.id.clone()).collect();
            let anchors: Vec<_> = anchors.into_iter().map(|(anchor, _)| anchor).collect();
            match self.log(&sandbox) {
                Ok(log) => {
                    let mut found = log.verify(anchors)?;
                    let witness = kept.into_iter().find(|id| found.unchecked.contains(id));
                    found.fault =
                        found.fault.or(witness.map(|witness| Fault::Unchecked { witness }));
                    verifications.push(found);
                }
                Err(Error::Evicted(gone)) => {
                    verifications.extend(absent(sandbox, anchors, Some(gone.cause)));
                }
                Err(Error::UnknownId { .. }) => {
                    verifications.extend(absent(sandbox, anchors, None))
                }
                Err(error) => return Err(error),
            }
        }
        Ok(verifications)
    }
}

fn absent(sandbox: String, anchors: Vec<Anchor>, evicted: Option<Cause>) -> Option<Verification> {
    let witness = anchors.into_iter().find(|anchor| anchor.chain.is_some())?.id;
    Some(Verification {
        sandbox,
        fault: Some(Fault::Absent { witness, evicted }),
        ..<_>::default()
    })
}

impl fmt::Display for Verification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { sandbox, records, anchored, .. } = self;
        let sandbox = sandbox.escape_debug();
        match &self.fault {
            Some(fault) => write!(f, "FAILED  {sandbox}: {fault}")?,
            None => {
                write!(f, "intact  {sandbox}: {records} records, {anchored} alert heads checked")?
            }
        }
        for marks in self.missing.chunk_by(|a, b| a.cause == b.cause && a.last + 1 == b.first) {
            let (first, last) = (&marks[0], &marks[marks.len() - 1]);
            write!(
                f,
                "\n        records {} to {} are missing: {}",
                first.first, last.last, last.cause
            )?;
        }
        for alert in &self.unchecked {
            write!(f, "\n        alert {alert:?} cannot be checked: its record is missing")?;
        }
        if self.torn {
            write!(f, "\n        the last line is torn, as when a writer is killed")?;
        }
        Ok(())
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Altered { record } => write!(f, "record {record} was altered"),
            Self::Dropped { record } => write!(f, "record {record} was dropped"),
            Self::Reordered { record } => write!(f, "record {record} is out of order"),
            Self::Rewritten { record, until, witness } => write!(
                f,
                "a record from {record} to {until} was rewritten: {witness:?} has another head"
            ),
            Self::Cut { record, until, witness } => write!(
                f,
                "the tail was cut at record {record}: {witness:?} vouches for record {until}"
            ),
            Self::Unchecked { witness } => write!(f, "the record of alert {witness:?} is missing"),
            Self::Absent { witness, evicted: None } => {
                write!(f, "alert {witness:?} names this log, and it is not here")
            }
            Self::Absent { witness, evicted: Some(cause) } => {
                write!(f, "alert {witness:?} names this log, and it was removed: {cause}")
            }
        }
    }
}
