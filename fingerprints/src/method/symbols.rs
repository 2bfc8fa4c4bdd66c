//! Functions that a symbol table names.

use std::collections::BTreeMap;

use super::{Failure, Outcome, Point};
use crate::Error;
use crate::code::{Callee, Function};
use crate::elf::{Elf, Symbol};
use crate::recipe::SymbolRule;

const STUB_SIZE: u64 = 16;

pub fn find(elf: &Elf<'_>, rules: &[SymbolRule], symbols: &[Symbol<'_>]) -> Outcome {
    if symbols.is_empty() {
        return Ok(Vec::new());
    }
    let entrances = entrances(elf, symbols)?;
    let mut points = Vec::new();
    for rule in rules {
        let mut named = symbols.iter().filter(|symbol| symbol.name == rule.name);
        let Some(symbol) = named.next() else { continue };
        if named.any(|other| other.address != symbol.address) {
            return Err(Failure::Refused(format!("more than one function is named {}", rule.name)));
        }
        let function = Function::starting_at(elf, symbol.address)?.ok_or_else(|| {
            Failure::Refused(format!("the symbol {} is not the start of a function", rule.name))
        })?;
        // SSL_write_ex may call SSL_write_ex2, say, and probes on both would see its bytes twice.
        if !calls_another(elf, &function, &entrances)? {
            points.push(Point::new(&rule.name, &function, rule.convention, "symbol".into()));
        }
    }
    Ok(points)
}

/// Each way to call one of `symbols`, and the address that it leads to.
fn entrances(elf: &Elf<'_>, symbols: &[Symbol<'_>]) -> Result<BTreeMap<Callee, u64>, Error> {
    let dynamic: BTreeMap<_, _> =
        symbols.iter().filter_map(|it| Some((it.dynamic_index?, it.address))).collect();
    let slots = elf.slots_bound_to(&dynamic.keys().copied().collect())?;
    let indirect = slots.into_iter().map(|(slot, index)| (Callee::Slot(slot), dynamic[&index]));
    Ok(symbols.iter().map(|it| (Callee::Direct(it.address), it.address)).chain(indirect).collect())
}

fn calls_another(
    elf: &Elf<'_>,
    function: &Function,
    entrances: &BTreeMap<Callee, u64>,
) -> Result<bool, Error> {
    let is_another = |it| entrances.get(&it).is_some_and(|&to| to != function.range().start);
    for callee in function.callees() {
        if is_another(callee) {
            return Ok(true);
        }
        if let Callee::Direct(address) = callee
            && let Some(stub) = Function::decode(elf, address..address.saturating_add(STUB_SIZE))?
            && stub.forwards_to().is_some_and(is_another)
        {
            return Ok(true);
        }
    }
    Ok(false)
}
