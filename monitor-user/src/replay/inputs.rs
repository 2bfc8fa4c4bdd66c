//! Finds the captures and logs among the paths given.

use std::{
    collections::{HashMap, HashSet},
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use walkdir::WalkDir;
use whoasked_delivery::{Bucket, Need, is_bucket};
use whoasked_import::{Log, LogFile};
use whoasked_judge::Judgement;
use whoasked_store::Capture;

#[derive(Default)]
pub struct Inputs {
    pub(super) jobs: Vec<Job>,
    /// For each sandbox of a capture, the path on which `show` finds it.
    pub(super) stores: HashMap<String, PathBuf>,
    /// The alerts raised when the captures were made, in the order of `alerts.jsonl`.
    pub(super) raised: Vec<Judgement>,
    /// Files in folders that are named like logs and are none.
    pub(super) skipped: Vec<PathBuf>,
    pub(super) errors: Vec<anyhow::Error>,
    files: Vec<LogFile>,
    found: usize,
    seen: HashSet<PathBuf>,
}

pub(super) enum Job {
    Capture(whoasked_store::Log),
    Import(Log),
}

impl Job {
    pub fn bytes(&self) -> u64 {
        match self {
            Self::Capture(log) => log.size(),
            Self::Import(log) => log.files().iter().map(|file| file.bytes).sum(),
        }
    }
}

impl Inputs {
    /// A path that cannot be read does not stop the others: it is an error of the report.
    pub fn find(paths: &[PathBuf]) -> Self {
        let mut inputs = Self::default();
        for path in paths {
            let added = inputs.add(path);
            inputs.errors.extend(added.err());
        }
        let logs = Log::group(std::mem::take(&mut inputs.files));
        inputs.jobs.extend(logs.into_iter().map(Job::Import));
        inputs
    }

    /// The sandboxes of a bucket that hold these ids.
    pub fn in_bucket(url: &Path, ids: &[PathBuf]) -> Self {
        let mut inputs = Self::default();
        for id in ids {
            let added =
                inputs.add_bucket(url, Need::Id { id: &id.to_string_lossy(), sandbox: None });
            inputs.errors.extend(added.err());
        }
        inputs
    }

    pub fn has_logs(&self) -> bool {
        self.jobs.iter().any(|job| matches!(job, Job::Import(_)))
    }

    fn add(&mut self, path: &Path) -> Result<()> {
        if is_bucket(path) {
            return self.add_bucket(path, Need::Everything);
        }
        let name = path.display();
        let metadata = fs::metadata(path).with_context(|| format!("cannot read {name}"))?;
        if metadata.is_dir() {
            let (found, failed) = (self.found, self.errors.len());
            self.walk(path);
            ensure!(
                self.found > found || self.errors.len() > failed,
                "{name} holds no capture, Codex rollout or Claude Code transcript"
            );
            return Ok(());
        }
        ensure!(metadata.is_file(), "{name} is not a file or a folder: save the log to a file");
        ensure!(metadata.len() > 0, "{name} is empty");
        if !self.add_known(path)? {
            bail!("{name} is not a capture, a Codex rollout or a Claude Code transcript");
        }
        Ok(())
    }

    fn walk(&mut self, folder: &Path) {
        let mut entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
        while let Some(entry) = entries.next() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    let is_dead_link =
                        error.path().is_some_and(|it| it.is_symlink() && !it.exists());
                    if !is_dead_link && error.loop_ancestor().is_none() {
                        self.errors.push(anyhow::anyhow!("{error}"));
                    }
                    continue;
                }
            };
            let (path, kind) = (entry.path(), entry.file_type());
            if kind.is_dir() && Capture::is_capture(path) {
                entries.skip_current_dir();
            } else if !kind.is_file() || !LogFile::has_likely_name(path) {
                continue;
            }
            match self.add_known(path) {
                Ok(true) => {}
                Ok(false) => self.skipped.push(path.into()),
                Err(error) => self.errors.push(error),
            }
        }
    }

    /// False when it is neither a capture nor a log.
    fn add_known(&mut self, path: &Path) -> Result<bool> {
        let unreadable = || format!("cannot read {}", path.display());
        let real = path.canonicalize().with_context(unreadable)?;
        if !self.seen.contains(&real) {
            if Capture::is_capture(path) {
                self.add_capture(&Capture::open(path)?, path)?;
            } else if let Some(file) = LogFile::open(path).with_context(unreadable)? {
                self.files.push(file);
            } else {
                return Ok(false);
            }
        }
        self.seen.insert(real);
        self.found += 1;
        Ok(true)
    }

    fn add_bucket(&mut self, url: &Path, need: Need<'_>) -> Result<()> {
        let bucket = Bucket::open(&url.to_string_lossy(), |name| env::var(name).ok())?;
        self.add_capture(&bucket.fetch(need)?, url)
    }

    fn add_capture(&mut self, capture: &Capture, path: &Path) -> Result<()> {
        for sandbox in capture.sandboxes()? {
            // Several ids can lead to one sandbox.
            if self.stores.get(&sandbox).is_some_and(|store| store == path) {
                continue;
            }
            match capture.log(&sandbox) {
                Ok(log) => self.jobs.push(Job::Capture(log)),
                Err(error) => self.errors.push(error.into()),
            }
            self.stores.insert(sandbox, path.into());
        }
        // They only give the order, so a damaged line among them loses nothing here.
        self.raised.extend(capture.alerts().into_iter().flatten().map_while(Result::ok));
        Ok(())
    }
}
