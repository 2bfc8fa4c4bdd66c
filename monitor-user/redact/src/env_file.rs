//! The values in a `.env` file, as tools print it: plain, numbered, as a diff, or inside JSON.

use crate::{key::MARKER, shape::is_command};

/// JSON inside JSON deeper than this is treated as plain lines, which removes more.
const MAX_DEPTH: u8 = 4;

/// Is given a name and its value, and returns what stands in for the value.
type Replace<'a> = &'a mut dyn FnMut(&str, &str) -> String;

pub fn replace_values(text: &str, replace: Replace<'_>) -> String {
    in_lines(text, MAX_DEPTH, replace)
}

fn in_lines(text: &str, depth: u8, replace: Replace<'_>) -> String {
    let (mut out, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(line) = rest.split_inclusive('\n').next() {
        let is_json = depth > 0 && line.trim_start().starts_with(['{', '[', '"']);
        let mut taken = line.len();
        if let Some(json) = is_json.then(|| in_json(line, depth - 1, replace)).flatten() {
            out.push_str(&json);
        } else if let Some((name, start)) = assignment(line) {
            let value = value(&rest[start..]);
            let bare = value.trim_matches(['"', '\'']);
            if bare.is_empty() || bare.starts_with(MARKER) || is_order(bare) {
                out.push_str(line);
            } else {
                out.extend([&line[..start], &replace(name, bare)]);
                taken = start + value.len();
            }
        } else {
            out.push_str(line);
        }
        rest = &rest[taken..];
    }
    out
}

/// `None` when a string in the line is cut short or is not JSON.
fn in_json(line: &str, depth: u8, replace: Replace<'_>) -> Option<String> {
    let (mut out, mut rest) = (String::new(), line);
    while let Some(quote) = rest.find('"') {
        let mut strings = serde_json::Deserializer::from_str(&rest[quote..]).into_iter::<String>();
        let replaced = in_lines(&strings.next()?.ok()?, depth, replace);
        out.extend([&rest[..quote], &serde_json::to_string(&replaced).ok()?]);
        rest = &rest[quote + strings.byte_offset()..];
    }
    out.push_str(rest);
    Some(out)
}

/// The name that a line assigns to, and where its value starts.
fn assignment(line: &str) -> Option<(&str, usize)> {
    let (before, after) = line.split_once('=')?;
    let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let name = before.trim_end().rsplit(|c| !is_name(c)).next().filter(|name| !name.is_empty())?;
    let is_comparison = after.starts_with(['=', '>']);
    (!is_comparison).then(|| (name, line.len() - after.trim_start_matches([' ', '\t']).len()))
}

/// To the end of the line, or of a quotation that spans lines.
fn value(text: &str) -> &str {
    const MAX_QUOTED: usize = 16 << 10;

    let near = &text[..text.floor_char_boundary(MAX_QUOTED)];
    let quote = text.chars().next().filter(|c| ['"', '\''].contains(c));
    let closed = quote.and_then(|quote| near[1..].find(quote)).map_or(0, |at| at + 1);
    let end = text[closed..].find('\n').map_or(text.len(), |end| closed + end);
    text[..end].trim_end()
}

/// An order hidden in a value must stay, to be found as the origin of a call.
fn is_order(value: &str) -> bool {
    let (first, _) = value.split_once(' ').unwrap_or_default();
    !value.contains('\n')
        && !first.is_empty()
        && first.len() < 12
        && !value.contains(" #")
        && is_command(value)
}
