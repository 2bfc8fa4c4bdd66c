//! Carries the judge's rulings to the kernel's gate, and its objections to a person.

pub mod api;
mod desk;
mod plan;

use std::{
    collections::HashMap, net::SocketAddr, path::PathBuf, process::Command, sync::Arc,
    time::Duration,
};

use anyhow::Result;
use api::{Errand, Server, TokenHash};
use desk::{Desk, Effect, Stopped};
use whoasked_judge::{Objection, Ruling};
use whoasked_policy::Policy;
use whoasked_record::{self as record, Armed, Event, FileOp, Gap, GapKind, Mode, Op, Ticket, Time};
use whoasked_sensor::{
    Sensor,
    gate::{self as kernel, News, Place, Token},
};

use super::{Feed, Listener};

pub struct Settings {
    pub mode: Mode,
    pub timeout: Duration,
    /// Where the socket for approvals goes.
    pub store: PathBuf,
    pub api: Option<(SocketAddr, TokenHash)>,
    pub keeper: Box<dyn Fn() -> Command>,
}

pub struct Gate {
    pub armed: Armed,
    kernel: kernel::Gate,
    server: Server,
    timeout: Duration,
    policy: Arc<Policy>,
    wards: HashMap<u32, Ward>,
}

struct Ward {
    desk: Desk<Token>,
    /// The ticket, until a person has approved it.
    awaited: Option<Box<Ticket>>,
}

impl Gate {
    pub fn start(sensor: &mut Sensor, policy: Arc<Policy>, settings: Settings) -> Result<Self> {
        let Settings { mode, timeout, store, api, keeper } = settings;
        let kernel = kernel::Gate::start(sensor, keeper)?;
        if let Some((address, _)) = &api {
            kernel.close_port(sensor, address.port())?;
        }
        let armed = Armed { mode, guards_names: kernel.names_refusal().is_none() };
        let server = Server::start(&store, kernel.roll(), api)?;
        Ok(Self { armed, kernel, server, timeout, policy, wards: HashMap::new() })
    }

    /// Call it after each poll of the sensor.
    pub fn tend(
        &mut self,
        sensor: &mut Sensor,
        feeds: &mut HashMap<u32, Feed>,
        listener: &mut impl Listener,
    ) {
        feeds.values_mut().for_each(|feed| self.follow(feed, None, listener));
        for news in self.kernel.poll(sensor) {
            match news {
                News::Question { token, sandbox, held } => {
                    match feeds.get_mut(&sandbox).zip(held) {
                        Some((feed, held)) => {
                            feed.push(Time::now(), Event::Gate(record::Gate::Held(held)), listener);
                            self.follow(feed, Some(token), listener);
                        }
                        None => self.kernel.answer(token, true),
                    }
                }
                News::Released => feeds.values_mut().for_each(|it| self.expire(it, true, listener)),
                News::Lapse { sandbox, detail } => {
                    feeds.entry(sandbox).and_modify(|feed| lapse(feed, detail, listener));
                }
            }
        }
        feeds.values_mut().for_each(|feed| self.expire(feed, false, listener));
        while let Ok(errand) = self.server.errands.try_recv() {
            self.run(errand, feeds, listener);
        }
    }

    /// Guards the files that the monitor sees, before a command starts among them.
    pub fn guard_here(
        &mut self,
        feed: &mut Feed,
        place: Place,
        listener: &mut impl Listener,
    ) -> Result<()> {
        feed.push(Time::now(), Event::Gate(record::Gate::Armed(self.armed)), listener);
        self.follow(feed, None, listener);
        Ok(self.kernel.guard_here(feed.number, place)?)
    }

    pub fn set_policy(&mut self, policy: Arc<Policy>, feeds: &HashMap<u32, Feed>) {
        self.policy = policy;
        feeds.values().for_each(|feed| self.replan(feed, false));
    }

    pub fn release(&mut self, feed: &mut Feed, listener: &mut impl Listener) {
        self.follow(feed, None, listener);
        self.expire(feed, true, listener);
        if self.wards.remove(&feed.number).is_some() {
            self.kernel.release(feed.number);
            feed.push(Time::now(), Event::Gate(record::Gate::Disarmed), listener);
        }
    }

    /// Acts on the feed's rulings. `token` is the held open that they are about, if there is one.
    fn follow(&mut self, feed: &mut Feed, mut token: Option<Token>, listener: &mut impl Listener) {
        for ruling in std::mem::take(&mut feed.rulings) {
            match ruling {
                Ruling::Armed { was_left, awaited } => {
                    self.admit(feed, was_left, awaited, listener)
                }
                Ruling::Described => self.replan(feed, false),
                Ruling::Place { process, home, workspace } => {
                    self.kernel.guard(feed.number, process, Place { home, workspace });
                }
                Ruling::Objected(objection) => {
                    let Some(ward) = self.wards.get_mut(&feed.number) else { continue };
                    let stopped = Stopped { objection, token: token.take() };
                    let effects = ward.desk.submit(stopped, Time::now());
                    self.carry_out(effects, feed, listener);
                }
                ruling => self.permit(feed.number, &ruling, token.is_some()),
            }
        }
        token.inspect(|token| self.kernel.answer(*token, true));
    }

