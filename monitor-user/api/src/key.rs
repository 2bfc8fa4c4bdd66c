//! Hashes, which stand in for all text that has to be recognised later.

use std::fmt;

use crate::limit;

/// Long enough that nobody can make new text pass for old.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Key([u8; 16]);

impl Key {
    /// `domain` keeps the same text apart in different uses.
    pub(crate) fn new(domain: &str, text: &str) -> Self {
        Self::of(&[domain.as_bytes(), &[0], text.as_bytes()])
    }

    pub(crate) fn raw(json: &str) -> Self {
        Self::cut(blake3::hash(json.as_bytes()))
    }

    pub(crate) fn and(self, other: Self) -> Self {
        Self::of(&[&self.0, &other.0])
    }

    /// A variant of this key for each `number`. It is cheap, and 0 gives the key itself.
    pub(crate) fn nth(self, number: usize) -> Self {
        Self(u128::from_le_bytes(self.0).wrapping_add(number as u128).to_le_bytes())
    }

    fn of(pieces: &[&[u8]]) -> Self {
        let mut hasher = blake3::Hasher::new();
        for piece in pieces {
            hasher.update(piece);
        }
        Self::cut(hasher.finalize())
    }

    fn cut(hash: blake3::Hash) -> Self {
        Self(std::array::from_fn(|index| hash.as_bytes()[index]))
    }
}

/// Eight hex digits, to make a name from.
impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0[..4].iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

/// An id or label of bounded length. Long ones that differ stay different.
pub(crate) fn name(text: &str) -> String {
    if text.len() <= limit::NAME {
        return text.to_owned();
    }
    let hash = blake3::hash(text.as_bytes()).to_hex();
    format!("{}~{}", &text[..text.floor_char_boundary(limit::NAME - 33)], &hash[..32])
}
