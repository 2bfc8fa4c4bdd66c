//! Remembers what each file holds until it changes.

use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::{Error, Findings, Recipes};

const CAPACITY: usize = 4096;

/// File times advance in ticks of up to 10 ms, so a second write this soon may leave them alone.
const SETTLING_TIME: Duration = Duration::from_millis(20);

/// The findings for the most recently used files.
#[derive(Debug)]
pub struct HookCache {
    recipes: Recipes,
    capacity: usize,
    entries: HashMap<Version, Entry>,
    lookups: u64,
}

impl HookCache {
    pub fn new(recipes: Recipes) -> Self {
        Self::with_capacity(recipes, CAPACITY)
    }

    pub fn with_capacity(recipes: Recipes, capacity: usize) -> Self {
        Self { recipes, capacity, entries: HashMap::new(), lookups: 0 }
    }

    /// Costs one `fstat` for a file that was seen before, even one that was refused.
    pub fn hooks(&mut self, file: &File) -> Result<Arc<Findings>, Error> {
        let version = Version::of(&file.metadata()?);
        self.lookups += 1;
        if let Some(entry) = self.entries.get_mut(&version) {
            entry.last_lookup = self.lookups;
            return entry.outcome.clone();
        }

        let settled = version.is_settled();
        let outcome = self.recipes.examine(file).map(Arc::new);
        if settled && !matches!(outcome, Err(Error::Io(_) | Error::Changed)) {
            self.make_room();
            let entry = Entry { outcome: outcome.clone(), last_lookup: self.lookups };
            self.entries.insert(version, entry);
        }
        outcome
    }

    fn make_room(&mut self) {
        if self.entries.len() < self.capacity {
            return;
        }
        if let Some((&oldest, _)) = self.entries.iter().min_by_key(|(_, entry)| entry.last_lookup) {
            self.entries.remove(&oldest);
        }
    }
}

#[derive(Debug)]
struct Entry {
    outcome: Result<Arc<Findings>, Error>,
    last_lookup: u64,
}

/// One state of one file. Its owner can set the modification time, but not the change time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Version {
    device: u64,
    inode: u64,
    size: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Version {
    pub fn of(metadata: &Metadata) -> Self {
        Self {
            device: metadata.dev(),
            inode: metadata.ino(),
            size: metadata.size(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    fn is_settled(&self) -> bool {
        let (seconds, nanoseconds) = self.changed;
        let changed = Duration::new(seconds.max(0) as u64, nanoseconds as u32);
        SystemTime::UNIX_EPOCH.elapsed().is_ok_and(|now| now.abs_diff(changed) > SETTLING_TIME)
    }
}
