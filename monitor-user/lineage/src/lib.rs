//! Ties each process to the call that caused it.
//!
//! A process takes its [`Tie`] from the process that forked it. Only the agent's own words change
//! one: what it hands to a program that it starts, and what it types into a terminal. Nothing here
//! has a clock or does I/O. `docs/attribution.md` has the rules.

mod agent;
mod call;
mod profile;
mod program;
mod terminal;
mod tie;

use std::{mem, sync::Arc};

pub use agent::Agent;
pub use call::Call;
use foldhash::HashMap;
pub use profile::{Pattern, Profile, Profiles};
pub use program::{Code, Program};
pub use tie::{Job, Tie};
use whoasked_record::{Fork, ProcessId};

/// More live processes than this means that exits were lost.
const MAX_PROCESSES: usize = 1 << 16;
/// An agent under more agents than this stays a tool.
const MAX_DEPTH: usize = 16;

/// The live processes of one sandbox. `C` is kept with each call, and `S` with each process.
#[derive(Debug)]
pub struct Lineage<C, S> {
    /// For the agents that start or speak from now on.
    pub profiles: Profiles,
    processes: HashMap<ProcessId, Process<C, S>>,
}

#[derive(Debug)]
pub struct Process<C, S> {
    pub state: S,
    tie: Tie<C>,
    program: Option<Arc<Program>>,
    /// It started its program itself, and is no copy of its parent.
    has_executed: bool,
    is_helper: bool,
    is_trusted: bool,
    is_late: bool,
    /// Its next program is still the agent's word.
    is_wrapper: bool,
}

impl<C, S: Default> Lineage<C, S> {
    /// A process that was never seen to start is an outsider.
    pub fn process(&mut self, id: ProcessId) -> &mut Process<C, S> {
        self.processes.entry(id).or_insert_with(|| Process::new(Tie::Outsider([id].into())))
    }

    /// `inherit` gives the child's state from the parent's.
    pub fn fork(&mut self, fork: &Fork, inherit: impl FnOnce(&mut S) -> S) -> &Process<C, S> {
        let parent = self.process(fork.parent);
        let mut child = Process::new(parent.tie.for_child(fork.process));
        child.state = inherit(&mut parent.state);
        if !fork.indirect {
            (child.program, child.is_trusted) = (parent.program.clone(), parent.is_trusted);
            child.is_helper = parent.is_helper;
        } else if let Tie::Agent(job) = &parent.tie {
            // The program that the agent started was missed, and with it the agent's word.
            let open = || job.agent.open_calls(|_| true);
            let calls = if job.calls.is_empty() { open() } else { job.calls.clone() };
            child.tie = Tie::Tool(Job::new(&job.agent, calls, None));
        }
        self.processes.entry(fork.process).insert_entry(child).into_mut()
    }

    /// `is_trusted` says that the session neither wrote the program nor loaded code into it.
    pub fn exec(&mut self, program: &Arc<Program>, is_trusted: bool) -> &mut Process<C, S> {
        let id = program.exec.process;
        let process = self.process(id);
        process.program = Some(Arc::clone(program));
        (process.has_executed, process.is_trusted) = (true, is_trusted);
        let is_wrapper = mem::take(&mut process.is_wrapper);
        match process.tie.clone() {
            Tie::Agent(job) if job.agent.process == id && job.agent.runs(program) => {}
            // It only had an agent's name.
            Tie::Agent(job) if job.agent.process == id && job.agent.session().is_none() => {
                process.tie = job.agent.outer.clone();
            }
            Tie::Agent(job) => process.launch(&job, program),
            Tie::Tool(job) if is_wrapper => process.start_tool(&job, program),
            _ => {}
        }
        if !matches!(process.tie, Tie::Agent(_)) && self.guess(id).is_some() {
            self.make_agent(id);
        }
        self.process(id)
    }

    /// The process has sent or received part of a conversation. `name` is the profile that its
    /// traffic fits.
    pub fn speak(&mut self, id: ProcessId, session: &str, name: Option<&str>) -> Arc<Agent<C>> {
        let process = self.process(id);
        if let Tie::Agent(job) = &process.tie
            && !job.calls.is_empty()
        {
            process.tie = Tie::Tool(Arc::clone(job));
        }
        let agent = self.make_agent(id);
        agent.speak(session, name.map(|name| self.profiles.named(name)));
        agent
    }

    /// Part of what the process said was not seen. Unless it is a tool, it may be an agent.
    pub fn miss(&mut self, id: ProcessId) -> Option<Arc<Agent<C>>> {
        if matches!(self.process(id).tie, Tie::Tool(_)) {
            return None;
        }
        let agent = self.make_agent(id);
        agent.miss();
        Some(agent)
    }

    /// The process ran before the monitor did. That alone does not make it an agent.
    pub fn join_late(&mut self, id: ProcessId) {
        let process = self.process(id);
        process.is_late = true;
        if let Tie::Agent(job) = &process.tie {
            job.agent.miss();
        }
    }

