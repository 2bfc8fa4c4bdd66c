//! The system calls that the probes look at, and where each keeps its arguments.

use whoasked_events::{NO_ARGUMENT, SYSCALLS_PER_ABI, Syscall, action, buffer, op};

const NONE: u8 = NO_ARGUMENT;

/// Ways to a file or to another process's memory that the probes do not follow.
pub const UNSEEN_ROUTES: [&str; 6] =
    ["io_uring", "process_vm_readv", "process_vm_writev", "pidfd_getfd", "fanotify", "ptrace"];
const IO_URING: u8 = 0;

/// The entries of the probes' table. With the security probes, io_uring is seen.
pub fn table(has_security_probes: bool) -> impl Iterator<Item = (u32, Syscall)> {
    CALLS
        .iter()
        .filter(move |(.., call)| {
            !(has_security_probes && call.action == action::UNSEEN && call.op == IO_URING)
        })
        .flat_map(|(wide, narrow, call)| {
            let narrow = narrow.iter().map(|number| number + SYSCALLS_PER_ABI);
            wide.iter().copied().chain(narrow).map(|number| (number, *call))
        })
}

/// The numbers on x86-64, the numbers on i386, and the arguments.
const CALLS: &[(&[u32], &[u32], Syscall)] = &[
    (&[2], &[5], open(action::OPEN, NONE, 0, 1)),  // open
    (&[257], &[295], open(action::OPEN, 0, 1, 2)), // openat
    (&[437], &[437], open(action::OPEN_HOW, 0, 1, 2)), // openat2
    (&[304], &[342], open(action::OPEN, 0, NONE, 2)), // open_by_handle_at
    (&[85], &[8], Syscall { op: op::CREATE, ..open(action::OPEN, NONE, 0, NONE) }), // creat
    (&[59], &[11], path(op::EXECUTE, NONE, 0)),    // execve
    (&[322], &[358], path(op::EXECUTE, 0, 1)),     // execveat
    (&[76], &[92, 193], path(op::TRUNCATE, NONE, 0)), // truncate
    (&[87, 84], &[10, 40], path(op::UNLINK, NONE, 0)), // unlink, rmdir
    (&[263], &[301], path(op::UNLINK, 0, 1)),      // unlinkat
    (&[83], &[39], path(op::MKDIR, NONE, 0)),      // mkdir
    (&[258], &[296], path(op::MKDIR, 0, 1)),       // mkdirat
    (&[133], &[14], path(op::MKNOD, NONE, 0)),     // mknod
    (&[259], &[297], path(op::MKNOD, 0, 1)),       // mknodat
    (&[90], &[15], path(op::CHMOD, NONE, 0)),      // chmod
    (&[91], &[94], path(op::CHMOD, 0, NONE)),      // fchmod
    (&[268, 452], &[306, 452], path(op::CHMOD, 0, 1)), // fchmodat, fchmodat2
    (&[92, 94], &[182, 16, 212, 198], path(op::CHOWN, NONE, 0)), // chown, lchown
    (&[93], &[95, 207], path(op::CHOWN, 0, NONE)), // fchown
    (&[260], &[298], path(op::CHOWN, 0, 1)),       // fchownat
    (&[82], &[38], pair(op::RENAME, [NONE, 0], [NONE, 1])), // rename
    (&[264], &[302], pair(op::RENAME, [0, 1], [2, 3])), // renameat
    (&[316], &[353], Syscall { flags: 4, ..pair(op::RENAME, [0, 1], [2, 3]) }), // renameat2
    (&[86], &[9], pair(op::LINK, [NONE, 0], [NONE, 1])), // link
    (&[265], &[303], pair(op::LINK, [0, 1], [2, 3])), // linkat
    (&[88], &[83], pair(op::SYMLINK, [NONE, 0], [NONE, 1])), // symlink
    (&[266], &[304], pair(op::SYMLINK, [NONE, 0], [1, 2])), // symlinkat
    (&[165], &[21], Syscall { flags: 3, ..pair(op::MOUNT, [NONE, 0], [NONE, 1]) }), // mount
    (&[429], &[429], Syscall { flags: NONE, ..pair(op::MOUNT, [0, 1], [2, 3]) }), // move_mount
    (&[42], &[362], other(action::CONNECT, 0, NONE)), // connect
    (&[], &[102], other(action::SOCKETCALL, 0, NONE)), // socketcall
    (&[1, 44], &[], other(action::SEND, buffer::FLAT, NONE)), // write, sendto
    (&[20], &[], other(action::SEND, buffer::VECTOR, NONE)), // writev
    (&[46], &[], other(action::SEND, buffer::MESSAGE, NONE)), // sendmsg
    (&[0], &[], other(action::RECEIVE, buffer::FLAT, NONE)), // read
    (&[45], &[], other(action::RECEIVE, buffer::FLAT, 3)), // recvfrom
    (&[19], &[], other(action::RECEIVE, buffer::VECTOR, NONE)), // readv
    (&[47], &[], other(action::RECEIVE, buffer::MESSAGE, 2)), // recvmsg
    (&[9], &[], other(action::MAP, 0, NONE)),      // mmap
    (&[425], &[425], other(action::UNSEEN, IO_URING, NONE)),
    (&[310], &[347], other(action::UNSEEN, 1, NONE)),
    (&[311], &[348], other(action::UNSEEN, 2, NONE)),
    (&[438], &[438], other(action::UNSEEN, 3, NONE)),
    (&[300], &[338], other(action::UNSEEN, 4, NONE)),
    (&[101], &[26], other(action::UNSEEN, 5, NONE)),
];

const fn other(action: u8, op: u8, flags: u8) -> Syscall {
    let (folder, path, source_folder, source) = (NONE, NONE, NONE, NONE);
    Syscall { action, op, folder, path, flags, source_folder, source, padding: 0 }
}

const fn open(action: u8, folder: u8, path: u8, flags: u8) -> Syscall {
    Syscall { folder, path, ..other(action, op::OPEN, flags) }
}

const fn path(op: u8, folder: u8, path: u8) -> Syscall {
    Syscall { folder, path, ..other(action::PATH, op, NONE) }
}

const fn pair(op: u8, [source_folder, source]: [u8; 2], [folder, name]: [u8; 2]) -> Syscall {
    Syscall { source_folder, source, ..path(op, folder, name) }
}
