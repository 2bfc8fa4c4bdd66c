//! Finds the code that refers to given addresses without disassembling all of it. These are byte
//! matches, so each is only a candidate until the disassembler has confirmed it.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use memchr::memchr_iter;
use memchr::memmem::Finder;

use crate::Error;
use crate::elf::{Elf, check_count};

const LEA: u8 = 0x8d;
const CALL: u8 = 0xe8;
const OVERLAP: u64 = 8;
const CANDIDATE_COST: u64 = 24;

/// An address inside each instruction that seems to load one of `targets`.
pub fn loads_of(elf: &Elf<'_>, targets: &BTreeSet<u64>) -> Result<BTreeSet<u64>, Error> {
    let mut sites = BTreeSet::new();
    if targets.is_empty() {
        return Ok(sites);
    }
    let sieve = Sieve::of(targets.iter().copied());
    let wanted = |target: u64| sieve.may_hold(target) && targets.contains(&target);

    let fixed_targets = targets.iter().filter(|_| elf.fixed);
    let high_bits: BTreeSet<_> =
        fixed_targets.map(|it| ((it >> 16) as u16).to_le_bytes()).collect();
    let high_bits: Vec<_> = high_bits.iter().map(Finder::new).collect();

    for &region in &elf.code {
        elf.source.stream(region, OVERLAP, |address, bytes| {
            let mut candidates = 0;
            let is_relative_lea = |opcode, mode| (opcode == LEA) & (mode & 0xc7 == 0x05);
            each_pair(bytes, is_relative_lea, |at| {
                candidates += 1;
                if relative_target(address, bytes, at + 2).is_some_and(wanted) {
                    sites.insert(address + at as u64);
                }
            });
            for finder in &high_bits {
                // Matches may overlap, which `find_iter` would skip.
                let mut at = 2;
                while let Some(found) = bytes.get(at..).and_then(|rest| finder.find(rest)) {
                    // Restarting the search costs more than the test.
                    candidates += 3;
                    let start = at + found - 2;
                    if integer(bytes, start).is_some_and(|value| wanted((value as u32).into())) {
                        sites.insert(address + start as u64);
                    }
                    at += found + 1;
                }
            }
            let searched = (high_bits.len() * bytes.len() / 4) as u64;
            elf.source.spend(searched + candidates * CANDIDATE_COST)?;
            check_count(sites.len(), "references to one string")
        })?;
    }
    Ok(sites)
}

/// Each target and address of what seems to be a direct call into `windows`, which are sorted and
/// of equal length.
pub fn calls_into(
    elf: &Elf<'_>,
    windows: &[RangeInclusive<u64>],
) -> Result<BTreeSet<(u64, u64)>, Error> {
    // A popular function has thousands of callers, and a few are proof enough.
    const CALLERS_KEPT: usize = 4;
    const BLOCK_BITS: u32 = 14;

    let mut calls = BTreeSet::new();
    if windows.is_empty() {
        return Ok(calls);
    }
    let blocks =
        Sieve::of(windows.iter().flat_map(|it| it.start() >> BLOCK_BITS..=it.end() >> BLOCK_BITS));
    let in_window = |target: &u64| {
        let next = windows.partition_point(|window| window.end() < target);
        windows.get(next).is_some_and(|window| window.contains(target))
    };
    let wanted = |target: &u64| blocks.may_hold(target >> BLOCK_BITS) && in_window(target);
    for &region in &elf.code {
        elf.source.stream(region, OVERLAP, |address, bytes| {
            let mut work = 0;
            for at in memchr_iter(CALL, bytes) {
                work += 2 * CANDIDATE_COST;
                let Some(target) = relative_target(address, bytes, at + 1).filter(wanted) else {
                    continue;
                };
                work += 8 * CANDIDATE_COST;
                if calls.range((target, 0)..=(target, u64::MAX)).count() < CALLERS_KEPT {
                    calls.insert((target, address + at as u64));
                }
            }
            elf.source.spend(work)?;
            check_count(calls.len() / CALLERS_KEPT / 4, "functions near one string's users")
        })?;
    }
    Ok(calls)
}

/// Millions of candidates are tested, and their low bits rule out nearly all.
struct Sieve(Vec<bool>);

impl Sieve {
    fn of(numbers: impl Iterator<Item = u64>) -> Self {
        let mut seen = vec![false; 1 << u16::BITS];
        numbers.for_each(|number| seen[usize::from(number as u16)] = true);
        Self(seen)
    }

    fn may_hold(&self, number: u64) -> bool {
        self.0[usize::from(number as u16)]
    }
}

/// Visits the position of each pair of bytes that `matches`. Whole blocks are tested without a
/// branch, which the compiler turns into vector code.
fn each_pair(bytes: &[u8], matches: impl Fn(u8, u8) -> bool, mut visit: impl FnMut(usize)) {
    const BLOCK: usize = u64::BITS as usize;
    /// Multiplying by this moves the low bit of each byte into the top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;

    let (seconds, _) = bytes.get(1..).unwrap_or_default().as_chunks::<BLOCK>();
    for (index, (first, second)) in bytes.as_chunks::<BLOCK>().0.iter().zip(seconds).enumerate() {
        let flags: [u8; BLOCK] = std::array::from_fn(|at| matches(first[at], second[at]).into());
        let mut mask = (flags.as_chunks().0.iter().rev()).fold(0, |mask, &eight| {
            mask << 8 | u64::from_le_bytes(eight).wrapping_mul(GATHER) >> 56
        });
        while mask != 0 {
            visit(index * BLOCK + mask.trailing_zeros() as usize);
            mask &= mask - 1;
        }
    }
    let rest = (seconds.len() * BLOCK..).zip(bytes[seconds.len() * BLOCK..].windows(2));
    rest.filter(|(_, pair)| matches(pair[0], pair[1])).for_each(|(at, _)| visit(at));
}

/// The target of a displacement at `bytes[at]` that ends its instruction.
fn relative_target(address: u64, bytes: &[u8], at: usize) -> Option<u64> {
    Some((address + at as u64 + 4).wrapping_add_signed(integer(bytes, at)?.into()))
}

fn integer(bytes: &[u8], at: usize) -> Option<i32> {
    Some(i32::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_pair_agrees_with_a_plain_loop() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in 0..400 {
            let bytes: Vec<_> = (0..length).map(|_| random.u8(0..3)).collect();
            let mut found = Vec::new();
            each_pair(&bytes, |first, second| first == 1 && second != 0, |at| found.push(at));
            let expected = (1..length).filter(|&at| bytes[at - 1] == 1 && bytes[at] != 0);
            assert_eq!(found, expected.map(|at| at - 1).collect::<Vec<_>>());
        }
    }
}
