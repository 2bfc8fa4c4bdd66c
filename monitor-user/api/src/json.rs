//! JSON read one level at a time, without copying.
//!
//! Requests resend megabytes that are only hashed, so a value that is not asked for is passed over
//! by its quotes and brackets alone, and depth costs no stack. A value of an unexpected type reads
//! as empty, so one odd field cannot hide the rest of a request.

use std::{borrow::Cow, fmt};

use serde::{Deserializer, de::Visitor};
use whoasked_wire::Fault;

use crate::limit;

const MALFORMED: Fault = Fault::Malformed("JSON");

/// The text of one JSON value. A missing value is `null`.
#[derive(Clone, Copy)]
pub(crate) struct Json<'a>(&'a str);

impl<'a> Json<'a> {
    pub(crate) const NULL: Self = Self("null");

    pub(crate) fn parse(text: &'a str) -> Result<Self, Fault> {
        let mut rest = Cursor(text);
        rest.value().filter(|_| rest.0.trim_ascii().is_empty()).ok_or(MALFORMED)
    }

    pub(crate) fn raw(self) -> &'a str {
        self.0
    }

    pub(crate) fn is_null(self) -> bool {
        self.0 == Self::NULL.0
    }

    pub(crate) fn is_array(self) -> bool {
        self.0.starts_with('[')
    }

    pub(crate) fn or(self, other: Self) -> Self {
        if self.is_null() { other } else { self }
    }

    pub(crate) fn object(self) -> Result<Object<'a>, Fault> {
        if self.0.starts_with('{') { Object::parse(self.0) } else { Ok(Object::default()) }
    }

    /// The elements of an array. Any other value but `null` counts as an array of one.
    pub(crate) fn items(self) -> Result<Vec<Self>, Fault> {
        if !self.is_array() {
            return Ok(if self.is_null() { Vec::new() } else { vec![self] });
        }
        Cursor(self.0).list(('[', ']'), Cursor::value)
    }

    /// Half a surrogate pair, which JavaScript writes when it cuts a string, becomes U+FFFD.
    pub(crate) fn string(self) -> Option<Cow<'a, str>> {
        let inner = self.0.strip_prefix('"')?.strip_suffix('"')?;
        if !inner.contains('\\') {
            return Some(Cow::Borrowed(inner));
        }
        serde_json::Deserializer::from_str(self.0).deserialize_bytes(Lossy).ok().map(Cow::Owned)
    }

    /// A string's content, nothing for `null`, and the JSON of anything else.
    pub(crate) fn text(self) -> Cow<'a, str> {
        self.string().unwrap_or(Cow::Borrowed(if self.is_null() { "" } else { self.0 }))
    }

    pub(crate) fn number(self) -> Option<u64> {
        self.0.parse().ok()
    }
}

#[derive(Default)]
pub(crate) struct Object<'a>(Vec<(Cow<'a, str>, Json<'a>)>);

impl<'a> Object<'a> {
    pub(crate) fn parse(text: &'a str) -> Result<Self, Fault> {
        Cursor(text).list(('{', '}'), Cursor::member).map(Self)
    }

    /// Of repeated names the last counts, as in JavaScript and Python.
    pub(crate) fn get(&self, name: &str) -> Json<'a> {
        self.0.iter().rfind(|member| member.0 == name).map_or(Json::NULL, |member| member.1)
    }

    /// The first of `names` that has a value.
    pub(crate) fn any(&self, names: &[&str]) -> Json<'a> {
        names.iter().fold(Json::NULL, |found, name| found.or(self.get(name)))
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        !self.get(name).is_null()
    }

    pub(crate) fn text(&self, name: &str) -> Cow<'a, str> {
        self.get(name).text()
    }

    pub(crate) fn members(&self) -> impl Iterator<Item = (&str, Json<'a>)> {
        self.0.iter().map(|(name, value)| (name.as_ref(), *value))
    }
}

