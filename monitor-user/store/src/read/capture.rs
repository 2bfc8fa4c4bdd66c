use std::{collections::BTreeSet, fs, path::Path, sync::Arc};

use super::{Alerts, Log};
use crate::{
    Error, Eviction, Hit, Owner, Result, Summary,
    dir::Dir,
    error::{At, optional},
    index,
    layout::{ALERTS, EVICTED, INDEX, LOCK, SANDBOXES, is_sandbox_id},
};

/// A store, one sandbox's folder of a store, or an exported file.
#[derive(Debug)]
pub struct Capture(Form);

#[derive(Debug)]
enum Form {
    Store { root: Arc<Dir>, sandboxes: Dir },
    Single(Box<Log>),
}

impl Capture {
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let found = optional(fs::metadata(path).at(path))?;
        let found = found.ok_or_else(|| Error::NoStore { path: path.to_owned() })?;
        if !found.is_dir() {
            return Ok(Self(Form::Single(Box::new(Log::of_file(path)?))));
        }
        let root = Dir::open(path, Owner::current())?;
        if let Some(sandboxes) = optional(root.child(SANDBOXES))? {
            return Ok(Self(Form::Store { root: Arc::new(root), sandboxes }));
        }
        let log = Log::of_folder(root)?.ok_or(Error::NotACapture { path: path.to_owned() })?;
        Ok(Self(Form::Single(Box::new(log))))
    }

    pub(crate) fn of_store(root: Dir) -> Result<Self> {
        Ok(Self(Form::Store { sandboxes: root.child(SANDBOXES)?, root: Arc::new(root) }))
    }

    /// Whether `path` is meant as a capture, though it may be damaged or too new to open.
    pub fn is_capture(path: impl AsRef<Path>) -> bool {
        match Self::open(path) {
            Ok(Self(Form::Store { root, .. })) => {
                root.stat(LOCK).is_ok() || root.stat(ALERTS).is_ok()
            }
            Ok(_) | Err(Error::NewerFormat { .. } | Error::Damaged { .. }) => true,
            Err(_) => false,
        }
    }

    /// The ids of the sandboxes that have a log, sorted.
    pub fn sandboxes(&self) -> Result<Vec<String>> {
        match &self.0 {
            Form::Single(log) => Ok(vec![log.id().to_owned()]),
            Form::Store { sandboxes, .. } => {
                let has_log = |id: &String| {
                    is_sandbox_id(id) && sandboxes.child(id).is_ok_and(|dir| Log::is_in(&dir))
                };
                Ok(sandboxes.names()?.into_iter().filter(has_log).collect())
            }
        }
    }

    pub fn log(&self, sandbox: &str) -> Result<Log> {
        let log = match &self.0 {
            Form::Single(log) => (log.id() == sandbox).then(|| Log::clone(log)),
            Form::Store { sandboxes, .. } => Log::of_sandbox(sandboxes, sandbox)?,
        };
        log.map_or_else(|| Err(self.missing(sandbox)?), Ok)
    }

    /// The calls, judgements, sessions and sandboxes with this id, or else with ids that start with
    /// it. When all that match have been evicted, the error says so.
    pub fn resolve(&self, id: &str) -> Result<Vec<Hit>> {
        let Form::Store { root, sandboxes } = &self.0 else {
            return Ok(index::search(&self.unindexed(&[])?, id));
        };
        let file = optional(root.open_file(INDEX))?;
        let candidates = file.map(|file| index::candidates(file, id)).transpose();
        let mut hits =
            index::search(&candidates.at(root.path().join(INDEX))?.unwrap_or_default(), id);
        if hits.is_empty() {
            let index = optional(root.read(INDEX))?.unwrap_or_default();
            hits = index::search(&self.unindexed(&index)?, id);
        }
        let (kept, gone): (Vec<_>, Vec<_>) = hits
            .into_iter()
            .partition(|hit| is_sandbox_id(&hit.sandbox) && sandboxes.stat(&hit.sandbox).is_ok());
        match gone.last() {
            Some(hit) if kept.is_empty() => Err(self.missing(&hit.sandbox)?),
            _ => Ok(kept),
        }
    }

    /// The log of the one sandbox that holds this id or prefix.
    pub fn log_of(&self, id: &str) -> Result<Log> {
        let sandboxes: BTreeSet<_> = self.resolve(id)?.into_iter().map(|hit| hit.sandbox).collect();
        match Vec::from_iter(sandboxes).as_slice() {
            [] => Err(self.missing(id)?),
            [sandbox] => self.log(sandbox),
            many => Err(Error::Ambiguous { id: id.to_owned(), sandboxes: many.to_vec() }),
        }
    }

    /// A summary for each sandbox, oldest first. That of a running one lags by up to a second.
    pub fn summaries(&self) -> Result<Vec<Summary>> {
        let mut summaries = Vec::new();
        for sandbox in self.sandboxes()? {
            match self.log(&sandbox).and_then(|log| log.summary()) {
                Err(Error::Evicted(_)) => {}
                summary => summaries.push(summary?),
            }
        }
        summaries.sort_by_key(|summary| summary.started);
        Ok(summaries)
    }

    /// Every alert line in the order written, with those of rotated files.
    pub fn alerts(&self) -> Result<Alerts> {
        match &self.0 {
            Form::Store { root, .. } => Alerts::of_store(root.clone()),
            Form::Single(log) => Ok(Alerts::of_judgements(log.judgements()?)),
        }
    }

    /// The logs that were removed whole, oldest first.
    pub fn evictions(&self) -> Result<Vec<Eviction>> {
        let Form::Store { root, .. } = &self.0 else { return Ok(Vec::new()) };
        let mut evictions = Vec::new();
        for name in [&format!("{EVICTED}.old"), EVICTED] {
            let Some(mut lines) = optional(root.lines(name))? else { continue };
            while lines.advance()? {
                evictions.push(lines.parse()?);
            }
        }
        Ok(evictions)
    }

    /// Index lines for the logs that `index` does not cover, as when they were copied in.
    pub(crate) fn unindexed(&self, index: &[u8]) -> Result<Vec<u8>> {
        let indexed = index::sandboxes(index);
        let mut sandboxes = match &self.0 {
            Form::Store { sandboxes, .. } => sandboxes.names()?,
            Form::Single(_) => self.sandboxes()?,
        };
        sandboxes.retain(|sandbox| !indexed.contains(sandbox));
        let logs = sandboxes.iter().map(|sandbox| self.log(sandbox)?.index());
        // One unreadable log must not hide the others.
        Ok(logs.filter_map(Result::ok).flatten().collect())
    }

    fn missing(&self, id: &str) -> Result<Error> {
        let is_it = |gone: &Eviction| gone.sandbox == id || gone.sessions.iter().any(|s| s == id);
        Ok(match self.evictions()?.into_iter().rfind(is_it) {
            Some(eviction) => Error::Evicted(Box::new(eviction)),
            None => Error::UnknownId { id: id.to_owned() },
        })
    }
}
