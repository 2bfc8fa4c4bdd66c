//! Run by the monitor over the kernel's tasks, to watch processes that were there before it. From
//! inside a pid namespace it cannot know the pids that the other probes go by.

use aya_ebpf::{macros::map, maps::HashMap};
use whoasked_events::Process;

use crate::{
    kernel::{Entry, field},
    scope::{self, FULL_FAVOUR, PROCESSES},
};

/// By pid in the monitor's namespace. The monitor gives the sandbox, and is told the rest.
#[map]
static ADOPTING: HashMap<u32, Process> = HashMap::with_max_entries(1 << 12, 0);

// SAFETY: the loader looks for this name and section, and nothing else defines them.
#[unsafe(no_mangle)]
#[unsafe(link_section = "iter/task")]
extern "C" fn adopt(context: *const u64) -> i32 {
    // SAFETY: the verifier proves that the context is a `bpf_iter__task`, whose second word it is.
    let task = unsafe { context.add(1).read() };
    if task != 0 {
        adopt_if_asked(task);
    }
    0
}

#[inline(always)]
fn adopt_if_asked(task: u64) -> Option<()> {
    let leader: u64 = field!(task, task_leader);
    // The scope check.
    let asked = ADOPTING.get_ptr_mut(scope::pid_for_monitor(leader)).entry()?;
    let signal: u64 = field!(task, task_signal);
    let living_threads: i32 = field!(signal, signal_live);
    if living_threads == 0 {
        return None;
    }
    let process =
        Process { favour: FULL_FAVOUR, has_connected: 1, ..scope::describe(leader, asked.sandbox) };
    let pid: u32 = field!(task, task_tgid);
    if PROCESSES.get_ptr(pid).is_some() {
        return None;
    }
    scope::enter(pid, &process)?;
    *asked = process;
    None
}
