//! The conversation and the kernel's ledger as one sequence.

mod build;
mod screen;

pub use build::TimelineBuilder;
use serde::Serialize;
use whoasked_judge::{Judgement, OriginKind, Verdict};
use whoasked_record::{
    FileOp, GapKind, Gate, Outcome, Peer, ProcessId, Sandbox, Session, Time, Withheld,
    path::file_name,
};

use crate::words::{self, count, name};

const LONGEST_EXECUTABLE: usize = 32;

/// A session, a sandbox or the surroundings of one call.
#[derive(Debug, Default, Serialize)]
pub struct Timeline {
    pub sandbox: Sandbox,
    pub session: Option<Session>,
    pub entries: Vec<Entry>,
    /// Every program that was started, parents before their children.
    #[serde(skip)]
    pub(crate) programs: Vec<Program>,
}

#[derive(Debug, Serialize)]
pub struct Entry {
    pub record: u64,
    pub time: Time,
    /// The sub-agent or side request that this belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    #[serde(flatten)]
    pub strand: Strand,
}

#[derive(Debug, Serialize)]
#[serde(tag = "strand", rename_all = "snake_case")]
pub enum Strand {
    User {
        text: String,
    },
    /// Text that went to the model and that the user did not write.
    Untrusted {
        kind: OriginKind,
        name: String,
        text: String,
    },
    /// A run of instructions and tool descriptions from the agent, none of them an alert's origin.
    Context {
        parts: Vec<Part>,
    },
    Reasoning {
        text: Option<String>,
    },
    Call(Call),
    Result {
        call_id: String,
        text: String,
        withheld: Option<Withheld>,
    },
    Answer {
        text: String,
    },
    /// What processes did that is attributed to no call.
    Kernel(Activity),
    /// A verdict on touches that no call explains.
    Judgement(Box<Judgement>),
    Gap {
        kind: GapKind,
        detail: String,
    },
    /// `text` puts `gate` into words.
    Gate {
        text: String,
        gate: Gate,
    },
    Note {
        text: String,
    },
}

#[derive(Debug, Serialize)]
pub struct Part {
    pub name: String,
    pub text: String,
}

#[derive(Debug, Serialize)]
pub struct Call {
    pub call_id: String,
    pub tool: String,
    pub input: String,
    pub judgement: Option<Box<Judgement>>,
    pub kernel: Activity,
}

#[derive(Debug, Default, Serialize)]
pub struct Activity {
    pub events: Vec<KernelEvent>,
    /// Reads of paths that the policy does not care about.
    pub ordinary_reads: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct KernelEvent {
    pub record: u64,
    pub time: Time,
    pub pid: u32,
    #[serde(flatten)]
    pub action: Action,
    /// For a touch of a sensitive path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Action {
    Exec { executable: String, argv: Vec<String> },
    Exit { status: i32 },
    File(FileOp),
    Connect { peer: Peer, outcome: Outcome },
    Traffic { peer: Option<Peer>, sent: u64, received: u64 },
}

#[derive(Debug)]
pub(crate) struct Program {
    pub process: ProcessId,
    /// The program that ran before it in this process, or in the nearest ancestor.
    pub parent: Option<usize>,
    pub executable: String,
    pub command_line: String,
    /// The entry that shows its start, unless another session started it.
    pub entry: Option<usize>,
}

impl Timeline {
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.entries.iter().filter_map(|entry| match &entry.strand {
            Strand::Call(call) => Some(call),
            _ => None,
        })
    }

    pub fn alerts(&self) -> impl Iterator<Item = &Judgement> {
        self.entries.iter().filter_map(Entry::judgement).filter(|found| found.verdict.alerts())
    }

    /// Keeps only what bears on one call: the user's words before it, the reasoning just before,
    /// gaps, the call and its result.
    pub fn narrow_to_call(&mut self, call_id: &str) {
        let is_call =
            |entry: &Entry| matches!(&entry.strand, Strand::Call(call) if call.call_id == call_id);
        let Some(call) = self.entries.iter().position(is_call) else { return };
        let is_result = |entry: &Entry| matches!(&entry.strand, Strand::Result { call_id: id, .. } if id == call_id);
        let end = self.entries.iter().position(is_result).unwrap_or(self.entries.len());
        let turn = self.entries[..call]
            .iter()
            .rposition(|entry| matches!(entry.strand, Strand::Result { .. } | Strand::User { .. }));
        let mut indexes = 0..;
        self.entries.retain(|entry| {
            let index = indexes.next().unwrap_or_default();
            match entry.strand {
                Strand::User { .. } => index < call,
                Strand::Gap { .. } => index < end,
                Strand::Reasoning { .. } => turn < Some(index) && index < call,
                Strand::Kernel(_) | Strand::Gate { .. } => call < index && index < end,
                _ => index == call || index == end,
            }
        });
        self.programs.clear();
    }

    pub(crate) fn agent(&self) -> Option<&String> {
        self.session.as_ref().map(|session| &session.agent).filter(|agent| !agent.is_empty())
    }

