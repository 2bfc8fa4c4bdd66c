//! What the monitor could and could not see.

use serde::{Deserialize, Serialize};

use crate::{ProcessId, is_default};

/// Whether a process that uses the network has its TLS read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Coverage {
    pub process: ProcessId,
    /// The TLS libraries that are probed in it. Empty when no hook point was found.
    pub libraries: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub reason: Option<String>,
}

/// Something happened that is not in the records.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Gap {
    pub kind: GapKind,
    #[serde(skip_serializing_if = "is_default")]
    pub process: Option<ProcessId>,
    #[serde(skip_serializing_if = "is_default")]
    pub session: Option<String>,
    /// The cause, for a person to read.
    pub detail: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GapKind {
    /// Part of a conversation was lost or could not be decoded.
    #[default]
    Conversation,
    /// The process spoke TLS that no probe reads. It may be an agent, or any other program.
    UnreadTls,
    /// The process was running before the monitor attached, or while it was down.
    LateAttach,
    /// File or process events were shed or lost.
    KernelEvents,
    /// The process took a route to files that the probes do not see, such as io_uring.
    UnseenRoute,
    /// The agent's traffic or log no longer fits its profile.
    Drift,
    /// A row of an agent's own log was torn or of an unknown type.
    LogRow,
    /// The store dropped records to stay within its limits, or could not write them.
    Store,
    /// The gate was open, or could not guard a path.
    Gate,
}
