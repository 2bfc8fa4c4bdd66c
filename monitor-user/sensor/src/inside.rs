//! Looks at a sandbox's files, never outside its root, and never waiting long for them.

use std::{
    fs::{self, File},
    io::{self, Read},
    os::{
        fd::AsRawFd,
        unix::fs::{MetadataExt, OpenOptionsExt},
    },
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use rustix::fs::{
    AtFlags, FileType, Mode, OFlags, ResolveFlags, Statx, StatxFlags, openat2, statx,
};
use whoasked_record::{Identity, Inode, path::absolute};

use crate::procfs::{self, ProcessFolder};

const MAX_TEXT_BYTES: u64 = 256 << 10;
const MAX_FILES_PER_STORE: usize = 128;

/// One process's view of the file system.
pub struct View {
    folder: ProcessFolder,
    root: File,
}

impl View {
    pub fn of(folder: ProcessFolder) -> io::Result<Self> {
        Ok(Self { root: folder.file("root", OFlags::PATH)?, folder })
    }

    /// Whether the kernel's caches alone show that `path` has no symlink in it. `None` if they
    /// show that nothing is there.
    pub fn is_direct(&self, path: &str) -> Option<bool> {
        match self.locate(path, ResolveFlags::NO_SYMLINKS | ResolveFlags::CACHED) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            located => Some(located.is_ok()),
        }
    }

    /// Where `path` leads, by the name that the process would give it.
    pub fn real_path(&self, path: &str) -> Option<String> {
        self.name_of(&self.locate(path, ResolveFlags::empty()).ok()?)
    }

    /// The text of the file at `path`, if that is still the file with this inode number.
    pub fn text(&self, path: &str, inode: u64) -> Option<String> {
        let located = self.locate(path, ResolveFlags::empty()).ok()?;
        located.metadata().ok().filter(|it| it.is_file() && it.ino() == inode)?;
        let mut bytes = Vec::new();
        reopen(&located).ok()?.take(MAX_TEXT_BYTES).read_to_end(&mut bytes).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// What each of `stores`, and the first files below it, really are.
    pub fn identities(&self, stores: Vec<String>) -> Vec<Identity> {
        let mountinfo = self.folder.read("mountinfo").unwrap_or_default();
        let devices: foldhash::HashMap<_, _> =
            procfs::mounts(&mountinfo).map(|mount| (mount.id, mount.device)).collect();
        let mut identities = Vec::new();
        for store in stores {
            let mut paths = vec![store];
            let mut next = 0;
            while let Some(path) = paths.get(next).cloned() {
                next += 1;
                let Ok(file) = self.locate(&path, ResolveFlags::empty()) else { continue };
                let wanted =
                    StatxFlags::TYPE | StatxFlags::INO | StatxFlags::NLINK | StatxFlags::MNT_ID;
                let Ok(stat) = statx(&file, "", AtFlags::EMPTY_PATH, wanted) else { continue };
                let real_path = self.name_of(&file).filter(|real| *real != path);
                let inode = match FileType::from_raw_mode(stat.stx_mode.into()) {
                    FileType::RegularFile => unique_inode(&stat, &devices),
                    FileType::Directory => {
                        let room = MAX_FILES_PER_STORE.saturating_sub(paths.len());
                        paths.extend(names_in(&file).take(room).map(|name| absolute(&path, &name)));
                        None
                    }
                    // A link to /dev/null does not make /dev/null a store.
                    _ => continue,
                };
                if inode.is_some() || real_path.is_some() {
                    identities.push(Identity { path, inode: inode.unwrap_or_default(), real_path });
                }
            }
        }
        identities
    }

    pub fn locate(&self, path: &str, rules: ResolveFlags) -> io::Result<File> {
        let rules = rules | ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS;
        Ok(openat2(&self.root, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), rules)?.into())
    }

    pub fn name_of(&self, file: &File) -> Option<String> {
        let (root, path) = (fs::read_link(link_to(&self.root)), fs::read_link(link_to(file)));
        Some(absolute("/", &path.ok()?.strip_prefix(root.ok()?).ok()?.to_string_lossy()))
    }
}

/// The probes see a mount's device. Layers of an overlay and btrfs subvolumes share that and
/// repeat each other's inode numbers, so there only a file that has another name is worth the risk.
fn unique_inode(stat: &Statx, devices: &foldhash::HashMap<u64, u32>) -> Option<Inode> {
    let device = *devices.get(&stat.stx_mnt_id)?;
    let is_unique = device == procfs::device(stat.stx_dev_major, stat.stx_dev_minor);
    (is_unique || stat.stx_nlink > 1).then_some(Inode(device, stat.stx_ino))
}

/// Opens for reading a file that was only located so far.
pub fn reopen(located: &File) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_NONBLOCK).open(link_to(located))
}

pub fn link_to(file: &impl AsRawFd) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

fn names_in(folder: &File) -> impl Iterator<Item = String> + use<> {
    let entries = fs::read_dir(link_to(folder)).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok())
}

/// Runs look-ups one at a time, on a thread that can be left behind: a sandbox can mount a file
/// system that never answers.
#[derive(Default)]
pub struct Errands {
    /// Shared with an errand for as long as that runs.
    running: Arc<()>,
    overdue: bool,
}

impl Errands {
    pub fn is_stuck(&self) -> bool {
        self.overdue && Arc::strong_count(&self.running) > 1
    }

    /// `None` if the errand takes too long, or an earlier one has still not returned.
    pub fn run<T: Send + 'static>(
        &mut self,
        patience: Duration,
        errand: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        if self.is_stuck() {
            return None;
        }
        let (sender, receiver) = mpsc::channel();
        let running = Arc::clone(&self.running);
        let work = move || {
            let _ = sender.send(errand());
            drop(running);
        };
        thread::Builder::new().name("errand".into()).spawn(work).ok()?;
        let result = receiver.recv_timeout(patience).ok();
        self.overdue = result.is_none();
        result
    }
}
