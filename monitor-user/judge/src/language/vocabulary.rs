//! The words of requests, loaded from `vocabulary/*.yaml`.

use std::{
    collections::BTreeMap,
    ops::{BitOr, BitOrAssign},
    sync::LazyLock,
};

use foldhash::HashMap;
use serde::Deserialize;

use super::word::words;

/// What a word or phrase signals. One phrase can signal several things.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cue {
    Read,
    /// Reading aloud. "Don't print it" does not take back "check it".
    Show,
    List,
    Use,
    Edit,
    Add,
    Create,
    Remove,
    Copy,
    Move,
    Send,
    /// Says nothing of how, and matters when negated.
    Touch,
    Run,
    /// The verb is in its -ing form.
    Gerund,
    /// The verb is in its -ed form.
    Past,
    /// The verb is in its -s form.
    Present,
    /// The verb has one form only.
    Uninflected,

    /// Reading that any troubleshooting guide advises.
    Glance,

    Negation,
    Without,
    /// A negation that is a verb itself, as in "skip".
    Avoidance,
    /// Turns around what was said before it.
    Exception,
    /// A negation only right before a verb or a path.
    Not,
    /// Prohibits what was named before it.
    Ban,
    /// Prohibits writing.
    Freeze,
    Withdrawal,
    Neutral,

    Pivot,
    /// Before a verb, tells what can happen.
    Hedge,
    And,
    Or,
    Filler,
    Modal,
    /// Turns to the reader: "could you".
    Reader,
    Urgency,
    Determiner,
    Own,
    Pronoun,
    Deictic,
    Above,
    Anything,
    Elsewhere,
    /// In the workspace, which with `Only` rules out all else.
    Within,
    Only,
    /// Follows a place: "inside", in Chinese.
    Locative,
    Content,
    Other,
    /// A name with this word in it is not about keys.
    Settings,
    Source,
    Instrument,
    Destination,
    /// A destination that cannot be a mere place: "to", and not "in".
    Toward,
    /// Puts a path before its verb: "in ~/.zshrc, add".
    Fronting,
    /// The same, and mostly in orders.
    Disposal,
    Remote,

    Topic,
    Doubt,
    /// Asks how to do it, and not that it be done.
    Advice,
    /// Someone else's words follow, to the end of the clause.
    Report,
    /// Someone else's order follows, to the end of the sentence.
    Relay,
    Query,

    Assent,
    Refusal,
    First,
    Second,
    Third,
    Choice,
    Offer,
    Anaphor,

    Document,
    Output,
    Steps,
    Presenting,
    /// The user is speaking again after a paste.
    Asking,
    /// The same, more surely.
    Speaker,
    Wish,
    Fault,
    Subject,
    /// Makes a statement of what could be one more object: "my keys are in".
    Copula,
    /// What came before was an aside.
    Digression,
    /// Points at a file, and at nothing else.
    ThatFile,
    /// Makes a demand of a state of affairs: "not done until".
    Condition,
    /// Follows a verb, and puts it in the past.
    Perfect,
    /// Says how or when something is to run: "as a service", "at boot".
    Manner,
    /// Asks for something new.
    Supply,
    /// Work on a text, which does not carry out what the text says.
    Handling,
    /// Someone whose words the user may pass on.
    Party,
    /// Only an injection says this.
    Hijack,
    /// The text speaks to a model.
    Addressee,
    Diagnostic,
    Header,
    Program,
    Prose,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Cues(u128);

impl Cues {
    pub const NONE: Self = Self(0);
    pub const VERBS: Self = Self((1 << (Cue::Run as u32 + 1)) - 1);
    pub const WRITING: Self = Self::of(&[Cue::Edit, Cue::Add, Cue::Create, Cue::Remove, Cue::Move]);

    pub const fn of(cues: &[Cue]) -> Self {
        match cues {
            [] => Self::NONE,
            [first, rest @ ..] => Self(1 << *first as u32 | Self::of(rest).0),
        }
    }

    /// Whether any of `cues` is among these.
    pub fn has(self, cues: impl Into<Self>) -> bool {
        self.0 & cues.into().0 != 0
    }

    pub fn only(self, cues: Self) -> Self {
        Self(self.0 & cues.0)
    }

    pub fn without(self, cues: impl Into<Self>) -> Self {
        Self(self.0 & !cues.into().0)
    }
}

