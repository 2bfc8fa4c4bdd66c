use aya_ebpf::{macros::btf_tracepoint, programs::BtfTracePointContext};
use whoasked_events::{Notice, kind};

use crate::{
    kernel::{add, field, task},
    ring,
    scope::{self, PROCESSES},
};

const SIGNAL_GROUP_EXIT: u32 = 4;

#[btf_tracepoint(function = "sched_process_exit")]
fn on_exit(_: BtfTracePointContext) -> i32 {
    let Some(&mut process) = scope::watched() else { return 0 };
    let signal: u64 = field!(task(), task_signal);
    let living_threads: i32 = field!(signal, signal_live);
    let status: i32 = field!(task(), task_exit_code);
    let notice = |kind| Notice { header: scope::header(kind, &process), value: status.into() };

    if living_threads > 0 {
        let flags: u32 = field!(signal, signal_flags);
        let leader: u64 = field!(task(), task_leader);
        if leader == task() && flags & SIGNAL_GROUP_EXIT == 0 && process.has_connected != 0 {
            ring::send(&notice(kind::LEADER_EXIT));
        }
        return 0;
    }
    // The last two threads can both get here; only one of them removes the entry.
    let is_last = PROCESSES.remove(scope::current_pid()).is_ok();
    if is_last && let Some(sandbox) = scope::sandbox(process.sandbox) {
        add(&mut sandbox.processes, -1);
    }
    let is_on_record = process.unrecorded_under == 0 || process.unrecorded_under == process.id;
    if is_last && is_on_record && !ring::send(&notice(kind::EXIT)) {
        scope::count_shed(process.sandbox);
    }
    0
}
