//! Keeps the table by which the kernel refuses renames, links and deletes, where BPF LSM loads.

use std::{
    hash::{BuildHasher, RandomState},
    time::{Duration, Instant},
};

use aya::{
    Btf, Endianness,
    programs::{CgroupAttachMode, CgroupSockAddr, Lsm},
};
use foldhash::HashMap;
use rustix::fs::{MemfdFlags, memfd_create};
use whoasked_events::gate::{self, ANYONE, ANYTHING, GUARDED};
use whoasked_record::{ProcessId, path::is_within};

use crate::{
    Error, btf, cgroup,
    inside::link_to,
    procfs,
    programs::{Programs, Table},
};

/// Each program has the name of its hook.
const HOOKS: [&str; 6] =
    ["path_unlink", "path_rmdir", "path_symlink", "path_link", "path_rename", "path_truncate"];
/// How long a permit lasts that is not a process's own.
const PERMIT: Duration = Duration::from_secs(300);

pub struct Names {
    table: Table<u64, u64>,
    salts: RandomState,
    wards: HashMap<u32, Guards>,
    held_by: HashMap<ProcessId, Vec<u64>>,
    expiries: HashMap<u64, Instant>,
}

/// What a survey found.
#[derive(Clone, Default)]
pub struct Guards {
    pub entries: HashMap<u64, u64>,
    /// The key of each folder that has guarded entries, under each of its paths.
    pub folders: Vec<(String, u64)>,
}

impl Names {
    pub(super) fn new(programs: &mut Programs) -> Self {
        let (salts, wards, held_by, expiries) = Default::default();
        Self { table: programs.take_map("GATE"), salts, wards, held_by, expiries }
    }

    pub(super) fn attach(&mut self, programs: &mut Programs) -> Result<(), Error> {
        let types = Btf::parse(&btf::read()?, Endianness::default());
        let types = types.map_err(|cause| Error::NoBtf { cause: cause.to_string() })?;
        for hook in HOOKS {
            let program: &mut Lsm = programs.get(hook);
            let attached = program.load(hook, &types).and_then(|()| program.attach());
            attached.map_err(Error::refused("LSM programs"))?;
        }
        self.table.insert(gate::TRIAL, 0, 0).map_err(Error::refused("a key"))?;
        let file = memfd_create("trial", MemfdFlags::CLOEXEC).map_err(std::io::Error::from)?;
        let _ = nix::unistd::truncate(&*link_to(&file), 0);
        let has_run = self.table.get(&gate::TRIAL, 0).is_ok_and(|it| it != 0);
        let _ = self.table.remove(&gate::TRIAL);
        let cause = "`bpf` is not in its `lsm=` list".into();
        has_run.then_some(()).ok_or(Error::Refused { what: "LSM programs", cause })
    }

    /// At the top of each hierarchy in sight, since root can leave the cgroup that it is given.
    pub(super) fn close_port(&mut self, programs: &mut Programs, port: u16) -> Result<(), Error> {
        self.table.insert(gate::PORT, u64::from(port), 0).map_err(Error::refused("a key"))?;
        let mounts = std::fs::read_to_string("/proc/self/mountinfo")?;
        let tops = procfs::mounts(&mounts).filter(|mount| mount.file_system == "cgroup2");
        let tops = tops.filter_map(|mount| cgroup::open(mount.point.as_ref()).ok());
        let tops: HashMap<_, _> = tops.map(|(folder, id)| (id, folder)).collect();
        for name in ["connect4", "connect6"] {
            let program: &mut CgroupSockAddr = programs.get(name);
            program.load().map_err(Error::refused("a cgroup program"))?;
            for top in tops.values() {
                let attached = program.attach(top, CgroupAttachMode::Single);
                attached.map_err(Error::refused("a cgroup program"))?;
            }
        }
        Ok(())
    }

    /// Returns the sandbox's salt.
    pub(super) fn admit(&mut self, sandbox: u32) -> u64 {
        self.wards.entry(sandbox).or_default();
        self.salts.hash_one(sandbox)
    }

    /// Until then, nothing in the sandbox is refused.
    pub fn enforce(&mut self, sandbox: u32) {
        let _ = self.table.insert(gate::sandbox(sandbox), self.salts.hash_one(sandbox), 0);
    }

    pub(super) fn release(&mut self, sandbox: u32) {
        let _ = self.table.remove(&gate::sandbox(sandbox));
        self.replace(sandbox, Guards::default());
        self.wards.remove(&sandbox);
    }

    /// Returns whether there was room for all.
    pub(super) fn replace(&mut self, sandbox: u32, guards: Guards) -> bool {
        let Some(known) = self.wards.get_mut(&sandbox) else { return true };
        for key in known.entries.keys().filter(|key| !guards.entries.contains_key(key)) {
            let _ = self.table.remove(key);
        }
        let new = guards.entries.iter().filter(|(key, it)| known.entries.get(key) != Some(it));
        let failures = new.filter(|(key, it)| self.table.insert(*key, *it, 0).is_err()).count();
        *known = guards;
        failures == 0
    }

    /// Lets the process change this path for as long as it runs its program, and with
    /// `takes_folder` its neighbours in a store too.
    pub fn permit_process(&mut self, sandbox: u32, id: ProcessId, path: &str, takes_folder: bool) {
        for (folder, entry) in self.keys(sandbox, path) {
            let is_store = self.wards[&sandbox].entries.get(&folder) == Some(&GUARDED);
            self.grant(id, if takes_folder && is_store { folder } else { entry });
        }
    }

    pub fn exempt(&mut self, process: ProcessId) {
        self.grant(process, ANYTHING);
    }

    pub fn forget(&mut self, process: ProcessId) {
        for key in self.held_by.remove(&process).unwrap_or_default() {
            let _ = self.table.remove(&key);
        }
    }

    /// Lets the sandbox change this path for a while, and with `takes_tree` all that is below it.
    pub fn permit(&mut self, sandbox: u32, path: &str, takes_tree: bool) {
        let folders = self.wards.get(&sandbox).into_iter().flat_map(|ward| &ward.folders);
        let below = folders.filter(|(name, _)| takes_tree && is_within(name, path)).map(|it| it.1);
        let entries = self.keys(sandbox, path).into_iter().map(|(_, entry)| entry);
        for key in below.chain(entries).map(|it| gate::permit(ANYONE, it)).collect::<Vec<_>>() {
            let _ = self.table.insert(key, 1, 0);
            self.expiries.insert(key, Instant::now() + PERMIT);
        }
    }

    pub(super) fn expire(&mut self) {
        for (key, _) in self.expiries.extract_if(|_, expiry| *expiry <= Instant::now()) {
            let _ = self.table.remove(&key);
        }
    }

    fn grant(&mut self, process: ProcessId, what: u64) {
        let (key, held) = (gate::permit(process.0, what), self.held_by.entry(process).or_default());
        if !held.contains(&key) && self.table.insert(key, 1, 0).is_ok() {
            held.push(key);
        }
    }

    /// Of its folder and its entry, in each container that has the path.
    fn keys(&self, sandbox: u32, path: &str) -> Vec<(u64, u64)> {
        let (parent, name) = path.rsplit_once('/').unwrap_or_default();
        let folders = self.wards.get(&sandbox).into_iter().flat_map(|ward| &ward.folders);
        let folders = folders.filter(|(path, _)| path.trim_end_matches('/') == parent);
        folders.map(|(_, folder)| (*folder, gate::entry(*folder, name))).collect()
    }
}
