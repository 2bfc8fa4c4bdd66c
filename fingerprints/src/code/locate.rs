//! Finds the functions that load given addresses.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::function::{Function, MAX_SIZE, is_boundary};
use super::references::{calls_into, loads_of};
use crate::Error;
use crate::elf::Elf;

/// The functions that load any of a set of addresses. Their code is decoded anew when it is asked
/// for, so that only one of them is in memory at a time.
pub struct Citations(Vec<Citer>);

pub struct Citer {
    pub range: Range<u64>,
    pub cited: BTreeSet<u64>,
    /// How its start is known, for a person to read.
    pub start_from: &'static str,
}

impl Citations {
    pub fn find(elf: &Elf<'_>, targets: &BTreeSet<u64>) -> Result<Self, Error> {
        let mut ranges = BTreeMap::new();
        let mut uncovered = Vec::new();
        for site in loads_of(elf, targets)? {
            match elf.unwind_range(site)? {
                Some(range) => drop(ranges.insert(range.start, (range, "the unwind table"))),
                None => uncovered.push(site),
            }
        }
        for range in ranges_between_call_targets(elf, &uncovered)? {
            ranges.entry(range.start).or_insert((range, "a direct call"));
        }

        let mut citers = Vec::new();
        for (range, start_from) in ranges.into_values() {
            let Some(function) = Function::decode(elf, range)? else { continue };
            let cited = function.constants().filter(|it| targets.contains(it)).collect();
            citers.push(Citer { range: function.range(), cited, start_from });
        }
        Ok(Self(citers))
    }

    pub fn of<'a>(&'a self, targets: &BTreeSet<u64>) -> impl Iterator<Item = &'a Citer> {
        self.0.iter().filter(|citer| !citer.cited.is_disjoint(targets))
    }
}

/// Without unwind tables, a function runs from one call target to the next at most.
fn ranges_between_call_targets(elf: &Elf<'_>, sites: &[u64]) -> Result<Vec<Range<u64>>, Error> {
    let window = |site: &u64| site.saturating_sub(MAX_SIZE)..=site + MAX_SIZE;
    let calls = calls_into(elf, &sites.iter().map(window).collect::<Vec<_>>())?;
    let first_real = |calls: &mut dyn Iterator<Item = &(u64, u64)>| {
        for &(target, caller) in calls {
            if is_boundary(elf, target)? && is_boundary(elf, caller)? {
                return Ok(Some(target));
            }
        }
        Ok::<_, Error>(None)
    };

    let mut ranges: Vec<Range<u64>> = Vec::new();
    for &site in sites {
        if ranges.last().is_some_and(|range| range.contains(&site)) {
            continue;
        }
        let (low, high) = window(&site).into_inner();
        if let Some(start) = first_real(&mut calls.range((low, 0)..(site, 0)).rev())? {
            let end = first_real(&mut calls.range((site, 0)..(high, 0)))?;
            ranges.push(start..end.unwrap_or(high));
        }
    }
    Ok(ranges)
}
