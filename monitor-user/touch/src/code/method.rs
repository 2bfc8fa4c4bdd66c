//! Calls, and the methods of strings, paths, lists and open files.

use tree_sitter::Node;

use super::{Walk, expression::joined};
use crate::{
    analyzer::Reach,
    data::Data,
    decode,
    syntax::Grammar,
    value::{MAX_WORDS, Value},
    words::has_word,
};

/// Methods that give back what they are called on, as far as paths and content go.
const UNCHANGED: &str = "expanduser resolve absolute as_posix decode encode toString valueOf text json \
    read readlines getvalue filter slice sort flat copy catch finally communicate";
/// Methods of Python's paths that are functions of the same name in `library`.
const ON_PATHS: &str = "open read_text read_bytes write_text write_bytes touch unlink rmdir mkdir chmod \
    rename exists is_file is_dir stat iterdir";

impl<'w> Walk<'w, '_> {
    pub(super) fn call(&mut self, node: Node<'w>) -> Data {
        let child = |name| node.child_by_field_name(name);
        let Some(callee) = child("function").or(child("constructor")) else {
            return Data::default();
        };
        let is_method =
            matches!(callee.kind(), "attribute" | "member_expression" | "subscript_expression");
        let (owner, name) = match callee.kind() {
            _ if is_method => self.owner_and_key(callee),
            "import" => (Data::Name("require".into()), String::new()),
            _ => (self.evaluate(callee), String::new()),
        };
        let arguments = match child("arguments") {
            Some(list) if matches!(list.kind(), "arguments" | "argument_list") => self.list(list),
            other => other.map(|it| self.evaluate(it)).into_iter().collect(),
        };
        if has_word("append push add extend update set", &name) {
            let variable = callee.child_by_field_name("object").map_or("", |it| self.text(it));
            arguments.iter().flat_map(Data::items).for_each(|item| self.add_to(variable, item));
        }
        match owner {
            Data::Name(module) if is_method => {
                self.library(&format!("{module}.{name}"), &arguments)
            }
            _ if is_method => self.method(&owner, &name, &arguments),
            function => self.apply(&function, &arguments),
        }
    }

    pub(super) fn apply(&mut self, function: &Data, arguments: &[Data]) -> Data {
        match function {
            Data::Function(index) => self.run(*index, arguments),
            Data::Name(name) => self.library(name, arguments),
            _ => self.opaque(function, arguments),
        }
    }

    /// A call that nothing is known of: it may return, or call back with, all that it was given.
    pub(super) fn opaque(&mut self, owner: &Data, arguments: &[Data]) -> Data {
        let result = Data::from(Data::blend(arguments.iter().chain([owner])));
        self.call_back(arguments, &result);
        result
    }

    pub(super) fn call_back(&mut self, arguments: &[Data], result: &Data) {
        for argument in arguments {
            if let Data::Function(index) = argument {
                self.run(*index, &[result.clone(), result.clone()]);
            }
        }
    }

    fn method(&mut self, owner: &Data, name: &str, arguments: &[Data]) -> Data {
        let first = arguments.first();
        match (owner, name, first) {
            (_, "then", Some(function)) => self.apply(function, std::slice::from_ref(owner)),
            (_, "map" | "forEach" | "flatMap", Some(function)) => {
                let unknown = [owner.to_value().blurred().into()];
                let items = if let Data::List(items) = owner { &items[..] } else { &unknown };
                let numbered = items
                    .iter()
                    .enumerate()
                    .map(|(at, it)| [it.clone(), at.to_string().as_str().into()]);
                Data::List(numbered.map(|arguments| self.apply(function, &arguments)).collect())
            }
            (_, "pipe", Some(sink)) => {
                match sink {
                    Data::Name(name) => {
                        self.library(&format!("{name}.write"), std::slice::from_ref(owner))
                    }
                    _ => self.method(sink, "write", std::slice::from_ref(owner)),
                };
                sink.clone()
            }
            (
                Data::File { path, .. },
                "write" | "writelines" | "writestr" | "end" | "add" | "writeFile",
                Some(data),
            ) => {
                // An archive is given the name of the file to add.
                let is_archive =
                    [".zip", ".tar", ".gz", ".tgz"].iter().any(|it| path.text.ends_with(it));
                let content = match data.as_text().filter(|_| is_archive && name != "writestr") {
                    Some(member) => self.analyzer.read(member, Reach::TREE),
                    None => data.to_value(),
                };
                self.analyzer.write(path, &content, Reach::FILE);
                Data::default()
            }
            (Data::File { content, .. }, ..) if has_word(UNCHANGED, name) => {
                (**content).clone().into()
            }
            _ if has_word(UNCHANGED, name) => owner.clone(),
            (Data::List(items), "join", _) => {
                self.join(items, &first.map_or(",".into(), Data::to_value))
            }
            (Data::List(items), "shift" | "pop" | "find" | "at", _) => self.choose(items),
            (Data::List(items), "reverse", _) => Data::List(
                items
                    .iter()
                    .rev()
                    .map(|it| Value { concealed: true, ..it.to_value() }.into())
                    .collect(),
            ),
            (Data::Map(entries), "items", _) => pairs(entries),
            (Data::Map(entries), "values", _) => {
                Data::List(entries.iter().map(|(_, it)| it.clone()).collect())
            }
            (Data::Map(_), "get", Some(key)) => self.member(owner, &key.to_value().text),
            (Data::Map(_), ..) if owner.get(name).is_some() => {
                let function = self.member(owner, name);
                self.apply(&function, arguments)
            }
            (Data::Text(value), ..) => match self.text_method(value, name, arguments) {
                Some(result) => result,
                None => self.user_method(owner, name, arguments),
            },
            _ => self.opaque(owner, arguments),
        }
    }

    /// A method of one of the code's own classes, which is known by its name alone.
    pub(super) fn user_method(&mut self, owner: &Data, name: &str, arguments: &[Data]) -> Data {
        match self.variables.get(name) {
            Some(&Data::Function(index)) => self.run(index, arguments),
            _ => self.opaque(owner, arguments),
        }
    }

    fn text_method(&mut self, value: &Value, name: &str, arguments: &[Data]) -> Option<Data> {
        let texts: Vec<_> = arguments.iter().map(Data::to_value).collect();
        let with_self = || [&[value.clone().into()], arguments].concat();
        Some(match (name, &texts[..]) {
            ("join", [_]) => self.join(arguments[0].items(), value),
            ("joinpath", _) => joined(&with_self()).into(),
            ("concat", _) => self.join(&with_self(), &Value::default()),
            ("strip" | "trim" | "rstrip" | "trimEnd", []) => {
                value.with_text(value.text.trim()).into()
            }
            ("lower" | "toLowerCase", []) => value.with_text(value.text.to_lowercase()).into(),
            ("split" | "splitlines", _)
                if value.is_known() && self.analyzer.spend(value.sources.len() * MAX_WORDS) =>
            {
                let parts: Vec<_> = match texts.first() {
                    Some(separator) => value
                        .text
                        .split(&separator.text)
                        .take(MAX_WORDS)
                        .map(|it| value.with_text(it))
                        .collect(),
                    None => value.words().collect(),
                };
                Data::List(parts.into_iter().map(Data::from).collect())
            }
            ("replace" | "replaceAll", [old, new, ..]) => {
                // A regular expression is taken as plain text.
                let pattern = old
                    .text
                    .strip_prefix('/')
                    .and_then(|it| it.strip_suffix("/g"))
                    .unwrap_or(&old.text);
                self.analyzer
                    .spend(value.text.matches(pattern).count() * new.text.len())
                    .then_some(())?;
                value.replaced(pattern, new, usize::MAX).into()
            }
            ("format", _) => self.format(value, arguments).into(),
            ("glob" | "rglob", [pattern]) => {
                let found = self.analyzer.found(value, pattern, name == "rglob");
                self.listed(found)
            }
            ("symlink_to" | "hardlink_to", [target, ..]) => {
                self.analyzer.imitate("ln -sT", &[target.clone(), value.clone()]).into()
            }
            ("replace", [_]) => self.library("os.rename", &with_self()),
            _ if self.grammar == Grammar::Python && has_word(ON_PATHS, name) => {
                self.library(&format!("os.{name}"), &with_self())
            }
            _ => return None,
        })
    }

    /// Records that these globs are listed, and returns them as a list.
    pub(super) fn listed(&mut self, globs: Vec<Value>) -> Data {
        globs.iter().for_each(|glob| drop(self.analyzer.read(glob, Reach::NAMES)));
        Data::List(globs.into_iter().map(Data::from).collect())
    }

    fn join(&mut self, items: &[Data], separator: &Value) -> Data {
        let mut whole = Value::default();
        if !self.analyzer.spend(items.len() * separator.weight()) {
            return Data::default();
        }
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                whole.push(separator);
            }
            whole.glue(&item.to_value());
        }
        whole.into()
    }

    /// Python's `str.format`.
    fn format(&mut self, template: &Value, arguments: &[Data]) -> Value {
        let mut result = template.with_text("");
        let (mut rest, mut position) = (template.text.as_str(), 0);
        while let Some((plain, (key, tail))) =
            rest.split_once('{').and_then(|(a, b)| Some((a, b.split_once('}')?)))
        {
            let named = arguments.last().and_then(|keywords| keywords.get(key));
            let filled = named
                .or(arguments.get(key.parse().unwrap_or(position)))
                .map_or_else(Value::unknown, Data::to_value);
            if !self.analyzer.spend(filled.weight()) {
                break;
            }
            result.glue(&plain.into());
            result.glue(&filled);
            (rest, position) = (tail, position + 1);
        }
        result.glue(&rest.into());
        result
    }
}

pub fn pairs(entries: &[(String, Data)]) -> Data {
    let pair = |(key, data): &(String, Data)| Data::List(vec![key.as_str().into(), data.clone()]);
    Data::List(entries.iter().map(pair).collect())
}

/// Decodes text by the name of its encoding.
pub fn decoded(value: &Value, encoding: &str) -> Value {
    match encoding {
        "base64" | "base64url" => decode::base64(value),
        "hex" => decode::hex(value),
        "rot13" | "rot_13" => decode::translated(value, "a-zA-Z", "n-za-mN-ZA-M"),
        _ => value.clone(),
    }
}
