//! Keeps a new connection's first packet back until the process has its probes. No TLS library
//! takes plaintext before its handshake is answered, so nothing is missed, and no process is
//! stopped or signalled. TCP sends the packet again by itself.

use aya_ebpf::{macros::cgroup_skb, programs::SkBuffContext};
use whoasked_events::STALL_NANOS;

use crate::{
    kernel::{Entry, now, opaque},
    ring,
    sockets::HELD,
};

const DROP: i32 = 0;
const PASS: i32 = 1;
/// The most that IP and TCP headers take. Any ClientHello makes a longer packet.
const BARE_PACKET: u32 = 100;

#[cgroup_skb(egress)]
fn hold(context: SkBuffContext) -> i32 {
    // SAFETY: the verifier proves that the context is a packet, which has this field.
    let sock = unsafe { (&raw const (*context.skb.skb).__bindgen_anon_2).cast::<u64>().read() };
    // The scope check: only a watched process's socket is ever here.
    let Some(deadline) = HELD.get_ptr_mut(opaque(&sock)).entry() else { return PASS };
    let heartbeat = ring::monitor().map_or(0, |monitor| monitor.heartbeat);
    let is_held = now() < (*deadline).min(heartbeat + STALL_NANOS);
    if is_held && context.len() > BARE_PACKET { DROP } else { PASS }
}
