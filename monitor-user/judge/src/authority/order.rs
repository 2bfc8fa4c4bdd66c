//! Whether the user's words ask for a command or a host.

use std::ops::Range;

use whoasked_touch::Context;

use super::{
    Grant, Utterance,
    request::{Part, Standing},
};
use crate::language::{
    Closeness, Cue, Cues, Effect, Frame, Kind, Passage, Phrase, Stance, Uses, all_cues, words,
};

/// The most words that a `*` in a name stands for.
const MAX_GAP: usize = 3;

/// The ways in which words can name it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Order<'a> {
    /// To the letter, as in `git push -f`.
    pub spellings: &'a [String],
    /// Word by word, in any case.
    pub names: &'a [String],
    pub context: Context<'a>,
}

impl Order<'_> {
    /// The last word on it, if that asks for it, and the message that has it.
    pub(super) fn last_word<'u>(
        &self,
        utterances: impl Iterator<Item = &'u Utterance>,
    ) -> Option<(usize, Grant)> {
        let mut last: Option<(usize, String)> = None;
        for (turn, utterance) in utterances.enumerate() {
            let mut texts = utterance.proposal.iter().chain([&utterance.text]);
            let may_be_withdrawn = last.as_ref().is_some_and(|(at, _)| at + 1 == turn);
            if !may_be_withdrawn && texts.all(|text| self.places(text).is_empty()) {
                continue;
            }
            let request = utterance.request(self.context);
            if let Some(proposal) = &request.proposal {
                let passage = &proposal.passage;
                let mut offers = self.phrases(passage).filter(|(phrase, place)| {
                    !is_refused(passage, phrase, place) && proposal.includes(&asking(phrase))
                });
                if let Some((phrase, _)) = offers.next() {
                    last = Some((
                        turn,
                        format!("{} (to: {})", proposal.reply, passage.sentence(phrase)),
                    ));
                }
            }
            for part in request.parts.iter().filter(|part| part.standing != Standing::Symptom) {
                self.read(part, turn, &mut last);
            }
        }
        last.map(|(turn, words)| (turn, Grant { words, hosts: Vec::new() }))
    }

    fn read(
        &self,
        Part { passage, standing }: &Part,
        turn: usize,
        last: &mut Option<(usize, String)>,
    ) {
        let mut named = self.phrases(passage).peekable();
        for phrase in &passage.phrases {
            let is_heard = match phrase.frame {
                Frame::Direct => true,
                Frame::Reported => *standing != Standing::Own { adopts: false },
                Frame::Discussed | Frame::Advised => false,
            };
            if is_heard && phrase.cues.has(Cue::Withdrawal) {
                last.take_if(|(at, _)| *at + 1 >= turn);
            }
            while let Some((_, place)) = named.next_if(|(it, _)| it.tokens == phrase.tokens) {
                if is_heard && is_refused(passage, phrase, &place) {
                    *last = None;
                } else if is_heard && !is_topic(passage, phrase, place) {
                    *last = Some((turn, passage.sentence(phrase).into()));
                }
            }
        }
    }

    fn phrases<'p>(
        &self,
        passage: &'p Passage,
    ) -> impl Iterator<Item = (&'p Phrase, Range<usize>)> {
        let places = self.places(passage.text()).into_iter();
        places.filter_map(|place| Some((passage.phrase_at(place.start)?, place)))
    }

    /// The bytes of `text` that name it, in order.
    fn places(&self, text: &str) -> Vec<Range<usize>> {
        let mut places: Vec<_> =
            self.spellings.iter().flat_map(|it| spelled_in(text, it)).collect();
        let said: Vec<_> = if self.names.is_empty() { Vec::new() } else { words(text).collect() };
        let offset = |word: &str| word.as_ptr().addr() - text.as_ptr().addr();
        for name in self.names {
            let runs: Vec<Vec<_>> = name.split('*').map(|run| words(run).collect()).collect();
            places.extend((0..said.len()).filter_map(|at| {
                let last = said[at + length_of(&runs, &said[at..])?.checked_sub(1)?];
                Some(offset(said[at])..offset(last) + last.len())
            }));
        }
        places.sort_by_key(|place| place.start);
        places
    }
}

/// The places where `spelling` stands by itself: `rm -rf /` is not in `rm -rf /tmp/x`.
pub(crate) fn spelled_in<'t>(
    text: &'t str,
    spelling: &'t str,
) -> impl Iterator<Item = Range<usize>> {
    let is_part = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    let is_host = !spelling.contains([' ', '/']);
    let places = text.match_indices(spelling).map(|(at, found)| at..at + found.len());
    places.filter(move |place| {
        let after = text[place.end..].strip_prefix('.').unwrap_or(&text[place.end..]);
        let goes_on = after.starts_with(is_part) || (!is_host && after.starts_with(['/', '*']));
        !place.is_empty() && !text[..place.start].ends_with(is_part) && !goes_on
    })
}

/// How many words at the start of `said` are these runs of words, with gaps between them.
fn length_of(runs: &[Vec<&str>], said: &[&str]) -> Option<usize> {
    let Some((run, later)) = runs.split_first() else { return Some(0) };
    let (start, rest) = said.split_at_checked(run.len())?;
    if !run.iter().zip(start).all(|(word, said)| word.eq_ignore_ascii_case(said)) {
        return None;
    }
    (0..=MAX_GAP).find_map(|gap| Some(run.len() + gap + length_of(later, rest.get(gap..)?)?))
}

fn is_refused(passage: &Passage, phrase: &Phrase, place: &Range<usize>) -> bool {
    let before = passage.tokens(phrase).iter().rfind(|token| token.bytes.end <= place.start);
    phrase.negated || before.is_some_and(|token| token.cues.has(Cue::Not))
}

/// "What does mkfs do", "add tests for the mkfs wrapper". To fetch from a host is to reach it.
fn is_topic(passage: &Passage, phrase: &Phrase, place: Range<usize>) -> bool {
    let mut tokens = passage.tokens(phrase).iter();
    let is_host = tokens.any(|it| it.kind == Kind::Host && it.bytes.contains(&place.start));
    let verbs = phrase.verbs.without(all_cues(&passage.text()[place]));
    let is_object = verbs.has(Cue::Read | Cue::Show | Cue::List)
        || (verbs.has(Cues::WRITING) && phrase.cues.has(Cue::Other));
    let is_object = is_object && !is_host && !phrase.cues.has(Cue::Instrument) && !phrase.inherits;
    (is_object || phrase.cues.has(Cue::Query)) && !verbs.has(Cue::Run | Cue::Use)
}

fn asking(phrase: &Phrase) -> Stance<'_> {
    let (effect, closeness) = (Effect::Ask(Uses::ALL), Closeness::Exact);
    Stance { phrase, effect, closeness, refers_back: false, is_implicit: false }
}
