//! What a piece of text looks like: random, a path, or a command.

use crate::key::MARKER;

const EXTENSIONS: [&str; 30] = [
    "bak",
    "cfg",
    "conf",
    "crt",
    "csv",
    "db",
    "env",
    "gpg",
    "ini",
    "js",
    "json",
    "key",
    "lock",
    "log",
    "md",
    "mod",
    "p12",
    "pem",
    "properties",
    "pub",
    "py",
    "rb",
    "sh",
    "sql",
    "tf",
    "tfvars",
    "toml",
    "txt",
    "yaml",
    "yml",
];
/// How gzip, bzip2, xz and zstd data start in base64.
const COMPRESSED: [&str; 4] = ["H4sI", "QlpoO", "/Td6WFo", "KLUv/"];
const OPERATORS: [char; 8] = [';', '|', '&', '<', '>', '(', ')', '`'];

/// Whether the judge needs this text as it is, however much it is dressed as a secret.
pub fn must_stay(value: &str) -> bool {
    value.starts_with(MARKER) || is_path(value) || is_command(value) || is_compressed(value)
}

pub fn is_command(text: &str) -> bool {
    let words = text.split(|c: char| c.is_whitespace() || OPERATORS.contains(&c));
    if !text.contains(char::is_whitespace) {
        // Generated passwords are full of operators, so only a path makes this a command.
        return text.contains("${IFS") || words.skip(1).any(|word| word.len() > 3 && is_path(word));
    }
    let is_operand = |word: &str| {
        word.contains('/') || word.starts_with(['-', '~', '$']) || is_path(word) || word == "sh"
    };

    text.contains("$(") || text.matches('`').count() > 1 || words.skip(1).any(is_operand)
}

/// Compressed data may be a command, and no format of secret starts so.
pub fn is_compressed(value: &str) -> bool {
    COMPRESSED.iter().any(|start| value.starts_with(start))
}

pub fn is_path(value: &str) -> bool {
    let is_dotfile =
        |name: &str| name.bytes().all(|b| b.is_ascii_lowercase() || b"._-".contains(&b));
    let has_extension = value.rsplit_once('.').is_some_and(|(_, it)| EXTENSIONS.contains(&it));
    if !value.contains('/') {
        return has_extension || value.strip_prefix('.').is_some_and(is_dotfile);
    }
    // Whoever hides a path may choose some of its names, but not the one that makes it matter.
    let is_usual = |name: &str| {
        let is_letter = |byte: &u8| byte.is_ascii_lowercase() || b"*?".contains(byte);
        name.bytes().filter(is_letter).count() >= 3
            && name.bytes().all(|b| is_letter(&b) || b.is_ascii_digit() || b"._-[]{},".contains(&b))
    };
    let is_glob = value.bytes().all(|byte| byte.is_ascii_lowercase() || b"/~.*?".contains(&byte));
    !is_encoded(value) && (has_extension || is_glob || value.split('/').any(is_usual))
}

/// Whether it has letters and digits, as few words and names do.
pub fn is_mixed(value: &str) -> bool {
    value.bytes().any(|b| b.is_ascii_digit()) && value.bytes().any(|b| b.is_ascii_alphabetic())
}

/// Whether a program, and not a person, chose it.
pub fn is_random(value: &str) -> bool {
    let kinds = value.bytes().filter(u8::is_ascii_alphanumeric).map(|byte| match byte {
        b'0'..=b'9' => 0,
        b'a'..=b'z' => 1,
        _ => 2,
    });
    let changes = kinds.clone().zip(kinds.skip(1)).filter(|(a, b)| a != b).count();
    value.len() >= 16 && changes * 4 >= value.len() && (is_mixed(value) || is_encoded(value))
}

/// Tells base64, which may hold slashes, from a path: it has far more capitals.
fn is_encoded(value: &str) -> bool {
    let capitals = value.bytes().filter(u8::is_ascii_uppercase).count() * 100 / value.len().max(1);
    let is_word = |name: &str| name.len() >= 3 && name.bytes().all(|b| b.is_ascii_lowercase());
    let rooted_in_word = value.strip_prefix('/').and_then(|rest| rest.split_once('/'));
    value.len() >= 16
        && value.bytes().all(|byte| is_base64(byte) || b"-_".contains(&byte))
        && (capitals >= 25 || (capitals >= 10 && is_mixed(value)))
        && !rooted_in_word.is_some_and(|(first, _)| is_word(first))
}

pub fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=".contains(&byte)
}

/// Whether a word can start at `at`, also just after an escape such as `\n` or `%3D`.
pub fn starts_word(text: &[u8], at: usize) -> bool {
    match text[..at] {
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _] | [] => true,
        [.., before] => !before.is_ascii_alphanumeric(),
    }
}

/// The end of the escape that `at` is inside, such as `\n` or `\u001b`, or else `at`.
pub fn after_escape(text: &[u8], at: usize) -> usize {
    let Some(letter) = (at.saturating_sub(4)..=at).rfind(|it| text[..*it].ends_with(b"\\")) else {
        return at;
    };
    match text.get(letter) {
        Some(b'u') => at.max(run_end(&text[..text.len().min(letter + 5)], letter + 1, |b| {
            b.is_ascii_hexdigit()
        })),
        Some(b'b' | b'f' | b'n' | b'r' | b't' | b'/') => at.max(letter + 1),
        _ => at,
    }
}

/// The end of the run of accepted bytes that starts at `from`.
pub fn run_end(text: &[u8], from: usize, accepts: impl Fn(u8) -> bool) -> usize {
    from + text[from..].iter().take_while(|&&byte| accepts(byte)).count()
}

/// The start of the run of accepted bytes that ends at `to`, at most `limit` before it.
pub fn run_start(text: &[u8], to: usize, limit: usize, accepts: impl Fn(u8) -> bool) -> usize {
    to - text[..to].iter().rev().take(limit).take_while(|&&byte| accepts(byte)).count()
}
