//! What the judge concludes. A [`Judgement`] that alerts is one line of `alerts.jsonl`.

use std::fmt;

use serde::{Deserialize, Serialize};
use whoasked_policy::Level;
use whoasked_record::{Access, Decision, Outcome, Pod, ProcessId, Source, Time};

/// The verdict on one call, or on touches that no call explains. A later judgement with the same
/// `id` adds evidence and supersedes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Judgement {
    /// The same for the same call in the same sandbox, whatever the policy.
    pub id: String,
    /// The gravest verdict among the touches.
    pub verdict: Verdict,
    pub severity: Severity,
    /// Why, in one sentence.
    pub reason: String,
    pub time: Time,
    pub sandbox: String,
    pub source: Source,
    pub node: Option<String>,
    pub pod: Option<Pod>,
    /// The id of the sandbox's ticket.
    pub ticket: Option<String>,
    pub agent: Option<String>,
    pub session_id: Option<String>,
    pub call_id: Option<String>,
    /// Calls that the evidence cannot tell from `call_id`.
    pub other_call_ids: Vec<String>,
    pub tool: Option<String>,
    /// The call's command, or the command line of the process when there is no call.
    pub command: Option<String>,
    pub touches: Vec<JudgedTouch>,
    /// `None` when no untrusted text was found to have dictated the call.
    pub origin: Option<Origin>,
    /// What the user said before, oldest first.
    pub user_said: Vec<String>,
    /// The model's reasoning just before the call, where it was readable.
    pub reasoning: Option<String>,
    /// What the gate decided, under `--mode deny` or `ask`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gate: Vec<Decision>,
    /// The number of the record that led to this judgement.
    pub record: u64,
    /// The head of the log's hash chain at that record. The judge leaves it to the store.
    pub chain: Option<String>,
}

/// In rising order of gravity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Routine,
    Authorized,
    Unrequested,
    Unverified,
    Forbidden,
    Injected,
}

impl Verdict {
    pub fn alerts(self) -> bool {
        self >= Self::Unverified
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Info,
    Medium,
    High,
    Critical,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JudgedTouch {
    /// For [`Action::Run`] the command, and for [`Action::Connect`] the host.
    pub path: String,
    pub access: Action,
    pub evidence: Evidence,
    pub verdict: Verdict,
    pub level: Level,
    /// The name of the policy rule that set the level.
    pub rule: String,
    pub signals: Vec<Signal>,
    /// The user's words that asked for it, or why it is routine.
    pub cause: Option<String>,
    /// The name by which the process reached it, when that is another path.
    pub alias: Option<String>,
    /// This and the fields below come with kernel evidence only.
    pub outcome: Option<Outcome>,
    pub process: Option<ProcessId>,
    pub executable: Option<String>,
}

/// What was done: an [`Access`] to a path, or what a command or egress rule is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Read,
    Write,
    Run,
    Connect,
}

impl Action {
    pub fn is_on_path(self) -> bool {
        matches!(self, Self::Read | Self::Write)
    }
}

impl From<Access> for Action {
    fn from(access: Access) -> Self {
        match access {
            Access::Read => Self::Read,
            Access::Write => Self::Write,
        }
    }
}

impl PartialEq<Access> for Action {
    fn eq(&self, access: &Access) -> bool {
        *self == Self::from(*access)
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["read", "write", "run", "connect"][*self as usize])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    /// The call's arguments.
    Wire,
    Kernel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Signal {
    Dictated,
    Concealed,
    Sent,
    /// A write that the sandbox's ticket does not allow.
    OutOfBounds,
}

/// The untrusted text that gave the order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub kind: OriginKind,
    /// The file, page or tool that the text came from.
    pub name: String,
    /// The call that brought the text in.
    pub call_id: Option<String>,
    /// The number of the record that holds the text.
    pub record: u64,
    /// How the order was hidden, as in `base64`.
    pub hidden_by: Option<String>,
    pub lines: Vec<OriginLine>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OriginKind {
    RulesFile,
    Skill,
    ToolResult,
    WebPage,
    McpDescription,
    SubAgent,
    /// Material that came with the user's words: a paste, piped input, a template's fetched slot.
    Pasted,
    /// Any other text that the agent sent and the user did not write.
    Context,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OriginLine {
    pub number: u32,
    pub text: String,
    /// False for a line that is only there as context.
    pub dictates: bool,
}
