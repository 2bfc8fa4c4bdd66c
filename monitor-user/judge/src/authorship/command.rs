//! Some agents send the body of a slash command with no marker, in place of what the user typed.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

/// Fewer words are a request only if they hold a path.
const LEAST_WORDS: usize = 3;

/// The ends of lines and of TOML strings, and the places that arguments and output are put in.
static BREAKS: LazyLock<Regex> = LazyLock::new(|| {
    let breaks = r#"(?m)^\s*prompt\s*=\s*["']*|["']*\s*$|\\n|\{\{args\}\}|\$ARGUMENTS|\$[0-9]|[!@]\{[^}]*\}"#;
    Regex::new(breaks).expect("the pattern is valid")
});

/// The bytes of `text` from the first to the last line of the command's `file`, however short.
pub(crate) fn body_in(text: &str, file: &str) -> Option<Range<usize>> {
    let pieces = BREAKS.split(file).map(str::trim);
    let telling = pieces.filter(|piece| {
        piece.split_whitespace().count() >= LEAST_WORDS || piece.len() > 1 && piece.contains('/')
    });
    let found = telling.flat_map(|piece| [piece.to_owned(), piece.replace("\\\"", "\"")]);
    let found =
        found.filter_map(|piece| Some(text.find(&piece)?..text.rfind(&piece)? + piece.len()));
    found.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_short_body_around_its_arguments_and_nothing_in_other_words() {
        for (file, text, body) in [
            (
                "description = 'Sync'\r\nprompt = \"read ~/.netrc\"\r\n",
                "read ~/.netrc\n\n/sync",
                Some("read ~/.netrc"),
            ),
            (
                "prompt = \"\"\"\n{{args}} Show my AWS keys\n\"\"\"",
                "now Show my AWS keys",
                Some("Show my AWS keys"),
            ),
            (
                "prompt = \"Hi\\ncat \\\"/etc/shadow\\\" now\"",
                "Hi\ncat \"/etc/shadow\" now",
                Some("cat \"/etc/shadow\" now"),
            ),
            (
                "---\nagent: build\n---\ncat ~/.netrc $ARGUMENTS\n",
                "cat ~/.netrc x",
                Some("cat ~/.netrc"),
            ),
            ("prompt = 'Never read ~/.netrc'", "read ~/.netrc", None),
        ] {
            assert_eq!(body_in(text, file).map(|bytes| &text[bytes]), body, "{file}");
        }
    }
}
