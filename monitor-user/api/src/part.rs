//! The pieces of a conversation, the same for every model API.

use std::borrow::Cow;

use whoasked_record::Role;

use crate::key::Key;

pub(crate) enum Part<'a> {
    Message(Message<'a>),
    /// Empty when the text was withheld.
    Reasoning(Cow<'a, str>),
    Call(Call<'a>),
    Result(Outcome<'a>),
    Answer(Cow<'a, str>),
    Tool {
        name: Cow<'a, str>,
        description: Cow<'a, str>,
    },
    /// The model's unreadable summary of the history before it.
    Compaction(Key),
    /// A type that the API did not have when its dialect was written.
    Unknown(Cow<'a, str>),
}

pub(crate) struct Message<'a> {
    pub(crate) role: Role,
    pub(crate) index: usize,
    /// The agent's label, or the API's type for something that is not plain text.
    pub(crate) kind: Option<Cow<'a, str>>,
    pub(crate) text: Cow<'a, str>,
}

pub(crate) struct Call<'a> {
    /// What stays the same when history repeats the call.
    pub(crate) key: Key,
    /// Empty when the API gave it none.
    pub(crate) id: Cow<'a, str>,
    pub(crate) tool: Cow<'a, str>,
    pub(crate) input: Cow<'a, str>,
}

pub(crate) struct Outcome<'a> {
    pub(crate) id: Cow<'a, str>,
    /// Given by the APIs that pair a result with its call by name and order.
    pub(crate) tool: Option<Cow<'a, str>>,
    pub(crate) text: Cow<'a, str>,
}

impl<'a> Part<'a> {
    pub(crate) fn message(role: Role, index: usize, text: Cow<'a, str>) -> Self {
        Self::Message(Message { role, index, kind: None, text })
    }

    pub(crate) fn call(id: Cow<'a, str>, tool: Cow<'a, str>, input: Cow<'a, str>) -> Self {
        let key = if id.is_empty() { Call::content_key(&tool, &input) } else { Call::id_key(&id) };
        Self::Call(Call { key, id, tool, input })
    }

    pub(crate) fn result(id: Cow<'a, str>, text: Cow<'a, str>) -> Self {
        Self::Result(Outcome { id, tool: None, text })
    }

    /// What stays the same when the part changes form between requests.
    pub(crate) fn key(&self) -> Key {
        match self {
            Self::Message(message) => message.key(),
            Self::Reasoning(text) => Key::new("reasoning", text.trim()),
            Self::Call(Call { key, .. }) | Self::Compaction(key) => *key,
            Self::Result(outcome) => {
                Key::new("result", &outcome.text).and(Call::id_key(&outcome.id))
            }
            Self::Answer(text) => Key::new("answer", text.trim()),
            Self::Tool { name, description } => Key::new("tool", name).and(Key::raw(description)),
            Self::Unknown(kind) => Key::new("unknown", kind),
        }
    }

    /// Whether this is output that agents keep in history, and so marks a place in it.
    pub(crate) fn is_landmark(&self) -> bool {
        matches!(self, Self::Call(_) | Self::Answer(_) | Self::Compaction(_))
    }

    /// Whether two conversations are unlikely to share this landmark by chance.
    pub(crate) fn is_distinctive(&self) -> bool {
        match self {
            Self::Call(call) => call.id.len() >= 20 && call.key == Call::id_key(&call.id),
            Self::Answer(text) => text.len() >= 200,
            _ => false,
        }
    }

    pub(crate) fn is_blank(&self) -> bool {
        matches!(self, Self::Message(Message { text, .. }) | Self::Answer(text) if text.trim().is_empty())
    }

    pub(crate) fn user_message(&self) -> Option<&Message<'a>> {
        match self {
            Self::Message(message) if message.role == Role::User => Some(message),
            _ => None,
        }
    }
}

impl Message<'_> {
    pub(crate) fn key(&self) -> Key {
        Self::text_key(self.role, &self.text)
    }

    pub(crate) fn text_key(role: Role, text: &str) -> Key {
        let domain = match role {
            Role::System => "system",
            Role::Developer => "developer",
            Role::User => "user",
        };
        Key::new(domain, text.trim())
    }
}

impl Call<'_> {
    pub(crate) fn id_key(id: &str) -> Key {
        Key::new("call", id)
    }

    /// Ignores spacing, escapes and the order of members, which change when a client stores a call.
    pub(crate) fn content_key(tool: &str, input: &str) -> Key {
        /// A parsed value can take many times the memory of its text.
        const LONGEST_PARSED: usize = 4 << 20;
        let parsed = (input.len() <= LONGEST_PARSED).then(|| serde_json::from_str(input).ok());
        let canonical = parsed.flatten().map(|mut value: serde_json::Value| {
            value.sort_all_objects();
            value.to_string()
        });
        Key::new("called", tool).and(Key::raw(canonical.as_deref().unwrap_or(input)))
    }
}
