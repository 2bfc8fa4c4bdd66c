//! JSON read one level at a time, without copying.
//!
//! A value that is not asked for is only scanned, so depth costs no stack. A value of an unexpected
//! type reads as empty, so one odd field cannot hide the rest of a request.

use std::{borrow::Cow, fmt};

use serde::{
    Deserializer,
    de::{self, MapAccess, SeqAccess, Visitor},
};
use serde_json::value::RawValue;
use whoasked_wire::Fault;

use crate::limit;

/// The text of one valid JSON value. A missing value is `null`.
#[derive(Clone, Copy)]
pub(crate) struct Json<'a>(&'a str);

impl<'a> Json<'a> {
    pub(crate) const NULL: Self = Self("null");

    pub(crate) fn parse(text: &'a str) -> Result<Self, Fault> {
        serde_json::from_str(text).map(|raw: &RawValue| Self(raw.get())).map_err(fault)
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
        serde_json::Deserializer::from_str(self.0).deserialize_seq(Elements).map_err(fault)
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
        if !text.trim_start().starts_with('{') {
            return Err(Fault::Malformed("JSON"));
        }
        serde_json::Deserializer::from_str(text).deserialize_map(Members).map_err(fault)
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

/// A value's type is checked before it is parsed, so a data error can only be the limit.
fn fault(error: serde_json::Error) -> Fault {
    if error.is_data() { Fault::Over(limit::PARTS) } else { Fault::Malformed("JSON") }
}

struct Elements;

impl<'a> Visitor<'a> for Elements {
    type Value = Vec<Json<'a>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut array: A) -> Result<Self::Value, A::Error> {
        let mut elements = Vec::new();
        while let Some(element) = array.next_element::<&RawValue>()? {
            elements.push(Json(element.get()));
            limit::PARTS.check(elements.len()).map_err(de::Error::custom)?;
        }
        Ok(elements)
    }
}

struct Members;

impl<'a> Visitor<'a> for Members {
    type Value = Object<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut object: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::with_capacity(8);
        while let Some((name, value)) = object.next_entry::<&RawValue, &RawValue>()? {
            members.push((Json(name.get()).text(), Json(value.get())));
            limit::PARTS.check(members.len()).map_err(de::Error::custom)?;
        }
        Ok(Object(members))
    }
}

struct Lossy;

impl Visitor<'_> for Lossy {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }
}
