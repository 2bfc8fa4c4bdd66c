//! JSON that is safe to print, so that `tail` and `grep` on a store cannot act on a terminal.

use std::{borrow::Cow, fmt::Write, sync::LazyLock};

use regex::{Captures, Regex};
use serde::Serialize;

/// Returns `value` as one line of JSON. Whatever [`replace_hazards`] finds is a `\u` escape, so a
/// parser still gets the exact text.
pub fn json(value: &impl Serialize) -> serde_json::Result<String> {
    let line = serde_json::to_string(value)?;
    let escaped = replace_hazards(&line, |hazard, out| {
        hazard.encode_utf16().for_each(|unit| _ = write!(out, "\\u{unit:04x}"));
    });
    Ok(match escaped {
        Cow::Owned(escaped) => escaped,
        Cow::Borrowed(_) => line,
    })
}

/// Has `replace` write a stand-in for each control, invisible or text-reordering character.
pub fn replace_hazards(text: &str, replace: impl Fn(&str, &mut String)) -> Cow<'_, str> {
    static HAZARD: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?x)
            [\u{E0020}-\u{E007E}]+
            | [\p{Other}\p{Separator}\p{Default_Ignorable_Code_Point}\u{2800}--\x20]
            # No script stacks this many marks, and they would paint over nearby lines.
            | \p{Mark}{5,}";
        Regex::new(pattern).expect("the pattern is valid")
    });
    // With no early exit, this compiles to vector instructions.
    if text.bytes().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~')) {
        return Cow::Borrowed(text);
    }
    HAZARD.replace_all(text, |found: &Captures<'_>| {
        let mut out = String::new();
        replace(&found[0], &mut out);
        out
    })
}