    /// How many calls, alerts and gaps there are.
    pub(crate) fn totals(&self) -> String {
        let gaps = self.entries.iter().filter(|entry| matches!(entry.strand, Strand::Gap { .. }));
        let (calls, alerts) = (self.calls().count(), self.alerts().count());
        [count(calls, "call"), count(alerts, "alert"), count(gaps.count(), "gap")].join(", ")
    }
}

impl Entry {
    pub fn judgement(&self) -> Option<&Judgement> {
        match &self.strand {
            Strand::Call(call) => call.judgement.as_deref(),
            Strand::Judgement(judgement) => Some(judgement),
            _ => None,
        }
    }

    /// The time of day in UTC.
    pub(crate) fn clock(&self) -> String {
        self.time.0.strftime("%T%.3f").to_string()
    }
}

impl Call {
    /// The input without JSON's quoting: one `name: value` for each argument.
    pub(crate) fn readable_input(&self) -> String {
        let Ok(serde_json::Value::Object(arguments)) = serde_json::from_str(&self.input) else {
            return self.input.clone();
        };
        let argument = |(name, value): (&String, &serde_json::Value)| match value.as_str() {
            Some(text) => format!("{name}: {text}"),
            None => format!("{name}: {value}"),
        };
        arguments.iter().map(argument).collect::<Vec<_>>().join("\n")
    }
}

impl Activity {
    /// At most `limit` events, in order. Sensitive touches are kept first, then connections.
    pub(crate) fn notable(&self, limit: usize) -> Vec<&KernelEvent> {
        let mut events: Vec<_> = self.events.iter().enumerate().collect();
        events.sort_by_key(|(_, event)| {
            let kind = match event.action {
                Action::Connect { peer: Peer::Ip(_) | Peer::Host(_), .. }
                | Action::Traffic { .. } => 0,
                Action::Exec { .. } => 1,
                _ => 2,
            };
            (std::cmp::Reverse(event.verdict), kind)
        });
        events.truncate(limit);
        events.sort_unstable_by_key(|(index, _)| *index);
        events.into_iter().map(|(_, event)| event).collect()
    }

    /// What is left out when `limit` events are shown.
    pub(crate) fn folded(&self, limit: usize) -> Option<String> {
        let hidden = self.events.len().saturating_sub(limit);
        let event = if limit == 0 { "event" } else { "more event" };
        let parts = [(hidden, event), (self.ordinary_reads, "ordinary read")];
        let parts = parts.iter().filter(|(number, _)| *number > 0);
        let parts: Vec<_> = parts.map(|(number, noun)| count(*number, noun)).collect();
        (!parts.is_empty()).then(|| parts.join(", "))
    }
}

impl Action {
    pub(crate) fn verb(&self) -> String {
        match self {
            Self::Exec { .. } => "exec".into(),
            Self::Exit { .. } => "exit".into(),
            Self::File(file) => name(file.op).replace("read_write", "update"),
            Self::Connect { .. } => "connect".into(),
            Self::Traffic { .. } => "tls".into(),
        }
    }

    pub(crate) fn object(&self) -> String {
        let address = |peer: &Peer| match peer {
            Peer::Ip(address) => address.to_string(),
            Peer::Unix(name) | Peer::Host(name) => name.clone(),
        };
        match self {
            Self::Exec { executable, argv } => command_line(executable, argv),
            Self::Exit { status } if status & 0x7f != 0 => format!("on signal {}", status & 0x7f),
            Self::Exit { status } => format!("with status {}", status >> 8),
            Self::File(FileOp { path, source: Some(source), .. }) => {
                format!("{path} (from {source})")
            }
            Self::File(FileOp { path, requested: Some(alias), .. }) => {
                format!("{path} (as {alias})")
            }
            Self::File(file) => file.path.clone(),
            Self::Connect { peer, .. } => address(peer),
            Self::Traffic { peer, sent, received } => {
                let peer = peer.as_ref().map_or("an unknown peer".into(), address);
                format!("{peer}: {sent} bytes sent, {received} received")
            }
        }
    }

    /// Like `object`, without the folders of an executable that would fill the row.
    pub(crate) fn short_object(&self) -> String {
        match self {
            Self::Exec { executable, argv } if executable.len() > LONGEST_EXECUTABLE => {
                command_line(&format!("…/{}", file_name(executable)), argv)
            }
            _ => self.object(),
        }
    }

    /// `None` when it simply worked.
    pub(crate) fn failure(&self) -> Option<String> {
        let (Self::File(FileOp { outcome, .. }) | Self::Connect { outcome, .. }) = self else {
            return None;
        };
        match outcome {
            Outcome::Succeeded => None,
            Outcome::Failed(errno) => Some(format!("failed: {}", words::error_text(*errno))),
            Outcome::Attempted => Some("attempted".into()),
        }
    }
}

/// Starts with the real executable, because a program can put any name in `argv[0]`.
fn command_line(executable: &str, argv: &[String]) -> String {
    argv.iter().skip(1).fold(executable.to_owned(), |mut line, argument| {
        let quote = if argument.is_empty() || argument.contains(' ') { "'" } else { "" };
        line.extend([" ", quote, argument, quote]);
        line
    })
}
