//! Sorts a command's arguments by the roles that the table gives them.

use whoasked_record::path;

use super::table::{Effect, Flag, Flags, Program, Role, TABLE};
use crate::{paths, value::Value};

pub struct Invocation {
    pub is_known: bool,
    pub handler: &'static str,
    pub flags: Flags,
    pub prints: Option<&'static str>,
    pub implied: Vec<(Role, &'static str)>,
    /// The values of options, and then the operands.
    pub arguments: Vec<(Role, Value)>,
    first_operand: usize,
    /// Each option by its first spelling, with the index of its value.
    options: Vec<(&'static str, Option<usize>)>,
    /// The program, and then each subcommand.
    programs: Vec<&'static Program>,
    pattern: &'static Effect,
}

impl Invocation {
    pub fn new(name: &str, words: &[Value]) -> Self {
        let program = lookup(name);
        let mut this = Self {
            is_known: program.is_some(),
            handler: "",
            flags: Flags::default(),
            prints: None,
            implied: Vec::new(),
            arguments: Vec::new(),
            first_operand: 0,
            options: Vec::new(),
            programs: Vec::new(),
            pattern: &TABLE.fallback.effect,
        };
        this.enter(program.unwrap_or(&TABLE.fallback));
        if matches!(this.handler, "echo" | "printf" | "find") {
            return this;
        }
        let operands = this.take_options(words);
        this.first_operand = this.arguments.len();
        this.assign_roles(&operands);
        if words.iter().any(|word| word.text == "--help") {
            this.implied.clear();
        }
        this
    }

    pub fn has(&self, flag: Flag) -> bool {
        self.flags.has(flag)
    }

    pub fn has_option(&self, name: &str) -> bool {
        self.options.iter().any(|(given, _)| *given == name)
    }

    pub fn option_values(&self, name: &'static str) -> impl Iterator<Item = &Value> {
        let given = self.options.iter().filter(move |(given, _)| *given == name);
        given.filter_map(|(_, index)| Some(&self.arguments.get((*index)?)?.1))
    }

    pub fn option(&self, name: &'static str) -> Option<&Value> {
        self.option_values(name).last()
    }

    pub fn operands(&self) -> impl Iterator<Item = &Value> {
        self.arguments[self.first_operand..].iter().map(|(_, value)| value)
    }

    pub fn with_role(&self, wanted: Role) -> impl Iterator<Item = &Value> {
        self.arguments.iter().filter(move |(role, _)| *role == wanted).map(|(_, value)| value)
    }

    pub fn all(&self, role: Role) -> Vec<Value> {
        self.with_role(role).cloned().collect()
    }

    /// A network program that is told to print a local file stays local.
    pub fn uses_network(&self) -> bool {
        let is_local = |url: &Value| paths::from_file_url(&url.text).is_some();
        self.has(Flag::Network)
            && self.implied.is_empty()
            && !self.operands().next().is_some_and(is_local)
    }

    pub fn meant_for(&self) -> &'static [&'static str] {
        &self.current().effect.meant_for
    }

    /// The role of the operands that repeat.
    pub fn repeated_role(&self) -> Option<Role> {
        self.pattern.repeated.map(|index| self.pattern.operands[index])
    }

    fn current(&self) -> &'static Program {
        self.programs.last().copied().unwrap_or(&TABLE.fallback)
    }

    fn enter(&mut self, program: &'static Program) {
        if self.programs.last().is_some_and(|parent| parent.effect.flags.has(Flag::Ordered)) {
            self.programs.clear();
            self.flags = Flags::default();
        }
        self.programs.push(program);
        self.handler = program.handler.unwrap_or(self.handler);
        self.apply(&program.effect);
    }

    fn apply(&mut self, effect: &'static Effect) {
        self.flags.add(effect.flags);
        self.prints = effect.prints.or(self.prints);
        if !effect.operands.is_empty() {
            self.pattern = effect;
        }
        if !effect.implied.is_empty() {
            self.implied.clone_from(&effect.implied);
        }
    }

