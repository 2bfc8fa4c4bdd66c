//! The probes on TLS libraries. They may sleep, to wait for a page that the process has not used.

use aya_ebpf::{
    helpers::{bpf_get_current_pid_tgid, generated::bpf_get_attach_cookie},
    macros::{map, uprobe, uretprobe},
    maps::LruHashMap,
    programs::{ProbeContext, RetProbeContext},
};
use whoasked_events::{Bytes, Process, UNTRACKED, kind, ssl_cookie};

use super::syscall::notify;
use crate::{
    bytes::{Source, Transfer},
    kernel::{Entry, Registers, read_user, register::*},
    scope::{self, FULL_FAVOUR},
    sockets::{self, Endpoint, MUTED, STREAMS, Stream},
};

/// By thread and stack pointer, since one TLS call can run inside another.
#[map]
static CALLS: LruHashMap<[u64; 2], Call> = LruHashMap::with_max_entries(1 << 13, 0);

/// What a function was given, kept for its return.
#[derive(Clone, Copy)]
#[repr(C)]
struct Call {
    object: u64,
    buffer: u64,
    /// Where OpenSSL will put the count, or rustls's record number.
    detail: u64,
}

/// rustls's `ContentType::ApplicationData`, by its place in the enum.
const APPLICATION_DATA: u8 = 3;
/// The errors that `decrypt` returns have tags up to this one. `Ok` has a higher one, which
/// differs between releases.
const LAST_DECRYPT_ERROR: u8 = 0x11;

#[uprobe(sleepable)]
fn rustls_encrypt(context: ProbeContext) -> u32 {
    let Some(process) = scope::watched() else { return 0 };
    let registers = Registers(context.regs.cast());
    let (object, message) = (registers.get(SI), registers.get(DX));
    start_if_first(process, object, registers.get(CX));

    let [list, first, second, third, content]: [u64; 5] = read_user(message);
    if content as u8 == APPLICATION_DATA {
        let source = match list {
            0 => Source::buffer(first, second),
            _ => Source::list(list, second, third.saturating_sub(second)),
        };
        capture(process, object, kind::SENT, &source, false);
    }
    0
}

#[uprobe]
fn rustls_decrypt(context: ProbeContext) -> u32 {
    if scope::watched().is_some() {
        let registers = Registers(context.regs.cast());
        let (object, buffer) = (registers.get(SI), registers.get(DI));
        keep(registers, Call { object, buffer, detail: registers.get(CX) });
    }
    0
}

#[uretprobe(sleepable)]
fn rustls_decrypted(context: RetProbeContext) -> u32 {
    let Some(process) = scope::watched() else { return 0 };
    let Some(call) = take(Registers(context.regs.cast())) else { return forgotten(process) };
    start_if_first(process, call.object, call.detail);

    let [tag, address, length, content]: [u64; 4] = read_user(call.buffer);
    if tag as u8 > LAST_DECRYPT_ERROR && content as u8 == APPLICATION_DATA {
        capture(process, call.object, kind::RECEIVED, &Source::buffer(address, length), false);
    }
    0
}

#[uprobe]
fn ssl_entry(context: ProbeContext) -> u32 {
    if scope::watched().is_none() {
        return 0;
    }
    let registers = Registers(context.regs.cast());
    // SAFETY: the helper is given this probe's own context.
    let cookie = unsafe { bpf_get_attach_cookie(context.regs.cast()) };
    let (fourth, fifth) = (registers.get(CX), registers.get(R8));
    let detail = match cookie & ssl_cookie::COUNT_IS_RETURNED {
        3 => fourth,
        4 => fifth,
        _ => 0,
    };
    keep(registers, Call { object: registers.get(DI), buffer: registers.get(SI), detail });
    if let Some(thread) = sockets::thread() {
        thread.last_written = Endpoint::default();
    }
    0
}

/// Only the return says how much was taken, so a partial or retried write counts once.
#[uretprobe(sleepable)]
fn ssl_return(context: RetProbeContext) -> u32 {
    let Some(process) = scope::watched() else { return 0 };
    let registers = Registers(context.regs.cast());
    let (call, result) = (take(registers), registers.get(AX) as i32);
    if result <= 0 {
        return 0;
    }
    let Some(call) = call else { return forgotten(process) };
    // SAFETY: the helper is given this probe's own context.
    let cookie = unsafe { bpf_get_attach_cookie(context.regs.cast()) };
    let length = if call.detail == 0 { result as u64 } else { read_user(call.detail) };
    let kind = if cookie & ssl_cookie::WRITES != 0 { kind::SENT } else { kind::RECEIVED };
    if sockets::stream(process, call.object).is_some_and(|stream| stream.on.is_closed()) {
        let _ = STREAMS.remove([process.id, call.object]);
    }
    capture(process, call.object, kind, &Source::buffer(call.buffer, length), true);
    0
}

#[inline(always)]
fn keep(registers: Registers, call: Call) {
    let _ = CALLS.insert([bpf_get_current_pid_tgid(), registers.get(SP)], call, 0);
}

#[inline(always)]
fn take(registers: Registers) -> Option<Call> {
    // The return has popped its address.
    let key = [bpf_get_current_pid_tgid(), registers.get(SP) - 8];
    let call = *CALLS.get_ptr_mut(key).entry()?;
    let _ = CALLS.remove(key);
    Some(call)
}

/// A flood of calls that never return has pushed this one out.
#[inline(always)]
fn forgotten(process: &Process) -> u32 {
    notify(process, kind::FORGOTTEN_CALL, 0);
    0
}

/// New keys number their records from 0, perhaps at an address that older ones had.
#[inline(always)]
fn start_if_first(process: &Process, object: u64, record_number: u64) {
    if record_number == 0 {
        let _ = STREAMS.remove([process.id, object]);
    }
}

/// `has_returned` says that a write to the socket may already have happened, inside the call.
#[inline(never)]
fn capture(
    process: &mut Process,
    object: u64,
    kind: u32,
    source: &Source,
    has_returned: bool,
) -> Option<()> {
    let stream = sockets::stream(process, object).or_else(|| {
        let stream = Stream { id: sockets::new_id(object), ..Stream::default() };
        STREAMS.insert([process.id, object], stream, 0).ok()?;
        sockets::stream(process, object)
    })?;
    if stream.on.socket == 0 {
        let thread = sockets::thread()?;
        if kind == kind::RECEIVED {
            stream.on = thread.last_read;
        } else if has_returned && thread.last_written.socket != 0 {
            stream.on = thread.last_written;
        } else {
            thread.unbound = object;
        }
    }
    let socket = stream.on.socket;
    if socket == UNTRACKED || MUTED.get_ptr(socket).is_some() {
        return None;
    }

    process.favour = FULL_FAVOUR;
    let offset = &mut stream.offsets[usize::from(kind == kind::SENT)];
    let header = scope::header(kind, process);
    let chunk = Bytes { header, stream: stream.id, socket, offset: *offset, length: 0 };
    *offset += source.length;
    Transfer { chunk, source: *source }.run_plaintext::<true>();
    None
}
