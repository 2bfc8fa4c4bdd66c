//! The events in the ring. There is one ring, so its order is the order in which things happened.

/// One write reaches the ring faster than it can be read, and one of 64 MB is real use.
pub const RING_BYTES: u32 = 128 << 20;

pub mod kind {
    pub const FORK: u32 = 1;
    /// A [`Bytes`](super::Bytes) of the arguments and environment, before their `EXEC`.
    pub const ARGUMENTS: u32 = 2;
    pub const EXEC: u32 = 3;
    pub const EXIT: u32 = 4;
    pub const FILE: u32 = 5;
    pub const CONNECT: u32 = 6;
    /// A socket began a TLS handshake.
    pub const HANDSHAKE: u32 = 7;
    /// A stream's socket is now known.
    pub const BIND: u32 = 8;
    pub const CLOSE: u32 = 9;
    pub const SENT: u32 = 10;
    pub const RECEIVED: u32 = 11;
    /// A process that uses the network mapped more code.
    pub const MAPPED: u32 = 12;
    /// The main thread ended and others go on, which stops probes that are tied to the pid.
    pub const LEADER_EXIT: u32 = 13;
    pub const UNSEEN: u32 = 14;
    /// A TLS call returned, and what it had been given was no longer known.
    pub const FORGOTTEN_CALL: u32 = 20;
}

pub mod op {
    pub const OPEN: u8 = 0;
    /// An open that implies `O_CREAT | O_WRONLY`.
    pub const CREATE: u8 = 1;
    pub const EXECUTE: u8 = 2;
    pub const TRUNCATE: u8 = 3;
    pub const UNLINK: u8 = 4;
    pub const RENAME: u8 = 5;
    pub const LINK: u8 = 6;
    pub const SYMLINK: u8 = 7;
    pub const MKDIR: u8 = 8;
    pub const MKNOD: u8 = 9;
    pub const CHMOD: u8 = 10;
    pub const CHOWN: u8 = 11;
    pub const MOUNT: u8 = 12;
}

/// The texts that follow a [`Paths`]. A walked one holds NUL-ended names, the last one first.
pub mod text {
    /// Walked: the file itself.
    pub const RESOLVED: usize = 0;
    pub const ARGUMENT: usize = 1;
    /// Walked: what a relative `ARGUMENT` starts from, or what its `/proc/self/fd/N` stands for.
    pub const BASE: usize = 2;
    /// For an exec that enters the sandbox: its cgroup and that one's parent, as if walked.
    pub const SOURCE: usize = 3;
    /// Walked: what a relative `SOURCE` starts from.
    pub const SOURCE_BASE: usize = 4;
    pub const COUNT: usize = 5;
}

/// The bits of [`Paths::marks`].
pub mod mark {
    /// `text::RESOLVED` is filled in. It is empty for `/`.
    pub const RESOLVED: u32 = 1;
    /// A path was too long, and its first folders are missing.
    pub const CUT: u32 = 2;
    /// A walk ended outside the process's root, as for a pipe or a detached mount.
    pub const DETACHED: u32 = 4;
    /// Seen before the kernel had decided.
    pub const ATTEMPTED: u32 = 8;
    /// An argument or its base folder could not be read.
    pub const UNREADABLE: u32 = 16;
}

shared! {
    pub struct Header {
        pub kind: u32,
        pub sandbox: u32,
        pub process: u64,
        /// Nanoseconds since boot.
        pub time: u64,
        /// In the monitor's pid namespace, or 0 if it cannot see the process.
        pub pid: u32,
        /// See [`Process::image`](crate::Process::image).
        pub image: u32,
    }

    pub struct Fork {
        pub header: Header,
        pub parent: u64,
        /// Not 0 when forks or execs between the two were shed.
        pub indirect: u64,
    }

    /// `EXIT` with its status, `UNSEEN` with its route, and the events that need no more.
    pub struct Notice {
        pub header: Header,
        pub value: i64,
    }

    /// `FILE` or `EXEC`, followed by its texts.
    pub struct Paths {
        pub header: Header,
        pub inode: u64,
        pub stdin_pipe: u64,
        pub stdout_pipe: u64,
        pub device: u32,
        pub mode: u32,
        pub flags: u32,
        pub result: i32,
        pub marks: u32,
        pub uid: u32,
        /// For `EXEC`: how many of the `ARGUMENTS` bytes come before the environment.
        pub argv_bytes: u32,
        pub op: u16,
        pub ends: [u16; text::COUNT],
    }

    pub struct Connect {
        pub header: Header,
        /// 0 unless it is a TCP connection, made or under way. [`UNTRACKED`] if it is one too many.
        pub socket: u64,
        /// The socket's key among the held ones, or 0 if it is not held.
        pub held: u64,
        pub descriptor: i32,
        pub result: i32,
        pub address_bytes: u64,
        pub address: [u64; 14],
    }

    /// `HANDSHAKE`, `BIND` and `CLOSE`.
    pub struct SocketEvent {
        pub header: Header,
        pub socket: u64,
        pub stream: u64,
        pub sent: u64,
        pub received: u64,
    }

    /// Followed by `length` bytes, and padding.
    pub struct Bytes {
        pub header: Header,
        /// A TLS object, or for bytes with no TLS the socket itself.
        pub stream: u64,
        /// 0 while it is not known.
        pub socket: u64,
        /// How many bytes the stream carried in this direction before these.
        pub offset: u64,
        pub length: u64,
    }
}

/// The socket of a stream that the sandbox did not open as a TCP client.
pub const UNTRACKED: u64 = u64::MAX;
