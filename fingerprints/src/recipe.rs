//! The recipe files: what each library's read and write functions look like.

use std::fs::{self, File};
use std::path::Path;

use serde::Deserialize;

use crate::code::ARGUMENTS;
use crate::{Convention, Error, Findings, Hook, RecipeError, method};

/// In order of precedence: the first recipe to claim a function keeps it.
const BUILTIN: [&str; 3] = [
    include_str!("../recipes/rustls.yaml"),
    include_str!("../recipes/boringssl.yaml"),
    include_str!("../recipes/openssl.yaml"),
];

/// A shorter string would be found all over any binary.
const SHORTEST: usize = 4;
const LONGEST: usize = 200;

/// One recipe for each TLS library.
#[derive(Clone, Debug)]
pub struct Recipes(Vec<Recipe>);

impl Recipes {
    pub fn builtin() -> Self {
        Self(BUILTIN.map(|text| Recipe::parse(text).expect("built-in recipes are valid")).into())
    }

    /// Adds each `.yaml` or `.yml` file in `folder`. One for a known library replaces its recipe.
    pub fn load_folder(&mut self, folder: &Path) -> Result<(), RecipeError> {
        let fault = |path: &Path, reason: String| RecipeError { path: path.to_owned(), reason };
        let mut paths: Vec<_> = fs::read_dir(folder)
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
            .map_err(|error| fault(folder, error.to_string()))?;
        paths.retain(|path| path.extension().is_some_and(|end| end == "yaml" || end == "yml"));
        paths.sort();
        if paths.is_empty() {
            return Err(fault(folder, "holds no .yaml file".into()));
        }
        paths.iter().try_for_each(|path| self.load_file(path))
    }

    /// Adds one recipe, or replaces that of the same library.
    pub fn load_file(&mut self, path: &Path) -> Result<(), RecipeError> {
        let fault = |reason| RecipeError { path: path.to_owned(), reason };
        let text = fs::read_to_string(path).map_err(|error| fault(error.to_string()))?;
        let recipe = Recipe::parse(&text).map_err(fault)?;
        match self.0.iter_mut().find(|known| known.library == recipe.library) {
            Some(known) => *known = recipe,
            None => self.0.push(recipe),
        }
        Ok(())
    }

    /// The hooks in `file`, and the libraries in it that cannot be hooked.
    pub fn examine(&self, file: &File) -> Result<Findings, Error> {
        method::examine(&self.0, file)
    }

    /// The hooks alone.
    pub fn find(&self, file: &File) -> Result<Vec<Hook>, Error> {
        Ok(self.examine(file)?.hooks)
    }
}

/// The fields are described in docs/hooks.md.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    pub library: String,
    #[serde(default)]
    pub symbols: Vec<SymbolRule>,
    #[serde(default)]
    pub symbols_need_string: bool,
    #[serde(default)]
    pub functions: Vec<FunctionRule>,
    pub trait_objects: Option<TraitObjects>,
}

impl Recipe {
    fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim_start_matches('\u{feff}');
        let recipe: Self = serde_norway::from_str(text).map_err(|error| error.to_string())?;
        let names = recipe.symbols.iter().map(|rule| rule.name.as_str());
        let cited = recipe.functions.iter().map(|rule| rule.cites.trim_start_matches('*'));
        let strings: Vec<_> = names.chain(cited).chain(recipe.source_files()).collect();
        if strings.is_empty() {
            return Err("a recipe needs `symbols`, `functions` or `trait_objects`".into());
        }
        if !recipe.functions.is_empty() && recipe.trait_objects.is_some() {
            return Err("a recipe has `functions` or `trait_objects`, not both".into());
        }
        if let Some(string) = strings.iter().find(|it| !(SHORTEST..=LONGEST).contains(&it.len())) {
            return Err(format!("{string:?} must be {SHORTEST} to {LONGEST} bytes long"));
        }
        if recipe.argument_numbers().any(|number| usize::from(number) >= ARGUMENTS) {
            return Err(format!("only the first {ARGUMENTS} arguments are in registers"));
        }
        Ok(recipe)
    }

    /// The Rust source files whose panic locations matter.
    pub fn source_files(&self) -> impl Iterator<Item = &str> {
        self.trait_objects.iter().flat_map(|objects| {
            let built_in = objects.groups.iter().flat_map(|group| &group.built_in);
            built_in.chain([&objects.present_if]).map(String::as_str)
        })
    }

    fn argument_numbers(&self) -> impl Iterator<Item = u8> {
        let shapes = self.functions.iter().flat_map(|rule| &rule.shapes);
        let groups = self.trait_objects.iter().flat_map(|objects| &objects.groups);
        let traits = groups.flat_map(|group| &group.traits);
        (self.symbols.iter().map(|rule| rule.convention))
            .chain(shapes.map(|shape| shape.convention))
            .filter_map(Convention::count_argument)
            .chain(traits.map(|rule| rule.message.argument))
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SymbolRule {
    pub name: String,
    pub convention: Convention,
}

/// A C function, known by a string that it passes to another.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FunctionRule {
    pub name: String,
    pub cites: String,
    #[serde(default)]
    pub passes: Vec<u64>,
    #[serde(default)]
    pub never_passes: Vec<u64>,
    #[serde(default)]
    pub reaches: Vec<u64>,
    #[serde(default)]
    pub consumes: bool,
    pub shapes: Vec<Shape>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shape {
    pub convention: Convention,
    pub arguments: u8,
}

/// Rust trait objects, known by the source file of the functions that build them.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TraitObjects {
    pub present_if: String,
    pub groups: Vec<TraitGroup>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TraitGroup {
    pub built_in: Vec<String>,
    pub traits: Vec<TraitRule>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TraitRule {
    pub method: String,
    pub convention: Convention,
    pub arguments: u8,
    #[serde(default)]
    pub second_method: bool,
    pub message: Layout,
}

/// A structure that starts with pointers and lengths and ends with small fields.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Layout {
    pub argument: u8,
    pub words: u8,
    pub size: u8,
}
