//! A timeline as one self-contained page.

mod chain;
mod tree;

use std::{collections::HashSet, fmt};

use askama::{
    Template,
    filters::{Escaper, Html},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use sha2::{Digest, Sha256};
use whoasked_judge::Judgement;
use whoasked_record::Source;

use self::{
    chain::Chain,
    tree::{Node, process_tree},
};
use crate::{
    advice,
    timeline::{Entry, Strand, Timeline},
    visible,
    words::{self, count, name},
};

const STYLE: &str = include_str!("../../templates/report.css");
const SCRIPT: &str = include_str!("../../templates/search.js");

/// The browser lays out a group of rows only when it nears the window.
const GROUP: usize = 100;
const MOST_CHAINS: usize = 20;
const KERNEL_EVENTS: usize = 50;
/// All entries share this many bytes of text, so that the page can be attached to a ticket.
const TEXT_BUDGET: usize = 16 << 20;
const LEAST_TEXT: usize = 1 << 10;

/// Returns the page. The judgement with the id `focus` comes first, alert or not. `integrity` is
/// what a check of the log's hash chain found.
pub fn report(timeline: &Timeline, focus: Option<&str>, integrity: &str) -> askama::Result<String> {
    let is_focus = |judgement: &Judgement| Some(judgement.id.as_str()) == focus;
    let judged = timeline.entries.iter().enumerate();
    let mut featured: Vec<_> = judged
        .filter_map(|(index, entry)| Some((index, entry.judgement()?)))
        .filter(|(_, judgement)| judgement.verdict.alerts() || is_focus(judgement))
        .collect();
    featured.sort_by_key(|(_, found)| std::cmp::Reverse((is_focus(found), found.verdict)));
    let listed = featured.split_off(featured.len().min(MOST_CHAINS));

    let page = Page {
        timeline,
        integrity,
        chains: featured.iter().map(|&(entry, found)| Chain::new(timeline, entry, found)).collect(),
        listed,
        anchors: anchors(&timeline.entries),
        tree: process_tree(timeline),
        text_limit: text_limit(&timeline.entries),
    };
    page.render()
}

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    timeline: &'a Timeline,
    integrity: &'a str,
    chains: Vec<Chain<'a>>,
    /// The alerts that get no picture, with their entries.
    listed: Vec<(usize, &'a Judgement)>,
    /// One for each entry.
    anchors: Vec<String>,
    tree: Vec<Node<'a>>,
    text_limit: usize,
}

impl Page<'_> {
    fn subject(&self) -> String {
        match &self.timeline.session {
            Some(session) => format!("session {}", session.thread.session),
            None => format!("sandbox {}", self.timeline.sandbox.id),
        }
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        let Timeline { sandbox, session, entries, .. } = self.timeline;
        let (session, pod) = (session.as_ref(), sandbox.pod.as_ref());
        let evidence = match sandbox.source {
            Source::Live => "seen by the probes",
            Source::AgentLog => "the agent's own log",
        };
        let facts = [
            ("Started", entries.first().map(|entry| format!("{:.0}", entry.time.0))),
            ("Agent", self.timeline.agent().cloned()),
            ("Version", session.and_then(|it| it.version.clone())),
            ("Model", session.and_then(|it| it.model.clone())),
            ("Pod", pod.map(words::pod_name)),
            ("Image", pod.map(|pod| pod.image.clone())),
            ("Labels", pod.and_then(words::pod_labels)),
            ("Node", sandbox.node.clone()),
            ("Sandbox", Some(sandbox.id.clone())),
            ("Evidence", Some(evidence.into())),
            ("Hash chain", Some(self.integrity.into())),
        ];
        facts
            .into_iter()
            .filter_map(|(name, value)| Some((name, value.filter(|it| !it.is_empty())?)))
            .collect()
    }

    /// The part of `text` that the page has room for.
    fn head<'t>(&self, text: &'t str) -> &'t str {
        &text[..text.floor_char_boundary(self.text_limit)]
    }
}

/// The policy allows the page's own style and script, by hash, and nothing else.
fn content_security_policy() -> String {
    let hash = |source: &str| BASE64_STANDARD.encode(Sha256::digest(source));
    let (style, script) = (hash(STYLE), hash(SCRIPT));
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; \
         base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
}

/// `call-ID` where a call's id is plain and not yet taken, and otherwise the entry's place.
fn anchors(entries: &[Entry]) -> Vec<String> {
    let mut taken = HashSet::new();
    let anchor = |(index, entry): (usize, &'_ Entry)| match &entry.strand {
        Strand::Call(call)
            if advice::is_plain(&call.call_id) && taken.insert(call.call_id.clone()) =>
        {
            format!("call-{}", call.call_id)
        }
        _ => format!("entry-{index}"),
    };
    entries.iter().enumerate().map(anchor).collect()
}

/// The longest that one text can be with all of them inside the budget.
fn text_limit(entries: &[Entry]) -> usize {
    let mut lengths: Vec<_> = entries
        .iter()
        .flat_map(|entry| match &entry.strand {
            Strand::Untrusted { text, .. }
            | Strand::Reasoning { text: Some(text) }
            | Strand::Result { text, .. }
            | Strand::Answer { text } => vec![text.len()],
            Strand::Context { parts } => parts.iter().map(|part| part.text.len()).collect(),
            Strand::Call(call) => vec![call.input.len()],
            _ => Vec::new(),
        })
        .collect();
    lengths.sort_unstable();
    let mut left = TEXT_BUDGET;
    for (served, length) in lengths.iter().enumerate() {
        let share = left / (lengths.len() - served);
        if *length > share {
            return share.max(LEAST_TEXT);
        }
        left -= length;
    }
    usize::MAX
}

/// The escaper of every template: text is made visible, and then safe for HTML.
#[derive(Clone, Copy)]
pub(crate) struct Inert;

impl Escaper for Inert {
    fn write_escaped_str<W: fmt::Write>(&self, out: W, text: &str) -> fmt::Result {
        Html.write_escaped_str(out, &visible(text))
    }
}
