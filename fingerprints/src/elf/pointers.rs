//! Reads pointers as the loader would leave them. With RELA relocations the value is in the
//! relocation; with RELR, or at a fixed address, it is in place.

use std::collections::{BTreeMap, BTreeSet};

use object::elf::{self, Rela64};
use object::{LittleEndian as LE, U64};

use super::source::entries;
use super::strings::MAX_PREFIX;
use super::{Elf, check_count};
use crate::Error;

const WORD: u64 = 8;

impl Elf<'_> {
    /// Up to `count` words as they are in the file.
    pub fn words(&self, address: u64, count: usize) -> Result<Vec<u64>, Error> {
        Ok(self.read::<U64<LE>>(address, count)?.iter().map(|word| word.get(LE)).collect())
    }

    /// The pointer stored at each of `slots`.
    pub fn pointers_at(&self, slots: &BTreeSet<u64>) -> Result<BTreeMap<u64, u64>, Error> {
        let mut pointers = BTreeMap::new();
        for &slot in slots {
            pointers.extend(self.words(slot, 1)?.first().map(|&word| (slot, word)));
        }
        self.each_relative(|slot, target| {
            pointers.entry(slot).and_modify(|pointer| *pointer = target);
            Ok(())
        })?;
        Ok(pointers)
    }

    /// Each stored Rust `&str`, a pointer and then a length, whose text ends at one of `ends`.
    /// Maps the address of the pair to that end.
    pub fn slices_ending_at(&self, ends: &BTreeSet<u64>) -> Result<BTreeMap<u64, u64>, Error> {
        let mut slices = BTreeMap::new();
        let mut consider = |slot, start: u64, length| {
            let end = start.wrapping_add(length);
            if (1..MAX_PREFIX).contains(&length) && ends.contains(&end) {
                slices.insert(slot, end);
            }
            check_count(slices.len(), "panic locations")
        };
        self.each_relative(|slot, start| {
            if ends.range(start..start.saturating_add(MAX_PREFIX)).next().is_none() {
                return Ok(());
            }
            match self.words(slot, 2)?[..] {
                [_, length] => consider(slot, start, length),
                _ => Ok(()),
            }
        })?;

        let constants = if self.fixed { &self.strings[..] } else { &[] };
        for region in self.pointers.iter().chain(constants) {
            let padding = region.address.wrapping_neg() % WORD;
            let Some(region) = self.region(region.address + padding, region.size) else { continue };
            self.source.stream(region, WORD, |address, bytes| {
                let slots = (address..).step_by(WORD as usize);
                (slots.zip(entries::<U64<LE>>(bytes).windows(2)))
                    .try_for_each(|(slot, pair)| consider(slot, pair[0].get(LE), pair[1].get(LE)))
            })?;
        }
        Ok(slices)
    }

    /// The slots that the loader fills with one of these dynamic symbols, and with which.
    pub fn slots_bound_to(&self, symbols: &BTreeSet<u32>) -> Result<BTreeMap<u64, u32>, Error> {
        let mut slots = BTreeMap::new();
        self.each_relocation(|relocation| {
            let symbol = relocation.r_sym(LE, false);
            if symbols.contains(&symbol) {
                slots.insert(relocation.r_offset.get(LE), symbol);
            }
            check_count(slots.len(), "relocations of one symbol")
        })?;
        Ok(slots)
    }

    fn each_relative(
        &self,
        mut visit: impl FnMut(u64, u64) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.each_relocation(|relocation| match relocation.r_type(LE, false) {
            elf::R_X86_64_RELATIVE => {
                visit(relocation.r_offset.get(LE), relocation.r_addend.get(LE) as u64)
            }
            _ => Ok(()),
        })
    }

    fn each_relocation(
        &self,
        mut visit: impl FnMut(&Rela64<LE>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.relocations.iter().try_for_each(|&table| {
            self.source.stream(table, 0, |_, bytes| entries(bytes).iter().try_for_each(&mut visit))
        })
    }
}
