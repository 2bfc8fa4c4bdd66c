//! Live capture: the sensor feeds each sandbox's decoder and pipeline.

mod console;
mod feed;

use std::{
    collections::HashMap,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
pub use console::Console;
use feed::Feed;
use whoasked_api::Profiles;
use whoasked_fingerprints::Recipes;
use whoasked_judge::Step;
use whoasked_policy::Policy;
use whoasked_record::{Event, Record, Sandbox, Time};
use whoasked_sensor::{Config, Sensor};
use whoasked_store::Store;

use crate::pipeline::Pipeline;

const FLUSH_INTERVAL: Duration = Duration::from_millis(500);

/// Is told of each record, before redaction, and then of what the judge made of it.
pub trait Listener {
    fn seen(&mut self, _sandbox: u32, _event: &Event) {}
    fn judged(&mut self, sandbox: u32, step: Step);
}

/// What the monitor knows of agents and their TLS libraries.
pub struct Knowledge {
    pub recipes: Recipes,
    pub traffic: Arc<Profiles>,
}

pub struct Monitor {
    sensor: Sensor,
    policy: Arc<Policy>,
    traffic: Arc<Profiles>,
    feeds: HashMap<u32, Feed>,
    last_flush: Instant,
}

impl Monitor {
    /// Loads the probes. They watch nothing yet.
    pub fn start(policy: Arc<Policy>, knowledge: Knowledge) -> Result<Self> {
        let rules = Arc::clone(&policy);
        let sensor = Sensor::start(Config {
            recipes: knowledge.recipes,
            telltale_names: policy.telltale_names(),
            store_roots: Box::new(move |home| rules.store_roots(home)),
        })?;
        let (traffic, last_flush) = (knowledge.traffic, Instant::now());
        Ok(Self { sensor, policy, traffic, feeds: HashMap::new(), last_flush })
    }

    /// Records what starts in the cgroup from now on as `sandbox`. Returns its number.
    pub fn watch(&mut self, cgroup: &Path, sandbox: Sandbox, store: &Store) -> Result<u32> {
        let first = Record { time: Time::now(), event: Event::Sandbox(sandbox) };
        let pipeline = Pipeline::new(Arc::clone(&self.policy), Some(store), first)?;
        let number = self.sensor.watch(cgroup)?;
        self.feeds.insert(number, Feed::new(number, Arc::clone(&self.traffic), pipeline));
        Ok(number)
    }

    /// Handles what happens in the next moment. Call it in a loop that does not block.
    pub fn poll(&mut self, listener: &mut impl Listener) -> Result<()> {
        self.sensor.poll(|sandbox, time, observation| {
            if let Some(feed) = self.feeds.get_mut(&sandbox.number()) {
                feed.observe(sandbox, time, observation, listener);
            }
        })?;
        if self.last_flush.elapsed() >= FLUSH_INTERVAL {
            self.last_flush = Instant::now();
            self.feeds.values_mut().for_each(|feed| feed.pipeline.flush());
        }
        Ok(())
    }

    /// How many of the sandbox's processes are alive.
    pub fn population(&self, sandbox: u32) -> usize {
        self.sensor.population(sandbox)
    }

    /// Stops watching, and ends the sandbox's log after `last_words`.
    pub fn end(&mut self, number: u32, last_words: Option<Event>, listener: &mut impl Listener) {
        let Some(mut feed) = self.feeds.remove(&number) else { return };
        let mut others = std::mem::take(&mut self.feeds);
        self.sensor.unwatch(number, |sandbox, time, observation| {
            let feed = others.get_mut(&sandbox.number()).unwrap_or(&mut feed);
            feed.observe(sandbox, time, observation, listener);
        });
        self.feeds = others;
        for event in last_words.into_iter().chain([Event::End]) {
            feed.push(Time::now(), event, listener);
        }
        feed.pipeline.finish();
    }
}
