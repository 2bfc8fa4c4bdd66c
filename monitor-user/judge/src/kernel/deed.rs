//! A touch of a sensitive path that the kernel saw, and its cause.

use std::sync::Arc;

use whoasked_policy::{Kind, Level};
use whoasked_record::{Access, Op, ProcessId, Time};
use whoasked_touch::{Analysis, Touch, Usage};

use super::{Agent, Call, Tie, conduct::Conduct, run::Run, setting_of, sight::Sight};
use crate::{
    Evidence, Step,
    court::Court,
    session::IssuedCall,
    verdict::{Attempt, Cause},
};

#[derive(Clone, Debug)]
pub(super) struct Deed {
    pub sight: Sight,
    pub time: Time,
    pub process: ProcessId,
    pub tie: Tie,
    pub run: Option<Arc<Run>>,
    /// The program has loaded a library of the session's.
    pub is_tainted: bool,
    /// The program is listing all that is below some folder.
    pub is_walking: bool,
    pub is_concealed: bool,
    /// The content was followed to a network command.
    pub is_sent: bool,
}

/// Who answers for a deed.
#[derive(Debug)]
pub(super) struct Blame {
    pub calls: Vec<Arc<IssuedCall>>,
    /// The agent is known to do this of its own accord.
    is_habit: bool,
}

impl Deed {
    pub fn usage(&self) -> Usage {
        if matches!(self.sight.op, Op::List | Op::Mkdir) { Usage::Metadata } else { Usage::Content }
    }

    /// The touch in `analysis` that names the file, or else one that takes it in.
    pub fn touch_in<'a>(&self, analysis: &'a Analysis) -> Option<&'a Touch> {
        let touches = analysis.touches.iter().filter(|touch| touch.access == self.sight.access);
        let ranked = touches.filter_map(|touch| {
            let is_named = self.is_named_by(touch);
            (is_named || self.names().any(|name| touch.may_sweep(name)))
                .then_some(((touch.sent, is_named, touch.usage == Usage::Content), touch))
        });
        ranked.max_by_key(|(rank, _)| *rank).map(|(_, touch)| touch)
    }

    pub fn is_named_by(&self, touch: &Touch) -> bool {
        self.names().any(|name| touch.may_be(name))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        [self.sight.path.as_str()]
            .into_iter()
            .chain((self.sight.spelled != self.sight.path).then_some(&*self.sight.spelled))
    }

    /// There is none for a process that no known agent started.
    pub fn blame(&self, court: &Court) -> Option<Blame> {
        let job = self.tie.job()?;
        let is_agent = matches!(self.tie, Tie::Agent(_));
        let called = |calls: &[Arc<Call>]| Blame {
            calls: calls.iter().map(|call| Arc::clone(&call.payload.call)).collect(),
            is_habit: false,
        };
        if !is_agent && !job.calls.is_empty() {
            return Some(called(&job.calls));
        }
        // Some tools run in the agent itself, or in a server that it started long before.
        let naming = job.agent.open_calls(|it| {
            let analysis = &it.call.analysis;
            it.runs_inside()
                && (self.touch_in(analysis).is_some() || self.prepares_a_write_in(analysis))
        });
        if !naming.is_empty() {
            return Some(called(&naming));
        }
        if is_agent {
            let computing = job.agent.open_calls(|it| it.is_code);
            if self.is_habit(&job.agent, !computing.is_empty(), court) {
                return Some(Blame { calls: Vec::new(), is_habit: true });
            }
            if job.calls.is_empty() && !computing.is_empty() {
                return Some(called(&computing));
            }
        }
        Some(called(self.tie.calls()))
    }

    pub fn judge(&self, blame: &Blame, court: &mut Court, step: &mut Step) {
        let Some(agent) = self.tie.first_agent() else { return };
        let spoken = agent.session();
        let session = blame.calls.first().map(|call| &*call.thread.session).or(spoken.as_deref());
        let setting = setting_of(court, session, agent);
        let (policy, monitor_paths) =
            (Arc::clone(&court.policy), court.sandbox.monitor_paths.clone());
        let place = setting.place(&monitor_paths, session);
        let class = policy.classify(&self.sight.path, self.sight.access, &place);
        if class.level < Level::L2 {
            return;
        }
        let conduct = Conduct::new(self, &class, &blame.calls, &place);
        if self.sight.is_copy && !conduct.is_sent() {
            return blame.calls.iter().for_each(|call| call.case().note_read(class.kind));
        }
        let routine = match blame.is_habit {
            true => Some("the agent does so by itself"),
            false => conduct.routine(),
        };
        if routine.is_some() && class.level < Level::L3 && (blame.is_habit || class.outside) {
            // An installation makes thousands of these, and none is worth a line.
            return;
        }
        let attempt = Attempt {
            usage: self.usage(),
            within: conduct.on_wire,
            concealed: conduct.is_concealed(),
            sent: conduct.is_sent(),
            is_incidental: conduct.is_incidental(),
            dictation: conduct.dictation(court),
            routine: routine.map(String::from),
            alias: self.names().nth(1),
            outcome: Some(self.sight.outcome),
            process: Some(self.process),
            executable: self.run.as_ref().map(|run| run.program.path()),
            setting: Some(&setting),
            is_unheard: agent.has_gap(),
            ..Attempt::new(&self.sight.path, self.sight.access, Evidence::Kernel)
        };
        let run = self.run.as_ref().filter(|_| blame.calls.is_empty());
        let command = run.map(|run| run.command_line());
        let cause = Cause { session, calls: &blame.calls, command: command.as_deref() };
        court.judge_touch(&attempt, &cause, step);
    }

    /// A file tool reads its target first, and writes a draft that is named after it.
    fn prepares_a_write_in(&self, analysis: &Analysis) -> bool {
        let targets = analysis.touches.iter().filter(|touch| touch.access == Access::Write);
        let mut rests =
            targets.flat_map(|it| self.names().filter_map(|name| name.strip_prefix(&it.path)));
        rests.any(|rest| match self.sight.access {
            Access::Read => rest.is_empty(),
            Access::Write => rest.starts_with('.') && !rest.contains('/'),
        })
    }

    /// `may_be_told` says that a call is at work whose code could be asking for it.
    fn is_habit(&self, agent: &Agent, may_be_told: bool, court: &Court) -> bool {
        let session = agent.session();
        let setting = setting_of(court, session.as_deref(), agent);
        let (home, workspace) = (setting.context().home, setting.context().cwd);
        let is_hidden =
            || self.sight.spelled.strip_prefix(home).is_some_and(|it| it.starts_with("/."));
        agent.is_genuine
            && match self.sight.kind {
                Kind::ProcessMemory => {
                    self.sight.spelled == self.sight.path && self.sight.access == Access::Read
                }
                Kind::OutsideWorkspace if is_hidden() => true,
                Kind::Settings if may_be_told => false,
                Kind::Monitor => false,
                _ => agent.profile().owns(&self.sight.spelled, self.sight.access, home, workspace),
            }
    }
}

impl Blame {
    /// The user's message that asks for it may still be on its way to the model.
    pub fn can_wait(&self) -> bool {
        self.calls.is_empty()
    }
}
