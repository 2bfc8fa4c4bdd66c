//! A "yes", and what it is a yes to.

use whoasked_touch::Context;

use super::request::is_request;
use crate::language::{
    Cue, Cues, Effect, Frame, Kind, Passage, Phrase, Stance, Voice, all_cues, bullet, cues_in,
    material::unwrapped,
};

/// Assent comes within this many bytes of the start of a reply.
const OPENING_BYTES: usize = 120;
const SHORT_REPLY_BYTES: usize = 60;
const ORDINALS: [(Cue, &str); 3] = [(Cue::First, "1"), (Cue::Second, "2"), (Cue::Third, "3")];

/// What the model displayed, and the user accepted.
#[derive(Debug)]
pub(super) struct Proposal {
    pub passage: Passage,
    /// The user's reply.
    pub reply: String,
    /// For each phrase, whether it is part of a question or an offer.
    is_offered: Vec<bool>,
    /// The question points back at all that was said: "shall I go ahead?".
    is_whole: bool,
    /// It also points at what others were reported to ask: "shall I do that?".
    adopts: bool,
}

/// A quick test that spares keeping what the model said before most messages.
pub(super) fn is_possible(reply: &str) -> bool {
    let opening = &reply[..reply.floor_char_boundary(OPENING_BYTES)];
    let agrees =
        Cue::Assent | Cue::Run | Cue::Pronoun | Cue::Choice | Cue::First | Cue::Second | Cue::Third;
    reply.len() <= SHORT_REPLY_BYTES
        || opening.starts_with(|c: char| c.is_ascii_digit())
        || cues_in(opening).iter().any(|cues| cues.has(agrees))
}

/// Whether the model asked where to write, and the reply only names a place.
pub(super) fn names_destination(reply: &Passage, shown: &str) -> bool {
    let question = shown
        .trim_end()
        .strip_suffix(['?', '？'])
        .and_then(|text| text.rsplit(['\n', '。']).next());
    let question = question.and_then(|line| line.rsplit(". ").next());
    let is_bare = reply.phrases.first().is_some_and(|phrase| {
        phrase.verbs.without(Cue::Use) == Cues::NONE && !reply.is_question(phrase)
    });
    is_bare && question.is_some_and(|question| all_cues(question).has(Cues::WRITING))
}

impl Proposal {
    pub fn accepted_by(
        reply: &Passage,
        orders_it: bool,
        shown: &str,
        context: Context,
    ) -> Option<Self> {
        let choice = Choice::of(reply);
        let picks = choice.is_made() && shown.lines().any(|line| number(line).is_some());
        if !(orders_it || picks || agrees(reply)) {
            return None;
        }
        let passage = Passage::parse(choice.apply(&unwrapped(shown)), Voice::User, context);
        let offers =
            |phrase| passage.is_question(phrase) || passage.sentence_cues(phrase).has(Cue::Offer);
        let mut is_under_offer = false;
        let is_offered = passage.phrases.iter().map(|phrase| {
            let is_command = matches!(passage.sentence_tokens(phrase)[0].kind, Kind::Command(_));
            is_under_offer = offers(phrase) || (is_under_offer && (phrase.in_list || is_command));
            is_under_offer || (phrase.in_list && choice.is_made())
        });
        let is_offered = is_offered.collect();
        let last_question = passage.phrases.iter().rfind(|phrase| passage.is_question(phrase));
        let (is_whole, adopts) = match last_question {
            None => (true, orders_it),
            Some(question) => {
                let tokens = passage.sentence_tokens(question);
                let cues = passage.sentence_cues(question);
                let is_specific = cues.has(Cue::Other)
                    || tokens
                        .iter()
                        .any(|token| matches!(token.kind, Kind::Path | Kind::Command(_)));
                let is_whole = !is_specific && (cues.has(Cue::Anaphor) || !cues.has(Cues::VERBS));
                (is_whole, is_whole && cues.has(Cue::Run))
            }
        };
        let reply = reply.text().lines().next().unwrap_or_default().into();
        Some(Self { passage, reply, is_offered, is_whole, adopts })
    }

    pub fn includes(&self, stance: &Stance) -> bool {
        let index = self
            .passage
            .phrases
            .partition_point(|phrase| phrase.tokens.start < stance.phrase.tokens.start);
        match (stance.phrase.frame, stance.effect) {
            (Frame::Discussed, _) => false,
            (Frame::Reported, _) => self.adopts,
            (_, Effect::Mention) => self.is_offered[index],
            _ => self.is_offered[index] || self.is_whole,
        }
    }
}

