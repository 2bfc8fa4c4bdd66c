//! The hash chain over a log's stored bytes.
//!
//! A head binds the head before the segment to the digest of the segment so far. So the mark of an
//! evicted segment needs to keep only that digest, and a later head still vouches for the records
//! before the mark.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

/// A BLAKE3 hash, stored in hex.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Hash([u8; 32]);

impl Hash {
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }

    pub fn parse(hex: &[u8]) -> Option<Self> {
        blake3::Hash::from_hex(hex).ok().map(|hash| Self(hash.into()))
    }

    /// The head at record `number`, in a segment that began after this head.
    pub fn head_at(self, number: u64, digest: Self) -> Self {
        Self::of(format!("{self} {number} {digest}").as_bytes())
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        blake3::Hash::from(self.0).fmt(f)
    }
}

impl Serialize for Hash {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Hash {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(String::deserialize(deserializer)?.as_bytes())
            .ok_or_else(|| D::Error::custom("a hash must be 64 hex digits"))
    }
}

/// Where a log ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub next: u64,
    pub head: Hash,
}

/// Follows the bytes of one segment.
pub struct Chain {
    after: Hash,
    bytes: blake3::Hasher,
}

impl Chain {
    pub fn new(after: Hash) -> Self {
        Self { after, bytes: blake3::Hasher::new() }
    }

    pub fn absorb(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes.update(bytes);
        self
    }

    pub fn head_at(&self, number: u64) -> Hash {
        self.after.head_at(number, Hash(self.bytes.finalize().into()))
    }
}
