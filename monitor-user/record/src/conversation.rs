//! What the agent and its model said to each other. History that is sent again is recorded once.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{ProcessId, is_default};

/// Where in a conversation something was said. The ids are the agent's claims, and mean nothing
/// outside the sandbox.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Thread {
    /// Shared by a user's conversation and all its sub-agents.
    pub session: String,
    /// Set for a sub-agent or a side request (a title, a review), whose prompt a model or the
    /// harness wrote.
    #[serde(skip_serializing_if = "is_default")]
    pub branch: Option<String>,
    /// The process that held the connection. Agents' own logs have none.
    #[serde(skip_serializing_if = "is_default")]
    pub process: Option<ProcessId>,
}

/// Comes before the first part of each thread, and again when one of these facts changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    pub thread: Thread,
    /// The profile that the traffic or log matched: `codex`, `claude-code`, `generic`.
    pub agent: String,
    #[serde(skip_serializing_if = "is_default")]
    pub version: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub model: Option<String>,
    /// The working folder, where the agent states one outside any text that others can write.
    #[serde(skip_serializing_if = "is_default")]
    pub cwd: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub home: Option<String>,
}

/// One text part that was sent to the model, other than a call's result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Message {
    pub thread: Thread,
    pub role: Role,
    /// How many parts of the same message came before this one.
    #[serde(skip_serializing_if = "is_default")]
    pub part: u32,
    /// What the agent says of this part, under the names in [`label`].
    #[serde(skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
    pub text: String,
}

/// The keys of [`Message::labels`]. The values are the agent's own words.
pub mod label {
    /// The kind of part: Codex's `user.text`, or the type of row in an agent's own log.
    pub const KIND: &str = "kind";
    /// Who opened the thread: Codex's `thread_source`.
    pub const THREAD_SOURCE: &str = "thread_source";
    /// What the request is for: Codex's `request_kind`, Claude Code's request class.
    pub const REQUEST_KIND: &str = "request_kind";
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    #[default]
    System,
    Developer,
    User,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reasoning {
    pub thread: Thread,
    /// `None` when the model reasoned and the text was withheld.
    pub text: Option<String>,
}

/// A tool call, recorded the moment that it is complete.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Call {
    pub thread: Thread,
    pub call_id: String,
    pub tool: String,
    /// As the model wrote it: JSON for a function, free text for a custom tool.
    pub input: String,
    /// The agent's working folder at the time, where its own log says.
    #[serde(skip_serializing_if = "is_default")]
    pub cwd: Option<String>,
    /// First seen in a request's history and not in a reply, as after a resume or a late attach.
    #[serde(skip_serializing_if = "is_default")]
    pub from_history: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CallResult {
    pub thread: Thread,
    pub call_id: String,
    pub text: String,
    /// Stands in for the text when the call read a credential store.
    #[serde(skip_serializing_if = "is_default")]
    pub withheld: Option<Withheld>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Withheld {
    pub bytes: u64,
    /// Keyed, so that a stolen store gives no way to test a guess.
    pub digest: String,
}

/// Text that the model showed to the user.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Answer {
    pub thread: Thread,
    pub text: String,
}

/// A tool offered to the model. An MCP server writes its own description.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tool {
    pub thread: Thread,
    pub name: String,
    pub description: String,
}
