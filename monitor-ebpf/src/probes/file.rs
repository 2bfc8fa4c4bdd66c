//! The system calls that name files.

use aya_ebpf::{macros::map, maps::Array};
use whoasked_events::{NO_ARGUMENT, Process, action, kind, op, telltale::mix, text};

use super::{exec, syscall::Returned};
use crate::{
    kernel::{Entry, Path, field, file_of, read_user},
    paths::{Desk, Draft},
    scope,
};

/// The hashes of opens that have been reported. A new one simply replaces the old in its slot.
#[map]
static REPORTED: Array<u64> = Array::with_max_entries(SLOTS, 0);

const SLOTS: u32 = 1 << 16;
const AT_FDCWD: u64 = -100_i64 as u64;

#[inline(always)]
pub fn record(process: &mut Process, call: &Returned) -> Option<()> {
    let syscall = call.syscall;
    // An exec that worked has a probe of its own.
    if syscall.op == op::EXECUTE && call.result >= 0 {
        return None;
    }
    let mut flags = call.argument(syscall.flags) as u32;
    if syscall.action == action::OPEN_HOW {
        flags = read_user(call.argument(syscall.flags));
    }

    let is_open = syscall.action != action::PATH && call.result >= 0;
    let file = if is_open { file_of(call.result as u64).unwrap_or(0) } else { 0 };
    let mut news = News::default();
    if file != 0 {
        // The file's own flags cannot have been raced, but no longer say that it was created.
        let kept: u32 = field!(file, file_flags);
        flags |= kept;
        news = News::of(process, file, flags)?;
    }

    let draft = Draft::begin(Desk::Syscall, kind::FILE, process)?;
    draft.event.head.flags = flags;
    describe(draft, call, file);
    send(process, draft)?;
    news.mark_reported()
}

#[inline(never)]
fn describe(draft: &mut Draft, call: &Returned, file: u64) {
    let syscall = call.syscall;
    let folder = |number| if number == NO_ARGUMENT { AT_FDCWD } else { call.argument(number) };
    draft.event.head.op = syscall.op.into();
    draft.event.head.result = call.result as i32;
    if file != 0 {
        draft.resolve(field!(file, file_path));
    }
    draft.argument(text::ARGUMENT, call.argument(syscall.path), folder(syscall.folder));
    if syscall.source != NO_ARGUMENT {
        draft.argument(text::SOURCE, call.argument(syscall.source), folder(syscall.source_folder));
    }
}

#[inline(always)]
pub fn send(process: &mut Process, draft: &mut Draft) -> Option<()> {
    let is_sent = draft.deserves_room() && {
        exec::catch_up(process);
        draft.send()
    };
    if !is_sent {
        scope::count_shed(process.sandbox);
    }
    is_sent.then_some(())
}

/// An open that this process has not been reported to make since the model last spoke.
#[derive(Clone, Copy, Default)]
pub struct News(u64);

impl News {
    /// The hash takes in kernel addresses, so a process cannot aim for a collision.
    #[inline(always)]
    pub fn of(process: &Process, file: u64, flags: u32) -> Option<Self> {
        let path: Path = field!(file, file_path);
        let inode: u64 = field!(file, file_inode);
        let number: u64 = field!(inode, inode_number);
        let epoch = scope::sandbox(process.sandbox)?.epoch;
        let how = u64::from(process.image) << 32 | u64::from(flags);
        let what = mix(mix(mix(path.vfsmount, path.dentry), inode), number);
        let news = Self(mix(mix(mix(what, process.id), epoch), how));
        (*news.slot()? != news.0).then_some(news)
    }

    #[inline(always)]
    pub fn mark_reported(self) -> Option<()> {
        self.slot().map(|slot| *slot = self.0)
    }

    #[inline(always)]
    fn slot(self) -> Option<&'static mut u64> {
        REPORTED.get_ptr_mut(self.0 as u32 % SLOTS).entry()
    }
}
