//! Methods of Rust trait objects. The function that builds one refers both to its vtable and, for
//! an `unwrap`, to a panic location that names its source file.

use std::collections::{BTreeMap, BTreeSet};

use super::{Failure, Outcome, Point, Scene};
use crate::Error;
use crate::code::{Behaviour, Function};
use crate::elf::{Elf, check_count};
use crate::recipe::{Layout, TraitObjects, TraitRule};

/// A vtable holds the destructor, the size, the alignment and then the methods.
const FIRST_METHOD: u64 = 24;
const SECOND_METHOD: u64 = 32;
const MAX_OBJECT_SIZE: u64 = 1 << 16;

pub fn find<'a>(scene: &Scene<'a>, objects: &'a TraitObjects) -> Outcome {
    let mut files = Vec::new();
    for group in &objects.groups {
        for file in &group.built_in {
            files.push((file, &group.traits, vtables_built_in(scene, file)?));
        }
    }
    let vtables = files.iter().flat_map(|(.., vtables)| vtables);
    let slots = vtables.flat_map(|vtable| [vtable + FIRST_METHOD, vtable + SECOND_METHOD]);
    let pointers = scene.elf.pointers_at(&slots.collect())?;

    let mut points = Vec::new();
    for (file, rules, vtables) in &files {
        points.extend(methods(scene.elf, file, rules, vtables, &pointers)?);
    }
    if points.is_empty() {
        let reason = "none of its ciphers was found: its version or provider is not supported";
        return Err(Failure::Refused(reason.into()));
    }
    Ok(points)
}

fn vtables_built_in<'a>(scene: &Scene<'a>, file: &'a str) -> Result<BTreeSet<u64>, Error> {
    let mut vtables = BTreeSet::new();
    for citer in scene.citations.of(scene.anchors.locations(file)) {
        let Some(function) = Function::decode(scene.elf, citer.range.clone())? else { continue };
        for address in function.constants().filter(|address| address % 8 == 0) {
            if let [_, size @ 1..MAX_OBJECT_SIZE, alignment] = scene.elf.words(address, 3)?[..]
                && alignment.is_power_of_two()
                && size % alignment == 0
            {
                vtables.insert(address);
            }
        }
        check_count(vtables.len(), "vtables")?;
    }
    Ok(vtables)
}

fn methods(
    elf: &Elf<'_>,
    file: &str,
    rules: &[TraitRule],
    vtables: &BTreeSet<u64>,
    pointers: &BTreeMap<u64, u64>,
) -> Outcome {
    let method = |slot| -> Result<_, Error> {
        let Some(&address) = pointers.get(&slot) else { return Ok(None) };
        let Some(function) = Function::starting_at(elf, address)? else { return Ok(None) };
        Ok(Some((Behaviour::of(elf, &function)?, function)))
    };
    let file = file.trim_start_matches('/');

    let mut points = Vec::new();
    let mut counts = vec![0; rules.len()];
    for vtable in vtables {
        let Some((behaviour, function)) = method(vtable + FIRST_METHOD)? else { continue };
        // After a vtable with one method may come the next one's destructor, which takes only self.
        let has_second = method(vtable + SECOND_METHOD)?.is_some_and(|it| it.0.used.contains(&1));
        let fits = |it: &TraitRule| it.second_method == has_second && behaviour.takes(it.arguments);
        let Some(index) = rules.iter().position(fits) else { continue };

        let rule = &rules[index];
        if !agrees(&rule.message, &behaviour) {
            let reason = format!("{} in {file} takes a message of unknown layout", rule.method);
            return Err(Failure::Refused(reason));
        }
        counts[index] += 1;
        let evidence = format!("first method of the vtable at {vtable:#x}, built in {file}");
        points.push(Point::new(&rule.method, &function, rule.convention, evidence));
    }

    // Every cipher has one object for each direction, so an odd one out means a miss.
    if counts.iter().min() != counts.iter().max() {
        let counts = counts.iter().zip(rules).map(|(n, rule)| format!("{n} {}", rule.method));
        let counts = counts.collect::<Vec<_>>().join(" and ");
        return Err(Failure::Refused(format!("{file} has {counts} methods, which should pair up")));
    }
    Ok(points)
}

/// Whether each field that the method reads is where the probe expects one of its size.
fn agrees(layout: &Layout, behaviour: &Behaviour) -> bool {
    let mut loads = behaviour.loads.iter().filter(|load| load.argument == layout.argument);
    loads.all(|load| {
        let is_small = load.size <= 2;
        load.offset < layout.size.into() && !(is_small && load.offset < 8 * u64::from(layout.words))
    })
}
