//! One sandbox's way from observations to verdicts.

use std::sync::Arc;

use whoasked_api::{Decoder, Direction, Profiles};
use whoasked_record::{Event, Record, Time};
use whoasked_sensor::{self as sensor, Observation, Sandbox};

use super::Listener;
use crate::pipeline::Pipeline;

pub struct Feed {
    number: u32,
    decoder: Decoder,
    pub pipeline: Pipeline,
}

impl Feed {
    pub fn new(number: u32, profiles: Arc<Profiles>, pipeline: Pipeline) -> Self {
        Self { number, decoder: Decoder::new(profiles), pipeline }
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
        listener.seen(self.number, &event);
        listener.judged(self.number, self.pipeline.push_step(Record { time, event }));
    }
}

fn convert(direction: sensor::Direction) -> Direction {
    match direction {
        sensor::Direction::Sent => Direction::Sent,
        sensor::Direction::Received => Direction::Received,
    }
}
