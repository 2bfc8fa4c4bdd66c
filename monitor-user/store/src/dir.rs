//! A folder that is reached through its descriptor, and never through a link inside it.
//!
//! Under sudo the store belongs to the caller, and so to the watched agent, while the writer is
//! root.

use std::{
    fs::{File, Metadata},
    io::{self, Read, Write},
    os::unix::fs::{FileExt, MetadataExt, fchown},
    path::{self, Path, PathBuf},
    sync::Arc,
};

use rustix::{
    fs::{AtFlags, FileType, Mode, OFlags, Stat, mkdirat, openat, renameat, statat, unlinkat},
    io::Errno,
    process::{getegid, geteuid},
};
use tempfile::TempDir;

use crate::{
    Result,
    error::{At, optional},
    lines::Lines,
};

const FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::CLOEXEC);
/// `NONBLOCK`, so that a planted FIFO does not stall the open.
const FILE: OFlags = OFlags::NOFOLLOW.union(OFlags::NONBLOCK).union(OFlags::CLOEXEC);
const PRIVATE: Mode = Mode::RUSR.union(Mode::WUSR);

/// The user who gets the files that root creates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Owner {
    pub uid: u32,
    pub gid: u32,
}

impl Owner {
    pub fn current() -> Self {
        Self { uid: geteuid().as_raw(), gid: getegid().as_raw() }
    }

    fn take(self, file: &File) -> io::Result<()> {
        if self.uid == geteuid().as_raw() {
            return Ok(());
        }
        fchown(file, Some(self.uid), Some(self.gid))
    }
}

/// Writes a file that is private to `owner`, whole or not at all, and not through a link.
pub fn write_private(
    path: &Path,
    owner: Owner,
    write: impl FnOnce(&mut File) -> Result<()>,
) -> Result<()> {
    let path = path::absolute(path).at(path)?;
    let name = path.file_name().and_then(|name| name.to_str());
    let is_special = path.symlink_metadata().is_ok_and(|found| !found.is_file());
    let (Some(folder), Some(name), false) = (path.parent(), name, is_special) else {
        return Err(io::Error::other("not a regular file")).at(&path);
    };
    Dir::open(folder, owner)?.replace_with(name, write)
}

#[derive(Debug)]
pub struct Dir {
    folder: File,
    path: PathBuf,
    owner: Owner,
    /// A temporary folder lasts as long as any folder within it is open.
    temporary: Option<Arc<TempDir>>,
}

impl Dir {
    /// Opens a folder that the user named.
    pub fn open(path: &Path, owner: Owner) -> Result<Self> {
        let folder = rustix::fs::open(path, FOLDER, Mode::empty()).at(path)?.into();
        Ok(Self { folder, path: path.to_owned(), owner, temporary: None })
    }

    pub fn temporary(folder: TempDir) -> Result<Self> {
        let dir = Self::open(folder.path(), Owner::current())?;
        Ok(Self { temporary: Some(Arc::new(folder)), ..dir })
    }

