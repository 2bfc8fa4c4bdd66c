//! The other names of a file.

use std::borrow::Cow;

use foldhash::HashMap;
use whoasked_record::{
    FileOp, Identity, Inode, Op, Outcome, Resolved,
    path::{absolute, is_within},
};

/// Of each kind of name.
const MAX_NAMES: usize = 4096;
const MAX_SYMLINKS_FOLLOWED: usize = 16;

#[derive(Debug, Default)]
pub(super) struct Aliases {
    /// What sensitive paths named when the monitor looked, or when they were linked to.
    inodes: HashMap<Inode, String>,
    identities: HashMap<String, Inode>,
    /// Where the symlinks in a sensitive path lead. That stays the store, whichever file is there.
    real_paths: Names,
    /// Where a sensitive path was linked, moved or mounted.
    places: Names,
    /// Those made in the session, for the paths that the kernel did not resolve.
    symlinks: Names,
    /// Files that hold the content of a sensitive one.
    pub copies: Names,
}

/// Paths that stand for other paths, with all that is below them.
#[derive(Debug, Default)]
pub(super) struct Names {
    targets: HashMap<String, String>,
    /// A bit for the length of each name, which spares most paths any look-up.
    lengths: u128,
}

impl Aliases {
    pub fn identify(&mut self, Identity { path, inode, real_path }: &Identity) {
        self.retire(path);
        // A folder has no hard links, and on an overlay its number may be that of some file too.
        if let Some((folder, _)) = path.rsplit_once('/') {
            self.retire(folder);
        }
        if *inode != Inode::default() && self.identities.len() < MAX_NAMES {
            self.identities.insert(path.clone(), *inode);
            self.inodes.insert(*inode, path.clone());
        }
        if let Some(real_path) = real_path {
            self.real_paths.insert(real_path, path);
        }
    }

    /// `path` as the kernel would have resolved it, as far as the records tell.
    pub fn resolve<'a>(&self, path: &'a str, resolved: Resolved, cwd: &str) -> Cow<'a, str> {
        let mut path = Cow::Borrowed(path);
        if resolved == Resolved::Kernel {
            return path;
        }
        for _ in 0..MAX_SYMLINKS_FOLLOWED {
            match through_proc(&path, cwd).or_else(|| self.symlinks.target(&path)) {
                Some(target) => path = target.into(),
                None => break,
            }
        }
        path
    }

    /// The sensitive paths that are the same file as `path`.
    pub fn others(&self, path: &str, inode: Option<Inode>) -> impl Iterator<Item = String> + use<> {
        let by_inode = inode.and_then(|inode| self.inodes.get(&inode)).filter(|it| *it != path);
        by_inode
            .cloned()
            .into_iter()
            .chain(self.real_paths.target(path))
            .chain(self.places.target(path))
    }

    /// Follows what `op` does to names. `guarded` is the sensitive path behind its source.
    pub fn note(&mut self, op: &FileOp, guarded: Option<&str>) {
        let source = op.source.as_deref().unwrap_or_default();
        let removes = matches!(op.op, Op::Unlink | Op::Rename);
        match op.outcome {
            Outcome::Succeeded if removes => self.remove(&op.path),
            Outcome::Succeeded => {}
            _ => return,
        }
        if op.op == Op::Symlink {
            let folder = op.path.rsplit_once('/').map_or("/", |(folder, _)| folder);
            self.symlinks.insert(&op.path, &absolute(folder, source));
        } else if let Some(original) = guarded {
            self.places.insert(&op.path, original);
        }
        if op.op == Op::Rename {
            // Its new name tells what the file is, and may be deleted unseen.
            self.retire(source);
            self.places.remove(source);
            for names in [&mut self.symlinks, &mut self.copies] {
                if let Some(target) = names.remove(source) {
                    names.insert(&op.path, &target);
                }
            }
        }
    }

    /// Someone outside the sandbox may have put a new file at a sensitive path.
    pub fn check(&mut self, path: &str, inode: Inode) {
        if self.identities.get(path).is_some_and(|known| *known != inode) {
            self.retire(path);
        }
    }

    fn remove(&mut self, path: &str) {
        self.retire(path);
        self.symlinks.remove(path);
        self.copies.remove(path);
        self.places.remove(path);
    }

    /// The file system may give the inode to the very next file.
    fn retire(&mut self, path: &str) {
        let store = self.real_paths.target(path);
        let path = store.as_deref().unwrap_or(path);
        if let Some(inode) = self.identities.remove(path)
            && self.inodes.get(&inode).is_some_and(|known| known == path)
        {
            self.inodes.remove(&inode);
        }
    }
}

impl Names {
    /// When there is no room, all the older names go.
    pub fn insert(&mut self, name: &str, target: &str) {
        if self.targets.len() >= MAX_NAMES {
            *self = Self::default();
        }
        if !is_within(target, name) {
            self.lengths |= length_bit(name);
            self.targets.insert(name.into(), target.into());
        }
    }

    pub fn target(&self, path: &str) -> Option<String> {
        if self.targets.is_empty() {
            return None;
        }
        let ends = memchr::memchr_iter(b'/', path.as_bytes()).chain([path.len()]);
        ends.map(|end| path.split_at(end))
            .filter(|(name, _)| self.lengths & length_bit(name) != 0)
            .find_map(|(name, rest)| Some(absolute("/", &[self.targets.get(name)?, rest].concat())))
    }

    fn remove(&mut self, name: &str) -> Option<String> {
        self.targets.remove(name)
    }
}

fn length_bit(name: &str) -> u128 {
    1 << (name.len() % 128)
}

/// Follows `/proc/PID/root` and `/proc/self/cwd`.
fn through_proc(path: &str, cwd: &str) -> Option<String> {
    let (process, rest) = path.strip_prefix("/proc/")?.split_once('/')?;
    let rest = rest.strip_prefix("task/").map_or(Some(rest), |it| Some(it.split_once('/')?.1))?;
    match rest.split_once('/')? {
        ("root", rest) => Some(absolute("/", rest)),
        ("cwd", rest) if process.ends_with("self") => Some(absolute(cwd, rest)),
        _ => None,
    }
}