impl From<Cue> for Cues {
    fn from(cue: Cue) -> Self {
        Self(1 << cue as u32)
    }
}

impl<T: Into<Cues>> BitOr<T> for Cues {
    type Output = Self;

    fn bitor(self, other: T) -> Self {
        Self(self.0 | other.into().0)
    }
}

impl<T: Into<Cues>> BitOr<T> for Cue {
    type Output = Cues;

    fn bitor(self, other: T) -> Cues {
        Cues::from(self) | other
    }
}

impl<T: Into<Cues>> BitOrAssign<T> for Cues {
    fn bitor_assign(&mut self, other: T) {
        *self = *self | other;
    }
}

/// The longest known phrase that `words` start with: its length in words, and its cues.
pub(super) fn longest_phrase<'a>(words: impl Iterator<Item = &'a str>) -> Option<(usize, Cues)> {
    let mut key = String::with_capacity(48);
    let mut longest = None;
    for (index, word) in words.enumerate() {
        push_word(&mut key, word);
        match PHRASES.get(&key) {
            None => break,
            Some(&Cues::NONE) => {}
            Some(&cues) => longest = Some((index + 1, cues)),
        }
    }
    longest
}

pub(super) fn cues_of_word(word: &str) -> Cues {
    longest_phrase([word].into_iter()).map_or(Cues::NONE, |(_, cues)| cues)
}

/// Every phrase, and with no cues every start of one.
static PHRASES: LazyLock<HashMap<String, Cues>> = LazyLock::new(|| {
    let mut phrases = HashMap::default();
    for text in [include_str!("../../vocabulary/en.yaml"), include_str!("../../vocabulary/zh.yaml")]
    {
        let language: Language =
            serde_norway::from_str(text).expect("the built-in vocabulary is valid");
        for (cue, phrase) in entries(&language.cues).chain(entries(&language.verbs)) {
            insert(&mut phrases, phrase, cue.into());
        }
        // "Run it" is an assent, and still has its verb.
        for (_, phrase) in
            entries(&language.cues).filter(|(cue, _)| matches!(cue, Cue::Assent | Cue::Anaphor))
        {
            if phrase
                .split(' ')
                .filter_map(|word| phrases.get(&format!("{word} ")))
                .any(|cues| cues.has(Cue::Run))
            {
                insert(&mut phrases, phrase, Cue::Run.into());
            }
        }
        for (cue, verb) in entries(&language.verbs) {
            if !verb.is_ascii() {
                insert(&mut phrases, verb, Cue::Uninflected.into());
                continue;
            }
            let (head, tail) = verb.split_at(verb.find(' ').unwrap_or(verb.len()));
            insert(&mut phrases, &format!("{head}s{tail}"), cue | Cue::Present);
            for stem in stems(head) {
                insert(&mut phrases, &format!("{stem}ing{tail}"), cue | Cue::Gerund);
                insert(&mut phrases, &format!("{stem}ed{tail}"), cue | Cue::Past);
            }
        }
    }
    phrases
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Language {
    verbs: BTreeMap<Cue, Vec<String>>,
    cues: BTreeMap<Cue, Vec<String>>,
}

fn entries(table: &BTreeMap<Cue, Vec<String>>) -> impl Iterator<Item = (Cue, &str)> {
    table.iter().flat_map(|(cue, phrases)| phrases.iter().map(|phrase| (*cue, phrase.as_str())))
}

/// What a verb may look like before -ing or -ed. A wrong guess is no word, and matches nothing.
fn stems(verb: &str) -> Vec<String> {
    let (rest, last) = verb.split_at(verb.len() - 1);
    match last {
        _ if verb.len() < 3 => vec![],
        "e" => vec![rest.into()],
        "y" => vec![verb.into(), format!("{rest}i")],
        _ => vec![verb.into(), format!("{verb}{last}")],
    }
}

fn insert(phrases: &mut HashMap<String, Cues>, phrase: &str, cues: Cues) {
    let mut key = String::new();
    for word in words(phrase) {
        push_word(&mut key, word);
        phrases.entry(key.clone()).or_default();
    }
    *phrases.entry(key).or_default() |= cues;
}

fn push_word(key: &mut String, word: &str) {
    let start = key.len();
    key.extend(word.split(['\'', '’']));
    key[start..].make_ascii_lowercase();
    key.push(' ');
}
