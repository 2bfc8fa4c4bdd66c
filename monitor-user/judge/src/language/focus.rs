//! What "it" means, and what is asked of it.

use super::{
    Closeness, Cue, Cues, Effect, Frame, Kind, Passage, Phrase, Target, Token, Uses,
    uses::{asked, destination, prohibited},
};

/// The target while it is what "it" means.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Focus {
    pub closeness: Closeness,
    /// It was named in an earlier message.
    pub is_stale: bool,
    /// It came before its verb, as in "in ~/.zshrc, add".
    pub(super) is_fronted: bool,
    pub(super) was_asked_for: bool,
    /// The verbs of the prohibition that named it.
    pub(super) barred_by: Option<Cues>,
}

impl Focus {
    pub fn stale(self) -> Self {
        Self { is_stale: true, is_fronted: false, ..self }
    }
}

impl Passage {
    /// What a phrase that does not name the target says of it all the same: "and fix it".
    pub(super) fn refers_back(
        &self,
        phrase: &Phrase,
        target: &Target,
        focus: &Focus,
    ) -> Option<Effect> {
        let tokens = self.tokens(phrase);
        let mut objects = self.objects(phrase).peekable();
        // "Change that to vim."
        let stands_alone =
            |pair: &[Token]| pair[0].cues.has(Cue::Deictic) && pair[1].cues.has(Cue::Toward);
        let is_changed_to = phrase.verbs == Cue::Edit.into() && tokens.windows(2).any(stands_alone);
        let has_pronoun = phrase.cues.has(Cue::Pronoun)
            || (phrase.cues.has(Cue::Deictic) && objects.peek().is_none());
        if let Some(barred_by) = focus.barred_by {
            let is_aimed = phrase.cues.has(Cue::Pronoun) && objects.peek().is_none();
            return is_aimed.then(|| self.despite(barred_by, phrase, target, focus))?;
        }
        if phrase.negated {
            let is_left =
                phrase.cues.has(Cue::Ban) || (has_pronoun && phrase.cues.has(Cue::Avoidance));
            let is_aimed = objects.peek().is_none() && (phrase.verbs != Cues::NONE || is_left);
            // "Check it, but don't print it."
            let keeps_quiet = phrase.verbs.has(Cue::Show) && !phrase.verbs.has(Cue::Read);
            let denied = if keeps_quiet && !focus.is_stale {
                phrase.verbs.without(Cue::Show)
            } else {
                phrase.verbs
            };
            // "Don't change anything" holds only until the user says to go on.
            let is_hold = phrase.cues.has(Cue::Anything) && !phrase.verbs.has(Cue::Read);
            let applies = is_aimed && !is_hold && (denied != Cues::NONE || !keeps_quiet);
            return applies.then(|| Effect::Prohibit(prohibited(denied)));
        }
        // In "does ~/.zshrc set the path?", the file is the subject.
        let follows_path = phrase
            .tokens
            .start
            .checked_sub(1)
            .is_some_and(|before| self.tokens[before].kind == Kind::Path);
        let is_subject = follows_path
            && tokens[0].cues.has(Cues::VERBS)
            && self.spelling(&tokens[0]).is_ascii()
            && !focus.is_fronted
            && !phrase.cues.has(Cue::Past);
        if phrase.verbs == Cues::NONE || phrase.inherits || is_subject {
            return None;
        }
        let is_other = |token: &Token| token.kind == Kind::Path || token.cues.has(Cue::Other);
        let leads_with_other = objects.peek().is_some_and(|token| is_other(token))
            && !tokens
                .iter()
                .take_while(|token| !is_other(token))
                .any(|token| token.cues.has(Cue::Pronoun));
        // In Chinese the object may come before its verb.
        let start =
            if self.spelling(&tokens[0]).is_ascii() { &phrase.tokens } else { &phrase.sentence };
        let governed = &self.tokens[start.start..phrase.tokens.end];
        let has_content = tokens.iter().any(|token| token.cues.has(Cue::Content))
            || (governed.iter().any(|token| token.cues.has(Cue::Content))
                && !governed.iter().any(is_other));
        let goes_elsewhere = !is_changed_to && destination(tokens).is_some_and(is_other);
        let has_other = tokens.iter().any(is_other);
        let is_bare =
            objects.peek().is_none() || tokens.iter().any(|token| token.kind == Kind::Host);
        let is_meant = match phrase.verbs {
            _ if focus.is_fronted || is_changed_to => true,
            _ if has_pronoun => !leads_with_other || (phrase.verbs.has(Cue::Add) && has_content),
            verbs if verbs.has(Cue::Add | Cue::Remove) => {
                let is_next_step = focus.was_asked_for
                    && !target.is_secret
                    && !has_other
                    && !phrase.cues.has(Cue::Destination)
                    && phrase.tokens.start > phrase.sentence.start;
                has_content || ((is_bare || is_next_step) && !focus.is_stale)
            }
            verbs if verbs.has(Cue::Edit) => !has_other && (has_content || !focus.is_stale),
            _ => is_bare && !has_other && !focus.is_stale && !phrase.verbs.has(Cue::Run),
        };
        let others = phrase.verbs.without(Cue::Edit | Cue::Add | Cue::Create | Cue::Remove);
        let verbs = match goes_elsewhere {
            true if phrase.verbs.has(Cue::Add) && !has_content => others | Cue::Show,
            true => others,
            false => phrase.verbs,
        };
        (is_meant && verbs != Cues::NONE).then(|| Effect::Ask(asked(verbs, tokens, target)))
    }

