//! The names of a store's files.

pub const ALERTS: &str = "alerts.jsonl";
pub const EVICTED: &str = "evicted.jsonl";
pub const INDEX: &str = "index.jsonl";
pub const LOCK: &str = "lock";
pub const SANDBOXES: &str = "sandboxes";
pub const SUMMARY: &str = "summary.json";

/// The files of one segment, which are named after its first record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Log,
    Alerts,
    /// Judgements that raised no alert.
    Verdicts,
}

impl Part {
    pub fn name(self, first: u64) -> String {
        format!("{}{first:012}.jsonl", self.prefix())
    }

    pub fn parse(name: &str) -> Option<(Self, u64)> {
        [Self::Log, Self::Alerts, Self::Verdicts].into_iter().find_map(|part| {
            let first = name.strip_prefix(part.prefix())?.strip_suffix(".jsonl")?.parse().ok()?;
            Some((part, first))
        })
    }

    fn prefix(self) -> &'static str {
        match self {
            Self::Log => "log-",
            Self::Alerts => "alerts-",
            Self::Verdicts => "verdicts-",
        }
    }
}

/// Names that start with a dot are the store's own temporary or refused files.
pub fn is_sandbox_id(id: &str) -> bool {
    (1..=200).contains(&id.len())
        && !id.starts_with('.')
        && !id.contains(|c: char| c == '/' || c.is_control())
}