    /// Opens a folder for writing, and makes it for `owner` if it is missing or empty. A folder
    /// that is in use keeps its owner.
    pub fn create(path: &Path, owner: Owner) -> Result<Self> {
        let path = path::absolute(path).at(path)?;
        let mut step = File::open("/").at("/")?;
        let mut walked = PathBuf::new();
        for name in &path {
            walked.push(name);
            step = step_into(&step, name.as_ref(), owner).at(&walked)?;
        }
        let folder = openat(&step, ".", FOLDER, Mode::empty()).at(&path)?.into();
        let mut dir = Self { folder, path, owner, temporary: None };

        let found = dir.folder.metadata().at(&dir.path)?;
        if found.uid() == geteuid().as_raw() && is_closed(&found) && dir.names()?.is_empty() {
            owner.take(&dir.folder).at(&dir.path)?;
        } else if geteuid().is_root() {
            dir.owner = Owner { uid: found.uid(), gid: found.gid() };
        }
        Ok(dir)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A descriptor of its own for the folder, to hold a lock on.
    pub fn reopen(&self) -> Result<File> {
        Ok(self.child(".")?.folder)
    }

    pub fn child(&self, name: &str) -> Result<Self> {
        let path = self.path.join(name);
        let folder = openat(&self.folder, name, FOLDER | OFlags::NOFOLLOW, Mode::empty());
        let temporary = self.temporary.clone();
        Ok(Self { folder: folder.at(&path)?.into(), path, owner: self.owner, temporary })
    }

    pub fn create_child(&self, name: &str) -> Result<Self> {
        match optional(self.child(name)) {
            Ok(Some(child)) if child.is_owners() => return Ok(child),
            Ok(None) => {}
            Err(error) if !self.is_planted(name, true) => return Err(error),
            _ => self.set_aside(name)?,
        }
        mkdirat(&self.folder, name, Mode::RWXU).at(self.path.join(name))?;
        let child = self.child(name)?;
        self.owner.take(&child.folder).at(&child.path)?;
        Ok(child)
    }

    /// The names in the folder, sorted.
    pub fn names(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in rustix::fs::Dir::read_from(&self.folder).at(&self.path)? {
            match entry.at(&self.path)?.file_name().to_string_lossy() {
                name if name == "." || name == ".." => {}
                name => names.push(name.into_owned()),
            }
        }
        names.sort_unstable();
        Ok(names)
    }

    pub fn stat(&self, name: &str) -> Result<Stat> {
        statat(&self.folder, name, AtFlags::SYMLINK_NOFOLLOW).at(self.path.join(name))
    }

    pub fn free_bytes(&self) -> Result<u64> {
        let space = rustix::fs::fstatvfs(&self.folder).at(&self.path)?;
        Ok(space.f_bavail.saturating_mul(space.f_frsize))
    }

    pub fn open_file(&self, name: &str) -> Result<File> {
        self.open_regular(name, OFlags::RDONLY).at(self.path.join(name))
    }

    pub fn read(&self, name: &str) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open_file(name)?.take(1 << 30).read_to_end(&mut bytes).at(self.path.join(name))?;
        Ok(bytes)
    }

    pub fn lines(&self, name: &str) -> Result<Lines> {
        Ok(Lines::new(self.open_file(name)?, self.path.join(name)))
    }

    /// Opens or makes a file of lines, and cuts off a last line that a crash left torn. Anything
    /// else of that name is set aside, so that planting it cannot stop the writer.
    pub fn open_lines(&self, name: &str) -> Result<File> {
        let path = self.path.join(name);
        match optional(self.open_regular(name, OFlags::RDWR | OFlags::APPEND).at(&path)) {
            Ok(Some(file)) if file.metadata().at(&path)?.uid() == self.owner.uid => {
                if file.metadata().at(&path)?.nlink() == 1 {
                    cut_torn_line(&file).at(&path)?;
                    return Ok(file);
                }
                return self.unshare(name, file);
            }
            Ok(None) => {}
            Err(error) if !self.is_planted(name, false) => return Err(error),
            _ => self.set_aside(name)?,
        }
        self.create_file(name)
    }

    /// Appends all of `lines` or nothing.
    pub fn append(&self, name: &str, lines: &[u8]) -> Result<File> {
        let mut file = self.open_lines(name)?;
        let length = file.metadata().at(self.path.join(name))?.len();
        if let Err(error) = file.write_all(lines) {
            // If this fails too, the next append cuts the torn line.
            let _ = file.set_len(length);
            return Err(error).at(self.path.join(name));
        }
        Ok(file)
    }

    /// Readers see the old file or all of the new one.
    pub fn replace(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.replace_with(name, |file| file.write_all(bytes).at(self.path.join(name)))
    }

    pub fn replace_with<T>(
        &self,
        name: &str,
        write: impl FnOnce(&mut File) -> Result<T>,
    ) -> Result<T> {
        let temporary = format!(".{name}.new");
        self.remove(&temporary)?;
        let written = write(&mut self.create_file(&temporary)?)
            .and_then(|value| self.rename(&temporary, name).map(|()| value));
        if written.is_err() {
            self.remove(&temporary)?;
        }
        written
    }

    pub fn rename(&self, from: &str, to: &str) -> Result<()> {
        renameat(&self.folder, from, &self.folder, to).at(self.path.join(to))
    }

