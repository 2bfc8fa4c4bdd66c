//! A file of lines at the store's top, which anyone may rotate with `mv`.

use std::{collections::VecDeque, time::SystemTime};

use rustix::fs::{FallocateFlags, fallocate};

use super::Limits;
use crate::{
    Result,
    dir::Dir,
    error::{At, optional},
};

/// Disk space that is held past the end of the file, for when the disk is full.
const RESERVE: u64 = 1 << 20;
/// Lines that could not be written wait in memory, up to this many bytes.
const MAX_WAITING: usize = 8 << 20;

pub struct Journal {
    name: &'static str,
    waiting: VecDeque<Vec<u8>>,
    waiting_bytes: usize,
}

impl Journal {
    pub fn open(root: &Dir, name: &'static str) -> Result<Self> {
        root.open_lines(name)?;
        Ok(Self { name, waiting: VecDeque::new(), waiting_bytes: 0 })
    }

    pub fn append(&mut self, root: &Dir, limits: &Limits, line: Vec<u8>) -> Result<()> {
        if self.waiting_bytes < MAX_WAITING {
            self.waiting_bytes += line.len();
            self.waiting.push_back(line);
        }
        self.flush(root, limits)
    }

    pub fn flush(&mut self, root: &Dir, limits: &Limits) -> Result<()> {
        while let Some(line) = self.waiting.front() {
            let length = append(root, self.name, line)?;
            self.waiting_bytes -= line.len();
            self.waiting.pop_front();
            if length > limits.journal() {
                self.rotate(root)?;
            }
        }
        Ok(())
    }

    /// Holds disk space for the next lines. This counts as a change to the file, so it comes after
    /// [`Self::expire`].
    pub fn reserve(&self, root: &Dir) -> Result<()> {
        append(root, self.name, b"").map(drop)
    }

    /// Rotates the file once it is as old as the age limit, and drops it when all of it is.
    pub fn expire(&self, root: &Dir, limits: &Limits) -> Result<()> {
        let metadata = |name: &str| root.open_file(name)?.metadata().at(root.path());
        let is_old = |time: SystemTime| time.elapsed().is_ok_and(|age| age > limits.age);
        let old = format!("{}.old", self.name);
        if let Some(file) = optional(metadata(self.name))?
            && file.len() > 0
            && (file.created().is_ok_and(is_old) || file.modified().is_ok_and(is_old))
        {
            self.rotate(root)?;
        }
        if optional(metadata(&old))?.is_some_and(|file| file.modified().is_ok_and(is_old)) {
            root.remove(&old)?;
        }
        Ok(())
    }

    fn rotate(&self, root: &Dir) -> Result<()> {
        root.rename(self.name, &format!("{}.old", self.name))?;
        self.reserve(root)
    }
}

/// Opens the file by name each time, which is all that rotation needs. Returns its length.
fn append(root: &Dir, name: &str, line: &[u8]) -> Result<u64> {
    let file = root.append(name, line)?;
    let length = file.metadata().at(root.path().join(name))?.len();
    // A full disk, or a file system that cannot do this, only means a smaller reserve.
    let _ = fallocate(&file, FallocateFlags::KEEP_SIZE, length, RESERVE);
    Ok(length)
}
