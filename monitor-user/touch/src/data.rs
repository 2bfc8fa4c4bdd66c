//! The values of JSON arguments and of inline code.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use crate::value::Value;

/// Structures nested deeper than this are kept only as unknown text.
const MAX_NESTING: usize = 32;

#[derive(Clone, Debug)]
pub enum Data {
    /// A string, a number, a path object, or something unknown.
    Text(Value),
    List(Vec<Data>),
    Map(Vec<(String, Data)>),
    /// Something from a library, by its dotted name.
    Name(String),
    /// An open file, with what reading it gives.
    File {
        path: Box<Value>,
        content: Box<Value>,
    },
    /// A function that the code defined, by number.
    Function(usize),
}

impl Data {
    /// Parses JSON. What JavaScript accepts and `serde_json` does not costs only its own member.
    pub fn parse(json: &str) -> Option<Self> {
        let whole =
            |json: &str| serde_json::from_str::<serde_json::Value>(json).ok().map(Self::from);
        whole(json).or_else(|| {
            let json = without_surrogates(json.trim_start_matches('\u{feff}'));
            let members: BTreeMap<String, &RawValue> = serde_json::from_str(&json).ok()?;
            let hidden = || Value { concealed: true, ..Value::unknown() }.into();
            Some(Self::Map(
                members
                    .into_iter()
                    .map(|(key, raw)| (key, whole(raw.get()).unwrap_or_else(hidden)))
                    .collect(),
            ))
        })
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        let Self::Map(entries) = self else { return None };
        entries.iter().rfind(|(name, _)| name == key).map(|(_, data)| data)
    }

    /// The first of these keys that has a value.
    pub fn get_any(&self, keys: &[&str]) -> Option<&Self> {
        keys.iter().find_map(|key| self.get(key))
    }

    pub fn as_text(&self) -> Option<&Value> {
        if let Self::Text(value) = self { Some(value) } else { None }
    }

    /// The members of a list, or else the thing itself.
    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { std::slice::from_ref(self) }
    }

    pub fn to_values(&self) -> Vec<Value> {
        self.items().iter().map(Self::to_value).collect()
    }

    /// As text, which for a structure is unknown and holds all that the members hold.
    pub fn to_value(&self) -> Value {
        match self {
            Self::Text(value) => value.clone(),
            Self::File { content, .. } => (**content).clone(),
            Self::List(items) => Self::blend(items),
            Self::Map(entries) => Self::blend(entries.iter().map(|(_, data)| data)),
            Self::Name(_) | Self::Function(_) => Value::unknown(),
        }
    }

    /// Something unknown that was computed from all of these.
    pub fn blend<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Value {
        let mut blend = Value::unknown();
        for part in parts {
            blend.absorb(&part.to_value());
        }
        blend
    }

    /// Roughly the bytes that a copy takes.
    pub fn weight(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Text(value) => value.weight(),
                Self::List(items) => items.iter().map(Self::weight).sum(),
                Self::Map(entries) => {
                    entries.iter().map(|(key, data)| key.len() + data.weight()).sum()
                }
                Self::Name(name) => name.len(),
                Self::File { path, content } => path.weight() + content.weight(),
                Self::Function(_) => 0,
            }
    }

    /// Keeps a loop from building a structure too deep to walk.
    pub fn bounded(self) -> Self {
        if self.nesting() > MAX_NESTING { self.to_value().into() } else { self }
    }

    fn nesting(&self) -> usize {
        let deepest = match self {
            Self::List(items) => items.iter().map(Self::nesting).max(),
            Self::Map(entries) => entries.iter().map(|(_, data)| data.nesting()).max(),
            _ => None,
        };
        deepest.map_or(0, |depth| depth + 1)
    }
}

impl Default for Data {
    fn default() -> Self {
        Value::unknown().into()
    }
}

impl From<Value> for Data {
    fn from(value: Value) -> Self {
        Self::Text(value)
    }
}

impl From<&str> for Data {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<serde_json::Value> for Data {
    fn from(json: serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::String(text) => Self::Text(text.into()),
            Json::Array(items) => Self::List(items.into_iter().map(Self::from).collect()),
            Json::Object(entries) => {
                let present = entries.into_iter().filter(|(_, json)| !json.is_null());
                Self::Map(present.map(|(key, json)| (key, json.into())).collect())
            }
            scalar => Self::Text(scalar.to_string().into()),
        }
    }
}

/// Half a surrogate pair is no character. Whole pairs go too, and become unknown text.
fn without_surrogates(json: &str) -> String {
    let mut result = String::with_capacity(json.len());
    let mut rest = json;
    while let Some((plain, escape)) = rest.split_once('\\') {
        let code =
            escape.strip_prefix('u').and_then(|it| u16::from_str_radix(it.get(..4)?, 16).ok());
        let (replacement, length) = match code {
            Some(0xd800..=0xdfff) => ("\\ufffd", 5),
            _ if escape.starts_with('\\') => ("\\\\", 1),
            _ => ("\\", 0),
        };
        result.extend([plain, replacement]);
        rest = &escape[length..];
    }
    result + rest
}
