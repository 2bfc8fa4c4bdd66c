//! Where things are in a bucket.
//!
//! ```text
//! PREFIX/NAMESPACE/sandboxes/SANDBOX/LOG/FILE
//! PREFIX/NAMESPACE/alerted/HASH-OF-ID/SANDBOX/LOG
//! ```
//!
//! `LOG` is named after its first record. A sandbox has a second one if its node lost the first,
//! which must not be overwritten.

use anyhow::{Context, Result, ensure};
use whoasked_record::Pod;
use whoasked_store::{Part, SUMMARY, is_sandbox_id};

pub const SCHEME: &str = "s3://";
const SANDBOXES: &str = "sandboxes";
const ALERTED: &str = "alerted";
/// No namespace can have this name.
const NO_POD: &str = "_host";

/// A folder of a bucket.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub bucket: String,
    /// Empty, or ending in a slash.
    pub prefix: String,
}

/// One log in a bucket. A sandbox's logs sort oldest first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Folder {
    pub sandbox: String,
    pub log: String,
    pub prefix: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Object {
    Part(Part, u64),
    /// Kept apart from the segments, since the bucket may have what the node evicted.
    Marks(u64),
    /// A segment's index lines.
    Ids(u64),
    Summary,
}

impl Address {
    pub fn parse(url: &str) -> Result<Self> {
        let expected = "expected s3://BUCKET/PREFIX, with any keys in the AWS_* variables";
        let mut names = url.strip_prefix(SCHEME).context(expected)?.split('/');
        let bucket = names.next().unwrap_or_default().to_owned();
        let is_plain = bucket.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        ensure!(is_plain && !bucket.is_empty(), expected);
        let names: Vec<_> = names.filter(|name| !name.is_empty()).collect();
        ensure!(!names.contains(&".") && !names.contains(&".."), "a prefix cannot hold . or ..");
        Ok(Self { bucket, prefix: names.iter().flat_map(|name| [name, "/"]).collect() })
    }

    pub fn url(&self) -> String {
        format!("{SCHEME}{}/{}", self.bucket, self.prefix).trim_end_matches('/').to_owned()
    }

    pub fn of_namespace(&self, pod: Option<&Pod>) -> Self {
        let namespace = pod.map(|pod| pod.namespace.as_str()).filter(|it| is_sandbox_id(it));
        self.child(namespace.unwrap_or(NO_POD))
    }

    pub fn of_sandbox(&self, pod: Option<&Pod>, sandbox: &str) -> Self {
        self.of_namespace(pod).child(SANDBOXES).child(sandbox)
    }

    fn child(&self, name: &str) -> Self {
        Self { bucket: self.bucket.clone(), prefix: format!("{}{name}/", self.prefix) }
    }
}

impl Folder {
    /// `namespace` is a prefix.
    pub fn new(namespace: &str, sandbox: &str, log: &str) -> Option<Self> {
        let prefix = format!("{namespace}{SANDBOXES}/{sandbox}/{log}/");
        let is_safe = is_sandbox_id(sandbox) && is_sandbox_id(log);
        is_safe.then(|| Self { sandbox: sandbox.into(), log: log.into(), prefix })
    }

    /// `None` for a key that is no part of a capture.
    pub fn of_key(key: &str) -> Option<(Self, Object)> {
        let [name, log, sandbox, rest] = key.rsplitn(4, '/').collect::<Vec<_>>()[..] else {
            return None;
        };
        Some((Self::new(rest.strip_suffix(SANDBOXES)?, sandbox, log)?, Object::parse(name)?))
    }

    pub fn key(&self, object: Object) -> String {
        format!("{}{}", self.prefix, object.name())
    }
}

/// The prefix of the empty objects that lead from an alert's ids to its log. Ids are the agent's
/// claims, so only their hashes go into keys.
pub fn signposts(namespace: &str, id: &str) -> String {
    format!("{namespace}{ALERTED}/{}/", &blake3::hash(id.as_bytes()).to_hex()[..32])
}

/// Whether a prefix is a namespace's folder of signposts.
pub fn holds_signposts(prefix: &str) -> bool {
    prefix.rsplit('/').nth(1) == Some(ALERTED)
}

impl Object {
    pub fn name(self) -> String {
        match self {
            Self::Part(part, first) => part.name(first),
            Self::Marks(first) => format!("marks-{first:012}.jsonl"),
            Self::Ids(first) => format!("ids-{first:012}.jsonl"),
            Self::Summary => SUMMARY.into(),
        }
    }

    fn parse(name: &str) -> Option<Self> {
        let first = |start| name.strip_prefix(start)?.strip_suffix(".jsonl")?.parse().ok();
        (Part::parse(name).map(|(part, first)| Self::Part(part, first)))
            .or(first("marks-").map(Self::Marks))
            .or(first("ids-").map(Self::Ids))
            .or((name == SUMMARY).then_some(Self::Summary))
    }
}
