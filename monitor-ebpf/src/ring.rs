//! The one ring, and who may use how much of it.

use aya_ebpf::{
    bindings::{
        BPF_RB_AVAIL_DATA, BPF_RB_CONS_POS, BPF_RB_FORCE_WAKEUP, BPF_RB_NO_WAKEUP, BPF_RB_PROD_POS,
    },
    helpers::generated::bpf_ringbuf_output,
    macros::map,
    maps::{Array, RingBuf},
};
use whoasked_events::{Monitor, RING_BYTES};

use crate::{kernel::Entry, scope};

#[map]
pub static EVENTS: RingBuf = RingBuf::with_byte_size(RING_BYTES, 0);

#[map]
static MONITOR: Array<Monitor> = Array::with_max_entries(1, 0);

/// An event is shed once this many [`PARTS`] of the ring are full, so that a flood of what matters
/// less leaves room for what matters more.
#[derive(Clone, Copy)]
#[repr(u64)]
pub enum Rank {
    Bulk = 3,
    Process = 4,
    Telltale = 6,
    Plaintext = 26,
    Vital = 27,
}

const PARTS: u64 = 32;
const PART: u64 = RING_BYTES as u64 / PARTS;
/// However full others have made the ring, a sandbox may add this much while the monitor works
/// through it once. Ranks divide this as they do the ring.
const SHARE: u64 = 8 << 20;
/// The rest is for the events that only end what is on record.
const CEILING: u64 = RING_BYTES as u64 - (1 << 20);
/// Roughly the size of an event that carries no plaintext and no path.
pub const SMALL: u64 = 256;

#[inline(always)]
pub fn is_crowded() -> bool {
    EVENTS.query(BPF_RB_AVAIL_DATA.into()) >= Rank::Bulk as u64 * PART
}

/// Whether the sandbox may add so many bytes, which then count against its share.
#[inline(always)]
pub fn has_room(rank: Rank, sandbox: u32, bytes: u64) -> bool {
    if !is_crowded() {
        return true;
    }
    let Some(sandbox) = scope::sandbox(sandbox) else { return false };
    if EVENTS.query(BPF_RB_CONS_POS.into()) >= sandbox.share_start {
        sandbox.share_start = EVENTS.query(BPF_RB_PROD_POS.into());
        sandbox.share_used = 0;
    }
    let is_within_share = sandbox.share_used < rank as u64 * (SHARE / PARTS);
    let limit = if is_within_share { CEILING } else { rank as u64 * PART };
    let has_room = EVENTS.query(BPF_RB_AVAIL_DATA.into()) < limit;
    if has_room {
        sandbox.share_used += bytes;
    }
    has_room
}

#[inline(always)]
pub fn monitor() -> Option<&'static mut Monitor> {
    MONITOR.get_ptr_mut(0).entry()
}

/// A wake-up costs more than the rest of a probe, so a busy monitor does without.
#[inline(always)]
pub fn wake_flags() -> u64 {
    if monitor().is_some_and(|it| it.is_polling != 0) { BPF_RB_NO_WAKEUP.into() } else { 0 }
}

#[inline(always)]
pub fn send<T>(event: &T) -> bool {
    send_sized(event, size_of::<T>() as u64, wake_flags())
}

#[inline(always)]
pub fn send_urgently<T>(event: &T) -> bool {
    send_sized(event, size_of::<T>() as u64, BPF_RB_FORCE_WAKEUP.into())
}

#[inline(always)]
pub fn send_sized<T>(event: &T, bytes: u64, flags: u64) -> bool {
    let (ring, event) = (&raw const EVENTS, &raw const *event);
    // SAFETY: the verifier proves that `bytes` lie inside the event.
    unsafe { bpf_ringbuf_output(ring as _, event as _, bytes, flags) == 0 }
}
