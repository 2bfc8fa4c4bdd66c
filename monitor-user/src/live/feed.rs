//! One sandbox's way from observations to verdicts.

use std::{
    sync::Arc,
    thread::{self, JoinHandle},
};

use anyhow::Result;

use whoasked_api::{Decoder, Direction, Profiles};
use whoasked_judge::Ruling;
use whoasked_policy::Policy;
use whoasked_record::{self as record, Armed, Event, Gate, Record, Time};
use whoasked_sensor::{self as sensor, Observation, Sandbox};
use whoasked_store::Store;

use super::{Listener, held::Held};
use crate::pipeline::Pipeline;

pub struct Feed {
    pub number: u32,
    pub decoder: Decoder,
    outlet: Outlet,
    /// The sandbox's last description, once it is to be kept.
    pub kept_as: Option<record::Sandbox>,
    opening: Option<JoinHandle<Opened>>,
    /// Its log could not be opened, so it is only judged.
    is_unstored: bool,
    /// Goes on record before what was held, so that the judge tells the gate of that too.
    pub armed: Option<Armed>,
    /// For the gate, which takes them after each poll.
    pub rulings: Vec<Ruling>,
}

enum Outlet {
    Held(Held),
    Pipeline(Box<Pipeline>),
}

/// A pipeline, and whether it has a log.
type Opened = Result<(Pipeline, bool)>;

impl Feed {
    pub fn new(number: u32, profiles: Arc<Profiles>, held: Held) -> Self {
        let (decoder, outlet) = (Decoder::new(profiles), Outlet::Held(held));
        let (kept_as, opening, is_unstored, armed, rulings) = Default::default();
        Self { number, decoder, outlet, kept_as, opening, is_unstored, armed, rulings }
    }

    /// With its log open from the start.
    pub fn connected(
        number: u32,
        profiles: Arc<Profiles>,
        sandbox: record::Sandbox,
        pipeline: Pipeline,
    ) -> Self {
        let feed = Self::new(number, profiles, Held::new(Default::default()));
        Self { outlet: Outlet::Pipeline(Box::new(pipeline)), kept_as: Some(sandbox), ..feed }
    }

    /// Opens the log on a thread, since one that exists is judged again from its start.
    pub fn open(&mut self, sandbox: record::Sandbox, policy: Arc<Policy>, store: Store) {
        let Outlet::Held(held) = &self.outlet else { return };
        let id = self.kept_as.insert(sandbox.clone()).id.clone();
        let first = Record { time: held.since, event: Event::Sandbox(sandbox) };
        self.opening = Some(thread::spawn(move || {
            match Pipeline::new(Arc::clone(&policy), Some(&store), first.clone()) {
                Ok(pipeline) => Ok((pipeline, true)),
                Err(error) => {
                    log::error!("{id} is judged but not stored: {error:#}");
                    Ok((Pipeline::new(policy, None, first)?, false))
                }
            }
        }));
    }

    /// Puts the description on record, if it is a new one.
    pub fn describe(&mut self, sandbox: record::Sandbox, listener: &mut impl Listener) {
        if self.kept_as.replace(sandbox.clone()).as_ref() != Some(&sandbox) {
            self.push(Time::now(), Event::Sandbox(sandbox), listener);
        }
    }

    pub fn is_log_ready(&self) -> bool {
        self.opening.as_ref().is_some_and(JoinHandle::is_finished)
    }

    /// Waits for a log that is being opened, and passes on to it what was held.
    pub fn release(&mut self, policy: &Arc<Policy>, listener: &mut impl Listener) {
        match self.opening.take().map(JoinHandle::join) {
            None => {}
            Some(Ok(Ok((mut pipeline, is_stored)))) => {
                pipeline.set_policy(Arc::clone(policy));
                self.is_unstored = !is_stored;
                self.connect(pipeline, listener);
            }
            Some(Ok(Err(error))) => log::error!("a sandbox cannot be judged: {error:#}"),
            Some(Err(_)) => log::error!("a sandbox cannot be judged: opening its log failed"),
        }
    }

    fn connect(&mut self, pipeline: Pipeline, listener: &mut impl Listener) {
        let outlet = Outlet::Pipeline(Box::new(pipeline));
        if let Outlet::Held(held) = std::mem::replace(&mut self.outlet, outlet) {
            if let Some(armed) = self.armed {
                self.push(held.since, Event::Gate(Gate::Armed(armed)), listener);
            }
            held.records().for_each(|record| self.push(record.time, record.event, listener));
        }
    }

    pub fn pipeline(&mut self) -> Option<&mut Pipeline> {
        match &mut self.outlet {
            Outlet::Held(_) => None,
            Outlet::Pipeline(pipeline) => Some(pipeline),
        }
    }

    pub fn flush(&mut self) {
        self.pipeline().into_iter().for_each(Pipeline::flush);
    }

    /// Whether records that should reach the store do not.
    pub fn has_stopped(&self) -> bool {
        match &self.outlet {
            Outlet::Held(_) => self.kept_as.is_some() && self.opening.is_none(),
            Outlet::Pipeline(pipeline) => self.is_unstored || pipeline.outage().is_some(),
        }
    }

    /// Decoding happens here and now, so a call is on record before anything that it causes.
    pub fn observe(
        &mut self,
        sandbox: &mut Sandbox,
        time: Time,
        observation: Observation<'_>,
        listener: &mut impl Listener,
    ) {
        let mut events = Vec::new();
        match observation {
            Observation::Event(event) => {
                if let Event::Exit(exit) = &event {
                    self.decoder.exited(exit.process);
                }
                return self.push(time, event, listener);
            }
            Observation::Opened { connection, process } => self.decoder.open(connection, process),
            Observation::Plaintext { connection, direction, bytes } => {
                self.decoder.feed(connection, convert(direction), bytes, &mut events);
                self.decoder.take_hosts(connection, &mut events);
                if self.decoder.is_foreign(connection) {
                    sandbox.mute(connection);
                }
            }
            Observation::Lost { connection, direction } => {
                self.decoder.lost(connection, convert(direction), &mut events);
            }
            Observation::Closed { connection, traffic } => {
                let traffic = traffic.filter(|_| !self.decoder.carried_model(connection));
                self.decoder.close(connection, &mut events);
                events.extend(traffic.map(Event::Traffic));
            }
        }

        for event in events {
            if let Some(agent) = event.thread().and_then(|thread| thread.process) {
                for loaded in sandbox.agent_spoke(agent) {
                    self.push(time, Event::Loaded(loaded), listener);
                }
            }
            if let Event::Call(_) = event {
                sandbox.call_issued();
            }
            self.push(time, event, listener);
        }
    }

    pub fn push(&mut self, time: Time, event: Event, listener: &mut impl Listener) {
        match &mut self.outlet {
            Outlet::Held(held) => held.push(&Record { time, event }),
            Outlet::Pipeline(pipeline) => {
                listener.seen(self.number, &event);
                let mut step = pipeline.push_step(Record { time, event });
                self.rulings.append(&mut step.rulings);
                listener.judged(self.number, step);
            }
        }
    }
}

fn convert(direction: sensor::Direction) -> Direction {
    match direction {
        sensor::Direction::Sent => Direction::Sent,
        sensor::Direction::Received => Direction::Received,
    }
}
