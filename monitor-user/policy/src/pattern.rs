//! Path patterns, held as components so that they can be indexed and laid over a shell glob.

use std::str::FromStr;

use glob::MatchOptions;

use crate::{Place, yaml::from_text};

/// The most patterns that the braces in one path may stand for.
const MAX_ALTERNATIVES: usize = 1024;

/// Homes besides the session's own.
pub(crate) const HOMES: [&str; 6] =
    ["/home/*", "/root", "/Users/*", "/var/root", "/var/home/*", "/mnt/c/Users/*"];

/// One path of a policy: the patterns that its braces stand for, and its text.
#[derive(Clone, Debug)]
pub(crate) struct Paths {
    pub patterns: Vec<Pattern>,
    pub text: String,
}

impl Paths {
    pub fn matches(&self, subject: &Subject<'_>) -> bool {
        self.patterns.iter().any(|pattern| pattern.matches(subject))
    }
}

impl FromStr for Paths {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let spelled = text.replacen("${HOME}", "~", 1);
        let patterns = slip(&spelled)
            .map_or_else(|| alternatives(&spelled), |why| Err(why.into()))
            .and_then(|each| each.iter().map(|one| Pattern::parse(one)).collect());
        match patterns {
            Ok(patterns) => Ok(Self { patterns, text: text.into() }),
            Err(why) => Err(format!("bad path `{text}`: {why}")),
        }
    }
}

