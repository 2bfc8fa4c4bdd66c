//! Looks up functions by name.

use std::collections::BTreeMap;

use object::LittleEndian as LE;
use object::elf::{self, Sym64};

use super::source::entries;
use super::{Elf, Region, check_count};
use crate::Error;

/// A function that the file defines.
pub struct Symbol<'a> {
    pub name: &'a str,
    pub address: u64,
    /// Its number in the dynamic symbol table, if it came from there.
    pub dynamic_index: Option<u32>,
}

impl Elf<'_> {
    /// Searches the names first, so that most files' symbols are never read.
    pub fn find_symbols<'n>(&self, names: &[&'n str]) -> Result<Vec<Symbol<'n>>, Error> {
        let needles: Vec<_> = names.iter().map(|name| [name.as_bytes(), b"\0"].concat()).collect();
        let mut symbols = Vec::new();
        for table in &self.symbol_tables {
            let places = self.find_in(&[Region { address: 0, ..table.names }], &needles)?;
            let name_at: BTreeMap<u64, &str> = (places.into_iter().zip(names))
                .flat_map(|(places, &name)| places.into_iter().map(move |place| (place, name)))
                .collect();
            if name_at.is_empty() {
                continue;
            }
            self.source.stream(Region { address: 0, ..table.entries }, 0, |position, bytes| {
                let first = (position / size_of::<Sym64<LE>>() as u64) as u32;
                for (index, symbol) in (first..).zip(entries::<Sym64<LE>>(bytes)) {
                    if symbol.st_type() == elf::STT_FUNC
                        && symbol.st_shndx.get(LE) != elf::SHN_UNDEF
                        && let Some(name) = name_at.get(&symbol.st_name.get(LE).into())
                    {
                        symbols.push(Symbol {
                            name,
                            address: symbol.st_value.get(LE),
                            dynamic_index: table.dynamic.then_some(index),
                        });
                    }
                }
                check_count(symbols.len(), "symbols with one name")
            })?;
        }
        Ok(symbols)
    }
}
