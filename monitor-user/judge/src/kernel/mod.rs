//! Ties what processes did to the calls that caused it. `docs/attribution.md` has the rules.

mod acts;
mod alias;
mod conduct;
mod deed;
mod files;
mod gaps;
mod gate;
mod pipes;
mod run;
mod sight;
mod table;
mod waiting;
mod written;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use acts::Unnamed;
use alias::Aliases;
use deed::Deed;
use pipes::{Outlet, Pipes};
use run::{Run, Standing, Surroundings};
use waiting::Waiting;
use whoasked_lineage::{Lineage, Program};
use whoasked_policy::Policy;
use whoasked_record::{self as record, Event, Exec, ProcessId, Record, Thread};
use written::{Clients, Written};

use crate::{
    Step,
    court::Court,
    session::{IssuedCall, Setting},
};

type Agent = whoasked_lineage::Agent<Issued>;
type Call = whoasked_lineage::Call<Issued>;
type Tie = whoasked_lineage::Tie<Issued>;

#[derive(Debug, Default)]
pub(crate) struct Kernel {
    lineage: Lineage<Issued, State>,
    waiting: Waiting,
    unnamed: Unnamed,
    aliases: Aliases,
    written: Written,
    /// Those of `policy`.
    clients: Clients,
    policy: Option<Arc<Policy>>,
    /// The process whose second `Fork` came last, and whose `Exec` follows.
    found_again: Option<ProcessId>,
    monitor_paths: Arc<[String]>,
}

#[derive(Debug)]
struct Issued {
    call: Arc<IssuedCall>,
    /// It is a program for the agent to run, so it can do things that its text does not show.
    is_code: bool,
}

/// What is kept for each live process.
#[derive(Debug, Default)]
struct State {
    run: Option<Arc<Run>>,
    /// Shared by the processes of a job.
    job: Arc<Mutex<JobState>>,
    /// The folder at the top of those that it has been listing.
    listed: Option<Arc<str>>,
    /// What a shell has just opened, which may be for the next program that it starts.
    input: Option<Box<Deed>>,
    output: Option<Arc<str>>,
    /// Its arguments or its requests have said which host it talks to.
    has_named_host: bool,
}

#[derive(Debug, Default)]
struct JobState {
    pipes: Pipes,
    noted_gaps: Vec<record::GapKind>,
}

impl Kernel {
    /// Sees every record, before the court does.
    pub fn push(&mut self, court: &mut Court, record: &Record, step: &mut Step) {
        match &record.event {
            Event::Files(files) => {
                step.calls = self.call_ids(files.process);
                self.files(files, court, step);
            }
            // A restarted monitor describes the processes that it finds, and they stay who they were.
            Event::Fork(fork) if !fork.indirect && self.lineage.get(fork.process).is_some() => {
                self.found_again = Some(fork.process);
            }
            Event::Exec(exec) if self.is_described_again(exec) => self.found_again = None,
            Event::Fork(fork) => {
                self.lineage.fork(fork, |parent| parent.for_child(fork.indirect));
                step.calls = self.call_ids(fork.process);
                self.trim(court, step);
            }
            Event::Exec(exec) => {
                self.found_again = None;
                self.exec(exec, court, step);
                step.calls = self.call_ids(exec.process);
                self.trim(court, step);
            }
            Event::Exit(exit) => {
                step.calls = self.call_ids(exit.process);
                self.unnamed.exited(exit.process, court, step);
                let process = self.lineage.exit(exit.process);
                let agent = process.as_ref().and_then(|it| it.tie().first_agent());
                if let Some(agent) = agent.filter(|agent| agent.process == exit.process) {
                    self.waiting.settle(agent, court, step);
                }
            }
            Event::Connect(connect) => {
                step.calls = self.call_ids(connect.process);
                self.connect(connect, court, step);
                self.reached(connect, court, step);
            }
            Event::Traffic(record::Traffic { process, .. })
            | Event::Loaded(record::Loaded { process, .. })
            | Event::Coverage(record::Coverage { process, .. }) => {
                step.calls = self.call_ids(*process);
            }
            Event::Identity(identity) => self.aliases.identify(identity),
            Event::Gap(gap) => self.gap(gap, court, step),
            Event::Sandbox(sandbox) => {
                self.monitor_paths = sandbox.monitor_paths.clone().into();
                self.take_profiles(sandbox, step);
            }
            Event::Tick => {
                self.waiting.tick(record.time, court, step);
                self.unnamed.tick(court, step);
                self.waiting.prune(|id| self.lineage.get(id).is_some());
            }
            Event::End => {
                self.waiting.end(court, step);
                self.unnamed.end(court, step);
                *self = Self::default();
            }
            event => self.hear(event, court, step),
        }
    }

    /// Sees each call once its own arguments are judged.
    pub fn call_issued(&mut self, issued: &Arc<IssuedCall>, call: &record::Call) {
        let Some(agent) = self.agent_of(&call.thread) else { return };
        // A tool that forges a conversation must not take over a call of the agent above it.
        let first = agent.started_as().and_then(Tie::first_agent);
        if first.is_some_and(|it| it.session().as_deref() == Some(&call.thread.session)) {
            return;
        }
        let analysis = &issued.analysis;
        let bare = analysis.commands.first().filter(|_| analysis.scripts.is_empty());
        let bare = bare.filter(|_| analysis.stdin.is_empty()).map(|it| it.argv.join(" "));
        let scripts = analysis.scripts.iter().chain(&bare).map(String::as_str);
        let is_code = !["{", "*** "].iter().any(|start| call.input.trim_start().starts_with(start));
        let types = analysis.stdin.iter().any(|text| !text.is_empty());
        let ticket = Call::new(&issued.id, scripts, Issued { call: Arc::clone(issued), is_code });
        self.lineage.call(&agent, ticket, (types && !call.from_history).then_some(&call.input));
    }