/// Slips that YAML accepts, and that would leave a path which matches nothing.
fn slip(path: &str) -> Option<&'static str> {
    let mut variables = path.match_indices('$').map(|(at, _)| (at, &path[at + 1..]));
    let is_name = |rest: &str| rest.starts_with(|c: char| c.is_ascii_uppercase() || c == '{');
    if path.starts_with(['“', '”', '‘', '’']) {
        Some("use straight quotes")
    } else if [" /", " ~/", " **/", " ./", "\n"].iter().any(|next| path.contains(next)) {
        Some("give one path in each entry, and start each entry with `- ` in the same column")
    } else if variables.any(|(at, rest)| at > 0 && is_name(rest)) {
        Some("only a leading `~/` or `$HOME/` is expanded; `[$]` is a plain `$`")
    } else {
        None
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    pub anchor: Anchor,
    pub segments: Vec<Segment>,
    /// It also covers all that lies below what it matches.
    pub subtree: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Anchor {
    Root,
    Home,
    Workspace,
    Anywhere,
    /// Written with no anchor. It stands for the workspace unless the entry widens it.
    Relative,
}

#[derive(Clone, Debug)]
pub(crate) enum Segment {
    Name(Name),
    AnyDepth,
}

impl Pattern {
    fn parse(text: &str) -> Result<Self, String> {
        let (first, after) = text.split_once('/').unwrap_or((text, ""));
        let (anchor, rest) = match first {
            _ if text.is_empty() => return Err("it is empty".into()),
            "" => (Anchor::Root, unaliased(text)),
            "~" | "$HOME" => (Anchor::Home, after),
            "." => (Anchor::Workspace, after),
            "**" => (Anchor::Anywhere, after),
            _ if first.starts_with(['~', '$']) => {
                return Err("only `~/` and `$HOME/` are expanded".into());
            }
            _ => (Anchor::Relative, text),
        };
        let names = rest.split('/').filter(|name| !matches!(*name, "" | "."));
        let segments = names.map(|name| match name {
            "**" => Ok(Segment::AnyDepth),
            ".." => Err("write it without `..`".into()),
            _ => name.parse().map(Segment::Name),
        });
        let mut segments = segments.collect::<Result<Vec<_>, String>>()?;
        let mut subtree = text.ends_with('/') || text == "**";
        while segments.pop_if(|last| matches!(last, Segment::AnyDepth)).is_some() {
            subtree = true;
        }
        Ok(Self { anchor, segments, subtree })
    }

    pub fn matches(&self, subject: &Subject<'_>) -> bool {
        let from = |rest: &str| self.matches_from(rest, subject.any_case);
        match self.anchor {
            Anchor::Root if subject.path.len() < subject.spelled.len() => {
                from(subject.path) || from(subject.spelled)
            }
            Anchor::Root | Anchor::Anywhere => from(subject.spelled),
            Anchor::Home => subject.in_homes.into_iter().flatten().any(from),
            Anchor::Workspace | Anchor::Relative => subject.in_workspace.is_some_and(from),
        }
    }

    /// `rest` is empty or starts with a slash. Only the last `**` is ever given more components,
    /// as an earlier one could gain nothing by it, so the work is linear in the path.
    fn matches_from(&self, mut rest: &str, any_case: bool) -> bool {
        let mut segments = &self.segments[..];
        let mut retry = (self.anchor == Anchor::Anywhere).then_some((segments, rest));
        loop {
            match (segments.split_first(), split_first(rest)) {
                (None, next) if self.subtree || next.is_none() => return true,
                (Some((Segment::AnyDepth, later)), _) => {
                    (segments, retry) = (later, Some((later, rest)));
                }
                (Some((Segment::Name(name), later)), Some((first, tail)))
                    if name.matches(first, any_case) =>
                {
                    (segments, rest) = (later, tail);
                }
                _ => {
                    let next = retry.and_then(|(later, from)| Some((later, split_first(from)?.1)));
                    let Some(next) = next else { return false };
                    ((segments, rest), retry) = (next, Some(next));
                }
            }
        }
    }

    pub fn literals(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.segments.iter().filter_map(Segment::literal)
    }
}

impl Segment {
    pub fn literal(&self) -> Option<&str> {
        match self {
            Self::Name(Name::Literal(text)) => Some(text),
            _ => None,
        }
    }
}

/// The pattern for one component.
#[derive(Clone, Debug)]
pub(crate) enum Name {
    Literal(String),
    /// The first `head` and last `tail` bytes are literal, and rule out most names cheaply.
    Wild {
        glob: glob::Pattern,
        head: usize,
        tail: usize,
    },
}

impl Name {
    pub fn text(&self) -> &str {
        match self {
            Self::Literal(text) => text,
            Self::Wild { glob, .. } => glob.as_str(),
        }
    }

    #[inline]
    pub fn matches(&self, name: &str, any_case: bool) -> bool {
        match self {
            Self::Literal(text) => text == name || (any_case && text.eq_ignore_ascii_case(name)),
            Self::Wild { glob, head, tail } => {
                let (text, bytes) = (glob.as_str().as_bytes(), name.as_bytes());
                let options = MatchOptions { case_sensitive: !any_case, ..MatchOptions::new() };
                bytes.len() >= head + tail
                    && bytes[..*head].eq_ignore_ascii_case(&text[..*head])
                    && bytes[bytes.len() - tail..].eq_ignore_ascii_case(&text[text.len() - tail..])
                    && glob.matches_with(name, options)
            }
        }
    }
}

impl FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (Some(head), Some(last)) =
            (text.find(['*', '?', '[']), text.rfind(['*', '?', '[', ']']))
        else {
            return Ok(Self::Literal(text.into()));
        };
        let glob = glob::Pattern::new(text).map_err(|error| error.msg)?;
        Ok(Self::Wild { glob, head, tail: text.len() - last - 1 })
    }
}

from_text!(Paths, Name);

/// A path, and what is left of it below each anchor.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub spelled: &'a str,
    /// The end of `spelled`: see [`unaliased`].
    pub path: &'a str,
    /// Below the session's home, and below any other.
    pub in_homes: [Option<&'a str>; 2],
    pub in_workspace: Option<&'a str>,
    /// macOS ignores case.
    pub any_case: bool,
}

