//! Searches for byte strings.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use memchr::memmem::Finder;

use super::{Elf, Region, check_count};
use crate::Error;

/// The longest build folder in front of a source file's name.
pub const MAX_PREFIX: u64 = 512;

impl Elf<'_> {
    /// The addresses of each needle in the constant data.
    pub fn find_strings(&self, needles: &[Vec<u8>]) -> Result<Vec<BTreeSet<u64>>, Error> {
        self.find_in(&self.strings, needles)
    }

    /// Where a C string that runs through `address` may start. Linkers overlap strings with a
    /// common ending, so the byte before it need not be a NUL.
    pub fn string_starts(&self, address: u64) -> Result<RangeInclusive<u64>, Error> {
        let before = self.read_before(address, MAX_PREFIX)?;
        let prefix = before.iter().rev().take_while(|&&byte| byte >= b' ').count();
        Ok(address - prefix as u64..=address)
    }

    pub(super) fn find_in(
        &self,
        regions: &[Region],
        needles: &[Vec<u8>],
    ) -> Result<Vec<BTreeSet<u64>>, Error> {
        let mut found = vec![BTreeSet::new(); needles.len()];
        let Some(longest) = needles.iter().map(Vec::len).max() else { return Ok(found) };
        let finders: Vec<_> = needles.iter().map(Finder::new).collect();
        for &region in regions {
            self.source.stream(region, longest as u64, |address, bytes| {
                for (finder, found) in finders.iter().zip(&mut found) {
                    found.extend(finder.find_iter(bytes).map(|at| address + at as u64));
                    check_count(found.len(), "copies of one string")?;
                }
                self.source.spend((finders.len() * bytes.len() / 4) as u64)
            })?;
        }
        Ok(found)
    }
}
