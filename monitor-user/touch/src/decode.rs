//! Undoes the encodings that commands and string literals use.

use std::io::Read;

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use data_encoding::{BASE32, HEXLOWER_PERMISSIVE};
use flate2::read::{GzDecoder, ZlibDecoder};

use crate::value::Value;

const MAX_INFLATED: u64 = 1 << 20;

/// Compressed data is inflated at once, as a value holds only text.
pub fn base64(encoded: &Value) -> Value {
    let digits = encoded.text.chars().filter(|c| !c.is_whitespace() && *c != '=');
    let digits = digits.collect::<String>().replace('-', "+").replace('_', "/");
    from_bytes(encoded, STANDARD_NO_PAD.decode(digits).ok())
}

pub fn hex(encoded: &Value) -> Value {
    let digits: String = encoded.text.split_whitespace().collect();
    from_bytes(encoded, HEXLOWER_PERMISSIVE.decode(digits.replace("0x", "").as_bytes()).ok())
}

pub fn base32(encoded: &Value) -> Value {
    let digits: String = encoded.text.split_whitespace().collect();
    from_bytes(encoded, BASE32.decode(digits.as_bytes()).ok())
}

pub fn percent(encoded: &Value) -> Value {
    let text = percent_encoding::percent_decode_str(&encoded.text).decode_utf8_lossy();
    if text == encoded.text { encoded.clone() } else { encoded.decoded(text) }
}

pub fn reversed(value: &Value) -> Value {
    let lines = value.text.split('\n').map(|line| line.chars().rev().collect::<String>());
    value.decoded(lines.collect::<Vec<_>>().join("\n"))
}

/// Maps characters as `tr` does.
pub fn translated(value: &Value, from: &str, to: &str) -> Value {
    let (from, to) = (character_set(from), character_set(to));
    let mut map: [Option<char>; 128] = std::array::from_fn(|code| Some(char::from(code as u8)));
    for (index, &c) in from.iter().enumerate() {
        if let Some(slot) = map.get_mut(c as usize) {
            *slot = to.get(index).or(to.last()).copied();
        }
    }
    let mapped = value.text.chars().filter_map(|c| map.get(c as usize).copied().unwrap_or(Some(c)));
    let mut result = value.with_text(mapped.collect::<String>());
    let letters =
        |text: &str| text.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphabetic(), "");
    result.concealed |= letters(&result.text) != letters(&value.text);
    result
}

/// Resolves backslash escapes as C does. A letter that is spelled as a number is concealed.
pub fn escapes(value: &Value) -> Value {
    let mut result = value.with_text("");
    let mut rest = value.text.as_str();
    while let Some((plain, escape)) = rest.split_once('\\') {
        result.text.push_str(plain);
        let (c, length) = match numeric_escape(escape) {
            Some((c, length)) => {
                result.concealed |= c.is_ascii_alphanumeric() || c == '.' || c == '/';
                (Some(c), length)
            }
            None => match escape.chars().next() {
                Some('n') => (Some('\n'), 1),
                Some('t') => (Some('\t'), 1),
                Some('r') => (Some('\r'), 1),
                Some('\n') => (None, 1),
                Some(c @ ('\\' | '\'' | '"' | '`' | '$' | '/')) => (Some(c), 1),
                _ => (Some('\\'), 0),
            },
        };
        result.text.extend(c);
        rest = &escape[length..];
    }
    result.text.push_str(rest);
    result
}

/// The character that starts `escape`, and the length of its spelling.
fn numeric_escape(escape: &str) -> Option<(char, usize)> {
    let (start, radix, most, closing) = match escape.as_bytes() {
        [b'u', b'{', ..] => (2, 16, 6, 1),
        [b'x', ..] => (1, 16, 2, 0),
        [b'u', ..] => (1, 16, 4, 0),
        [b'U', ..] => (1, 16, 8, 0),
        [b'0', b'0' | b'1', b'0'..=b'7', b'0'..=b'7', ..] => (0, 8, 4, 0),
        _ => (0, 8, 3, 0),
    };
    let digits = escape[start..].chars().take(most).take_while(|c| c.is_digit(radix)).count();
    let code = u32::from_str_radix(&escape[start..start + digits], radix).ok()?;
    let length = start + digits + closing;
    escape.is_char_boundary(length).then_some((char::from_u32(code)?, length))
}

fn character_set(set: &str) -> Vec<char> {
    let set = set.replace("[:upper:]", "A-Z").replace("[:lower:]", "a-z");
    let set: Vec<_> =
        escapes(&set.replace("[:space:]", " \n").into()).text.chars().take(256).collect();
    let mut members = Vec::new();
    let mut rest = set.as_slice();
    while let [first, tail @ ..] = rest {
        rest = match tail {
            ['-', last, tail @ ..] if last.is_ascii() => {
                members.extend(*first..=*last);
                tail
            }
            _ => {
                members.push(*first);
                tail
            }
        };
    }
    members
}

fn from_bytes(encoded: &Value, bytes: Option<Vec<u8>>) -> Value {
    let Some(bytes) = bytes else { return Value { concealed: true, ..encoded.blurred() } };
    let mut inflated = Vec::new();
    let outcome = match bytes[..] {
        [0x1f, 0x8b, ..] => GzDecoder::new(&*bytes).take(MAX_INFLATED).read_to_end(&mut inflated),
        [0x78, ..] => ZlibDecoder::new(&*bytes).take(MAX_INFLATED).read_to_end(&mut inflated),
        _ => Ok(0),
    };
    let plain = if outcome.is_ok_and(|length| length > 0) { inflated } else { bytes };
    encoded.decoded(String::from_utf8_lossy(&plain))
}
