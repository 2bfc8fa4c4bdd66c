//! Bounded reads from a file that may shrink or change at any moment.

use std::cell::Cell;
use std::fs::File;
use std::os::unix::fs::FileExt;

use object::pod::{self, Pod};

use crate::Error;

/// Fits the processor's second-level cache, and holds a whole number of entries of any ELF table.
const CHUNK: u64 = 192 << 10;

/// The work allowed for one file, in units of about what it costs to read and search one byte.
const BUDGET: u64 = 1536 << 20;
const READ_COST: u64 = 4 << 10;

/// A range of the file, and the address that it is loaded at.
#[derive(Clone, Copy, Debug, Default)]
pub struct Region {
    pub address: u64,
    pub offset: u64,
    pub size: u64,
}

impl Region {
    pub fn contains(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.size
    }
}

pub struct Source<'a> {
    file: &'a File,
    size: u64,
    budget: Cell<u64>,
}

impl<'a> Source<'a> {
    pub fn new(file: &'a File, size: u64) -> Self {
        Self { file, size, budget: Cell::new(BUDGET) }
    }

    pub fn holds(&self, offset: u64, size: u64) -> bool {
        offset.checked_add(size).is_some_and(|end| end <= self.size)
    }

    /// Every loop whose length the file decides pays here.
    pub fn spend(&self, work: u64) -> Result<(), Error> {
        let left = self.budget.get().checked_sub(work).ok_or(Error::Limit("work for one file"))?;
        self.budget.set(left);
        Ok(())
    }

    /// The caller bounds `count`.
    pub fn read<T: Pod>(&self, offset: u64, count: usize) -> Result<Vec<T>, Error> {
        let mut bytes = vec![0; count * size_of::<T>()];
        self.fill(&mut bytes, offset)?;
        Ok(entries(&bytes).to_vec())
    }

    /// Calls `visit` with each piece of `region` and its address. Pieces overlap by `overlap` bytes.
    pub fn stream(
        &self,
        region: Region,
        overlap: u64,
        mut visit: impl FnMut(u64, &[u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut buffer = vec![0; region.size.min(CHUNK + overlap) as usize];
        for done in (0..region.size).step_by(CHUNK as usize) {
            let piece = &mut buffer[..(region.size - done).min(CHUNK + overlap) as usize];
            self.fill(piece, region.offset + done)?;
            visit(region.address + done, piece)?;
        }
        Ok(())
    }

    fn fill(&self, buffer: &mut [u8], offset: u64) -> Result<(), Error> {
        if !self.holds(offset, buffer.len() as u64) {
            return Err(Error::Malformed("a table lies past the end of the file"));
        }
        self.spend(READ_COST + buffer.len() as u64)?;
        Ok(self.file.read_exact_at(buffer, offset)?)
    }
}

/// The whole entries at the start of `bytes`.
pub fn entries<T: Pod>(bytes: &[u8]) -> &[T] {
    pod::slice_from_bytes(bytes, bytes.len() / size_of::<T>()).map_or(&[], |(entries, _)| entries)
}
