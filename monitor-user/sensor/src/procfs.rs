//! A watched process's folder in `/proc`.

use std::{
    fs::File,
    io::{self, Read},
    os::fd::OwnedFd,
};

use rustix::fs::{Dir, Mode, OFlags, open, openat, readlinkat};
use whoasked_events::process_id;
use whoasked_record::ProcessId;

pub const NANOS_PER_TICK: u64 = 10_000_000;

/// Stays that one process's folder, even if its pid is used again.
pub struct ProcessFolder(OwnedFd);

impl ProcessFolder {
    /// Fails if `pid` now belongs to another process, which may not be ours to look at.
    pub fn open(pid: u32, process: ProcessId) -> io::Result<Self> {
        let folder =
            Self(open(format!("/proc/{pid}"), OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?);
        let start = stat_field(&folder.read("stat")?, 22).map(|ticks| ticks * NANOS_PER_TICK);
        if start.map(|start| process_id(start, process.pid())) != Some(process.0) {
            return Err(io::ErrorKind::NotFound.into());
        }
        Ok(folder)
    }

    pub fn file(&self, name: &str, flags: OFlags) -> io::Result<File> {
        Ok(openat(&self.0, name, flags | OFlags::CLOEXEC, Mode::empty())?.into())
    }

    pub fn link(&self, name: &str) -> io::Result<String> {
        Ok(readlinkat(&self.0, name, [])?.to_string_lossy().into_owned())
    }

    /// The inode numbers of its open sockets.
    pub fn sockets(&self) -> Vec<u64> {
        let folder = self.file("fd", OFlags::RDONLY).ok().and_then(|it| Dir::new(it).ok());
        let inodes = folder.into_iter().flatten().flatten().filter_map(|entry| {
            let target = self.link(&format!("fd/{}", entry.file_name().to_str().ok()?)).ok()?;
            target.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
        });
        inodes.collect()
    }

    pub fn read(&self, name: &str) -> io::Result<String> {
        let mut bytes = Vec::new();
        self.file(name, OFlags::RDONLY)?.read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// A number in `stat`, by its place in proc(5). The name before it may hold anything.
pub fn stat_field(stat: &str, place: usize) -> Option<u64> {
    stat.rsplit(')').next()?.split_whitespace().nth(place - 3)?.parse().ok()
}

/// The path in the v2 hierarchy, from the text of `cgroup`.
pub fn cgroup(memberships: &str) -> Option<&str> {
    memberships.lines().find_map(|line| line.strip_prefix("0::"))
}

/// A line of `mountinfo`.
pub struct Mount<'a> {
    pub id: u64,
    /// The kernel's own number for the file system, which `stat` does not always give.
    pub device: u32,
    pub root: &'a str,
    pub point: &'a str,
    pub file_system: &'a str,
}

/// As the kernel packs it.
pub fn device(major: u32, minor: u32) -> u32 {
    major << 20 | minor
}

pub fn mounts(mountinfo: &str) -> impl Iterator<Item = Mount<'_>> {
    mountinfo.lines().filter_map(|line| {
        let mut fields = line.split(' ');
        let id = fields.next()?.parse().ok()?;
        let (major, minor) = fields.nth(1)?.split_once(':')?;
        let device = device(major.parse().ok()?, minor.parse().ok()?);
        let (root, point) = (fields.next()?, fields.next()?);
        let file_system = fields.skip_while(|field| *field != "-").nth(1)?;
        Some(Mount { id, device, root, point, file_system })
    })
}

/// A line of `maps` for code from a file.
pub struct Code<'a> {
    /// Its name in `map_files`.
    pub range: String,
    pub device: &'a str,
    pub inode: u64,
    pub name: &'a str,
}

pub fn code(maps: &str) -> impl Iterator<Item = Code<'_>> {
    maps.lines().filter_map(|line| {
        let mut fields = line.splitn(6, ' ');
        let (start, end) = fields.next()?.split_once('-')?;
        fields.next().filter(|permissions| permissions.contains('x'))?;
        let device = fields.nth(1)?;
        let inode = fields.next()?.parse().ok().filter(|inode| *inode != 0)?;
        let range = format!("{}-{}", start.trim_start_matches('0'), end.trim_start_matches('0'));
        Some(Code { range, device, inode, name: fields.next()?.trim_start() })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_code_from_files_is_listed_under_its_name_in_map_files() {
        let maps = "00400000-00452000 r-xp 00000000 08:02 173521      /opt/my agent\n\
                    00651000-00652000 rw-p 00051000 08:02 173521      /opt/my agent\n\
                    7ffc1000-7ffc3000 r-xp 00000000 00:00 0           [vdso]\n";
        let found: Vec<_> = code(maps).map(|it| (it.range, it.inode, it.name)).collect();
        assert_eq!(found, [("400000-452000".into(), 173_521, "/opt/my agent")]);
    }

    #[test]
    fn a_mount_is_read_past_its_optional_fields() {
        let line = "36 35 98:1 /a /sys/fs/cgroup rw shared:4 master:1 - cgroup2 none rw";
        let mount = mounts(line).next().unwrap();
        assert_eq!((mount.id, mount.device), (36, 98 << 20 | 1));
        assert_eq!(
            (mount.root, mount.point, mount.file_system),
            ("/a", "/sys/fs/cgroup", "cgroup2")
        );
    }
}
