use aya_ebpf::{
    helpers::bpf_get_current_uid_gid, macros::btf_tracepoint, programs::BtfTracePointContext,
};
use whoasked_events::{Process, kind, text};

use super::fork;
use crate::{
    bytes::Source,
    kernel::{PIPE, field, file_of, file_type, task},
    paths::{Desk, Draft},
    scope,
};

/// What a flood leaves of a command line.
const LATE_ARGUMENT_BYTES: u64 = 16 << 10;

#[btf_tracepoint(function = "sched_process_exec")]
fn on_exec(context: BtfTracePointContext) -> i32 {
    let Some(process) = scope::watched().or_else(scope::admit) else { return 0 };
    process.image += 1;
    process.has_connected = 0;

    let binprm: u64 = context.arg(2);
    let is_recorded = fork::has_room(process)
        && announce(process)
        && send(Desk::Exec, process, field!(binprm, binprm_filename), u64::MAX);
    if !is_recorded {
        if process.unrecorded_under == 0 {
            process.unrecorded_under = process.id;
        }
        scope::count_shed(process.sandbox);
    }
    0
}

/// Puts a process whose fork or exec was shed on record after all, before an event that matters.
#[inline(always)]
pub fn catch_up(process: &mut Process) {
    if process.unrecorded_under != 0 && announce(process) {
        send(Desk::Late, process, 0, LATE_ARGUMENT_BYTES);
    }
}

#[inline(always)]
fn announce(process: &mut Process) -> bool {
    if process.unrecorded_under != 0 && fork::send(process, process.unrecorded_under, true) {
        process.unrecorded_under = 0;
    }
    process.unrecorded_under == 0
}

#[inline(always)]
fn send(desk: Desk, process: &Process, filename: u64, limit: u64) -> bool {
    let Some(draft) = Draft::begin(desk, kind::EXEC, process) else { return false };
    describe(draft, filename, limit, process.image == scope::ENTERING + 1);
    draft.send()
}

/// Sends the arguments, and drafts the rest. They are read from the new program's own stack,
/// where no other thread can have changed them.
#[inline(never)]
fn describe(draft: &mut Draft, filename: u64, limit: u64, is_entering: bool) {
    let mm: u64 = field!(task(), task_mm);
    let start: u64 = field!(mm, mm_arg_start);
    let argv_end: u64 = field!(mm, mm_arg_end);
    let end: u64 = field!(mm, mm_env_end);
    let transfer = &mut draft.arguments;
    transfer.source = Source::buffer(start, (end - start).min(limit));
    (transfer.chunk.header, transfer.chunk.offset) = (draft.event.head.header, 0);
    transfer.chunk.header.kind = kind::ARGUMENTS;
    transfer.run::<false>();

    let executable: u64 = field!(mm, mm_executable);
    draft.resolve(field!(executable, file_path));
    if filename != 0 {
        draft.string(filename, true);
    }
    draft.end(text::ARGUMENT);
    draft.walk_cwd();
    draft.end(text::BASE);
    if is_entering {
        let set: u64 = field!(task(), task_cgroups);
        let cgroup: u64 = field!(set, set_cgroup);
        // crun puts a container one level below the cgroup that has its id.
        let parent: u64 = field!(cgroup, cgroup_parent);
        draft.cgroup_name(cgroup);
        draft.cgroup_name(parent);
        draft.end(text::SOURCE);
    }

    let head = &mut draft.event.head;
    head.argv_bytes = (argv_end - start) as u32;
    head.uid = bpf_get_current_uid_gid() as u32;
    head.stdin_pipe = pipe_on(0);
    head.stdout_pipe = pipe_on(1);
}

#[inline(never)]
fn pipe_on(descriptor: u64) -> u64 {
    let Some(file) = file_of(descriptor) else { return 0 };
    let inode: u64 = field!(file, file_inode);
    if file_type(inode) == PIPE { field!(inode, inode_number) } else { 0 }
}
