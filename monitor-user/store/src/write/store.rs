use std::{
    fmt,
    fs::{File, TryLockError},
    io::{self, Write},
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use whoasked_judge::{Judge, Judgement};
use whoasked_policy::Policy;
use whoasked_record::{Sandbox, Source};

use super::{
    Limits, LogWriter,
    journal::Journal,
    ledger::{Ledger, Victim, Worth},
    log::worth,
};
use crate::{
    Capture, Cause, Error, Log, Owner, Replay, Result,
    dir::Dir,
    error::optional,
    layout::{ALERTS, EVICTED, INDEX, LOCK, SANDBOXES, is_sandbox_id},
    summary::Summarizer,
};

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub limits: Limits,
    /// Who gets a new store. One that exists keeps its owner.
    pub owner: Owner,
    /// Told of every loss and failure, since writing returns no errors.
    pub warn: fn(fmt::Arguments<'_>),
}

impl Default for Options {
    fn default() -> Self {
        // Not `eprintln`, which panics when standard error is on the full disk too.
        let warn = |text: fmt::Arguments<'_>| drop(writeln!(io::stderr(), "whoasked: {text}"));
        Self { limits: Limits::default(), owner: Owner::current(), warn }
    }
}

/// The one writer of a store. Clones share it, and the last one to go releases it.
#[derive(Clone)]
pub struct Store(Arc<Mutex<State>>);

pub(super) struct State {
    pub root: Dir,
    pub sandboxes: Arc<Dir>,
    pub limits: Limits,
    pub ledger: Ledger,
    pub alerts: Journal,
    pub evicted: Journal,
    pub swept: Option<Instant>,
    warn: fn(fmt::Arguments<'_>),
    last_failure: String,
    lock: File,
}

/// A log that is ready for its next record.
pub struct Opened {
    pub writer: LogWriter,
    /// It has seen all that the log holds.
    pub judge: Judge,
    /// Alerts that the last writer did not live to send. They are in `alerts.jsonl` now.
    pub unsent: Vec<Judgement>,
}

impl Store {
    pub fn open(path: impl AsRef<Path>, options: Options) -> Result<Self> {
        let root = Dir::create(path.as_ref(), options.owner)?;
        let mut state = State {
            lock: lock(&root)?,
            sandboxes: Arc::new(root.create_child(SANDBOXES)?),
            alerts: Journal::open(&root, ALERTS)?,
            evicted: Journal::open(&root, EVICTED)?,
            root,
            limits: options.limits,
            ledger: Ledger::default(),
            swept: None,
            warn: options.warn,
            last_failure: String::new(),
        };
        for sandbox in state.sandboxes.names()? {
            let inherited = state.inherit(&sandbox);
            state.report(inherited);
        }
        let indexed = index_the_rest(&state.root);
        state.report(indexed);
        state.sweep_if_due();
        state.make_room();
        Ok(Self(Arc::new(Mutex::new(state))))
    }

    /// Begins a sandbox's log, or continues the one that it has. An agent's own log is read from its
    /// start each time, so it replaces its earlier import.
    pub fn log(&self, sandbox: &Sandbox, policy: Arc<Policy>) -> Result<Opened> {
        let id = sandbox.id.clone();
        if !is_sandbox_id(&id) {
            return Err(Error::BadSandboxId { id });
        }
        let mut state = self.state();
        match state.ledger.get(&id) {
            Some(log) if log.is_live => return Err(Error::SandboxOpen { id }),
            Some(_) if sandbox.source == Source::AgentLog => {
                state.evict(Victim { sandbox: id.clone(), first: None }, Cause::Replaced);
            }
            _ => {}
        }
        let log = state.ledger.log(&id);
        log.is_live = true;
        let last_segment = log.pieces.keys().next_back().copied();
        state.make_room();
        let sandboxes = state.sandboxes.clone();
        drop(state);

        let writer = LogWriter::new(self.clone(), sandbox.clone(), policy.text());
        if let Some(last_segment) = last_segment
            && let Some(log) = Log::of_sandbox(&sandboxes, &id)?
        {
            return self.resume(writer, &log, last_segment, policy);
        }
        Ok(Opened { writer, judge: Judge::new(policy), unsent: Vec::new() })
    }

    /// The bytes that the logs take.
    pub fn size(&self) -> u64 {
        self.state().ledger.bytes()
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn resume(
        &self,
        mut writer: LogWriter,
        log: &Log,
        last_segment: u64,
        policy: Arc<Policy>,
    ) -> Result<Opened> {
        let sent = log.judgements().unwrap_or_default();
        let sent = sent.iter().rfind(|it| it.verdict.alerts()).map(|alert| alert.record);
        let (mut unsent, mut worths) = (Vec::new(), Vec::new());
        let mut summarizer = Summarizer::new(writer.sandbox().clone());
        let mut replay = Replay::falling_back_on(log, policy.clone());
        for item in &mut replay {
            let (entry, step) = match item {
                Ok(judged) => judged,
                Err(error @ (Error::NewerFormat { .. } | Error::Io { .. })) => return Err(error),
                // Damage stays for `verify` to find, and the judge is told of the gap.
                Err(error) => {
                    self.state().report(Err(error));
                    continue;
                }
            };
            summarizer.observe(entry.number, &entry.record, &step);
            summarizer.index.clear();
            let worth = worth(&entry.record, &step);
            worths.extend((worth > Worth::Activity).then_some((entry.number, worth)));
            let origins = step.judgements.iter().filter_map(|it| it.origin.as_ref());
            worths.extend(origins.map(|origin| (origin.record, Worth::Context)));
            // Evidence is flushed just before its alert, so only the last record can owe one.
            unsent = step.judgements;
            let is_owed = entry.number >= last_segment && sent < Some(entry.number);
            unsent.retain(|judgement| is_owed && judgement.verdict.alerts());
        }

        self.state().ledger.revalue(log.id(), worths);
        let (judge, mut end) = replay.into_parts();
        // Even a segment with no readable record keeps its name.
        end.next = end.next.max(last_segment + 1);
        let mut judge = judge.unwrap_or_else(|| Judge::new(policy.clone()));
        judge.set_policy(policy);
        writer.continue_from(end, summarizer);
        writer.send(last_segment, &unsent);
        Ok(Opened { writer, judge, unsent })
    }
}

impl State {
    pub fn warn(&self, text: fmt::Arguments<'_>) {
        (self.warn)(text);
    }

    /// Warns of a failure, once for as long as it repeats.
    pub fn report(&mut self, result: Result<()>) {
        let Err(error) = result else { return };
        let failure = error.to_string();
        if failure != self.last_failure {
            self.warn(format_args!("store: {failure}"));
            self.last_failure = failure;
        }
    }
}

impl Drop for State {
    fn drop(&mut self) {
        // Closing is not enough while a forked child has yet to exec.
        let _ = self.lock.unlock();
    }
}

fn index_the_rest(root: &Dir) -> Result<()> {
    let index = optional(root.read(INDEX))?.unwrap_or_default();
    root.append(INDEX, &Capture::open(root.path())?.unindexed(&index)?).map(drop)
}

/// The kernel releases the lock when its holder dies, however it dies.
fn lock(root: &Dir) -> Result<File> {
    let path = root.path().to_owned();
    let folder = root.reopen()?;
    match folder.try_lock() {
        Ok(()) => {
            // The pid only serves the message below, so a full disk need not stop the writer.
            let _ = root.replace(LOCK, format!("{}\n", std::process::id()).as_bytes());
            Ok(folder)
        }
        Err(TryLockError::WouldBlock) => {
            let pid = root.lines(LOCK).ok().and_then(|mut lines| {
                lines.advance().ok()?;
                lines.parse().ok()
            });
            Err(Error::Locked { path, pid })
        }
        Err(TryLockError::Error(cause)) => Err(Error::Io { path, cause }),
    }
}
