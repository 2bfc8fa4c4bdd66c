//! The one ring, and who may use how much of it.

use aya_ebpf::{
    bindings::{BPF_RB_AVAIL_DATA, BPF_RB_FORCE_WAKEUP, BPF_RB_NO_WAKEUP},
    helpers::generated::bpf_ringbuf_output,
    macros::map,
    maps::{Array, RingBuf},
};
use whoasked_events::{Monitor, RING_BYTES};

use crate::kernel::Entry;

#[map]
pub static EVENTS: RingBuf = RingBuf::with_byte_size(RING_BYTES, 0);

#[map]
static MONITOR: Array<Monitor> = Array::with_max_entries(1, 0);

/// An event is shed once the ring is this many sixteenths full, so that a flood of what matters
/// less leaves room for what matters more.
#[derive(Clone, Copy)]
#[repr(u64)]
pub enum Rank {
    Bulk = 3,
    Process = 4,
    Telltale = 6,
    Plaintext = 15,
    Vital = 16,
}

#[inline(always)]
pub fn has_room(rank: Rank) -> bool {
    EVENTS.query(BPF_RB_AVAIL_DATA.into()) < rank as u64 * u64::from(RING_BYTES / 16)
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