    /// A missing file is no error.
    pub fn remove(&self, name: &str) -> Result<()> {
        optional(unlinkat(&self.folder, name, AtFlags::empty()).at(self.path.join(name))).map(drop)
    }

    /// Removes a folder of files.
    pub fn remove_child(&self, name: &str) -> Result<()> {
        let child = self.child(name)?;
        if !child.is_owners() {
            return Err(Errno::PERM).at(&child.path);
        }
        child.names()?.iter().try_for_each(|file| child.remove(file))?;
        unlinkat(&self.folder, name, AtFlags::REMOVEDIR).at(&child.path)
    }

    fn create_file(&self, name: &str) -> Result<File> {
        let path = self.path.join(name);
        let flags = FILE | OFlags::RDWR | OFlags::APPEND | OFlags::CREATE | OFlags::EXCL;
        let file = openat(&self.folder, name, flags, PRIVATE).at(&path)?.into();
        self.owner.take(&file).at(&path)?;
        Ok(file)
    }

    fn open_regular(&self, name: &str, flags: OFlags) -> io::Result<File> {
        let file = File::from(openat(&self.folder, name, FILE | flags, Mode::empty())?);
        if !file.metadata()?.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        Ok(file)
    }

    /// Gives a hard-linked file, as a backup by `cp -l` leaves it, a copy of its own to grow.
    fn unshare(&self, name: &str, mut shared: File) -> Result<File> {
        let path = self.path.join(name);
        self.replace_with(name, |copy| {
            io::copy(&mut shared, copy).at(&path)?;
            cut_torn_line(copy).and_then(|()| copy.try_clone()).at(&path)
        })
    }

    fn is_owners(&self) -> bool {
        self.folder.metadata().is_ok_and(|found| found.uid() == self.owner.uid)
    }

    fn is_planted(&self, name: &str, folder: bool) -> bool {
        let wanted = if folder { FileType::Directory } else { FileType::RegularFile };
        self.stat(name).is_ok_and(|found| FileType::from_raw_mode(found.st_mode) != wanted)
    }

    fn set_aside(&self, name: &str) -> Result<()> {
        self.rename(name, &format!(".{name}.refused-{}", jiff::Timestamp::now().as_nanosecond()))
    }
}

/// Takes one step along a path. A link is followed only if nobody but the writer can have made it,
/// or if it leads to a folder of the owner's.
fn step_into(parent: &File, name: &Path, owner: Owner) -> io::Result<File> {
    let open = |flags| openat(parent, name, FOLDER | flags, Mode::empty()).map(File::from);
    match open(OFlags::PATH | OFlags::NOFOLLOW) {
        Err(Errno::NOENT) => {
            match mkdirat(parent, name, Mode::RWXU) {
                Err(Errno::EXIST) => {}
                other => other?,
            }
            let made = open(OFlags::NOFOLLOW)?;
            owner.take(&made)?;
            Ok(made)
        }
        Err(Errno::NOTDIR | Errno::LOOP) => {
            let (target, parent) = (open(OFlags::PATH)?, parent.metadata()?);
            let trusted = !geteuid().is_root() || (parent.uid() == 0 && is_closed(&parent));
            if !trusted && target.metadata()?.uid() != owner.uid {
                return Err(io::Error::other("a link to another user's folder is not followed"));
            }
            Ok(target)
        }
        other => Ok(other?),
    }
}

/// Whether only its owner can write there.
fn is_closed(folder: &Metadata) -> bool {
    folder.mode() & 0o022 == 0
}

fn cut_torn_line(file: &File) -> io::Result<()> {
    let length = file.metadata()?.len();
    let mut end = length;
    let mut block = [0; 4096];
    while end > 0 {
        let start = end.saturating_sub(block.len() as u64);
        let block = &mut block[..(end - start) as usize];
        file.read_exact_at(block, start)?;
        if let Some(newline) = memchr::memrchr(b'\n', block) {
            end = start + newline as u64 + 1;
            break;
        }
        end = start;
    }
    if end < length { file.set_len(end) } else { Ok(()) }
}
