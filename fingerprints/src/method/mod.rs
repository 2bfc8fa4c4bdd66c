//! Applies the recipes to a file. There are three methods: by symbol, by a string that a C function
//! passes, and by the vtable of a Rust trait object. All recipes share each pass over the file.

mod anchors;
mod functions;
mod symbols;
mod trait_objects;

use std::fs::File;

use crate::cache::Version;
use crate::code::{Callee, Citations, Function};
use crate::elf::Elf;
use crate::recipe::Recipe;
use crate::{Convention, Error, Findings, Hook, Refusal};
use anchors::Anchors;

pub fn examine(recipes: &[Recipe], file: &File) -> Result<Findings, Error> {
    let before = file.metadata()?;
    if !before.is_file() {
        return Err(Error::NotRegular);
    }
    let findings = Elf::parse(file, before.len()).and_then(|elf| apply(recipes, &elf));
    if Version::of(&before) != Version::of(&file.metadata()?) {
        return Err(Error::Changed);
    }
    findings
}

fn apply(recipes: &[Recipe], elf: &Elf<'_>) -> Result<Findings, Error> {
    let anchors = Anchors::find(elf, recipes)?;
    let names = recipes.iter().flat_map(|recipe| &recipe.symbols).map(|rule| rule.name.as_str());
    let mut names: Vec<_> = names.collect();
    names.sort_unstable();
    names.dedup();
    let mut unclaimed = elf.find_symbols(&names)?;

    let mut by_symbol = Vec::new();
    for recipe in recipes {
        let has_string = anchors.has_string_of(recipe);
        let named = unclaimed.extract_if(.., |symbol| {
            (has_string || !recipe.symbols_need_string)
                && recipe.symbols.iter().any(|rule| rule.name == symbol.name)
        });
        by_symbol.push(symbols::find(elf, &recipe.symbols, &named.collect::<Vec<_>>()));
    }

    let targets = recipes.iter().flat_map(|recipe| anchors.targets(recipe)).collect();
    let citations = Citations::find(elf, &targets)?;
    let scene = Scene { elf, anchors: &anchors, citations: &citations };
    let mut findings = Findings::default();
    for (recipe, exports) in recipes.iter().zip(by_symbol) {
        let has_source = recipe.source_files().any(|file| !anchors.locations(file).is_empty());
        let outcome = match (exports, &recipe.trait_objects) {
            (Ok(exports), _) if anchors.has_string_of(recipe) => {
                let inner = recipe.functions.iter().map(|rule| functions::find(&scene, rule));
                choose(elf, exports, inner.collect())
            }
            (Ok(exports), Some(objects)) if exports.is_empty() && has_source => {
                trait_objects::find(&scene, objects)
            }
            (Ok(exports), _) if exports.is_empty() => continue,
            (exports, _) => exports,
        };
        record(&mut findings, recipe, outcome)?;
    }
    Ok(findings)
}

/// Where all exports are wrappers of the inner functions, those are probed. They begin with a
/// `push`, which the kernel emulates; stepping over a wrapper's first instruction costs microseconds.
fn choose(elf: &Elf<'_>, exports: Vec<Point>, inner: Outcome) -> Outcome {
    if !has_both_directions(&exports) {
        return inner;
    }
    let inner = match inner {
        Err(Failure::Refused(_)) => return Ok(exports),
        inner => inner?,
    };
    for export in &exports {
        let callees = Function::starting_at(elf, export.start)?.map(|it| it.callees());
        let is_inner = |callee: &Callee| inner.iter().any(|it| *callee == Callee::Direct(it.start));
        if !callees.iter().flatten().any(is_inner) {
            return Ok(exports);
        }
    }
    Ok(inner)
}

/// A library is hooked whole or not at all: half a conversation would pass for a whole one.
fn record(findings: &mut Findings, recipe: &Recipe, outcome: Outcome) -> Result<(), Error> {
    let library = || recipe.library.clone();
    let reason = match outcome {
        Ok(points) if has_both_directions(&points) => {
            for Point { function, convention, offset, evidence, .. } in points {
                if findings.hooks.iter().all(|hook| hook.offset != offset) {
                    let library = library();
                    findings.hooks.push(Hook { library, function, convention, offset, evidence });
                }
            }
            return Ok(());
        }
        Ok(_) => "only one of its read and write functions was found".to_owned(),
        Err(Failure::Refused(reason)) => reason,
        Err(Failure::File(error)) => return Err(error),
    };
    findings.refusals.push(Refusal { library: library(), reason });
    Ok(())
}

fn has_both_directions(points: &[Point]) -> bool {
    [true, false].iter().all(|&write| points.iter().any(|it| it.convention.is_write() == write))
}

/// What the passes over the whole file have found.
struct Scene<'a> {
    elf: &'a Elf<'a>,
    anchors: &'a Anchors<'a>,
    citations: &'a Citations,
}

type Outcome = Result<Vec<Point>, Failure>;

/// A hook whose library is yet to be accepted.
struct Point {
    function: String,
    convention: Convention,
    start: u64,
    offset: u64,
    evidence: String,
}

impl Point {
    fn new(name: &str, function: &Function, convention: Convention, evidence: String) -> Self {
        let (start, offset) = (function.range().start, function.probe_offset());
        Self { function: name.to_owned(), convention, start, offset, evidence }
    }
}

enum Failure {
    /// This library cannot be hooked, though another in the same file may be.
    Refused(String),
    File(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::File(error)
    }
}
