//! Says how sensitive a path is, and what else the operator has declared.
//!
//! A [`Policy`] is the built-in [`DEFAULT`] and whatever the operator's file adds. Paths given to
//! it are absolute and folded. Only [`Policy::load`] looks at a file system.

mod allow;
mod classify;
mod command;
mod error;
mod file;
mod guard;
mod hosts;
mod index;
mod pattern;
mod reach;
mod rule;
mod scope;
mod selector;
mod template;
mod ticket;
mod yaml;

use std::{
    fs,
    path::Path,
    sync::{Arc, LazyLock},
};

pub use allow::Allow;
pub use classify::{Class, Place};
pub use command::CommandRule;
pub use error::{Document, Error};
use file::Layer;
pub use file::Prompts;
pub use hosts::{Hosts, UNLISTED_HOST};
pub use reach::Reach;
pub use rule::{Accesses, Kind, Level, Rule};
pub use scope::Scope;
pub use selector::Selector;
pub use template::{Fit, Slot, Template};
pub use ticket::{Bounds, load_ticket, parse_ticket};

/// The built-in policy, as the commented YAML that it is read from.
pub const DEFAULT: &str = include_str!("../default.yaml");

static BUILT_IN: LazyLock<Layer> = LazyLock::new(Layer::built_in);

#[derive(Clone, Debug, Default)]
pub struct Policy {
    text: String,
    own: Arc<Layer>,
    /// Those of the sandbox's ticket.
    bounds: Option<Bounds>,
}

impl Policy {
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let (path, document) = (path.as_ref(), Document::Policy);
        let bytes =
            fs::read(path).map_err(|cause| Error::Read { document, path: path.into(), cause })?;
        Self::parse(bytes).map_err(|error| error.in_file(path))
    }

    /// Reads a policy that adds to the default.
    pub fn parse(yaml: impl AsRef<[u8]>) -> Result<Self, Error> {
        let text = yaml::decode(yaml.as_ref(), Document::Policy)?;
        let policy =
            Self { own: Layer::parse(&text)?.into(), text: text.into_owned(), bounds: None };
        policy.check_allowed_rules()?;
        Ok(policy)
    }

    /// The operator's YAML, which is empty for the default policy.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The level from which a touch with no authority alerts without a second signal.
    pub fn alert_from(&self) -> Level {
        self.own.file.alert_from.0
    }

    pub fn bounds(&self) -> Option<&Bounds> {
        self.bounds.as_ref()
    }

    pub fn prompts(&self) -> Prompts {
        self.own.file.prompts
    }

    /// The built-in rules, then the operator's, whatever their scope.
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.layers().into_iter().flat_map(|layer| &layer.file.sensitive)
    }

    pub fn own_rules(&self) -> &[Rule] {
        &self.own.file.sensitive
    }

    /// In the allowlist form, the roots that are left open, for a person to read.
    pub fn allowlist(&self) -> Option<impl Iterator<Item = String>> {
        let roots = self.own.file.allowlist.as_ref()?;
        Some(roots.iter().map(|root| format!("{} ({})", root.paths.text, root.access)))
    }

    /// What the operator adds to `scratch`, `packages`, `runtime` and `by_products`, each with its key.
    pub fn exempt_paths(&self) -> impl Iterator<Item = (&str, &str)> {
        let file = &self.own.file;
        [("scratch", &file.scratch), ("packages", &file.packages), ("runtime", &file.runtime)]
            .into_iter()
            .chain([("by_products", &file.by_products)])
            .flat_map(|(key, list)| list.iter().map(move |paths| (key, paths.text.as_str())))
    }

    fn layers(&self) -> [&Layer; 2] {
        [&BUILT_IN, &self.own]
    }
}
