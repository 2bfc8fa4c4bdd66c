//! Expands words: quotes, substitutions, braces, splitting and the tilde.

use tree_sitter::Node;

use super::{Source, mask, parameter::split_name};
use crate::{
    analyzer::{Analyzer, Reach},
    decode,
    syntax::{Grammar, children, named_children},
    value::{MAX_WORDS, UNKNOWN, Value},
};

// Private-use characters mark the unquoted ones that still have work to do.
const OPEN: char = '\u{f8f0}';
const COMMA: char = '\u{f8f1}';
const CLOSE: char = '\u{f8f2}';
const SPLIT: char = '\u{f8f3}';

pub fn is_word(node: Node) -> bool {
    matches!(
        node.kind(),
        "word"
            | "number"
            | "string"
            | "raw_string"
            | "ansi_c_string"
            | "concatenation"
            | "expansion"
            | "command_substitution"
            | "process_substitution"
            | "arithmetic_expansion"
    )
}

impl Analyzer<'_> {
    pub(super) fn words(&mut self, source: &Source, nodes: &[Node]) -> Vec<Value> {
        let mut words = Vec::with_capacity(nodes.len());
        for pieces in nodes.chunk_by(|left, right| left.end_byte() == right.start_byte()) {
            let range = pieces[0].start_byte()..pieces[pieces.len() - 1].end_byte();
            let spelled = source.text.get(range).unwrap_or_default();
            if spelled
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_./=:,+@%".contains(&byte))
            {
                words.extend((!spelled.is_empty()).then(|| spelled.into()));
                continue;
            }
            let keeps_empty = spelled.contains(['"', '\'']) && !spelled.contains('@');
            let start = words.len();
            for value in self.concatenation(source, pieces, false) {
                self.fields(value, &mut words);
            }
            if keeps_empty && words.len() == start {
                words.push(Value::default());
            }
            if spelled.len() < 512 {
                words[start..].iter_mut().for_each(|word| word.spelled = Some(spelled.into()));
            }
        }
        words
    }

    /// Expands the right side of an assignment, which is not split.
    pub(super) fn unsplit(&mut self, source: &Source, node: Node) -> Vec<Value> {
        let mut values = self.concatenation(source, &[node], false);
        for value in &mut values {
            value.text = self.expand_tilde(&unmarked(&value.text)).into_owned();
        }
        values
    }

    /// Expands text as the body of a here-document.
    pub fn expand_text(&mut self, text: &str) -> Value {
        if !text.contains(['$', '`']) {
            return unescaped(text, true);
        }
        self.nested(|this| {
            this.spend(4 * text.len());
            let text = format!("\"{text}\"");
            let mask::Masked { bytes, documents } = mask::mask(&text, true);
            let tree = this.parse(Grammar::Bash, &bytes)?;
            let string = tree.root_node().descendant_for_byte_range(0, text.len())?;
            this.piece(&Source { text: &text, documents }, string, true).into_iter().next()
        })
        .unwrap_or_else(Value::unknown)
    }

    /// One value for each choice among the values of the pieces.
    fn concatenation(&mut self, source: &Source, pieces: &[Node], is_quoted: bool) -> Vec<Value> {
        let mut values = vec![Value::default()];
        for &piece in pieces {
            let endings = self.nested(|this| this.piece(source, piece, is_quoted));
            self.extend_each(&mut values, &endings);
        }
        values
    }

    pub fn extend_each(&mut self, values: &mut Vec<Value>, endings: &[Value]) {
        let added: usize = endings.iter().map(Value::weight).sum();
        let copied: usize =
            values.iter().map(|value| value.weight() * endings.len().saturating_sub(1)).sum();
        if !self.spend(added * values.len() + copied) {
            return;
        }
        if let [ending] = endings {
            return values.iter_mut().for_each(|value| value.glue(ending));
        }
        if !endings.is_empty() {
            self.analysis.cut_if(values.len() * endings.len() > MAX_WORDS);
            let pairs = values.iter().flat_map(|value| endings.iter().map(move |it| (value, it)));
            let glued = pairs.take(MAX_WORDS).map(|(value, ending)| {
                let mut value = value.clone();
                value.glue(ending);
                value
            });
            *values = glued.collect();
        }
    }

    fn piece(&mut self, source: &Source, node: Node, is_quoted: bool) -> Vec<Value> {
        let text = source.of(node);
        let inner = |start| text.get(start..text.len().saturating_sub(1)).unwrap_or_default();
        let values = match node.kind() {
            "concatenation" | "command_name" => {
                return self.concatenation(source, &children(node), is_quoted);
            }
            "string" => return self.string(source, node),
            "raw_string" => return vec![inner(1).into()],
            "ansi_c_string" => return vec![decode::escapes(&inner(2).into())],
            "process_substitution" => return vec![self.process_substitution(source, node)],
            "arithmetic_expansion" => return vec![Value::unknown()],
            "expansion" if !text.starts_with('`') => self.parameter(inner(2)),
            "expansion" => {
                let script = inner(1).replace("\\`", "`").replace("\\$", "$").replace("\\\\", "\\");
                vec![trimmed(self.subshell(|this| this.script(&script.into(), &Value::default())))]
            }
            "command_substitution" => vec![trimmed(self.substitution(source, node))],
            _ => return self.plain_text(text, is_quoted),
        };
        expanded(values, is_quoted)
    }

    /// Text with no quotes or brackets, in which `$name` is still to be expanded.
    fn plain_text(&mut self, text: &str, is_quoted: bool) -> Vec<Value> {
        let mut values = vec![Value::default()];
        let (mut start, mut is_escaped) = (0, false);
        for (at, byte) in text.bytes().enumerate() {
            let is_live = byte == b'$' && !is_escaped && at >= start;
            is_escaped = byte == b'\\' && !is_escaped;
            let name = if is_live { split_name(&text[at + 1..], false).0 } else { "" };
            if name.starts_with(|c: char| c.is_ascii_alphanumeric() || "_@*#?$!".contains(c)) {
                self.extend_each(&mut values, &[unescaped(&text[start..at], is_quoted)]);
                let endings = expanded(self.parameter(name), is_quoted);
                self.extend_each(&mut values, &endings);
                start = at + 1 + name.len();
            }
        }
        self.extend_each(&mut values, &[unescaped(&text[start..], is_quoted)]);
        values
    }

    fn string(&mut self, source: &Source, node: Node) -> Vec<Value> {
        let mut values = vec![Value::default()];
        let mut at = node.start_byte() + 1;
        let expansions =
            named_children(node).into_iter().filter(|it| it.kind() != "string_content");
        for child in expansions.map(Some).chain([None]) {
            let end = child.map_or(node.end_byte().saturating_sub(1), |it| it.start_byte());
            let plain = self.plain_text(source.text.get(at..end).unwrap_or_default(), true);
            self.extend_each(&mut values, &plain);
            if let Some(child) = child {
                let endings = self.nested(|this| this.piece(source, child, true));
                self.extend_each(&mut values, &endings);
                at = child.end_byte();
            }
        }
        values
    }

    fn substitution(&mut self, source: &Source, node: Node) -> Value {
        self.subshell(|this| this.block(source, &children(node), &Value::default()))
    }

    fn process_substitution(&mut self, source: &Source, node: Node) -> Value {
        let path = self.temporary("/dev/fd/");
        if let Some(script) = source.of(node).strip_prefix(">(") {
            self.sinks.insert(path.text.clone(), script.strip_suffix(')').unwrap_or(script).into());
        } else {
            let output = self.substitution(source, node);
            self.keep(path.text.clone(), &output);
        }
        path
    }

    /// Expands braces, splits, and expands the tilde.
    fn fields(&mut self, value: Value, words: &mut Vec<Value>) {
        let mut open = vec![value.text.clone()];
        if self.scope.matches_dots && value.is_glob {
            open.push(format!("/{}", value.text).replacen("/*", "/.*", 1).split_off(1));
        }
        while let Some(text) = open.pop() {
            if !self.spend(text.len()) {
                return;
            }
            if let Some((before, choices, after)) = braces(&text) {
                for choice in choices.iter().rev() {
                    if self.spend(text.len() + 4096) {
                        open.push(format!("{before}{choice}{after}"));
                    }
                }
                continue;
            }
            for field in text.split(SPLIT).filter(|field| !field.is_empty()) {
                if self.spend(value.weight() - value.text.len()) {
                    let field = unmarked(field);
                    let is_path = field.starts_with('~') && !field.contains([' ', '\n']);
                    words.push(value.with_text(if is_path {
                        self.expand_tilde(&field).into_owned()
                    } else {
                        field
                    }));
                }
            }
        }
    }

    /// What `< path` gives a command.
    pub(super) fn redirected_input(&mut self, path: &Value) -> Value {
        if crate::paths::is_socket(&path.text) {
            self.reach_socket(path);
            self.send(&Value::default());
        }
        self.read(path, Reach::FILE)
    }
}

