use std::sync::Arc;

use whoasked_judge::{Judge, Step};
use whoasked_policy::Policy;
use whoasked_record::{Event, Record, Ticket};

use super::{Entries, Entry, Log};
use crate::{Error, Result, chain::Position, format::Header};

/// Judges a log again: each record with what the judge made of it.
pub struct Replay {
    log: Log,
    entries: Entries,
    /// `None` to judge each record by the policy that was in force for it.
    chosen: Option<Arc<Policy>>,
    /// Used where a policy kept in the log is no longer valid.
    fallback: Option<Arc<Policy>>,
    /// Takes the place of the sandbox's own.
    ticket: Option<Ticket>,
    header: Option<Arc<Header>>,
    judge: Option<Judge>,
}

impl Replay {
    /// With no `policy`, the policies kept in the log apply, and the alerts are those raised live.
    pub fn new(log: &Log, policy: Option<Arc<Policy>>) -> Self {
        let (log, entries) = (log.clone(), log.entries());
        Self {
            log,
            entries,
            chosen: policy,
            fallback: None,
            ticket: None,
            header: None,
            judge: None,
        }
    }

    #[must_use]
    pub fn under(self, ticket: Option<Ticket>) -> Self {
        Self { ticket, ..self }
    }

    pub(crate) fn falling_back_on(log: &Log, policy: Arc<Policy>) -> Self {
        Self { fallback: Some(policy), ..Self::new(log, None) }
    }

    /// The judge, and the end of the log, for a writer to go on from.
    pub(crate) fn into_parts(self) -> (Option<Judge>, Position) {
        (self.judge, self.entries.end())
    }

    fn judge(&mut self, mut entry: Entry) -> Result<(Entry, Step)> {
        let changed = self.changed_policy()?;
        let give_ticket = |event: &mut Event| {
            if let (Event::Sandbox(sandbox), Some(ticket)) = (event, &self.ticket) {
                sandbox.ticket = Some(ticket.clone().into());
            }
        };
        give_ticket(&mut entry.record.event);
        let judge = match &mut self.judge {
            Some(judge) => {
                changed.into_iter().for_each(|policy| judge.set_policy(policy));
                judge
            }
            None => {
                let mut judge = Judge::new(self.chosen.clone().or(changed).unwrap_or_default());
                if !matches!(entry.record.event, Event::Sandbox(_)) {
                    let mut event = Event::Sandbox(self.log.sandbox()?);
                    give_ticket(&mut event);
                    judge.push(&Record { time: entry.record.time, event });
                }
                self.judge.insert(judge)
            }
        };
        judge.skip_to(entry.number);
        let mut step = judge.push(&entry.record);
        for judgement in &mut step.judgements {
            judgement.chain.clone_from(&entry.chain);
        }
        Ok((entry, step))
    }

    fn changed_policy(&mut self) -> Result<Option<Arc<Policy>>> {
        let Some(header) = self.entries.header().filter(|_| self.chosen.is_none()) else {
            return Ok(None);
        };
        let known = self.header.replace(header.clone());
        if known.is_some_and(|known| Arc::ptr_eq(&known, header) || known.policy == header.policy) {
            return Ok(None);
        }
        if let Some(current) = self.fallback.as_ref().filter(|it| it.text() == header.policy) {
            return Ok(Some(current.clone()));
        }
        match (Policy::parse(&header.policy), &self.fallback) {
            (Ok(policy), _) => Ok(Some(Arc::new(policy))),
            (Err(_), Some(fallback)) => Ok(Some(fallback.clone())),
            (Err(error), None) => {
                Err(Error::Policy { problem: error.to_string().escape_debug().collect() })
            }
        }
    }
}

impl Iterator for Replay {
    type Item = Result<(Entry, Step)>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.entries.next()?.and_then(|entry| self.judge(entry)))
    }
}
