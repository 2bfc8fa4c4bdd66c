//! Applies the recipes to a file. There are three methods: by symbol, by a string that a C function
//! passes, and by the vtable of a Rust trait object. All recipes share each pass over the file.

mod anchors;
mod functions;
mod symbols;
mod trait_objects;

use std::fs::File;

use crate::cache::Version;
use crate::code::{Citations, Function};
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

    let mut findings = Findings::default();
    let mut unnamed = Vec::new();
    for recipe in recipes {
        let has_string = anchors.has_string_of(recipe);
        let named = unclaimed.extract_if(.., |symbol| {
            (has_string || !recipe.symbols_need_string)
                && recipe.symbols.iter().any(|rule| rule.name == symbol.name)
        });
        match symbols::find(elf, &recipe.symbols, &named.collect::<Vec<_>>()) {
            Ok(points) if !has_both_directions(&points) && has_string => unnamed.push(recipe),
            Ok(points) if points.is_empty() => unnamed.push(recipe),
            outcome => record(&mut findings, recipe, outcome)?,
        }
    }

    let targets = unnamed.iter().flat_map(|recipe| anchors.targets(recipe)).collect();
    let citations = Citations::find(elf, &targets)?;
    let scene = Scene { elf, anchors: &anchors, citations: &citations };
    for recipe in unnamed {
        if anchors.has_string_of(recipe) {
            let points = recipe.functions.iter().map(|rule| functions::find(&scene, rule));
            record(&mut findings, recipe, points.collect())?;
        } else if let Some(objects) = &recipe.trait_objects
            && recipe.source_files().any(|file| !anchors.locations(file).is_empty())
        {
            record(&mut findings, recipe, trait_objects::find(&scene, objects))?;
        }
    }
    Ok(findings)
}

/// A library is hooked whole or not at all: half a conversation would pass for a whole one.
fn record(findings: &mut Findings, recipe: &Recipe, outcome: Outcome) -> Result<(), Error> {
    let library = || recipe.library.clone();
    let reason = match outcome {
        Ok(points) if has_both_directions(&points) => {
            for Point { function, convention, offset, evidence } in points {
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
    offset: u64,
    evidence: String,
}

impl Point {
    fn new(name: &str, function: &Function, convention: Convention, evidence: String) -> Self {
        Self { function: name.to_owned(), convention, offset: function.probe_offset(), evidence }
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
