//! The data that recipes name and code refers to.

use std::collections::{BTreeMap, BTreeSet};

use crate::Error;
use crate::elf::{Elf, check_count};
use crate::recipe::Recipe;

pub struct Anchors<'a>(BTreeMap<Anchor<'a>, BTreeSet<u64>>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Anchor<'a> {
    /// A C string. A leading `*` stands for any beginning.
    String(&'a str),
    /// The panic locations in a Rust source file whose path ends so.
    Locations(&'a str),
}

impl<'a> Anchors<'a> {
    pub fn find(elf: &Elf<'_>, recipes: &'a [Recipe]) -> Result<Self, Error> {
        let anchors: BTreeSet<_> = recipes.iter().flat_map(anchors_of).collect();
        let needles: Vec<_> = anchors.iter().map(Anchor::needle).collect();
        let mut found: BTreeMap<_, _> =
            anchors.into_iter().zip(elf.find_strings(&needles)?).collect();

        let mut file_ending_at = BTreeMap::new();
        for (&anchor, addresses) in &mut found {
            match anchor {
                Anchor::String(text) if text.starts_with('*') => {
                    for address in addresses.clone() {
                        addresses.extend(elf.string_starts(address)?);
                        check_count(addresses.len(), "copies of one string")?;
                    }
                }
                Anchor::String(_) => {}
                Anchor::Locations(file) => {
                    let starts = std::mem::take(addresses).into_iter();
                    file_ending_at.extend(starts.map(|start| (start + file.len() as u64, anchor)));
                }
            }
        }
        if !file_ending_at.is_empty() {
            for (location, end) in
                elf.slices_ending_at(&file_ending_at.keys().copied().collect())?
            {
                found.entry(file_ending_at[&end]).or_default().insert(location);
            }
        }
        Ok(Self(found))
    }

    pub fn string(&self, text: &'a str) -> &BTreeSet<u64> {
        &self.0[&Anchor::String(text)]
    }

    pub fn locations(&self, file: &'a str) -> &BTreeSet<u64> {
        &self.0[&Anchor::Locations(file)]
    }

    pub fn has_string_of(&self, recipe: &'a Recipe) -> bool {
        recipe.functions.iter().any(|rule| !self.string(&rule.cites).is_empty())
    }

    /// The addresses whose users `recipe` needs to know.
    pub fn targets(&self, recipe: &'a Recipe) -> impl Iterator<Item = u64> {
        anchors_of(recipe).flat_map(|anchor| &self.0[&anchor]).copied()
    }
}

impl Anchor<'_> {
    fn needle(&self) -> Vec<u8> {
        match self {
            Self::String(text) => [text.trim_start_matches('*').as_bytes(), b"\0"].concat(),
            Self::Locations(file) => file.as_bytes().to_vec(),
        }
    }
}

fn anchors_of(recipe: &Recipe) -> impl Iterator<Item = Anchor<'_>> {
    let strings = recipe.functions.iter().map(|rule| Anchor::String(&rule.cites));
    strings.chain(recipe.source_files().map(Anchor::Locations))
}
