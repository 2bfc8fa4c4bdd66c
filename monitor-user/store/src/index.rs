//! Finds the sandbox and record of an id. The index is one file of lines, searched as bytes.

use std::{
    collections::BTreeSet,
    io::{self, BufRead, BufReader, Read},
};

use memchr::memmem;
use serde::{Deserialize, Serialize};
use whoasked_record::{Event, Record};

use crate::format::quoted;

/// Ids are the agent's claims, so only this much of one is indexed and compared.
const MAX_ID: usize = 200;
/// A search stops at this many ids, since no more are shown to choose from.
const MAX_HITS: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Hit {
    pub id: String,
    pub kind: Kind,
    pub sandbox: String,
    /// The number of the record at which the id first appears.
    pub record: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Call,
    /// The id of an alert, or of a judgement that raised none.
    Judgement,
    Session,
    Sandbox,
}

impl Hit {
    pub(crate) fn new(id: &str, kind: Kind, sandbox: &str, record: u64) -> Self {
        Self { id: clip(id).to_owned(), kind, sandbox: sandbox.to_owned(), record }
    }

    pub(crate) fn of_record(sandbox: &str, number: u64, record: &Record) -> Option<Self> {
        let (id, kind) = match &record.event {
            Event::Sandbox(_) => (sandbox, Kind::Sandbox),
            Event::Call(call) => (call.call_id.as_str(), Kind::Call),
            _ => return None,
        };
        Some(Self::new(id, kind, sandbox, number))
    }
}

/// The entries for `id`, or else for the ids that start with it, oldest first.
pub fn search(index: &[u8], id: &str) -> Vec<Hit> {
    let exact = line_start(id);
    let hits = starting_with(index, &exact);
    if hits.is_empty() { starting_with(index, &exact[..exact.len() - 1]) } else { hits }
}

/// The lines that [`search`] could find. Passing the index through a small buffer is several times
/// quicker than holding it all.
pub fn candidates(index: impl Read, id: &str) -> io::Result<Vec<u8>> {
    const BLOCK: u64 = 128 << 10;

    let exact = line_start(id);
    let start = memmem::Finder::new(&exact[..exact.len() - 1]);
    let (mut index, mut block, mut lines) = (BufReader::new(index), Vec::new(), Vec::new());
    while index.by_ref().take(BLOCK).read_to_end(&mut block)? > 0 {
        index.by_ref().take(BLOCK).read_until(b'\n', &mut block)?;
        for line in start.find_iter(&block).map(|at| &block[at..]) {
            lines.extend(&line[..memchr::memchr(b'\n', line).map_or(0, |end| end + 1)]);
        }
        block.clear();
    }
    Ok(lines)
}

fn line_start(id: &str) -> String {
    format!("{{\"id\":{}", quoted(clip(id)))
}

/// The sandboxes that an index covers.
pub fn sandboxes(index: &[u8]) -> BTreeSet<String> {
    let found = memmem::find_iter(index, ",\"kind\":\"sandbox\",");
    let starts = found.map(|at| memchr::memrchr(b'\n', &index[..at]).map_or(0, |end| end + 1));
    starts.filter_map(|at| hit_at(index, at)).map(|hit| hit.sandbox).collect()
}

fn hit_at(index: &[u8], start: usize) -> Option<Hit> {
    let line = &index[start..];
    serde_json::from_slice(&line[..memchr::memchr(b'\n', line)?]).ok()
}

fn starting_with(index: &[u8], start: &str) -> Vec<Hit> {
    let mut seen = BTreeSet::new();
    memmem::find_iter(index, start)
        .filter_map(|at| hit_at(index, at))
        .filter(|hit| seen.insert((hit.id.clone(), hit.kind, hit.sandbox.clone())))
        .take(MAX_HITS)
        .collect()
}

pub fn clip(id: &str) -> &str {
    &id[..id.floor_char_boundary(MAX_ID)]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::line;

    #[test]
    fn no_line_is_lost_between_blocks() {
        let hit = |n| line(&Hit::new(&format!("call_{n}"), Kind::Call, "box", n));
        let index: Vec<u8> = (0..10_000).flat_map(hit).collect();
        assert!(candidates(index.as_slice(), "call_").unwrap() == index);
        assert_eq!(candidates(index.as_slice(), "call_9999").unwrap(), hit(9999));
    }
}
