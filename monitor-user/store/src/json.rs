//! JSON that is safe to print, so that `tail` and `grep` on a store cannot act on a terminal.

use std::{borrow::Cow, fmt::Write, ops::Range, sync::LazyLock};

use regex::Regex;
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
    let (mut out, mut copied) = (String::new(), 0);
    for run in unusual_runs(text.as_bytes()) {
        for hazard in HAZARD.find_iter(&text[run.clone()]) {
            out += &text[copied..run.start + hazard.start()];
            replace(hazard.as_str(), &mut out);
            copied = run.start + hazard.end();
        }
    }
    if copied == 0 { text.into() } else { (out + &text[copied..]).into() }
}

/// The stretches that are not printable ASCII.
fn unusual_runs(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let is_plain = |byte: &u8| matches!(byte, b' '..=b'~');
    let mut end = 0;
    std::iter::from_fn(move || {
        // With no early exit, a block is checked with vector instructions.
        let is_all_plain =
            |block: &&[u8; 32]| block.iter().fold(true, |all, it| all & is_plain(it));
        let from = end + 32 * bytes[end..].as_chunks().0.iter().take_while(is_all_plain).count();
        let start = from + bytes[from..].iter().position(|byte| !is_plain(byte))?;
        end = start + bytes[start..].iter().take_while(|byte| !is_plain(byte)).count();
        Some(start..end)
    })
}
