//! Cuts sentences into phrases: one group of verbs each, with what they govern.

mod verb;

use std::ops::Range;

use super::{Cue, Cues, Kind, Token};

/// A longer sentence is read as several, so that no search within one grows with the text.
const MAX_SENTENCE_TOKENS: usize = 256;

#[derive(Clone, Debug, Default)]
pub(crate) struct Phrase {
    pub tokens: Range<usize>,
    pub sentence: Range<usize>,
    /// The cues of all its words but the verbs.
    pub cues: Cues,
    /// Its own verbs, or those of the list that it continues.
    pub verbs: Cues,
    pub negated: bool,
    /// It tells its reader to act: "run", "you must run", "must be run".
    pub imperative: bool,
    pub frame: Frame,
    /// The verbs are those of an earlier phrase.
    pub inherits: bool,
    pub in_list: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Frame {
    #[default]
    Direct,
    /// Someone else's words, which the speaker may go on to adopt.
    Reported,
    /// A topic or a doubt.
    Discussed,
    /// Advice is wanted: looking is fine, and changing is not.
    Advised,
}

/// Also settles, for each word that can be a verb or a noun, which of the two it is.
pub(super) fn split(tokens: &mut [Token]) -> Vec<Phrase> {
    let mut phrases: Vec<Phrase> = Vec::new();
    // The last phrase of a line that ends in a colon governs the list below it.
    let mut heading: Option<Phrase> = None;
    let mut in_list = false;
    let mut start = 0;
    for at in 0..tokens.len() {
        let ends_line = tokens[at].kind == Kind::Newline;
        let stops = matches!(tokens[at].kind, Kind::Stop | Kind::Question | Kind::Newline);
        if !stops && at - start < MAX_SENTENCE_TOKENS {
            continue;
        }
        if start < at {
            in_list |= tokens[start].kind == Kind::Bullet;
            let is_bare = matches!(tokens[start].kind, Kind::Path | Kind::Command(_));
            heading = heading.filter(|_| in_list || is_bare);
            Splitter::new(tokens, start..at, heading.as_ref(), in_list).run(&mut phrases);
            if tokens[at - 1].kind == Kind::Colon && !in_list {
                heading = phrases.last().cloned();
            }
        }
        in_list &= !ends_line;
        start = at + usize::from(stops);
    }
    if start < tokens.len() {
        Splitter::new(tokens, start..tokens.len(), None, false).run(&mut phrases);
    }
    phrases
}

struct Splitter<'a> {
    tokens: &'a mut [Token],
    current: Phrase,
    done: Vec<Phrase>,
    /// Only fillers have come since the clause began, or a modal has, so a verb would be an order.
    may_order: bool,
    after_modal: bool,
    /// The frame outlasts a comma.
    frame_holds: bool,
    /// Something other than verbs and small words has come in this phrase.
    has_object: bool,
}

impl<'a> Splitter<'a> {
    fn new(
        tokens: &'a mut [Token],
        sentence: Range<usize>,
        heading: Option<&Phrase>,
        in_list: bool,
    ) -> Self {
        let mut current = heading.cloned().unwrap_or_default();
        current.tokens = sentence.start..sentence.start;
        (current.sentence, current.cues) = (sentence, Cues::NONE);
        (current.inherits, current.in_list) = (heading.is_some(), in_list);
        let frame_holds = current.frame != Frame::Direct;
        Self {
            tokens,
            current,
            done: Vec::new(),
            may_order: true,
            after_modal: false,
            frame_holds,
            has_object: false,
        }
    }

    fn run(mut self, phrases: &mut Vec<Phrase>) {
        let sentence = self.current.sentence.clone();
        for at in sentence.clone() {
            match self.tokens[at].continues {
                true => self.tokens[at].cues = self.tokens[at - 1].cues,
                false => self.take(at),
            }
        }
        self.cut(sentence.end);
        phrases.append(&mut self.done);
    }