    fn take_options<'w>(&mut self, mut words: &'w [Value]) -> Vec<&'w Value> {
        let mut operands = Vec::new();
        while let [word, rest @ ..] = words {
            let text = word.text.as_str();
            if self.has(Flag::Stops) || self.has(Flag::Ordered) && !operands.is_empty() {
                break;
            }
            words = rest;
            if text == "--" {
                if self.has(Flag::Dashes) {
                    self.arguments.extend(rest.iter().map(|word| (Role::Command, word.clone())));
                    words = &[];
                }
                break;
            }
            if text.len() > 1 && text.starts_with('-') || self.has(Flag::Keyed) {
                self.take_option(word, &mut words);
                if self.repeated_role() == Some(Role::Guess)
                    && words.len() == rest.len()
                    && words.first().is_some_and(|next| {
                        paths::is_quoted_text(text, next.spelled.as_deref().unwrap_or_default())
                    })
                {
                    words = &words[1..];
                }
                // The suffix of BSD's `sed -i ''`.
                if text == "-i" && words.first().is_some_and(|next| next.text.is_empty()) {
                    words = &words[1..];
                }
            } else if let Some(program) =
                self.current().subcommands.get(text).filter(|_| operands.is_empty())
            {
                self.enter(program);
            } else {
                operands.push(word);
            }
        }
        operands.extend(words);
        operands
    }

    fn take_option(&mut self, word: &Value, rest: &mut &[Value]) {
        let text = word.text.as_str();
        let (name, attached) = text.split_once('=').map_or((text, None), |(a, b)| (a, Some(b)));
        let attached = attached.map(|text| word.with_text(text));
        if let Some(option) = self
            .find_option(name)
            .filter(|_| name.len() > 2 || attached.is_none() || self.has(Flag::Keyed))
        {
            return self.take_values(option, attached, rest);
        }
        // A program with no entry may well have long options with one dash.
        if !text.starts_with('-') || text.starts_with("--") || !self.is_known {
            let role =
                if self.repeated_role() == Some(Role::Url) { Role::Url } else { Role::Guess };
            let is_guessed =
                matches!(self.repeated_role(), Some(Role::Guess | Role::Url | Role::Read));
            return self
                .arguments
                .extend(attached.filter(|_| is_guessed).map(|value| (role, value)));
        }
        for (at, letter) in text.char_indices().skip(1).take(32) {
            let Some(option @ (_, effect)) = self.find_option(&format!("-{letter}")) else {
                continue;
            };
            let tail = &text[at + letter.len_utf8()..];
            let takes_tail = !effect.values.is_empty() || effect.flags.has(Flag::Ends);
            let attached = (takes_tail && !tail.is_empty()).then(|| word.with_text(tail));
            self.take_values(option, attached, rest);
            if takes_tail {
                break;
            }
        }
    }

    fn find_option(&self, name: &str) -> Option<&'static (&'static str, Effect)> {
        let own = self.programs.iter().rev().find_map(|program| program.options.get(name));
        // One letter says too little about a program that has an entry and no paths to guess at.
        let is_generic = name.len() > 2
            || self.repeated_role() == Some(Role::Guess)
            || self.repeated_role() == Some(Role::Text) && name == "-m";
        own.or_else(|| TABLE.fallback.options.get(name).filter(|_| is_generic))
    }

    fn take_values(
        &mut self,
        (name, effect): &'static (&'static str, Effect),
        mut attached: Option<Value>,
        rest: &mut &[Value],
    ) {
        self.apply(effect);
        self.options.push((name, (!effect.values.is_empty()).then_some(self.arguments.len())));
        for &role in &effect.values {
            if role == Role::Rest {
                let words = std::mem::take(rest).iter();
                return self.arguments.extend(words.map(|word| (role, word.clone())));
            }
            let value = attached.take().or_else(|| rest.split_off_first().cloned());
            self.arguments.extend(value.map(|value| (role, value)));
        }
    }

    fn assign_roles(&mut self, operands: &[&Value]) {
        let roles = &self.pattern.operands;
        let skipped = usize::from(self.has(Flag::Shifted) && self.pattern.repeated != Some(0));
        let repeated = self.pattern.repeated.unwrap_or(roles.len());
        // With `-t`, every operand is a source.
        let has_target = operands.len() > 1 && self.with_role(Role::Into).next().is_none();
        let is_last_special = roles.len() > repeated + 1 && has_target;
        for (index, &operand) in operands.iter().enumerate() {
            let role = match is_last_special && index + 1 == operands.len() {
                true => roles.last(),
                false => roles.get(repeated.min(index + skipped)),
            };
            // Most likely the value of an option that the table leaves out.
            let is_number = operand.text.bytes().all(|byte| byte.is_ascii_digit())
                || operand.text.starts_with('+');
            let role = role
                .copied()
                .filter(|role| !(is_number && matches!(role, Role::Read | Role::Tree)));
            self.arguments.push((role.unwrap_or(Role::Text), operand.clone()));
        }
    }
}

/// Finds `/usr/bin/python3.12` under `python`, and `/bin/c?t` under `cat`.
fn lookup(command: &str) -> Option<&'static Program> {
    let name = path::file_name(command);
    let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let program = TABLE.programs.get(name).or_else(|| TABLE.programs.get(unversioned));
    program.or_else(|| {
        let pattern = name.contains(['?', '*']).then(|| glob::Pattern::new(name).ok())??;
        let matching = TABLE
            .programs
            .iter()
            .filter(|(known, _)| command.starts_with('/') && pattern.matches(known));
        matching.min_by_key(|(known, _)| *known).map(|(_, program)| program)
    })
}
