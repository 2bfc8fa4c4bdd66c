//! Secrets that were met before. Only a hash of each is kept, and a search costs the same however
//! many there are.

use std::{
    collections::{HashMap, HashSet},
    hash::BuildHasher,
    ops::Range,
};

use crate::{
    payload::Payload,
    shape::{is_mixed, is_random, must_stay, run_start, starts_word},
};

const LENGTHS: Range<usize> = 8..2048;
const MAX_SECRETS: usize = 16_384;
/// So that one long result does not use up the room.
const MAX_FROM_ONE_TEXT: usize = 1024;
const MAX_LENGTHS_FOR_ONE_START: usize = 8;
/// Bounds the work on a text that is made of nothing but the starts of secrets.
const HASHED_PER_BYTE: usize = 32;
const FILTER_BITS: u32 = 16;
/// Names of programs and keys that have a digit. An attacker must not teach them as secrets.
const NEVER: [&str; 8] = ["python", "pypy", "perl", "ruby", "sqlite", "sha", "base", "id_"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Command,
    Prose,
}

#[derive(Default)]
pub struct Known {
    /// One bit for each secret's first eight bytes.
    filter: Option<Box<[u64; 1 << FILTER_BITS >> 6]>>,
    /// The lengths of the secrets with these first bytes, longest first.
    lengths: HashMap<u64, Vec<usize>>,
    hashes: HashSet<u64>,
}

impl Known {
    /// A word, a path or a phrase is not learnt: replacing it everywhere would blind the judge.
    pub fn learn(&mut self, secret: &str) {
        let is_word = secret.bytes().all(|b| b.is_ascii_graphic() && !b"\"'\\`".contains(&b));
        let is_program = |name: &&str| secret.starts_with(name) && secret.len() <= name.len() + 7;
        let Some(start) = start_of(secret.as_bytes()) else { return };
        if !LENGTHS.contains(&secret.len())
            || self.hashes.len() == MAX_SECRETS
            || !is_word
            || !(is_mixed(secret) || is_random(secret))
            || NEVER.iter().any(is_program)
            || must_stay(secret)
            || Payload::decode(secret).is_some()
        {
            return;
        }
        let lengths = self.lengths.entry(start).or_default();
        if let Err(at) = lengths.binary_search_by(|known| secret.len().cmp(known))
            && lengths.len() < MAX_LENGTHS_FOR_ONE_START
        {
            lengths.insert(at, secret.len());
        }
        self.hashes.insert(self.hashes.hasher().hash_one(secret.as_bytes()));
        let (word, bit) = filter_bit(start);
        self.filter.get_or_insert_with(|| Box::new([0; _]))[word] |= bit;
    }

    pub fn learn_random_words(&mut self, text: &str) {
        let is_break = |c: char| !c.is_ascii_alphanumeric() && !"+/_-.\\".contains(c);
        let words = text.split(is_break).flat_map(|word| {
            let mut escaped = word.split('\\');
            escaped.next().into_iter().chain(escaped.filter_map(|rest| rest.get(1..)))
        });
        words.filter(|word| is_random(word)).take(MAX_FROM_ONE_TEXT).for_each(|it| self.learn(it));
    }

    pub fn find(&self, text: &str, place: Place) -> Vec<Range<usize>> {
        let Some(filter) = &self.filter else { return Vec::new() };
        let may_start = |window: &[u8]| {
            start_of(window).map(filter_bit).is_some_and(|(word, bit)| filter[word] & bit != 0)
        };
        let (mut secrets, mut from) = (Vec::new(), 0);
        let mut budget = (text.len() + LENGTHS.end) * HASHED_PER_BYTE;
        while let Some(skipped) = text.as_bytes()[from..].windows(8).position(may_start) {
            let at = from + skipped;
            let secret = self.secret_at(text.as_bytes(), at, &mut budget);
            let secret = secret.filter(|it| is_alone(text, it, place));
            from = secret.as_ref().map_or(at + 1, |secret| secret.end);
            secrets.extend(secret);
        }
        secrets
    }

    fn secret_at(&self, text: &[u8], at: usize, budget: &mut usize) -> Option<Range<usize>> {
        let is_known = |bytes: &[u8]| self.hashes.contains(&self.hashes.hasher().hash_one(bytes));
        let lengths = self.lengths.get(&start_of(&text[at..])?)?;
        *budget = budget.checked_sub(lengths.iter().sum())?;
        let mut ranges = lengths.iter().map(|length| at..at + length);
        ranges.find(|range| text.get(range.clone()).is_some_and(is_known))
    }
}

/// Whether a secret's text is the secret here, and not part of a path, a longer word or the syntax.
fn is_alone(text: &str, range: &Range<usize>, place: Place) -> bool {
    let (bytes, Some(secret)) = (text.as_bytes(), text.get(range.clone())) else { return false };
    let (before, after) = (bytes[..range.start].last(), bytes.get(range.end));
    let is_in_word = |byte: u8| byte.is_ascii_graphic() && !b"\"'`=;|&<>(,".contains(&byte);
    let word = &bytes[run_start(bytes, range.start, 256, is_in_word)..range.start];
    let is_in_path = word.contains(&b'/') && !word.contains(&b':') && !word.contains(&b'?');
    let is_quoted =
        matches!(before, Some(b'"' | b'\'')) && matches!(after, Some(b'"' | b'\'' | b'\\'));
    let has_syntax = secret.contains(|c| ";|&<>(){}[],:".contains(c));
    let is_whole = (starts_word(bytes, range.start) || word == b"-p")
        && !after.is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'/');
    !is_in_path
        && (is_whole || is_random(secret))
        && (place == Place::Prose || !has_syntax || is_quoted)
}

fn start_of(text: &[u8]) -> Option<u64> {
    text.first_chunk().map(|start| u64::from_le_bytes(*start))
}

fn filter_bit(start: u64) -> (usize, u64) {
    let hash = start.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - FILTER_BITS);
    (hash as usize >> 6, 1 << (hash & 63))
}
