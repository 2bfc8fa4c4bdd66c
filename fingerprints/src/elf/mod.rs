//! An ELF file's headers: where its code, strings, pointers and tables are.

mod pointers;
mod source;
mod strings;
mod symbols;
mod unwind;

use std::collections::BTreeMap;
use std::fs::File;

use object::LittleEndian as LE;
use object::elf::{self, Dyn64, FileHeader64, ProgramHeader64, SectionHeader64};
use object::pod::Pod;

use crate::Error;
pub use source::{Region, Source};
pub use symbols::Symbol;

const MAX_HEADERS: usize = 4096;
const MAX_SECTION_NAMES: u64 = 1 << 20;
/// For each of code, strings, pointers, relocations and symbols. Codex has 238 MiB of code.
const MAX_SEARCHED: u64 = 1 << 30;
/// User space ends here, so sums of addresses and sizes cannot overflow.
const MAX_ADDRESS: u64 = 1 << 56;

pub struct Elf<'a> {
    pub source: Source<'a>,
    /// Loaded at a fixed address, so that code can hold addresses as plain numbers.
    pub fixed: bool,
    pub code: Vec<Region>,
    segments: Vec<Segment>,
    strings: Vec<Region>,
    pointers: Vec<Region>,
    relocations: Vec<Region>,
    symbol_tables: Vec<SymbolTable>,
    unwind_index: Option<u64>,
}

impl<'a> Elf<'a> {
    pub fn parse(file: &'a File, size: u64) -> Result<Self, Error> {
        let source = Source::new(file, size);
        let header = file_header(&source)?;
        let count = usize::from(header.e_phnum.get(LE));
        if count > MAX_HEADERS {
            return Err(Error::Limit("program headers"));
        }
        let headers = source.read::<ProgramHeader64<LE>>(header.e_phoff.get(LE), count)?;
        let of_type = |kind| headers.iter().filter(move |header| header.p_type.get(LE) == kind);
        let segments = of_type(elf::PT_LOAD).map(|header| Segment::parse(header, &source));
        let mut this = Self {
            segments: segments.collect::<Result<_, _>>()?,
            source,
            fixed: header.e_type.get(LE) == elf::ET_EXEC,
            code: Vec::new(),
            strings: Vec::new(),
            pointers: Vec::new(),
            relocations: Vec::new(),
            symbol_tables: Vec::new(),
            unwind_index: of_type(elf::PT_GNU_EH_FRAME).next().map(|index| index.p_vaddr.get(LE)),
        };
        if this.segments.is_empty() {
            return Err(Error::Malformed("nothing in it is loaded"));
        }

        this.use_sections(&header)?;
        if this.code.is_empty() || this.strings.is_empty() {
            this.use_segments();
        }
        if let Some(dynamic) = of_type(elf::PT_DYNAMIC).next() {
            this.use_dynamic_table(dynamic)?;
        }
        this.check_sizes()?;
        Ok(this)
    }

    /// The file offset of an address in executable memory.
    pub fn code_offset(&self, address: u64) -> Option<u64> {
        self.code.iter().find(|region| region.contains(address))?;
        let segment = self.segment(address).filter(|segment| segment.flags & elf::PF_X != 0)?;
        Some(segment.region.offset + (address - segment.region.address))
    }

    /// Up to `count` values at `address`: fewer where its segment ends, and none outside any.
    pub fn read<T: Pod>(&self, address: u64, count: usize) -> Result<Vec<T>, Error> {
        match self.region(address, (count * size_of::<T>()) as u64) {
            Some(region) => self.source.read(region.offset, region.size as usize / size_of::<T>()),
            None => Ok(Vec::new()),
        }
    }

    /// Up to `count` bytes that end just before `address`, in its segment.
    pub fn read_before(&self, address: u64, count: u64) -> Result<Vec<u8>, Error> {
        let available = self.segment(address).map_or(0, |segment| address - segment.region.address);
        let count = count.min(available);
        self.read(address - count, count as usize)
    }

    /// Sections are optional, but they let us skip unwind tables and bundled scripts.
    fn use_sections(&mut self, header: &FileHeader64<LE>) -> Result<(), Error> {
        let (offset, count) = (header.e_shoff.get(LE), usize::from(header.e_shnum.get(LE)));
        let size = (count * size_of::<SectionHeader64<LE>>()) as u64;
        // The loader ignores sections, so a file with a broken table still runs.
        if count > MAX_HEADERS || !self.source.holds(offset, size) {
            return Ok(());
        }
        let sections = self.source.read::<SectionHeader64<LE>>(offset, count)?;
        let contents = |index: usize| {
            let section = sections.get(index)?;
            let (offset, size) = (section.sh_offset.get(LE), section.sh_size.get(LE));
            self.source.holds(offset, size).then_some(Region { address: 0, offset, size })
        };
        let Some(names) = contents(header.e_shstrndx.get(LE).into()) else { return Ok(()) };
        let names: Vec<u8> =
            self.source.read(names.offset, names.size.min(MAX_SECTION_NAMES) as usize)?;

        for (index, section) in sections.iter().enumerate() {
            let kind = section.sh_type.get(LE);
            if let elf::SHT_SYMTAB | elf::SHT_DYNSYM = kind
                && let Some(entries) = contents(index)
                && let Some(names) = contents(section.sh_link.get(LE) as usize)
            {
                let dynamic = kind == elf::SHT_DYNSYM;
                self.symbol_tables.push(SymbolTable { entries, names, dynamic });
            }
            let flags = section.sh_flags.get(LE) as u32;
            if kind != elf::SHT_PROGBITS || flags & elf::SHF_ALLOC == 0 {
                continue;
            }
            let region = self.region(section.sh_addr.get(LE), section.sh_size.get(LE));
            let name = names.get(section.sh_name.get(LE) as usize..).unwrap_or_default();
            if flags & elf::SHF_EXECINSTR != 0 {
                self.code.extend(region);
            } else if name.starts_with(b".rodata") || name.starts_with(b".lrodata") {
                self.strings.extend(region);
            } else if name.starts_with(b".data") {
                self.pointers.extend(region);
            }
        }
        Ok(())
    }

