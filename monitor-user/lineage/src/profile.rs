//! How each agent runs, from `profiles/AGENT.processes.yaml`.

use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde::{Deserialize, Deserializer, de::Error as _};
use whoasked_record::Access;

use crate::Program;

const BUILT_IN: [&str; 4] = [
    include_str!("../../../fingerprints/profiles/claude-code.processes.yaml"),
    include_str!("../../../fingerprints/profiles/codex.processes.yaml"),
    include_str!("../../../fingerprints/profiles/gemini-cli.processes.yaml"),
    include_str!("../../../fingerprints/profiles/opencode.processes.yaml"),
];

/// Only such variables are recorded.
const CALL_VARIABLE_ENDING: &str = "_CALL_ID";

static PROFILES: LazyLock<Profiles> = LazyLock::new(|| {
    let parse = |text| Profile::parse(text).expect("built-in profiles are valid");
    Profiles(BUILT_IN.map(parse).map(Arc::new).into())
});
pub(crate) static GENERIC: LazyLock<Arc<Profile>> = LazyLock::new(Arc::default);

/// Those of all known agents. The default is what is built in.
#[derive(Clone, Debug)]
pub struct Profiles(Vec<Arc<Profile>>);

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    pub agent: String,
    program: Option<Pattern>,
    applets: Option<Pattern>,
    helpers: Vec<Helper>,
    pub(crate) call_variable: Option<String>,
    pub(crate) wrappers: Vec<Wrapper>,
    terminal_id: Option<Pattern>,
    control_sockets: Vec<String>,
    reads: Vec<String>,
    writes: Vec<String>,
    /// URLs that the agent has git fetch of its own accord.
    pub fetches: Vec<String>,
}

/// A program that the agent starts, and that is still the agent.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Helper {
    /// Without one, it is the agent's own program.
    program: Option<Pattern>,
    /// For the first argument.
    arguments: Option<Pattern>,
    /// Only another helper starts it.
    after_helper: bool,
}

/// Shell text that the agent puts around a call's command.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Wrapper {
    pub contains: String,
    after: String,
    skip_words: usize,
    before: Option<String>,
}

/// A regular expression in a data file.
#[derive(Debug)]
pub struct Pattern(Regex);

impl Default for Profiles {
    fn default() -> Self {
        PROFILES.clone()
    }
}

impl Profiles {
    pub fn built_in() -> &'static Self {
        &PROFILES
    }

    /// The built-in profiles and these, which replace those for the same agent.
    pub fn with(texts: &[String]) -> Result<Self, serde_norway::Error> {
        let own = texts.iter().map(|text| Profile::parse(text).map(Arc::new));
        let own: Vec<_> = own.collect::<Result<_, _>>()?;
        let kept = PROFILES.0.iter().filter(|it| own.iter().all(|own| own.agent != it.agent));
        Ok(Self(own.iter().chain(kept).cloned().collect()))
    }

    /// The agent whose program is at this path.
    pub fn of_program(&self, path: &str) -> Option<&Arc<Profile>> {
        self.0.iter().find(|profile| profile.is_program(path))
    }

    /// The agent that takes prompts on the Unix socket at this path.
    pub fn of_socket(&self, path: &str) -> Option<&Arc<Profile>> {
        self.0.iter().find(|profile| profile.control_sockets.iter().any(|it| path.contains(it)))
    }

    /// An agent that has no profile gets an empty one.
    pub(crate) fn named(&self, agent: &str) -> &Arc<Profile> {
        self.0.iter().find(|profile| profile.agent == agent).unwrap_or(&GENERIC)
    }
}

impl Profile {
    pub fn parse(text: &str) -> Result<Self, serde_norway::Error> {
        let profile: Self = serde_norway::from_str(text.trim_start_matches('\u{feff}'))?;
        let is_path = |entry: &&String| ["/", "~/", "./"].iter().any(|it| entry.starts_with(it));
        let fault = if profile.agent.is_empty() {
            "it names no `agent`".into()
        } else if profile.call_variable.iter().any(|name| !name.ends_with(CALL_VARIABLE_ENDING)) {
            format!("`call_variable` must end with {CALL_VARIABLE_ENDING}")
        } else if let Some(entry) =
            profile.reads.iter().chain(&profile.writes).find(|it| !is_path(it))
        {
            format!("{entry:?} must start with /, ~/ or ./")
        } else {
            return Ok(profile);
        };
        Err(serde_norway::Error::custom(fault))
    }

    pub(crate) fn is_generic(&self) -> bool {
        self.agent.is_empty()
    }

    /// Whether its first words make the agent's program a tool like any other.
    pub(crate) fn is_applet(&self, program: &Program) -> bool {
        let word = |at| program.exec.argv.get(at).map_or("", String::as_str);
        self.applets.as_ref().is_some_and(|it| it.is_match(&format!("{} {}", word(0), word(1))))
    }

    /// Whether the agent is known to touch this path of its own accord.
    pub fn owns(&self, path: &str, access: Access, home: &str, workspace: &str) -> bool {
        let entries = if access == Access::Read { &self.reads } else { &self.writes };
        entries.iter().any(|entry| {
            let (base, entry) = match entry.split_at_checked(1) {
                Some(("~", rest)) => (home, rest),
                Some((".", rest)) => (workspace, rest),
                _ => ("", entry.as_str()),
            };
            path.strip_prefix(base).is_some_and(|rest| match entry.strip_suffix('*') {
                // On its first run, an agent makes its folders.
                Some(start) => rest.starts_with(start) || start.strip_suffix('/') == Some(rest),
                None => rest == entry,
            })
        })
    }

    pub(crate) fn is_program(&self, path: &str) -> bool {
        self.program.as_ref().is_some_and(|pattern| pattern.is_match(path))
    }

    pub(crate) fn is_helper(&self, program: &Program, is_own: bool, after_helper: bool) -> bool {
        let first = program.arguments().first().map_or("", String::as_str);
        self.helpers.iter().any(|helper| {
            helper.program.as_ref().map_or(is_own, |it| it.is_match(program.path()))
                && helper.arguments.as_ref().is_none_or(|it| it.is_match(first))
                && (after_helper || !helper.after_helper)
        })
    }

    /// Whether a tool's first process can be told from a hook's.
    pub(crate) fn marks_tools(&self) -> bool {
        self.call_variable.is_some() || !self.wrappers.is_empty()
    }

    /// The terminals that a call's input or result names.
    pub(crate) fn terminals(&self, text: &str) -> Vec<u64> {
        const MAX_TERMINALS: usize = 64;
        let found = self.terminal_id.iter().flat_map(|pattern| pattern.0.captures_iter(text));
        found.filter_map(|found| found.get(1)?.as_str().parse().ok()).take(MAX_TERMINALS).collect()
    }
}

impl Wrapper {
    /// The command, still quoted. There is none if the argument was cut short.
    pub fn command<'a>(&self, text: &'a str) -> Option<&'a str> {
        let (_, rest) = text.split_once(&self.after)?;
        let rest = rest.splitn(self.skip_words + 1, ' ').nth(self.skip_words)?;
        match &self.before {
            Some(end) => Some(rest.rsplit_once(end)?.0),
            None => Some(rest),
        }
    }
}

impl Pattern {
    pub fn is_match(&self, text: &str) -> bool {
        self.0.is_match(text)
    }
}

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Regex::new(&String::deserialize(input)?).map(Self).map_err(D::Error::custom)
    }
}
