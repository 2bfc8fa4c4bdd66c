//! Finds the pods to watch on a Kubernetes node.
//!
//! Two threads send [`Update`]s: [`follow_pods`] from the API server, and [`follow_cgroups`] from
//! the node. A [`Roster`] puts them together and tells a [`Watcher`] what to watch.

mod cgroups;
mod client;
mod error;
mod follow;
mod pod;
mod roster;

use std::collections::HashMap;

pub use cgroups::{PodCgroup, follow_cgroups};
pub use client::Client;
pub use error::Error;
pub use follow::follow_pods;
pub use pod::{Pod, Selection};
pub use roster::{Roster, Watcher};

/// News of the node's pods.
#[derive(Debug)]
pub enum Update {
    /// The cgroup of every pod, by the pod's uid.
    Cgroups(HashMap<String, PodCgroup>),
    /// Every pod.
    Listed(Vec<Pod>),
    Changed(Pod),
    Deleted(Pod),
    /// There is no news from the API server until the next `Listed`.
    Unreachable,
}
