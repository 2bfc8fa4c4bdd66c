//! What the session has written, so that no program of its making passes for a store's client.

use std::{hash::BuildHasher, iter};

use foldhash::{HashMap, HashSet, quality::FixedState};
use whoasked_lineage::Program;
use whoasked_policy::{Policy, Rule};
use whoasked_record::{FileOp, Inode};

use super::table::TABLE;

/// Beyond this many, files are forgotten unless they have the name of a client.
const MAX_FILES: usize = 14_000;
const MAX_NAMESAKES: usize = 4096;

#[derive(Debug, Default)]
pub(super) struct Written {
    /// By a hash of the path, and of the inode, which a move does not change.
    files: HashMap<u64, Writer>,
    namesakes: HashMap<u64, Writer>,
    /// The session has told the system's package manager to run something.
    pub has_hooked_installs: bool,
    /// Some writes were not seen.
    pub has_gap: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Writer {
    /// What the system's package manager writes is as good as what was there before.
    System,
    /// pip, npm or the like.
    Installer,
    Other,
}

/// The names of all clients in a policy.
#[derive(Debug, Default)]
pub(super) struct Clients {
    names: HashSet<String>,
    /// How the names with a wildcard start.
    starts: Vec<String>,
}

impl Written {
    pub fn note(&mut self, op: &FileOp, writer: Writer, clients: &Clients) {
        let keys = iter::once(key(op.path.as_str())).chain(op.inode.map(key));
        if writer == Writer::System {
            return keys.for_each(|key| self.forget(key));
        }
        self.has_hooked_installs |=
            TABLE.package_manager_hooks.iter().any(|start| op.path.starts_with(start));
        if self.files.len() >= MAX_FILES {
            self.files.clear();
        }
        let is_namesake = clients.include(Program::name_at(&op.path));
        self.has_gap |= is_namesake && self.namesakes.len() >= MAX_NAMESAKES;
        let has_room = is_namesake && self.namesakes.len() < MAX_NAMESAKES;
        let files = if has_room { &mut self.namesakes } else { &mut self.files };
        files.extend(keys.map(|key| (key, writer)));
    }

    /// A folder counts too, since it may have been moved, linked or mounted there.
    pub fn writer(&self, path: &str, inode: Option<Inode>) -> Writer {
        let folders = path.match_indices('/').map(|(at, _)| &path[..at]);
        let keys = folders.chain([path]).map(key).chain(inode.map(key));
        let writers = keys.flat_map(|key| [self.files.get(&key), self.namesakes.get(&key)]);
        writers.flatten().copied().max().unwrap_or(Writer::System)
    }

    fn forget(&mut self, key: u64) {
        self.files.remove(&key);
        self.namesakes.remove(&key);
    }
}

impl Clients {
    pub fn of(policy: &Policy) -> Self {
        let mut clients = Self::default();
        for name in policy.rules().flat_map(Rule::clients) {
            match name.split_once(['*', '?', '[']) {
                Some((start, _)) => clients.starts.push(start.into()),
                None => drop(clients.names.insert(name.into())),
            }
        }
        clients
    }

    pub fn include(&self, name: &str) -> bool {
        self.names.contains(name) || self.starts.iter().any(|start| name.starts_with(start))
    }
}

/// The seed is fixed so that a replay has the same collisions, if ever there is one.
fn key(value: impl std::hash::Hash) -> u64 {
    FixedState::default().hash_one(value)
}