impl<'a> Subject<'a> {
    pub fn new(path: &'a str, place: &Place<'_>) -> Self {
        let spelled = path.trim_end_matches('/');
        let path = unaliased(spelled);
        let workspace = place.workspace.filter(|folder| !matches!(*folder, "" | "/"));
        Self {
            spelled,
            path,
            in_homes: [
                place.home.and_then(|home| below(path, home)),
                HOMES.iter().find_map(|home| below_home(path, home)),
            ],
            in_workspace: workspace.and_then(|workspace| below(path, workspace)),
            any_case: place.home.is_some_and(|home| home.starts_with("/Users/")),
        }
    }

    /// For what permits: leave for `~` is none for other users' homes.
    pub fn in_own_home(path: &'a str, place: &Place<'_>) -> Self {
        let mut subject = Self::new(path, place);
        subject.in_homes[1].take_if(|_| place.home.is_some());
        subject
    }
}

pub(crate) fn below<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(unaliased(folder).trim_end_matches('/'))?;
    (rest.is_empty() || rest.starts_with('/')).then_some(rest)
}

fn below_home<'a>(path: &'a str, home: &str) -> Option<&'a str> {
    match home.strip_suffix("/*") {
        Some(parent) => split_first(path.strip_prefix(parent)?).map(|(_, rest)| rest),
        None => below(path, home),
    }
}

/// One spelling for folders that the system links: on macOS `/etc`, `/tmp` and `/var` lead into
/// `/private`, and on Linux `/var/run` leads to `/run`, which is what the kernel reports.
pub(crate) fn unaliased(path: &str) -> &str {
    fn without<'a>(path: &'a str, parent: &str, linked: &[&str]) -> &'a str {
        let is_linked = |rest: &&str| split_first(rest).is_some_and(|it| linked.contains(&it.0));
        path.strip_prefix(parent).filter(is_linked).unwrap_or(path)
    }
    without(without(path, "/private", &["etc", "tmp", "var"]), "/var", &["run"])
}

#[inline]
pub(crate) fn split_first(path: &str) -> Option<(&str, &str)> {
    let path = path.strip_prefix('/')?;
    Some(path.split_at(path.bytes().position(|byte| byte == b'/').unwrap_or(path.len())))
}

/// Expands `{a,b}`, innermost first. Braces and commas inside `[...]` are plain characters.
fn alternatives(text: &str) -> Result<Vec<String>, String> {
    let (mut done, mut pending) = (Vec::new(), vec![text.to_owned()]);
    while let Some(text) = pending.pop() {
        let Some(marks) = first_group(&text)? else {
            done.push(text);
            continue;
        };
        let (before, after) = (&text[..marks[0]], &text[marks[marks.len() - 1] + 1..]);
        let choices = marks.windows(2).rev().map(|pair| &text[pair[0] + 1..pair[1]]);
        pending.extend(choices.map(|choice| [before, choice, after].concat()));
        if done.len() + pending.len() > MAX_ALTERNATIVES {
            return Err(format!("its braces stand for more than {MAX_ALTERNATIVES} paths"));
        }
    }
    Ok(done)
}

/// The offsets of the `{`, the commas and the `}` of the group that closes first.
fn first_group(text: &str) -> Result<Option<Vec<usize>>, String> {
    let mut marks = Vec::new();
    let mut bytes = text.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'[' => drop(bytes.by_ref().skip(1).find(|&(_, byte)| byte == b']')),
            b'\\' => return Err("use `/` between names, and `[*]` for a plain `*`".into()),
            b'{' => marks = vec![at],
            b',' if !marks.is_empty() => marks.push(at),
            b'}' if marks.is_empty() => return Err("a `}` has no `{`".into()),
            b'}' => {
                marks.push(at);
                return Ok(Some(marks));
            }
            _ => {}
        }
    }
    if marks.is_empty() { Ok(None) } else { Err("a `{` is not closed".into()) }
}
