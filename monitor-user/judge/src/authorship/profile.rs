//! What each agent's wrappers and labels look like, from `profiles/AGENT.authorship.yaml`.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

use regex::Regex;
use serde::{Deserialize, Deserializer, de::Error as _};

use crate::OriginKind;

const GENERIC: &str = "generic";
const BUILT_IN: [&str; 5] = [
    include_str!("../../../../fingerprints/profiles/claude-code.authorship.yaml"),
    include_str!("../../../../fingerprints/profiles/codex.authorship.yaml"),
    include_str!("../../../../fingerprints/profiles/gemini-cli.authorship.yaml"),
    include_str!("../../../../fingerprints/profiles/opencode.authorship.yaml"),
    include_str!("../../../../fingerprints/profiles/generic.authorship.yaml"),
];

/// The authorship profiles of all known agents.
#[derive(Debug)]
pub struct Profiles(BTreeMap<String, Arc<Profile>>);

#[derive(Debug, thiserror::Error)]
pub enum ProfileError {
    #[error("cannot read {path}: {source}")]
    Read { path: PathBuf, source: io::Error },
    #[error("{path} is not a valid profile: {source}")]
    Parse { path: PathBuf, source: serde_norway::Error },
}

impl Profiles {
    pub fn built_in() -> Arc<Self> {
        static PROFILES: LazyLock<Arc<Profiles>> =
            LazyLock::new(|| Arc::new(Profiles::combine(built_in().collect())));
        Arc::clone(&PROFILES)
    }

    /// The text of each `*.authorship.yaml` in `folder`, for a sandbox's record. Each is valid.
    pub fn read_folder(folder: &Path) -> Result<Vec<String>, ProfileError> {
        read_all(folder, ".authorship.yaml", parse)
    }

    /// The same for each `*.processes.yaml`.
    pub fn read_processes(folder: &Path) -> Result<Vec<String>, ProfileError> {
        read_all(folder, ".processes.yaml", whoasked_lineage::Profile::parse)
    }

    /// The built-in profiles and these, which replace those for the same agent.
    pub(crate) fn with(texts: &[String]) -> Result<Self, serde_norway::Error> {
        let profiles = built_in().map(Ok).chain(texts.iter().map(|text| parse(text)));
        Ok(Self::combine(profiles.collect::<Result<_, _>>()?))
    }

    pub(crate) fn of(&self, agent: &str) -> Arc<Profile> {
        Arc::clone(self.0.get(agent).unwrap_or_else(|| &self.0[GENERIC]))
    }

    fn combine(profiles: Vec<Profile>) -> Self {
        let mut by_agent: BTreeMap<_, _> =
            profiles.into_iter().map(|profile| (profile.agent.clone(), profile)).collect();
        let common = by_agent.remove(GENERIC).unwrap_or_default();
        let mut generic = Profile { agent: GENERIC.into(), ..Profile::default() };
        for profile in by_agent.values_mut() {
            generic.extend(profile);
            profile.extend(&common);
        }
        generic.extend(&common);
        by_agent.insert(GENERIC.into(), generic);
        Self(by_agent.into_iter().map(|(agent, profile)| (agent, Arc::new(profile))).collect())
    }
}

fn read_all<T>(
    folder: &Path,
    ending: &str,
    parse: fn(&str) -> Result<T, serde_norway::Error>,
) -> Result<Vec<String>, ProfileError> {
    let unreadable = |path: &Path, source| ProfileError::Read { path: path.into(), source };
    let entries =
        fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.map_err(|source| unreadable(folder, source))?;
    paths.retain(|path| path.to_string_lossy().ends_with(ending));
    paths.sort();
    let read = |path: PathBuf| {
        let text = fs::read_to_string(&path).map_err(|source| unreadable(&path, source))?;
        parse(&text).map_err(|source| ProfileError::Parse { path, source })?;
        Ok(text)
    };
    paths.into_iter().map(read).collect()
}

fn built_in() -> impl Iterator<Item = Profile> {
    BUILT_IN.iter().map(|text| parse(text).expect("built-in profiles are valid"))
}