    /// The agent that a process seems to be before it has spoken: it runs the same file as the agent
    /// above it, or has an agent's name. A shell script is at most an agent's launcher.
    fn guess(&self, id: ProcessId) -> Option<Arc<Profile>> {
        let process = self.get(id)?;
        let program = process.program.as_ref().filter(|program| !program.is_shell)?;
        let above = process.tie.agent().filter(|agent| agent.runs(program));
        let same = above.map(|agent| agent.profile()).filter(|profile| !profile.is_generic());
        let profile = same.or_else(|| self.profiles.of_program(program.path()).cloned());
        profile.filter(|profile| !profile.is_applet(program))
    }

    fn make_agent(&mut self, id: ProcessId) -> Arc<Agent<C>> {
        let process = self.process(id);
        match &process.tie {
            Tie::Agent(job) => return Arc::clone(&job.agent),
            Tie::Tool(job) if job.agent.depth >= MAX_DEPTH => return Arc::clone(&job.agent),
            _ => {}
        }
        let profile = self.guess(id);
        let process = self.process(id);
        let (program, outer) = (process.program.clone(), process.tie.clone());
        let agent = Arc::new(Agent::new(id, program, profile, process.is_trusted, outer));
        if process.is_late {
            agent.miss();
        }
        process.tie = Tie::Agent(Job::new(&agent, Vec::new(), None));
        if matches!(agent.outer, Tie::Outsider(_)) {
            for other in self.processes.values_mut() {
                if let Some(tie) = other.tie.adopted_by(&agent) {
                    other.tie = tie;
                }
            }
        }
        agent
    }
}

impl<C, S> Lineage<C, S> {
    pub fn get(&self, id: ProcessId) -> Option<&Process<C, S>> {
        self.processes.get(&id)
    }

    pub fn exit(&mut self, id: ProcessId) -> Option<Process<C, S>> {
        self.processes.remove(&id)
    }

    /// The model has issued a call. `typed` is its input, if it types into a terminal.
    pub fn call(&mut self, agent: &Arc<Agent<C>>, call: Call<C>, typed: Option<&str>) {
        let call = Arc::new(call);
        agent.open(Arc::clone(&call));
        if let Some(input) = typed {
            self.type_into(agent, &call, input);
        }
    }

    /// Each process that is an agent or a helper of one, with that agent.
    pub fn agents(&self) -> impl Iterator<Item = (ProcessId, &Arc<Agent<C>>)> {
        self.processes.iter().filter_map(|(id, process)| match &process.tie {
            Tie::Agent(job) => Some((*id, &job.agent)),
            _ => None,
        })
    }

    /// Forgets the oldest processes, other than agents, if there are too many, and returns them.
    pub fn trim(&mut self) -> Vec<ProcessId> {
        if self.processes.len() <= MAX_PROCESSES {
            return Vec::new();
        }
        let is_agent = |id, tie: &Tie<C>| tie.first_agent().is_some_and(|it| it.process == id);
        let ranks = self.processes.iter().map(|(id, process)| (is_agent(*id, &process.tie), *id));
        let mut ranks: Vec<_> = ranks.collect();
        ranks.sort_unstable();
        let oldest = ranks[..MAX_PROCESSES / 4].iter().map(|(_, id)| *id);
        oldest.filter(|id| self.processes.remove(id).is_some()).collect()
    }
}

impl<C, S> Default for Lineage<C, S> {
    fn default() -> Self {
        Self { profiles: Profiles::default(), processes: HashMap::default() }
    }
}

impl<C, S> Process<C, S> {
    pub fn tie(&self) -> &Tie<C> {
        &self.tie
    }

    fn new(tie: Tie<C>) -> Self
    where
        S: Default,
    {
        Self {
            state: S::default(),
            tie,
            program: None,
            has_executed: false,
            is_helper: false,
            is_trusted: false,
            is_late: false,
            is_wrapper: false,
        }
    }

    /// The agent starts a program, which is either one of its helpers or the first of a job.
    fn launch(&mut self, job: &Job<C>, program: &Program) {
        let (agent, profile) = (&job.agent, job.agent.profile());
        let is_same = agent.runs(program);
        let is_own = is_same || profile.is_program(program.path());
        let is_helper =
            profile.is_helper(program, is_own, self.is_helper) || agent.is_relaunched_by(program);
        // An agent that was installed in its workspace has its helpers there too.
        let is_beside = || agent.program.as_ref().is_some_and(|own| own.is_beside(program));
        if !is_helper || !(is_same || self.is_trusted || is_beside()) {
            return self.start_tool(job, program);
        }
        self.is_helper = true;
        let launch = agent.launch(program);
        let calls = agent.with_calls(|calls| launch.named(calls));
        if !calls.is_empty() {
            self.tie = Tie::Agent(Job::new(agent, calls, None));
        }
    }

    fn start_tool(&mut self, job: &Job<C>, program: &Program) {
        let launch = job.agent.launch(program);
        let mut calls = job.agent.with_calls(|calls| launch.named(calls));
        self.is_wrapper = launch.is_cut && calls.is_empty();
        calls.iter().for_each(|call| call.note_start());
        if calls.is_empty() {
            calls.clone_from(&job.calls);
        }
        if calls.is_empty() {
            calls = job.agent.with_calls(|calls| launch.suspects(calls));
        }
        self.is_helper = false;
        self.tie = Tie::Tool(Job::new(&job.agent, calls, program.exec.stdin_pipe));
    }
}
