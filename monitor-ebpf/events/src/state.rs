//! The values of the maps that both sides use.

pub const MAX_SANDBOXES: u32 = 4096;
/// What one sandbox may have at once, so that it cannot fill the maps that all share.
pub const MAX_PROCESSES: i64 = 1 << 14;
pub const MAX_SOCKETS: i64 = 1 << 13;
/// A hold ends when the monitor has shown no sign of life for this long.
pub const STALL_NANOS: u64 = 2_000_000_000;
/// And after this long in any case.
pub const HOLD_NANOS: u64 = 15_000_000_000;

shared! {
    pub struct Process {
        pub id: u64,
        /// While the process is not on record: its nearest ancestor that is.
        pub unrecorded_under: u64,
        pub sandbox: u32,
        pub pid: u32,
        /// Changes whenever the process gets new code.
        pub image: u32,
        pub forks: u32,
        /// How many more generations are favoured in a flood, being close to an agent.
        pub favour: u32,
        pub has_connected: u32,
    }

    pub struct Sandbox {
        /// Changes whenever plaintext arrives, since a new call makes an old open news again.
        pub epoch: u64,
        /// File and process events that found no room.
        pub shed: u64,
        /// Changes whenever plaintext finds no room.
        pub losses: u64,
        pub processes: i64,
        pub sockets: i64,
        /// The bytes that it has put in a crowded ring since the position `share_start`.
        pub share_used: u64,
        pub share_start: u64,
    }

    pub struct Monitor {
        /// Nanoseconds since boot.
        pub heartbeat: u64,
        /// Not 0 while it reads the ring on a timer, and needs no wake-up.
        pub is_polling: u64,
    }
}

/// The number that a process is recorded under: its start in clock ticks, then its pid.
pub const fn process_id(start_nanos: u64, pid: u32) -> u64 {
    ((start_nanos / 10_000_000) & 0x7fff_ffff) << 22 | pid as u64
}
