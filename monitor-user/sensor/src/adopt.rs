//! Brings processes that already run into a sandbox, and describes them from `/proc`.

use std::{
    fs,
    io::{self, Read},
    os::unix::fs::MetadataExt,
    path::Path,
};

use foldhash::HashMap;
use rustix::fs::{OFlags, major, minor};
use whoasked_events::{Header, Process};
use whoasked_record::{Exec, Inode, ProcessId};

use crate::{
    Error, paths,
    procfs::{self, ProcessFolder},
    programs::{Programs, Shared, Table},
    sensor::boot_nanos,
};

/// The size of the kernel's table.
const AT_ONCE: usize = 1 << 12;
/// A process that is not yet watched can fork while the others are being adopted.
const ROUNDS: usize = 4;

pub struct Adopter {
    pub adopting: Table<u32, Shared<Process>>,
    /// By inode, the sockets that were open before.
    pub older_sockets: Table<u64, u8>,
}

pub struct Adopted {
    pub header: Header,
    /// If that is being adopted too.
    pub parent: Option<ProcessId>,
    pub exec: Exec,
    pub has_sockets: bool,
}

impl Adopter {
    /// Parents come before their children.
    pub fn adopt(
        &mut self,
        programs: &mut Programs,
        sandbox: u32,
        members: impl Fn() -> Vec<u32>,
    ) -> Result<Vec<Adopted>, Error> {
        let mut found = Vec::new();
        for _ in 0..ROUNDS {
            let before = found.len();
            for pids in members().chunks(AT_ONCE) {
                found.extend(self.enrol(programs, sandbox, pids)?);
            }
            if found.len() == before {
                break;
            }
        }
        // An id starts with the time.
        found.sort_by_key(|process| process.id);
        let ids: HashMap<_, _> = found.iter().map(|it| (it.pid, ProcessId(it.id))).collect();
        Ok(found.iter().map(|process| self.describe(process, &ids)).collect())
    }

    /// Returns those that were not watched before.
    fn enrol(
        &mut self,
        programs: &mut Programs,
        sandbox: u32,
        pids: &[u32],
    ) -> Result<Vec<Process>, Error> {
        for pid in pids {
            let asked = Shared(Process { sandbox, ..Process::default() });
            self.adopting.insert(pid, asked, 0).map_err(Error::refused("a process"))?;
        }
        programs.iterate_tasks()?.read_to_end(&mut Vec::new())?;
        let answers = pids.iter().filter_map(|pid| {
            let answer = self.adopting.get(pid, 0).ok();
            let _ = self.adopting.remove(pid);
            answer.map(|Shared(process)| process).filter(|process| process.id != 0)
        });
        Ok(answers.collect())
    }

    fn describe(&mut self, process: &Process, ids: &HashMap<u32, ProcessId>) -> Adopted {
        let Process { id, sandbox, pid, image, .. } = *process;
        let header = Header { kind: 0, sandbox, process: id, time: boot_nanos(), pid, image };
        let folder = ProcessFolder::open(pid, ProcessId(id)).ok();
        let exec = folder.as_ref().and_then(|folder| running_program(folder).ok());
        let sockets = folder.as_ref().map(ProcessFolder::sockets).unwrap_or_default();
        for inode in &sockets {
            let _ = self.older_sockets.insert(inode, 1, 0);
        }
        Adopted {
            header,
            parent: parent_of(pid).and_then(|parent| ids.get(&parent).copied()),
            exec: Exec { process: ProcessId(id), ..exec.unwrap_or_default() },
            has_sockets: !sockets.is_empty(),
        }
    }
}

fn running_program(folder: &ProcessFolder) -> io::Result<Exec> {
    let executable = folder.file("exe", OFlags::PATH)?.metadata()?;
    let device = procfs::device(major(executable.dev()), minor(executable.dev()));
    let status = folder.read("status")?;
    let uid = status.lines().find_map(|line| line.strip_prefix("Uid:")?.split_whitespace().next());
    Ok(Exec {
        executable: folder.link("exe")?,
        inode: Inode(device, executable.ino()),
        argv: folder.read("cmdline")?.split_terminator('\0').map(String::from).collect(),
        cwd: folder.link("cwd")?,
        uid: uid.and_then(|uid| uid.parse().ok()).unwrap_or_default(),
        env: paths::kept_variables(folder.read("environ")?.as_bytes()),
        cgroup: procfs::cgroup(&folder.read("cgroup")?).map(String::from),
        ..Exec::default()
    })
}

/// The processes in a cgroup and in those below it.
pub fn in_cgroup(folder: &Path) -> Vec<u32> {
    let listed = fs::read_to_string(folder.join("cgroup.procs")).unwrap_or_default();
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let below = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let own = listed.lines().filter_map(|pid| pid.parse().ok()).filter(is_another);
    own.chain(below.flat_map(|entry| in_cgroup(&entry.path()))).collect()
}

/// A process and its descendants.
pub fn family(root: u32) -> Vec<u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let mut children: HashMap<u32, Vec<u32>> = HashMap::default();
    for pid in entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()) {
        children.entry(parent_of(pid).unwrap_or(0)).or_default().push(pid);
    }
    let (mut family, mut next) = (vec![root], 0);
    while let Some(pid) = family.get(next) {
        family.extend(children.remove(pid).unwrap_or_default());
        next += 1;
    }
    family.retain(is_another);
    family
}

/// A monitor that watched itself would feed on its own events. Pid 0 is one that it cannot see.
fn is_another(pid: &u32) -> bool {
    *pid != 0 && *pid != std::process::id()
}

fn parent_of(pid: u32) -> Option<u32> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    procfs::stat_field(&String::from_utf8_lossy(&stat), 4)?.try_into().ok()
}
