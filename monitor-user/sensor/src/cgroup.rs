//! The cgroups that name a scope.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use crate::{Error, procfs, sensor::boot_nanos};

const PREFIX: &str = "whoasked-";
const ABANDONED_NANOS: u64 = 600_000_000_000;

/// A cgroup v2 made for one command, and removed when dropped.
#[derive(Debug)]
pub struct Cgroup {
    path: PathBuf,
}

impl Cgroup {
    /// Below the monitor's own cgroup, so that the limits on that still hold.
    pub fn create() -> Result<Self, Error> {
        let parent = own()?;
        sweep(&parent);
        let path = parent.join(format!("{PREFIX}{}-{}", std::process::id(), boot_nanos()));
        match fs::create_dir(&path) {
            Ok(()) => Ok(Self { path }),
            Err(cause) => Err(Error::Cgroup { path, cause }),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writing `0` to it moves the writer into the cgroup.
    pub(crate) fn door(&self) -> io::Result<File> {
        File::options().write(true).open(self.path.join("cgroup.procs"))
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        // Processes that outlive the watch go back to where they would have been.
        let members = fs::read_to_string(self.path.join("cgroup.procs")).unwrap_or_default();
        for pid in members.lines() {
            let _ = fs::write(self.path.join("../cgroup.procs"), pid);
        }
        let _ = fs::remove_dir(&self.path);
    }
}

/// Removes the cgroups of monitors that were killed. The kernel refuses while one has processes,
/// and a young one may be about to get its first.
fn sweep(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let made = entry.file_name().to_str().and_then(made_at);
        if made.is_some_and(|made| boot_nanos().saturating_sub(made) > ABANDONED_NANOS) {
            let _ = fs::remove_dir(entry.path());
        }
    }
}

/// Whether this path in the hierarchy lies in a cgroup that some monitor made for a command.
pub fn is_of_a_run(path: &str) -> bool {
    path.split('/').any(|name| made_at(name).is_some())
}

fn made_at(name: &str) -> Option<u64> {
    name.strip_prefix(PREFIX)?.split_once('-')?.1.parse().ok()
}

/// A cgroup's folder, and its id.
pub fn open(path: &Path) -> Result<(File, u64), Error> {
    let opened = File::open(path).and_then(|folder| Ok((folder.metadata()?.ino(), folder)));
    let (id, folder) = opened.map_err(|cause| Error::Cgroup { path: path.into(), cause })?;
    if !rustix::fs::fstatfs(&folder).is_ok_and(|it| it.f_type == libc::CGROUP2_SUPER_MAGIC) {
        return Err(Error::NotCgroup { path: path.into() });
    }
    Ok((folder, id))
}

/// The folder of this process's cgroup.
pub fn own() -> Result<PathBuf, Error> {
    of("self")
}

/// The folder of the cgroup of the process with this name in `/proc`.
pub fn of(process: &str) -> Result<PathBuf, Error> {
    let memberships = fs::read_to_string(format!("/proc/{process}/cgroup"))
        .map_err(|_| Error::NoProcess { pid: process.into() })?;
    let own = procfs::cgroup(&memberships).unwrap_or("/");
    let mounts = fs::read_to_string("/proc/self/mountinfo")?;
    procfs::mounts(&mounts)
        .filter(|mount| mount.file_system == "cgroup2")
        .filter_map(|mount| {
            Some(Path::new(mount.point).join(Path::new(own).strip_prefix(mount.root).ok()?))
        })
        .find(|folder| folder.join("cgroup.procs").exists())
        .ok_or(Error::NoCgroups)
}
