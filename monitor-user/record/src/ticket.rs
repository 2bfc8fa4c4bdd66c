use serde::{Deserialize, Serialize};

use crate::is_default;

/// A task's contract, as the operator gave it before the agent started.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ticket {
    pub id: String,
    #[serde(skip_serializing_if = "is_default")]
    pub title: String,
    /// `L0` to `L3`.
    pub risk_level: String,
    /// Patterns, as in a policy.
    pub allowed_paths: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub readonly_paths: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub requires_human_approval: bool,
    /// This and the fields below are prose for an approver, and grant nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub forbidden_actions: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub definition_of_done: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub rollback: Vec<String>,
}