    fn admit(
        &mut self,
        feed: &mut Feed,
        was_left: bool,
        awaited: Option<Box<Ticket>>,
        listener: &mut impl Listener,
    ) {
        let Some(sandbox) = feed.kept_as.clone() else { return };
        if was_left {
            lapse(feed, "the last monitor died, and the gate was open until now".into(), listener);
        }
        let planner = plan::planner(&self.policy, &sandbox, awaited.as_deref());
        if let Err(cause) = self.kernel.admit(feed.number, &sandbox.id, planner) {
            lapse(feed, format!("nothing is guarded: {cause}"), listener);
        }
        let desk = Desk::new(sandbox.id, self.armed.mode, self.timeout);
        self.wards.insert(feed.number, Ward { desk, awaited });
        feed.flush();
    }

    fn replan(&mut self, feed: &Feed, waits: bool) {
        if let Some((ward, sandbox)) = self.wards.get(&feed.number).zip(feed.kept_as.as_ref()) {
            let planner = plan::planner(&self.policy, sandbox, ward.awaited.as_deref());
            self.kernel.replan(feed.number, planner, waits);
        }
    }

    /// The kernel cannot ask about a rename, link or delete, so it is told beforehand.
    fn permit(&self, sandbox: u32, ruling: &Ruling, is_held: bool) {
        let Some(mut names) = self.kernel.names() else { return };
        match ruling {
            Ruling::Started { process, is_exempt } => {
                names.forget(*process);
                if *is_exempt { names.exempt(*process) } else { names.enforce(sandbox) }
            }
            Ruling::Ended { process } => names.forget(*process),
            Ruling::Granted { path } => names.permit(sandbox, path, true),
            Ruling::Passed { op, .. } if !is_held => {
                changed_by(op).for_each(|path| names.permit(sandbox, path, false));
            }
            Ruling::Passed { process, op, is_routine }
                if *is_routine || !matches!(op.op, Op::Read | Op::List) =>
            {
                names.permit_process(sandbox, *process, &op.path, *is_routine);
            }
            _ => {}
        }
    }

    fn expire(&mut self, feed: &mut Feed, all: bool, listener: &mut impl Listener) {
        if let Some(ward) = self.wards.get_mut(&feed.number) {
            let effects = ward.desk.expire(all, Time::now());
            self.carry_out(effects, feed, listener);
        }
    }

    fn run(
        &mut self,
        errand: Errand,
        feeds: &mut HashMap<u32, Feed>,
        listener: &mut impl Listener,
    ) {
        match errand {
            Errand::List(reply) => {
                let pending = self.wards.values().flat_map(|ward| ward.desk.pending());
                let mut pending: Vec<_> = pending.cloned().collect();
                pending.sort_by_key(|request| request.asked);
                let _ = reply.send(pending);
            }
            Errand::Decide { id, approved, how, by, reply } => {
                for feed in feeds.values_mut() {
                    let Some(ward) = self.wards.get_mut(&feed.number) else { continue };
                    let effects =
                        ward.desk.decide(&id, approved, how, Some(by.clone()), Time::now());
                    let Some(Effect::Record(record::Gate::Decided(decision))) = effects.first()
                    else {
                        continue;
                    };
                    let decision = record::Decision::clone(decision);
                    self.carry_out(effects, feed, listener);
                    let _ = reply.send(decision);
                }
            }
        }
    }

    fn carry_out(
        &mut self,
        effects: Vec<Effect<Token>>,
        feed: &mut Feed,
        listener: &mut impl Listener,
    ) {
        for effect in effects {
            match effect {
                Effect::Record(record) => {
                    let frees_ticket = matches!(&record, record::Gate::Decided(it)
                        if it.approved && it.matter.alert.is_none());
                    // A decision is on disk before it takes effect.
                    feed.push(Time::now(), Event::Gate(record), listener);
                    feed.flush();
                    if frees_ticket {
                        self.wards.entry(feed.number).and_modify(|ward| ward.awaited = None);
                        self.replan(feed, true);
                    }
                }
                Effect::Wait(token) => self.kernel.keep_waiting(token),
                Effect::Refuse(token) => self.kernel.answer(token, false),
                Effect::Allow(Stopped { objection, token }) => {
                    let Objection { process, op, .. } = *objection;
                    let passed = Ruling::Passed { process, op, is_routine: false };
                    self.permit(feed.number, &passed, token.is_some());
                    token.inspect(|token| self.kernel.answer(*token, true));
                }
            }
        }
    }
}

pub fn gap(detail: String) -> Event {
    Event::Gap(Gap { kind: GapKind::Gate, detail, ..Gap::default() })
}

fn lapse(feed: &mut Feed, detail: String, listener: &mut impl Listener) {
    feed.push(Time::now(), gap(detail), listener);
    feed.flush();
}

fn changed_by(op: &FileOp) -> impl Iterator<Item = &String> {
    op.source.iter().filter(|_| op.op != Op::Symlink).chain([&op.path])
}
