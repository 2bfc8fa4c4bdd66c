//! The output of programs that make or transform text.

use whoasked_record::path;

use super::{Flag, Invocation, Role};
use crate::{
    analyzer::{Analyzer, Reach},
    decode,
    value::{MAX_WORDS, Value},
};

impl Analyzer<'_> {
    /// What the program prints, given the content of its files or else its input.
    pub(super) fn output(
        &mut self,
        invocation: &Invocation,
        content: &Value,
        input: &Value,
    ) -> Value {
        if let Some(word) = invocation.prints {
            return self.expand_text(word);
        }
        let decodes = invocation.has(Flag::Decodes);
        let first = invocation.operands().next();
        let each = |change: &dyn Fn(&Value) -> Value| {
            Value::join(&invocation.operands().map(change).collect::<Vec<_>>(), "\n")
        };
        match (invocation.handler, first) {
            ("base64", _) if decodes => decode::base64(content),
            ("base32", _) if decodes => decode::base32(content),
            ("hex", _) if decodes => decode::hex(content),
            ("rev", _) => decode::reversed(content),
            ("tr", Some(from)) => {
                let to = invocation.operands().nth(1).filter(|_| !decodes);
                decode::translated(content, &from.text, to.map_or("", |to| &to.text))
            }
            ("cut", _) => cut(invocation, content).unwrap_or_else(|| content.blurred()),
            ("sed", _) => self.sed(invocation, content),
            ("patch", _) => {
                let strip = invocation.option("-p").and_then(|count| count.text.parse().ok());
                let patch = invocation.with_role(Role::Code).next().unwrap_or(content);
                if !invocation.has(Flag::Inspects) {
                    self.patch(patch, strip);
                }
                Value::unknown()
            }
            ("compress", _) => {
                self.compress(invocation, content);
                content.clone()
            }
            ("unzip", _) => {
                let folder = invocation.option("-d").cloned().unwrap_or_else(|| ".".into());
                for member in
                    invocation.with_role(Role::Argument).filter(|_| !invocation.has(Flag::Passes))
                {
                    self.write(&folder.child(member), &content.blurred(), Reach::FILE);
                }
                content.blurred()
            }
            ("lines", _) => self.own_commands(invocation, input),
            ("mktemp", _) => {
                let template =
                    first.and_then(|it| it.text.split_once("XXX")).map(|(start, _)| start);
                self.temporary(template.filter(|start| start.contains('/')).unwrap_or("/tmp/tmp."))
            }
            ("printenv", Some(name)) => match self.variable(&name.text) {
                Some(values) => Value::join(&values, "\n"),
                None => self.environment.blurred(),
            },
            ("dirname", Some(_)) => each(&|it| it.with_text(folder_of(&it.text))),
            ("basename", Some(it)) => it.with_text(path::file_name(it.text.trim_end_matches('/'))),
            ("realpath", Some(_)) => each(&|it| self.resolve(it).unwrap_or_else(|| it.blurred())),
            ("ls", Some(_)) => each(&|it| if it.is_glob { it.clone() } else { it.blurred() }),
            ("names", _) => each(&Value::clone),
            _ if invocation.has(Flag::Names) => each(&Value::clone),
            _ if invocation.has(Flag::Environment) => {
                let mut all = self.environment.blurred();
                self.scope
                    .variables
                    .values()
                    .flat_map(|it| it.iter())
                    .for_each(|it| all.absorb(it));
                self.spend(self.scope.weight() * (1 + all.sources.len()));
                all
            }
            _ if invocation.has(Flag::Passes) => content.clone(),
            _ if invocation.uses_network() => Value::unknown(),
            _ => content.blurred(),
        }
    }

    pub(super) fn echo(&mut self, words: &[Value]) -> Value {
        let is_option = |word: &&Value| {
            word.text
                .strip_prefix('-')
                .is_some_and(|it| !it.is_empty() && it.chars().all(|c| "neE".contains(c)))
        };
        let (options, words) = words.split_at(words.iter().take_while(is_option).count());
        for pattern in words.iter().filter(|word| word.is_glob && word.text.starts_with('/')) {
            self.read(pattern, Reach::NAMES);
        }
        // Without `-e`, `sh` and `zsh` resolve escapes all the same.
        let mut output = decode::escapes(&Value::join(words, " "));
        if !options.iter().any(|option| option.text.contains('n')) {
            output.text.push('\n');
        }
        output
    }

    pub(super) fn printf(&mut self, words: &[Value]) -> Value {
        let (variable, words) = match words {
            [option, name, rest @ ..] if option.text == "-v" => (Some(name), rest),
            [option, rest @ ..] if option.text == "--" => (None, rest),
            _ => (None, words),
        };
        let Some((format, mut arguments)) = words.split_first() else { return Value::default() };
        let format = decode::escapes(format);
        let mut output = Value::default();
        while self.spend(format.weight()) {
            let before = arguments.len();
            output.glue(&formatted(&format, &mut arguments));
            if arguments.is_empty() || arguments.len() == before {
                break;
            }
        }
        let Some(name) = variable else { return output };
        self.assign(&name.text, vec![output]);
        Value::default()
    }

    /// Follows `r`, `w` and `e` commands, and substitutions of plain text.
    fn sed(&mut self, invocation: &Invocation, content: &Value) -> Value {
        let mut output = content.clone();
        let script = Value::join(invocation.with_role(Role::Code), "\n");
        // Text to insert is on the lines after a backslash.
        let commands = script.text.split("\\\n").next().unwrap_or_default().split(['\n', ';']);
        for command in commands.take(MAX_WORDS) {
            let command =
                command.trim_start_matches(|c: char| c.is_ascii_digit() || " $,{".contains(c));
            let after_address = command.strip_prefix('/').and_then(|rest| rest.split_once('/'));
            let command = after_address.map_or(command, |(_, rest)| rest.trim_start());
            let operand = || script.with_text(command[1..].trim());
            match command.as_bytes() {
                [b'r', b' ', ..] => output.push(&self.read(&operand(), Reach::FILE)),
                [b'w', b' ', ..] => self.write(&operand(), content, Reach::FILE),
                [b'e', b' ', ..] => {
                    output.push(&self.subshell(|this| this.script(&operand(), &Value::default())))
                }
                [b'a' | b'i' | b'c', ..] => break,
                [b's', delimiter, ..] if delimiter.is_ascii_punctuation() => {
                    let parts: Vec<_> = command[2..].split(char::from(*delimiter)).collect();
                    let [old, new, flags] = parts[..] else { continue };
                    if !old.is_empty()
                        && output.text.contains(old)
                        && self.spend(output.text.len() * (1 + new.len()))
                    {
                        let count = if flags.contains('g') { usize::MAX } else { 1 };
                        output = output.replaced(old, &new.into(), count);
                    }
                }
                _ => {}
            }
        }
        if invocation.has(Flag::Edits) { output.blurred() } else { output }
    }
}

