//! Finds the functions that load given addresses.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::function::{Callee, Function, MAX_SIZE, is_boundary};
use super::references::{calls_into, loads_of};
use crate::Error;
use crate::elf::Elf;

/// The functions that load any of a set of addresses. Their code is decoded anew when it is asked
/// for, so that only one of them is in memory at a time.
pub struct Citations(Vec<Citer>);

#[derive(Clone)]
pub struct Citer {
    pub range: Range<u64>,
    pub start: Start,
    cited: BTreeSet<u64>,
}

/// How a function's start is known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    UnwindTable,
    DirectCall,
    /// It follows the end of another. That is enough to count it, but not to probe it.
    Guessed,
}

impl Citations {
    pub fn find(elf: &Elf<'_>, targets: &BTreeSet<u64>) -> Result<Self, Error> {
        Self::around(elf, loads_of(elf, targets)?, |function| {
            function.constants().filter(|it| targets.contains(it)).collect()
        })
    }

    /// The first few functions that call `target` directly.
    pub fn callers(elf: &Elf<'_>, target: u64) -> Result<Vec<Citer>, Error> {
        let sites = calls_into(elf, &[target..=target])?.into_iter().map(|(_, site)| site);
        let called = |function: &Function| {
            function
                .callees()
                .contains(&Callee::Direct(target))
                .then_some(target)
                .into_iter()
                .collect()
        };
        Ok(Self::around(elf, sites.collect(), called)?.0)
    }

    pub fn of<'a>(&'a self, targets: &BTreeSet<u64>) -> impl Iterator<Item = &'a Citer> {
        self.0.iter().filter(|citer| !citer.cited.is_disjoint(targets))
    }

    /// The functions around `sites` for which `cited` finds anything.
    fn around(
        elf: &Elf<'_>,
        sites: BTreeSet<u64>,
        cited: impl Fn(&Function) -> BTreeSet<u64>,
    ) -> Result<Self, Error> {
        let mut unwound = BTreeMap::new();
        let mut uncovered = Vec::new();
        for site in sites {
            match elf.unwind_range(site)? {
                Some(range) => drop(unwound.insert(range.start, range)),
                None => uncovered.push(site),
            }
        }

        let mut citers = BTreeMap::new();
        let mut add = |function: Function, start| {
            let cited = cited(&function);
            if !cited.is_empty() {
                let range = function.range();
                citers.entry(range.start).or_insert(Citer { range, start, cited });
            }
        };
        for range in unwound.into_values() {
            if let Some(function) = Function::decode(elf, range)? {
                add(function, Start::UnwindTable);
            }
        }
        for range in ranges_between_call_targets(elf, &uncovered)? {
            let Some(code) = Function::decode(elf, range)? else { continue };
            for (index, function) in code.split().into_iter().enumerate() {
                add(function, if index == 0 { Start::DirectCall } else { Start::Guessed });
            }
        }
        Ok(Self(citers.into_values().collect()))
    }
}

/// The code from the call target before each site to the one after it.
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
