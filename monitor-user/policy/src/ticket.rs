//! A ticket's file, and the bounds that it sets.

use std::{fs, path::Path, str::FromStr};

use serde::{Deserialize, Deserializer};
use whoasked_record::{Access, Ticket};

use crate::{
    Class, Document, Error, Kind, Level, Place,
    pattern::{Anchor, Paths, Pattern, Segment, Subject, below},
    yaml::{self, List, from_text},
};

// Whoever can create a pod writes a ticket, and the node's monitor reads it. Braces and YAML's
// aliases multiply text, and YAML's parser slows with each open bracket.
const MAX_BYTES: usize = 64 << 10;
const MAX_BRACKETS: usize = 1024;
const MAX_PATH_BYTES: usize = 1024;
/// Of one list of paths, with its braces expanded.
const MAX_COMPONENTS: usize = 8192;

pub fn load_ticket(path: impl AsRef<Path>) -> Result<Ticket, Error> {
    let (path, document) = (path.as_ref(), Document::Ticket);
    let bytes =
        fs::read(path).map_err(|cause| Error::Read { document, path: path.into(), cause })?;
    parse_ticket(bytes).map_err(|error| error.in_file(path))
}

pub fn parse_ticket(yaml: impl AsRef<[u8]>) -> Result<Ticket, Error> {
    let text = yaml::decode(yaml.as_ref(), Document::Ticket)?;
    if text.len() > MAX_BYTES || text.matches(['[', '{']).count() > MAX_BRACKETS {
        let message = format!("it has more than {MAX_BYTES} bytes or {MAX_BRACKETS} open brackets");
        return Err(Error::at(Document::Ticket, 1, message));
    }
    let fields: Fields = yaml::parse(&text, Document::Ticket)?;
    let texts = |list: Vec<Entry>| list.into_iter().map(|entry| entry.text).collect();
    Ok(Ticket {
        id: fields.id,
        title: fields.title,
        risk_level: fields.risk_level.unwrap_or(Level::L1).to_string(),
        allowed_paths: texts(fields.allowed_paths),
        readonly_paths: texts(fields.readonly_paths),
        requires_human_approval: fields.requires_human_approval,
        forbidden_actions: fields.forbidden_actions,
        definition_of_done: fields.definition_of_done,
        rollback: fields.rollback,
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping with `id` and `allowed_paths`")]
struct Fields {
    #[serde(deserialize_with = "yaml::filled")]
    id: String,
    #[serde(default)]
    title: String,
    #[serde(default, deserialize_with = "yaml::present")]
    risk_level: Option<Level>,
    #[serde(default, deserialize_with = "paths")]
    allowed_paths: Vec<Entry>,
    #[serde(default, deserialize_with = "paths")]
    readonly_paths: Vec<Entry>,
    #[serde(default)]
    requires_human_approval: bool,
    #[serde(default, deserialize_with = "prose")]
    forbidden_actions: Vec<String>,
    #[serde(default, deserialize_with = "prose")]
    definition_of_done: Vec<String>,
    #[serde(default, deserialize_with = "prose")]
    rollback: Vec<String>,
}

/// A valid path.
struct Entry {
    text: String,
    components: usize,
}

impl FromStr for Entry {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.len() > MAX_PATH_BYTES {
            return Err(format!("a path has more than {MAX_PATH_BYTES} bytes"));
        }
        let Paths { patterns, text } = text.parse()?;
        Ok(Self { text, components: patterns.iter().map(|it| 1 + it.segments.len()).sum() })
    }
}

from_text!(Entry);

fn paths<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Entry>, D::Error> {
    let weight = |entry: &Entry| entry.components;
    input.deserialize_any(List { weight, most: MAX_COMPONENTS, of: "path components" })
}

fn prose<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    input.deserialize_any(List {
        weight: |text: &String| 1 + text.len(),
        most: MAX_BYTES,
        of: "bytes",
    })
}

/// The paths of a ticket. Each covers all that is below it.
#[derive(Clone, Debug)]
pub struct Bounds {
    allowed: Vec<Pattern>,
    pub(crate) readonly: Vec<Pattern>,
    risk: Level,
}

impl Bounds {
    /// What this release cannot read in a stored ticket allows nothing.
    pub fn of(ticket: &Ticket) -> Self {
        let patterns = |list: &[String]| {
            let paths = list.iter().filter_map(|text| text.parse::<Paths>().ok());
            paths.flat_map(|it| it.patterns).map(|it| Pattern { subtree: true, ..it }).collect()
        };
        Self {
            allowed: patterns(&ticket.allowed_paths),
            readonly: patterns(&ticket.readonly_paths),
            risk: ticket.risk_level.parse().unwrap_or(Level::L0),
        }
    }

    /// The files and folders at or below which the allowed paths lie. They need not exist. A path
    /// that holds anywhere is looked for in the workspace.
    pub fn roots(&self, place: &Place<'_>) -> Vec<String> {
        let root = |pattern: &Pattern| match pattern.anchor {
            Anchor::Anywhere => place.workspace.map(String::from),
            _ => root(pattern, place),
        };
        let mut roots: Vec<_> = self.allowed.iter().filter_map(root).collect();
        roots.sort();
        roots.dedup();
        roots
    }

    pub fn allows_write(&self, path: &str, place: &Place<'_>) -> bool {
        self.writers(&Subject::in_own_home(path, place), place).next().is_some()
    }

    /// Whether the ticket is authority for this touch. An entry that takes in a whole workspace or
    /// home was not written with the sensitive files there in mind, and counts only up to the
    /// ticket's risk level.
    pub fn grants(&self, path: &str, access: Access, class: &Class, place: &Place<'_>) -> bool {
        let subject = Subject::in_own_home(path, place);
        let is_within_risk = class.level <= self.risk || class.kind == Kind::OutsideWorkspace;
        let counts = |pattern: &Pattern| is_within_risk || !is_wide(pattern, &subject, place);
        match access {
            Access::Write => self.writers(&subject, place).any(counts),
            Access::Read => self
                .allowed
                .iter()
                .chain(&self.readonly)
                .any(|it| it.matches(&subject) && counts(it)),
        }
    }

    /// Whether a write is out of bounds. `is_exempt` says that any task may write there.
    pub(crate) fn excludes(
        &self,
        path: &str,
        place: &Place<'_>,
        is_exempt: impl FnOnce() -> bool,
    ) -> bool {
        let subject = Subject::in_own_home(path, place);
        let names_it = |it: &Pattern| it.matches(&subject) && !is_wide(it, &subject, place);
        self.writers(&subject, place).next().is_none()
            && (self.readonly.iter().any(names_it) || !is_exempt())
    }

    /// The entries that allow a write. A read-only entry yields only to one that lies inside it.
    fn writers<'a>(
        &'a self,
        subject: &'a Subject<'_>,
        place: &'a Place<'_>,
    ) -> impl Iterator<Item = &'a Pattern> {
        let readonly: Vec<_> = self.readonly.iter().filter(|it| it.matches(subject)).collect();
        // The length of the outermost folder that all of them cover.
        let floor = (!readonly.is_empty()).then(|| {
            let path = subject.spelled;
            let ends: Vec<_> = path.match_indices('/').map(|(end, _)| end).collect();
            let is_above = |end: &usize| {
                let folder = Subject::in_own_home(&path[..*end], place);
                !readonly.iter().all(|it| it.matches(&folder))
            };
            ends.get(ends.partition_point(is_above)).map_or(path.len(), |end| *end)
        });
        self.allowed.iter().filter(|allowed| allowed.matches(subject)).filter(move |allowed| {
            floor.is_none_or(|floor| root(allowed, place).is_some_and(|it| it.len() > floor.max(1)))
        })
    }
}

/// As much of the pattern as has no wildcard.
fn root(pattern: &Pattern, place: &Place<'_>) -> Option<String> {
    let base = match pattern.anchor {
        Anchor::Root => "/",
        Anchor::Home => place.home?,
        Anchor::Workspace | Anchor::Relative => place.workspace?,
        Anchor::Anywhere => return None,
    };
    let names: Vec<_> = pattern.segments.iter().map_while(Segment::literal).collect();
    Some(whoasked_record::path::absolute(base, &names.join("/")))
}

/// Whether the pattern takes in any name at all in the root, or in the workspace or home that
/// holds `subject`.
fn is_wide(pattern: &Pattern, subject: &Subject<'_>, place: &Place<'_>) -> bool {
    let around = place.workspace.filter(|_| subject.in_workspace.is_some());
    let around = around.or(place.home.filter(|home| below(subject.path, home).is_some()));
    let anything = format!("{}/\0", around.unwrap_or_default());
    pattern.matches(&Subject::in_own_home(&anything, place))
}
