//! How each agent is recognised by its traffic, and where it puts its ids and labels.

mod source;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use whoasked_record::Role;
use whoasked_wire::Request;

pub(crate) use self::source::{Evidence, Pointer};
use self::source::{PATH, Pattern, Sources};
use crate::{
    limit,
    part::{Message, Part},
};

const SUFFIX: &str = ".traffic.yaml";
const GENERIC: &str = "generic";
/// In the order that they are tried.
const BUILTIN: [&str; 5] = [
    include_str!("../../../../fingerprints/profiles/opencode.traffic.yaml"),
    include_str!("../../../../fingerprints/profiles/codex.traffic.yaml"),
    include_str!("../../../../fingerprints/profiles/claude-code.traffic.yaml"),
    include_str!("../../../../fingerprints/profiles/gemini-cli.traffic.yaml"),
    include_str!("../../../../fingerprints/profiles/generic.traffic.yaml"),
];

pub struct Profiles {
    profiles: Vec<Profile>,
    /// Every header that some profile reads. No other outlives its request's head.
    headers: BTreeSet<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum ProfileError {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("{} is not a traffic profile: {cause}", path.display())]
    Invalid { path: PathBuf, cause: serde_norway::Error },
}

impl Profiles {
    pub fn builtin() -> Self {
        Self::before_builtin(Vec::new())
    }

    /// The built-in profiles and each `*.traffic.yaml` in `folder`. Those are tried first, in the
    /// order of their file names, and one replaces the built-in profile of the same agent.
    pub fn with_folder(folder: &Path) -> Result<Self, ProfileError> {
        let mut paths: Vec<_> = fs::read_dir(folder)
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
            .map_err(|cause| ProfileError::Read { path: folder.to_owned(), cause })?;
        paths.retain(|path| path.to_string_lossy().ends_with(SUFFIX));
        paths.sort();
        let own = paths.into_iter().map(|path| match fs::read_to_string(&path) {
            Ok(text) => {
                Profile::parse(&text).map_err(|cause| ProfileError::Invalid { path, cause })
            }
            Err(cause) => Err(ProfileError::Read { path, cause }),
        });
        Ok(Self::before_builtin(own.collect::<Result<_, _>>()?))
    }

    fn before_builtin(mut profiles: Vec<Profile>) -> Self {
        for text in BUILTIN {
            let builtin = Profile::parse(text).expect("the tests parse every built-in profile");
            if profiles.iter().all(|profile| profile.agent != builtin.agent) {
                profiles.push(builtin);
            }
        }
        let sources = profiles.iter().flat_map(Profile::sources);
        let headers = sources.flat_map(Sources::headers).map(str::to_owned).collect();
        Self { profiles, headers }
    }

    /// What profiles may need of a request's head. HTTP/2's own `:path` has the query, so it goes.
    pub(crate) fn keep(&self, request: &Request) -> Vec<(String, String)> {
        let headers = request.headers.iter().filter(|(name, _)| *name != PATH);
        let kept = headers
            .chain([(PATH, request.path())])
            .filter(|(name, _)| self.headers.contains(*name));
        kept.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }

    pub(crate) fn recognise(&self, evidence: &Evidence<'_>) -> &Profile {
        let mut profiles = self.profiles.iter();
        let known = profiles.clone().find(|profile| profile.recognise.find(evidence).is_some());
        known
            .or_else(|| profiles.find(|profile| profile.agent == GENERIC))
            .expect("the generic profile is built in, and can only be replaced")
    }
}

/// One `AGENT.traffic.yaml`. `docs/traffic.md` explains the fields.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Profile {
    pub(crate) agent: String,
    recognise: Sources,
    version: Sources,
    session: Sources,
    pub(crate) unnamed: Unnamed,
    thread: Sources,
    parent: Sources,
    subagent: Sources,
    pub(crate) subagents_name_their_own_session: bool,
    pub(crate) subagents_may_be_unmarked: bool,
    side: Sources,
    labels: BTreeMap<String, Sources>,
    pub(crate) kinds: Option<Pointer>,
    watched_kinds: Option<WatchedKinds>,
    cwd: Option<Cwd>,
    bookkeeping: Option<Pattern>,
}