fn parse(text: &str) -> Result<Profile, serde_norway::Error> {
    serde_norway::from_str(text.trim_start_matches('\u{feff}'))
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Profile {
    pub agent: String,
    /// For each label, the values that the user's own parts may have.
    pub labels: BTreeMap<String, Vec<String>>,
    /// Labels that the agent puts on typed text alone.
    pub vouching_labels: Vec<String>,
    /// Values of the `kind` label that are never the user's, in any agent.
    pub foreign_kinds: Vec<String>,
    /// What kind of source a value of that label stands for.
    pub kinds: BTreeMap<String, OriginKind>,
    pub markers: Vec<Marker>,
    /// How a part starts that holds a plan which the model wrote and the user approved.
    pub approved_plans: Vec<String>,
    /// Tools that put questions to the user.
    pub questions: Vec<String>,
    pub plans: Vec<PlanTool>,
    pub rejection: Option<Rejection>,
    /// Tools that fetch more output of a command that an earlier call started.
    pub polls: Vec<String>,
    results: BTreeMap<OriginKind, Vec<String>>,
    rules_files: Vec<String>,
    skill_files: Vec<String>,
    /// Parts of the paths where the agent keeps what the user typed before.
    pub prompt_history: Vec<String>,
    /// Parts of the paths of slash commands whose bodies it sends with no marker.
    pub bare_commands: Vec<String>,
}

impl Profile {
    pub fn kind_of_result(&self, tool: &str) -> OriginKind {
        let lowercase = tool.to_ascii_lowercase();
        let names = |part: &String| tool.starts_with(part) || lowercase.contains(part);
        let found = self.results.iter().find(|(_, parts)| parts.iter().any(names));
        found.map_or(OriginKind::ToolResult, |(kind, _)| *kind)
    }

    pub fn kind_of_file(&self, path: &str) -> Option<OriginKind> {
        let is_among = |names: &[String]| names.iter().any(|name| path.ends_with(name));
        let skill = is_among(&self.skill_files).then_some(OriginKind::Skill);
        skill.or(is_among(&self.rules_files).then_some(OriginKind::RulesFile))
    }

    /// Takes over all of `other` that can only remove trust or name a source.
    fn extend(&mut self, other: &Self) {
        self.markers.extend_from_slice(&other.markers);
        self.foreign_kinds.extend_from_slice(&other.foreign_kinds);
        self.polls.extend_from_slice(&other.polls);
        self.rules_files.extend_from_slice(&other.rules_files);
        self.skill_files.extend_from_slice(&other.skill_files);
        self.bare_commands.extend_from_slice(&other.bare_commands);
        self.prompt_history.extend_from_slice(&other.prompt_history);
        for (kind, tools) in &other.results {
            self.results.entry(*kind).or_default().extend_from_slice(tools);
        }
    }
}

/// Takes trust away from where it stands to the end of its part.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Marker {
    /// The part starts with this.
    starts: Option<String>,
    /// Any line starts with this.
    line: Option<String>,
    /// The part starts with a match of this.
    #[serde(default, deserialize_with = "pattern")]
    pattern: Option<Regex>,
    /// The part also holds this.
    holding: Option<String>,
    #[serde(default)]
    pub unless_labelled: bool,
    pub kind: OriginKind,
    name: String,
    name_between: Option<[String; 2]>,
    /// The session's own model wrote the part.
    #[serde(default)]
    pub by_model: bool,
    pub typed: Option<Slot>,
    pub taints: Option<Taint>,
}

impl Marker {
    pub fn find(&self, text: &str) -> Option<usize> {
        let head = text.trim_start().trim_start_matches('\u{feff}');
        let leads = self.starts.as_ref().is_some_and(|start| head.starts_with(start))
            || self.pattern.as_ref().is_some_and(|pattern| pattern.is_match(head));
        let on_line = || {
            let mut places = memchr::memmem::find_iter(text.as_bytes(), self.line.as_ref()?);
            places.find(|at| *at == 0 || text[..*at].ends_with('\n'))
        };
        let at = leads.then_some(0).or_else(on_line)?;
        self.holding.as_ref().is_none_or(|held| text.contains(held)).then_some(at)
    }

    pub fn name(&self, text: &str) -> String {
        let between =
            |[open, close]: &[String; 2]| Some(text.split_once(open)?.1.split_once(close)?.0);
        let stated = self.name_between.as_ref().and_then(between).filter(|name| name.len() < 256);
        stated.unwrap_or(&self.name).into()
    }
}

/// Where a wrapper holds what the user typed. All that others wrote comes before it, so it starts
/// after the last `after`, which they cannot move.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Slot {
    pub after: String,
    #[serde(default)]
    pub until: Vec<String>,
}

/// Bare parts that belong to a marked one, such as the body of a slash command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Taint {
    NextPart,
    NextPartOfMessage,
    RestOfMessage,
}

/// A tool that shows a plan, and how its result starts when the user approved.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PlanTool {
    pub tool: String,
    pub approved: String,
}

/// The result of a call that the user turned down, with their words. Only tools whose results
/// nobody else can start are listed.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rejection {
    pub tools: Vec<String>,
    pub starts: String,
    pub after: String,
}

fn pattern<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Regex>, D::Error> {
    Regex::new(&String::deserialize(deserializer)?).map(Some).map_err(D::Error::custom)
}
