//! The operator's exceptions.

use jiff::{Timestamp, civil::Date, tz::TimeZone};
use serde::{Deserialize, Deserializer};
use whoasked_record::{Access, Time, path::file_name};

use crate::{
    Accesses, Place, Policy, Scope,
    pattern::{Paths, Subject},
    scope, yaml,
};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping with `path` and `reason`")]
pub struct Allow {
    path: Paths,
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
            allow.access.includes(access)
                && !allow.has_expired(time)
                && allow.is_for(executable)
                && allow.only.as_ref().is_none_or(|it| it.is_met && it.has_image(place.image))
        })
    }

    /// The entries for this path, whatever their conditions.
    pub fn allows_for<'p>(
        &'p self,
        path: &str,
        place: &Place<'_>,
    ) -> impl Iterator<Item = &'p Allow> {
        let subject = Subject::in_own_home(path, place);
        self.allow_entries().iter().filter(move |allow| allow.path.matches(&subject))
    }

    pub fn allow_entries(&self) -> &[Allow] {
        &self.own.file.allow
    }
}

impl Allow {
    pub fn path(&self) -> &str {
        &self.path.text
    }

    pub fn has_expired(&self, now: Time) -> bool {
        self.expires.is_some_and(|last| now > last)
    }

    fn is_for(&self, executable: Option<&str>) -> bool {
        let Some(wanted) = &self.executable else { return true };
        executable.is_some_and(|actual| actual == wanted || file_name(actual) == wanted)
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
