//! Loads the probes and turns what they see into records.
//!
//! [`Sensor::start`] watches nothing yet. [`Sensor::watch`] names a cgroup as a sandbox, and
//! [`Sensor::poll`] reports what happened in it, in the order in which it happened.

mod adopt;
mod btf;
mod cgroup;
mod connections;
mod error;
mod event;
mod examiner;
pub mod gate;
mod inside;
mod launch;
mod opening;
mod paths;
mod prober;
mod procfs;
mod programs;
mod sandbox;
mod sensor;
mod support;
mod syscalls;
mod turns;
mod uprobes;
mod watch;

pub use btf::layout as kernel_layout;
pub use cgroup::Cgroup;
pub use error::Error;
pub use launch::{Account, Launched};
pub use programs::EmptyProbe;
pub use sandbox::Sandbox;
pub use sensor::{Config, Sensor, Statistics};
pub use support::{Check, checks};
use whoasked_record::{Event, ProcessId, Time, Traffic};

/// Something that happened in a sandbox. Connections are the TCP connections that it opened.
#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "each is handed over at once, and none is kept")]
pub enum Observation<'a> {
    Event(Event),
    Opened {
        connection: u64,
        process: ProcessId,
    },
    /// The next bytes of a connection: those inside TLS, if it uses TLS.
    Plaintext {
        connection: u64,
        direction: Direction,
        bytes: &'a [u8],
    },
    /// Bytes are missing here.
    Lost {
        connection: u64,
        direction: Direction,
    },
    /// `traffic` is there if the connection used TLS.
    Closed {
        connection: u64,
        traffic: Option<Traffic>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Received,
    Sent,
}

/// Receives each observation.
pub trait Observer: FnMut(&mut Sandbox, Time, Observation<'_>) {}

impl<F: FnMut(&mut Sandbox, Time, Observation<'_>)> Observer for F {}
