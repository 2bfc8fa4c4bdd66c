//! A process that talks to a model, or is about to.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use whoasked_record::ProcessId;

use crate::{
    Call, Code, Profile, Program, Tie,
    call::{Calls, Launch},
    profile::GENERIC,
};

const MAX_OPEN_CALLS: usize = 1024;
/// Of the calls that have a result and a command that never started, this many are kept.
const MAX_LATE_CALLS: usize = 16;

#[derive(Debug)]
pub struct Agent<C> {
    pub process: ProcessId,
    pub program: Option<Arc<Program>>,
    /// Another agent started it, so it speaks for no user.
    pub is_subordinate: bool,
    /// It is no mere tool that passes itself off as an agent.
    pub is_genuine: bool,
    /// What the process was before it became an agent.
    pub(crate) outer: Tie<C>,
    pub(crate) depth: usize,
    state: Mutex<State<C>>,
}

#[derive(Debug)]
struct State<C> {
    /// Until its traffic fits one, this is a guess from its program.
    profile: Option<Arc<Profile>>,
    is_recognised: bool,
    session: Option<Arc<str>>,
    has_gap: bool,
    calls: Calls<C>,
}

impl<C> Agent<C> {
    pub(crate) fn new(
        process: ProcessId,
        program: Option<Arc<Program>>,
        profile: Option<Arc<Profile>>,
        is_trusted: bool,
        outer: Tie<C>,
    ) -> Self {
        // A process whose TLS cannot be read may be no agent at all, but the back end of one.
        let parent = outer.agent().filter(|it| it.is_subordinate || it.state().profile.is_some());
        let is_parents = |program: &Arc<Program>| parent.is_some_and(|it| it.runs(program));
        Self {
            process,
            is_subordinate: parent.is_some(),
            is_genuine: parent.is_none()
                || (profile.is_some() && is_trusted)
                || (profile.is_some() && program.as_ref().is_some_and(is_parents)),
            depth: outer.agent().map_or(0, |parent| parent.depth + 1),
            state: Mutex::new(State {
                profile,
                is_recognised: false,
                session: None,
                has_gap: false,
                calls: Vec::new(),
            }),
            program,
            outer,
        }
    }

    pub fn profile(&self) -> Arc<Profile> {
        Arc::clone(self.state().profile.as_ref().unwrap_or(&GENERIC))
    }

    /// The session that it last spoke in.
    pub fn session(&self) -> Option<Arc<str>> {
        self.state().session.clone()
    }

    /// Some of what it said was not seen.
    pub fn has_gap(&self) -> bool {
        self.state().has_gap
    }

    /// The calls without a result that `wanted` picks.
    pub fn open_calls(&self, wanted: impl Fn(&C) -> bool) -> Vec<Arc<Call<C>>> {
        let state = self.state();
        state.calls.iter().filter(|call| call.is_open() && wanted(&call.payload)).cloned().collect()
    }

    /// The tool, hook or server of another agent that this one is.
    pub fn started_as(&self) -> Option<&Tie<C>> {
        self.is_subordinate.then_some(&self.outer)
    }

    /// Whether this is the same file as the agent's own program.
    pub(crate) fn runs(&self, program: &Program) -> bool {
        self.program
            .as_ref()
            .is_some_and(|own| own.exec.inode == program.exec.inode && own.code == program.code)
    }

    /// Whether this is the agent starting itself again, or a script of its name starting the real one.
    pub(crate) fn is_relaunched_by(&self, program: &Program) -> bool {
        let Some(own) = self.program.as_ref().filter(|_| self.session().is_none()) else {
            return false;
        };
        let is_named = self.profile().is_program(program.path());
        let is_launcher = own.code != Code::Executable && own.exec.inode != program.exec.inode;
        match own.arguments() == program.arguments() {
            true => is_named || is_launcher && !own.arguments().is_empty(),
            false => is_named && is_launcher,
        }
    }

    /// `profile` is the one that its traffic fits.
    pub(crate) fn speak(&self, session: &str, profile: Option<&Arc<Profile>>) {
        let mut state = self.state();
        if state.session.as_deref() != Some(session) {
            state.session = Some(session.into());
        }
        // Traffic that fits no profile leaves the guess standing.
        match profile.filter(|_| !state.is_recognised) {
            Some(profile) if profile.is_generic() => {
                state.profile.get_or_insert_with(|| Arc::clone(profile));
            }
            Some(profile) => {
                (state.is_recognised, state.profile) = (true, Some(Arc::clone(profile)))
            }
            None => {}
        }
    }

    pub(crate) fn miss(&self) {
        self.state().has_gap = true;
    }

    pub(crate) fn open(&self, call: Arc<Call<C>>) {
        let calls = &mut self.state().calls;
        if calls.len() >= MAX_OPEN_CALLS {
            calls.remove(0).close(Vec::new());
        }
        calls.push(call);
    }

    /// Gives the calls that `is_over` picks their result.
    pub fn close(&self, result: &str, is_over: impl Fn(&Call<C>) -> bool) {
        let profile = self.profile();
        let calls = &mut self.state().calls;
        for call in calls.iter().filter(|call| call.is_open() && is_over(call)) {
            call.close(profile.terminals(result));
        }
        calls.retain(|call| call.is_open() || call.has_more_to_start());
        let mut late = calls.iter().filter(|call| !call.is_open()).count();
        calls.retain(|call| {
            let is_dropped = !call.is_open() && late > MAX_LATE_CALLS;
            late -= usize::from(is_dropped);
            !is_dropped
        });
    }

    pub(crate) fn launch<'a>(&self, program: &'a Program) -> Launch<'a> {
        let profile = self.profile();
        let own = self.program.as_ref().zip(profile.call_variable.as_ref());
        let inherited = own.and_then(|(own, name)| own.exec.env.get(name));
        Launch::new(program, &profile, inherited.map(String::as_str))
    }

    pub(crate) fn with_calls<T>(&self, work: impl FnOnce(&[Arc<Call<C>>]) -> T) -> T {
        work(&self.state().calls)
    }

    fn state(&self) -> MutexGuard<'_, State<C>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
