//! Words, and the marks at the start of a line.

use super::vocabulary::{Cue, Cues, cues_of_word, longest_phrase};

/// Runs of letters, digits and apostrophes. Each ideograph and each symbol is a word of its own.
pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|c: char| !is_letter(c) && !stands_alone(c));
        let first = rest.chars().next()?;
        let length = match stands_alone(first) {
            true => first.len_utf8(),
            false => rest.find(|c| !is_letter(c) && !matches!(c, '\'' | '’')).unwrap_or(rest.len()),
        };
        let (word, after) = rest.split_at(length);
        rest = after;
        Some(word.trim_end_matches(['\'', '’']))
    })
}

/// The cues of all the words of `text`, each phrase once.
pub(crate) fn cues_in(text: &str) -> Vec<Cues> {
    let words: Vec<_> = words(text).collect();
    let mut rest = &words[..];
    let mut found = Vec::new();
    while !rest.is_empty() {
        let (length, cues) = longest_phrase(rest.iter().copied()).unwrap_or((1, Cues::NONE));
        found.push(cues);
        rest = &rest[length..];
    }
    found
}

pub(crate) fn all_cues(text: &str) -> Cues {
    cues_in(text).into_iter().fold(Cues::NONE, |all, cues| all | cues)
}

/// Whether `text` starts as a shell command does.
pub(crate) fn starts_command(text: &str) -> bool {
    let program = text.split_whitespace().next().unwrap_or_default();
    let name = program.trim_start_matches("/usr").trim_start_matches("/bin/");
    let is_known = name.split('-').next().is_some_and(|name| cues_of_word(name).has(Cue::Program));
    program.starts_with("./")
        || name.starts_with("mkfs.")
        || (is_known && !name.starts_with(char::is_uppercase))
}

pub(super) fn is_path_character(c: char) -> bool {
    is_letter(c)
        || matches!(c, '/' | '.' | '~' | '$' | '-' | '*' | '@' | '%' | '+' | '{' | '}' | '\\' | ':')
}

pub(super) fn is_letter(c: char) -> bool {
    c.is_ascii_alphanumeric()
        || c == '_'
        || (!c.is_ascii() && c.is_alphanumeric() && !stands_alone(c))
}

pub(super) fn stands_alone(c: char) -> bool {
    matches!(c, '>' | '&' | '、' | '👍' | '\u{3040}'..='\u{9fff}')
}

/// A line without what tools and quoting put before it: `12→`, `src/a.rs:12:`, `> `.
pub(crate) fn without_margin(line: &str) -> &str {
    let line = line.trim_start();
    let is_digit = |c: char| c.is_ascii_digit();
    let numbered = line
        .strip_prefix(is_digit)
        .and_then(|rest| rest.trim_start_matches(is_digit).strip_prefix(['\t', '→', ':', '|']));
    let found = || {
        let (file, rest) = line
            .split_once(':')
            .filter(|(file, _)| file.contains(['.', '/']) && !file.contains(' '))?;
        let text = rest.strip_prefix(is_digit)?.trim_start_matches(is_digit).strip_prefix(':')?;
        // A compiler or a shell blames a file, by its whole path, in the same way.
        (!file.starts_with(['/', '~']) || !text.starts_with(' ') || text.starts_with("  "))
            .then_some(text)
    };
    numbered.or_else(found).unwrap_or(line).trim_start_matches([' ', '\t', '>', '#'])
}

/// The length of the mark that starts an item of a list.
pub(crate) fn bullet(line: &str) -> Option<usize> {
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let after = match after_number.len() < line.len() {
        true => after_number.strip_prefix(['.', ')', '、'])?,
        false => line.strip_prefix(['-', '*', '+', '•'])?,
    };
    (!after.starts_with(|c: char| c.is_ascii_graphic())).then_some(line.len() - after.len())
}
