//! Copies a process's memory into the ring, in chunks that carry their offset.

use aya_ebpf::{
    bindings::BPF_RB_NO_WAKEUP,
    helpers::generated::{bpf_copy_from_user, bpf_probe_read_user},
    macros::map,
    maps::LruHashMap,
};
use whoasked_events::{Bytes, kind};

use crate::{
    kernel::{fill, opaque, read_user, repeat},
    ring::{EVENTS, Rank, has_room, wake_flags},
    scope,
};

/// By stream and direction, the last plaintext that found no room. A later chunk's offset would
/// show the loss too, but none may come.
#[map]
static LOSSES: LruHashMap<u64, Bytes> = LruHashMap::with_max_entries(4096, 0);

const CHUNK: u64 = 16 << 10;
const PAGE: u64 = 4096;
/// Enough for the 2 GiB that one call can carry.
const MAX_STEPS: u32 = 1 << 18;

/// Bytes to copy: one buffer, or a range of a list of (address, length) pairs.
#[derive(Clone, Copy, Default)]
pub struct Source {
    address: u64,
    left_in_buffer: u64,
    list: u64,
    skip: u64,
    pub length: u64,
}

impl Source {
    #[inline(always)]
    pub fn buffer(address: u64, length: u64) -> Self {
        Self { address, left_in_buffer: length, length, ..Self::default() }
    }

    #[inline(always)]
    pub fn list(list: u64, skip: u64, length: u64) -> Self {
        Self { list, skip, length, ..Self::default() }
    }

    /// The first two bytes, if the first buffer holds them.
    #[inline(always)]
    pub fn start(&self) -> [u8; 2] {
        read_user(if self.list == 0 { self.address } else { read_user(self.list) })
    }
}

#[repr(C)]
pub struct Transfer {
    pub chunk: Bytes,
    pub source: Source,
}

impl Transfer {
    /// Whether all of it reached the ring. Only a sleepable probe can wait for a page.
    #[inline(always)]
    pub fn run<const CAN_SLEEP: bool>(&mut self) -> bool {
        repeat(MAX_STEPS, step::<CAN_SLEEP>, &mut &mut *self);
        self.source.length == 0
    }

    #[inline(always)]
    pub fn run_plaintext<const CAN_SLEEP: bool>(&mut self) {
        let is_whole = self.run::<CAN_SLEEP>();
        let Some(sandbox) = scope::sandbox(self.chunk.header.sandbox) else { return };
        if self.chunk.header.kind == kind::RECEIVED {
            sandbox.epoch += 1;
        }
        if !is_whole {
            self.chunk.length = self.source.length;
            let key = self.chunk.stream ^ u64::from(self.chunk.header.kind) << 56;
            #[allow(clippy::needless_borrows_for_generic_args, reason = "a copy takes stack")]
            let _ = LOSSES.insert(key, &self.chunk, 0);
            sandbox.losses += 1;
        }
    }
}

extern "C" fn step<const CAN_SLEEP: bool>(_: u64, transfer: &mut &mut Transfer) -> u64 {
    let Transfer { chunk, source } = &mut **transfer;
    if source.length == 0 {
        return 1;
    }
    if source.left_in_buffer == 0 {
        let [address, length]: [u64; 2] = read_user(source.list);
        let skipped = source.skip.min(length);
        source.list += 16;
        source.skip -= skipped;
        source.address = address + skipped;
        source.left_in_buffer = length - skipped;
        return 0;
    }

    chunk.length = source.left_in_buffer.min(source.length).min(CHUNK);
    if !send(chunk, source.address) {
        if !CAN_SLEEP {
            return 1;
        }
        // Not while holding space in the ring: a process can make a fault last for ever.
        fault_in(source.address, chunk.length);
        if !send(chunk, source.address) {
            return 1;
        }
    }
    source.address += chunk.length;
    source.left_in_buffer -= chunk.length;
    source.length -= chunk.length;
    chunk.offset += chunk.length;
    (source.length == 0).into()
}

#[inline(always)]
fn fault_in(address: u64, length: u64) {
    for page in 0..=CHUNK / PAGE {
        let mut byte = 0u8;
        let at = address + (page * PAGE).min(length - 1);
        // SAFETY: the helper checks the address, and writes one byte.
        unsafe { bpf_copy_from_user((&raw mut byte).cast(), 1, at as _) };
    }
}

/// Space is reserved in constant sizes only, so take the smallest that fits.
#[inline(never)]
fn send(chunk: &Bytes, address: u64) -> bool {
    match chunk.length {
        ..=256 => send_within::<256>(chunk, address),
        257..=1024 => send_within::<1024>(chunk, address),
        1025..=4096 => send_within::<4096>(chunk, address),
        _ => send_within::<{ CHUNK as usize }>(chunk, address),
    }
}

#[inline(always)]
fn send_within<const ROOM: usize>(chunk: &Bytes, address: u64) -> bool {
    let length = opaque(&chunk.length);
    let bytes = size_of::<Slot<ROOM>>() as u64;
    if length > ROOM as u64 || !has_room(Rank::Plaintext, chunk.header.sandbox, bytes) {
        return false;
    }
    let Some(mut slot) = EVENTS.reserve::<Slot<ROOM>>(0) else { return false };
    let start = slot.as_mut_ptr();
    // SAFETY: the slot has room for the head and `length` bytes, and the helper checks `address`.
    let failed = unsafe {
        fill(&raw mut (*start).head, |word| (&raw const *chunk).cast::<u64>().add(word).read());
        bpf_probe_read_user((&raw mut (*start).data).cast(), length as u32, address as _) != 0
    };
    if failed {
        slot.discard(BPF_RB_NO_WAKEUP.into());
        return false;
    }
    slot.submit(wake_flags());
    true
}

#[repr(C)]
struct Slot<const ROOM: usize> {
    head: Bytes,
    data: [u8; ROOM],
}