/// Fills each `%s` and its like from the front of `arguments`.
pub fn formatted(format: &Value, arguments: &mut &[Value]) -> Value {
    let mut output = format.with_text("");
    let mut rest = format.text.as_str();
    while let Some((plain, specifier)) = rest.split_once('%') {
        output.glue(&plain.into());
        let mut conversion = specifier
            .trim_start_matches(|c: char| c.is_ascii_digit() || "-+.#".contains(c))
            .chars();
        match conversion.next() {
            Some('%') => output.text.push('%'),
            Some('b') => arguments
                .split_off_first()
                .into_iter()
                .for_each(|it| output.glue(&decode::escapes(it))),
            _ => arguments.split_off_first().into_iter().for_each(|it| output.glue(it)),
        }
        rest = conversion.as_str();
    }
    output.glue(&rest.into());
    output
}

pub fn folder_of(path: &str) -> String {
    match path.trim_end_matches('/').rsplit_once('/') {
        Some(("", _)) => "/".into(),
        Some((folder, _)) => folder.into(),
        None if path == "~" => "~/..".into(),
        None if path.ends_with(crate::value::UNKNOWN) => path.into(),
        None => ".".into(),
    }
}

fn cut(invocation: &Invocation, content: &Value) -> Option<Value> {
    let delimiter = &invocation.option("-d")?.text;
    let index = invocation.option("-f")?.text.parse::<usize>().ok()?.checked_sub(1)?;
    let field = content.text.lines().next()?.split(delimiter.as_str()).nth(index)?;
    Some(content.with_text(field))
}
