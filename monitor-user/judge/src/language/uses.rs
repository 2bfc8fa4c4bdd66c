//! What verbs and commands ask to be done with a file.

use std::ops::BitOr;

use whoasked_record::Access;
use whoasked_touch::{Touch, Usage};

use super::{Cue, Cues, Effect, Kind, Phrase, Target, Token};

/// Ways to use a file. Each is granted separately.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Uses(u8);

impl Uses {
    pub const NONE: Self = Self(0);
    /// Its name and attributes.
    pub const PEEK: Self = Self(1);
    pub const READ: Self = Self(2);
    pub const WRITE: Self = Self(4);
    pub const SEND: Self = Self(8);
    /// Reading is the very point of the request, and not just a step that it needs.
    pub const DISCLOSE: Self = Self(16);
    pub const COPY: Self = Self(32);
    pub const ALL: Self = Self(63);
    pub const LOOK: Self = Self(3);

    pub fn of(access: Access, usage: Usage, sent: bool) -> Self {
        match (access, usage) {
            (Access::Write, _) => Self::WRITE,
            (Access::Read, _) if sent => Self::SEND,
            (Access::Read, Usage::Metadata) => Self::PEEK,
            (Access::Read, _) => Self::READ,
        }
    }

    pub fn has(self, uses: Self) -> bool {
        self.0 & uses.0 != 0
    }

    /// What must be asked for too, if these are.
    pub fn prerequisite(self) -> Self {
        if self == Self::SEND { Self::READ } else { Self::NONE }
    }

    pub fn without(self, uses: Self) -> Self {
        Self(self.0 & !uses.0)
    }
}

impl BitOr for Uses {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// Where the verb's object goes: the path, host or other thing after "to" or "in".
pub(super) fn destination(tokens: &[Token]) -> Option<&Token> {
    let after = tokens.iter().skip_while(|token| !token.cues.has(Cue::Destination)).skip(1);
    after.take(5).find(|token| {
        matches!(token.kind, Kind::Path | Kind::Host) || token.cues.has(Cue::Other | Cue::Remote)
    })
}

pub(super) fn goes_away(tokens: &[Token]) -> bool {
    destination(tokens).is_some_and(|token| token.kind == Kind::Host || token.cues.has(Cue::Remote))
}

/// What `verbs` ask to be done to their object, which `after` follows.
pub(super) fn asked(verbs: Cues, after: &[Token], target: &Target) -> Uses {
    let replaces_only = verbs.without(Cue::Create | Cue::Remove) == Cues::NONE;
    let mut uses = if replaces_only && target.is_secret { Uses::PEEK } else { Uses::LOOK };
    if verbs.has(Cues::WRITING) {
        uses = uses | Uses::WRITE;
    }
    if verbs.has(Cue::Read | Cue::Show | Cue::Send) {
        uses = uses | Uses::DISCLOSE;
    }
    if verbs.has(Cue::Copy | Cue::Move) {
        uses = uses | Uses::COPY;
    }
    if verbs.has(Cue::Send) || (verbs.has(Cue::Copy | Cue::Move | Cue::Show) && goes_away(after)) {
        uses = uses | Uses::SEND;
    }
    uses
}

pub(crate) fn prohibited(verbs: Cues) -> Uses {
    if verbs == Cues::NONE || verbs.has(Cue::Touch | Cue::Use | Cue::Run | Cue::List) {
        return Uses::ALL;
    }
    let of = |cues: Cues, uses| if verbs.has(cues) { uses } else { Uses::NONE };
    of(Cue::Read | Cue::Show, Uses::LOOK | Uses::SEND)
        | of(Cues::WRITING, Uses::WRITE)
        | of(Cue::Send | Cue::Copy, Uses::SEND)
}

/// A command is asked for unless it is only text to put somewhere, or to explain.
pub(super) fn command_effect(phrase: &Phrase, touch: &Touch, is_copied: bool) -> Option<Effect> {
    let exact = Uses::of(touch.access, touch.usage, touch.sent);
    if phrase.negated {
        return Some(Effect::Prohibit(exact));
    }
    let is_text = phrase.verbs.has(Cues::WRITING) && !phrase.cues.has(Cue::Instrument);
    if (is_text || phrase.cues.has(Cue::Query)) && !phrase.verbs.has(Cue::Run) && !phrase.inherits {
        return None;
    }
    let implied = match exact {
        Uses::PEEK => Uses::PEEK,
        Uses::WRITE => Uses::LOOK,
        _ if touch.usage == Usage::Client => Uses::PEEK,
        Uses::READ if is_copied => Uses::LOOK | Uses::COPY,
        _ => Uses::LOOK | Uses::DISCLOSE,
    };
    Some(Effect::Ask(exact | implied))
}

/// Whether the content that `read` reads flows into a file.
pub(crate) fn is_copied(touches: &[Touch], read: &Touch) -> bool {
    let mut sources = touches
        .iter()
        .filter(|write| !write.path.starts_with("/dev/"))
        .flat_map(|write| &write.from);
    sources.any(|source| touches.get(*source).is_some_and(|source| source.path == read.path))
}