/// The text that is still to be read.
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn list<T>(
        mut self,
        (open, close): (char, char),
        next: impl Fn(&mut Self) -> Option<T>,
    ) -> Result<Vec<T>, Fault> {
        self.pass(open).ok_or(MALFORMED)?;
        let mut items = Vec::with_capacity(8);
        while self.pass(close).is_none() {
            if !items.is_empty() {
                self.pass(',').ok_or(MALFORMED)?;
            }
            items.push(next(&mut self).ok_or(MALFORMED)?);
            limit::PARTS.check(items.len())?;
        }
        Ok(items)
    }

    fn member(&mut self) -> Option<(Cow<'a, str>, Json<'a>)> {
        let name = self.value()?.string()?;
        self.pass(':')?;
        Some((name, self.value()?))
    }

    fn value(&mut self) -> Option<Json<'a>> {
        let text = self.0.trim_ascii_start();
        let bytes = text.as_bytes();
        let length = match bytes.first()? {
            b'"' => string_end(bytes, 0)?,
            b'{' | b'[' => container_end(bytes)?,
            _ => bytes
                .iter()
                .take_while(|it| it.is_ascii_alphanumeric() || b"+-.".contains(it))
                .count(),
        };
        let value;
        (value, self.0) = text.split_at(length);
        (length > 0).then_some(Json(value))
    }

    fn pass(&mut self, mark: char) -> Option<()> {
        self.0 = self.0.trim_ascii_start().strip_prefix(mark)?;
        Some(())
    }
}

fn container_end(bytes: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (0, 0_usize);
    loop {
        match bytes.get(at)? {
            b'"' => at = string_end(bytes, at)? - 1,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
        if depth == 0 {
            return Some(at);
        }
    }
}

/// A quote ends the string unless an odd number of backslashes stand before it.
fn string_end(bytes: &[u8], start: usize) -> Option<usize> {
    let inner = &bytes[start + 1..];
    let backslashes = |at: usize| inner[..at].iter().rev().take_while(|it| **it == b'\\').count();
    let end = memchr::memchr_iter(b'"', inner).find(|at| backslashes(*at) % 2 == 0)?;
    Some(start + end + 2)
}

struct Lossy;

impl Visitor<'_> for Lossy {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(encoding_rs::UTF_8.decode_without_bom_handling(bytes).0.into_owned())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn random_value(random: &mut fastrand::Rng, depth: u32) -> Value {
        let text = |random: &mut fastrand::Rng| -> String {
            let marks = ['"', '\\', '\n', '{', ']', ',', ':', ' ', 'a', '字'];
            (0..random.usize(..6)).map(|_| marks[random.usize(..marks.len())]).collect()
        };
        let size = random.usize(..4);
        match random.u32(..if depth == 0 { 3 } else { 5 }) {
            0 => [json!(null), json!(true), json!(-1.5e300), json!(7)][size].clone(),
            1 | 2 => text(random).into(),
            3 => (0..size).map(|_| random_value(random, depth - 1)).collect(),
            _ => (0..size).map(|_| (text(random), random_value(random, depth - 1))).collect(),
        }
    }

    fn read(json: Json<'_>) -> Result<Value, Fault> {
        match json.raw().as_bytes()[0] {
            b'{' => json.object()?.members().map(|(name, it)| Ok((name, read(it)?))).collect(),
            b'[' => json.items()?.into_iter().map(read).collect(),
            b'"' => Ok(json.text().into()),
            _ => serde_json::from_str(json.raw()).map_err(|_| MALFORMED),
        }
    }

    #[test]
    fn it_reads_what_serde_wrote_and_no_container_that_is_cut_short() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let value = json!([random_value(&mut random, 4)]);
            for text in [format!("{value}"), format!(" {value:#}")] {
                assert_eq!(Json::parse(&text).and_then(read), Ok(value.clone()), "{text}");
                let cut = &text[..text.floor_char_boundary(random.usize(..text.len()))];
                assert!(Json::parse(cut).is_err(), "{cut}");
            }
        }
    }
}
