//! Redacts, stores and judges each record, in that order.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use whoasked_judge::{Judge, Judgement, Note, Secrecy, Step};
use whoasked_policy::{Kind, Place, Policy};
use whoasked_record::{Access, Event, Record, Source, Time};
use whoasked_redact::{Content, Key, Redactor};
use whoasked_store::{LogWriter, Opened, Store};

const MAX_HOMES: usize = 32;

/// The path of one sandbox's records. Once it is made, nothing in it fails: on a full disk capture
/// stops with a warning, and judging goes on.
pub struct Pipeline {
    redactor: Redactor,
    log: Option<LogWriter>,
    judge: Judge,
    policy: Arc<Policy>,
    /// The homes that the sandbox's processes have named, under which credentials may lie.
    homes: Vec<String>,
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
        redactor.redact(&mut first, Content::Ordinary);
        let Event::Sandbox(sandbox) = &first.event else {
            bail!("a sandbox's first record must describe the sandbox");
        };

        let (log, judge, early) = match store {
            Some(store) => {
                let Opened { writer, judge, unsent } = store.log(sandbox, policy.clone())?;
                (Some(writer), judge, unsent)
            }
            None => (None, Judge::new(policy.clone()), Vec::new()),
        };
        let (homes, last_time, has_ended) = (Vec::new(), first.time, false);
        let mut pipeline =
            Self { redactor, log, judge, policy, homes, early, last_time, has_ended };
        if let Some(note) = pipeline.keep_ticket(&mut first.event) {
            log::warn!("{}", note.text);
        }
        pipeline.early = pipeline.store_and_judge(&first).judgements;
        Ok(pipeline)
    }

    /// Returns the alerts that the record raised, which are in `alerts.jsonl` by then.
    pub fn push(&mut self, record: Record) -> Vec<Judgement> {
        alerts(self.push_step(record))
    }

    /// Like [`Self::push`], with all that the judge made of the record.
    pub fn push_step(&mut self, mut record: Record) -> Step {
        let content = self.content(&record.event);
        self.redactor.redact(&mut record, content);
        let note = self.keep_ticket(&mut record.event);
        let mut step = self.store_and_judge(&record);
        step.notes.extend(note);
        step
    }

    /// Judges later records by this policy. The log keeps it, so a replay changes at the same place.
    pub fn set_policy(&mut self, policy: Arc<Policy>) {
        if Arc::ptr_eq(&policy, &self.policy) {
            return;
        }
        if let Some(log) = &mut self.log {
            log.set_policy(policy.text());
        }
        self.judge.set_policy(policy.clone());
        self.policy = policy;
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

    /// A ticket is read once: whoever can edit its file or annotate the pod later gains nothing.
    fn keep_ticket(&self, event: &mut Event) -> Option<Note> {
        let Event::Sandbox(sandbox) = event else { return None };
        if !self.judge.has_begun() || sandbox.ticket.as_deref() == self.judge.ticket() {
            return None;
        }
        sandbox.ticket = self.judge.ticket().cloned().map(Box::new);
        let text = "The ticket has changed since the sandbox was first watched. That is ignored.";
        Some(Note { session_id: None, text: text.into() })
    }

    /// Where a record's text comes from, which decides how much of it is kept.
    fn content(&mut self, event: &Event) -> Content {
        let home = match event {
            Event::Result(result) => {
                return match self.judge.secrecy(&result.thread, &result.call_id) {
                    Secrecy::None => Content::Ordinary,
                    Secrecy::EnvFile => Content::EnvFile,
                    Secrecy::CredentialStore => Content::CredentialStore,
                };
            }
            Event::Loaded(file) => return self.content_of_file(&file.path),
            Event::Exec(exec) => exec.env.get("HOME"),
            Event::Session(session) => session.home.as_ref(),
            _ => None,
        };
        if let Some(home) =
            home.filter(|it| self.homes.len() < MAX_HOMES && !self.homes.contains(it))
        {
            self.homes.push(home.clone());
        }
        Content::Ordinary
    }

    fn content_of_file(&self, path: &str) -> Content {
        let homes = self.homes.iter().map(|home| Some(home.as_str())).chain([None]);
        let places = homes.map(|home| Place { home, ..Place::default() });
        let rules = places.flat_map(|place| self.policy.rules_for(path, Access::Read, &place));
        let contents = rules.map(|rule| match rule.kind {
            Kind::CredentialStore | Kind::ProcessMemory => Content::CredentialStore,
            Kind::EnvFile | Kind::Secrets => Content::EnvFile,
            _ => Content::Ordinary,
        });
        contents.max().unwrap_or_default()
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