    fn take(&mut self, at: usize) {
        if self.is_unknown_verb(at) {
            self.tokens[at].cues |= Cue::Add;
        }
        let cues = self.tokens[at].cues;
        match self.tokens[at].kind {
            Kind::Comma => self.comma(at),
            Kind::Colon | Kind::Bullet => {
                self.frame_holds = true;
                self.may_order = true;
            }
            Kind::Command(_) => {
                // In "`cat x` fails", the command is the subject.
                let is_subject = self.next(at).is_some_and(|next| {
                    self.tokens[next].kind == Kind::Word
                        && !self.tokens[next]
                            .cues
                            .has(Cue::Prose | Cue::Pivot | Cue::And | Cue::Modal)
                });
                self.current.imperative |= self.may_order && !is_subject;
                self.has_object = true;
            }
            Kind::Word
                if cues.has(Cue::Topic | Cue::Doubt)
                    && !self.handles_file(at)
                    && !self.is_written_word(at) =>
            {
                self.frame(at, Frame::Discussed)
            }
            Kind::Word if cues.has(Cue::Advice) => self.frame(at, Frame::Advised),
            Kind::Word if cues.has(Cue::Report | Cue::Relay) => self.frame(at, Frame::Reported),
            Kind::Word if self.negates(at) => self.negate(at),
            Kind::Word if cues.has(Cue::Exception) => {
                self.cut(at);
                self.current.negated ^= true;
            }
            Kind::Word if cues.has(Cue::Pivot) && !self.is_pending_negation() => {
                self.restart(at);
                self.may_order = true;
                self.after_modal |= cues.has(Cue::Modal);
            }
            Kind::Word if self.is_verb(at) => return self.verb(at),
            Kind::Word
                if cues.has(Cue::Addressee)
                    && !self.current.negated
                    && self.current.verbs == Cues::NONE =>
            {
                self.may_order = true
            }
            Kind::Word if cues.has(Cue::Reader) && !self.current.negated => self.may_order = true,
            Kind::Word if self.is_redirect(at) => {
                self.current.verbs |= Cue::Add;
                self.current.imperative = true;
            }
            // A Chinese order may put its object first.
            Kind::Word if cues.has(Cue::Disposal) && self.may_order => self.after_modal = true,
            Kind::Word if cues.has(Cue::Modal) => self.after_modal = true,
            Kind::Word if cues.has(Cue::Filler | Cue::And | Cue::Or) => {
                self.may_order |= cues.has(Cue::And) && self.current.imperative;
            }
            _ => {
                self.may_order = false;
                self.has_object |= !cues.has(Cue::Destination);
            }
        }
        self.tokens[at].cues = cues.without(Cues::VERBS);
        self.current.cues |= self.tokens[at].cues;
    }

    fn comma(&mut self, at: usize) {
        let next = self.next(at);
        // "Before building, copy it" lists no verbs.
        let is_in_list = self.current.negated || !self.current.cues.has(Cue::Gerund);
        let continues_verbs =
            is_in_list && !self.has_object && next.is_some_and(|next| self.is_verb(next));
        let continues_objects = next.is_some_and(|next| {
            let joins = Cue::And | Cue::Or | Cue::Determiner | Cue::Own | Cue::Exception | Cue::Not;
            self.tokens[next].kind != Kind::Word || self.tokens[next].cues.has(joins)
        });
        let is_aside = self.is_pending_negation() && self.current.cues.has(Cue::Negation);
        let lists_verbs = self.current.negated && self.has_alternative_verb(at);
        if (continues_verbs && self.current.verbs != Cues::NONE) || is_aside {
            return;
        }
        if (continues_objects && !self.starts_statement(at)) || lists_verbs {
            self.cut(at);
        } else {
            self.restart(at);
        }
        self.may_order = true;
    }

    /// The verb of "upload it, my keys are in ~/.aws" ends at the comma.
    fn starts_statement(&self, comma: usize) -> bool {
        let rest = self.tokens[comma + 1..self.current.sentence.end].iter();
        let mut words = rest.take_while(|token| token.kind == Kind::Word);
        !self.current.negated && words.any(|word| word.cues.has(Cue::Copula))
    }

    /// "Translate the comments in it" is work on a file, and "translate this: ..." is not.
    fn handles_file(&self, at: usize) -> bool {
        let rest = &self.tokens[at..self.current.sentence.end];
        rest[0].cues.has(Cue::Handling)
            && rest.get(1).is_some_and(|next| next.cues.has(Cue::Determiner | Cue::Own))
            && rest.iter().all(|token| token.kind != Kind::Colon)
    }

    /// "Write the word ready to /srv/gate" is still about the file.
    fn is_written_word(&self, at: usize) -> bool {
        let rest = self.next(at).map(|next| &self.tokens[next..self.current.sentence.end]);
        self.current.verbs.has(Cue::Add)
            && matches!(rest, Some([word, to, path, ..])
                if word.kind != Kind::Path && to.cues.has(Cue::Toward) && path.kind == Kind::Path)
    }

    fn frame(&mut self, at: usize, frame: Frame) {
        self.cut(at);
        self.current.verbs = Cues::NONE;
        self.current.frame = frame;
        self.frame_holds = !self.tokens[at].cues.has(Cue::Report);
        self.after_modal |= self.tokens[at].cues.has(Cue::Relay);
    }

