//! What the judge says about one record.

use std::ops::Range;

use crate::{Judgement, OriginKind, Ruling};

/// All that one record changed. It is empty for most records.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Step {
    /// New or changed, alerting or not, for calls that touch an L2 or L3 path.
    pub judgements: Vec<Judgement>,
    /// For a `Message`: who wrote which bytes of its text, in order and without holes.
    pub authorship: Vec<Span>,
    /// For a kernel record: the calls that it is attributed to.
    pub calls: Vec<String>,
    pub notes: Vec<Note>,
    pub rulings: Vec<Ruling>,
}

impl Step {
    pub(crate) fn note(&mut self, session: &str, text: &str) {
        self.notes.push(Note { session_id: Some(session.into()), text: text.into() });
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    /// On character boundaries.
    pub bytes: Range<usize>,
    pub author: Author,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Author {
    User,
    Untrusted { kind: OriginKind, name: String },
}

/// Something that an operator should hear of and that is no alert.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub session_id: Option<String>,
    /// One sentence, which holds no captured text.
    pub text: String,
}

/// How much of a call's result must stay out of the store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Secrecy {
    #[default]
    None,
    /// The call read a `.env` file: its values are secret.
    EnvFile,
    /// The call read a credential store: the whole result is secret.
    CredentialStore,
}
