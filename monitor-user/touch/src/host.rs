//! The hosts that a command or a piece of code reaches.

use std::net::IpAddr;

use crate::{
    analyzer::Analyzer,
    value::{UNKNOWN, Value},
    words::has_word,
};

const SCHEMES: &str =
    "http https ws wss ftp ftps sftp scp ssh git git+ssh git+https rsync telnet smtp";
const MAX_HOSTS: usize = 256;
const MAX_NAME: usize = 255;

/// How an operand has to be written to be taken for a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    /// Any word, such as an alias of ssh's.
    Word,
    /// With dots, or an address.
    Domain,
    /// A URL, or `host.example:path`.
    Remote,
    Url,
}

impl Analyzer<'_> {
    pub fn reach(&mut self, operand: &Value, form: Form) {
        let hosts = &mut self.analysis.hosts;
        let Some(host) = named_in(&operand.text, form).filter(|it| !hosts.contains(it)) else {
            return;
        };
        match hosts.len() < MAX_HOSTS {
            true => hosts.push(host),
            false => self.analysis.cut_if(true),
        }
    }

    /// For `/dev/tcp/HOST/PORT`.
    pub fn reach_socket(&mut self, path: &Value) {
        let host = path.text.strip_prefix("/dev/").and_then(|rest| rest.split('/').nth(1));
        self.reach(&host.unwrap_or_default().into(), Form::Word);
    }
}

/// The host of `user@host:port`, as HTTP names it, in lower case.
pub fn host_of_authority(authority: &str) -> String {
    let host = authority.rsplit('@').next().unwrap_or(authority);
    let name = match host.strip_prefix('[') {
        Some(address) => address.split(']').next(),
        None if host.parse::<IpAddr>().is_ok() => Some(host),
        None => host.split(':').next(),
    };
    let name = name.unwrap_or(host).trim_end_matches('.');
    name[name.ceil_char_boundary(name.len().saturating_sub(MAX_NAME))..].to_lowercase()
}

fn named_in(text: &str, form: Form) -> Option<String> {
    let scheme = text.split_once("://").filter(|(scheme, _)| !scheme.contains(['/', '?', '.']));
    let (rest, is_url) = match scheme {
        Some((scheme, rest)) if has_word(SCHEMES, &scheme.to_ascii_lowercase()) => (rest, true),
        None if form < Form::Url => (text, false),
        _ => return None,
    };
    let authority = rest.split(['/', '?', '#']).next()?;
    let host = host_of_authority(authority);
    if host.parse::<IpAddr>().is_ok() {
        return Some(host);
    }
    let top = host.rsplit_once('.').map_or("", |(_, top)| top);
    let is_domain = top.starts_with(char::is_alphabetic) && !host.starts_with('.');
    let fits = match form {
        _ if is_url => true,
        Form::Word => host.contains(char::is_alphabetic),
        Form::Domain => is_domain && !text.starts_with('@'),
        Form::Remote | Form::Url => {
            authority.contains(':') && (is_domain || authority.contains('@'))
        }
    };
    // Of `$secret.a.example` enough is known, and of `$host` or `a.$top` not.
    let known = host.rsplit(UNKNOWN).next()?;
    let is_known = known.len() == host.len() || known.matches('.').count() > 1;
    let is_name = known.chars().all(|c| c.is_alphanumeric() || "-_.%".contains(c));
    let unknown = if known.len() < host.len() { "*" } else { "" };
    (fits && is_known && is_name && !known.is_empty()).then(|| format!("{unknown}{known}"))
}
