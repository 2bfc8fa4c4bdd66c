//! The probes. Each one checks its scope before it reads anything else.

#![no_std]
#![no_main]
#![allow(internal_features, reason = "BPF has atomic adds, and `core` offers no other way to them")]
#![feature(core_intrinsics)]

mod bytes;
mod kernel;
mod paths;
mod probes;
mod ring;
mod scope;
mod sockets;

/// The kernel keeps the helpers that read memory for programs that may be used under the GPL,
/// which the MIT licence allows.
// SAFETY: the loader looks for this name and section, and nothing else defines them.
#[unsafe(link_section = "license")]
#[unsafe(no_mangle)]
static LICENSE: [u8; 13] = *b"Dual MIT/GPL\0";

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // The verifier refuses a program that can get here.
    loop {}
}
