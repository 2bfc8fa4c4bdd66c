//! Finds struct members in the kernel's BTF. aya parses it too, but keeps members to itself.

use whoasked_events::Layout;

use crate::Error;

pub const PATH: &str = "/sys/kernel/btf/vmlinux";

pub fn read() -> Result<Vec<u8>, Error> {
    std::fs::read(PATH).map_err(|cause| Error::NoBtf { cause: cause.to_string() })
}

pub fn layout(bytes: &[u8]) -> Result<Layout, Error> {
    let types = Types::index(bytes).ok_or(Error::NoBtf { cause: "it is malformed".into() })?;
    Layout::find(|container, member| {
        types.offset(container, member).ok_or(Error::Layout { container, member })
    })
}

const STRUCT: u32 = 4;
const UNION: u32 = 5;
/// Typedefs and qualifiers nest no deeper, nor do anonymous members.
const MAX_NESTING: u32 = 8;

struct Types<'a> {
    data: &'a [u8],
    strings: &'a [u8],
    /// Where each type starts in `data`, by its id less one.
    starts: Vec<usize>,
    structs: foldhash::HashMap<&'a [u8], usize>,
}

impl<'a> Types<'a> {
    fn index(bytes: &'a [u8]) -> Option<Self> {
        let body = bytes.get(word(bytes, 4)? as usize..)?;
        let section =
            |at| body.get(word(bytes, at)? as usize..)?.get(..word(bytes, at + 4)? as usize);
        let (data, strings) = (section(8)?, section(16)?);
        let mut types = Self { data, strings, starts: Vec::new(), structs: Default::default() };

        let mut start = 0;
        while start < data.len() {
            types.starts.push(start);
            let (kind, count) = types.shape(start)?;
            if kind == STRUCT {
                types.structs.entry(types.name(start)?).or_insert(start);
            }
            start += 12 + trailer(kind, count)?;
        }
        Some(types)
    }

    fn offset(&self, container: &str, path: &str) -> Option<u32> {
        let start = *self.structs.get(container.as_bytes())?;
        let (_, bits) = path.split('.').try_fold((start, 0u32), |(start, bits), name| {
            let (inner, more) = self.member(start, name, MAX_NESTING)?;
            Some((inner, bits.checked_add(more)?))
        })?;
        Some(bits / 8)
    }

    /// The member's type, and its offset in bits.
    fn member(&self, start: usize, name: &str, depth: u32) -> Option<(usize, u32)> {
        let (STRUCT | UNION, count) = self.shape(start)? else { return None };
        let has_bitfields = word(self.data, start + 4)? >> 31 == 1;
        (0..count).map(|index| start + 12 + index * 12).find_map(|at| {
            let inner = self.unqualified(word(self.data, at + 4)?)?;
            let bits = word(self.data, at + 8)? & if has_bitfields { 0xff_ffff } else { !0 };
            match self.name(at)? {
                b"" => self
                    .member(inner, name, depth.checked_sub(1)?)
                    .and_then(|(inner, more)| Some((inner, bits.checked_add(more)?))),
                found => (found == name.as_bytes()).then_some((inner, bits)),
            }
        })
    }

    fn unqualified(&self, mut id: u32) -> Option<usize> {
        for _ in 0..MAX_NESTING {
            let start = *self.starts.get((id as usize).checked_sub(1)?)?;
            let (8..=11 | 18, _) = self.shape(start)? else { return Some(start) };
            id = word(self.data, start + 8)?;
        }
        None
    }

    fn shape(&self, start: usize) -> Option<(u32, usize)> {
        word(self.data, start + 4).map(|info| (info >> 24 & 0x7f, info as usize & 0xff_ffff))
    }

    fn name(&self, at: usize) -> Option<&'a [u8]> {
        self.strings.get(word(self.data, at)? as usize..)?.split(|byte| *byte == 0).next()
    }
}

/// How many bytes follow a type's header, by the kinds in the kernel's `btf.h`.
fn trailer(kind: u32, count: usize) -> Option<usize> {
    match kind {
        2 | 7..=12 | 16 | 18 => Some(0),
        1 | 14 | 17 => Some(4),
        3 => Some(12),
        6 | 13 => Some(8 * count),
        STRUCT | UNION | 15 | 19 => Some(12 * count),
        _ => None,
    }
}

fn word(bytes: &[u8], at: usize) -> Option<u32> {
    bytes.get(at..)?.first_chunk().copied().map(u32::from_le_bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `struct file { int pad; union { const struct path f_path; }; }`, with `path { int mnt, dentry; }`.
    fn sample() -> Vec<u8> {
        let strings = b"\0int\0path\0mnt\0dentry\0f_path\0file\0pad\0";
        let types: &[&[u32]] = &[
            &[1, 1 << 24, 4, 32],
            &[5, STRUCT << 24 | 2, 8, 10, 1, 0, 14, 1, 32],
            &[0, 10 << 24, 2],
            &[0, UNION << 24 | 1, 8, 21, 3, 0],
            &[28, STRUCT << 24 | 2, 16, 33, 1, 0, 0, 4, 64],
        ];
        let size = 4 * types.concat().len() as u32;
        let header = [0x0001_eb9f, 24, 0, size, size, strings.len() as u32];
        [bytemuck::cast_slice(&header), bytemuck::cast_slice(&types.concat()), strings].concat()
    }

    #[test]
    fn members_are_found_through_anonymous_unions_and_qualifiers() {
        let bytes = sample();
        let types = Types::index(&bytes).unwrap();
        assert_eq!(types.offset("file", "f_path.dentry"), Some(12));
        assert_eq!(types.offset("file", "f_mode"), None);
    }

    #[test]
    fn damaged_btf_is_an_error() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let mut bytes = sample();
            let at = random.usize(..bytes.len());
            bytes[at] = random.u8(..);
            Types::index(&bytes).map(|types| types.offset("file", "f_path.dentry"));
            assert!(layout(&bytes).is_err());
        }
    }
}
