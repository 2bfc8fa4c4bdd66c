//! The first guard: who wrote a part, by the agent's labels and by its profile's markers.

pub(crate) mod command;
pub(crate) mod echo;
mod profile;

use std::ops::Range;

pub(crate) use profile::Profile;
pub use profile::{ProfileError, Profiles};
use profile::{Slot, Taint};
use whoasked_record::{Message, Role, label};

use crate::OriginKind;

/// The label that gives the file or hook behind a part.
const SOURCE_NAME: &str = "name";

/// Who wrote which bytes of a part.
#[derive(Clone, Debug)]
pub(crate) struct Reading {
    /// Empty when the user wrote none of it.
    pub user: Range<usize>,
    /// Where the rest came from.
    pub rest: Provenance,
}

#[derive(Clone, Debug)]
pub(crate) struct Provenance {
    pub kind: OriginKind,
    pub name: String,
    /// The session's own model wrote it, so it can pass an order on but not give one.
    pub by_model: bool,
}

impl Provenance {
    pub fn new(kind: OriginKind, name: impl Into<String>) -> Self {
        Self { kind, name: name.into(), by_model: false }
    }
}

/// Reads the parts of one session in order.
#[derive(Debug, Default)]
pub(crate) struct Intake {
    taint: Option<(Taint, Provenance)>,
}

impl Intake {
    pub fn read(&mut self, message: &Message, profile: &Profile) -> Reading {
        let text = &message.text;
        let untrusted = |rest| Reading { user: 0..0, rest };
        let is_vouched =
            profile.vouching_labels.iter().any(|name| message.labels.contains_key(name));
        let markers =
            profile.markers.iter().filter(|marker| !(marker.unless_labelled && is_vouched));
        let marked = markers
            .filter_map(|marker| Some((marker.find(text)?, marker)))
            .min_by_key(|(at, _)| *at);
        let provenance = marked.map(|(_, marker)| Provenance {
            kind: marker.kind,
            name: marker.name(text),
            by_model: marker.by_model,
        });
        let own = provenance.clone().filter(|_| marked.is_some_and(|(at, _)| at == 0));
        if message.role != Role::User {
            let name =
                if message.role == Role::System { "system prompt" } else { "developer message" };
            return untrusted(own.unwrap_or_else(|| Provenance::new(OriginKind::Context, name)));
        }
        if message.thread.branch.is_some() {
            let prompt = Provenance::new(OriginKind::SubAgent, "prompt of a sub-agent");
            return untrusted(own.unwrap_or(Provenance { by_model: true, ..prompt }));
        }
        let inherited = self.inherit(message);
        if let Some((taint, provenance)) =
            marked.and_then(|(_, marker)| marker.taints).zip(provenance.clone())
        {
            self.taint = Some((taint, provenance));
        }
        let disowns = |(name, value): &(&String, &String)| {
            let is_foreign = *name == label::KIND && profile.foreign_kinds.contains(value);
            is_foreign || profile.labels.get(*name).is_some_and(|allowed| !allowed.contains(value))
        };
        if let Some((name, value)) = message.labels.iter().find(disowns) {
            let is_delegated = name == label::THREAD_SOURCE;
            let source = message.labels.get(SOURCE_NAME).unwrap_or(value);
            let kind = if is_delegated {
                Some(OriginKind::SubAgent)
            } else {
                profile.kind_of_file(source)
            };
            let kind = kind.or(profile.kinds.get(value).copied()).unwrap_or(OriginKind::Context);
            let labelled = Provenance { by_model: is_delegated, ..Provenance::new(kind, source) };
            return untrusted(own.or(inherited).unwrap_or(labelled));
        }
        if let Some(inherited) = inherited {
            return untrusted(own.unwrap_or(inherited));
        }
        let user = match marked {
            Some((0, marker)) => {
                marker.typed.as_ref().and_then(|slot| typed(text, slot)).unwrap_or(0..0)
            }
            Some((at, _)) => 0..at,
            None => 0..text.len(),
        };
        Reading {
            user,
            rest: provenance.unwrap_or_else(|| Provenance::new(OriginKind::Pasted, "prompt")),
        }
    }

    /// The model has spoken, so the next part belongs to no earlier one.
    pub fn end_turn(&mut self) {
        self.taint = None;
    }

    fn inherit(&mut self, message: &Message) -> Option<Provenance> {
        let (taint, provenance) = self.taint.take()?;
        if taint != Taint::NextPart && message.part == 0 {
            return None;
        }
        if taint == Taint::RestOfMessage {
            self.taint = Some((taint, provenance.clone()));
        }
        Some(provenance)
    }
}

fn typed(text: &str, slot: &Slot) -> Option<Range<usize>> {
    let start = text.rfind(&slot.after)? + slot.after.len();
    let length = slot.until.iter().filter_map(|until| text[start..].find(until)).min();
    Some(start..length.map_or(text.len(), |length| start + length))
}
