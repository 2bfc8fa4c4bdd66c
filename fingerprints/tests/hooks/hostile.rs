use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use whoasked_fingerprints::{Error, Recipes};

use crate::{Binary, examine_bytes};

const CODE_START: u64 = 4096;

#[test]
fn what_is_not_a_program_is_refused_with_the_cause() {
    let refusal = |bytes: &[u8]| examine_bytes(bytes).unwrap_err().to_string();
    let patched = |at: usize, byte: u8| {
        let mut bytes = one_segment(0);
        bytes[at] = byte;
        refusal(&bytes)
    };
    assert_eq!(refusal(b""), "not an ELF executable or library");
    assert_eq!(refusal(b"#!/usr/bin/env node\n"), "not an ELF executable or library");
    assert_eq!(patched(16, 1), "not an ELF executable or library");
    assert_eq!(patched(4, 1), "built for a processor other than x86-64");
    assert_eq!(patched(18, 183), "built for a processor other than x86-64");
    assert_eq!(patched(56, 0), "malformed ELF file: nothing in it is loaded");
    assert_eq!(patched(57, 0xff), "over the limit on program headers");
    assert_eq!(patched(87, 0xff), "malformed ELF file: a segment lies outside the address space");
    assert_eq!(refusal(b"\x7fELF"), "malformed ELF file: a table lies past the end of the file");
    assert_eq!(
        refusal(&one_segment(1)),
        "malformed ELF file: a segment lies past the end of the file"
    );
}

#[test]
fn a_folder_or_a_pipe_is_not_read() {
    let (pipe, _writer) = std::io::pipe().unwrap();
    for file in [File::open("/").unwrap(), File::from(std::os::fd::OwnedFd::from(pipe))] {
        assert!(matches!(Recipes::builtin().examine(&file), Err(Error::NotRegular)));
    }
}

#[test]
fn a_huge_file_is_refused_from_its_headers() {
    let size = 64 << 30;
    let file = tempfile::tempfile().unwrap();
    file.write_all_at(&one_segment(size), 0).unwrap();
    file.set_len(CODE_START + size).unwrap();
    assert!(matches!(Recipes::builtin().examine(&file), Err(Error::Limit("code size (1 GiB)"))));
}

#[test]
fn floods_of_matches_hit_a_limit() {
    let string = b"ssl_read_internal\0";
    let limit =
        |code: Vec<u8>| match examine_bytes(&[one_segment(code.len() as u64), code].concat()) {
            Err(Error::Limit(what)) => what,
            other => panic!("{other:?}"),
        };
    assert_eq!(limit(string.repeat(10_000)), "copies of one string");

    let mut code = string.to_vec();
    for _ in 0..10_000 {
        let back = -(code.len() as i32 + 7);
        code.extend([0x48, 0x8d, 0x05].into_iter().chain(back.to_le_bytes()));
    }
    assert_eq!(limit(code), "references to one string");
}

#[test]
fn no_damage_causes_a_panic_or_an_offset_outside_the_file() {
    let recipes = Recipes::builtin();
    let mut random = fastrand::Rng::with_seed(7);
    for (name, flags) in [
        ("openssl", "-O2 -DFLAGS"),
        ("openssl", "-O2 -shared -fPIC"),
        ("boringssl", "-O2 -no-pie -fno-pie -fno-asynchronous-unwind-tables"),
    ] {
        let original = fs::read(&Binary::compile(name, flags).stripped).unwrap();
        // Most of a small binary is padding.
        let used: Vec<_> = (0..original.len() - 8).filter(|&at| original[at] != 0).collect();
        let file = tempfile::tempfile().unwrap();
        let (mut hooked, mut rejected) = (0, 0);
        for _ in 0..500 {
            let mut bytes = original.clone();
            for _ in 0..random.usize(1..24) {
                let at = used[random.usize(..used.len())];
                let word = random.choice([0, 1, u64::MAX, 1 << 63, u32::MAX.into()]).unwrap();
                match random.bool() {
                    true => bytes[at] = random.u8(..),
                    false => bytes[at & !7..][..8].copy_from_slice(&word.to_le_bytes()),
                }
            }
            if random.u8(..10) == 0 {
                bytes.truncate(random.usize(..bytes.len()));
            }
            file.write_all_at(&bytes, 0).unwrap();
            file.set_len(bytes.len() as u64).unwrap();

            let Ok(hooks) = recipes.find(&file) else {
                rejected += 1;
                continue;
            };
            hooked += usize::from(!hooks.is_empty());
            assert!(hooks.iter().all(|hook| hook.offset < bytes.len() as u64));
        }
        assert!(hooked > 0 && rejected > 0, "{name} {flags}: {hooked}, {rejected}");
    }
}

/// The headers of a file whose one executable segment follows them.
fn one_segment(size: u64) -> Vec<u8> {
    let mut bytes = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    // Type, machine and version; entry; program and section header offsets; sizes; one header.
    let file_header = [3 | 62 << 16 | 1 << 32, 0, 64, 0, 64 << 32 | 56 << 48, 1];
    // Loadable, readable and executable; offset; addresses; sizes; alignment.
    let segment = [1 | 5 << 32, CODE_START, CODE_START, 0, size, size, 4096];
    bytes.extend(file_header.into_iter().chain(segment).flat_map(u64::to_le_bytes));
    bytes.resize(CODE_START as usize, 0);
    bytes
}
