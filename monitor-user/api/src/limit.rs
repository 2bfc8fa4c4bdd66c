//! The bounds on a sandbox's conversations. Those on its connections are in `whoasked_wire::limit`.

use whoasked_wire::limit::Limit;

pub(crate) const PARTS: Limit = Limit { most: 100_000, of: "parts in a request or reply" };
pub(crate) const CONNECTIONS: Limit = Limit { most: 16_384, of: "open connections in a sandbox" };

/// Past these, the sessions that have been idle longest are forgotten. That loses nothing: the
/// history of one that returns is recorded again.
pub(crate) const SESSIONS: usize = 1024;
pub(crate) const HASHES: usize = 1 << 20;

/// The bytes kept of an id, name or label, which every event repeats.
pub(crate) const NAME: usize = 200;
/// The bytes in a working folder: Linux's `PATH_MAX`.
pub(crate) const PATH: usize = 4096;
/// The size of each small set: a session's signs of drift, a process's model hosts, and the texts
/// that tie a sub-agent to a call.
pub(crate) const NOTES: usize = 64;
/// The calls of one thread that can wait to be paired with a result by name.
pub(crate) const AWAITED: usize = 128;
