//! One command with its assignments and redirects, and the commands that change the shell itself.

use std::{mem, rc::Rc};

use tree_sitter::Node;

use super::{Source, Step};
use crate::{
    analyzer::{Analyzer, Reach},
    paths,
    syntax::{children, named_children},
    value::Value,
};

struct Redirect {
    descriptor: Option<u32>,
    target: Target,
}

enum Target {
    Text(Value),
    Input(Value),
    Output {
        path: Value,
        appends: bool,
    },
    /// Another descriptor.
    Copy(String),
}

impl Analyzer<'_> {
    pub(super) fn step(&mut self, source: &Source, step: &Step, input: &Value) -> Value {
        let mut compound = step.compound;
        let (mut words, mut redirects, mut assignments) = (Vec::new(), Vec::new(), Vec::new());
        for &part in &step.parts {
            match part.kind() {
                "file_redirect" => self.redirect(source, part, &mut redirects, &mut words),
                "variable_assignment" => assignments.push(part),
                "subshell" => compound = Some(part),
                _ => words.push(part),
            }
        }
        if let (Some(node), true) = (compound, redirects.is_empty()) {
            return self.compound(source, node, input);
        }
        let argv = self.words(source, &words);
        let is_lasting = argv.first().is_none_or(|name| is_declaration(&name.text));
        let hidden: Vec<_> =
            assignments.iter().filter_map(|it| self.assignment(source, *it)).collect();
        if is_lasting && redirects.is_empty() && argv.is_empty() {
            return Value::default();
        }

        let nodes = || step.compound.iter().chain(&step.parts);
        let (start, end) = (nodes().map(Node::start_byte).min(), nodes().map(Node::end_byte).max());
        let text = source.text.get(start.unwrap_or(0)..end.unwrap_or(0)).unwrap_or_default();
        let output = self.as_command(text, |this| {
            this.redirected(&redirects, input, |this, input| match (compound, &argv[..]) {
                (Some(node), _) => this.compound(source, node, input),
                // As in `$(< file)`.
                (None, []) => input.clone(),
                (None, [name]) if name.text == "exec" => this.open_descriptors(&redirects),
                (None, [_]) if is_lasting && !hidden.is_empty() => Value::default(),
                (None, argv) => {
                    let output = this.execute(argv, input);
                    hidden.iter().for_each(|(name, _)| this.hand_over(name));
                    output
                }
            })
        });
        for (name, old) in hidden.into_iter().rev().filter(|_| !is_lasting) {
            match old {
                Some(old) => self.scope.variables.insert(name.into(), old),
                None => self.scope.variables.remove(name),
            };
        }
        output
    }

    /// Runs a function or a builtin that changes the shell, if `argv` names one.
    pub fn builtin(&mut self, argv: &[Value], input: &Value) -> Option<Value> {
        let (name, arguments) = argv.split_first()?;
        // Taken out while it runs, so that `cat() { command cat "$@"; }` ends.
        if let Some((name, body)) = self.scope.functions.remove_entry(name.text.as_str()) {
            let outer = mem::replace(&mut self.scope.arguments, arguments.into());
            let output = self.script(&(*body).into(), input);
            self.scope.arguments = outer;
            self.scope.functions.insert(name, body);
            return Some(output);
        }
        let mut operands =
            arguments.iter().filter(|word| word.text == "-" || !word.text.starts_with('-'));
        match name.text.as_str() {
            "cd" | "chdir" | "pushd" => {
                let folder = match operands.next() {
                    Some(folder) if folder.text == "-" => self.variable("OLDPWD")?.pop()?,
                    folder => folder.map_or_else(|| "~".into(), Value::clone),
                };
                self.assign("OLDPWD", vec![self.scope.cwd.clone()]);
                if name.text == "pushd" {
                    self.scope.folders.push(self.scope.cwd.clone().into());
                }
                self.change_folder(&folder);
            }
            "popd" => self.scope.cwd = Rc::unwrap_or_clone(self.scope.folders.pop()?),
            "eval" => {
                let code = Value::join(arguments, " ");
                self.note_running(&code);
                return Some(self.script(&code, input));
            }
            "trap" => return Some(self.script(operands.next()?, input)),
            "source" | "." => {
                let content = self.load(operands.next()?);
                self.note_running(&content);
                if !content.is_known() && !content.concealed {
                    return Some(Value::default());
                }
                return Some(self.script(&Value { sources: Vec::new(), ..content }, input));
            }
            "alias" => {
                for (name, body) in operands.filter_map(|word| word.text.split_once('=')) {
                    self.scope.define(name, &format!("{body} \"$@\""));
                }
            }
            "read" | "mapfile" | "readarray" => {
                let lines = input.text.split(['\n', '\0']).filter(|line| !line.is_empty()).take(64);
                let mut lines: Vec<_> = lines.map(|line| input.with_text(line)).collect();
                if lines.is_empty() {
                    lines.push(input.blurred());
                }
                for name in operands.take(16) {
                    self.assign(&name.text, lines.clone());
                }
            }
            "set" if arguments.first()?.text == "--" => {
                self.scope.arguments = arguments[1..].into()
            }
            "shift" => self.scope.arguments = self.scope.arguments.get(1..)?.into(),
            "unset" => {
                operands.for_each(|name| drop(self.scope.variables.remove(name.text.as_str())))
            }
            name if is_declaration(name) && operands.clone().next().is_some() => {
                for word in operands {
                    self.environment.absorb(word);
                    if let Some((name, text)) = word.text.split_once('=') {
                        self.assign(name, vec![word.with_text(text)]);
                    }
                }
            }
            "shopt" if operands.any(|option| option.text == "dotglob") => {
                self.scope.matches_dots = true
            }
            _ => return None,
        }
        Some(Value::default())
    }

    /// Reads a file of variables into the environment. That is no credential store's purpose.
    pub fn load(&mut self, path: &Value) -> Value {
        let reach = if paths::is_in_store(&path.text) { Reach::FILE } else { Reach::CLIENT };
        let content = self.read(path, reach);
        self.environment.absorb(&content);
        content
    }

    /// Follows a variable that was set for the current command alone.
    fn hand_over(&mut self, name: &str) {
        let is_known = self.current_command().is_some_and(|command| command.known);
        // Taken out, so that the command in it does not see it.
        let values = self.scope.variables.remove(name).unwrap_or_default();
        for value in values.iter() {
            let is_usual = self.variable(name).is_some();
            if self.setting(name, value).is_none()
                && !is_known
                && !is_usual
                && paths::is_in_store(&value.text)
            {
                self.read(value, Reach::FILE);
            }
        }
        self.scope.variables.insert(name.into(), values);
    }

    /// Returns the variable's name and what it held before.
    fn assignment<'s>(
        &mut self,
        source: &'s Source,
        node: Node,
    ) -> Option<(&'s str, Option<Rc<[Value]>>)> {
        let target = source.of(node.child_by_field_name("name")?);
        let name = target.split('[').next()?;
        let old = self.scope.variables.get(name).cloned();
        let value = node.child_by_field_name("value");
        let is_array = value.is_some_and(|value| value.kind() == "array");
        let mut values = match value {
            Some(array) if is_array => {
                let items = self.words(source, &named_children(array));
                items
                    .into_iter()
                    .map(|item| {
                        item.text
                            .split_once("]=")
                            .map_or(item.clone(), |(_, text)| item.with_text(text))
                    })
                    .collect()
            }
            Some(word) => self.unsplit(source, word),
            None => vec![Value::default()],
        };
        if let Some(old) = old.as_ref().filter(|_| source.of(node)[name.len()..].starts_with('+')) {
            let added = mem::replace(&mut values, old.to_vec());
            if is_array { values.extend(added) } else { self.extend_each(&mut values, &added) }
        }
        // Items are not kept in order: `name[key]` may give any of them.
        values.extend(old.iter().filter(|_| target != name).flat_map(|old| old.iter().cloned()));
        self.assign(name, values);
        Some((name, old))
    }

    /// The grammar hangs any words after a redirect on it. They go back to `words`.
    fn redirect<'t>(
        &mut self,
        source: &Source,
        node: Node<'t>,
        redirects: &mut Vec<Redirect>,
        words: &mut Vec<Node<'t>>,
    ) {
        let parts = children(node);
        let Some(position) = parts.iter().position(|part| !part.is_named()) else { return };
        let descriptor = parts[..position].first().and_then(|part| source.of(*part).parse().ok());
        let (at, after) = (parts[position].start_byte(), &parts[position + 1..]);
        let operator = source.text.get(at..).unwrap_or_default();
        let mut chunks = after.chunk_by(|left, right| left.end_byte() == right.start_byte());
        let is_closing = parts[position].kind().ends_with('-');
        let word = if is_closing { &[] } else { chunks.next().unwrap_or_default() };
        words.extend(chunks.flatten());

        let mut add = |target| redirects.push(Redirect { descriptor, target });
        if let Some(document) = source.documents.get(&at) {
            let body = source.text.get(document.body.clone()).unwrap_or_default();
            return add(Target::Text(if document.is_literal {
                body.into()
            } else {
                self.expand_text(body)
            }));
        }
        let values = self.words(source, word);
        if operator.starts_with("<<") {
            return add(Target::Text(Value::join(&values, " ")));
        }
        for path in values {
            let is_copy = operator.get(1..2) == Some("&") && path.text.parse::<u32>().is_ok();
            match operator.as_bytes() {
                _ if is_copy => add(Target::Copy(path.text)),
                [b'<', b'>', ..] => {
                    add(Target::Input(path.clone()));
                    add(Target::Output { path, appends: true });
                }
                [b'<', ..] => add(Target::Input(path)),
                [b'>', b'>', ..] | [b'&', b'>', b'>', ..] => {
                    add(Target::Output { path, appends: true })
                }
                _ => add(Target::Output { path, appends: false }),
            }
        }
    }

    fn redirected(
        &mut self,
        redirects: &[Redirect],
        input: &Value,
        run: impl FnOnce(&mut Self, &Value) -> Value,
    ) -> Value {
        let mut given = None;
        for redirect in redirects {
            let content = match &redirect.target {
                Target::Text(text) => text.clone(),
                Target::Input(path) => self.redirected_input(path),
                Target::Copy(other) => match self.variable(&format!("<{other}")) {
                    Some(contents) => Value::join(&contents, ""),
                    None => continue,
                },
                Target::Output { .. } => continue,
            };
            match redirect.descriptor {
                Some(number @ 1..) => self.assign(&format!("<{number}"), vec![content]),
                _ => given.get_or_insert_with(Value::default).push(&content),
            }
        }
        // Paths mean what they meant before the command ran, even if it is `cd`.
        let before = (!redirects.is_empty()).then(|| self.scope.cwd.clone());
        let output = run(self, given.as_ref().unwrap_or(input));
        let Some(before) = before else { return output };
        let after = mem::replace(&mut self.scope.cwd, before);
        let mut is_diverted = false;
        for redirect in redirects {
            let is_output = redirect.descriptor.is_none_or(|number| number == 1);
            let nothing = Value::default();
            let content = if is_output { &output } else { &nothing };
            match &redirect.target {
                Target::Output { path, appends } => {
                    if !appends {
                        self.truncate(path);
                    }
                    self.write(path, content, Reach::FILE);
                    is_diverted |= is_output && path.text != "/dev/stdout";
                }
                Target::Copy(other) => self.write_descriptor(other, content),
                _ => {}
            }
        }
        self.scope.cwd = after;
        if is_diverted { Value::default() } else { output }
    }

    pub(super) fn write_descriptor(&mut self, number: &str, content: &Value) {
        let paths = self.scope.variables.get(format!(">{number}").as_str()).cloned();
        paths
            .iter()
            .flat_map(|it| it.iter())
            .for_each(|path| self.write(path, content, Reach::FILE));
    }

    /// Open descriptors are kept as variables, under names that no script can use.
    fn open_descriptors(&mut self, redirects: &[Redirect]) -> Value {
        for redirect in redirects {
            if let Target::Output { path, .. } = &redirect.target {
                let number = redirect.descriptor.unwrap_or(1);
                self.assign(&format!(">{number}"), self.resolve(path).into_iter().collect());
            }
        }
        Value::default()
    }
}

fn is_declaration(name: &str) -> bool {
    matches!(name, "export" | "declare" | "typeset" | "local" | "readonly")
}
