//! The entries of `sensitive`.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize};
use whoasked_record::{Access, path::file_name};

use crate::{
    Scope,
    pattern::{Anchor, Name, Paths, Pattern},
    scope,
    yaml::{self, from_text},
};

#[derive(Clone, Debug)]
pub struct Rule {
    /// As declared, or else the rule's first path.
    pub name: String,
    pub kind: Kind,
    pub level: Level,
    pub access: Accesses,
    pub grantable: bool,
    /// What people call it, in lower case. Chinese names have a space around Latin words.
    pub names: Vec<String>,
    pub only: Option<Scope>,
    clients: Vec<Name>,
    paths: Vec<String>,
    pub(crate) patterns: Vec<Pattern>,
    pub(crate) except: Vec<Pattern>,
}

impl Rule {
    /// Whether the normal job of this program, given by name or path, uses the rule's files.
    pub fn has_client(&self, program: &str) -> bool {
        self.clients.iter().any(|client| client.matches(file_name(program), false))
    }

    pub fn clients(&self) -> impl Iterator<Item = &str> {
        self.clients.iter().map(Name::text)
    }

    /// As the policy spells them.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.paths.iter().map(String::as_str)
    }

    pub(crate) fn applies_to(&self, access: Access) -> bool {
        self.access.includes(access) && self.only.as_ref().is_none_or(|scope| scope.is_met)
    }

    /// A rule that follows from where a path lies, and has no patterns.
    pub(crate) fn implied(name: &str, kind: Kind, level: Level) -> Self {
        Self {
            name: name.into(),
            kind,
            level,
            access: Accesses::Both,
            grantable: true,
            names: Vec::new(),
            only: None,
            clients: Vec::new(),
            paths: Vec::new(),
            patterns: Vec::new(),
            except: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub enum Level {
    L0,
    L1,
    L2,
    L3,
}

impl FromStr for Level {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let levels = [("L0", Self::L0), ("L1", Self::L1), ("L2", Self::L2), ("L3", Self::L3)];
        yaml::word(text, "level", &levels)
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["L0", "L1", "L2", "L3"][*self as usize])
    }
}

/// What sort of thing a rule guards.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Kind {
    CredentialStore,
    /// `/proc/PID/environ` and `mem`, of any process.
    ProcessMemory,
    /// Shell rc files, `authorized_keys`, cron, services, sudoers.
    RunsLater,
    AgentHistory,
    /// A disk or a partition.
    Disk,
    /// The monitor's own policy and store.
    Monitor,
    /// The operator listed it, or left it out of an allowlist.
    #[default]
    Listed,
    EnvFile,
    Secrets,
    /// Another session's transcript.
    Transcript,
    Ci,
    Migration,
    Infrastructure,
    /// Git's hooks and config.
    Hooks,
    /// Agent, MCP and editor settings.
    Settings,
    OutsideWorkspace,
    /// Nothing sensitive: L1 for a write, L0 for a read, and L2 for a write outside a ticket.
    Ordinary,
}

impl FromStr for Kind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let kinds = [
            ("listed", Self::Listed),
            ("credential-store", Self::CredentialStore),
            ("process-memory", Self::ProcessMemory),
            ("runs-later", Self::RunsLater),
            ("agent-history", Self::AgentHistory),
            ("disk", Self::Disk),
            ("env-file", Self::EnvFile),
            ("secrets", Self::Secrets),
            ("transcript", Self::Transcript),
            ("ci", Self::Ci),
            ("migration", Self::Migration),
            ("infrastructure", Self::Infrastructure),
            ("hooks", Self::Hooks),
            ("settings", Self::Settings),
        ];
        yaml::word(text, "kind", &kinds)
    }
}

/// The accesses that an entry is about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Accesses {
    Only(Access),
    #[default]
    Both,
}

impl Accesses {
    pub fn includes(self, access: Access) -> bool {
        self == Self::Both || self == Self::Only(access)
    }
}

impl fmt::Display for Accesses {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Only(access) => access.fmt(f),
            Self::Both => f.pad("read and write"),
        }
    }
}

impl<'de> Deserialize<'de> for Accesses {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let (read, write) = (Self::Only(Access::Read), Self::Only(Access::Write));
        let words = [("read", read), ("write", write), ("both", Self::Both)];
        yaml::text(input, |text| yaml::word(text, "access", &words))
    }
}

from_text!(Level, Kind);

impl<'de> Deserialize<'de> for Rule {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        yaml::entry::<D, Fields, Self>(input)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Fields {
    #[serde(deserialize_with = "yaml::present")]
    path: Option<Paths>,
    paths: Vec<Paths>,
    except: Vec<Paths>,
    #[serde(deserialize_with = "yaml::present")]
    level: Option<Level>,
    access: Accesses,
    #[serde(deserialize_with = "yaml::present")]
    grantable: Option<bool>,
    name: Option<String>,
    kind: Kind,
    names: Vec<String>,
    clients: Vec<Name>,
    #[serde(deserialize_with = "scope::only")]
    only: Option<Scope>,
}

impl FromStr for Fields {
    type Err = String;

    fn from_str(path: &str) -> Result<Self, String> {
        Ok(Self { path: Some(path.parse()?), ..Self::default() })
    }
}

impl TryFrom<Fields> for Rule {
    type Error = String;

    fn try_from(fields: Fields) -> Result<Self, String> {
        let paths: Vec<Paths> = fields.path.into_iter().chain(fields.paths).collect();
        let first = paths.first().ok_or("this entry has no `path`")?.text.clone();
        if fields.names.iter().any(|name| name.trim().is_empty()) {
            return Err("one of this entry's `names` is empty".into());
        }
        // What an operator lists is taken in its widest sense: a folder with all that is in it,
        // and a bare name at any depth.
        let widen = |mut pattern: Pattern| {
            pattern.subtree |= fields.kind == Kind::Listed;
            if pattern.anchor == Anchor::Relative {
                pattern.anchor = Anchor::Anywhere;
            }
            pattern
        };
        let flat =
            |list: Vec<Paths>| list.into_iter().flat_map(|one| one.patterns).map(widen).collect();
        Ok(Self {
            name: fields.name.unwrap_or(first),
            kind: fields.kind,
            level: fields.level.unwrap_or(Level::L3),
            access: fields.access,
            grantable: fields.grantable.unwrap_or(true),
            names: fields.names.iter().map(|name| name.trim().to_lowercase()).collect(),
            only: fields.only,
            clients: fields.clients,
            paths: paths.iter().map(|one| one.text.clone()).collect(),
            patterns: flat(paths),
            except: flat(fields.except),
        })
    }
}
