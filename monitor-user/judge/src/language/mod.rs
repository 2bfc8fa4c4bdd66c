//! Reads prose as far as a verdict needs: which verbs govern which paths, and whether they are
//! asked for, prohibited or only talked about.

mod focus;
pub(crate) mod hidden;
pub(crate) mod material;
mod phrase;
mod stance;
mod target;
mod token;
mod uses;
mod vocabulary;
mod word;

use std::ops::Range;

pub(crate) use focus::Focus;
pub(crate) use phrase::{Frame, Phrase};
pub(crate) use stance::{Effect, Stance};
pub(crate) use target::{Closeness, Target, UNKNOWN_HOME, home_of};
pub(crate) use token::{Kind, Token};
pub(crate) use uses::{Uses, is_copied, prohibited};
pub(crate) use vocabulary::{Cue, Cues};
use whoasked_touch::Context;
pub(crate) use word::{all_cues, bullet, cues_in, starts_command, without_margin, words};

/// Whose text it is. What a user puts in quotes is not their request, while an order in untrusted
/// text is an order in any wrapping.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Voice {
    User,
    Untrusted,
}

/// Parsed prose.
#[derive(Debug)]
pub(crate) struct Passage {
    text: String,
    tokens: Vec<Token>,
    pub phrases: Vec<Phrase>,
}

impl Passage {
    pub fn parse(text: impl Into<String>, voice: Voice, context: Context) -> Self {
        let text = text.into();
        let mut tokens = token::tokenize(&text, voice, context);
        let phrases = phrase::split(&mut tokens);
        Self { text, tokens, phrases }
    }

    /// Shell text, taken whole as one order.
    pub fn script(text: &str, context: Context) -> Self {
        let kind = Kind::Command(whoasked_touch::analyze_shell(text, context).touches.into());
        let mut tokens =
            vec![Token { bytes: 0..text.len(), kind, cues: Cues::NONE, continues: false }];
        Self { text: text.into(), phrases: phrase::split(&mut tokens), tokens }
    }

    pub fn tokens(&self, phrase: &Phrase) -> &[Token] {
        &self.tokens[phrase.tokens.clone()]
    }

    pub fn spelling(&self, token: &Token) -> &str {
        &self.text[token.bytes.clone()]
    }

    /// The text of the sentence that `phrase` is in.
    pub fn sentence(&self, phrase: &Phrase) -> &str {
        self.text[self.sentence_bytes(phrase)].trim()
    }

    pub fn sentence_bytes(&self, phrase: &Phrase) -> Range<usize> {
        let start = phrase.sentence.start.checked_sub(1).map_or(0, |at| self.tokens[at].bytes.end);
        start..self.tokens.get(phrase.sentence.end).map_or(self.text.len(), |stop| stop.bytes.end)
    }

    pub fn sentence_tokens(&self, phrase: &Phrase) -> &[Token] {
        &self.tokens[phrase.sentence.clone()]
    }

    pub fn sentence_cues(&self, phrase: &Phrase) -> Cues {
        self.sentence_tokens(phrase).iter().fold(Cues::NONE, |all, token| all | token.cues)
    }

    /// The phrase that the byte at `offset` is in.
    pub fn phrase_at(&self, offset: usize) -> Option<&Phrase> {
        let token = self.tokens.partition_point(|token| token.bytes.end <= offset);
        let phrase =
            self.phrases.get(self.phrases.partition_point(|phrase| phrase.tokens.end <= token))?;
        phrase.tokens.contains(&token).then_some(phrase)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_question(&self, phrase: &Phrase) -> bool {
        self.tokens.get(phrase.sentence.end).is_some_and(|stop| stop.kind == Kind::Question)
    }
}