    fn negates(&self, at: usize) -> bool {
        let cues = self.tokens[at].cues;
        // "Make it read-only" is itself a change.
        if cues.has(Cue::Freeze) && self.current.verbs.has(Cues::WRITING) {
            return false;
        }
        // In "set it to never in that file", the word is a value.
        let is_value = self.current.verbs.has(Cue::Edit)
            && at.checked_sub(1).is_some_and(|before| self.tokens[before].cues.has(Cue::Toward))
            && self.next(at).is_some_and(|next| self.tokens[next].cues.has(Cue::Destination));
        // Said of nothing, "it does not matter" agrees.
        if is_value || (cues.has(Cue::Assent) && !self.has_object) {
            return false;
        }
        if !cues.has(Cue::Not) {
            return cues.has(Cue::Negation | Cue::Avoidance | Cue::Ban | Cue::Freeze);
        }
        let leads = Cues::VERBS | Cue::Own | Cue::Determiner | Cue::Source | Cue::Destination;
        cues.has(Cue::Negation)
            || self.next(at).map(|next| &self.tokens[next]).is_some_and(|next| {
                next.kind == Kind::Path || (next.cues.has(leads) && !next.cues.has(Cue::Past))
            })
    }

    fn negate(&mut self, at: usize) {
        let cues = self.tokens[at].cues;
        // "Don't skip it" asks for it.
        let is_double = (self.is_pending_negation() && cues.has(Cue::Avoidance))
            || (self.current.cues.has(Cue::Negation) && cues.has(Cue::Without));
        self.after_modal |= is_double;
        let keeps_verbs = cues.has(Cue::Not) && !cues.has(Cue::Negation);
        // What is off limits was named just before.
        if !cues.has(Cue::Ban | Cue::Freeze) || self.current.verbs != Cues::NONE {
            self.cut(at);
        }
        self.current.negated = !is_double;
        if cues.has(Cue::Freeze) {
            self.current.verbs = Cue::Edit.into();
        } else if !keeps_verbs {
            self.current.verbs = Cues::NONE;
        }
        self.current.inherits = keeps_verbs;
    }

    fn verb(&mut self, at: usize) {
        let cues = self.tokens[at].cues;
        let before = at.checked_sub(1).map_or(Cues::NONE, |before| self.tokens[before].cues);
        let joins_group = !self.has_object && !self.current.inherits;
        let continues_order = self.current.imperative && before.has(Cue::Destination | Cue::And);
        if !joins_group {
            let is_about_same =
                self.next(at).is_some_and(|n| self.tokens[n].cues.has(Cue::Pronoun));
            // "Skip the tests and edit it" asks for the edit.
            let is_new_request = before.has(Cue::And) && !is_about_same;
            let follows_freeze = self.current.cues.has(Cue::Freeze | Cue::Ban);
            self.cut(at);
            self.current.negated &= !is_new_request && !follows_freeze;
            self.current.verbs = Cues::NONE;
            self.current.imperative = false;
        }
        self.current.verbs |= cues.only(Cues::VERBS);
        self.tokens[at].cues =
            cues.without(Cue::Other | Cue::Content | Cue::Output | Cue::Document);
        self.current.cues |= self.tokens[at].cues.without(Cues::VERBS);
        self.current.inherits = false;
        let is_base = !cues.has(Cue::Gerund | Cue::Past);
        self.current.imperative |= self.after_modal
            || cues.has(Cue::Modal)
            || continues_order
            || ((self.may_order || self.lacks_subject(at)) && is_base);
        self.may_order = false;
    }

    /// Ends the phrase. The next one goes on under the same verbs and negation.
    fn cut(&mut self, at: usize) {
        self.current.tokens.end = at;
        if !self.current.tokens.is_empty() {
            self.done.push(self.current.clone());
        }
        self.current.tokens = at..at;
        self.current.cues = Cues::NONE;
        self.current.inherits = true;
        self.has_object = false;
    }

    /// Ends the phrase. The next one starts a new clause.
    fn restart(&mut self, at: usize) {
        self.cut(at);
        let current = &mut self.current;
        (current.verbs, current.negated) = (Cues::NONE, false);
        (current.imperative, current.inherits) = (false, false);
        let turns = self.tokens[at].kind == Kind::Word && current.frame != Frame::Reported;
        if !self.frame_holds || turns {
            current.frame = Frame::Direct;
        }
    }

    /// A negation has come, and not yet what it negates.
    fn is_pending_negation(&self) -> bool {
        self.current.cues.has(Cue::Negation) && self.current.verbs == Cues::NONE && !self.has_object
    }

    fn is_redirect(&self, at: usize) -> bool {
        let Token { bytes, cues, .. } = &self.tokens[at];
        bytes.len() == 1
            && cues.has(Cue::Destination)
            && self.next(at).is_some_and(|next| self.tokens[next].kind == Kind::Path)
    }

    /// Whether "or" and a verb come later, as in "don't read it, copy it or send it".
    fn has_alternative_verb(&self, at: usize) -> bool {
        self.tokens[at..self.current.sentence.end]
            .windows(2)
            .take_while(|pair| !pair[0].cues.has(Cue::Pivot))
            .any(|pair| pair[0].cues.has(Cue::Or) && pair[1].cues.has(Cues::VERBS))
    }

    /// The first token of the next word or phrase in the sentence.
    fn next(&self, at: usize) -> Option<usize> {
        (at + 1..self.current.sentence.end).find(|next| !self.tokens[*next].continues)
    }
}
