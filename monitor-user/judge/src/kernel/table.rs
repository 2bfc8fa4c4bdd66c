//! The contents of `programs.yaml`.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::Deserialize;
use whoasked_lineage::{Pattern, Program};

pub(super) static TABLE: LazyLock<Table> = LazyLock::new(|| {
    serde_norway::from_str(include_str!("programs.yaml")).expect("the built-in table is valid")
});

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Table {
    package_managers: Usages,
    not_from_repositories: Pattern,
    pub package_manager_hooks: Vec<String>,
    installers: Vec<String>,
    pub disclosures: Usages,
    pub decoders: Usages,
    pub downloaders: Usages,
    pub preloads: Vec<String>,
    pub hooks: BTreeMap<String, String>,
    pub library_paths: Vec<String>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Usages(Vec<Usage>);

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Usage {
    programs: Vec<String>,
    arguments: Option<Pattern>,
}

impl Table {
    pub fn installs_from_repositories(&self, program: &Program) -> bool {
        self.package_managers.include(program)
            && !self.not_from_repositories.is_match(&program.arguments().join(" "))
    }

    pub fn is_installer(&self, program: &Program) -> bool {
        let names = [Some(program.name()), program.package()];
        self.installers.iter().any(|installer| names.contains(&Some(installer)))
    }
}

impl Usages {
    pub fn include(&self, program: &Program) -> bool {
        let name = program.name();
        let mut named = self.0.iter().filter(|usage| usage.programs.iter().any(|it| it == name));
        named.any(|usage| {
            usage.arguments.as_ref().is_none_or(|it| it.is_match(&program.arguments().join(" ")))
        })
    }
}