    /// Where the agent works that `process` is, or was started by.
    pub fn setting_under_agent(&self, court: &Court, process: ProcessId) -> Option<Setting> {
        let tie = self.lineage.get(process)?.tie();
        tie.first_agent().map(|_| setting_of_tie(court, tie, process).1)
    }

    fn hear(&mut self, event: &Event, court: &mut Court, step: &mut Step) {
        let Some(Thread { session, process: Some(process), branch }) = event.thread() else {
            return;
        };
        let name = match event {
            Event::Session(session) => Some(session.agent.as_str()),
            _ => None,
        };
        let agent = self.lineage.speak(*process, session, name);
        if name.is_some() {
            self.waiting.adopt(&agent, court);
        }
        if agent.is_subordinate {
            court.deny_authority(*process);
        }
        match event {
            Event::Result(result) => agent.close(&result.text, |call| {
                call.id == result.call_id && call.payload.call.thread.session == *session
            }),
            Event::Reasoning(_) | Event::Call(_) | Event::Answer(_) if branch.is_none() => {
                self.waiting.settle(&agent, court, step);
            }
            _ => {}
        }
    }

    fn is_described_again(&self, exec: &Exec) -> bool {
        let process =
            self.lineage.get(exec.process).filter(|_| self.found_again == Some(exec.process));
        let known = process.and_then(|it| it.state.run.as_ref()).map(|run| &run.program.exec);
        known.is_some_and(|known| known.executable == exec.executable && known.env == exec.env)
    }

    fn exec(&mut self, exec: &Exec, court: &mut Court, step: &mut Step) {
        if !self.policy.as_ref().is_some_and(|policy| Arc::ptr_eq(policy, &court.policy)) {
            self.clients = Clients::of(&court.policy);
            self.policy = Some(Arc::clone(&court.policy));
        }
        let process = self.lineage.process(exec.process);
        // Until an agent within a job has a model, what it starts is still part of that job.
        let starts_job = matches!(process.tie(), Tie::Agent(job) if !job.agent.is_subordinate
            || (job.agent.is_genuine && job.agent.session().is_some()));
        let setting = match process.tie() {
            Tie::Outsider(_) => Setting::default(),
            tie => setting_of_tie(court, tie, exec.process).1,
        };
        let program = Arc::new(Program::new(exec.clone()));
        let earlier = process.state.run.as_ref().filter(|_| !starts_job);
        let around =
            Surroundings { written: &self.written, clients: &self.clients, setting: &setting };
        let mut run = Run::new(Arc::clone(&program), earlier, &around);
        run.output = process.state.output.take().filter(|_| exec.stdout_pipe.is_none());
        let run = Arc::new(run);

        let state = &mut self.lineage.exec(&program, run.standing == Standing::System).state;
        if starts_job {
            let job = JobState { pipes: Pipes::of_job(&run), ..JobState::default() };
            state.job = Arc::new(Mutex::new(job));
        }
        (state.run, state.listed) = (Some(Arc::clone(&run)), None);
        let mut outlets = state.job().pipes.start(&run);
        match state.input.take().filter(|_| exec.stdin_pipe.is_none()) {
            Some(deed) if run.is_network() => outlets.push(Outlet::Network(*deed)),
            Some(deed) => outlets.extend(state.job().pipes.feed(*deed, run)),
            None => {}
        }
        self.drain(outlets, court, step);
        self.started(exec.process, court, step);
    }

    fn agent_of(&self, thread: &Thread) -> Option<Arc<Agent>> {
        self.lineage.get(thread.process?)?.tie().agent().cloned()
    }

    fn call_ids(&self, process: ProcessId) -> Vec<String> {
        let calls = self.lineage.get(process).into_iter().flat_map(|it| it.tie().calls());
        calls.map(|call| call.id.clone()).collect()
    }
}

impl Issued {
    /// The agent may do its work in its own process, or have a server do it.
    fn runs_inside(&self) -> bool {
        self.is_code || self.call.analysis.commands.is_empty()
    }
}

impl State {
    fn job(&self) -> MutexGuard<'_, JobState> {
        self.job.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// After an `indirect` fork, nothing is known of the child's program.
    fn for_child(&mut self, indirect: bool) -> Self {
        Self {
            run: self.run.clone().filter(|_| !indirect),
            job: Arc::clone(&self.job),
            listed: None,
            input: self.input.take(),
            output: self.output.take(),
            has_named_host: self.has_named_host,
        }
    }
}

pub(crate) fn installs_from_repositories(program: &Program) -> bool {
    table::TABLE.installs_from_repositories(program)
}

/// The session that a process works for, and its workspace and home.
fn setting_of_tie(court: &Court, tie: &Tie, process: ProcessId) -> (Option<Arc<str>>, Setting) {
    let Some(agent) = tie.first_agent() else {
        // Its agent's workspace is not known yet, so nothing is taken to be inside.
        return (None, Setting { workspace: None, ..court.setting_of(Some(process)) });
    };
    let called = tie.calls().first().map(|call| call.payload.call.thread.session.as_str().into());
    let session = called.or_else(|| agent.session());
    let setting = setting_of(court, session.as_deref(), agent);
    (session, setting)
}

/// The session's workspace and home, or else those that its agent was started with.
fn setting_of(court: &Court, session: Option<&str>, agent: &Agent) -> Setting {
    if let Some(session) = session.and_then(|id| court.sessions.get(id)) {
        return session.setting_so_far();
    }
    let exec = agent.program.as_ref().map(|program| &program.exec);
    let home = exec.and_then(|exec| exec.env.get("HOME"));
    Setting::new(exec.map(|exec| &*exec.cwd), home.map(String::as_str))
}
