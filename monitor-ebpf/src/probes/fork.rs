use aya_ebpf::{macros::btf_tracepoint, programs::BtfTracePointContext};
use aya_log_ebpf::warn;
use whoasked_events::{Fork, MAX_PROCESSES, Process, kind};

use crate::{
    kernel::field,
    ring::{self, Rank, SMALL},
    scope::{self, FULL_FAVOUR},
};

/// A loop that forks passes no favour on, or it would be the flood.
const FAVOURED_FORKS: u32 = 4;

#[btf_tracepoint(function = "sched_process_fork")]
fn on_fork(context: BtfTracePointContext) -> i32 {
    if let Some(parent) = scope::watched() {
        record(&context, parent, context.arg(1));
    }
    0
}

#[inline(always)]
fn record(context: &BtfTracePointContext, parent: &mut Process, task: u64) {
    let pid: u32 = field!(task, task_tgid);
    let thread: u32 = field!(task, task_pid);
    if thread != pid {
        return;
    }

    // Before its fork is sent, since its exit would not be.
    if scope::sandbox(parent.sandbox).is_some_and(|it| it.processes >= MAX_PROCESSES) {
        return scope::count_shed(parent.sandbox);
    }

    let mut child = scope::describe(task, parent.sandbox);
    parent.forks += 1;
    if parent.favour == FULL_FAVOUR || parent.forks <= FAVOURED_FORKS {
        child.favour = parent.favour.saturating_sub(1);
    }
    // A child has its parent's sockets.
    child.has_connected = parent.has_connected;

    if parent.unrecorded_under != 0 {
        child.unrecorded_under = parent.unrecorded_under;
    } else if !(has_room(&child) && send(&child, parent.id, false)) {
        child.unrecorded_under = parent.id;
    }
    if child.unrecorded_under != 0 {
        scope::count_shed(child.sandbox);
    }
    if scope::enter(pid, &child).is_none() {
        warn!(context, "too many watched processes: {} is not watched", pid);
    }
}

#[inline(always)]
pub fn has_room(process: &Process) -> bool {
    let rank = if process.favour > 0 { Rank::Telltale } else { Rank::Process };
    ring::has_room(rank, process.sandbox, SMALL)
}

#[inline(always)]
pub fn send(child: &Process, parent: u64, is_indirect: bool) -> bool {
    let header = scope::header(kind::FORK, child);
    ring::send(&Fork { header, parent, indirect: is_indirect.into() })
}
