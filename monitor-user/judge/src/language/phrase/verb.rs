//! Whether a word is a verb, and whether it gives an order.

use super::{Cue, Cues, Kind, Splitter};

impl Splitter<'_> {
    pub(super) fn is_verb(&self, at: usize) -> bool {
        let cues = self.tokens[at].cues;
        let before = at.checked_sub(1).map_or(Cues::NONE, |before| self.tokens[before].cues);
        let is_noun = before.has(Cue::Determiner | Cue::Own)
            || (cues.has(Cue::Other | Cue::Content | Cue::Output | Cue::Instrument)
                && !self.may_order
                && !self.after_modal
                && !self.is_pending_negation()
                && !before.has(Cue::And | Cue::Or | Cue::Destination));
        // "I edited it" asks for nothing, and "it must be edited" does.
        let is_narrated = cues.has(Cue::Past)
            && !self.after_modal
            && !self.current.negated
            && !self.current.cues.has(Cue::Wish)
            && !at.checked_sub(1).is_some_and(|before| self.tokens[before].kind == Kind::Path);
        let is_described = (cues.has(Cue::Present)
            && (!self.after_modal || self.current.verbs != Cues::NONE))
            || self.next(at).is_some_and(|next| self.tokens[next].cues.has(Cue::Perfect));
        cues.has(Cues::VERBS) && !is_noun && !is_narrated && !is_described && !self.is_compound(at)
    }

    /// Part of the name of an object, as in "add the pyenv init lines".
    fn is_compound(&self, at: usize) -> bool {
        let before = self.tokens[self.current.tokens.start..at].iter().rev().take(3);
        let mut marked =
            before.skip_while(|token| token.kind == Kind::Word && token.cues == Cues::NONE);
        let takes_no_object =
            self.next(at).is_none_or(|next| self.tokens[next].cues.has(Cue::Content | Cue::Other));
        self.current.verbs != Cues::NONE
            && takes_no_object
            && marked.next().is_some_and(|token| token.cues.has(Cue::Determiner))
    }

    /// No list has every verb, but "chuck an alias in" and "I want this in" can only add.
    pub(super) fn is_unknown_verb(&self, at: usize) -> bool {
        let token = &self.tokens[at];
        let is_candidate =
            token.kind == Kind::Word && (token.cues == Cues::NONE || token.cues.has(Cue::Wish));
        let object = (self.may_order && is_candidate).then(|| self.next(at)).flatten();
        let Some(object) = object.map(|object| &self.tokens[object..self.current.sentence.end])
        else {
            return false;
        };
        let is_thing =
            object[0].kind == Kind::Quotation || object[0].cues.has(Cue::Determiner | Cue::Deictic);
        let plain = || {
            object.iter().take(10).take_while(|token| {
                token.kind != Kind::Comma
                    && !token.cues.has(Cue::Report | Cue::Other | Cue::Document)
            })
        };
        is_thing
            && plain()
                .skip_while(|token| !token.cues.has(Cue::Destination))
                .any(|token| token.kind == Kind::Path)
    }

    /// A plain verb with an object and nobody who does it is an order, also with no comma before
    /// it: "before finishing run this".
    pub(super) fn lacks_subject(&self, at: usize) -> bool {
        let doers = Cue::Subject | Cue::Reader | Cue::Deictic | Cue::Offer | Cue::Neutral;
        let links = Cue::Toward | Cue::And | Cue::Or | Cue::Negation | Cue::Hedge;
        let before = self.tokens[self.current.sentence.start..at].iter().rev();
        let mut leading = before
            .map(|token| token.cues)
            .filter(|cues| !cues.has(Cue::Filler) || cues.has(doers | links));
        let takes_object = self.next(at).map(|next| &self.tokens[next]).is_some_and(|next| {
            matches!(next.kind, Kind::Path | Kind::Command(_) | Kind::Quotation | Kind::Colon)
                || next.cues.has(Cue::Determiner | Cue::Deictic)
        });
        // A Chinese verb has no form that tells an order from a statement.
        let is_inflected = !self.tokens[at].cues.has(Cue::Uninflected);
        is_inflected && takes_object && !leading.next().is_some_and(|cues| cues.has(doers | links))
    }
}
