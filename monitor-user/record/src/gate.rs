//! What the gate held, and what was decided.

use serde::{Deserialize, Serialize};

use crate::{Access, FileOp, ProcessId, is_default};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gate {
    /// From here on the gate is shut, until a [`GapKind::Gate`](crate::GapKind::Gate) says not.
    Armed(Armed),
    Held(Held),
    /// A person is asked.
    Asked(Box<Matter>),
    Decided(Box<Decision>),
    /// The monitor has let go of the sandbox.
    Disarmed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Observe,
    Deny,
    Ask,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Armed {
    pub mode: Mode,
    /// Renames, links and deletes are refused too, and not only opens.
    pub guards_names: bool,
}

/// An open that waits in the kernel.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Held {
    pub process: ProcessId,
    /// Its nearest recorded ancestor, or itself, if its fork or exec was shed in a flood.
    #[serde(skip_serializing_if = "is_default")]
    pub under: Option<ProcessId>,
    /// `path` is the name under which the file was guarded, however it was reached.
    pub op: FileOp,
}

/// A touch that the gate stopped, and its circumstances.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Matter {
    /// What `approve` and `deny` take. It is the same all through a call, or a ticket.
    pub request: String,
    pub path: String,
    pub access: Access,
    /// `None` for the first write of a ticket that requires approval.
    pub alert: Option<String>,
    pub ticket: Option<String>,
    pub session: Option<String>,
    pub call_id: Option<String>,
    pub agent: Option<String>,
    pub agent_version: Option<String>,
    pub model: Option<String>,
    /// BLAKE3 of what the user has said, as it is stored, with a line feed after each message.
    pub prompt_hash: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    #[serde(flatten)]
    pub matter: Matter,
    pub approved: bool,
    pub how: How,
    /// The person, if it was one.
    pub by: Option<String>,
    /// Since the request, if there was one.
    pub waited_ms: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum How {
    /// `whoasked approve` or `whoasked deny`.
    Command,
    Api,
    /// `--mode deny` asks nobody.
    Mode,
    /// Nobody answered in time, or before the monitor stalled or ended.
    Silence,
    /// The same was denied a moment ago, or the sandbox has asked too often.
    RateLimit,
    /// The call's one request did not show this touch.
    NotShown,
}
