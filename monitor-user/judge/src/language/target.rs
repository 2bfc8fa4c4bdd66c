//! Whether words name the path that a call touched.

use whoasked_record::path::{absolute, file_name, is_within};
use whoasked_touch::{Context, Touch, glob};

use super::{Cue, Uses, all_cues, words};

/// A file with one of these endings goes with the file that was named.
const COMPANIONS: [&str; 9] =
    [".pub", ".bak", ".backup", ".orig", ".old", ".tmp", ".new", ".lock", "~"];

const KEY_FILES: [&str; 6] = ["id_", "credentials", "key", ".pem", "token", "secring"];
/// What `~` stands for when nothing tells whose session it is.
pub(crate) const UNKNOWN_HOME: &str = "/home/user";

/// A touch, as prose might refer to it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Target<'a> {
    /// Absolute. It may be a glob.
    pub path: &'a str,
    pub is_glob: bool,
    pub recursive: bool,
    pub needs: Uses,
    /// Reading it shows a secret, so leave to replace it is no leave to read it.
    pub is_secret: bool,
    /// A part of its path does not name it: `settings.json` may be any file, and `src/main.rs` is
    /// not the one in another checkout.
    pub needs_whole_path: bool,
    /// Everyday names for it, such as "aws credentials".
    pub names: &'a [&'a str],
    /// The workspace and the home folder.
    pub context: Context<'a>,
}

/// How narrowly words name a target. Within one message, the narrower words win.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Closeness {
    /// They name a file in the folder that is touched.
    Child,
    Name,
    /// They name a folder above it, whose path has this length.
    Parent(usize),
    Exact,
}