/// What makes a session of requests that name none.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Unnamed {
    /// Requests whose histories continue one another.
    #[default]
    Conversation,
    /// All the requests of a process.
    Process,
    /// As `Process`, and it is drift, because this agent has always named its sessions.
    Drift,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WatchedKinds {
    matches: Pattern,
    known: BTreeSet<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Cwd {
    kind: String,
    matches: Pattern,
}

/// What a request says about itself.
#[derive(Default)]
pub(crate) struct Claims {
    pub(crate) version: Option<String>,
    pub(crate) session: Option<String>,
    pub(crate) thread: Option<String>,
    pub(crate) parent: Option<String>,
    pub(crate) subagent: Option<String>,
    pub(crate) side: Option<String>,
    pub(crate) labels: BTreeMap<String, String>,
}

impl Profile {
    fn parse(text: &str) -> Result<Self, serde_norway::Error> {
        let profile: Self = serde_norway::from_str(text.trim_start_matches('\u{feff}'))?;
        if profile.agent.is_empty() {
            return Err(serde::de::Error::missing_field("agent"));
        }
        if profile.recognise.is_empty() && profile.agent != GENERIC {
            return Err(serde::de::Error::missing_field("recognise"));
        }
        Ok(profile)
    }

    /// `stale` says that the headers are those of a WebSocket's upgrade. They still name the
    /// thread, but say nothing of this request.
    pub(crate) fn claims(&self, evidence: &Evidence<'_>, stale: bool) -> Claims {
        let fresh = Evidence { headers: if stale { &[] } else { evidence.headers }, ..*evidence };
        let labels = self.labels.iter();
        Claims {
            version: self.version.find(evidence),
            session: self.session.find(evidence),
            thread: self.thread.find(evidence),
            parent: self.parent.find(evidence),
            subagent: self.subagent.find(evidence),
            side: self.side.find(&fresh),
            labels: labels
                .filter_map(|(name, at)| Some((name.clone(), at.find(&fresh)?)))
                .collect(),
        }
    }

    /// Whether `part` is a note to the vendor that changes with every request.
    pub(crate) fn is_bookkeeping(&self, part: &Part<'_>) -> bool {
        let (Some(pattern), Part::Message(message)) = (&self.bookkeeping, part) else {
            return false;
        };
        message.role == Role::System && pattern.is_match(&message.text)
    }

    pub(crate) fn is_unknown_kind(&self, kind: &str) -> bool {
        let watched = self.watched_kinds.as_ref();
        watched
            .is_some_and(|watched| watched.matches.is_match(kind) && !watched.known.contains(kind))
    }

    /// The working folder that `message` states. Without a label, only the first such part of a
    /// thread is believed: it comes before anything that a user or a model wrote.
    pub(crate) fn cwd(&self, message: &Message<'_>, is_first: bool) -> Option<String> {
        let rule = self.cwd.as_ref().filter(|_| message.role == Role::User)?;
        if !message.kind.as_ref().map_or(is_first, |kind| *kind == rule.kind) {
            return None;
        }
        let cwd = rule.matches.value(&message.text).filter(|cwd| cwd.len() <= limit::PATH)?;
        let entities =
            [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&apos;", "'"), ("&amp;", "&")];
        Some(entities.iter().fold(cwd.to_owned(), |cwd, (entity, text)| cwd.replace(entity, text)))
    }

    fn sources(&self) -> impl Iterator<Item = &Sources> {
        let Self { recognise, version, session, thread, parent, subagent, side, .. } = self;
        [recognise, version, session, thread, parent, subagent, side]
            .into_iter()
            .chain(self.labels.values())
    }
}