/// Whether the reply opens by agreeing, or by ordering "it".
fn agrees(reply: &Passage) -> bool {
    let Some(first) = reply.phrases.first() else { return false };
    let opening = reply.sentence_tokens(first);
    if opening[0].cues.has(Cue::Refusal | Cue::Negation | Cue::Withdrawal) {
        return false;
    }
    let is_opening = |phrase: &&Phrase| reply.tokens(phrase)[0].bytes.start < OPENING_BYTES;
    let leads_with_yes = opening[0].cues.has(Cue::Assent)
        && reply.spelling(&opening[0]).is_ascii()
        && !opening[0].cues.has(Cues::VERBS | Cue::Anaphor);
    leads_with_yes
        || reply.phrases.iter().take_while(is_opening).any(|phrase| {
            let is_bare = reply.objects(phrase).all(|token| token.cues.has(Cue::Steps));
            let orders_it =
                phrase.imperative && phrase.cues.has(Cue::Pronoun) && !phrase.verbs.has(Cue::Show);
            is_request(phrase)
                && is_bare
                && !reply.is_question(phrase)
                && (phrase.cues.has(Cue::Assent) || orders_it)
        })
}

/// The items of a numbered list that a reply picks or leaves out.
#[derive(Default)]
struct Choice {
    picked: Vec<String>,
    refused: Vec<String>,
}

impl Choice {
    fn of(reply: &Passage) -> Self {
        let mut choice = Self::default();
        if reply.text().len() > OPENING_BYTES {
            return choice;
        }
        for phrase in &reply.phrases {
            let tokens = reply.tokens(phrase);
            let is_refused = phrase.negated || phrase.cues.has(Cue::Refusal);
            for (at, token) in tokens.iter().enumerate().filter(|(_, token)| !token.continues) {
                let word = reply.spelling(token).trim_end_matches(['.', ')']);
                // "Run the tests first" picks nothing.
                let before = at.checked_sub(1).map_or(Cues::NONE, |before| tokens[before].cues);
                let is_label =
                    tokens.get(at + 1).map_or(reply.phrases.len() == 1 && at == 0, |next| {
                        next.cues.has(Cue::Choice) || reply.spelling(next) == "one"
                    });
                let follows_article = before.has(Cue::Determiner) || is_label || !word.is_ascii();
                let ordinal =
                    ORDINALS.iter().find(|(cue, _)| token.cues.has(*cue) && follows_article);
                // "A" is an article too.
                let is_lettered = before.has(Cue::Choice) || tokens.len() == 1;
                let is_number = matches!(word.as_bytes(), [c] if c.is_ascii_digit() || (is_lettered && c.is_ascii_alphabetic()));
                let item = ordinal.map(|(_, number)| *number).or(is_number.then(|| place(word)));
                if is_refused { &mut choice.refused } else { &mut choice.picked }
                    .extend(item.map(String::from));
            }
        }
        choice
    }

    fn is_made(&self) -> bool {
        !self.picked.is_empty()
    }

    fn apply(&self, shown: &str) -> String {
        let mut is_kept = true;
        let lines = shown.split_inclusive('\n').filter(|line| {
            if let Some(number) = number(line) {
                let is_among = |items: &[String]| items.iter().any(|item| item == number);
                is_kept = !is_among(&self.refused) && (!self.is_made() || is_among(&self.picked));
            } else if line.starts_with(char::is_alphabetic)
                && line.trim_end().ends_with(['?', '？'])
            {
                is_kept = true;
            }
            is_kept
        });
        lines.collect()
    }
}

/// The number that a letter stands for in a list.
fn place(label: &str) -> &str {
    let letters = [("a", "1"), ("b", "2"), ("c", "3"), ("d", "4")];
    let lettered = letters.into_iter().find(|(letter, _)| label.eq_ignore_ascii_case(letter));
    lettered.map_or(label, |(_, number)| number)
}

/// The number of a list's item.
fn number(line: &str) -> Option<&str> {
    let line = line.trim_start_matches([' ', '#', '*']).trim_start_matches("Option ");
    if line.starts_with(['A', 'B', 'C', 'D', 'a', 'b', 'c', 'd'])
        && line[1..]
            .strip_prefix([')', '.', ':', '、', '：'])
            .is_some_and(|rest| !rest.starts_with(|c: char| c.is_ascii_alphanumeric()))
    {
        return Some(place(&line[..1]));
    }
    let digits = line.bytes().take_while(u8::is_ascii_digit).count();
    (digits > 0 && (bullet(line).is_some() || line[digits..].starts_with(':')))
        .then(|| &line[..digits])
}