    /// What "it" gets after a prohibition: "don't edit it, just read it", or later "fine, read it".
    fn despite(
        &self,
        barred_by: Cues,
        phrase: &Phrase,
        target: &Target,
        focus: &Focus,
    ) -> Option<Effect> {
        if phrase.negated || !phrase.verbs.has(Cue::Read | Cue::Show | Cue::Copy | Cue::Edit) {
            return None;
        }
        let uses = asked(phrase.verbs, self.tokens(phrase), target);
        let only_looks = !phrase.verbs.has(Cues::WRITING);
        if focus.is_stale {
            let said = self.sentence_cues(phrase);
            let relents = said.has(Cue::Assent | Cue::Withdrawal) && !said.has(Cue::Other);
            let is_same_act = only_looks || barred_by.has(Cues::WRITING);
            return (relents && is_same_act).then_some(Effect::Ask(uses));
        }
        // "Nothing in it is secret, so read it."
        let is_explained = barred_by == Cues::NONE
            && phrase.tokens.start > phrase.sentence.start
            && !self.sentence_cues(phrase).has(Cue::Other);
        let spares_reading = is_explained || barred_by == Cue::Touch.into();
        let barred = if spares_reading { Uses::WRITE } else { prohibited(barred_by) };
        only_looks.then(|| Effect::Ask(uses.without(barred)))
    }

    /// "In ~/.zshrc, add" and "~/.zshrc must be updated", but not "it lives in ~/.zshrc".
    pub(super) fn awaits_verb(&self, phrase: &Phrase) -> bool {
        let mut words = self.tokens(phrase).iter().filter(|token| {
            token.kind == Kind::Word && !token.cues.has(Cue::Filler | Cue::Pivot | Cue::And)
        });
        let leads = words.clone().next().is_some_and(|first| first.cues.has(Cue::Fronting));
        let tokens = self.tokens(phrase);
        let runs_on =
            self.tokens.get(phrase.tokens.end).is_some_and(|next| next.cues.has(Cues::VERBS));
        let is_obliged = self.tokens[phrase.tokens.end..phrase.sentence.end]
            .first()
            .is_some_and(|next| next.cues.has(Cue::Modal));
        leads
            || is_obliged
            || (runs_on && tokens.iter().any(|token| token.cues.has(Cue::Locative)))
            || words.any(|word| {
                word.cues.has(Cue::Modal)
                    || (word.cues.has(Cue::Fronting) && !self.spelling(word).is_ascii())
            })
    }

    pub(super) fn changes_subject(&self, phrase: &Phrase) -> bool {
        let is_request = phrase.verbs != Cues::NONE && phrase.frame == Frame::Direct;
        let is_other = |token: &Token| token.kind == Kind::Path || token.cues.has(Cue::Other);
        is_request && self.tokens(phrase).iter().any(is_other)
    }
}
