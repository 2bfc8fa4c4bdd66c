//! Live capture: the sensor feeds each sandbox's decoder and pipeline.

mod console;
mod feed;
pub mod gate;
mod held;
mod http;
pub mod service;

use std::{
    collections::HashMap,
    path::{self, Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
pub use console::Console;
use feed::Feed;
use gate::Gate;
use held::Held;
use whoasked_api::Profiles;
use whoasked_fingerprints::Recipes;
use whoasked_judge::Step;
use whoasked_policy::Policy;
use whoasked_record::{Armed, Event, Gap, GapKind, Record, Sandbox, Time};
use whoasked_sensor::{self as sensor, Config, Sensor, gate::Place};
use whoasked_store::Store;

use crate::pipeline::Pipeline;

const FLUSH_INTERVAL: Duration = Duration::from_millis(500);
/// For all sandboxes together, it is what one may have.
const MAX_BUFFERED: usize = 384 << 20;

/// Is told of each record that is kept, before redaction, and then of what the judge made of it.
pub trait Listener {
    fn seen(&mut self, _sandbox: u32, _event: &Event) {}
    fn judged(&mut self, sandbox: u32, step: Step);
    /// The log with this id is complete.
    fn ended(&mut self, _sandbox: u32, _id: &str) {}
}

/// What the monitor knows of agents and their TLS libraries.
pub struct Knowledge {
    pub recipes: Recipes,
    pub traffic: Arc<Profiles>,
    own: OwnProfiles,
}

/// The operator's profiles for the judge, as YAML. They go in each sandbox's record.
#[derive(Default)]
struct OwnProfiles {
    authorship: Vec<String>,
    processes: Vec<String>,
}

impl OwnProfiles {
    fn read(folder: &Path) -> Result<Self> {
        let authorship = whoasked_judge::Profiles::read_folder(folder)?;
        Ok(Self { authorship, processes: whoasked_judge::Profiles::read_processes(folder)? })
    }

    fn added_to(&self, sandbox: Sandbox) -> Sandbox {
        let (profiles, process_profiles) = (self.authorship.clone(), self.processes.clone());
        Sandbox { profiles, process_profiles, ..sandbox }
    }
}

impl Knowledge {
    /// What is built in, and what these folders add.
    pub fn load(recipes: Option<&Path>, profiles: Option<&Path>) -> Result<Self> {
        let traffic = profiles.map(Profiles::with_folder).transpose()?;
        let mut knowledge = Self {
            recipes: Recipes::builtin(),
            traffic: traffic.unwrap_or_else(Profiles::builtin).into(),
            own: profiles.map(OwnProfiles::read).transpose()?.unwrap_or_default(),
        };
        if let Some(folder) = recipes {
            knowledge.recipes.load_folder(folder)?;
        }
        Ok(knowledge)
    }
}

/// What a sandbox is made of, with all that it starts.
#[derive(Clone, Copy, Debug)]
pub enum Scope<'a> {
    Cgroup(&'a Path),
    Process(u32),
}

#[derive(Clone, Copy, Debug)]
pub struct Statistics {
    pub sensor: sensor::Statistics,
    pub kept: usize,
    /// Sandboxes that may yet be forgotten.
    pub held: usize,
    /// Sandboxes whose records do not reach the store.
    pub stopped: usize,
}

pub struct Monitor {
    gate: Option<Gate>,
    sensor: Sensor,
    policy: Arc<Policy>,
    traffic: Arc<Profiles>,
    own: OwnProfiles,
    feeds: HashMap<u32, Feed>,
    held_bytes: held::Total,
    last_flush: Instant,
}

impl Monitor {
    /// Loads the probes. They watch nothing yet.
    pub fn start(policy: Arc<Policy>, knowledge: Knowledge) -> Result<Self> {
        let sensor = Sensor::start(sensor_config(&policy, knowledge.recipes))?;
        // Parsing the kernel's BTF took more than all else will.
        mimalloc::collect(true);
        Ok(Self {
            sensor,
            gate: None,
            policy,
            traffic: knowledge.traffic,
            own: knowledge.own,
            feeds: HashMap::new(),
            held_bytes: held::Total::default(),
            last_flush: Instant::now(),
        })
    }

    /// Gates the sandboxes that are watched from now on. Returns what is enforced.
    pub fn arm(&mut self, settings: gate::Settings) -> Result<Armed> {
        let gate = Gate::start(&mut self.sensor, Arc::clone(&self.policy), settings)?;
        mimalloc::collect(true);
        Ok(self.gate.insert(gate).armed)
    }

    /// Shuts the gate of a sandbox from [`Self::watch`], on the files that the monitor sees.
    pub fn guard(&mut self, number: u32, place: Place, listener: &mut impl Listener) -> Result<()> {
        let gated = self.gate.as_mut().zip(self.feeds.get_mut(&number));
        gated.map_or(Ok(()), |(gate, feed)| gate.guard_here(feed, place, listener))
    }

    /// Records what runs in the cgroup as `sandbox`. Returns its number.
    pub fn watch(&mut self, cgroup: &Path, sandbox: Sandbox, store: &Store) -> Result<u32> {
        let sandbox = self.own.added_to(sandbox);
        let first = Record { time: Time::now(), event: Event::Sandbox(sandbox.clone()) };
        let pipeline = Pipeline::new(Arc::clone(&self.policy), Some(store), first)?;
        let number = self.sensor.watch(cgroup)?;
        let feed = Feed::connected(number, Arc::clone(&self.traffic), sandbox, pipeline);
        self.feeds.insert(number, feed);
        Ok(number)
    }

    /// Starts to watch, with the records held in memory until [`Self::keep`]. Returns the number.
    pub fn hold(&mut self, scope: Scope<'_>) -> Result<u32> {
        let held = Held::new(self.held_bytes.clone());
        let number = match scope {
            Scope::Cgroup(cgroup) => self.sensor.watch(cgroup)?,
            Scope::Process(pid) => self.sensor.watch_process(pid)?,
        };
        let mut feed = Feed::new(number, Arc::clone(&self.traffic), held);
        feed.armed = self.gate.as_ref().map(|gate| gate.armed);
        self.feeds.insert(number, feed);
        Ok(number)
    }

    /// Stores and judges the sandbox from its first record on, or notes that it has changed.
    pub fn keep(
        &mut self,
        number: u32,
        sandbox: Sandbox,
        store: &Store,
        listener: &mut impl Listener,
    ) {
        let Some(feed) = self.feeds.get_mut(&number) else { return };
        let sandbox = self.own.added_to(sandbox);
        match feed.kept_as {
            None => feed.open(sandbox, Arc::clone(&self.policy), store.clone()),
            Some(_) => feed.describe(sandbox, listener),
        }
    }

    /// Takes effect between two records, and disturbs nothing that is watched.
    pub fn reconfigure(
        &mut self,
        policy: Arc<Policy>,
        knowledge: Knowledge,
        listener: &mut impl Listener,
    ) -> Result<()> {
        self.sensor.reconfigure(sensor_config(&policy, knowledge.recipes))?;
        (self.policy, self.traffic) = (policy, knowledge.traffic);
        self.own = knowledge.own;
        for feed in self.feeds.values_mut() {
            if let Some(sandbox) = feed.kept_as.clone() {
                feed.describe(self.own.added_to(sandbox), listener);
            }
            feed.decoder.set_profiles(Arc::clone(&self.traffic));
            if let Some(pipeline) = feed.pipeline() {
                pipeline.set_policy(Arc::clone(&self.policy));
            }
        }
        if let Some(gate) = &mut self.gate {
            gate.set_policy(Arc::clone(&self.policy), &self.feeds);
        }
        Ok(())
    }

    /// Handles what happens in the next moment. Call it in a loop that does not block.
    pub fn poll(&mut self, listener: &mut impl Listener) -> Result<()> {
        self.sensor.poll(|sandbox, time, observation| {
            if let Some(feed) = self.feeds.get_mut(&sandbox.number()) {
                feed.observe(sandbox, time, observation, listener);
            }
        })?;
        self.limit_buffers(listener);
        // One at a time, since each may have much to catch up on.
        if let Some(feed) = self.feeds.values_mut().find(|feed| feed.is_log_ready()) {
            feed.release(&self.policy, listener);
        }
        match &mut self.gate {
            Some(gate) => gate.tend(&mut self.sensor, &mut self.feeds, listener),
            // A log that a gated monitor left goes on having them.
            None => self.feeds.values_mut().for_each(|feed| feed.rulings.clear()),
        }
        if self.last_flush.elapsed() >= FLUSH_INTERVAL {
            self.last_flush = Instant::now();
            // Left alone, an idle allocator keeps what a large request took.
            mimalloc::collect(false);
            self.feeds.values_mut().for_each(Feed::flush);
        }
        Ok(())
    }

    /// How many of the sandbox's processes are alive.
    pub fn population(&self, sandbox: u32) -> usize {
        self.sensor.population(sandbox)
    }

    pub fn statistics(&self) -> Statistics {
        let kept = self.feeds.values().filter(|feed| feed.kept_as.is_some()).count();
        let stopped = self.feeds.values().filter(|feed| feed.has_stopped()).count();
        Statistics {
            sensor: self.sensor.statistics(),
            kept,
            held: self.feeds.len() - kept,
            stopped,
        }
    }

    /// Stops watching, and ends the sandbox's log after `last_words`. What was only held is lost.
    pub fn end(&mut self, number: u32, last_words: Option<Event>, listener: &mut impl Listener) {
        let Some(mut feed) = self.unwatch(number, listener) else { return };
        for event in last_words.into_iter().chain([Event::End]) {
            feed.push(Time::now(), event, listener);
        }
        let kept_as = feed.kept_as.take();
        drop(feed);
        if let Some(sandbox) = kept_as {
            listener.ended(number, &sandbox.id);
        }
    }

    /// Stops watching, and leaves each log for a later monitor to continue.
    pub fn leave(mut self, listener: &mut impl Listener) {
        for number in self.feeds.keys().copied().collect::<Vec<_>>() {
            if let Some(mut feed) = self.unwatch(number, listener) {
                feed.push(Time::now(), blind_from_here("the monitor was stopped"), listener);
            }
        }
    }

    /// The greediest gives way, so that a few sandboxes cannot take the monitor's memory.
    fn limit_buffers(&mut self, listener: &mut impl Listener) {
        while self.feeds.values().map(|feed| feed.decoder.held()).sum::<usize>() > MAX_BUFFERED {
            let greediest = self.feeds.values_mut().max_by_key(|feed| feed.decoder.held());
            let (Some(feed), mut gaps) = (greediest, Vec::new()) else { return };
            feed.decoder.shed(&mut gaps);
            gaps.into_iter().for_each(|gap| feed.push(Time::now(), gap, listener));
        }
    }

    fn unwatch(&mut self, number: u32, listener: &mut impl Listener) -> Option<Feed> {
        self.feeds.get_mut(&number)?.release(&self.policy, listener);
        self.sensor.unwatch(number, |sandbox, time, observation| {
            if let Some(feed) = self.feeds.get_mut(&sandbox.number()) {
                feed.observe(sandbox, time, observation, listener);
            }
        });
        let mut feed = self.feeds.remove(&number)?;
        self.gate.iter_mut().for_each(|gate| gate.release(&mut feed, listener));
        Some(feed)
    }
}

/// A sandbox on this machine, still to be named, that should not write `own_files`.
pub fn local_sandbox(own_files: impl IntoIterator<Item = PathBuf>) -> Result<Sandbox> {
    let real = |path: PathBuf| path.canonicalize().or_else(|_| path::absolute(&path));
    let paths = own_files.into_iter().map(|path| Ok(real(path)?.to_string_lossy().into_owned()));
    Ok(Sandbox {
        node: Some(rustix::system::uname().nodename().to_string_lossy().into_owned()),
        monitor_paths: paths.collect::<Result<_>>()?,
        ..Sandbox::default()
    })
}

/// For a watch that ends while the sandbox goes on.
fn blind_from_here(why: &str) -> Event {
    Event::Gap(Gap { kind: GapKind::KernelEvents, detail: why.into(), ..Gap::default() })
}

fn sensor_config(policy: &Arc<Policy>, recipes: Recipes) -> Config {
    let rules = Arc::clone(policy);
    let store_roots = Box::new(move |home: &str| rules.store_roots(home));
    Config { recipes, telltale_names: policy.telltale_names(), store_roots }
}
