//! C functions, known by a string that they pass when they raise an error.

use std::collections::{BTreeMap, BTreeSet};

use super::{Failure, Point, Scene};
use crate::code::{Behaviour, Callee, Citations, Citer, Function, Start};
use crate::recipe::{FunctionRule, Shape};

/// Exactly one function may fit the description, and only then is its signature checked: a copy
/// inlined elsewhere has another signature, and would carry traffic past the probe.
pub fn find(scene: &Scene<'_>, rule: &FunctionRule) -> Result<Point, Failure> {
    let name = &rule.name;
    let (mut fitting, mut peeks) = (None, Vec::new());
    for citer in described(scene, rule)? {
        let Some(candidate) = Candidate::new(scene, citer.clone(), None)? else { continue };
        let only_peeks = candidate.behaviour.fills_buffer && !candidate.behaviour.consumes;
        match rule.consumes && only_peeks {
            true => peeks.push(citer.range.start),
            false => admit(&mut fitting, candidate, name)?,
        }
    }
    // Where the peek was not inlined, the read is the function that calls it and then consumes.
    if let (None, &[peek]) = (&fitting, &peeks[..]) {
        for caller in Citations::callers(scene.elf, peek)? {
            let candidate = Candidate::new(scene, caller, Some(peek))?;
            if let Some(candidate) = candidate.filter(|it| it.behaviour.consumes) {
                admit(&mut fitting, candidate, name)?;
            }
        }
    }
    let Some(Candidate { citer, function, behaviour }) = fitting else {
        return Err(Failure::Refused(format!("no function fits {name}")));
    };

    let at = citer.range.start;
    let start = match citer.start {
        Start::UnwindTable => "the unwind table",
        Start::DirectCall => "a direct call",
        Start::Guessed => {
            return Err(Failure::Refused(format!(
                "nothing confirms that {name} starts at {at:#x}"
            )));
        }
    };
    let shape = rule.shapes.iter().find(|shape| fits(shape, &behaviour));
    let Some(shape) = shape.filter(|_| behaviour.consumes || !rule.consumes) else {
        return Err(Failure::Refused(format!("{name} at {at:#x} has an unknown signature")));
    };
    let codes = match &rule.passes[..] {
        [] => String::new(),
        codes => format!(" with {codes:?}"),
    };
    let evidence = format!("passes {:?}{codes}; start from {start}", rule.cites);
    Ok(Point::new(name, &function, shape.convention, evidence))
}

struct Candidate {
    citer: Citer,
    function: Function,
    behaviour: Behaviour,
}

impl Candidate {
    fn new(scene: &Scene<'_>, citer: Citer, peek: Option<u64>) -> Result<Option<Self>, Failure> {
        let Some(function) = Function::decode(scene.elf, citer.range.clone())? else {
            return Ok(None);
        };
        let behaviour = Behaviour::with_peek(scene.elf, &function, peek)?;
        Ok(Some(Self { citer, function, behaviour }))
    }
}

fn admit(only: &mut Option<Candidate>, candidate: Candidate, name: &str) -> Result<(), Failure> {
    let second = candidate.citer.range.start;
    let Some(first) = only.replace(candidate).map(|it| it.citer.range.start) else { return Ok(()) };
    Err(Failure::Refused(format!("the functions at {first:#x} and {second:#x} both fit {name}")))
}

/// The functions that pass the rule's string with the right constants.
fn described<'a>(scene: &Scene<'a>, rule: &'a FunctionRule) -> Result<Vec<&'a Citer>, Failure> {
    let string = scene.anchors.string(&rule.cites);
    let mut summaries = BTreeMap::new();
    for citer in scene.citations.of(string) {
        let Some(function) = Function::decode(scene.elf, citer.range.clone())? else { continue };
        let mut passed = function.passed_with(|address| string.contains(&address));
        let codes = [&rule.passes, &rule.never_passes, &rule.reaches];
        passed.retain(|code| codes.iter().any(|codes| codes.contains(code)));
        summaries.insert(Callee::Direct(citer.range.start), (citer, passed));
    }

    let mut described = Vec::new();
    for (citer, passed) in summaries.values() {
        if !rule.passes.iter().all(|code| passed.contains(code))
            || rule.never_passes.iter().any(|code| passed.contains(code))
        {
            continue;
        }
        let callees = Function::decode(scene.elf, citer.range.clone())?.map(|it| it.callees());
        let callees = callees.iter().flatten().filter_map(|callee| summaries.get(callee));
        let reached: BTreeSet<_> = callees.flat_map(|(_, passed)| passed).chain(passed).collect();
        if rule.reaches.iter().all(|code| reached.contains(code)) {
            described.push(*citer);
        }
    }
    Ok(described)
}

fn fits(shape: &Shape, behaviour: &Behaviour) -> bool {
    let count = shape.convention.count_argument();
    behaviour.may_take(shape.arguments)
        && count.is_none_or(|argument| behaviour.stored_through.contains(&argument))
}
