//! Redacts, stores and judges each record, in that order.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use whoasked_judge::{Judge, Judgement, Secrecy, Step};
use whoasked_policy::Policy;
use whoasked_record::{Event, Record, Source, Time};
use whoasked_redact::{self as redact, Key, Redactor};
use whoasked_store::{LogWriter, Opened, Renumber, Store};

/// The path of one sandbox's records. Once it is made, nothing in it fails: on a full disk capture
/// stops with a warning, and judging goes on.
pub struct Pipeline {
    redactor: Redactor,
    log: Option<LogWriter>,
    judge: Judge,
    /// Alerts from before the first push, which returns them.
    early: Vec<Judgement>,
    last_time: Time,
    has_ended: bool,
}

impl Pipeline {
    /// `first` is the sandbox's [`Event::Sandbox`]. If the store has its log already, that is judged
    /// again first, so a restarted monitor remembers what the users granted.
    pub fn new(policy: Arc<Policy>, store: Option<&Store>, mut first: Record) -> Result<Self> {
        let key = match &first.event {
            Event::Sandbox(sandbox) if sandbox.source == Source::AgentLog => {
                Key::of_file(&sandbox.subject).or_else(|_| Key::random())
            }
            _ => Key::random(),
        };
        let mut redactor = Redactor::new(key.context("cannot make a key for redaction")?);
        redactor.redact(&mut first, redact::Source::Ordinary);
        let Event::Sandbox(sandbox) = &first.event else {
            bail!("a sandbox's first record must describe the sandbox");
        };

        let (log, judge, early) = match store {
            Some(store) => {
                let Opened { writer, judge, unsent } = store.log(sandbox, policy)?;
                (Some(writer), judge, unsent)
            }
            None => (None, Judge::new(policy), Vec::new()),
        };
        let (last_time, has_ended) = (first.time, false);
        let mut pipeline = Self { redactor, log, judge, early, last_time, has_ended };
        pipeline.early = pipeline.store_and_judge(&first).judgements;
        Ok(pipeline)
    }

    /// Returns the alerts that the record raised, which are in `alerts.jsonl` by then.
    pub fn push(&mut self, record: Record) -> Vec<Judgement> {
        alerts(self.push_step(record))
    }

    /// Like [`Self::push`], with all that the judge made of the record.
    pub fn push_step(&mut self, mut record: Record) -> Step {
        let secrecy = match &record.event {
            Event::Result(result) => self.judge.secrecy(&result.thread, &result.call_id),
            _ => Secrecy::None,
        };
        let source = match secrecy {
            Secrecy::None => redact::Source::Ordinary,
            Secrecy::EnvFile => redact::Source::EnvFile,
            Secrecy::CredentialStore => redact::Source::CredentialStore,
        };
        self.redactor.redact(&mut record, source);
        self.store_and_judge(&record)
    }

    /// Judges later records by this policy. The log keeps it, so a replay changes at the same place.
    pub fn set_policy(&mut self, policy: Arc<Policy>) {
        if let Some(log) = &mut self.log {
            log.set_policy(policy.text());
        }
        self.judge.set_policy(policy);
    }

    /// Writes what is buffered, and resumes a stopped capture. Call it about once a second.
    pub fn flush(&mut self) {
        if let Some(log) = &mut self.log {
            log.flush();
        }
    }

    /// Why capture has stopped, if it has.
    pub fn outage(&self) -> Option<&str> {
        self.log.as_ref()?.outage()
    }

    /// Records that the sandbox is gone, unless that was pushed already, and returns the last
    /// alerts. To leave a running sandbox for a later monitor, drop the pipeline instead.
    pub fn finish(mut self) -> Vec<Judgement> {
        if self.has_ended {
            return Vec::new();
        }
        self.push(Record { time: self.last_time, event: Event::End })
    }

    fn store_and_judge(&mut self, record: &Record) -> Step {
        self.last_time = self.last_time.max(record.time);
        self.has_ended = matches!(record.event, Event::End);
        let mut step = match &mut self.log {
            Some(log) => log.append(record, &mut self.judge),
            None => self.judge.push(record),
        };
        step.judgements.splice(..0, self.early.drain(..));
        step
    }
}

fn alerts(mut step: Step) -> Vec<Judgement> {
    step.judgements.retain(|judgement| judgement.verdict.alerts());
    step.judgements
}
