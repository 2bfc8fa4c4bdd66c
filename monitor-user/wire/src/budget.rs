//! What all the connections of one sandbox may spend together.

use std::{
    ops::{Deref, DerefMut},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use crate::{
    Fault,
    limit::{self, Limit},
};

/// Clones draw on the same budget.
#[derive(Clone, Debug, Default)]
pub struct Budget(Arc<Spent>);

#[derive(Debug, Default)]
struct Spent {
    held: AtomicUsize,
    /// What has been made from the input, and not yet paid for by it.
    expansion: AtomicUsize,
}

impl Budget {
    /// The bytes that are buffered now.
    pub fn held(&self) -> usize {
        self.0.held.load(Relaxed)
    }

    pub fn lease(&self) -> Lease {
        Lease { budget: self.clone(), bytes: 0 }
    }

    pub(crate) fn buffer(&self, limit: Limit) -> Buffer {
        Buffer { bytes: Vec::new(), lease: self.lease(), limit }
    }

    /// Counts `bytes` that were made from the input, such as by decompressing it. All input pays
    /// for some, so a run of small bombs costs no more than one large one.
    pub fn expand(&self, bytes: usize) -> Result<(), Fault> {
        let owed = self.0.expansion.load(Relaxed).saturating_add(bytes);
        self.0.expansion.store(owed.min(limit::EXPANSION_ALLOWANCE), Relaxed);
        if owed > limit::EXPANSION_ALLOWANCE { Err(Fault::Over(limit::EXPANSION)) } else { Ok(()) }
    }

    pub(crate) fn pay(&self, input: usize) {
        let owed = self.0.expansion.load(Relaxed);
        self.0.expansion.store(owed.saturating_sub(input * limit::EXPANSION.most), Relaxed);
    }
}

/// Memory that counts against a [`Budget`] until this is dropped.
#[derive(Debug)]
pub struct Lease {
    budget: Budget,
    bytes: usize,
}

impl Lease {
    pub fn grow(&mut self, bytes: usize) -> Result<(), Fault> {
        limit::BUFFERED.check(self.budget.held() + bytes)?;
        self.budget.0.held.fetch_add(bytes, Relaxed);
        self.bytes += bytes;
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn release(&mut self) {
        self.budget.0.held.fetch_sub(self.bytes, Relaxed);
        self.bytes = 0;
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.release();
    }
}

/// Bytes held under a limit of their own and under the budget.
pub(crate) struct Buffer {
    bytes: Vec<u8>,
    lease: Lease,
    limit: Limit,
}

impl Buffer {
    /// Capacity that survives `clear`, so that a stream of small events allocates once.
    const KEPT: usize = 1024;

    pub(crate) fn push(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        self.limit.check(self.bytes.len() + bytes.len())?;
        self.lease.grow(bytes.len())?;
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    pub(crate) fn clear(&mut self) {
        self.lease.release();
        self.bytes.clear();
        if self.bytes.capacity() > Self::KEPT {
            self.bytes = Vec::new();
        }
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }
}

/// Takes up to `most` bytes off the front of `input`.
pub(crate) fn take<'a>(input: &mut &'a [u8], most: u64) -> &'a [u8] {
    let (taken, rest) = input.split_at(most.min(input.len() as u64) as usize);
    *input = rest;
    taken
}

/// Takes the front of `input` up to and including its first line feed, or all of it.
pub(crate) fn take_line<'a>(input: &mut &'a [u8]) -> &'a [u8] {
    take(input, memchr::memchr(b'\n', input).map_or(u64::MAX, |end| end as u64 + 1))
}
