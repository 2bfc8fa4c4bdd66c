//! Finds the few patterns that a path could match, with one look-up for each component.

use rustc_hash::FxHashMap;

use crate::pattern::{Anchor, Pattern, Segment, Subject, split_first};

/// Patterns, each with the number of the entry that it belongs to.
#[derive(Clone, Debug, Default)]
pub(crate) struct Index {
    /// Under the last literal component, which a path must have to match.
    keyed: FxHashMap<u64, Vec<(usize, Pattern)>>,
    /// Patterns of wildcards only, such as `**/*.tf`.
    unkeyed: Vec<(usize, Pattern)>,
}

impl Index {
    pub fn new<'a>(patterns: impl Iterator<Item = (usize, &'a Pattern)>) -> Self {
        let mut index = Self::default();
        for (entry, pattern) in patterns {
            let bucket = match pattern.literals().next_back() {
                Some(name) => index.keyed.entry(key(name)).or_default(),
                None => &mut index.unkeyed,
            };
            bucket.push((entry, pattern.clone()));
        }
        index
    }

    pub fn for_each_match(&self, subject: &Subject<'_>, mut found: impl FnMut(usize, &Pattern)) {
        if self.keyed.is_empty() && self.unkeyed.is_empty() {
            return;
        }
        // A component that a path repeats is tried once, which keeps the work linear.
        let mut tried = Vec::new();
        let (mut rest, mut last) = (subject.spelled, "");
        while let Some((name, tail)) = split_first(rest) {
            (rest, last) = (tail, name);
            let key = key(name);
            let Some(bucket) = self.keyed.get(&key).filter(|_| !tried.contains(&key)) else {
                continue;
            };
            tried.push(key);
            let matching = bucket.iter().filter(|(_, pattern)| pattern.matches(subject));
            matching.for_each(|(entry, pattern)| found(*entry, pattern));
        }
        for (entry, pattern) in &self.unkeyed {
            let matches = match &pattern.segments[..] {
                [Segment::Name(name)] if pattern.anchor == Anchor::Anywhere && !pattern.subtree => {
                    name.matches(last, subject.any_case)
                }
                _ => pattern.matches(subject),
            };
            if matches {
                found(*entry, pattern);
            }
        }
    }
}

/// The length and first bytes of a name, without their case.
fn key(name: &str) -> u64 {
    let start = name.bytes().take(7);
    start.fold(name.len() as u64, |key, byte| key << 8 | u64::from(byte | 0x20))
}
