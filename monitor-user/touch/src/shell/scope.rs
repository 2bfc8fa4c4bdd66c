//! What one shell remembers.

use std::{borrow::Cow, collections::BTreeMap, rc::Rc};

use whoasked_record::path;

use crate::{
    analyzer::Analyzer,
    value::{MAX_WORDS, Value},
};

/// What variables usually hold when the call does not set them.
const DEFAULTS: &[(&str, &str)] = &[
    ("AWS_CONFIG_FILE", "~/.aws/config"),
    ("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"),
    ("CARGO_HOME", "~/.cargo"),
    ("CLAUDE_CONFIG_DIR", "~/.claude"),
    ("CLAUDE_PROJECT_DIR", "."),
    ("CODEX_HOME", "~/.codex"),
    ("GITHUB_WORKSPACE", "."),
    ("GNUPGHOME", "~/.gnupg"),
    ("HISTFILE", "~/.bash_history"),
    ("IFS", " "),
    ("KUBECONFIG", "~/.kube/config"),
    ("SHELL", "/bin/sh"),
    ("TMPDIR", "/tmp"),
    ("XDG_CACHE_HOME", "~/.cache"),
    ("XDG_CONFIG_HOME", "~/.config"),
    ("XDG_DATA_HOME", "~/.local/share"),
    ("ZDOTDIR", "~"),
];

#[derive(Clone)]
pub struct Scope {
    pub cwd: Value,
    /// The stack of `pushd`.
    pub folders: Vec<Rc<Value>>,
    /// `$1` and onwards.
    pub arguments: Rc<[Value]>,
    /// An array's items, or all the values that a variable may have. The likeliest is first.
    pub variables: BTreeMap<Rc<str>, Rc<[Value]>>,
    pub functions: BTreeMap<Rc<str>, Rc<str>>,
    /// `dotglob` is set.
    pub matches_dots: bool,
}

impl Scope {
    pub fn new(cwd: &str) -> Self {
        Self {
            cwd: path::absolute("/", cwd).into(),
            folders: Vec::new(),
            arguments: Rc::default(),
            variables: BTreeMap::new(),
            functions: BTreeMap::new(),
            matches_dots: false,
        }
    }

    pub fn define(&mut self, function: &str, body: &str) {
        self.functions.insert(function.into(), body.into());
    }

    /// Adds the values that variables had in `other`.
    pub fn merge(&mut self, other: &Self) {
        for (name, old) in &other.variables {
            if let Some(new) = self.variables.get_mut(name).filter(|new| !Rc::ptr_eq(new, old)) {
                let kept = old.iter().take(8).filter(|old| {
                    old.text.len() < 4096 && new.iter().all(|new| new.text != old.text)
                });
                *new = new.iter().chain(kept).take(MAX_WORDS).cloned().collect();
            }
        }
    }

    /// Roughly the bytes that a copy takes.
    pub fn weight(&self) -> usize {
        self.cwd.weight() + 64 * (self.folders.len() + self.variables.len() + self.functions.len())
    }
}

impl Analyzer<'_> {
    pub fn assign(&mut self, name: &str, values: Vec<Value>) {
        self.spend(values.iter().map(Value::weight).sum());
        for value in values.iter().filter(|value| !value.sources.is_empty()) {
            self.tokens.present(value, &[name]);
        }
        self.scope.variables.insert(name.into(), values.into());
    }

    /// The values of a variable, if they are known.
    pub fn variable(&self, name: &str) -> Option<Vec<Value>> {
        if let Some(values) = self.scope.variables.get(name) {
            return Some(values.to_vec());
        }
        let value = match name {
            "@" | "*" => return Some(self.scope.arguments.to_vec()),
            "HOME" => self.context.home.into(),
            "USER" | "LOGNAME" => path::file_name(self.context.home).into(),
            "PWD" => self.scope.cwd.clone(),
            _ => match name.parse::<usize>() {
                Ok(position) => self.scope.arguments.get(position.checked_sub(1)?)?.clone(),
                Err(_) => {
                    let (_, usual) = DEFAULTS.iter().find(|(known, _)| *known == name)?;
                    if *usual == "." {
                        self.context.cwd.into()
                    } else {
                        (*self.expand_tilde(usual)).into()
                    }
                }
            },
        };
        Some(vec![value])
    }

    pub fn expand_tilde<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let Some(rest) = text.strip_prefix('~') else { return text.into() };
        let (user, below) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let home = self.context.home;
        let set = self.scope.variables.get("HOME").and_then(|values| values.first());
        let folder: Cow<str> = match user {
            "" => set.map_or(home, |value| &value.text).into(),
            "+" => self.scope.cwd.text.as_str().into(),
            _ if user == path::file_name(home) => home.into(),
            "root" => "/root".into(),
            _ if !user.starts_with(char::is_alphabetic) || user.contains(' ') => {
                return text.into();
            }
            _ if home.starts_with("/Users/") => format!("/Users/{user}").into(),
            _ => format!("/home/{user}").into(),
        };
        format!("{folder}{below}").into()
    }
}
