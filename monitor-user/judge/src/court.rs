//! What the judge knows of one sandbox: its sessions, and the processes that may hold them.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use whoasked_policy::Policy;
use whoasked_record::{
    self as record, Event, Exec, Gap, GapKind, Loaded, ProcessId, Sandbox, Thread, Time,
};

use crate::{
    Note, OriginKind, Profiles, Step,
    authorship::Provenance,
    case::Cases,
    gate::GateState,
    session::{Budget, Guards, Hearing, Session, Setting},
    sources::{Channel, Source, Sources},
};

/// Sessions beyond this many are cut down to their grants, least recently heard first.
const MAX_ACTIVE_SESSIONS: usize = 256;
/// Of such sessions, and of those whose agent has exited, this many are kept for a resume.
const MAX_RESTING_SESSIONS: usize = 128;
const LOADED_BYTES_PER_PROCESS: usize = 512 << 10;

#[derive(Debug)]
pub(crate) struct Court {
    pub policy: Arc<Policy>,
    pub sandbox: Sandbox,
    /// The number and time of the record at hand.
    pub record: u64,
    pub time: Time,
    pub sessions: HashMap<String, Session>,
    pub cases: Cases,
    pub guards: Guards,
    pub gate: GateState,
    profiles: Arc<Profiles>,
    processes: HashMap<ProcessId, Process>,
    resting: VecDeque<String>,
    /// Some conversation was missed, and nothing tells whose.
    has_gap: bool,
}

#[derive(Debug, Default)]
struct Process {
    setting: Arc<Setting>,
    cgroup: Option<Arc<str>>,
    loaded: Sources,
    /// The sessions that it has held a connection for.
    sessions: Vec<String>,
    has_gap: bool,
    is_denied: bool,
}

impl Court {
    pub fn new(policy: Arc<Policy>) -> Self {
        Self {
            policy,
            sandbox: Sandbox::default(),
            record: 0,
            time: Time::default(),
            sessions: HashMap::new(),
            cases: Cases::default(),
            guards: Guards::default(),
            gate: GateState::default(),
            profiles: Profiles::built_in(),
            processes: HashMap::new(),
            resting: VecDeque::new(),
            has_gap: false,
        }
    }

    pub fn take(&mut self, event: &Event, step: &mut Step) {
        match event {
            Event::Sandbox(sandbox) => self.describe(sandbox, step),
            Event::Fork(fork) => {
                let parent = self.processes.get(&fork.parent);
                let inherited = parent.map(|it| (Arc::clone(&it.setting), it.cgroup.clone()));
                let child = self.processes.entry(fork.process).or_default();
                (child.setting, child.cgroup) = inherited.unwrap_or_default();
            }
            Event::Exec(exec) => self.exec(exec),
            Event::Exit(exit) => self.exit(exit.process),
            Event::Loaded(loaded) => self.loaded(loaded),
            Event::Gap(gap) => self.gap(gap),
            Event::End => (self.sessions, self.processes, self.resting) = Default::default(),
            _ => {
                let Some(thread) = event.thread() else { return };
                let (record, guards, policy) = (self.record, self.guards, Arc::clone(&self.policy));
                let profile = match event {
                    Event::Session(session) => Some(self.profiles.of(&session.agent)),
                    _ => None,
                };
                let is_denied = self.is_denied(thread);
                let session = self.session(thread);
                match (event, profile) {
                    (Event::Session(facts), Some(profile)) => {
                        session.describe(facts, profile, is_denied)
                    }
                    _ => session.hear(
                        event,
                        &Hearing { record, guards, policy: &policy, is_denied },
                        step,
                    ),
                }
            }
        }
    }

    /// From now on, nothing that `process` sends speaks for the user, and its calls have no grants.
    pub fn deny_authority(&mut self, process: ProcessId) {
        self.processes.entry(process).or_default().is_denied = true;
    }

    pub fn is_denied(&self, thread: &Thread) -> bool {
        thread
            .process
            .and_then(|id| self.processes.get(&id))
            .is_some_and(|process| process.is_denied)
    }

    /// The home and working folder with which `process` last started a program.
    pub fn setting_of(&self, process: Option<ProcessId>) -> Setting {
        let process = process.and_then(|id| self.processes.get(&id));
        process.map(|process| Setting::clone(&process.setting)).unwrap_or_default()
    }

    /// The cgroup by which `process` or its ancestor entered the sandbox.
    pub fn cgroup_of(&self, process: ProcessId) -> Option<&str> {
        self.processes.get(&process)?.cgroup.as_deref()
    }

