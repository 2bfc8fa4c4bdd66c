//! Function boundaries from the unwind tables. The index is searched on disk, since the tables of
//! a large binary take tens of megabytes.

use std::ops::Range;

use object::{I32, LittleEndian as LE};

use super::Elf;
use crate::Error;

/// Version 1 with 32-bit relative entries, which is what every linker writes.
const INDEX_FORMAT: i32 = i32::from_le_bytes([1, 0x1b, 0x03, 0x3b]);
const INDEX_HEADER: u64 = 12;
const INDEX_ENTRY: u64 = 8;

impl Elf<'_> {
    /// The function that holds `address`, if the unwind tables cover it.
    pub fn unwind_range(&self, address: u64) -> Result<Option<Range<u64>>, Error> {
        let Some(index) = self.unwind_index else { return Ok(None) };
        let Some([INDEX_FORMAT, _, count]) = self.integers(index)? else { return Ok(None) };
        let relative = |base: u64, offset: i32| base.wrapping_add_signed(offset.into());

        let (mut low, mut high, mut nearest) = (0, u64::from(count as u32), None);
        while low < high {
            let middle = low.midpoint(high);
            let entry = index + INDEX_HEADER + middle * INDEX_ENTRY;
            let Some([start, frame]) = self.integers(entry)? else { return Ok(None) };
            if relative(index, start) <= address {
                nearest = Some((relative(index, start), relative(index, frame)));
                low = middle + 1;
            } else {
                high = middle;
            }
        }

        let Some((start, frame)) = nearest else { return Ok(None) };
        let Some([_, _, begin, size]) = self.integers(frame)? else { return Ok(None) };
        // The description repeats the start, which shows that it has the encoding assumed here.
        let range = start..start.saturating_add((size as u32).into());
        Ok((relative(frame + 8, begin) == start && range.contains(&address)).then_some(range))
    }

    fn integers<const N: usize>(&self, address: u64) -> Result<Option<[i32; N]>, Error> {
        let integers = <[I32<LE>; N]>::try_from(self.read(address, N)?).ok();
        Ok(integers.map(|integers| integers.map(|integer| integer.get(LE))))
    }
}
