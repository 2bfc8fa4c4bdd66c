//! What user space tells the probes before they run.

macro_rules! layout {
    ($($name:ident = $container:literal $member:literal,)*) => {
        shared! {
            /// Where this kernel keeps the fields that the probes read. Rust emits no CO-RE
            /// relocations, so user space looks them up in the kernel's BTF.
            pub struct Layout {
                $(pub $name: u32,)*
            }
        }

        impl Layout {
            /// `offset` is given a struct's name and a dotted path of members.
            pub fn find<E>(
                mut offset: impl FnMut(&'static str, &'static str) -> Result<u32, E>,
            ) -> Result<Self, E> {
                Ok(Self { $($name: offset($container, $member)?,)* })
            }
        }
    };
}

layout! {
    task_status = "task_struct" "thread_info.status",
    task_pid = "task_struct" "pid",
    task_tgid = "task_struct" "tgid",
    task_leader = "task_struct" "group_leader",
    task_cgroups = "task_struct" "cgroups",
    task_start = "task_struct" "start_boottime",
    task_thread_pid = "task_struct" "thread_pid",
    task_signal = "task_struct" "signal",
    task_exit_code = "task_struct" "exit_code",
    task_mm = "task_struct" "mm",
    task_files = "task_struct" "files",
    task_fs = "task_struct" "fs",
    task_cred = "task_struct" "cred",
    task_real_cred = "task_struct" "real_cred",
    set_cgroup = "css_set" "dfl_cgrp",
    cgroup_parent = "cgroup" "self.parent",
    cgroup_node = "cgroup" "kn",
    node_name = "kernfs_node" "name",
    signal_live = "signal_struct" "live",
    signal_flags = "signal_struct" "flags",
    pid_level = "pid" "level",
    pid_numbers = "pid" "numbers",
    pid_namespace_inode = "pid_namespace" "ns.inum",
    mm_executable = "mm_struct" "exe_file",
    mm_arg_start = "mm_struct" "arg_start",
    mm_arg_end = "mm_struct" "arg_end",
    mm_env_end = "mm_struct" "env_end",
    binprm_filename = "linux_binprm" "filename",
    fs_root = "fs_struct" "root",
    fs_pwd = "fs_struct" "pwd",
    files_table = "files_struct" "fdt",
    table_size = "fdtable" "max_fds",
    table_files = "fdtable" "fd",
    file_path = "file" "f_path",
    file_inode = "file" "f_inode",
    file_flags = "file" "f_flags",
    file_private = "file" "private_data",
    inode_mode = "inode" "i_mode",
    inode_number = "inode" "i_ino",
    inode_super = "inode" "i_sb",
    super_device = "super_block" "s_dev",
    dentry_parent = "dentry" "d_parent",
    dentry_name = "dentry" "d_name.name",
    dentry_inode = "dentry" "d_inode",
    mount_vfs = "mount" "mnt",
    mount_parent = "mount" "mnt_parent",
    mount_point = "mount" "mnt_mountpoint",
    vfsmount_root = "vfsmount" "mnt_root",
    socket_sock = "socket" "sk",
    sock_socket = "sock" "sk_socket",
    sock_protocol = "sock" "sk_protocol",
    tcp_sent = "tcp_sock" "bytes_acked",
    tcp_received = "tcp_sock" "bytes_received",
}

shared! {
    /// What to do when one system call returns. The other fields number its arguments from 0, or
    /// are [`NO_ARGUMENT`].
    pub struct Syscall {
        /// One of [`action`].
        pub action: u8,
        /// One of [`op`](crate::op), or a detail of the action.
        pub op: u8,
        pub folder: u8,
        pub path: u8,
        pub flags: u8,
        pub source_folder: u8,
        pub source: u8,
        pub padding: u8,
    }
}

pub const NO_ARGUMENT: u8 = 7;
/// The table holds the 64-bit calls, then the 32-bit ones from here on.
pub const SYSCALLS_PER_ABI: u32 = 512;

pub mod action {
    pub const IGNORE: u8 = 0;
    pub const OPEN: u8 = 1;
    /// As `OPEN`, with the flags behind a pointer.
    pub const OPEN_HOW: u8 = 2;
    pub const PATH: u8 = 3;
    pub const CONNECT: u8 = 4;
    /// The 32-bit multiplexer of socket calls.
    pub const SOCKETCALL: u8 = 5;
    pub const SEND: u8 = 6;
    pub const RECEIVE: u8 = 7;
    pub const MAP: u8 = 8;
    pub const UNSEEN: u8 = 9;
}

/// How a socket call's second argument holds its bytes.
pub mod buffer {
    pub const FLAT: u8 = 0;
    pub const VECTOR: u8 = 1;
    pub const MESSAGE: u8 = 2;
}

/// The cookie of an `SSL_*` probe is `WRITES` or 0, plus one of the ways to learn the count.
pub mod ssl_cookie {
    pub const WRITES: u64 = 0x10;
    /// Any other value is the number of the argument that points to the count.
    pub const COUNT_IS_RETURNED: u64 = 0x0f;
}

/// Hashes the path components and inodes that a flood must not crowd out.
pub mod telltale {
    pub const START: u64 = 0xcbf2_9ce4_8422_2325;

    pub const fn mix(hash: u64, value: u64) -> u64 {
        (hash ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
    }

    pub fn of_name(name: &str) -> u64 {
        name.bytes().fold(START, |hash, byte| mix(hash, byte.into()))
    }

    pub const fn of_inode(device: u32, inode: u64) -> u64 {
        mix(mix(!START, device as u64), inode)
    }
}