    /// The session of `thread`, up to date with what its process has loaded or missed.
    pub fn session(&mut self, thread: &Thread) -> &mut Session {
        if self.sessions.get(&thread.session).is_none_or(|session| session.is_resting) {
            self.resting.retain(|id| *id != thread.session);
            self.make_room();
        }
        let session = self.sessions.entry(thread.session.clone()).or_insert_with(|| {
            let budget = if self.sandbox.source == record::Source::Live {
                Budget::LIVE
            } else {
                Budget::LOG
            };
            Session::new(self.profiles.of(""), budget)
        });
        (session.last_heard, session.is_resting) = (self.record, false);
        session.has_gap |= self.has_gap;
        if let Some(id) = thread.process {
            let process = self.processes.entry(id).or_default();
            if !session.holders.contains(&id) {
                session.holders.push(id);
                process.sessions.push(thread.session.clone());
            }
            session.has_gap |= process.has_gap;
            session.inherit(&process.setting, &process.loaded);
        }
        session
    }

    fn describe(&mut self, sandbox: &Sandbox, step: &mut Step) {
        if sandbox.profiles != self.sandbox.profiles {
            match Profiles::with(&sandbox.profiles) {
                Ok(profiles) => self.profiles = Arc::new(profiles),
                Err(_) => {
                    let text =
                        "This release cannot read the authorship profiles that were in force.";
                    step.notes.push(Note { session_id: None, text: text.into() });
                }
            }
        }
        (self.policy, self.sandbox) = (self.policy.within(sandbox), sandbox.clone());
    }

    fn exec(&mut self, exec: &Exec) {
        let process = self.processes.entry(exec.process).or_default();
        let home = exec.env.get("HOME").or(process.setting.home.as_ref()).cloned();
        process.setting = Arc::new(Setting::new(Some(&exec.cwd), home.as_deref()));
        process.cgroup = exec.cgroup.as_deref().map(Arc::from).or(process.cgroup.take());
    }

    pub fn exit(&mut self, id: ProcessId) {
        for name in self.processes.remove(&id).map(|process| process.sessions).unwrap_or_default() {
            let Some(session) = self.sessions.get_mut(&name) else { continue };
            session.holders.retain(|holder| *holder != id);
            if session.holders.is_empty() {
                self.rest(name);
            }
        }
    }

    fn loaded(&mut self, Loaded { process, path, text }: &Loaded) {
        let profile = self.profiles.of("");
        if profile.prompt_history.iter().any(|part| path.contains(part)) {
            return;
        }
        let provenance =
            Provenance::new(profile.kind_of_file(path).unwrap_or(OriginKind::Context), path);
        let mut source = Source::new(self.record, provenance, Channel::Loaded, text);
        source.is_command = profile.bare_commands.iter().any(|part| path.contains(part));
        self.processes.entry(*process).or_default().loaded.add(source, LOADED_BYTES_PER_PROCESS);
    }

    pub fn gap(&mut self, gap: &Gap) {
        if !matches!(gap.kind, GapKind::Conversation | GapKind::LateAttach | GapKind::Store) {
            return;
        }
        let affected: Vec<String> = match (&gap.session, gap.process) {
            (Some(session), _) => {
                self.session(&Thread { session: session.clone(), ..Thread::default() });
                vec![session.clone()]
            }
            (None, Some(process)) => {
                let process = self.processes.entry(process).or_default();
                process.has_gap = true;
                process.sessions.clone()
            }
            (None, None) => {
                self.has_gap = true;
                self.sessions.keys().cloned().collect()
            }
        };
        for id in affected {
            self.sessions.entry(id).and_modify(|session| session.has_gap = true);
        }
    }

    fn make_room(&mut self) {
        if self.sessions.len() < MAX_ACTIVE_SESSIONS + self.resting.len() {
            return;
        }
        let active = self.sessions.iter().filter(|(_, session)| !session.is_resting);
        if let Some((id, _)) = active.min_by_key(|(_, session)| session.last_heard) {
            self.rest(id.clone());
        }
    }

    fn rest(&mut self, id: String) {
        let Some(session) = self.sessions.get_mut(&id).filter(|session| !session.is_resting) else {
            return;
        };
        session.rest(&self.policy);
        self.resting.push_back(id);
        if self.resting.len() <= MAX_RESTING_SESSIONS {
            return;
        }
        let Some((id, oldest)) =
            self.resting.pop_front().and_then(|id| self.sessions.remove_entry(&id))
        else {
            return;
        };
        for holder in oldest.holders {
            self.processes
                .entry(holder)
                .and_modify(|process| process.sessions.retain(|held| *held != id));
        }
    }
}
