//! Which processes are watched. A process enters by a watched cgroup or a watched parent, and
//! stays until it ends, wherever it moves.

use aya_ebpf::{
    bindings::BPF_F_NO_PREALLOC,
    helpers::{bpf_get_current_pid_tgid, generated::bpf_get_current_ancestor_cgroup_id},
    macros::map,
    maps::{Array, HashMap},
};
use whoasked_events::{Header, MAX_PROCESSES, MAX_SANDBOXES, Process, Sandbox, process_id};

use crate::kernel::{Entry, PID_NAMESPACE, add, field, now, offset, read, task};

/// By cgroup id, the sandbox that it and the cgroups below it belong to.
#[map]
static CGROUPS: HashMap<u64, u32> = HashMap::with_max_entries(MAX_SANDBOXES, 0);

/// By pid in the initial namespace.
#[map]
pub static PROCESSES: HashMap<u32, Process> = HashMap::with_max_entries(1 << 17, BPF_F_NO_PREALLOC);

#[map]
static SANDBOXES: Array<Sandbox> = Array::with_max_entries(MAX_SANDBOXES, 0);

const MAX_CGROUP_DEPTH: i32 = 16;
const MAX_PID_NAMESPACE_DEPTH: u64 = 8;

/// The image of a process that has come from outside, until its exec is counted.
pub const ENTERING: u32 = 0;
/// The image of any other new process.
const INHERITED: u32 = 2;

/// Enough generations for a launcher, a sandbox helper and two shells.
pub const FULL_FAVOUR: u32 = 7;

#[inline(always)]
pub fn current_pid() -> u32 {
    (bpf_get_current_pid_tgid() >> 32) as u32
}

/// The scope check.
#[inline(always)]
pub fn watched() -> Option<&'static mut Process> {
    PROCESSES.get_ptr_mut(current_pid()).entry()
}

/// Starts to watch the current process if its cgroup is watched.
#[inline(always)]
pub fn admit() -> Option<&'static mut Process> {
    let sandbox = (1..=MAX_CGROUP_DEPTH)
        // SAFETY: the helper has no preconditions.
        .map(|level| unsafe { bpf_get_current_ancestor_cgroup_id(level) })
        .take_while(|cgroup| *cgroup != 0)
        .find_map(|cgroup| CGROUPS.get_ptr_mut(cgroup).entry())?;
    let process = Process {
        favour: FULL_FAVOUR,
        image: ENTERING,
        ..describe(field!(task(), task_leader), *sandbox)
    };
    enter(current_pid(), &process)?;
    watched()
}

/// Starts to watch a process, unless its sandbox or the machine has too many.
#[inline(always)]
pub fn enter(pid: u32, process: &Process) -> Option<()> {
    let sandbox = sandbox(process.sandbox)?;
    if sandbox.processes >= MAX_PROCESSES || PROCESSES.insert(pid, process, 0).is_err() {
        sandbox.shed += 1;
        return None;
    }
    add(&mut sandbox.processes, 1);
    Some(())
}

#[inline(always)]
pub fn describe(leader: u64, sandbox: u32) -> Process {
    let id = process_id(field!(leader, task_start), field!(leader, task_tgid));
    Process { id, sandbox, pid: pid_for_monitor(leader), image: INHERITED, ..Process::default() }
}

#[inline(never)]
pub fn pid_for_monitor(leader: u64) -> u32 {
    let pid: u64 = field!(leader, task_thread_pid);
    let deepest: u32 = field!(pid, pid_level);
    for level in 0..MAX_PID_NAMESPACE_DEPTH {
        let [number, namespace]: [u64; 2] = read(pid + offset!(pid_numbers) + level * 16);
        let inode: u32 = field!(namespace, pid_namespace_inode);
        if level <= deepest.into() && inode == PID_NAMESPACE.load() {
            return number as u32;
        }
    }
    0
}

#[inline(always)]
pub fn header(kind: u32, process: &Process) -> Header {
    let Process { id, sandbox, pid, image, .. } = *process;
    Header { kind, sandbox, process: id, time: now(), pid, image }
}

#[inline(always)]
pub fn sandbox(number: u32) -> Option<&'static mut Sandbox> {
    SANDBOXES.get_ptr_mut(number).entry()
}

/// Processors may race here, so the count is a lower bound that always moves.
#[inline(always)]
pub fn count_shed(number: u32) {
    if let Some(sandbox) = sandbox(number) {
        sandbox.shed += 1;
    }
}