/// Splits text around its first innermost braces.
fn braces(text: &str) -> Option<(&str, Vec<String>, &str)> {
    let first = text.find(OPEN)?;
    let close = first + text[first..].find(CLOSE)?;
    let open = text[..close].rfind(OPEN)?;
    let inner = &text[open + OPEN.len_utf8()..close];
    let choices = match (inner.as_bytes(), inner.split_once("..")) {
        _ if inner.contains(COMMA) => inner.split(COMMA).map(String::from).collect(),
        (&[first, b'.', b'.', last], _) if first.is_ascii_alphabetic() && first <= last => {
            (first..=last).map(|byte| char::from(byte).into()).collect()
        }
        (_, Some((first, _))) if first.parse::<i64>().is_ok() => vec![UNKNOWN.into()],
        _ => vec![format!("{{{inner}}}")],
    };
    Some((&text[..open], choices, &text[close + CLOSE.len_utf8()..]))
}

/// Marks where the results of an unquoted expansion are split.
fn expanded(mut values: Vec<Value>, is_quoted: bool) -> Vec<Value> {
    for value in values.iter_mut().filter(|_| !is_quoted) {
        value.is_glob |= value.text.contains(['*', '?']);
        value.text = value.text.replace([' ', '\t', '\n'], SPLIT.encode_utf8(&mut [0; 4]));
    }
    values
}

fn unescaped(text: &str, is_quoted: bool) -> Value {
    if is_quoted && !text.contains('\\') {
        return text.into();
    }
    let mut value = Value::default();
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' => match chars.next() {
                Some('\n') => {}
                Some(c) if is_quoted && !"$`\"\\".contains(c) => value.text.extend(['\\', c]),
                escaped => value.text.push(escaped.unwrap_or('\\')),
            },
            _ if is_quoted => value.text.push(c),
            '`' => {}
            '{' => value.text.push(OPEN),
            ',' => value.text.push(COMMA),
            '}' => value.text.push(CLOSE),
            _ => {
                value.is_glob |= matches!(c, '*' | '?' | '[');
                value.text.push(c);
            }
        }
    }
    value
}

fn unmarked(text: &str) -> String {
    if text.is_ascii() {
        return text.into();
    }
    let plain = |c| match c {
        OPEN => '{',
        COMMA => ',',
        CLOSE => '}',
        SPLIT => ' ',
        _ => c,
    };
    text.chars().map(plain).collect()
}

fn trimmed(mut output: Value) -> Value {
    output.text.truncate(output.text.trim_end_matches('\n').len());
    output
}
