use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Ticket, is_default};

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
    /// All the pod's labels, by which a policy can be scoped. Alerts carry only those in `pod`.
    #[serde(skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub containers: Vec<Container>,
    /// The operator's authorship profiles, as YAML, so that a replay reads prompts as the monitor did.
    #[serde(skip_serializing_if = "is_default")]
    pub profiles: Vec<String>,
    /// The same for the operator's process profiles.
    #[serde(skip_serializing_if = "is_default")]
    pub process_profiles: Vec<String>,
    /// The monitor's own policy and store, which nothing in the sandbox should write.
    #[serde(skip_serializing_if = "is_default")]
    pub monitor_paths: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub ticket: Option<Box<Ticket>>,
}

impl Sandbox {
    /// The container that has this cgroup. Every runtime puts a container's id in its name.
    ///
    /// The kubelet reports an id some time after the container starts. Until then, the container
    /// is known only if there is one that it could be.
    pub fn container_in(&self, cgroup: &str) -> Option<&Container> {
        let containers = self.containers.iter();
        let owns = |it: &&Container| it.ids.iter().any(|id| cgroup.contains(id));
        let mut unreported = containers.clone().filter(|it| it.ids.is_empty());
        match (&self.containers[..], unreported.next(), unreported.next()) {
            ([only], ..) => Some(only),
            (_, next, None) => {
                containers.clone().find(owns).or(next.filter(|_| !cgroup.is_empty()))
            }
            _ => containers.clone().find(owns),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Container {
    pub name: String,
    pub image: String,
    /// The runtime's ids for its current and previous run.
    #[serde(skip_serializing_if = "is_default")]
    pub ids: Vec<String>,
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
