//! The words in names of tools, arguments and functions.

use crate::tool::Verb;

/// Words in the names of other tools, and in the names of library functions.
const VERBS: &[(Verb, &str)] = &[
    (Verb::Move, "move rename mv"),
    (Verb::Copy, "copy cp duplicate"),
    (Verb::Upload, "upload attach send share post publish"),
    (
        Verb::Write,
        "write create edit update append delete remove rm save put insert replace patch modify chmod mkdir touch overwrite download export set dump to",
    ),
    (Verb::List, "list ls stat info exists tree glob find metadata diagnostics"),
    (Verb::Search, "grep search"),
    (Verb::Read, "read get view open cat show load fetch connect"),
];

/// What the first verb in a name such as `readTextFile` says that it does.
pub fn verb_of(name: &str) -> Option<Verb> {
    let verb = |word: &String| VERBS.iter().find(|(_, list)| has_word(list, word));
    words(name).iter().find_map(verb).map(|(verb, _)| *verb)
}

/// Whether `word` is in a list that spaces separate.
pub fn has_word(list: &str, word: &str) -> bool {
    list.as_bytes().split(|byte| *byte == b' ').any(|member| member == word.as_bytes())
}

/// The words of a name in snake, kebab or camel case, in lower case.
pub fn words(name: &str) -> Vec<String> {
    let mut words = Vec::<String>::new();
    let mut previous = '_';
    for c in name.chars().take(256) {
        let starts_word =
            !previous.is_alphanumeric() || c.is_uppercase() && previous.is_lowercase();
        match words.last_mut() {
            _ if !c.is_alphanumeric() => {}
            Some(word) if !starts_word => word.push(c.to_ascii_lowercase()),
            _ => words.push(c.to_ascii_lowercase().into()),
        }
        previous = c;
    }
    words
}
