//! On whose behalf a process acts.

use std::sync::Arc;

use whoasked_record::ProcessId;

use crate::{Agent, Call, call::Calls};

/// Of an outsider's ancestors, this many of the nearest and as many of the oldest are kept.
const KEPT_ANCESTORS: usize = 16;

/// A child gets its parent's, and nothing that a tool does changes it.
#[derive(Debug)]
pub enum Tie<C> {
    /// No known agent started it. It holds the ancestors and the process, since one of them may
    /// yet turn out to be an agent.
    Outsider(Arc<[ProcessId]>),
    /// The agent itself, or one of its helpers.
    Agent(Arc<Job<C>>),
    /// Something that the agent started: a tool, a hook or a server.
    Tool(Arc<Job<C>>),
}

/// One program that an agent started, with all its descendants.
#[derive(Debug)]
pub struct Job<C> {
    pub agent: Arc<Agent<C>>,
    /// Empty when no call explains it.
    pub calls: Vec<Arc<Call<C>>>,
    /// The calls that opened its terminal, once others have typed into it.
    pub(crate) openers: Calls<C>,
    /// The pipe that the agent gave it as standard input.
    pub(crate) stdin: Option<u64>,
}

impl<C> Tie<C> {
    pub fn job(&self) -> Option<&Arc<Job<C>>> {
        match self {
            Self::Outsider(_) => None,
            Self::Agent(job) | Self::Tool(job) => Some(job),
        }
    }

    pub fn agent(&self) -> Option<&Arc<Agent<C>>> {
        self.job().map(|job| &job.agent)
    }

    /// The calls that started the process, or else those that started its agent.
    pub fn calls(&self) -> &[Arc<Call<C>>] {
        let Some(job) = self.job() else { return &[] };
        match job.agent.started_as() {
            Some(outer) if job.calls.is_empty() => outer.calls(),
            _ => &job.calls,
        }
    }

    /// The agent that no other agent started.
    pub fn first_agent(&self) -> Option<&Arc<Agent<C>>> {
        let agent = self.agent()?;
        agent.started_as().map_or(Some(agent), Self::first_agent)
    }

    /// What an outsider is, now that `agent` is known to be one.
    pub fn adopted_by(&self, agent: &Arc<Agent<C>>) -> Option<Self> {
        let Self::Outsider(line) = self else { return None };
        let role = if line.last() == Some(&agent.process) { Self::Agent } else { Self::Tool };
        line.contains(&agent.process).then(|| role(Job::new(agent, Vec::new(), None)))
    }

    pub(crate) fn for_child(&self, child: ProcessId) -> Self {
        let Self::Outsider(line) = self else { return self.clone() };
        let dropped = (line.len() == 2 * KEPT_ANCESTORS).then_some(KEPT_ANCESTORS);
        let kept = line.iter().enumerate().filter(|(at, _)| Some(*at) != dropped);
        Self::Outsider(kept.map(|(_, id)| *id).chain([child]).collect())
    }
}

impl<C> Job<C> {
    pub(crate) fn new(agent: &Arc<Agent<C>>, calls: Calls<C>, stdin: Option<u64>) -> Arc<Self> {
        Arc::new(Self { agent: Arc::clone(agent), calls, openers: Vec::new(), stdin })
    }

    pub(crate) fn openers(&self) -> &Calls<C> {
        if self.openers.is_empty() { &self.calls } else { &self.openers }
    }
}

impl<C> Clone for Tie<C> {
    fn clone(&self) -> Self {
        match self {
            Self::Outsider(line) => Self::Outsider(Arc::clone(line)),
            Self::Agent(job) => Self::Agent(Arc::clone(job)),
            Self::Tool(job) => Self::Tool(Arc::clone(job)),
        }
    }
}
