//! Searches the code that a process has mapped for TLS hook points.

use std::{fs::File, io, sync::Arc, time::Duration};

use foldhash::{HashMap, HashSet};
use rustix::fs::OFlags;
use whoasked_events::Header;
use whoasked_fingerprints::{Findings, HookCache, Recipes};
use whoasked_record::ProcessId;

use crate::{
    inside::{Errands, reopen},
    procfs::{self, ProcessFolder},
};

/// Short enough that other sandboxes' connections are still held when their turn comes.
const PATIENCE: Duration = Duration::from_secs(12);

/// Device and inode, as `maps` gives them.
pub type FileId = (String, u64);
/// A file's name, and what was found in it.
pub type Examined = (String, io::Result<(File, Arc<Findings>)>);

pub struct Examiner {
    recipes: Recipes,
    /// Lost if an errand does not bring it back.
    cache: Option<HookCache>,
    /// By sandbox, errands that have not returned.
    stuck: HashMap<u32, Errands>,
}

impl Examiner {
    pub fn new(recipes: Recipes) -> Self {
        Self { recipes, cache: None, stuck: HashMap::default() }
    }

    /// The files that have a TLS library or could not be read, except those already in `known`.
    pub fn new_code(
        &mut self,
        header: &Header,
        known: &mut HashSet<FileId>,
    ) -> io::Result<Vec<Examined>> {
        let unanswered = || io::Error::other("the sandbox's files do not answer");
        self.stuck.retain(|_, errands| errands.is_stuck());
        if self.stuck.contains_key(&header.sandbox) {
            return Err(unanswered());
        }

        let folder = ProcessFolder::open(header.pid, ProcessId(header.process))?;
        let mut cache = self.cache.take().unwrap_or_else(|| HookCache::new(self.recipes.clone()));
        let mut seen = known.clone();
        let errand = move || (examine_all(&folder, &mut cache, &mut seen), cache, seen);
        let errands = self.stuck.entry(header.sandbox).or_default();
        let (examined, cache, seen) = errands.run(PATIENCE, errand).ok_or_else(unanswered)?;
        self.cache = Some(cache);
        *known = seen;
        examined
    }
}

fn examine_all(
    folder: &ProcessFolder,
    cache: &mut HookCache,
    seen: &mut HashSet<FileId>,
) -> io::Result<Vec<Examined>> {
    let maps = folder.read("maps")?;
    let new = procfs::code(&maps).filter(|code| seen.insert((code.device.into(), code.inode)));
    let examined = new.filter_map(|code| {
        Some((code.name.into(), examine(folder, cache, &code.range).transpose()?))
    });
    Ok(examined.collect())
}

fn examine(
    folder: &ProcessFolder,
    cache: &mut HookCache,
    range: &str,
) -> io::Result<Option<(File, Arc<Findings>)>> {
    let located = folder.file(&format!("map_files/{range}"), OFlags::PATH)?;
    // Opening a device that a process has mapped could have effects.
    if !located.metadata()?.is_file() {
        return Ok(None);
    }
    let file = reopen(&located)?;
    match cache.hooks(&file) {
        Ok(findings) if findings.hooks.is_empty() && findings.refusals.is_empty() => Ok(None),
        Ok(findings) => Ok(Some((file, findings))),
        Err(error) if error.is_foreign() => Ok(None),
        Err(error) => Err(io::Error::other(error)),
    }
}
