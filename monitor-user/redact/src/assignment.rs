//! Values that a name gives away: `TOKEN=…`, `"password": "…"`, `--secret …`, `Authorization: …`.
//!
//! The text may be shell inside JSON inside JavaScript. A value never includes a quote or a
//! backslash, so replacing it leaves each of those layers whole.

use std::{cell::OnceCell, collections::HashSet, ops::Range};

use crate::shape::{is_mixed, is_random, must_stay, run_end, run_start};

/// How surely a name's value is a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Name {
    Possible,
    Cookie,
    Token,
    Password,
}

/// How names end, in lower case and without separators.
const ENDINGS: [(Name, &[&str]); 5] = [
    (Name::Password, &["password", "passwd", "passphrase", "pwd"]),
    (Name::Token, &["secret", "token", "apikey", "accesskey", "secretkey", "privatekey"]),
    (Name::Token, &["accountkey", "credential", "credentials", "authorization", "bearer"]),
    (Name::Cookie, &["cookie"]),
    (Name::Possible, &["key", "keydata", "auth", "sig", "signature"]),
];
/// Words that make a value suspect wherever they stand in its name.
const INSIDE: [&str; 4] = ["password", "secret", "token", "apikey"];
const SCHEMES: [&str; 7] =
    ["bearer ", "basic ", "token ", "apikey ", "bot ", "negotiate ", "ssws "];
/// What source code and manuals put where a password would be.
const PLACEHOLDERS: [&str; 22] = [
    "any",
    "bool",
    "boolean",
    "bytes",
    "empty",
    "false",
    "include",
    "nil",
    "none",
    "null",
    "omit",
    "optional",
    "password",
    "read",
    "required",
    "same-origin",
    "str",
    "string",
    "text",
    "true",
    "undefined",
    "write",
];
const MAX_NAME: usize = 64;

/// How a value is tied to its name.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Tie {
    /// As a program is given it: `NAME=value`, `--flag value`, a line of a settings file.
    Setting,
    /// As in source code or a sentence, where the value may be a variable or a word.
    Loose,
    /// Only white space.
    Beside,
}

pub struct Assignments<'a> {
    text: &'a str,
    /// The variables that the text expands as a part of a path.
    in_paths: OnceCell<HashSet<&'a str>>,
}

struct Value {
    range: Range<usize>,
    is_quoted: bool,
}

pub fn names_a_secret(name: &str) -> bool {
    classify(name).is_some()
}

