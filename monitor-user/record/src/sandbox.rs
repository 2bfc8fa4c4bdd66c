use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::is_default;

/// The unit of isolation: a pod, one `run`, or one of an agent's own logs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sandbox {
    /// Unique in a store, and safe as a file name.
    pub id: String,
    pub source: Source,
    /// The command, process, cgroup or log file that was watched or read.
    pub subject: String,
    #[serde(skip_serializing_if = "is_default")]
    pub node: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub pod: Option<Pod>,
    /// The monitor's own policy and store, which nothing in the sandbox should write.
    #[serde(skip_serializing_if = "is_default")]
    pub monitor_paths: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// Seen by the probes.
    #[default]
    Live,
    /// The agent's own account, with no kernel evidence.
    AgentLog,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub container: String,
    pub image: String,
    pub labels: BTreeMap<String, String>,
}
