//! Programs that run code from an argument, a file or their input.

use super::{Flag, Invocation, Role};
use crate::{
    analyzer::{Analyzer, Reach},
    paths,
    syntax::Grammar,
    value::{MAX_WORDS, UNKNOWN, Value},
};

impl Analyzer<'_> {
    pub(super) fn interpreter(&mut self, invocation: &Invocation, input: &Value) -> Value {
        let language = invocation.handler;
        if let Some(output) = self.wrapped(invocation, input) {
            return output;
        }
        let mut arguments = invocation.all(Role::Argument);
        let inline = invocation.all(Role::Code);
        let script = invocation.with_role(Role::Script).next();
        let nothing = Value::default();
        let (code, input) = match script.filter(|it| it.text != "-" && it.text != "/dev/stdin") {
            _ if !inline.is_empty() => {
                // The word after `sh -c CODE` is `$0`.
                if language == "shell" && !arguments.is_empty() {
                    self.assign("0", vec![arguments.remove(0)]);
                }
                (Value::join(&inline, "\n"), input)
            }
            // What a script prints is not the script.
            Some(file) => (Value { sources: Vec::new(), ..self.read(file, Reach::FILE) }, input),
            None if language == "loose" && invocation.has(Flag::Shifted) => {
                (Value::default(), input)
            }
            None => (input.clone(), &nothing),
        };

        let is_opaque = code.text.trim().chars().all(|c| c == UNKNOWN);
        self.analysis.concealed |=
            code.concealed || is_opaque && script.is_none() && !code.text.is_empty();
        // awk takes no program from its input.
        if invocation.repeated_role() != Some(Role::Read) {
            self.note_running(&code);
        }
        let mut given = Value::unknown();
        if is_opaque && script.is_some() {
            given = self.imitate_unknown(&arguments);
        }
        // The table's other roles: files that `perl -n` filters, or `--env-file`.
        let mut output = self.ordinary(invocation, &arguments, input).blurred();
        if is_opaque {
            output.absorb(&given);
            return output;
        }
        if language == "loose" {
            return self.loose(&code, &output);
        }
        output.text.clear();
        let mut printed = self.run_as(language, &code, &arguments, input);
        printed.absorb(&output);
        printed
    }

    /// Notes that the current command runs `code`, if that is a download and nothing more.
    pub fn note_running(&mut self, code: &Value) {
        let is_download = code.is_fetched && code.text.trim().chars().all(|c| c == UNKNOWN);
        if let Some(command) = self.current_command() {
            command.runs_download |= is_download;
        }
    }

    /// Runs a file that the call has made, by its `#!` line.
    pub(super) fn run_file(
        &mut self,
        content: &Value,
        arguments: &[Value],
        input: &Value,
    ) -> Value {
        let first =
            content.text.lines().next().filter(|line| line.starts_with("#!")).unwrap_or("sh");
        let languages = [("python", "python"), ("node", "javascript"), ("sh", "shell")];
        let language = languages.iter().find(|(name, _)| first.contains(name));
        self.note_running(content);
        if !content.is_known() && !first.starts_with("#!") && content.text.len() < 8 {
            return self.imitate_unknown(arguments);
        }
        let code = Value { sources: Vec::new(), ..content.clone() };
        match language {
            Some((_, language)) => self.run_as(language, &code, arguments, input),
            None => self.loose(&code, input),
        }
    }

    /// What `tmux send-keys` types is a command if it is entered. It may as well be prose.
    pub(super) fn send_keys(&mut self, invocation: &Invocation) -> Value {
        let is_enter = |key: &&Value| matches!(&*key.text, "Enter" | "C-m");
        let typed = Value::join(invocation.operands().take_while(|key| !is_enter(key)), "");
        if !invocation.operands().any(|key| is_enter(&key))
            || typed.text.starts_with(char::is_uppercase)
        {
            return Value::default();
        }
        self.subshell(|this| this.script(&typed, &Value::default()));
        Value::default()
    }

    /// The commands of an editor or a file transfer client, from its arguments and its input.
    pub(super) fn own_commands(&mut self, invocation: &Invocation, input: &Value) -> Value {
        let script = Value::join(invocation.with_role(Role::Code).chain([input]), "\n");
        for line in script.text.split(['\n', ';', '|']).take(MAX_WORDS) {
            let mut words = line
                .trim_start_matches([':', ' '])
                .split(' ')
                .filter(|it| !it.is_empty() && *it != ">>" && !it.starts_with('-'));
            let (Some(verb), Some(operand)) = (words.next(), words.next()) else { continue };
            let path = Value { is_glob: true, ..script.with_text(operand) };
            match verb.trim_end_matches('!') {
                "put" | "mput" => {
                    let content = self.read(&path, Reach::TREE);
                    self.send(&content);
                }
                "r" | "e" if paths::looks_like_path(operand) => drop(self.read(&path, Reach::FILE)),
                "w" | "W" | "wq" | "write" | "saveas" if paths::looks_like_path(operand) => {
                    self.write(&path, &Value::default(), Reach::FILE)
                }
                _ => {}
            }
        }
        Value::unknown()
    }

    /// Follows a setting that holds a command or names a file, such as `ProxyCommand` or `PAGER`.
    pub fn setting(&mut self, name: &str, value: &Value) -> Option<Value> {
        let name = name.to_ascii_lowercase();
        let runs = ["command", "pager", "editor", "fsmonitor", "external", "exec"];
        let script = value
            .text
            .strip_prefix('!')
            .or(runs.iter().any(|it| name.ends_with(it)).then_some(&value.text));
        if let Some(script) = script.filter(|_| name != "remotecommand") {
            return Some(
                self.subshell(|this| this.script(&value.with_text(script), &Value::default())),
            );
        }
        match name.as_str() {
            "post_file" | "body_file" => Some(self.read(value, Reach::FILE)),
            "identityfile" => self.use_file(value),
            _ => None,
        }
    }

    fn run_as(
        &mut self,
        language: &str,
        code: &Value,
        arguments: &[Value],
        input: &Value,
    ) -> Value {
        self.subshell(|this| match language {
            "python" => this.code(Grammar::Python, code, arguments, input),
            "javascript" => this.code(Grammar::JavaScript, code, arguments, input),
            _ => {
                this.scope.arguments = arguments.into();
                this.script(code, input)
            }
        })
    }
}
