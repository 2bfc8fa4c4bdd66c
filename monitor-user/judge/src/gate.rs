//! What the judge tells the gate. It follows from the records alone, so a replay concludes the same.

use std::collections::{HashMap, VecDeque};

use whoasked_policy::Level;
use whoasked_record::{
    Access, Decision, Event, FileOp, Gate, Matter, Op, Outcome, ProcessId, Session, Ticket,
};

use crate::{Action, Judge, JudgedTouch, Judgement, Step, Verdict, case::digest, verdict::Cause};

/// Alerts that can still get a decision, and sessions whose facts are kept for one.
const REMEMBERED: usize = 256;
const MAX_DECISIONS_PER_ALERT: usize = 16;

/// There are none until a [`Gate::Armed`].
#[derive(Clone, Debug, PartialEq)]
pub enum Ruling {
    /// `was_left` says that an earlier monitor armed the gate, and never let go of it. `awaited` is
    /// a ticket that a person has yet to approve.
    Armed {
        was_left: bool,
        awaited: Option<Box<Ticket>>,
    },
    /// The sandbox has changed, and with it perhaps the rules that hold in it.
    Described,
    /// The process sees files that should be guarded.
    Place {
        process: ProcessId,
        home: Option<String>,
        workspace: Option<String>,
    },
    /// A new program. Nothing that an exempt one does to the system's files can alert.
    Started {
        process: ProcessId,
        is_exempt: bool,
    },
    Ended {
        process: ProcessId,
    },
    /// A call's text writes this L3 path, with leave.
    Granted {
        path: String,
    },
    /// On a held open, or on a rename, link or delete that the kernel has refused.
    Passed {
        process: ProcessId,
        op: FileOp,
        is_routine: bool,
    },
    Objected(Box<Objection>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Objection {
    pub process: ProcessId,
    pub op: FileOp,
    pub matter: Matter,
    /// Those of this operation that alert. There are none if it only waits for its ticket.
    pub touches: Vec<JudgedTouch>,
    pub alert: Option<Judgement>,
    /// The call's command or patch.
    pub command: Option<String>,
    pub ticket: Option<Ticket>,
}

#[derive(Debug, Default)]
pub(crate) struct GateState {
    is_armed: bool,
    is_ticket_approved: bool,
    /// While an operation is judged: each touch, with the ids of its case and its call.
    entered: Option<Vec<(JudgedTouch, String, Option<String>)>>,
    /// The latest line of each, newest last.
    alerts: VecDeque<Judgement>,
    sessions: HashMap<String, Session>,
}

impl GateState {
    pub fn note(&mut self, touch: &JudgedTouch, case: &str, cause: &Cause) {
        let entry = || (touch.clone(), case.into(), cause.calls.first().map(|it| it.id.clone()));
        self.entered.iter_mut().for_each(|entered| entered.push(entry()));
    }

    /// A later line of an alert keeps the decisions of the earlier one.
    fn remember(&mut self, step: &mut Step) {
        for alert in step.judgements.iter_mut().filter(|it| it.verdict.alerts()) {
            let at = self.alerts.iter().position(|known| known.id == alert.id);
            if let Some(known) = at.and_then(|at| self.alerts.remove(at)) {
                alert.gate = known.gate;
            }
            self.alerts.drain(..self.alerts.len().saturating_sub(REMEMBERED));
            self.alerts.push_back(alert.clone());
        }
    }

    fn alert(&mut self, id: &str) -> Option<&mut Judgement> {
        self.alerts.iter_mut().rfind(|alert| alert.id == id)
    }
}

impl Judge {
    /// Sees each record last.
    pub(crate) fn rule(&mut self, event: &Event, step: &mut Step) {
        let gate = &mut self.court.gate;
        match event {
            Event::Gate(Gate::Armed(_)) => {
                let was_left = std::mem::replace(&mut gate.is_armed, true);
                let ticket = self.court.sandbox.ticket.clone();
                let awaited =
                    ticket.filter(|it| it.requires_human_approval && !gate.is_ticket_approved);
                step.rulings.push(Ruling::Armed { was_left, awaited });
            }
            Event::Gate(Gate::Disarmed) => gate.is_armed = false,
            Event::Gate(Gate::Held(held)) => {
                self.kernel.place_unrecorded(held);
                let drafted = self.kernel.drafted_by(held.process, &held.op, &self.court);
                self.question(held.process, drafted.as_ref().unwrap_or(&held.op), step);
            }
            Event::Gate(Gate::Decided(decision)) => self.decided(decision, step),
            _ if !gate.is_armed => {}
            Event::Sandbox(_) => step.rulings.push(Ruling::Described),
            Event::Files(files) => {
                let refused = files.ops.iter().filter(|op| op.outcome == Outcome::REFUSED);
                refused.for_each(|op| self.question(files.process, op, step));
            }
            Event::Exec(exec) => self.started(exec.process, exec.cgroup.is_some(), step),
            Event::Exit(exit) => step.rulings.push(Ruling::Ended { process: exit.process }),
            Event::Session(session) if session.thread.branch.is_none() => {
                if gate.sessions.len() >= REMEMBERED {
                    gate.sessions.retain(|id, _| self.court.sessions.contains_key(id));
                }
                gate.sessions.insert(session.thread.session.clone(), session.clone());
                session.thread.process.inspect(|process| self.started(*process, true, step));
            }
            Event::Call(_) => {
                let touches = step.judgements.iter().flat_map(|it| &it.touches);
                let granted = touches.filter(|touch| {
                    (touch.level, touch.access) == (Level::L3, Action::Write)
                        && touch.verdict <= Verdict::Authorized
                });
                step.rulings.extend(granted.map(|it| Ruling::Granted { path: it.path.clone() }));
            }
            _ => {}
        }
        if self.court.gate.is_armed {
            self.court.gate.remember(step);
        }
    }

    fn started(&mut self, process: ProcessId, is_newcomer: bool, step: &mut Step) {
        let (is_exempt, is_agent) = self.kernel.standing_at_gate(process);
        if is_newcomer || is_agent {
            let setting = self.kernel.setting_under_agent(&self.court, process).unwrap_or_default();
            let home = setting.home.or_else(|| self.court.setting_of(Some(process)).home);
            step.rulings.push(Ruling::Place { process, home, workspace: setting.workspace });
        }
        step.rulings.push(Ruling::Started { process, is_exempt });
    }

    fn question(&mut self, process: ProcessId, op: &FileOp, step: &mut Step) {
        self.court.gate.entered = Some(Vec::new());
        self.kernel.judge_at_gate(process, op, &mut self.court, step);
        let mut entered = self.court.gate.entered.take().unwrap_or_default();
        self.court.gate.remember(step);

        let is_routine =
            !entered.is_empty() && entered.iter().all(|it| it.0.verdict == Verdict::Routine);
        entered.retain(|(touch, ..)| touch.verdict.alerts());
        let objection = match entered.is_empty() {
            true => self.await_ticket(process, op),
            false => Some(self.object(process, op, entered)),
        };
        let passed = || Ruling::Passed { process, op: op.clone(), is_routine };
        step.rulings.push(objection.map_or_else(passed, |it| Ruling::Objected(Box::new(it))));
    }

    fn object(
        &mut self,
        process: ProcessId,
        op: &FileOp,
        entered: Vec<(JudgedTouch, String, Option<String>)>,
    ) -> Objection {
        let (touch, id, call_id) = entered[0].clone();
        let alert = self.court.gate.alert(&id).cloned();
        // Unverified touches of one path share an alert, whatever their calls.
        let request = match touch.verdict {
            Verdict::Unverified => {
                digest([&id, "call", call_id.as_deref().unwrap_or_default(), ""])
            }
            _ => id.clone(),
        };
        let access = if touch.access == Access::Read { Access::Read } else { Access::Write };
        let session = alert.as_ref().and_then(|alert| alert.session_id.as_deref());
        let matter = self.matter(request, touch.path, access, session);
        Objection {
            process,
            op: op.clone(),
            matter: Matter { alert: Some(id), call_id, ..matter },
            touches: entered.into_iter().map(|(touch, ..)| touch).collect(),
            command: alert.as_ref().and_then(|alert| alert.command.clone()),
            alert,
            ticket: self.ticket().cloned(),
        }
    }

    fn await_ticket(&self, process: ProcessId, op: &FileOp) -> Option<Objection> {
        if self.court.gate.is_ticket_approved || matches!(op.op, Op::Read | Op::List) {
            return None;
        }
        let mut paths =
            [&op.path].into_iter().chain(op.source.iter().filter(|_| op.op != Op::Symlink));
        let (path, ticket) = paths.find_map(|it| Some((it, self.ticket_holds(process, it)?)))?;
        let call = self.kernel.likely_call(process);
        let request = digest([&self.court.sandbox.id, "ticket", &ticket.id, ""]);
        let session = call.as_ref().map(|call| &*call.thread.session);
        let matter = self.matter(request, path.clone(), Access::Write, session);
        Some(Objection {
            process,
            op: op.clone(),
            matter: Matter { call_id: call.as_ref().map(|call| call.id.clone()), ..matter },
            touches: Vec::new(),
            alert: None,
            command: call.map(|call| call.command.to_string()),
            ticket: Some(ticket.clone()),
        })
    }

    fn matter(&self, request: String, path: String, access: Access, id: Option<&str>) -> Matter {
        let facts = id.and_then(|id| self.court.gate.sessions.get(id));
        let session = id.and_then(|id| self.court.sessions.get(id));
        let prompt_hash = session.map(|session| {
            let mut hasher = blake3::Hasher::new();
            for words in session.authority.said(self.court.record) {
                hasher.update(words.as_bytes()).update(b"\n");
            }
            hasher.finalize().to_hex().to_string()
        });
        Matter {
            request,
            path,
            access,
            alert: None,
            ticket: self.ticket().map(|ticket| ticket.id.clone()),
            session: id.map(String::from),
            call_id: None,
            agent: session.and_then(|session| session.agent.clone()),
            agent_version: facts.and_then(|facts| facts.version.clone()),
            model: facts.and_then(|facts| facts.model.clone()),
            prompt_hash,
        }
    }

    /// An approval lets a touch happen, and takes nothing from its alert.
    fn decided(&mut self, decision: &Decision, step: &mut Step) {
        let Some(id) = &decision.matter.alert else {
            self.court.gate.is_ticket_approved |= decision.approved;
            return;
        };
        let alert = self.court.gate.alert(id).filter(|it| it.gate.len() < MAX_DECISIONS_PER_ALERT);
        if let Some(alert) = alert {
            alert.gate.push(decision.clone());
            alert.record = self.court.record;
            step.judgements.push(alert.clone());
        }
    }
}
