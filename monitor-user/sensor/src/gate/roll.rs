//! Whether a process is watched, by the probes' own table.

use std::{
    fs, io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::fs::MetadataExt,
    },
    sync::Arc,
};

use aya::maps::{IterableMap, Map, MapData};
use whoasked_events::Process;
use whoasked_record::ProcessId;

use crate::{
    Sensor, procfs,
    programs::{Shared, Table},
};

const INITIAL_PID_NAMESPACE: u64 = 0xefff_fffc;
/// In the flags of a task that has begun to exit.
const EXITING: u64 = 4;

#[derive(Clone)]
pub struct Roll {
    table: Arc<Table<u32, Shared<Process>>>,
    /// The table's keys are the pids that we see.
    shares_pids: bool,
}

impl Roll {
    /// Whether the process with this pid is alive, and watched by no `whoasked run` and not by us.
    pub fn is_stranger(&self, pid: u32) -> bool {
        let read = |name| fs::read(format!("/proc/{pid}/{name}")).unwrap_or_default();
        let read = |name| String::from_utf8_lossy(&read(name)).into_owned();
        // In this order, since a process leaves the table as it exits.
        self.find(pid).is_none()
            && !crate::cgroup::is_of_a_run(procfs::cgroup(&read("cgroup")).unwrap_or_default())
            && procfs::stat_field(&read("stat"), 9).is_some_and(|flags| flags & EXITING == 0)
    }

    pub(super) fn of(sensor: &Sensor) -> io::Result<Self> {
        Self::from_descriptor(sensor.processes.map().fd().as_fd().try_clone_to_owned()?)
    }

    pub(super) fn from_descriptor(table: OwnedFd) -> io::Result<Self> {
        let table = MapData::from_fd(table).and_then(|it| Map::HashMap(it).try_into());
        let shares_pids = fs::metadata("/proc/self/ns/pid")?.ino() == INITIAL_PID_NAMESPACE;
        Ok(Self { table: Arc::new(table.map_err(io::Error::other)?), shares_pids })
    }

    pub(super) fn descriptor(&self) -> std::os::fd::BorrowedFd<'_> {
        IterableMap::map(&*self.table).fd().as_fd()
    }

    pub(super) fn get(&self, id: ProcessId) -> Option<Process> {
        self.table.get(&id.pid(), 0).ok().map(|it| it.0).filter(|it| it.id == id.0)
    }

    pub(super) fn of_thread(&self, thread: u32) -> Option<Process> {
        self.find(thread).or_else(|| {
            let status = fs::read(format!("/proc/{thread}/status")).ok()?;
            let status = String::from_utf8_lossy(&status);
            let pid =
                status.lines().find_map(|it| it.strip_prefix("Tgid:"))?.trim().parse().ok()?;
            self.find(Some(pid).filter(|pid| *pid != thread)?)
        })
    }

    fn find(&self, pid: u32) -> Option<Process> {
        if self.shares_pids {
            return self.table.get(&pid, 0).ok().map(|it| it.0);
        }
        self.table.iter().flatten().map(|(_, it)| it.0).find(|it| it.pid == pid && pid != 0)
    }
}
