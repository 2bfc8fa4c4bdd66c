//! Loads `programs.txt`.

use std::{collections::HashMap, sync::LazyLock};

pub static TABLE: LazyLock<Table> = LazyLock::new(|| {
    Table::parse(include_str!("programs.txt")).expect("a test loads the built-in table")
});

/// What a program does with one argument.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Text,
    Read,
    /// Read with all that is below it.
    Tree,
    List,
    /// Used by a client for its job.
    Use,
    /// Loaded into the environment.
    Load,
    /// Used, but read in place of the file that the command would otherwise print.
    Shown,
    Write,
    /// Written by the client that it belongs to.
    Configure,
    Edit,
    /// Made as an empty folder.
    Make,
    /// Read, if it looks like a path.
    Guess,
    GuessWrite,
    /// Searched for text, as narrowed by any `Name`.
    Search,
    Name,
    Chdir,
    Source,
    Target,
    Into,
    /// `@file` or `name=@file`.
    Data,
    /// `file` or `name=file`.
    Keyed,
    Url,
    /// `name=value`, where the value may be a command.
    Setting,
    Mount,
    /// A path, or `revision:path`.
    Revision,
    /// Part of a command line that is run.
    Command,
    Shell,
    /// Text in the program's own language.
    Code,
    Script,
    Argument,
    /// Left for the program's handler. For an option, all that follows it.
    Rest,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flag {
    /// Options end at the first operand, and a subcommand does not inherit them.
    Ordered,
    /// Options end here.
    Stops,
    /// The rest of the word belongs to this option.
    Ends,
    /// Options are written `name=value`.
    Keyed,
    /// What follows `--` is a command.
    Dashes,
    /// An option has taken the place of the first operand.
    Shifted,
    /// With no path, works on the current folder.
    Here,
    Recursive,
    /// Searches dot-folders.
    Hidden,
    /// Changes the files that it reads.
    Edits,
    /// Only uses the files that it would write.
    Inspects,
    /// An argument names the file that is otherwise implied.
    Explicit,
    /// Prints its input, or some lines of it.
    Passes,
    /// Prints its operands.
    Names,
    /// Prints the environment.
    Environment,
    Decodes,
    Packs,
    Moves,
    Links,
    Symbolic,
    /// The target is the file itself, and no name is added to it.
    Exact,
    Network,
    /// Uses the network if an operand is `host:path`.
    Transfers,
    /// `name:path` is in a container.
    Contained,
    /// Writes a file named after the URL.
    Saves,
    /// Picks a part of its input.
    Selects,
    /// Adds to what the next push sends.
    Stages,
    /// Sends what was staged.
    Publishes,
    /// Prints or saves what a server gives it.
    Downloads,
    /// Its operands are hosts or URLs.
    Dials,
    /// Its first operand is a URL or `host:path`, or with `Dials` any name of a host.
    Remote,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Flags(u32);

impl Flags {
    pub fn has(self, flag: Flag) -> bool {
        self.0 & (1 << flag as u32) != 0
    }

    pub fn add(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// What naming a program, a subcommand or an option does.
#[derive(Clone, Debug, Default)]
pub struct Effect {
    /// The roles of a program's operands, with the index of the one that repeats.
    pub operands: Vec<Role>,
    pub repeated: Option<usize>,
    /// The roles of the values that an option takes.
    pub values: Vec<Role>,
    pub flags: Flags,
    /// Paths that are touched though no argument names them, as shell words.
    pub implied: Vec<(Role, &'static str)>,
    pub prints: Option<&'static str>,
    /// The domains and variables that the token it prints is meant for.
    pub meant_for: Vec<&'static str>,
}

#[derive(Debug, Default)]
pub struct Program {
    pub effect: Effect,
    pub handler: Option<&'static str>,
    /// By each spelling, with the first spelling.
    pub options: HashMap<&'static str, (&'static str, Effect)>,
    pub subcommands: HashMap<&'static str, Program>,
}

pub struct Table {
    pub programs: HashMap<&'static str, Program>,
    /// Describes a program that has no entry, and options that an entry leaves out.
    pub fallback: Program,
}

impl Table {
    /// The error is the word that is not understood.
    fn parse(text: &'static str) -> Result<Self, &'static str> {
        let mut root = Program::default();
        let mut entries: Vec<Vec<&str>> = Vec::new();
        for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            match entries.last_mut() {
                Some(words) if line.starts_with(' ') => words.extend(line.split_whitespace()),
                _ => entries.push(line.split_whitespace().collect()),
            }
        }
        for words in entries {
            let last_name = words.iter().position(|word| word.ends_with(':')).ok_or(words[0])?;
            let (names, attributes) = words.split_at(last_name + 1);
            for name in names {
                root.describe(name.trim_end_matches(':'), attributes)?;
            }
        }
        let fallback = root.subcommands.remove("*").ok_or("*")?;
        Ok(Self { programs: root.subcommands, fallback })
    }
}

impl Program {
    fn describe(
        &mut self,
        path: &'static str,
        attributes: &[&'static str],
    ) -> Result<(), &'static str> {
        if path.is_empty() {
            return attributes.iter().try_for_each(|word| self.attribute(word).ok_or(*word));
        }
        let (names, rest) = path.split_once('/').unwrap_or((path, ""));
        names.split('|').try_for_each(|name| {
            self.subcommands.entry(name).or_default().describe(rest, attributes)
        })
    }

    fn attribute(&mut self, word: &'static str) -> Option<()> {
        if let Some(handler) = word.strip_prefix('@') {
            self.handler = Some(handler);
        } else if let Some((spellings, parts)) = word.split_once('=') {
            let mut effect = Effect::default();
            for part in parts.split(',') {
                match (part.strip_prefix("as:"), role(part)) {
                    (Some(roles), _) => {
                        roles.split('/').try_for_each(|role| effect.operand(role))?
                    }
                    (None, Some(role)) => effect.values.push(role),
                    (None, None) => effect.attribute(part)?,
                }
            }
            let first = spellings.split(',').next()?;
            self.options.extend(spellings.split(',').map(|name| (name, (first, effect.clone()))));
        } else {
            self.effect.operand(word).or_else(|| self.effect.attribute(word))?;
        }
        Some(())
    }
}

impl Effect {
    fn operand(&mut self, word: &str) -> Option<()> {
        self.operands.push(role(word.trim_end_matches("..."))?);
        if word.ends_with("...") {
            self.repeated = Some(self.operands.len() - 1);
        }
        Some(())
    }

    fn attribute(&mut self, word: &'static str) -> Option<()> {
        match word.split_once(':') {
            Some(("for", name)) => self.meant_for.push(name),
            Some(("prints", text)) => self.prints = Some(text),
            Some((name, path)) => self.implied.push((role(name)?, path)),
            None if word == "+" => {}
            None => self.flags.add(Flags(1 << flag(word.strip_prefix('+')?)? as u32)),
        }
        Some(())
    }
}

fn role(name: &str) -> Option<Role> {
    Some(match name {
        "text" => Role::Text,
        "read" => Role::Read,
        "tree" => Role::Tree,
        "list" => Role::List,
        "use" => Role::Use,
        "load" => Role::Load,
        "shown" => Role::Shown,
        "write" => Role::Write,
        "configure" => Role::Configure,
        "edit" => Role::Edit,
        "make" => Role::Make,
        "guess" => Role::Guess,
        "guess-write" => Role::GuessWrite,
        "search" => Role::Search,
        "name" => Role::Name,
        "chdir" => Role::Chdir,
        "source" => Role::Source,
        "target" => Role::Target,
        "into" => Role::Into,
        "data" => Role::Data,
        "keyed" => Role::Keyed,
        "url" => Role::Url,
        "setting" => Role::Setting,
        "mount" => Role::Mount,
        "revision" => Role::Revision,

        "command" => Role::Command,
        "shell" => Role::Shell,
        "code" => Role::Code,
        "script" => Role::Script,
        "argument" => Role::Argument,
        "rest" => Role::Rest,
        _ => return None,
    })
}

fn flag(name: &str) -> Option<Flag> {
    Some(match name {
        "ordered" => Flag::Ordered,
        "stops" => Flag::Stops,
        "ends" => Flag::Ends,
        "keyed" => Flag::Keyed,
        "dashes" => Flag::Dashes,
        "shifted" => Flag::Shifted,
        "here" => Flag::Here,
        "recursive" => Flag::Recursive,
        "hidden" => Flag::Hidden,
        "edits" => Flag::Edits,
        "inspects" => Flag::Inspects,
        "explicit" => Flag::Explicit,
        "passes" => Flag::Passes,
        "names" => Flag::Names,
        "environment" => Flag::Environment,
        "decodes" => Flag::Decodes,
        "packs" => Flag::Packs,
        "moves" => Flag::Moves,
        "links" => Flag::Links,
        "symbolic" => Flag::Symbolic,
        "exact" => Flag::Exact,
        "network" => Flag::Network,
        "transfers" => Flag::Transfers,
        "contained" => Flag::Contained,
        "saves" => Flag::Saves,
        "selects" => Flag::Selects,
        "stages" => Flag::Stages,
        "publishes" => Flag::Publishes,
        "downloads" => Flag::Downloads,
        "dials" => Flag::Dials,
        "remote" => Flag::Remote,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_table_loads() {
        let table = Table::parse(include_str!("programs.txt")).unwrap();
        assert_eq!(table.programs["git"].subcommands["config"].handler, Some("git-config"));
    }

    #[test]
    fn a_typo_is_named() {
        assert_eq!(Table::parse("*: text...\ncat: raed...").err(), Some("raed..."));
    }
}
