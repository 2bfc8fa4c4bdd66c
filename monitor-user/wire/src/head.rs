//! The head of a request or reply, in any version of HTTP.

use crate::{Fault, limit};

pub struct Request {
    pub method: String,
    /// As sent, with its query. Towards a proxy it is a whole URL.
    pub target: String,
    pub headers: Headers,
}

impl Request {
    /// The target without its query, which may hold a key.
    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    pub fn host(&self) -> Option<&str> {
        self.headers.get(":authority").or_else(|| self.headers.get("host"))
    }

    pub fn is_websocket(&self) -> bool {
        self.headers.lists("upgrade", "websocket") || self.headers.lists(":protocol", "websocket")
    }
}

/// Headers hold credentials, so this has no `Debug`.
#[derive(Default)]
pub struct Headers {
    fields: Vec<(String, String)>,
    bytes: usize,
}

impl Headers {
    /// The first value under `name`, which is given in lower case.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().find(|field| field.0 == name).map(|field| field.1)
    }

    /// Names are in lower case.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.fields.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub(crate) fn push(&mut self, name: &[u8], value: &[u8]) -> Result<(), Fault> {
        self.bytes += name.len() + value.len();
        limit::HEAD.check(self.bytes)?;
        limit::HEADERS.check(self.fields.len() + 1)?;
        let name = String::from_utf8_lossy(name).to_ascii_lowercase();
        self.fields.push((name, String::from_utf8_lossy(value).into_owned()));
        Ok(())
    }

    /// The members of a comma-separated header, without their parameters.
    pub(crate) fn list<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.iter()
            .filter(move |field| field.0 == name)
            .flat_map(|field| field.1.split(','))
            .map(|member| member.split(';').next().unwrap_or_default().trim())
            .filter(|member| !member.is_empty())
    }

    pub(crate) fn lists(&self, name: &str, member: &str) -> bool {
        self.list(name).any(|listed| listed.eq_ignore_ascii_case(member))
    }
}
