//! The keys of the table by which the probes refuse renames, links and deletes.
//!
//! Each sandbox's keys start from a secret salt, so a process cannot make up a name that collides.

use crate::telltale::{START, mix, of_inode};

/// The gate opens when the monitor has shown no sign of life for this long.
pub const PATIENCE_NANOS: u64 = 5_000_000_000;
/// `ECANCELED`.
pub const REFUSED: i32 = -125;

/// The values of a [`folder`] or an [`entry`]. That of an entry counts first.
pub const OPEN: u64 = 0;
pub const GUARDED: u64 = 1;

/// Its value is set when a check runs, since a kernel can attach one and never call it.
pub const TRIAL: u64 = 0;
/// Its value is the port of the approval API.
pub const PORT: u64 = 1;

/// Its value is the sandbox's salt. Without it, nothing is refused.
pub const fn sandbox(number: u32) -> u64 {
    mix(START, number as u64)
}

pub const fn folder(salt: u64, device: u32, inode: u64) -> u64 {
    mix(salt, of_inode(device, inode))
}

pub fn entry(folder: u64, name: &str) -> u64 {
    name.bytes().fold(folder, |hash, byte| mix(hash, byte.into()))
}

/// Lets a process, or [`ANYONE`], change an entry, all entries of a folder, or [`ANYTHING`].
pub const fn permit(process: u64, what: u64) -> u64 {
    mix(mix(!START, process), what)
}

pub const ANYONE: u64 = 0;
pub const ANYTHING: u64 = 0;
