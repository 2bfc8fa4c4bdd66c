//! Finds the secrets in a text. Literals pick the few places that are worth a closer look.

use std::{ops::Range, sync::LazyLock};

use aho_corasick::{AhoCorasick, Input};

use crate::{
    assignment::Assignments,
    payload::Payload,
    shape::{self, is_base64, must_stay, run_end},
    vendor,
};

#[derive(Clone, Copy)]
enum Cue {
    /// Part of a name that may be a secret's.
    Name,
    Url,
    KeyBlock,
    /// A flag that takes a password only in these programs.
    Flag(&'static [&'static str]),
}

/// The search compares the first three bytes, so each literal starts where those are rare.
const CUES: [(Cue, &[&str]); 7] = [
    (Cue::Name, &["ssw", "ssW", "SSW", "phrase", "PHRASE", "_pass", "-pass", "_PASS"]),
    (Cue::Name, &["pwd", "Pwd", "PWD", "oken", "OKEN", "cret", "CRET", "key", "Key", "KEY"]),
    (Cue::Name, &["uth", "UTH", "edential", "EDENTIAL", "okie", "rer ", "ig=", "gnature="]),
    (Cue::Url, &["://"]),
    (Cue::KeyBlock, &["PRIVATE KEY"]),
    (Cue::Flag(&["curl "]), &[" -u ", " --user "]),
    (Cue::Flag(&["mysql", "mariadb", "sshpass", " login "]), &[" -p"]),
];

/// In no order, and they may overlap.
pub fn find(text: &str) -> Vec<Range<usize>> {
    static SEARCH: LazyLock<(AhoCorasick, Vec<Cue>)> = LazyLock::new(|| {
        let cues =
            CUES.iter().flat_map(|(cue, literals)| literals.iter().map(|text| (*cue, *text)));
        (vendor::literals(cues.clone().map(|(_, text)| text)), cues.map(|(cue, _)| cue).collect())
    });

    let (search, cues) = &*SEARCH;
    let mut secrets = vendor::find(text);
    let assignments = Assignments::new(text);
    let mut from = 0;
    while let Some(found) = search.find(Input::new(text).range(from..)) {
        let reached = match cues[found.pattern()] {
            Cue::Name => assignments.at_name(found.start(), &mut secrets),
            Cue::Url => url(text, found.end(), &mut secrets),
            Cue::KeyBlock => key_block(text, found.end(), &mut secrets),
            Cue::Flag(programs) => assignments.at_flag(found.range(), programs, &mut secrets),
        };
        from = reached.max(found.start() + 1);
    }
    secrets
}

/// `scheme://user:password@host`, or a token in the user's place.
fn url(text: &str, start: usize, secrets: &mut Vec<Range<usize>>) -> usize {
    let accepts = |byte: u8| !byte.is_ascii_whitespace() && !b"/\\\"'`;|<>".contains(&byte);
    let authority = &text[start..run_end(text.as_bytes(), start, accepts)];
    let Some((user, _)) = authority.rsplit_once('@') else { return start };
    let (name, password) = user.split_once(':').unwrap_or((user, ""));
    if shape::is_random(name) && !must_stay(name) {
        secrets.push(start..start + name.len());
    }
    if !password.is_empty() && !password.starts_with(['$', '{']) && !must_stay(password) {
        secrets.push(start + name.len() + 1..start + user.len());
    }
    start + user.len()
}

/// The base64 after a private key's first line, however its lines are broken, numbered or quoted,
/// and also when it is cut short. Anything else that stands there stays.
fn key_block(text: &str, label_end: usize, secrets: &mut Vec<Range<usize>>) -> usize {
    /// Room for the headers of an encrypted key.
    const MAX_BETWEEN_LINES: usize = 160;
    const MAX_LINE_NUMBER: usize = 16;
    const END: &[u8] = b"-----END";

    let bytes = text.as_bytes();
    let label = &bytes[label_end.saturating_sub(40)..label_end];
    let begins = memchr::memmem::rfind(label, b"BEGIN ");
    if begins <= memchr::memmem::rfind(label, b"END ") {
        return label_end;
    }
    let (mut at, mut reached) = (label_end, label_end);
    while at < bytes.len() && at - reached < MAX_BETWEEN_LINES && !bytes[at..].starts_with(END) {
        if !is_base64(bytes[at]) {
            at += match bytes[at..] {
                [b'\\', b'u', ..] => 6,
                [b'\\', letter, ..] if is_base64(letter) => 2,
                _ => 1,
            };
            continue;
        }
        let line = at..run_end(bytes, at, is_base64);
        at = line.end;
        let continues = reached > label_end && after_break(bytes, reached) == line.start;
        let next = &bytes[at..bytes.len().min(at + MAX_LINE_NUMBER + END.len())];
        let is_last =
            reached > label_end && line.len() >= 4 && memchr::memmem::find(next, END).is_some();
        let base64 = &text[line.clone()];
        if shape::is_compressed(base64) {
            return at;
        }
        let is_words = Payload::decode_text(base64).is_some();
        let is_key = if line.len() < 20 { is_last } else { !shape::is_path(base64) };
        if !is_key || is_words && line.len() > 8 {
            continue;
        }
        match secrets.last_mut() {
            Some(key) if continues => key.end = at,
            _ => secrets.push(line),
        }
        reached = at;
    }
    reached
}

/// Passes white space, and line breaks that are escaped to any depth.
fn after_break(text: &[u8], mut at: usize) -> usize {
    loop {
        let escaped = run_end(text, at, |byte| byte == b'\\');
        match text.get(escaped) {
            Some(b'n' | b'r') if escaped > at => at = escaped + 1,
            Some(byte) if byte.is_ascii_whitespace() => at = escaped + 1,
            _ => return at,
        }
    }
}
