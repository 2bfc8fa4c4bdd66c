//! The system calls that use sockets.

use aya_ebpf::{
    helpers::generated::bpf_probe_read_user,
    macros::map,
    maps::{LruHashMap, PerCpuArray},
};
use whoasked_events::{Connect, HOLD_NANOS, Process, SocketEvent, UNTRACKED, action, buffer, kind};

use super::syscall::Returned;
use crate::{
    bytes::{Source, Transfer},
    kernel::{Entry, opaque, read_user},
    ring::{self, Rank, SMALL, has_room},
    scope::{self, FULL_FAVOUR},
    sockets::{self, Carries, Endpoint, HELD, MUTED, SOCKETS, Socket, Thread},
};

/// By process id, the [`Process::image`] that the monitor has put its probes in.
#[map]
static PROBED: LruHashMap<u64, u32> = LruHashMap::with_max_entries(1 << 13, 0);

/// What does not fit on the stack.
#[map]
static WORKSPACE: PerCpuArray<Workspace> = PerCpuArray::with_max_entries(1, 0);

#[repr(C)]
struct Workspace {
    connect: Connect,
    transfer: Transfer,
}

const IN_PROGRESS: i64 = -115;
const ALREADY: i64 = -114;
const IS_CONNECTED: i64 = -106;
const INTERRUPTED: i64 = -4;
const MSG_PEEK: u64 = 2;
/// How a handshake record starts, in any version of TLS.
const TLS_HANDSHAKE: [u8; 2] = [0x16, 0x03];

#[inline(never)]
pub fn connect(process: &mut Process, call: &Returned) -> Option<()> {
    // Asking how an earlier connect is getting on.
    if matches!(call.result, ALREADY | IS_CONNECTED) {
        return None;
    }
    let event = &mut WORKSPACE.get_ptr_mut(0).entry()?.connect;
    event.header = scope::header(kind::CONNECT, process);
    (event.socket, event.held) = (0, 0);
    (event.descriptor, event.result) = (call.argument(0) as i32, call.result as i32);
    event.address_bytes = call.argument(2) & 0xffff_ffff;
    let length = opaque(&event.address_bytes).min(size_of_val(&event.address) as u64);
    // SAFETY: the field has room for `length` bytes, and the helper checks the address.
    unsafe {
        bpf_probe_read_user((&raw mut event.address).cast(), length as u32, call.argument(1) as _)
    };

    let sock = sockets::tcp_sock_of(call.argument(0));
    if sock != 0 && matches!(call.result, 0 | IN_PROGRESS | INTERRUPTED) {
        track(process, sock, event);
    }
    let is_sent = match event.socket {
        0 => has_room(Rank::Process, process.sandbox, SMALL) && ring::send(event),
        _ => has_room(Rank::Vital, process.sandbox, SMALL) && ring::send_urgently(event),
    };
    if !is_sent {
        let _ = HELD.remove(event.held);
        scope::count_shed(process.sandbox);
    }
    None
}

#[inline(always)]
fn track(process: &mut Process, sock: u64, event: &mut Connect) {
    process.has_connected = 1;
    event.socket = sockets::track(process, sock, Carries::Plain).map_or(UNTRACKED, |it| it.id);
    if event.socket == UNTRACKED {
        return;
    }

    let probed = PROBED.get_ptr_mut(process.id).entry().map_or(0, |image| *image);
    if probed != process.image && HELD.insert(sock, event.header.time + HOLD_NANOS, 0).is_ok() {
        event.held = sock;
    }
}

#[inline(never)]
pub fn transfer(process: &mut Process, call: &Returned) -> Option<()> {
    if process.has_connected == 0 || call.result <= 0 {
        return None;
    }
    let is_send = call.syscall.action == action::SEND;
    if !is_send && call.argument(call.syscall.flags) & MSG_PEEK != 0 {
        return None;
    }
    let sock = sockets::tcp_sock_of(call.argument(0));
    if sock == 0 {
        return None;
    }

    let known = SOCKETS.get_ptr_mut(sock).entry();
    let socket = known.or_else(|| sockets::join(process, sock, call.argument(0)));
    let endpoint = Endpoint { sock, socket: socket.as_ref().map_or(UNTRACKED, |it| it.id) };
    let thread = sockets::thread()?;
    if is_send {
        thread.last_written = endpoint;
        bind(process, thread);
    } else {
        thread.last_read = endpoint;
    }
    copy_unless_tls(process, socket?, call)
}

#[inline(never)]
fn bind(process: &Process, thread: &mut Thread) -> Option<()> {
    if thread.unbound == 0 {
        return None;
    }
    let stream = sockets::stream(process, core::mem::take(&mut thread.unbound))?;
    stream.on = thread.last_written;
    send_about(process, kind::BIND, stream.on.socket, stream.id)
}

#[inline(always)]
fn send_about(process: &Process, kind: u32, socket: u64, stream: u64) -> Option<()> {
    let header = scope::header(kind, process);
    ring::send(&SocketEvent { header, socket, stream, sent: 0, received: 0 }).then_some(())
}

/// Many sandboxes reach their model through a gateway, with no TLS.
#[inline(always)]
fn copy_unless_tls(process: &mut Process, socket: &mut Socket, call: &Returned) -> Option<()> {
    if socket.carries == Carries::Tls {
        return None;
    }
    let (address, length) = (call.argument(1), call.result as u64);
    let transfer = &mut WORKSPACE.get_ptr_mut(0).entry()?.transfer;
    transfer.source = match call.syscall.op {
        buffer::FLAT => Source::buffer(address, length),
        buffer::VECTOR => Source::list(address, 0, length),
        _ => Source::list(read_user(address + 16), 0, length),
    };
    let is_send = call.syscall.action == action::SEND;
    if is_send && turns_to_tls(socket, transfer.source.start()) {
        socket.carries = Carries::Tls;
        return send_about(process, kind::HANDSHAKE, socket.id, 0);
    }
    if is_send {
        socket.carries = Carries::Plain;
    }
    if socket.carries == Carries::Unknown || MUTED.get_ptr(socket.id).is_some() {
        return None;
    }

    process.favour = FULL_FAVOUR;
    let offset = &mut socket.offsets[usize::from(is_send)];
    transfer.chunk.header =
        scope::header(if is_send { kind::SENT } else { kind::RECEIVED }, process);
    (transfer.chunk.stream, transfer.chunk.socket) = (socket.id, socket.id);
    transfer.chunk.offset = *offset;
    *offset += length;
    transfer.run_plaintext::<false>();
    None
}

#[inline(always)]
fn turns_to_tls(socket: &Socket, start: [u8; 2]) -> bool {
    match socket.carries {
        Carries::Unknown => matches!(start, [0x14..=0x17, 0x03]),
        // A handshake comes first, or after a short exchange with a proxy.
        _ => socket.offsets[0] < 4096 && start == TLS_HANDSHAKE,
    }
}