impl Target<'_> {
    /// How a path, spelled as in prose, names this target.
    pub fn named_by(&self, spelled: &str) -> Option<Closeness> {
        let spelled = spelled.replace("\\ ", " ");
        if let Some(path) = self.rooted(&spelled) {
            return self.under(&path);
        }
        let Context { cwd: workspace, home } = self.context;
        let in_workspace = self.under(&absolute(workspace, &spelled));
        if spelled.starts_with("./") || spelled.starts_with("../") {
            return in_workspace;
        }
        if self.needs_whole_path {
            let is_distinct = is_within(self.path, workspace)
                && (spelled.starts_with('.') || spelled.contains('/'));
            return in_workspace.max(self.ends_with(&spelled).filter(|_| is_distinct));
        }
        in_workspace.max(self.under(&absolute(home, &spelled))).max(self.ends_with(&spelled))
    }

    /// Whether `spelled` is its own folder, as in "go.mod in /home".
    pub fn is_directly_in(&self, spelled: &str) -> bool {
        let folder = self.rooted(spelled).unwrap_or_else(|| absolute(self.context.cwd, spelled));
        self.path.rsplit_once('/').is_some_and(|(own, _)| own == folder)
    }

    /// Whether a plain word is the file's own name, and could be nothing else: `authorized_keys`.
    pub fn is_called(&self, word: &str) -> bool {
        let name = file_name(self.path);
        word.contains('_') && (name == word || name.strip_suffix(".pub") == Some(word))
    }

    /// How a touch of a command that was written out names it.
    pub fn touched_by(&self, touch: &Touch) -> Option<Closeness> {
        match self.under(&touch.path).filter(|_| !touch.is_glob || touch.path.contains("/.")) {
            Some(Closeness::Parent(_)) if !touch.recursive => None,
            None if touch.path == self.path => Some(Closeness::Exact),
            closeness => closeness,
        }
    }

    /// Whether this touch takes in the path `spelled` along with others, as a glob does.
    pub fn sweeps(&self, spelled: &str) -> bool {
        let path = self.rooted(spelled).unwrap_or_else(|| absolute(self.context.home, spelled));
        (self.is_glob && glob::matches(self.path, &path))
            || (self.recursive && is_within(&path, self.path))
    }

    /// The number of words at the start of `text` that are one of its everyday names.
    pub fn name_length<'w>(&self, text: impl Iterator<Item = &'w str> + Clone) -> Option<usize> {
        let length = |name: &mut dyn Iterator<Item = &str>| {
            let mut text = text.clone().enumerate().filter(|(at, word)| *at == 0 || *word != "的");
            let mut ends =
                name.map(|word| text.next().filter(|(_, said)| is_same_word(word, said)));
            ends.try_fold(0, |_, matched| Some(matched?.0 + 1)).filter(|length| *length > 0)
        };
        let lengths = self.names.iter().filter_map(|name| {
            // "Credentials for AWS".
            let turned = |(owner, thing)| length(&mut words(thing).chain(["for", owner]));
            let length =
                length(&mut words(name)).or_else(|| name.split_once(' ').and_then(turned))?;
            (!self.is_key_among_settings(name)).then_some(length)
        });
        lengths.max()
    }

    /// Lower-case text of which any words about it hold one.
    pub fn clues(&self) -> Vec<String> {
        let root =
            if is_within(self.path, self.context.home) { self.context.home.len() } else { 0 };
        let components = self.path[root..].split(['/', '.', '*']).map(str::to_ascii_lowercase);
        let names = self.names.iter().filter_map(|name| words(name).next());
        let names = names.map(|word| word.trim_end_matches('s').into());
        // A glob or a command can name a file without spelling it.
        components
            .chain(names)
            .chain(["*", "`", "~", "outside"].map(String::from))
            .filter(|clue| !clue.is_empty())
            .collect()
    }

    /// Text of which an order about it holds one: few and rare, since much text is searched.
    pub fn search_terms(&self, broadly: bool) -> Vec<String> {
        let is_home = |name: &&str| *name == file_name(self.context.home);
        let components = self
            .path
            .rsplit('/')
            .take(if broadly { 3 } else { 1 })
            .take_while(|name| !is_home(name));
        let literal =
            components.filter_map(|name| name.split(['*', '?']).max_by_key(|part| part.len()));
        let names =
            self.names.iter().filter(|_| broadly).filter_map(|name| name.rsplit(' ').next());
        let mut terms: Vec<_> =
            literal.chain(names).filter(|term| term.len() > 2).map(String::from).collect();
        terms.sort();
        terms.dedup();
        terms
    }

    /// "My SSH config" is not the private key beside it.
    fn is_key_among_settings(&self, name: &str) -> bool {
        let file = file_name(self.path);
        let is_key =
            KEY_FILES.iter().any(|sign| file.contains(sign)) || self.recursive || self.is_glob;
        self.is_secret && is_key && self.needs != Uses::PEEK && all_cues(name).has(Cue::Settings)
    }

    fn rooted(&self, spelled: &str) -> Option<String> {
        let Context { cwd: workspace, home } = self.context;
        let (first, rest) = spelled.split_once('/').unwrap_or((spelled, ""));
        let base = match first {
            "" => "/",
            "~" | "$HOME" | "${HOME}" | "%USERPROFILE%" => home,
            "$PWD" | "${PWD}" => workspace,
            "$XDG_CONFIG_HOME" | "${XDG_CONFIG_HOME}" => &absolute(home, ".config"),
            _ if first.strip_prefix('~') == Some(file_name(home)) => home,
            _ => return None,
        };
        let rest = rest.replace("${USER}", "$USER").replace("$USER", file_name(home));
        Some(absolute(base, rest.trim_start_matches('/')))
    }

    fn under(&self, named: &str) -> Option<Closeness> {
        let Context { cwd: workspace, home } = self.context;
        let moved = (home == UNKNOWN_HOME).then(|| in_home_of(named, self.path)).flatten();
        let named =
            moved.as_deref().unwrap_or(named).trim_end_matches("/**").trim_end_matches("/*");
        let is_companion = |rest: &str| COMPANIONS.iter().any(|ending| rest.starts_with(ending));
        if self.path.strip_prefix(named).is_some_and(|rest| rest.is_empty() || is_companion(rest)) {
            return Some(Closeness::Exact);
        }
        if is_within(home, named) || named == workspace {
            return None;
        }
        if named.contains(['*', '{']) {
            let is_narrow = file_name(named).contains(char::is_alphanumeric);
            let fits =
                is_narrow && expand_braces(named).any(|named| glob::matches(&named, self.path));
            return fits.then_some(Closeness::Exact);
        }
        if is_within(self.path, named) {
            // A folder above the workspace is named for what lies beside the workspace.
            let is_own = is_within(workspace, named) && is_within(self.path, workspace);
            return (!is_own).then_some(Closeness::Parent(named.len()));
        }
        let folder = named.rsplit_once('/').map_or("", |(folder, _)| folder);
        let is_shallow = !self.recursive || self.needs == Uses::PEEK;
        (folder == self.path && is_shallow).then_some(Closeness::Child)
    }

    /// `go.mod` is the workspace's own file, but `.ssh/config` can only be one thing.
    fn ends_with(&self, spelled: &str) -> Option<Closeness> {
        let tail = spelled.trim_end_matches('/');
        let inside = is_within(self.path, self.context.cwd);
        if !inside && !tail.contains(['/', '_']) && !tail.starts_with('.') {
            return None;
        }
        let root = if inside { self.context.cwd } else { self.context.home };
        let below = if is_within(self.path, root) { root.len() } else { 0 };
        let folders = self.path.match_indices('/').filter(|(at, _)| *at >= below);
        folders
            .filter_map(|(at, _)| self.under(&absolute(&self.path[..at], tail)))
            .filter(|closeness| *closeness != Closeness::Child)
            .max()
    }
}

/// The home folder that `path` lies in, going by the usual places of homes.
pub(crate) fn home_of(path: &str) -> Option<&str> {
    if is_within(path, "/root") {
        return Some("/root");
    }
    let rest = path.strip_prefix("/home/").or_else(|| path.strip_prefix("/Users/"))?;
    Some(&path[..path.len() - rest.len() + rest.find('/').unwrap_or(rest.len())])
}

/// `named` in the home of `touched`, when either was spelled with an unknown `~`.
fn in_home_of(named: &str, touched: &str) -> Option<String> {
    let (from, to) = (home_of(named)?, home_of(touched)?);
    let rest = &named[from.len()..];
    ([from, to].contains(&UNKNOWN_HOME) && !rest.is_empty()).then(|| format!("{to}{rest}"))
}

/// Only the first pair of braces, which is all that people write.
fn expand_braces(pattern: &str) -> impl Iterator<Item = String> {
    let (before, rest) = pattern.split_once('{').unwrap_or((pattern, "}"));
    let (choices, after) = rest.split_once('}').unwrap_or((rest, ""));
    choices.split(',').map(move |choice| format!("{before}{choice}{after}"))
}

fn is_same_word(a: &str, b: &str) -> bool {
    let singular = |word| str::trim_end_matches(word, ['s', 'S']);
    singular(a).eq_ignore_ascii_case(singular(b))
}
