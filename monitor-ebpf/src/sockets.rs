//! The TCP connections that watched processes opened, and the TLS streams on them.
//!
//! A TLS library does not say which socket an object serves. But a thread decrypts right after it
//! reads the socket, and writes the socket right after it encrypts, which ties the two together.

use aya_ebpf::{
    bindings::BPF_F_NO_PREALLOC,
    helpers::bpf_get_current_pid_tgid,
    macros::map,
    maps::{HashMap, LruHashMap},
};
use whoasked_events::{MAX_SOCKETS, Process, UNTRACKED};

use crate::{
    kernel::{Entry, SOCKET, add, field, file_of, file_type},
    scope,
};

/// By the address of the `struct sock`. None is evicted, or a flood could blind another sandbox.
#[map]
pub static SOCKETS: HashMap<u64, Socket> = HashMap::with_max_entries(1 << 16, BPF_F_NO_PREALLOC);

/// By [`Socket::id`], the sockets whose bytes the monitor has no use for.
#[map]
pub static MUTED: LruHashMap<u64, u8> = LruHashMap::with_max_entries(1 << 13, 0);

/// By the address of the `struct sock`, when the hold on it ends.
#[map]
pub static HELD: LruHashMap<u64, u64> = LruHashMap::with_max_entries(1 << 13, 0);

/// By process id and the address of the TLS object.
#[map]
pub static STREAMS: LruHashMap<[u64; 2], Stream> = LruHashMap::with_max_entries(1 << 14, 0);

/// By inode, the sockets that adopted processes already had.
#[map]
static OLDER_SOCKETS: LruHashMap<u64, u8> = LruHashMap::with_max_entries(1 << 13, 0);

#[map]
static THREADS: LruHashMap<u64, Thread> = LruHashMap::with_max_entries(1 << 14, 0);

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Socket {
    pub id: u64,
    /// The process that connected.
    pub process: u64,
    pub sandbox: u32,
    pub carries: Carries,
    /// Bytes received and sent outside TLS.
    pub offsets: [u64; 2],
}

#[derive(Clone, Copy, Default, PartialEq)]
#[repr(u32)]
pub enum Carries {
    #[default]
    Plain,
    Tls,
    /// It was open before the monitor came, and its next write will tell.
    Unknown,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Stream {
    pub id: u64,
    pub on: Endpoint,
    /// Bytes received and sent.
    pub offsets: [u64; 2],
}

/// Names a socket. The default is none yet.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Endpoint {
    pub sock: u64,
    /// [`Socket::id`], or [`UNTRACKED`].
    pub socket: u64,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Thread {
    pub last_read: Endpoint,
    /// Since the TLS call that is under way began.
    pub last_written: Endpoint,
    /// A TLS object that has encrypted, and whose socket the next write will show.
    pub unbound: u64,
}

impl Endpoint {
    /// A TLS object whose socket has been closed is a new object at the same address.
    #[inline(always)]
    pub fn is_closed(self) -> bool {
        if self.socket == 0 {
            return false;
        }
        let owner: u64 = field!(self.sock, sock_socket);
        let current = SOCKETS.get_ptr_mut(self.sock).entry().map_or(UNTRACKED, |it| it.id);
        owner == 0 || current != self.socket
    }
}

/// The `struct sock` behind a descriptor, if that is a TCP socket.
#[inline(never)]
pub fn tcp_sock_of(descriptor: u64) -> u64 {
    const TCP: u16 = 6;
    const MULTIPATH_TCP: u16 = 262;
    let Some(file) = file_of(descriptor) else { return 0 };
    if file_type(field!(file, file_inode)) != SOCKET {
        return 0;
    }
    let socket: u64 = field!(file, file_private);
    let sock: u64 = field!(socket, socket_sock);
    let protocol: u16 = field!(sock, sock_protocol);
    if protocol == TCP || protocol == MULTIPATH_TCP { sock } else { 0 }
}

/// Starts to follow a socket, if it is one that was open before the monitor came.
#[inline(never)]
pub fn join(process: &Process, sock: u64, descriptor: u64) -> Option<&'static mut Socket> {
    let inode: u64 = field!(file_of(descriptor)?, file_inode);
    let number: u64 = field!(inode, inode_number);
    OLDER_SOCKETS.get_ptr(number)?;
    let _ = OLDER_SOCKETS.remove(number);
    track(process, sock, Carries::Unknown)
}

#[inline(always)]
pub fn track(process: &Process, sock: u64, carries: Carries) -> Option<&'static mut Socket> {
    forget(sock);
    let count = &mut scope::sandbox(process.sandbox)?.sockets;
    if *count >= MAX_SOCKETS {
        return None;
    }
    let (id, sandbox) = (new_id(sock), process.sandbox);
    let socket = Socket { id, process: process.id, sandbox, carries, offsets: [0; 2] };
    SOCKETS.insert(sock, socket, 0).ok()?;
    add(count, 1);
    SOCKETS.get_ptr_mut(sock).entry()
}

#[inline(always)]
pub fn forget(sock: u64) -> Option<()> {
    let sandbox = SOCKETS.get_ptr_mut(sock).entry()?.sandbox;
    SOCKETS.remove(sock).ok()?;
    add(&mut scope::sandbox(sandbox)?.sockets, -1);
    Some(())
}

#[inline(always)]
pub fn thread() -> Option<&'static mut Thread> {
    let key = bpf_get_current_pid_tgid();
    THREADS.get_ptr_mut(key).entry().or_else(|| {
        THREADS.insert(key, Thread::default(), 0).ok()?;
        THREADS.get_ptr_mut(key).entry()
    })
}

/// An even number for a new socket or stream. The time makes it unique; the address settles a tie.
#[inline(always)]
pub fn new_id(address: u64) -> u64 {
    crate::kernel::now() << 6 | (address >> 6) & 0x3e
}

#[inline(always)]
pub fn stream(process: &Process, object: u64) -> Option<&'static mut Stream> {
    STREAMS.get_ptr_mut([process.id, object]).entry()
}
