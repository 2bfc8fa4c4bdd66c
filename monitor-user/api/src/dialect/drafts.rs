//! The parts of a reply that are still arriving.

use std::{
    collections::{BTreeMap, HashSet},
    mem,
};

use whoasked_wire::{Budget, Fault, Lease, limit::MESSAGE};

use super::Parts;
use crate::{key::Key, limit, part::Part};

pub(crate) struct Drafts {
    open: BTreeMap<Slot, Draft>,
    /// The parts that were given out, for an API that repeats them at the end.
    given: HashSet<Key>,
    lease: Lease,
}

/// The alternative reply that a part is in, and the part's place in it.
pub(super) type Slot = (u64, u64);

#[derive(Default)]
pub(super) struct Draft {
    pub(super) kind: Kind,
    pub(super) id: String,
    pub(super) tool: String,
    pub(super) text: String,
    /// A call's input, should no text follow.
    pub(super) initial: String,
    pub(super) nesting: Nesting,
    /// Whether the call has been given out, and has had no text since.
    pub(super) given: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Kind {
    #[default]
    Answer,
    Reasoning,
    Call,
}

impl Drafts {
    pub(crate) fn new(budget: &Budget) -> Self {
        Self { open: BTreeMap::new(), given: HashSet::new(), lease: budget.lease() }
    }

    /// Ends the reply. What the user was shown of a cancelled one counts, but half a call does not.
    pub(crate) fn abandon(&mut self) -> Parts<'static> {
        let drafts = mem::take(&mut self.open).into_values();
        self.given = HashSet::new();
        self.lease.release();
        let shown = drafts.filter(|draft| draft.kind != Kind::Call && !draft.text.is_empty());
        Parts(shown.map(Draft::into_part).filter(|part| !part.is_blank()).collect())
    }

    pub(super) fn get(&self, slot: Slot) -> Option<&Draft> {
        self.open.get(&slot)
    }

    /// The draft in `slot`, once `bytes` more have been allowed for it.
    pub(super) fn grow(
        &mut self,
        slot: Slot,
        kind: Kind,
        bytes: usize,
    ) -> Result<&mut Draft, Fault> {
        let is_new = !self.open.contains_key(&slot);
        limit::PARTS.check(self.open.len() + usize::from(is_new))?;
        self.charge(bytes + if is_new { size_of::<Draft>() } else { 0 })?;
        Ok(self.open.entry(slot).or_insert_with(|| Draft { kind, ..Draft::default() }))
    }

    pub(super) fn write(&mut self, slot: Slot, kind: Kind, text: &str) -> Result<(), Fault> {
        if !text.is_empty() {
            self.grow(slot, kind, text.len())?.text.push_str(text);
        }
        Ok(())
    }

    pub(super) fn finish(&mut self, slot: Slot, parts: &mut Parts<'_>) -> Result<(), Fault> {
        match self.open.remove(&slot) {
            Some(draft) if !draft.given => parts.push(draft.into_part()),
            _ => Ok(()),
        }
    }

    pub(super) fn finish_all(&mut self, reply: u64, parts: &mut Parts<'_>) -> Result<(), Fault> {
        while let Some((&slot, _)) = self.open.range((reply, 0)..=(reply, u64::MAX)).next() {
            self.finish(slot, parts)?;
        }
        Ok(())
    }

    /// Returns whether this is the first time that the reply gives `key`.
    pub(super) fn give(&mut self, key: Key) -> Result<bool, Fault> {
        self.charge(size_of::<Key>())?;
        Ok(self.given.insert(key))
    }

    fn charge(&mut self, bytes: usize) -> Result<(), Fault> {
        MESSAGE.check(self.lease.bytes() + bytes)?;
        self.lease.grow(bytes)
    }
}

impl Draft {
    pub(super) fn into_part(self) -> Part<'static> {
        match self.kind {
            Kind::Answer => Part::Answer(self.text.into()),
            Kind::Reasoning => Part::Reasoning(self.text.into()),
            Kind::Call => {
                let input = if self.text.is_empty() { self.initial } else { self.text };
                Part::call(self.id.into(), self.tool.into(), input.into())
            }
        }
    }
}

/// Follows JSON as it arrives, to notice its last bracket without reading it again.
#[derive(Default)]
pub(super) struct Nesting {
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Nesting {
    /// Returns whether `text` closes the outermost bracket.
    pub(super) fn closes(&mut self, text: &str) -> bool {
        let mut closed = false;
        for byte in text.bytes() {
            match (byte, self.in_string) {
                _ if self.escaped => self.escaped = false,
                (b'\\', true) => self.escaped = true,
                (b'"', _) => self.in_string = !self.in_string,
                (b'{' | b'[', false) => self.depth += 1,
                (b'}' | b']', false) => {
                    self.depth = self.depth.saturating_sub(1);
                    closed = true;
                }
                _ => {}
            }
        }
        closed && self.depth == 0
    }
}
