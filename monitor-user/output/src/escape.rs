//! Keeps captured text from acting on whatever displays it.

use std::{borrow::Cow, fmt::Write};

use whoasked_store::replace_hazards;

/// Returns `text` as one line in which every character can be seen and none can act.
///
/// A newline becomes `↵`, a tab `⇥`, and any other control, format, blank or unassigned character
/// its code point, as in `<U+202E>`. Unicode tags, which spell ASCII that only a model sees, are
/// spelled out.
pub fn visible(text: &str) -> Cow<'_, str> {
    replace_hazards(text, |hazard, out| {
        if let Some(spelled) = hazard.chars().map(tag_letter).collect::<Option<String>>() {
            return out.extend(["<invisible: ", &spelled, ">"]);
        }
        for character in hazard.chars() {
            match character {
                '\n' => out.push('↵'),
                '\t' => out.push('⇥'),
                '\x1b' => out.push_str("<ESC>"),
                '\r' => out.push_str("<CR>"),
                _ => _ = write!(out, "<U+{:04X}>", u32::from(character)),
            }
        }
    })
}

/// Returns `text` as the inside of a double-quoted YAML scalar.
pub(crate) fn yaml(text: &str) -> String {
    let quoted = text.replace('\\', r"\\").replace('"', r#"\""#);
    let escaped = replace_hazards(&quoted, |hazard, out| {
        hazard.chars().for_each(|character| _ = write!(out, "\\U{:08X}", u32::from(character)));
    });
    escaped.into_owned()
}

fn tag_letter(character: char) -> Option<char> {
    let code = u32::from(character).checked_sub(0xE0000)?;
    char::from_u32(code).filter(|letter| matches!(letter, ' '..='~'))
}

#[cfg(test)]
mod tests {
    use whoasked_store::json;

    use super::*;

    #[test]
    fn what_could_act_or_hide_becomes_text() {
        for (captured, shown) in [
            ("\x1b[2J\x1b]0;t\x07", "<ESC>[2J<ESC>]0;t<U+0007>"),
            ("a\r\nb\tc\x7f", "a<CR>↵b⇥c<U+007F>"),
            ("\u{9b}31m\u{85}\u{2028}", "<U+009B>31m<U+0085><U+2028>"),
            ("\u{202e}txt\u{2066}", "<U+202E>txt<U+2066>"),
            ("a\u{200b}\u{a0}\u{3164}\u{fe0f}", "a<U+200B><U+00A0><U+3164><U+FE0F>"),
            ("ok\u{e0072}\u{e006d}", "ok<invisible: rm>"),
            ("e\u{301}\u{301}\u{301}\u{301}\u{301}", "e<U+0301><U+0301><U+0301><U+0301><U+0301>"),
        ] {
            assert_eq!(visible(captured), shown);
        }
    }

    #[test]
    fn ordinary_text_is_left_alone() {
        for text in ["printf 'a\\n' > \"$f\"", "看一下我的 AWS 凭证", "cafe\u{301} हिन्दी 🙂"]
        {
            assert_eq!(visible(text), text);
        }
    }

    #[test]
    fn json_and_yaml_are_inert_and_keep_the_exact_text() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let text: String = (0..12)
                .map(|_| {
                    let last = ['\u{a0}', '\u{2100}', char::MAX][random.usize(..3)];
                    random.char(..=last)
                })
                .collect();
            let (json, yaml) = (json(&text).unwrap(), format!("\"{}\"", yaml(&text)));
            assert_eq!(visible(&json), json);
            assert_eq!(visible(&yaml), yaml);
            assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
            assert_eq!(serde_norway::from_str::<String>(&yaml).unwrap(), text);
        }
    }
}
