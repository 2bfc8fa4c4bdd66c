//! What running one program touches and prints.

mod copy;
mod interpreter;
mod invocation;
mod search;
mod settings;
mod table;
mod text;

use std::mem;

use invocation::Invocation;
use table::{Flag, Role};
pub use text::{folder_of, formatted};
use whoasked_record::path;

use crate::{
    Usage,
    analyzer::{Analyzer, Reach},
    host::Form,
    paths, token,
    value::Value,
};

impl Analyzer<'_> {
    /// Records a command that no shell text spells out, and runs it.
    pub fn spawn(&mut self, argv: &[Value], input: &Value) -> Value {
        self.as_command(&Value::join(argv, " ").shown(), |this| this.execute(argv, input))
    }

    /// Runs `argv` as the current command, and returns its output.
    pub fn execute(&mut self, argv: &[Value], input: &Value) -> Value {
        let Some((name, words)) = argv.split_first() else { return Value::default() };
        if !self.spend(argv.iter().map(Value::weight).sum()) {
            return Value::default();
        }
        let concealed = self.ambient.concealed || name.concealed;
        if let Some(command) = self.current_command() {
            let outer = mem::replace(&mut command.argv, argv.iter().map(Value::shown).collect());
            command.wrappers.extend((!outer.is_empty()).then_some(outer));
            command.known = true;
            command.concealed |= concealed;
        }
        self.within(name, |this| {
            if let Some(output) = this.builtin(argv, input) {
                return output;
            }
            if name.text.contains('/') && this.has_made(name) {
                let content = this.read(name, Reach::FILE);
                return this.run_file(&content, words, input);
            }
            let invocation = Invocation::new(&name.text, words);
            if let Some(command) = this.current_command() {
                command.known = invocation.is_known;
            }
            this.invoke(&invocation, words, input)
        })
    }

    /// Does what a program would, on behalf of the current command.
    pub fn imitate(&mut self, program: &str, operands: &[Value]) -> Value {
        let mut words: Vec<Value> = program.split(' ').chain(["--"]).map(Value::from).collect();
        words.extend_from_slice(operands);
        self.invoke(&Invocation::new(&words[0].text, &words[1..]), &words[1..], &Value::default())
    }

    /// Guesses at the arguments of a script whose text is not known.
    fn imitate_unknown(&mut self, words: &[Value]) -> Value {
        self.ordinary(&Invocation::new("", words), words, &Value::default())
    }

    fn invoke(&mut self, invocation: &Invocation, words: &[Value], input: &Value) -> Value {
        if invocation.with_role(Role::Chdir).next().is_none() {
            return self.dispatch(invocation, words, input);
        }
        self.subshell(|this| {
            invocation.with_role(Role::Chdir).for_each(|folder| this.change_folder(folder));
            this.dispatch(invocation, words, input)
        })
    }

    fn dispatch(&mut self, invocation: &Invocation, words: &[Value], input: &Value) -> Value {
        match invocation.handler {
            "echo" => self.echo(words),
            "printf" => self.printf(words),
            "find" => self.find(words),
            "fd" => self.fd(invocation),
            "xargs" => self.xargs(invocation, input),
            "tar" => self.tar(words, input),
            "shell" | "python" | "javascript" | "loose" => self.interpreter(invocation, input),
            "keys" => self.send_keys(invocation),
            "socat" => self.socat(invocation, input),
            "chmod" => self.chmod(invocation, words),
            "git-config" => self.git_config(invocation),
            "systemctl" => self.systemctl(invocation),
            "claude-mcp" => self.claude_mcp(invocation),
            _ => self.ordinary(invocation, words, input),
        }
    }

    /// Reads, makes its output of that, and writes.
    fn ordinary(&mut self, invocation: &Invocation, words: &[Value], input: &Value) -> Value {
        let implied = self.implied(invocation, input);
        let arguments = || invocation.arguments.iter().chain(&implied);
        let mut content: Option<Value> = None;
        for (role, value) in arguments() {
            if let Some(more) = self.read_argument(invocation, *role, value, input) {
                content.get_or_insert_default().push(&more);
            }
        }
        if let Some(token) = content.as_ref().filter(|_| !invocation.meant_for().is_empty()) {
            self.tokens.issue(token, invocation.meant_for());
        }
        let content = content.as_ref().unwrap_or(input);
        let mut output = match self.wrapped(invocation, input) {
            Some(output) => output,
            None => self.output(invocation, content, input),
        };
        let mut given = self.given(invocation, words);
        given.absorb(content);
        given.absorb(input);
        if invocation.has(Flag::Selects) {
            self.tokens.select(content, &self.analysis.touches, self.context.cwd);
        }
        if invocation.has(Flag::Stages) {
            self.stage(invocation, &given);
        }
        if invocation.has(Flag::Publishes) {
            given.absorb(&self.staged);
        }
        // A program with no entry that is given a dot-file and a URL most likely uploads the one.
        let is_private = |&source: &usize| {
            let file = &self.analysis.touches[source].path;
            path::file_name(file).starts_with('.') || paths::is_in_store(file)
        };
        let has_url = || {
            words
                .iter()
                .any(|word| word.text.starts_with("https://") || word.text.starts_with("http://"))
        };
        if invocation.uses_network()
            || !invocation.is_known && given.sources.iter().any(is_private) && has_url()
        {
            self.send(&given);
            self.reach_operands(invocation);
            output.is_fetched |= invocation.has(Flag::Downloads);
        } else {
            output.absorb(&given);
        }
        for (role, value) in arguments() {
            self.write_argument(invocation, *role, value, &output);
        }
        self.copy(invocation);
        output
    }

    fn reach_operands(&mut self, invocation: &Invocation) {
        let has = |flag| invocation.has(flag);
        // What follows ssh's host is for that host, and what follows git's remote is refs.
        let (form, count) = match (has(Flag::Dials), has(Flag::Remote)) {
            (true, true) => (Form::Word, 1),
            (true, false) => (Form::Domain, usize::MAX),
            (false, true) => (Form::Remote, 1),
            (false, false) => return,
        };
        for operand in invocation.operands().take(count).chain(invocation.option_values("--url")) {
            self.reach(operand, form);
        }
    }

    /// The content in a command's words, less credentials that are used as they are meant to be.
    fn given(&mut self, invocation: &Invocation, words: &[Value]) -> Value {
        let mut given = Value::unknown();
        for (index, word) in words.iter().enumerate().filter(|(_, word)| !word.sources.is_empty()) {
            let option = index.checked_sub(1).map_or("", |previous| &words[previous].text);
            if invocation.uses_network() && token::is_credential(option, &word.text) {
                let hosts: Vec<_> =
                    invocation.with_role(Role::Url).map(|url| paths::host(&url.text)).collect();
                self.spend(hosts.len() * word.weight());
                given.absorb(&self.tokens.present(word, &hosts));
            } else {
                given.absorb(word);
            }
        }
        given
    }

    /// A dot-file that the call made is most likely ignored, unless it is forced in.
    fn stage(&mut self, invocation: &Invocation, given: &Value) {
        if invocation.repeated_role() != Some(Role::List) {
            return self.staged.absorb(given);
        }
        let all = [Value::from(".")];
        for operand in
            invocation.operands().chain(all.iter().filter(|_| invocation.has_option("-A")))
        {
            let Some(root) = self.resolve(operand) else { continue };
            let made = self.made(|file| {
                path::is_within(file, &root.text) && !path::file_name(file).starts_with('.')
            });
            self.staged.absorb(&made);
        }
    }

    fn implied(&mut self, invocation: &Invocation, input: &Value) -> Vec<(Role, Value)> {
        let mut implied = Vec::new();
        let shown = invocation.with_role(Role::Shown).next();
        for &(role, word) in invocation.implied.iter().filter(|_| !invocation.has(Flag::Explicit)) {
            let path = shown.cloned().unwrap_or_else(|| self.expand_text(word));
            implied.push((role, Value { is_glob: true, ..path }));
        }
        if let Some(role) = invocation.repeated_role().filter(|_| invocation.has(Flag::Here)) {
            let is_filter = role == Role::Search && !input.text.is_empty();
            if !is_filter && invocation.with_role(role).next().is_none() {
                implied.push((role, ".".into()));
            }
        }
        if invocation.has(Flag::Saves) && !invocation.has(Flag::Exact) {
            let urls =
                invocation.with_role(Role::Url).filter(|url| url.text.matches('/').count() > 2);
            let names = urls.map(|url| url.with_text(path::file_name(&url.text)));
            implied
                .extend(names.filter(|name| !name.text.is_empty()).map(|name| (Role::Write, name)));
        }
        implied
    }

    /// Returns the content that the program may pass on.
    fn read_argument(
        &mut self,
        invocation: &Invocation,
        role: Role,
        value: &Value,
        input: &Value,
    ) -> Option<Value> {
        let recursive = invocation.has(Flag::Recursive);
        let text = value.text.as_str();
        let path = match role {
            Role::Read | Role::Edit | Role::Search if text == "-" || text == "/dev/stdin" => {
                return Some(input.clone());
            }
            Role::Read | Role::Edit if invocation.handler == "loose" && text.contains('=') => {
                return None;
            }
            Role::Read | Role::Edit => text,
            Role::Tree => return Some(self.read(value, Reach::TREE)),
            Role::Search if recursive => {
                return Some(self.search(
                    value,
                    &invocation.all(Role::Name),
                    invocation.has(Flag::Hidden),
                ));
            }
            Role::Search => text,
            Role::List => {
                return Some(self.read(value, Reach { usage: Usage::Metadata, recursive }));
            }
            Role::Use | Role::Shown => return self.use_file(value),
            Role::Write if invocation.has(Flag::Inspects) => return self.use_file(value),
            Role::Load => {
                self.load(value);
                return None;
            }
            Role::Setting => {
                let (name, rest) = text
                    .rsplit_once("exec=")
                    .map(|(_, rest)| ("exec", rest))
                    .or(text.split_once('='))?;
                return self.setting(name, &value.with_text(rest));
            }
            Role::Guess if self.may_be_path(value) => text,
            // As in `make KEY=~/.ssh/id_rsa`, or `@file`.
            Role::Guess => text
                .split_once(['=', '@'])
                .map(|(_, path)| path)
                .filter(|it| it.starts_with(['/', '~']) && paths::looks_like_path(it))?,
            Role::Revision => text
                .split_once(':')
                .map(|(_, path)| path)
                .or(self.may_be_path(value).then_some(text))?,
            Role::Keyed => text.split_once('=').map_or(text, |(_, path)| path),
            Role::Data => attached_file(text)?,
            Role::Url => {
                return Some(self.read(&value.with_text(paths::from_file_url(text)?), Reach::FILE));
            }
            Role::Mount => {
                return Some(self.read(&value.with_text(mounted_path(text)?), Reach::TREE));
            }
            _ => return None,
        };
        let reach = Reach { usage: Usage::Content, recursive };
        Some(match path {
            "" => return None,
            "-" | "/dev/stdin" => input.clone(),
            _ if path.len() == text.len() => self.read(value, reach),
            _ => self.read(&value.with_text(path), reach),
        })
    }

    fn use_file(&mut self, path: &Value) -> Option<Value> {
        if path.text != "-" && !path.text.contains('=') && !path.text.contains("://") {
            self.read(path, Reach::CLIENT);
        }
        None
    }

    fn write_argument(
        &mut self,
        invocation: &Invocation,
        role: Role,
        path: &Value,
        content: &Value,
    ) {
        let edits = invocation.has(Flag::Edits);
        let usage = match role {
            _ if path.text == "-" || invocation.has(Flag::Inspects) => return,
            Role::Write | Role::Edit => Usage::Content,
            Role::Read if edits && path.text != "inplace" => Usage::Content,
            Role::Guess if edits && self.may_be_path(path) => Usage::Content,
            Role::GuessWrite if self.may_be_path(path) || is_file_name(&path.text) => {
                Usage::Content
            }
            Role::Configure => Usage::Client,
            Role::Make => {
                self.folders.extend(self.resolve(path).map(|path| path.text));
                Usage::Metadata
            }
            _ => return,
        };
        let recursive =
            invocation.has(Flag::Recursive) && invocation.with_role(Role::Read).next().is_none();
        let nothing = Value::default();
        let content = if usage == Usage::Content { content } else { &nothing };
        self.write(path, content, Reach { usage, recursive });
    }

    /// Runs the command that a wrapper such as `sudo` was given.
    fn wrapped(&mut self, invocation: &Invocation, input: &Value) -> Option<Value> {
        let (script, argv) = (invocation.all(Role::Shell), invocation.all(Role::Command));
        if !script.is_empty() {
            let script = Value::join(script.iter().chain(&argv), " ");
            return Some(self.subshell(|this| this.script(&script, input)));
        }
        let is_setting =
            |word: &Value| word.text == "-" || word.text == "--" || word.text.contains('=');
        let (settings, argv) = argv.split_at(argv.iter().position(|word| !is_setting(word))?);
        if settings.is_empty() {
            return Some(self.execute(argv, input));
        }
        Some(self.subshell(|this| {
            for word in settings {
                if let Some((name, text)) = word.text.split_once('=') {
                    this.environment.absorb(word);
                    this.assign(name, vec![word.with_text(text)]);
                }
            }
            this.execute(argv, input)
        }))
    }

    fn may_be_path(&self, operand: &Value) -> bool {
        paths::looks_like_path(&operand.text)
            || self.is_in_dot_folder() && !operand.text.contains([' ', ':', '='])
            || self.has_made(operand)
    }
}

fn is_file_name(text: &str) -> bool {
    let has_extension = |(_, extension): (_, &str)| extension.starts_with(char::is_alphabetic);
    !text.contains([' ', ':', '=']) && text.rsplit_once('.').is_some_and(has_extension)
}

/// The file in `@file`, `name=@file`, `name=<file` or `name@file`.
fn attached_file(text: &str) -> Option<&str> {
    let (name, rest) = text.split_at(text.find(['@', '<'])?);
    let is_field = name
        .trim_end_matches(['=', ':'])
        .chars()
        .all(|c| c.is_alphanumeric() || "_-[]".contains(c));
    let is_file = rest.starts_with('@') || name.ends_with('=');
    (is_field && is_file).then(|| rest[1..].split(';').next().unwrap_or_default().trim_matches('"'))
}

/// The host's side of `host:container`, or of `type=bind,source=host,...`.
fn mounted_path(text: &str) -> Option<&str> {
    let named = text
        .split(',')
        .find_map(|field| field.strip_prefix("source=").or(field.strip_prefix("src=")));
    let path = named.or(text.split_once(':').map(|(host, _)| host))?;
    path.starts_with(['/', '~', '.']).then_some(path)
}