    fn use_segments(&mut self) {
        let with = |flag, wanted| {
            let segments = self.segments.iter().filter(|it| (it.flags & flag != 0) == wanted);
            segments.map(|segment| segment.region).collect()
        };
        self.code = with(elf::PF_X, true);
        self.strings = with(elf::PF_W, false);
        self.pointers = with(elf::PF_W, true);
    }

    fn use_dynamic_table(&mut self, header: &ProgramHeader64<LE>) -> Result<(), Error> {
        let count = (header.p_filesz.get(LE) as usize / size_of::<Dyn64<LE>>()).min(MAX_HEADERS);
        let tags: BTreeMap<u64, u64> = (self.read::<Dyn64<LE>>(header.p_vaddr.get(LE), count)?)
            .iter()
            .map(|entry| (entry.d_tag.get(LE), entry.d_val.get(LE)))
            .take_while(|&(tag, _)| tag != u64::from(elf::DT_NULL))
            .collect();
        let value = |tag: u32| tags.get(&tag.into()).copied();
        let table = |start, size| self.region(value(start)?, value(size)?);

        let relocations =
            [table(elf::DT_RELA, elf::DT_RELASZ), table(elf::DT_JMPREL, elf::DT_PLTRELSZ)];
        let names = table(elf::DT_STRTAB, elf::DT_STRSZ);
        // The symbol table's size is not recorded, but one of these tables follows it.
        let entries = value(elf::DT_SYMTAB).and_then(|start| {
            let tables = [elf::DT_STRTAB, elf::DT_HASH, elf::DT_GNU_HASH, elf::DT_VERSYM];
            let end = tables.into_iter().filter_map(value).filter(|&end| end > start).min()?;
            self.region(start, end - start)
        });

        self.relocations.extend(relocations.into_iter().flatten());
        if !self.symbol_tables.iter().any(|table| table.dynamic)
            && let Some((entries, names)) = entries.zip(names)
        {
            self.symbol_tables.push(SymbolTable { entries, names, dynamic: true });
        }
        Ok(())
    }

    fn check_sizes(&self) -> Result<(), Error> {
        let symbols = self.symbol_tables.iter().flat_map(|it| [it.entries, it.names]).collect();
        for (regions, what) in [
            (&self.code, "code size (1 GiB)"),
            (&self.strings, "constant data (1 GiB)"),
            (&self.pointers, "writable data (1 GiB)"),
            (&self.relocations, "relocations (1 GiB)"),
            (&symbols, "symbols (1 GiB)"),
        ] {
            if regions.iter().map(|it| it.size).fold(0, u64::saturating_add) > MAX_SEARCHED {
                return Err(Error::Limit(what));
            }
        }
        Ok(())
    }

    /// The part of the range that lies in the segment where it starts.
    fn region(&self, address: u64, size: u64) -> Option<Region> {
        let segment = self.segment(address)?.region;
        let skipped = address - segment.address;
        let size = size.min(segment.size - skipped);
        Some(Region { address, offset: segment.offset + skipped, size })
    }

    /// A later segment is mapped over an earlier one.
    fn segment(&self, address: u64) -> Option<&Segment> {
        self.segments.iter().rfind(|it| it.region.contains(address))
    }
}

fn file_header(source: &Source<'_>) -> Result<FileHeader64<LE>, Error> {
    if !source.holds(0, 4) || source.read::<u8>(0, 4)? != elf::ELFMAG {
        return Err(Error::NotElf);
    }
    let header = source.read::<FileHeader64<LE>>(0, 1)?[0];
    if (header.e_ident.class, header.e_ident.data, header.e_machine.get(LE))
        != (elf::ELFCLASS64, elf::ELFDATA2LSB, elf::EM_X86_64)
    {
        return Err(Error::WrongProcessor);
    }
    if !matches!(header.e_type.get(LE), elf::ET_EXEC | elf::ET_DYN) {
        return Err(Error::NotElf);
    }
    if usize::from(header.e_phentsize.get(LE)) != size_of::<ProgramHeader64<LE>>() {
        return Err(Error::Malformed("its program headers have the wrong size"));
    }
    Ok(header)
}

struct Segment {
    region: Region,
    flags: u32,
}

impl Segment {
    fn parse(header: &ProgramHeader64<LE>, source: &Source<'_>) -> Result<Self, Error> {
        let region = Region {
            address: header.p_vaddr.get(LE),
            offset: header.p_offset.get(LE),
            size: header.p_filesz.get(LE),
        };
        if region.size > 0 && !source.holds(region.offset, region.size) {
            return Err(Error::Malformed("a segment lies past the end of the file"));
        }
        if region.address.saturating_add(region.size) > MAX_ADDRESS {
            return Err(Error::Malformed("a segment lies outside the address space"));
        }
        Ok(Self { region, flags: header.p_flags.get(LE) })
    }
}

struct SymbolTable {
    entries: Region,
    names: Region,
    /// Relocations number their symbols by this table.
    dynamic: bool,
}

/// Fails once a search has more results than any real binary gives.
pub fn check_count(count: usize, what: &'static str) -> Result<(), Error> {
    const MAX_MATCHES: usize = 4096;
    if count > MAX_MATCHES { Err(Error::Limit(what)) } else { Ok(()) }
}
