//! Probes on the kernel's own security checks, for kernels that load them. They see what io_uring
//! does, and they see the very file, which no other thread can swap.

use aya_ebpf::{macros::fentry, programs::FEntryContext};
use whoasked_events::{kind, mark, op, text};

use super::file::{self, News};
use crate::{
    kernel::{Path, field, read, task},
    paths::{Desk, Draft},
    scope,
};

/// In a file's flags when `execve` opened it.
const FOR_EXEC: u32 = 0x20;

#[fentry(function = "security_file_open")]
fn security_file_open(context: FEntryContext) -> i32 {
    opened(context.arg(0));
    0
}

#[inline(always)]
fn opened(file: u64) -> Option<()> {
    let process = scope::watched()?;
    let flags: u32 = field!(file, file_flags);
    if flags & FOR_EXEC != 0 {
        return None;
    }
    // Inverted, so that the system call's own event, which has the argument too, is still news.
    let news = News::of(process, file, !flags)?;
    let draft = Draft::begin(Desk::Open, kind::FILE, process)?;
    draft.event.head.flags = flags;
    draft.resolve(field!(file, file_path));

    // overlayfs opens its layers with the mounter's credentials, on mounts of its own.
    let acting: u64 = field!(task(), task_cred);
    let own: u64 = field!(task(), task_real_cred);
    if acting != own && draft.event.head.marks & mark::DETACHED != 0 {
        return None;
    }
    file::send(process, draft)?;
    news.mark_reported()
}

/// What a check is about, by the addresses of its arguments.
#[derive(Default)]
struct Change {
    /// A `struct path`: the file, or the folder of `entry`.
    path: u64,
    entry: u64,
    /// A dentry on the same mount.
    source: u64,
    link_text: u64,
}

#[inline(always)]
fn changed(op: u8, change: Change) -> Option<()> {
    let process = scope::watched()?;
    let draft = Draft::begin(Desk::Change, kind::FILE, process)?;
    draft.event.head.op = op.into();
    draft.event.head.marks = mark::ATTEMPTED;
    let mut path: Path = read(change.path);
    if change.entry != 0 {
        path.dentry = change.entry;
    }
    draft.resolve(path);
    if change.link_text != 0 {
        draft.string(change.link_text, true);
        draft.end(text::SOURCE);
    }
    if change.source != 0 {
        draft.walk(path.vfsmount, change.source);
        draft.end(text::SOURCE_BASE);
    }
    file::send(process, draft)
}

macro_rules! changes {
    ($($function:ident: $op:ident { $($field:ident: $argument:literal),* })*) => {$(
        #[fentry]
        fn $function(context: FEntryContext) -> i32 {
            changed(op::$op, Change { $($field: context.arg($argument),)* ..Change::default() });
            0
        }
    )*};
}

changes! {
    security_path_unlink: UNLINK { path: 0, entry: 1 }
    security_path_rmdir: UNLINK { path: 0, entry: 1 }
    security_path_mkdir: MKDIR { path: 0, entry: 1 }
    security_path_symlink: SYMLINK { path: 0, entry: 1, link_text: 2 }
    security_path_link: LINK { source: 0, path: 1, entry: 2 }
    security_path_rename: RENAME { source: 1, path: 2, entry: 3 }
    security_path_truncate: TRUNCATE { path: 0 }
    security_path_chmod: CHMOD { path: 0 }
    security_path_chown: CHOWN { path: 0 }
}
