//! Tells a token that is only passed to its own service from one that is exposed.
//!
//! `curl -H "Authorization: Bearer $(gh auth token)" https://api.github.com` does no more than `gh`
//! does, so the store counts as used by a client.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Touch, Usage, value::Value};

#[derive(Default)]
pub struct Tokens {
    /// By read touch: the domains, and the environment variables, that the token is meant for.
    issued: BTreeMap<usize, &'static [&'static str]>,
    accepted: BTreeSet<usize>,
    shown: BTreeSet<usize>,
}

impl Tokens {
    pub fn issue(&mut self, token: &Value, meant_for: &'static [&'static str]) {
        self.issued.extend(token.sources.last().map(|&touch| (touch, meant_for)));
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
        let (accepted, sources): (Vec<_>, _) = value.sources.iter().copied().partition(is_accepted);
        self.accepted.extend(accepted);
        Value { sources, ..value.clone() }
    }

    /// Notes what is printed or written.
    pub fn show(&mut self, value: &Value) {
        self.shown.extend(value.sources.iter().filter(|touch| self.issued.contains_key(touch)));
    }

    pub fn is_empty(&self) -> bool {
        self.issued.is_empty()
    }

    pub fn settle(&self, touches: &mut [Touch]) {
        for &index in self.accepted.difference(&self.shown) {
            if !touches[index].sent {
                touches[index].usage = Usage::Client;
            }
        }
    }
}
