//! Deserializers that fail while the parser still stands on the faulty value, so that the error
//! carries its line. `try_from` would fail a moment later, on the line of the enclosing list.

use std::{borrow::Cow, collections::HashSet, fmt, iter, marker::PhantomData, str::FromStr};

use serde::{
    Deserialize, Deserializer,
    de::{
        self, DeserializeOwned, DeserializeSeed, MapAccess, SeqAccess, Visitor,
        value::{MapAccessDeserializer, StrDeserializer},
    },
};

use crate::{Document, Error};

/// UTF-8, or what a byte-order mark says.
pub(crate) fn decode(bytes: &[u8], document: Document) -> Result<Cow<'_, str>, Error> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text),
        (text, _, true) => Err(Error::encoding(&text, document)),
    }
}

pub(crate) fn parse<T: DeserializeOwned>(text: &str, document: Document) -> Result<T, Error> {
    let located = |error| Error::yaml(&error, text, document);
    serde_norway::from_str::<UniqueKeys>(text).map_err(located)?;
    serde_norway::from_str(text).map_err(located)
}

/// Implements `Deserialize` through `FromStr`.
macro_rules! from_text {
    ($($name:ty),+) => {$(
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                $crate::yaml::text(input, str::parse)
            }
        }
    )+};
}
pub(crate) use from_text;

pub(crate) fn text<'de, D: Deserializer<'de>, T>(
    input: D,
    parse: impl FnOnce(&str) -> Result<T, String>,
) -> Result<T, D::Error> {
    struct Text<F>(F);
    impl<T, F: FnOnce(&str) -> Result<T, String>> Visitor<'_> for Text<F> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("text")
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
            self.0(text).map_err(E::custom)
        }
    }
    input.deserialize_str(Text(parse))
}

/// Looks a word up, whatever its case.
pub(crate) fn word<T: Copy>(text: &str, what: &str, words: &[(&str, T)]) -> Result<T, String> {
    let found = words.iter().find(|(word, _)| word.eq_ignore_ascii_case(text.trim()));
    found.map(|&(_, value)| value).ok_or_else(|| {
        let known: Vec<_> = words.iter().map(|&(word, _)| word).collect();
        format!("unknown {what} `{text}`, expected one of {}", known.join(", "))
    })
}

/// For an optional key: one that is present and left empty is an error, and not `None`.
pub(crate) fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    input: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(input).map(Some)
}

/// Text that may not be left empty.
pub(crate) fn filled<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    text(input, |text| match text.trim() {
        "" | "~" | "null" => Err("it is empty".into()),
        text => Ok(text.into()),
    })
}

/// One text, a list of them, or nothing. Reading stops once their weights add up to too much.
pub(crate) struct List<T> {
    pub weight: fn(&T) -> usize,
    pub most: usize,
    pub of: &'static str,
}

impl<T> List<T> {
    fn gather<E: de::Error>(self, items: impl Iterator<Item = Result<T, E>>) -> Result<Vec<T>, E> {
        let (Self { weight, most, of }, mut total) = (self, 0);
        let admit = |item: Result<T, E>| {
            total += item.as_ref().map_or(0, weight);
            match total <= most {
                true => item,
                false => Err(E::custom(format!("this list has more than {most} {of}"))),
            }
        };
        items.map(admit).collect()
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for List<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text, or a list of texts")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Vec<T>, E> {
        Ok(Vec::new())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
        self.gather(iter::once(T::deserialize(StrDeserializer::new(text.trim()))))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Vec<T>, A::Error> {
        self.gather(iter::from_fn(|| items.next_element().transpose()))
    }
}

/// A list entry that is either a bare path or a mapping of `Fields`.
pub(crate) fn entry<'de, D, Fields, T>(input: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    Fields: Deserialize<'de> + FromStr<Err = String>,
    T: TryFrom<Fields, Error = String>,
{
    struct Entry<Fields, T>(PhantomData<(Fields, T)>);
    impl<'de, Fields, T> Visitor<'de> for Entry<Fields, T>
    where
        Fields: Deserialize<'de> + FromStr<Err = String>,
        T: TryFrom<Fields, Error = String>,
    {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("text (`~` alone needs quotes) or a mapping")
        }

        fn visit_str<E: de::Error>(self, path: &str) -> Result<T, E> {
            path.parse().and_then(T::try_from).map_err(E::custom)
        }

        fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
            let fields = Fields::deserialize(MapAccessDeserializer::new(map))?;
            T::try_from(fields).map_err(de::Error::custom)
        }
    }
    input.deserialize_any(Entry::<Fields, T>(PhantomData))
}

/// Any YAML in which no mapping has a key twice.
struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($visit:ident($($value:ty)?)),+) => {$(
        fn $visit<E: de::Error>(self $(, _: $value)?) -> Result<Self, E> {
            Ok(self)
        }
    )+};
}

impl<'de> Visitor<'de> for UniqueKeys {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("plain YAML, with no `!` tag")
    }

    accept!(visit_unit(), visit_none(), visit_bool(bool), visit_str(&str));
    accept!(visit_i64(i64), visit_u64(u64), visit_f64(f64));

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self, A::Error> {
        let mut seen = HashSet::new();
        while map.next_key_seed(NewKey(&mut seen))?.is_some() {
            map.next_value::<Self>()?;
        }
        Ok(self)
    }
}

struct NewKey<'a>(&'a mut HashSet<String>);

impl<'de> DeserializeSeed<'de> for NewKey<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        text(input, |key| {
            self.0.insert(key.into()).then_some(()).ok_or_else(|| format!("duplicate key `{key}`"))
        })
    }
}
