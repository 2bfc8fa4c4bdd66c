//! Prompts that a service builds around its customer's words.
//!
//! A fetched slot can hold the template's own delimiters, and then the message fits in several
//! ways. One of them is the truth, so only text that is the user's in all of them is the user's.

use std::ops::Range;

use memchr::{memchr_iter, memmem};
use serde::{Deserialize, Deserializer};

use crate::{Policy, yaml};

const USER_SLOT: &str = "user";

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping with `name` and `text`")]
pub struct Template {
    pub name: String,
    text: Layout,
}

/// How a message fits the declared templates.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fit<'p> {
    /// The policy declares no template.
    Undeclared,
    /// The message grants nothing, and is to be reported.
    Misfit,
    Fits {
        template: &'p str,
        /// The bytes that are certainly the user's. It may be empty.
        user: Range<usize>,
        /// Fetched text, in order. All that is in neither is boilerplate.
        untrusted: Vec<Slot<'p>>,
        /// The user's slot could start or end in several places, which is to be reported.
        ambiguous: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slot<'p> {
    pub name: &'p str,
    pub bytes: Range<usize>,
}

impl Policy {
    pub fn templates(&self) -> &[Template] {
        &self.own.file.templates
    }

    pub fn fit(&self, message: &str) -> Fit<'_> {
        if self.templates().is_empty() {
            return Fit::Undeclared;
        }
        let text = message.replace('\r', "");
        let fits: Vec<_> = (self.templates().iter())
            .filter_map(|template| Some((template, template.text.extremes(&text)?)))
            .collect();
        let Some((template, [early, late])) = fits.first() else { return Fit::Misfit };

        let readings: Vec<_> = (fits.iter())
            .flat_map(|(template, both)| both.iter().map(|slots| &slots[template.text.user]))
            .collect();
        let start = readings.iter().map(|slot| slot.start).max().unwrap_or(0);
        let end = readings.iter().map(|slot| slot.end).min().unwrap_or(0).max(start);

        let restore =
            |bytes: Range<usize>| offset(message, bytes.start)..offset(message, bytes.end);
        let layout = &template.text;
        let fetched = layout.slots.iter().enumerate().filter(|(at, _)| *at != layout.user);
        let untrusted = fetched.map(|(at, name)| {
            // The reading in which the slot takes up the text that is in doubt.
            let bytes = match at < layout.user {
                true => late[at].clone(),
                false => early[at].start.max(end)..early[at].end.max(end),
            };
            Slot { name, bytes: restore(bytes) }
        });
        Fit::Fits {
            template: &template.name,
            user: restore(start..end),
            untrusted: untrusted.collect(),
            ambiguous: readings.iter().any(|slot| **slot != (start..end)),
        }
    }
}

/// Where an offset into the text without carriage returns lies in the message.
fn offset(message: &str, stripped: usize) -> usize {
    let returns = memchr_iter(b'\r', message.as_bytes()).enumerate();
    stripped + returns.take_while(|(earlier, at)| at - earlier < stripped).count()
}

/// Boilerplate and slots in turn: there is one more of `fixed` than of `slots`.
#[derive(Clone, Debug)]
struct Layout {
    fixed: Vec<String>,
    slots: Vec<String>,
    user: usize,
}

impl Layout {
    fn parse(text: &str) -> Result<Self, String> {
        let text = text.replace('\r', "");
        let (mut fixed, mut slots, mut rest) = (Vec::new(), Vec::new(), text.trim());
        while let Some((before, after)) = rest.split_once("{{") {
            let (name, after) = after.split_once("}}").ok_or("a `{{` is not closed")?;
            if before.is_empty() && !slots.is_empty() {
                return Err(format!("no text sets `{{{{{name}}}}}` apart from the slot before it"));
            }
            fixed.push(before.to_owned());
            slots.push(name.trim().to_owned());
            rest = after;
        }
        fixed.push(rest.to_owned());
        let mut users = (0..slots.len()).filter(|&at| slots[at].eq_ignore_ascii_case(USER_SLOT));
        match (users.next(), users.next()) {
            (Some(user), None) => Ok(Self { fixed, slots, user }),
            _ => Err("a template needs exactly one `{{user}}` slot".into()),
        }
    }

    /// The slots with every delimiter as early, and as late, as it can be. Each other fit lies
    /// between these two.
    fn extremes(&self, text: &str) -> Option<[Vec<Range<usize>>; 2]> {
        let [first, inner @ .., last] = &self.fixed[..] else { return None };
        let from = if first.is_empty() { text } else { text.trim_start().strip_prefix(first)? };
        let body = if last.is_empty() { from } else { from.trim_end().strip_suffix(last)? };
        let whole = text.len() - from.len()..text.len() - from.len() + body.len();
        let bytes = text.as_bytes();

        let (mut early, mut rest) = (Vec::new(), whole.clone());
        for delimiter in inner {
            let at = rest.start + memmem::find(&bytes[rest.clone()], delimiter.as_bytes())?;
            early.push(rest.start..at);
            rest.start = at + delimiter.len();
        }
        early.push(rest);

        let (mut late, mut rest) = (Vec::new(), whole);
        for delimiter in inner.iter().rev() {
            let at = rest.start + memmem::rfind(&bytes[rest.clone()], delimiter.as_bytes())?;
            late.push(at + delimiter.len()..rest.end);
            rest.end = at;
        }
        late.push(rest);
        late.reverse();
        Some([early, late])
    }
}

impl<'de> Deserialize<'de> for Layout {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        yaml::text(input, Self::parse)
    }
}
