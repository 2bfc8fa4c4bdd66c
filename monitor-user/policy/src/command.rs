//! The entries of `commands`.

use std::str::FromStr;

use serde::{Deserialize, Deserializer};
use whoasked_record::path::file_name;

use crate::{
    Level, Place, Policy, Scope,
    pattern::{Name, Paths, Subject},
    scope, yaml,
};

/// Each part that a rule has must match. Words are compared whole.
#[derive(Clone, Debug)]
pub struct CommandRule {
    pub name: String,
    pub level: Level,
    pub grantable: bool,
    /// What people call it, in lower case. A `*` stands for a few words.
    pub names: Vec<String>,
    /// The program runs code that was downloaded for it.
    pub runs_download: bool,
    pub only: Option<Scope>,
    programs: Vec<Name>,
    subcommand: Vec<String>,
    with: Vec<Name>,
    unless: Vec<Name>,
    writes: Vec<Paths>,
}

impl Policy {
    /// The built-in rules, then those of the operator's that are in force.
    pub fn command_rules(&self) -> impl Iterator<Item = &CommandRule> {
        let rules = self.layers().into_iter().flat_map(|layer| &layer.file.commands);
        rules.filter(|rule| rule.only.as_ref().is_none_or(|scope| scope.is_met))
    }

    pub fn own_command_rules(&self) -> &[CommandRule] {
        &self.own.file.commands
    }
}

impl CommandRule {
    /// If the program and its arguments fit, the words that made them: `git push --force`.
    pub fn gist<'a>(&'a self, program: &'a str, arguments: &'a [String]) -> Option<Vec<&'a str>> {
        let program = file_name(program);
        if !self.programs.is_empty() && !self.programs.iter().any(|it| it.matches(program, false)) {
            return None;
        }
        let rest = self.after_subcommand(arguments)?;
        if find(&self.unless, arguments).is_some() {
            return None;
        }
        let with = if self.with.is_empty() { None } else { Some(find(&self.with, rest)?) };
        let subcommand = self.subcommand.iter().map(String::as_str);
        Some([program].into_iter().chain(subcommand).chain(with).collect())
    }

    /// Whether it matches only a command that writes certain paths.
    pub fn has_aim(&self) -> bool {
        !self.writes.is_empty()
    }

    pub fn is_aimed_at(&self, path: &str, place: &Place<'_>) -> bool {
        let subject = Subject::new(path, place);
        self.writes.iter().any(|paths| paths.matches(&subject))
    }

    /// Its conditions, for a person to read.
    pub fn conditions(&self) -> String {
        let any = |names: &[Name]| names.iter().map(Name::text).collect::<Vec<_>>().join("|");
        let writes = self.writes.iter().map(|it| it.text.as_str()).collect::<Vec<_>>().join("|");
        let parts = [
            ("", any(&self.programs)),
            ("", self.subcommand.join(" ")),
            ("with ", any(&self.with)),
            ("unless ", any(&self.unless)),
            ("writing ", writes),
            ("running ", if self.runs_download { "a download" } else { "" }.into()),
        ];
        let given = parts.iter().filter(|(_, text)| !text.is_empty());
        given.map(|(label, text)| format!("{label}{text}")).collect::<Vec<_>>().join(" ")
    }

    /// Options may come first, and a word after an option may be its value: `git -C app push`.
    fn after_subcommand<'a>(&self, mut arguments: &'a [String]) -> Option<&'a [String]> {
        for wanted in &self.subcommand {
            let mut may_be_value = false;
            loop {
                let word = arguments.split_off_first()?;
                let is_option = word.starts_with(['-', '+']);
                match word == wanted {
                    true => break,
                    false if is_option || may_be_value => {}
                    false => return None,
                }
                may_be_value = is_option && !word.contains('=');
            }
        }
        Some(arguments)
    }
}

/// The first argument that is one of `wanted`. `-f` is in `-uf`, and `--force` in `--force=yes`.
fn find<'a>(wanted: &[Name], arguments: &'a [String]) -> Option<&'a str> {
    let end_of_options = arguments.iter().position(|word| word == "--").unwrap_or(arguments.len());
    let fits = |at: usize, word: &str, name: &Name| match name.text().as_bytes() {
        [b'-', ..] if at >= end_of_options => false,
        &[b'-', letter] => word.strip_prefix('-').is_some_and(|letters| {
            letters.bytes().all(|it| it.is_ascii_alphanumeric()) && letters.contains(letter as char)
        }),
        [b'-', ..] if name.matches(word.split('=').next().unwrap_or(word), false) => true,
        _ => name.matches(word, false),
    };
    let mut words = arguments.iter().map(String::as_str).enumerate();
    words.find(|(at, word)| wanted.iter().any(|name| fits(*at, word, name))).map(|(_, word)| word)
}

impl<'de> Deserialize<'de> for CommandRule {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        yaml::entry::<D, Fields, Self>(input)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Fields {
    name: Option<String>,
    #[serde(deserialize_with = "yaml::present")]
    level: Option<Level>,
    #[serde(deserialize_with = "yaml::present")]
    grantable: Option<bool>,
    names: Vec<String>,
    programs: Vec<Name>,
    subcommand: String,
    with: Vec<Name>,
    unless: Vec<Name>,
    writes: Vec<Paths>,
    runs_download: bool,
    #[serde(deserialize_with = "scope::only")]
    only: Option<Scope>,
}

/// A bare entry is a program and its subcommand: `terraform destroy`.
impl FromStr for Fields {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (program, subcommand) = text.trim().split_once(' ').unwrap_or((text.trim(), ""));
        Ok(Self {
            programs: vec![program.parse()?],
            subcommand: subcommand.into(),
            ..Self::default()
        })
    }
}

impl TryFrom<Fields> for CommandRule {
    type Error = String;

    fn try_from(fields: Fields) -> Result<Self, String> {
        let level = fields.level.unwrap_or(Level::L3);
        let subcommand: Vec<_> = fields.subcommand.split_whitespace().map(String::from).collect();
        let is_no_name = |it: &Name| it.text().is_empty() || it.text().contains([' ', '/']);
        if fields.programs.is_empty() && !fields.runs_download {
            return Err("this entry has no `programs`".into());
        }
        if fields.programs.iter().any(is_no_name) {
            return Err("give each of `programs` as a name, with no folder or argument".into());
        }
        if subcommand.iter().any(|word| word.starts_with(['-', '|', '>'])) {
            return Err("a subcommand is plain words: list options under `with`".into());
        }
        if fields.names.iter().any(|name| !name.contains(char::is_alphanumeric)) {
            return Err("one of this entry's `names` is empty".into());
        }
        if level < Level::L2 {
            return Err("a command's level is L2 or L3: to permit one, use `allow`".into());
        }
        let first = fields.programs.first().map_or("download", Name::text);
        let spelled = format!("{first} {}", subcommand.join(" ")).trim().to_owned();
        let mut names: Vec<_> = fields.names.iter().map(|it| it.trim().to_lowercase()).collect();
        if names.is_empty() && fields.with.is_empty() && fields.writes.is_empty() {
            names.extend((!fields.runs_download).then(|| spelled.to_lowercase()));
        }
        Ok(Self {
            name: fields.name.unwrap_or(spelled),
            level,
            grantable: fields.grantable.unwrap_or(true),
            names,
            runs_download: fields.runs_download,
            only: fields.only,
            programs: fields.programs,
            subcommand,
            with: fields.with,
            unless: fields.unless,
            writes: fields.writes,
        })
    }
}
