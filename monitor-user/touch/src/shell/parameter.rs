//! Expands `${name}` and its operators.

use glob::Pattern;

use crate::{
    analyzer::Analyzer,
    value::{UNKNOWN, Value},
};

/// Patterns are matched only against values as short as a path.
const MAX_MATCHED: usize = 256;

impl Analyzer<'_> {
    /// Takes what is between the braces.
    pub(super) fn parameter(&mut self, text: &str) -> Vec<Value> {
        let indirect = text.strip_prefix('!').filter(|name| !name.is_empty());
        let (name, mut operation) = split_name(indirect.unwrap_or(text), true);
        let mut values = self.variable(name);
        if indirect.is_some() {
            values = values.and_then(|names| self.variable(&names.first()?.text));
        }
        if let Some((index, rest)) = operation.strip_prefix('[').and_then(|it| it.split_once(']')) {
            operation = rest;
            if let Ok(index) = index.parse::<usize>() {
                values = values
                    .and_then(|items| Some(vec![items.get(index).or(items.first())?.clone()]));
            }
        }
        if !self.spend(values.iter().flatten().map(Value::weight).sum()) {
            return Vec::new();
        }
        let test = operation.strip_prefix(':').unwrap_or(operation);
        let is_set = values.iter().flatten().any(|value| !value.text.is_empty());
        let values = values.unwrap_or_else(|| vec![Value::unknown()]);
        match test.chars().next() {
            None => values,
            Some('-' | '=' | '?') if is_set => values,
            Some('?') => values,
            Some(operator @ ('-' | '=' | '+')) => {
                let value = self.operand(&test[1..]);
                if operator == '=' {
                    self.assign(name, vec![value.clone()]);
                }
                // An unknown variable with an empty default is still unknown.
                if value.text.is_empty() { values } else { vec![value] }
            }
            Some(_) if name == "#" => vec![Value::unknown()],
            Some(_) if name == "@" => {
                let skipped = test.parse::<usize>().map_or(0, |first| first.saturating_sub(1));
                values.into_iter().skip(skipped).collect()
            }
            Some(_) => values.iter().map(|value| self.operate(value, operation)).collect(),
        }
    }

    fn operand(&mut self, text: &str) -> Value {
        let bare =
            ['"', '\''].iter().find_map(|&quote| text.strip_prefix(quote)?.strip_suffix(quote));
        let value = self.expand_text(bare.unwrap_or(text));
        value.with_text(self.expand_tilde(&value.text))
    }

    fn operate(&mut self, value: &Value, operation: &str) -> Value {
        let text = value.text.as_str();
        let argument = operation.trim_start_matches(['#', '%', '/', ':']);
        let doubled = |operator: &str| operation.strip_prefix(operator).unwrap_or(argument);
        if text.len() > MAX_MATCHED || !self.spend(text.len() * (text.len() + operation.len())) {
            return value.blurred();
        }
        match operation.as_bytes() {
            [b'#', b'#', ..] => self.strip(value, doubled("##"), false, true),
            [b'#', ..] => self.strip(value, doubled("#"), false, false),
            [b'%', b'%', ..] => self.strip(value, doubled("%%"), true, true),
            [b'%', ..] => self.strip(value, doubled("%"), true, false),
            [b'/', ..] => {
                let escaped = argument.replace("\\/", "\0");
                let (old, new) = escaped.split_once('/').unwrap_or((&escaped, ""));
                let old = self.operand(&old.replace('\0', "/").replace("\\~", "~"));
                let new = self.operand(&new.replace('\0', "/"));
                let count = if operation.starts_with("//") { MAX_MATCHED } else { 1 };
                if old.text.is_empty()
                    || old.text.contains(['*', '['])
                    || !self.spend(count * new.text.len())
                {
                    return value.blurred();
                }
                value.replaced(&old.text, &new, count)
            }
            [b':', ..] if value.is_known() => {
                substring(text, argument).map_or_else(|| value.blurred(), |it| value.with_text(it))
            }
            [b'^', b'^'] | [b'@', b'U'] => value.with_text(text.to_uppercase()),
            [b',', b','] | [b'@', b'L'] => value.with_text(text.to_lowercase()),
            _ => value.blurred(),
        }
    }

    fn strip(&mut self, value: &Value, pattern: &str, from_end: bool, longest: bool) -> Value {
        let text = value.text.as_str();
        let pattern = self.operand(pattern).text.replace(UNKNOWN, "*");
        let Ok(pattern) = Pattern::new(&pattern) else { return value.blurred() };
        let mut cuts: Vec<_> = text.char_indices().map(|(at, _)| at).chain([text.len()]).collect();
        if from_end != longest {
            cuts.reverse();
        }
        let halves = cuts.into_iter().map(|at| text.split_at(at));
        let mut halves =
            halves.map(|(head, tail)| if from_end { (tail, head) } else { (head, tail) });
        value.with_text(halves.find(|(cut, _)| pattern.matches(cut)).map_or(text, |(_, kept)| kept))
    }
}

/// Splits a parameter's name from what follows it.
pub fn split_name(text: &str, is_braced: bool) -> (&str, &str) {
    let length = match text.chars().next() {
        Some(c) if c.is_ascii_alphabetic() || c == '_' || is_braced && c.is_ascii_digit() => {
            text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len())
        }
        first => first.map_or(0, char::len_utf8),
    };
    text.split_at(length)
}

/// Takes `offset` or `offset:length`.
fn substring<'t>(text: &'t str, bounds: &str) -> Option<&'t str> {
    let position = |number: &str, within: &str| match number.trim().parse::<isize>().ok()? {
        back @ ..0 => within.len().checked_add_signed(back),
        forward => Some(within.len().min(forward.unsigned_abs())),
    };
    let (offset, length) = bounds.split_once(':').map_or((bounds, None), |(a, b)| (a, Some(b)));
    let rest = text.get(position(offset, text)?..)?;
    length.map_or(Some(rest), |length| rest.get(..position(length, rest)?))
}
