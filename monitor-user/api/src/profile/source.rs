//! The places in a request where a profile looks for a value.

use std::borrow::Cow;

use regex::Regex;
use serde::Deserialize;
use whoasked_wire::Fault;

use crate::{
    json::{Json, Object},
    key,
};

/// The header that stands for the path.
pub(super) const PATH: &str = ":path";

/// What a profile may see of a request.
pub(crate) struct Evidence<'a> {
    pub(crate) headers: &'a [(String, String)],
    pub(crate) body: &'a Object<'a>,
    /// The last text part with the user's role in the last item.
    pub(crate) prompt: Option<&'a str>,
}

/// Tried in order. The first that yields a value decides.
#[derive(Default, Deserialize)]
pub(super) struct Sources(Vec<Source>);

impl Sources {
    pub(super) fn find(&self, evidence: &Evidence<'_>) -> Option<String> {
        self.0.iter().find_map(|source| source.find(evidence))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn headers(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|source| match &source.at {
            Place::Header(name, _) => Some(name.as_str()),
            Place::Body(_) | Place::Prompt => None,
        })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Source {
    at: Place,
    /// The value must match. The first group, if there is one, is then the value.
    matches: Option<Pattern>,
    except: Option<Pattern>,
    /// Turns the test round: there must be no such value.
    #[serde(default)]
    absent: bool,
    /// Yielded in place of the value.
    #[serde(rename = "as")]
    name: Option<String>,
}

impl Source {
    fn find(&self, evidence: &Evidence<'_>) -> Option<String> {
        let text = self.at.find(evidence);
        let value = text.as_deref().filter(|text| !matches!(*text, "" | "[]"));
        let value =
            value.filter(|text| !self.except.as_ref().is_some_and(|except| except.is_match(text)));
        let value = match &self.matches {
            Some(pattern) => value.and_then(|text| pattern.value(text)),
            None => value,
        };
        let value = if self.absent { value.xor(Some("absent")) } else { value }?;
        Some(key::name(self.name.as_deref().unwrap_or(value)))
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
enum Place {
    Header(String, Pointer),
    Body(Pointer),
    Prompt,
}

impl Place {
    fn find<'a>(&self, evidence: &Evidence<'a>) -> Option<Cow<'a, str>> {
        match self {
            Self::Prompt => evidence.prompt.map(Cow::Borrowed),
            Self::Header(name, pointer) => {
                let (_, value) = evidence.headers.iter().find(|header| header.0 == *name)?;
                descend(Cow::Borrowed(value), &pointer.0)
            }
            Self::Body(Pointer(steps)) => {
                let (first, rest) = steps.split_first()?;
                descend(evidence.body.text(first), rest)
            }
        }
    }
}

/// Follows `steps` into JSON, also into JSON that is written inside a string.
fn descend<'a>(text: Cow<'a, str>, steps: &[String]) -> Option<Cow<'a, str>> {
    fn child<'a>(text: &'a str, step: &str) -> Option<Cow<'a, str>> {
        Some(match step.parse::<usize>() {
            Ok(index) => Json::parse(text).ok()?.items().ok()?.get(index)?.text(),
            Err(_) => Object::parse(text).ok()?.text(step),
        })
    }
    steps.iter().try_fold(text, |text, step| match text {
        Cow::Borrowed(text) => child(text, step),
        Cow::Owned(text) => child(&text, step).map(|child| child.into_owned().into()),
    })
}

impl TryFrom<String> for Place {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        const SECRET: [&str; 6] = ["auth", "key", "token", "cookie", "secret", "signature"];
        match text.split_once('/') {
            None if text == "prompt" => Ok(Self::Prompt),
            None if text == "path" => Ok(Self::Header(PATH.to_owned(), Pointer(Vec::new()))),
            Some(("body", steps)) => Ok(Self::Body(steps.to_owned().into())),
            Some(("header", rest)) => {
                let (name, steps) = rest.split_once('/').unwrap_or((rest, ""));
                let name = name.to_ascii_lowercase();
                if SECRET.iter().any(|word| name.contains(word)) {
                    return Err(format!(
                        "the header `{name}` may hold a credential, so it cannot be read"
                    ));
                }
                Ok(Self::Header(name, steps.to_owned().into()))
            }
            _ => Err(format!("`{text}` is not `header/NAME`, `body/FIELD`, `path` or `prompt`")),
        }
    }
}

/// Member names, written with `/` between them.
#[derive(Deserialize)]
#[serde(from = "String")]
pub(crate) struct Pointer(Vec<String>);

impl Pointer {
    pub(crate) fn json<'a>(&self, object: &Object<'a>) -> Result<Json<'a>, Fault> {
        let Some((first, rest)) = self.0.split_first() else { return Ok(Json::NULL) };
        rest.iter().try_fold(object.get(first), |json, step| Ok(json.object()?.get(step)))
    }
}

impl From<String> for Pointer {
    fn from(text: String) -> Self {
        Self(text.split('/').filter(|step| !step.is_empty()).map(str::to_owned).collect())
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Pattern(Regex);

impl Pattern {
    pub(super) fn is_match(&self, text: &str) -> bool {
        self.0.is_match(text)
    }

    /// The first group of a match, or all of `text` if the pattern has no group.
    pub(super) fn value<'a>(&self, text: &'a str) -> Option<&'a str> {
        if self.0.captures_len() == 1 {
            return self.is_match(text).then_some(text);
        }
        Some(self.0.captures(text)?.get(1)?.as_str())
    }
}

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(text: String) -> Result<Self, regex::Error> {
        Regex::new(&text).map(Self)
    }
}
