//! The operator's exceptions.

use std::str::FromStr;

use jiff::{Timestamp, civil::Date, tz::TimeZone};
use serde::{Deserialize, Deserializer};
use whoasked_record::{Access, Time, path::file_name};

use crate::{
    Accesses, Document, Error, Place, Policy, Scope, UNLISTED_HOST,
    pattern::{Paths, Subject},
    scope, yaml,
};

#[derive(Clone, Debug, Deserialize)]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct Allow {
    #[serde(default, deserialize_with = "yaml::present")]
    path: Option<Paths>,
    /// In the place of a path: the name of a command rule, or [`UNLISTED_HOST`].
    #[serde(default, deserialize_with = "yaml::present")]
    pub rule: Option<String>,
    #[serde(default)]
    pub access: Accesses,
    #[serde(deserialize_with = "reason")]
    pub reason: String,
    /// An absolute path, or a name that the program has in any folder.
    #[serde(default, deserialize_with = "executable")]
    pub executable: Option<String>,
    /// The last moment at which it holds.
    #[serde(default, deserialize_with = "expiry")]
    pub expires: Option<Time>,
    #[serde(default, deserialize_with = "scope::only")]
    pub only: Option<Scope>,
}

impl Policy {
    /// The entry that makes this touch routine. One that names an executable needs that one.
    pub fn allows(
        &self,
        path: &str,
        access: Access,
        executable: Option<&str>,
        time: Time,
        place: &Place<'_>,
    ) -> Option<&Allow> {
        self.allows_for(path, place).find(|allow| {
            allow.access.includes(access) && allow.holds(executable, time, place.image)
        })
    }

    /// The entry that makes it routine to break the rule with this name.
    pub fn allows_rule(
        &self,
        rule: &str,
        executable: Option<&str>,
        time: Time,
        image: Option<&str>,
    ) -> Option<&Allow> {
        let mut entries = self.allow_entries().iter();
        entries.find(|it| it.rule.as_deref() == Some(rule) && it.holds(executable, time, image))
    }

    pub(crate) fn check_allowed_rules(&self) -> Result<(), Error> {
        let rules = self.layers().into_iter().flat_map(|layer| &layer.file.commands);
        let mut known: Vec<_> =
            rules.map(|rule| rule.name.as_str()).chain([UNLISTED_HOST]).collect();
        known.dedup();
        let mut named = self.allow_entries().iter().filter_map(|allow| allow.rule.as_deref());
        let Some(name) = named.find(|name| !known.contains(name)) else { return Ok(()) };
        let line = self.text.lines().position(|line| line.contains("rule") && line.contains(name));
        let message = format!("unknown rule `{name}`, expected one of {}", known.join(", "));
        Err(Error::at(Document::Policy, line.unwrap_or(0) + 1, message))
    }

    /// The entries for this path, whatever their conditions.
    pub fn allows_for<'p>(
        &'p self,
        path: &str,
        place: &Place<'_>,
    ) -> impl Iterator<Item = &'p Allow> {
        let subject = Subject::in_own_home(path, place);
        self.allow_entries()
            .iter()
            .filter(move |allow| allow.path.iter().any(|it| it.matches(&subject)))
    }

    pub fn allow_entries(&self) -> &[Allow] {
        &self.own.file.allow
    }
}

impl Allow {
    /// Empty for an entry with a `rule`.
    pub fn path(&self) -> &str {
        self.path.as_ref().map_or("", |path| &path.text)
    }

    pub fn has_expired(&self, now: Time) -> bool {
        self.expires.is_some_and(|last| now > last)
    }

    fn holds(&self, executable: Option<&str>, time: Time, image: Option<&str>) -> bool {
        !self.has_expired(time)
            && self.is_for(executable)
            && self.only.as_ref().is_none_or(|it| it.is_met && it.has_image(image))
    }

    fn is_for(&self, executable: Option<&str>) -> bool {
        let Some(wanted) = &self.executable else { return true };
        executable.is_some_and(|actual| actual == wanted || file_name(actual) == wanted)
    }
}

impl<'de> Deserialize<'de> for Allow {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        yaml::entry::<D, Unchecked, Self>(input)
    }
}

#[derive(Deserialize)]
#[serde(transparent)]
struct Unchecked(#[serde(with = "Allow")] Allow);

impl FromStr for Unchecked {
    type Err = String;

    fn from_str(_: &str) -> Result<Self, String> {
        Err("expected a mapping with `path` and `reason`".into())
    }
}

impl TryFrom<Unchecked> for Allow {
    type Error = String;

    fn try_from(Unchecked(allow): Unchecked) -> Result<Self, String> {
        match (&allow.path, &allow.rule) {
            (Some(_), None) => Ok(allow),
            (None, Some(_)) if allow.access == Accesses::Both => Ok(allow),
            (None, Some(_)) => Err("`access` goes with `path`, and not with `rule`".into()),
            _ => Err("give this entry either a `path` or a `rule`".into()),
        }
    }
}

fn reason<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    yaml::text(input, |text| match text.trim() {
        "" | "~" | "null" => Err("the reason is empty: say why this is allowed".into()),
        reason => Ok(reason.into()),
    })
}

fn executable<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    yaml::text(input, |text| {
        let is_relative = text.contains('/') && !text.starts_with('/');
        if text.is_empty() || is_relative || text.contains('*') {
            return Err(format!("`{text}` is neither a program's name nor its absolute path"));
        }
        Ok(Some(text.into()))
    })
}

fn expiry<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Time>, D::Error> {
    yaml::text(input, |text| {
        let end_of_day = || {
            let date = Date::strptime("%Y-%m-%d", text).ok().filter(|date| date.year() > 999)?;
            TimeZone::UTC.to_timestamp(date.at(23, 59, 59, 999_999_999)).ok()
        };
        let last = text.parse::<Timestamp>().ok().or_else(end_of_day);
        last.map(|last| Some(Time(last))).ok_or_else(|| {
            format!("bad date `{text}`: write 2030-01-31, or 2030-01-31T18:00:00Z with its offset")
        })
    })
}
