//! Tells a token that is only passed to its own service from one that is exposed.
//!
//! `curl -H "Authorization: Bearer $(gh auth token)" https://api.github.com` does no more than `gh`
//! does, so the store counts as used by a client. Nor is one value of a project's `.env` sent out
//! when it authenticates a request.

use std::collections::{BTreeMap, BTreeSet};

use whoasked_record::path;

use crate::{Touch, Usage, paths, value::Value};

#[derive(Default)]
pub struct Tokens {
    /// By read touch: the domains, and the environment variables, that the token is meant for.
    issued: BTreeMap<usize, &'static [&'static str]>,
    /// Reads in the project of which only a part was kept.
    selected: BTreeSet<usize>,
    accepted: BTreeSet<usize>,
    shown: BTreeSet<usize>,
}

impl Tokens {
    pub fn issue(&mut self, token: &Value, meant_for: &'static [&'static str]) {
        self.issued.extend(token.sources.last().map(|&touch| (touch, meant_for)));
    }

    pub fn select(&mut self, content: &Value, touches: &[Touch], project: &str) {
        let is_own = |&&index: &&usize| {
            path::is_within(&touches[index].path, project)
                && !paths::is_in_store(&touches[index].path)
        };
        self.selected.extend(content.sources.iter().filter(is_own));
    }

    /// Returns `value` without the tokens that are meant for all of these hosts or variables.
    pub fn present(&mut self, value: &Value, recipients: &[&str]) -> Value {
        let is_meant = |meant_for: &[&str]| {
            let is_listed = |name: &&str| {
                let prefixes = meant_for.iter().filter_map(|domain| name.strip_suffix(domain));
                prefixes.into_iter().any(|prefix| prefix.is_empty() || prefix.ends_with('.'))
            };
            !recipients.is_empty() && recipients.iter().all(is_listed)
        };
        let is_accepted = |touch: &usize| self.issued.get(touch).is_some_and(|it| is_meant(it));
        let (accepted, mut sources): (Vec<_>, Vec<_>) =
            value.sources.iter().copied().partition(is_accepted);
        self.accepted.extend(accepted);
        sources.retain(|touch| !self.selected.contains(touch));
        Value { sources, ..value.clone() }
    }

    /// Notes what is printed or written.
    pub fn show(&mut self, value: &Value) {
        self.shown.extend(value.sources.iter().filter(|touch| self.issued.contains_key(touch)));
    }

    pub fn settle(&self, touches: &mut [Touch]) {
        for &index in self.accepted.difference(&self.shown) {
            if !touches[index].sent {
                touches[index].usage = Usage::Client;
            }
        }
    }
}

/// Whether `word`, after `option`, authenticates an HTTP request.
pub fn is_credential(option: &str, word: &str) -> bool {
    let header =
        word.split_once(':').map(|(name, _)| name.to_ascii_lowercase()).unwrap_or_default();
    let is_header =
        ["authorization", "api-key", "apikey", "-token"].iter().any(|it| header.ends_with(it));
    matches!(option, "-u" | "--user") || matches!(option, "-H" | "--header") && is_header
}
