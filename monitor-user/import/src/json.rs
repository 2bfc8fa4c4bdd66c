//! JSON values as logs have them, borrowed from the row wherever that is possible.

use std::{borrow::Cow, fmt, ops::Deref};

use serde::{
    Deserialize, Deserializer,
    de::{self, SeqAccess, Visitor},
};
use serde_json::value::RawValue;
use whoasked_record::Time;

/// A string. JavaScript cuts strings between the halves of a surrogate pair, which `String` would
/// refuse, and a model could then hide a call by writing one half.
#[derive(Clone, Debug, Default)]
pub(crate) struct Text<'a>(Cow<'a, str>);

impl Text<'_> {
    pub fn time(&self) -> Option<Time> {
        self.0.parse().ok().map(Time)
    }
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl From<Text<'_>> for String {
    fn from(text: Text<'_>) -> Self {
        text.0.into_owned()
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match Content::<de::IgnoredAny>::deserialize(input)? {
            Content::Text(text) => Ok(text),
            Content::Parts(_) => Err(de::Error::custom("expected a string")),
        }
    }
}

/// A message's content: one string, or a list of parts.
pub(crate) enum Content<'a, Part> {
    Text(Text<'a>),
    Parts(Vec<Part>),
}

impl<'de: 'a, 'a, Part: Deserialize<'de>> Deserialize<'de> for Content<'a, Part> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        // Asked for bytes, serde_json takes either a string, unchecked, or an array.
        input.deserialize_bytes(Content::Parts(Vec::new()))
    }
}

impl<'de: 'a, 'a, Part: Deserialize<'de>> Visitor<'de> for Content<'a, Part> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string or a list")
    }

    fn visit_borrowed_bytes<E: de::Error>(self, bytes: &'de [u8]) -> Result<Self, E> {
        Ok(Self::Text(Text(encoding_rs::UTF_8.decode_without_bom_handling(bytes).0)))
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Self, E> {
        let text = encoding_rs::UTF_8.decode_without_bom_handling(bytes).0;
        Ok(Self::Text(Text(text.into_owned().into())))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        let parts = std::iter::from_fn(|| items.next_element().transpose());
        parts.collect::<Result<_, _>>().map(Self::Parts)
    }
}

/// A part of any content. Only text is of interest.
#[derive(Deserialize)]
pub(crate) struct Part<'a> {
    #[serde(borrow)]
    pub text: Option<Text<'a>>,
}

impl<'a> Content<'a, Part<'a>> {
    /// Each part's text, with `None` for an image or the like.
    pub fn into_texts(self) -> Vec<Option<String>> {
        match self {
            Self::Text(text) => vec![Some(text.into())],
            Self::Parts(parts) => parts.into_iter().map(|part| part.text.map(Into::into)).collect(),
        }
    }

    pub fn joined(self) -> String {
        match self {
            Self::Text(text) => text.into(),
            parts => parts.into_texts().into_iter().flatten().collect::<Vec<_>>().join("\n"),
        }
    }
}

/// The text in a string or a list of parts. Any other value stands for itself, as JSON.
pub(crate) fn text_of(value: Option<&RawValue>) -> String {
    let Some(value) = value else { return String::new() };
    let content = serde_json::from_str::<Content<'_, Part<'_>>>(value.get());
    content.map_or_else(|_| value.get().into(), Content::joined)
}

/// The `type` of an object. Agents write it first, which spares parsing the rest.
pub(crate) fn type_of(object: &RawValue) -> serde_json::Result<Cow<'_, str>> {
    #[derive(Deserialize)]
    struct Tagged<'a> {
        #[serde(borrow, default, rename = "type")]
        name: Text<'a>,
    }
    let leading = object.get().strip_prefix(r#"{"type":""#).and_then(|rest| rest.split_once('"'));
    match leading {
        Some((name, _)) if !name.contains('\\') => Ok(name.into()),
        _ => parse::<Tagged<'_>>(object).map(|tagged| tagged.name.0),
    }
}

pub(crate) fn parse<'a, T: Deserialize<'a>>(value: &'a RawValue) -> serde_json::Result<T> {
    serde_json::from_str(value.get())
}
