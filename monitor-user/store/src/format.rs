//! The lines of a capture. Every later release must read what this module writes.

use std::{fmt, io::Write};

use serde::{Deserialize, Serialize};
use whoasked_judge::Judgement;
use whoasked_record::{Event, Record, Sandbox, Time};

use crate::{
    Summary,
    chain::{Chain, Hash},
    json,
};

/// The version of the capture format that this release writes.
pub const FORMAT: u32 = 1;
pub const RELEASE: &str = env!("CARGO_PKG_VERSION");
/// Four times the largest request that an agent is known to send.
pub const MAX_LINE: usize = 256 << 20;

pub const EXPORT_START: &[u8] = b"{\"export\":";
pub const JUDGEMENT_START: &[u8] = b"{\"judgement\":";
pub const MARK_START: &[u8] = b"{\"missing\":";
pub const SEGMENT_START: &[u8] = b"{\"segment\":";
const RECORD_START: &[u8] = b"{\"n\":";
const SEAL_START: &str = ",\"chain\":\"";
const SEAL_END: &str = "\"}";
const SEAL_LEN: usize = SEAL_START.len() + 64 + SEAL_END.len();

/// Any line that is not a record.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Frame {
    Segment(Box<Header>),
    Missing(Mark),
    Export(Box<Manifest>),
    Judgement(Box<Judgement>),
}

/// Opens a segment, with all that is needed to read it alone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    pub release: String,
    pub first: u64,
    pub after: Hash,
    pub sandbox: Sandbox,
    /// The text of the operator's policy, in force for the whole segment.
    pub policy: String,
}

/// Stands in for a segment that was evicted or could not be written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub(crate) format: u32,
    pub first: u64,
    pub last: u64,
    pub cause: Cause,
    /// The time of the last missing record.
    pub until: Time,
    /// Whether part of a conversation is among the missing records.
    pub conversation: bool,
    pub(crate) digest: Hash,
    pub(crate) chain: Hash,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Quota,
    Size,
    Age,
    Unwritten,
    Replaced,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Quota => "the sandbox was over its quota",
            Self::Size => "the store was over its size limit",
            Self::Age => "older than the store's age limit",
            Self::Unwritten => "the store could not be written",
            Self::Replaced => "the agent's log was imported again",
        })
    }
}

/// Opens an exported file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    pub release: String,
    pub summary: Summary,
}

/// A line of `evicted.jsonl`: all that is left of a log that was removed whole.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Eviction {
    pub sandbox: String,
    pub time: Time,
    pub cause: Cause,
    pub sessions: Vec<String>,
    pub records: u64,
    pub chain: Option<String>,
}

/// A record's line, taken apart as far as the chain needs.
#[derive(Clone, Copy)]
pub struct Sealed<'a> {
    pub number: u64,
    pub head: Hash,
    /// The line up to its `chain` field.
    pub body: &'a [u8],
    pub seal: &'a [u8],
}

impl<'a> Sealed<'a> {
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let (body, seal) = line.split_at(line.len().checked_sub(SEAL_LEN)?);
        let hex = seal.strip_prefix(SEAL_START.as_bytes())?.strip_suffix(SEAL_END.as_bytes())?;
        Some(Self { number: record_number(body)?, head: Hash::parse(hex)?, body, seal })
    }
}

/// `None` for a line that is no record. The last number is left out so that one more always fits.
pub fn record_number(line: &[u8]) -> Option<u64> {
    let rest = line.strip_prefix(RECORD_START)?;
    let number = str::from_utf8(&rest[..memchr::memchr(b',', rest)?]).ok()?.parse().ok()?;
    (number < u64::MAX).then_some(number)
}

/// The format that a file's first bytes declare, if it is a capture.
pub fn declared_format(start: &[u8]) -> Option<u32> {
    let start = String::from_utf8_lossy(start);
    let (frame, rest) = start.trim_start_matches('\u{feff}').split_once(":{\"format\":")?;
    ["{\"segment\"", "{\"missing\"", "{\"export\""].contains(&frame).then_some(())?;
    rest.split(',').next()?.parse().ok()
}

/// Appends a record's line and returns the head at it, unless the line would be too long to read.
pub fn push_record(
    buffer: &mut Vec<u8>,
    chain: &mut Chain,
    number: u64,
    record: &Record,
) -> Option<Hash> {
    #[derive(Serialize)]
    struct Line<'a> {
        n: u64,
        time: Time,
        event: &'a Event,
    }

    let start = buffer.len();
    push_line(buffer, &Line { n: number, time: record.time, event: &record.event });
    let end = buffer.len() - "}\n".len();
    if end - start + SEAL_LEN >= MAX_LINE {
        buffer.truncate(start);
        return None;
    }
    buffer.truncate(end);
    let head = chain.absorb(&buffer[start..]).head_at(number);
    writeln!(buffer, "{SEAL_START}{head}{SEAL_END}").expect("a Vec takes any write");
    chain.absorb(&buffer[end..]);
    Some(head)
}

/// The line of `alerts.jsonl` for an alert, without its newline.
pub fn alert_line(alert: &Judgement) -> String {
    json(alert).expect("a judgement's maps have string keys")
}

/// `text` as it stands in a stored line.
pub fn quoted(text: &str) -> String {
    json(&text).expect("any string is JSON")
}

pub fn push_line(buffer: &mut Vec<u8>, value: &impl Serialize) {
    buffer.extend(json(value).expect("the format's maps have string keys").as_bytes());
    buffer.push(b'\n');
}

pub fn line(value: &impl Serialize) -> Vec<u8> {
    let mut buffer = Vec::new();
    push_line(&mut buffer, value);
    buffer
}
