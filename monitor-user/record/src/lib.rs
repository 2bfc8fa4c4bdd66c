//! The evidence that every stage of whoasked exchanges and stores.
//!
//! A [`Record`] says what was seen and never what it means, so a newer policy or release can
//! judge an old capture again. These types are the capture format: see `docs/capture-format.md`.

mod access;
mod conversation;
mod coverage;
mod gate;
mod kernel;
pub mod path;
mod sandbox;
mod ticket;
mod time;

pub use access::Access;
pub use conversation::*;
pub use coverage::*;
pub use gate::*;
pub use kernel::*;
pub use sandbox::*;
use serde::{Deserialize, Serialize};
pub use ticket::Ticket;
pub use time::Time;

/// One thing seen in one sandbox. A sandbox's records are ordered, and numbered from 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub time: Time,
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// Always first. It comes again when a pod changes, or a restarted monitor continues the log.
    Sandbox(Sandbox),

    Session(Session),
    Message(Message),
    Reasoning(Reasoning),
    Call(Call),
    Result(CallResult),
    Answer(Answer),
    Tool(Tool),

    Fork(Fork),
    Exec(Exec),
    Exit(Exit),
    Files(Files),
    Connect(Connect),
    Traffic(Traffic),
    Loaded(Loaded),
    Identity(Identity),

    Gate(Gate),

    Coverage(Coverage),
    Gap(Gap),
    /// Time has passed, and every earlier event has been recorded.
    Tick,
    /// The sandbox is gone or its log ends: nothing more will explain what is still open.
    End,
}

impl Event {
    /// The thread of conversation that this event is part of, if it is part of one.
    pub fn thread(&self) -> Option<&Thread> {
        match self {
            Self::Session(Session { thread, .. })
            | Self::Message(Message { thread, .. })
            | Self::Reasoning(Reasoning { thread, .. })
            | Self::Call(Call { thread, .. })
            | Self::Result(CallResult { thread, .. })
            | Self::Answer(Answer { thread, .. })
            | Self::Tool(Tool { thread, .. }) => Some(thread),
            _ => None,
        }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