impl<'a> Assignments<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, in_paths: OnceCell::new() }
    }

    /// Looks at the name around `at`. Returns where the search should go on.
    pub fn at_name(&self, at: usize, secrets: &mut Vec<Range<usize>>) -> usize {
        let bytes = self.text.as_bytes();
        let mut range = run_start(bytes, at, MAX_NAME, is_name)..run_end(bytes, at, is_name);
        if range.start < at && range.start > 0 && bytes[range.start - 1] == b'\\' {
            range.start += 1;
        }
        let name = &self.text[range.clone()];
        let Some((tie, start)) = self.tie(range.clone()) else { return range.end };
        let Some(kind) = classify(name) else { return range.end };
        if kind == Name::Cookie {
            return self.cookies(start, secrets);
        }

        let (mut tie, mut value) = (tie, self.value(start));
        let rest = &bytes[value.range.start..];
        let is_scheme = |it: &&&str| starts_with_any_case(rest, it);
        if let Some(scheme) = SCHEMES.iter().find(is_scheme).filter(|_| tie != Tie::Beside) {
            (tie, value) = (Tie::Setting, self.value(value.range.start + scheme.len()));
        } else if name.eq_ignore_ascii_case("bearer") {
            tie = Tie::Loose;
        }
        // A word in the place of a number would not be JSON.
        let is_number = bytes[range.end] == b'"'
            && !value.is_quoted
            && self.text[value.range.clone()].parse::<f64>().is_ok();
        if !is_number && self.is_secret(kind, tie, &value) && !self.builds_path(name, &value) {
            secrets.push(value.range.clone());
            return value.range.end;
        }
        // A value that stays is searched too, but only so much of it that this is not quadratic.
        if value.is_quoted { range.end } else { range.end.max(value.range.end.saturating_sub(128)) }
    }

    /// Looks at what follows a flag, if one of `programs` stands shortly before it.
    pub fn at_flag(
        &self,
        flag: Range<usize>,
        programs: &[&str],
        secrets: &mut Vec<Range<usize>>,
    ) -> usize {
        let bytes = self.text.as_bytes();
        let command =
            &bytes[run_start(bytes, flag.start, 200, |b| !b"\n;|&".contains(&b))..flag.end];
        let is_run = |name: &&&str| memchr::memmem::find(command, name.as_bytes()).is_some();
        let Some(program) = programs.iter().find(is_run) else { return flag.start };
        let start = run_end(bytes, flag.end, |byte| byte == b' ');
        // For MySQL, a word apart from `-p` is the database.
        if start > flag.end && program.starts_with('m') {
            return flag.end;
        }
        let mut value = self.value(start);
        if *program == "curl " {
            let user = self.text[value.range.clone()].find(':').map(|colon| colon + 1);
            value.range.start += user.unwrap_or(value.range.len());
        }
        if self.is_secret(Name::Password, Tie::Setting, &value) {
            secrets.push(value.range.clone());
        }
        value.range.end
    }

    /// What stands between a name and its value, and where the value starts.
    fn tie(&self, name: Range<usize>) -> Option<(Tie, usize)> {
        let bytes = self.text.as_bytes();
        let is_blank = |byte| byte == b' ' || byte == b'\t';
        let closed = run_end(bytes, name.end, |byte| is_quoting(byte) || byte == b']');
        let sign = run_end(bytes, closed, is_blank);
        let is_flag = bytes[name.start] == b'-';
        let is_expanded = bytes[..name.start].ends_with(b"${");
        let starts_line = || {
            let from = run_start(bytes, name.start, 80, |b| b != b'\n' && !b.is_ascii_alphabetic());
            matches!(bytes[..from], [] | [.., b'\n'] | [.., b'\\', b'n' | b't'])
        };
        let (tie, length) = match &bytes[sign..] {
            [b'=', b'=', ..] | [b':', b':', ..] | [b':', b'/', b'/', ..] => return None,
            // In `${NAME:-default}` only a default is a value.
            [b':', b'-' | b'=', ..] if is_expanded => (Tie::Setting, 2),
            _ if is_expanded => return None,
            [b'=', b'>', ..] | [b':', b'=', ..] => (Tie::Loose, 2),
            // The quote after the sign in `"password="` opens no value.
            [b'=' | b':', next, ..]
                if closed == name.end
                    && is_quoting(*next)
                    && bytes[..name.start].last() == self.quote_at(sign + 1) =>
            {
                return None;
            }
            [b'=', ..] if sign == name.end => return Some((Tie::Setting, sign + 1)),
            [b'=' | b':', ..] => (if starts_line() { Tie::Setting } else { Tie::Loose }, 1),
            [b'>', ..] if bytes[..name.start].ends_with(b"<") => (Tie::Setting, 1),
            [b',', ..] if is_flag && closed > name.end && self.is_element(name.start, sign) => {
                (Tie::Setting, 1)
            }
            _ if sign == closed || closed > name.end => return None,
            [b'i', b's', b':', b' ', ..] | [b'i', b's', b' ', ..] => (Tie::Loose, 3),
            _ if is_flag => (Tie::Setting, 0),
            _ if self.follows_login(name.start) => (Tie::Loose, 0),
            _ => (Tie::Beside, 0),
        };
        Some((tie, run_end(bytes, sign + length, is_blank)))
    }

    /// Whether a flag is a whole string, with a value and no field's name after the comma.
    fn is_element(&self, start: usize, comma: usize) -> bool {
        let bytes = self.text.as_bytes();
        let next = self.value(run_end(bytes, comma + 1, |byte| byte == b' ')).range;
        bytes[..start].last().is_some_and(|byte| is_quoting(*byte))
            && bytes.get(run_end(bytes, next.end, is_quoting)) != Some(&b':')
    }

    fn quote_at(&self, at: usize) -> Option<&u8> {
        let bytes = self.text.as_bytes();
        bytes.get(run_end(bytes, at, |byte| byte == b'\\')).filter(|byte| is_quoting(**byte))
    }

    /// As in a netrc file.
    fn follows_login(&self, at: usize) -> bool {
        let before = &self.text.as_bytes()[at.saturating_sub(48)..at];
        self.text[at..].starts_with("password") && memchr::memmem::find(before, b"login ").is_some()
    }

    fn value(&self, at: usize) -> Value {
        const MAX_QUOTED: usize = 8192;

        let bytes = self.text.as_bytes();
        let quotes = &bytes[at..run_end(bytes, at, is_quoting)];
        let start = at + quotes.iter().rposition(|byte| *byte != b'\\').map_or(0, |last| last + 1);
        if start > at {
            let near = &bytes[..bytes.len().min(start + MAX_QUOTED)];
            let end = run_end(near, start, |byte| !is_quoting(byte) && byte != b'\n');
            if end < near.len() && self.quote_at(end).is_some() {
                return Value { range: start..end, is_quoted: true };
            }
        }
        let accepts =
            |b: u8| b.is_ascii_graphic() && !is_quoting(b) && !b"`;&|<>(),{}[]".contains(&b);
        let start = start + usize::from(start == at && self.is_code_span(at));
        let value = self.text[start..run_end(bytes, start, accepts)].trim_end_matches(['$', '.']);
        Value { range: start..start + value.len(), is_quoted: false }
    }

    /// One word in backticks after a space is Markdown, and no command substitution.
    fn is_code_span(&self, at: usize) -> bool {
        let bytes = self.text.as_bytes();
        let is_word = |byte: u8| byte.is_ascii_graphic() && byte != b'`';
        bytes[at - 1..].starts_with(b" `")
            && bytes.get(run_end(bytes, at + 1, is_word)) == Some(&b'`')
    }

    fn is_secret(&self, name: Name, tie: Tie, value: &Value) -> bool {
        let text = &self.text[value.range.clone()];
        let after = self.text.as_bytes().get(value.range.end);
        let is_reference = text.starts_with('$')
            && (text[1..].starts_with(['{', '('])
                || text.bytes().skip(1).all(|b| is_name(b) || b"$:".contains(&b)));
        let is_expression = !value.is_quoted
            && (matches!(after, Some(b'(' | b'[')) || is_member(text) && !is_random(text));
        let has = |test: fn(&u8) -> bool| text.as_bytes().iter().any(test);
        let is_generated = text.len() >= 12
            && !text.contains(' ')
            && has(u8::is_ascii_uppercase)
            && has(u8::is_ascii_lowercase);
        if text.len() < 4
            || text.starts_with([' ', ',', ';', ')', '}', ']', '<', '{', '-', '|', '&', '`'])
                && !is_generated
            || is_reference
            || is_expression
            || PLACEHOLDERS.iter().any(|word| text.eq_ignore_ascii_case(word))
        {
            return false;
        }
        let is_literal = value.is_quoted || tie == Tie::Setting && !self.is_in_code(value);
        let is_likely = match name {
            _ if tie == Tie::Beside => is_random(text),
            Name::Password => is_literal || text.bytes().any(|byte| byte.is_ascii_digit()),
            Name::Token => {
                let is_variable =
                    self.text[..value.range.start].ends_with("= ") && !is_random(text);
                text.len() >= 8
                    && (is_mixed(text) || is_literal && !is_variable && !text.contains(' '))
            }
            Name::Cookie | Name::Possible => is_random(text),
        };
        is_likely && !must_stay(text)
    }

    /// An argument or a field, whose value is a variable or a type.
    fn is_in_code(&self, value: &Value) -> bool {
        let after = &self.text.as_bytes()[value.range.end..];
        let is_spaced = self.text[..value.range.start].ends_with(' ');
        matches!(after, [b',' | b')', ..]) || is_spaced && matches!(after, [b';' | b'<', ..])
    }

    /// As in `TOKEN=shadow; cat /etc/$TOKEN`.
    fn builds_path(&self, name: &str, value: &Value) -> bool {
        let in_paths = || {
            let words = self.text.split(|c: char| c.is_whitespace() || ";|&<>".contains(c));
            let paths = words.filter(|word| word.contains('/') && !word.contains("://"));
            let expansions = paths.flat_map(|path| path.split('$').skip(1));
            let is_end = |c: char| !c.is_ascii_alphanumeric() && c != '_';
            expansions.filter_map(|it| it.trim_start_matches('{').split(is_end).next()).collect()
        };
        !is_random(&self.text[value.range.clone()])
            && self.in_paths.get_or_init(in_paths).contains(name)
    }

    fn cookies(&self, start: usize, secrets: &mut Vec<Range<usize>>) -> usize {
        let mut pair = self.value(run_end(self.text.as_bytes(), start, is_quoting)).range;
        while let Some(sign) = self.text[pair.clone()].find('=') {
            let value = pair.start + sign + 1..pair.end;
            let text = &self.text[value.clone()];
            if text.len() >= 8 && !text.starts_with('$') && !must_stay(text) {
                secrets.push(value);
            }
            if !self.text[pair.end..].starts_with("; ") {
                break;
            }
            pair = self.value(pair.end + 2).range;
        }
        pair.end
    }
}

fn classify(name: &str) -> Option<Name> {
    let name = &name[name.floor_char_boundary(name.len().saturating_sub(MAX_NAME))..];
    let mut plain = name.to_ascii_lowercase();
    if plain.ends_with("_pass") || plain.ends_with("-pass") {
        return Some(Name::Password);
    }
    plain.retain(|c| c.is_ascii_alphabetic());
    let ending = ENDINGS.iter().find(|(_, endings)| endings.iter().any(|it| plain.ends_with(it)));
    let is_inside = || INSIDE.iter().any(|word| plain.contains(word));
    ending.map(|(name, _)| *name).or_else(|| is_inside().then_some(Name::Possible))
}

/// As in `self.password`.
fn is_member(text: &str) -> bool {
    text.contains('.') && text.bytes().all(|b| b.is_ascii_alphabetic() || b"._?!".contains(&b))
}

fn starts_with_any_case(text: &[u8], start: &str) -> bool {
    text.get(..start.len()).is_some_and(|text| text.eq_ignore_ascii_case(start.as_bytes()))
}

fn is_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-'
}

fn is_quoting(byte: u8) -> bool {
    b"\"'\\".contains(&byte)
}
