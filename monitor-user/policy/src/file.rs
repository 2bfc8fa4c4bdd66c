//! The top level of a policy file.

use std::str::FromStr;

use serde::{Deserialize, Deserializer};
use whoasked_record::Access;

use crate::{
    Accesses, Allow, CommandRule, DEFAULT, Document, Error, Hosts, Level, Rule, Template,
    index::Index,
    pattern::Paths,
    yaml::{self, from_text},
};

/// One policy file, indexed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layer {
    pub file: File,
    pub reads: Index,
    pub writes: Index,
    pub scratch: Index,
    pub packages: Index,
    pub by_products: Index,
}

impl Layer {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let file: Option<File> = yaml::parse(text, Document::Policy)?;
        Ok(Self::new(file.unwrap_or_default()))
    }

    pub fn built_in() -> Self {
        Self::new(serde_norway::from_str(DEFAULT).expect("the built-in policy is valid"))
    }

    pub fn new(file: File) -> Self {
        let rules = |access| {
            let numbered = file.sensitive.iter().enumerate();
            Index::new(
                numbered
                    .filter(|(_, rule)| rule.applies_to(access))
                    .flat_map(|(number, rule)| rule.patterns.iter().map(move |one| (number, one))),
            )
        };
        let list =
            |list: &[Paths]| Index::new(list.iter().flat_map(|paths| &paths.patterns).enumerate());
        Self {
            reads: rules(Access::Read),
            writes: rules(Access::Write),
            scratch: list(&file.scratch),
            packages: list(&file.packages),
            by_products: list(&file.by_products),
            file,
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a mapping with keys such as `sensitive`")]
pub(crate) struct File {
    pub alert_from: AlertFrom,
    pub prompts: Prompts,
    pub sensitive: Vec<Rule>,
    pub commands: Vec<CommandRule>,
    #[serde(deserialize_with = "yaml::present")]
    pub hosts: Option<Hosts>,
    pub allow: Vec<Allow>,
    #[serde(deserialize_with = "yaml::present")]
    pub allowlist: Option<Vec<Root>>,
    pub templates: Vec<Template>,
    pub scratch: Vec<Paths>,
    pub packages: Vec<Paths>,
    pub runtime: Vec<Paths>,
    pub by_products: Vec<Paths>,
}

/// Whether a prompt can carry authority.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Prompts {
    #[default]
    Trusted,
    /// Only tickets grant anything.
    Untrusted,
}

impl FromStr for Prompts {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        yaml::word(text, "value", &[("trusted", Self::Trusted), ("untrusted", Self::Untrusted)])
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct AlertFrom(pub Level);

impl Default for AlertFrom {
    fn default() -> Self {
        Self(Level::L3)
    }
}

impl FromStr for AlertFrom {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        yaml::word(text, "level", &[("L2", Level::L2), ("L3", Level::L3)]).map(Self)
    }
}

from_text!(Prompts, AlertFrom);

/// A folder that the allowlist form leaves open.
#[derive(Clone, Debug)]
pub(crate) struct Root {
    pub paths: Paths,
    pub access: Accesses,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RootFields {
    path: Paths,
    #[serde(default)]
    access: Accesses,
}

impl FromStr for RootFields {
    type Err = String;

    fn from_str(path: &str) -> Result<Self, String> {
        Ok(Self { path: path.parse()?, access: Accesses::Both })
    }
}

impl TryFrom<RootFields> for Root {
    type Error = String;

    fn try_from(RootFields { mut path, access }: RootFields) -> Result<Self, String> {
        path.patterns.iter_mut().for_each(|pattern| pattern.subtree = true);
        Ok(Self { paths: path, access })
    }
}

impl<'de> Deserialize<'de> for Root {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        yaml::entry::<D, RootFields, Self>(input)
    }
}
