//! The keeper's marks, and which guarded path a held open is of.

use std::{io, os::fd::BorrowedFd};

use foldhash::HashMap;
use nix::{
    fcntl::AT_FDCWD,
    sys::fanotify::{EventFFlags, Fanotify, InitFlags, MarkFlags, MaskFlags},
};
use rustix::fs::{AtFlags, FileType, Statx, StatxFlags, statx};
use whoasked_record::{FileOp, Op, Outcome, path::absolute};

use super::{
    Guarded,
    link::{Guard, Mark},
    opener::Opener,
};
use crate::{Error, inside::link_to};

/// Of files and of folders, in one sandbox.
const MAX_MARKS: usize = 1 << 16;
const LOADER: &str = "ld.so.cache";

/// What is guarded in one sandbox.
#[derive(Default)]
pub struct Marks {
    /// With the time of birth, which tells a file from a later one with the same number.
    inodes: HashMap<InodeKey, (Birth, Option<Guard>)>,
    /// These two are by real path.
    names: HashMap<String, Guard>,
    folders: HashMap<String, Option<Guard>>,
}

pub type InodeKey = (u32, u32, u64);
pub type Birth = (i64, u32);

pub enum Opening {
    Guarded(FileOp),
    /// A dynamically linked program is starting.
    Loader,
    Ordinary,
}

/// Marks hold nothing until they are added. Opens of the group's own go unnoticed.
pub fn group() -> Result<Fanotify, Error> {
    let flags = InitFlags::FAN_CLASS_CONTENT
        | InitFlags::FAN_CLOEXEC
        | InitFlags::FAN_NONBLOCK
        | InitFlags::FAN_UNLIMITED_QUEUE
        | InitFlags::FAN_UNLIMITED_MARKS
        | InitFlags::FAN_REPORT_TID;
    let opened = EventFFlags::O_RDONLY | EventFFlags::O_NONBLOCK | EventFFlags::O_CLOEXEC;
    let group = Fanotify::init(flags, opened);
    // Only a mark shows whether permission events were built in. Removing one changes nothing.
    let group = group.and_then(|group| {
        let mask = MaskFlags::FAN_OPEN_PERM;
        match group.mark(MarkFlags::FAN_MARK_REMOVE, mask, AT_FDCWD, Some("/")) {
            Err(nix::Error::EINVAL) => Err(nix::Error::EINVAL),
            _ => Ok(group),
        }
    });
    group.map_err(|cause| Error::NoFanotify { cause: cause.into() })
}

pub fn inspect(file: BorrowedFd<'_>) -> io::Result<Statx> {
    let wanted = StatxFlags::BASIC_STATS | StatxFlags::BTIME | StatxFlags::MNT_ID;
    Ok(statx(file, "", AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC, wanted)?)
}

pub fn key_of(stat: &Statx) -> InodeKey {
    (stat.stx_dev_major, stat.stx_dev_minor, stat.stx_ino)
}

pub fn birth_of(stat: &Statx) -> Birth {
    (stat.stx_btime.tv_sec, stat.stx_btime.tv_nsec)
}

pub fn unmark(group: &Fanotify, file: BorrowedFd<'_>) {
    let mask = MaskFlags::FAN_OPEN_PERM | MaskFlags::FAN_EVENT_ON_CHILD | MaskFlags::FAN_ONDIR;
    let _ = group.mark(MarkFlags::FAN_MARK_REMOVE, mask, AT_FDCWD, Some(&*link_to(&file)));
}

impl Marks {
    /// Only ever marks the one inode: no mount, and no file system.
    pub fn add(&mut self, group: &Fanotify, file: BorrowedFd<'_>, mark: Mark) -> io::Result<()> {
        if self.inodes.len() >= MAX_MARKS {
            return Err(io::Error::other(format!("{MAX_MARKS} files are guarded already")));
        }
        let stat = inspect(file)?;
        let (mask, guard) = match mark {
            Mark::File(guard) => (MaskFlags::empty(), Some(guard)),
            Mark::Folder { real, all } => {
                let mut mask = MaskFlags::FAN_EVENT_ON_CHILD;
                mask.set(MaskFlags::FAN_ONDIR, strength(all.as_ref()) == Some(Guarded::All));
                let known = self.folders.entry(real).or_default();
                *known = stronger(known.take(), all);
                (mask, known.clone())
            }
        };
        let mask = mask | MaskFlags::FAN_OPEN_PERM;
        group.mark(MarkFlags::FAN_MARK_ADD, mask, AT_FDCWD, Some(&*link_to(&file)))?;
        let known = self.inodes.remove(&key_of(&stat)).filter(|it| it.0 == birth_of(&stat));
        let guard = stronger(known.and_then(|it| it.1), guard);
        self.inodes.insert(key_of(&stat), (birth_of(&stat), guard));
        Ok(())
    }

    pub fn name(&mut self, real: String, guard: Guard) {
        if self.names.len() < MAX_MARKS {
            self.names.insert(real, guard);
        }
    }

    pub fn has(&self, key: InodeKey) -> bool {
        self.inodes.contains_key(&key)
    }

    pub fn remove(&mut self, key: InodeKey) {
        self.inodes.remove(&key);
    }

    pub fn opening(&self, file: BorrowedFd<'_>, thread: u32) -> Opening {
        let Ok(stat) = inspect(file) else { return Opening::Ordinary };
        let mut opener = Opener::new(thread);
        let real = opener.name_of(link_to(&file)).unwrap_or_default();
        let (folder, name) = real.rsplit_once('/').unwrap_or_default();
        let folder = self.folders.get(if folder.is_empty() { "/" } else { folder });
        let inode = self.inodes.get(&key_of(&stat));

        let by_inode = inode.filter(|it| it.0 == birth_of(&stat)).and_then(|it| it.1.clone());
        let by_folder = folder.and_then(Option::as_ref);
        let by_folder = by_folder.map(|it| Guard { name: absolute(&it.name, name), ..*it });
        let by_name = self.names.get(&real).cloned();
        let guard = stronger(stronger(by_folder, by_inode), by_name);
        // An overlay's copy-up gives a file a new birth, and a folder may be mounted elsewhere.
        // The judge knows such files by what was done to them.
        let is_ordinary = guard.is_none() && folder.is_some() && inode.is_none();
        // An empty file may be a draft, made to be renamed over its guarded neighbour.
        if is_ordinary && (stat.stx_size > 0 || name == LOADER) {
            return if name == LOADER { Opening::Loader } else { Opening::Ordinary };
        }

        opener.study();
        let op = opener.op(FileType::from_raw_mode(stat.stx_mode.into()) == FileType::Directory);
        let reads_freely = is_ordinary || strength(guard.as_ref()) == Some(Guarded::Writes);
        if reads_freely && matches!(op, Op::Read | Op::List) {
            return Opening::Ordinary;
        }
        let path = guard.map_or_else(|| real.clone(), |guard| guard.name);
        let requested = Some(opener.spelled().unwrap_or(real)).filter(|it| *it != path);
        let outcome = Outcome::Attempted;
        Opening::Guarded(FileOp { op, path, requested, outcome, ..FileOp::default() })
    }
}

fn strength(guard: Option<&Guard>) -> Option<Guarded> {
    guard.map(|guard| guard.guarded)
}

/// The second among equals.
fn stronger(first: Option<Guard>, second: Option<Guard>) -> Option<Guard> {
    if strength(first.as_ref()) > strength(second.as_ref()) { first } else { second }
}
