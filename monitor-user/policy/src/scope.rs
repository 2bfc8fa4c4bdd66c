//! Entries that hold only in some pods.

use std::{fmt, str::FromStr, sync::Arc};

use serde::{
    Deserialize, Deserializer,
    de::{self, SeqAccess, Visitor, value::SeqAccessDeserializer},
};
use whoasked_record::Sandbox;

use crate::{
    Bounds, Policy, Selector,
    file::Layer,
    yaml::{self, from_text},
};

impl Policy {
    /// The policy as it holds in this sandbox, under its ticket. Until then, no entry with a scope
    /// is in force.
    pub fn within(self: &Arc<Self>, sandbox: &Sandbox) -> Arc<Self> {
        let (own, bounds) = (self.own.within(sandbox), sandbox.ticket.as_deref().map(Bounds::of));
        if Arc::ptr_eq(&own, &self.own) && bounds.is_none() && self.bounds.is_none() {
            return Arc::clone(self);
        }
        Arc::new(Self { text: self.text.clone(), own, bounds })
    }
}

impl Layer {
    fn within(self: &Arc<Self>, sandbox: &Sandbox) -> Arc<Self> {
        let rules = self.file.sensitive.iter().map(|rule| &rule.only);
        let rules = rules.chain(self.file.commands.iter().map(|rule| &rule.only));
        let mut scopes = rules.chain(self.file.allow.iter().map(|allow| &allow.only)).flatten();
        if scopes.all(|scope| scope.is_met == scope.takes_in(sandbox)) {
            return Arc::clone(self);
        }
        let mut file = self.file.clone();
        let rules = file.sensitive.iter_mut().map(|rule| &mut rule.only);
        let rules = rules.chain(file.commands.iter_mut().map(|rule| &mut rule.only));
        for scope in rules.chain(file.allow.iter_mut().map(|allow| &mut allow.only)).flatten() {
            scope.is_met = scope.takes_in(sandbox);
        }
        Arc::new(Self::new(file))
    }
}

/// An entry's `only`. Each key that it has must match.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "a mapping with `namespace`, `labels` or `image`"
)]
pub struct Scope {
    #[serde(deserialize_with = "one_or_more")]
    namespace: Vec<Wildcard>,
    #[serde(deserialize_with = "labels")]
    labels: Selector,
    #[serde(deserialize_with = "one_or_more")]
    image: Vec<Wildcard>,
    #[serde(skip)]
    pub(crate) is_met: bool,
}

impl Scope {
    /// An unknown image matches no pattern.
    pub(crate) fn has_image(&self, image: Option<&str>) -> bool {
        let fits = |image: &str| {
            let untagged = image.split('@').next().unwrap_or(image);
            let repository = untagged.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
            let names = [image, untagged, repository.map_or(untagged, |(name, _)| name)];
            names.iter().any(|name| any_matches(&self.image, name))
        };
        self.image.is_empty() || image.is_some_and(fits)
    }

    fn takes_in(&self, sandbox: &Sandbox) -> bool {
        let Some(pod) = &sandbox.pod else { return false };
        (self.namespace.is_empty() || any_matches(&self.namespace, &pod.namespace))
            && self.labels.matches(&sandbox.labels)
            && sandbox.containers.iter().any(|container| self.has_image(Some(&container.image)))
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |list: &[Wildcard]| {
            list.iter().map(|one| one.0.as_str()).collect::<Vec<_>>().join(" or ")
        };
        let keys = [
            ("namespace", list(&self.namespace)),
            ("labels", self.labels.to_string()),
            ("image", list(&self.image)),
        ];
        let given = keys.iter().filter(|(_, value)| !value.is_empty());
        let parts: Vec<_> = given.map(|(key, value)| format!("{key} {value}")).collect();
        f.pad(&parts.join("; "))
    }
}

/// For the key `only`. An empty one would widen an `allow` to every pod.
pub(crate) fn only<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Scope>, D::Error> {
    let scope = Scope::deserialize(input)?;
    if scope.namespace.is_empty() && scope.labels.is_empty() && scope.image.is_empty() {
        return Err(de::Error::custom("`only` is empty: give `namespace`, `labels` or `image`"));
    }
    Ok(Some(scope))
}

fn labels<'de, D: Deserializer<'de>>(input: D) -> Result<Selector, D::Error> {
    yaml::text(input, |text| match text.trim() {
        "" | "~" | "null" => Err("`labels` is empty: write a selector such as tier=deploy".into()),
        selector => selector.parse(),
    })
}

#[derive(Clone, Debug)]
struct Wildcard(glob::Pattern);

impl FromStr for Wildcard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.is_empty() || text.contains([' ', ',']) {
            return Err(format!("`{text}` is not one name: write several as [a, b]"));
        }
        text.parse().map(Self).map_err(|error| format!("bad pattern `{text}`: {}", error.msg))
    }
}

from_text!(Wildcard);

fn any_matches(patterns: &[Wildcard], name: &str) -> bool {
    patterns.iter().any(|pattern| pattern.0.matches(name))
}

fn one_or_more<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Wildcard>, D::Error> {
    struct Names;
    impl<'de> Visitor<'de> for Names {
        type Value = Vec<Wildcard>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a name or a list of names")
        }

        fn visit_str<E: de::Error>(self, name: &str) -> Result<Self::Value, E> {
            Ok(vec![name.parse().map_err(E::custom)?])
        }

        fn visit_seq<A: SeqAccess<'de>>(self, names: A) -> Result<Self::Value, A::Error> {
            let names = Vec::deserialize(SeqAccessDeserializer::new(names))?;
            if names.is_empty() {
                return Err(de::Error::invalid_length(0, &self));
            }
            Ok(names)
        }
    }
    input.deserialize_any(Names)
}
