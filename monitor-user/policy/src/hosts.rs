//! The hosts that tools may reach.

use std::{fmt, net::IpAddr, str::FromStr};

use ipnet::IpNet;
use serde::Deserialize;

use crate::{Policy, yaml::from_text};

/// The name under which a host that is not listed is reported, and can be allowed.
pub const UNLISTED_HOST: &str = "unlisted-host";

#[derive(Clone, Debug, Deserialize)]
#[serde(transparent)]
pub struct Hosts(Vec<Entry>);

#[derive(Clone, Debug)]
enum Entry {
    Name(String),
    /// Any name with this ending, which starts with a dot.
    Below(String),
    Range(IpNet),
}

impl Policy {
    /// `None` when tools may reach any.
    pub fn hosts(&self) -> Option<&Hosts> {
        self.own.file.hosts.as_ref()
    }
}

impl Hosts {
    /// `host` is an address, or a name in lower case. A list of addresses alone says nothing of a
    /// name, since where that leads is only seen when it is reached.
    pub fn admits(&self, host: &str) -> bool {
        if let Ok(address) = host.parse() {
            return self.admits_address(address);
        }
        let is_listed = |entry: &Entry| match entry {
            Entry::Name(name) => host == name,
            Entry::Below(ending) => host.ends_with(ending),
            Entry::Range(_) => false,
        };
        host.rsplit('.').next() == Some("localhost")
            || self.0.iter().any(is_listed)
            || !(self.has_names() || self.0.is_empty())
    }

    pub fn admits_address(&self, address: IpAddr) -> bool {
        let address = address.to_canonical();
        let is_listed = |entry: &Entry| matches!(entry, Entry::Range(it) if it.contains(&address));
        address.is_loopback() || address.is_unspecified() || self.0.iter().any(is_listed)
    }

    /// If so, an address that is not listed may be that of a listed name.
    pub fn has_names(&self) -> bool {
        self.0.iter().any(|entry| !matches!(entry, Entry::Range(_)))
    }
}

impl fmt::Display for Hosts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("localhost")?;
        self.0.iter().try_for_each(|entry| match entry {
            Entry::Name(name) => write!(f, ", {name}"),
            Entry::Below(ending) => write!(f, ", *{ending}"),
            Entry::Range(range) => write!(f, ", {range}"),
        })
    }
}

impl FromStr for Entry {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let host = text.trim().trim_end_matches('.').to_ascii_lowercase();
        if let Some(range) = host.parse().ok().or(host.parse::<IpAddr>().ok().map(IpNet::from)) {
            return Ok(Self::Range(range));
        }
        let name = host.strip_prefix("*.").unwrap_or(&host);
        let is_label = |label: &str| {
            !label.is_empty()
                && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        if !name.split('.').all(is_label) || !name.contains(char::is_alphabetic) {
            return Err(format!(
                "bad host `{text}`: write a.example, \"*.a.example\", 192.0.2.1 or 192.0.2.0/24, \
                 with no scheme, port or path"
            ));
        }
        Ok(if name == host { Self::Name(host) } else { Self::Below(format!(".{name}")) })
    }
}

from_text!(Entry);
