//! A test's actor is a closure that runs in a watched copy of this program.

use std::{
    any::type_name,
    collections::BTreeMap,
    env, fs,
    io::{self, Write},
    path::Path,
    process::{Child, Command, Stdio},
    sync::{Mutex, MutexGuard, PoisonError},
};

use tempfile::TempDir;
use whoasked_record::{Event, Exec, FileOp, Gap, GapKind, ProcessId};
use whoasked_sensor::{Cgroup, Config, Direction, Observation, Sensor, checks};

const ACTING: &str = "WHOASKED_ACTING";

/// Some tests fill the ring or stall on purpose, and are quick only when alone.
pub static TURN: Mutex<()> = Mutex::new(());

pub struct Stage {
    pub sensor: Sensor,
    pub cgroup: Cgroup,
    /// The actor's working folder and home.
    folder: TempDir,
    test: String,
    pub seen: Seen,
    _turn: MutexGuard<'static, ()>,
}

#[derive(Default)]
pub struct Seen {
    pub events: Vec<Event>,
    /// In the order in which they were made.
    pub connections: BTreeMap<u64, Connection>,
}

#[derive(Default)]
pub struct Connection {
    pub sent: Vec<u8>,
    pub received: Vec<u8>,
    pub has_loss: bool,
}

impl Stage {
    /// In the copy, runs the actor and never returns. `None` where the probes cannot be loaded.
    pub fn new<Actor: FnOnce()>(actor: Actor) -> Option<Self> {
        if env::var_os(ACTING).is_some() {
            actor();
            std::process::exit(0);
        }
        if let Some(why) = checks().into_iter().find_map(|check| check.result.err()) {
            assert!(env::var_os("CI").is_none(), "cannot run: {why}");
            // The test harness would swallow `eprintln!`.
            let _ = writeln!(io::stderr(), "SKIPPED: {why}");
            return None;
        }
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let test = type_name::<Actor>().trim_start_matches("kernel::").replace("::{{closure}}", "");
        let config = Config {
            telltale_names: vec![".ssh".into()],
            store_roots: Box::new(|home| vec![format!("{home}/.ssh")]),
            ..Config::default()
        };
        let (sensor, cgroup) = (Sensor::start(config).unwrap(), Cgroup::create().unwrap());
        let stage = Self {
            sensor,
            cgroup,
            folder: TempDir::new().unwrap(),
            test,
            seen: Seen::default(),
            _turn,
        };
        fs::create_dir(stage.path(".ssh")).unwrap();
        fs::write(stage.path(".ssh/key"), "decoy").unwrap();
        Some(stage)
    }

    pub fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.folder.path().canonicalize().unwrap().display())
    }

    pub fn watch(&mut self) -> u32 {
        self.sensor.watch(self.cgroup.path()).unwrap()
    }

    pub fn spawn(&self) -> Child {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", &self.test, "--nocapture"]).current_dir(self.folder.path());
        command.env(ACTING, "1").env("HOME", self.folder.path().canonicalize().unwrap());
        self.cgroup.enclose(&mut command, None).unwrap();
        command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap()
    }

    pub fn run(&mut self) -> Seen {
        let sandbox = self.watch();
        let child = self.spawn();
        self.finish(sandbox, child)
    }

    pub fn poll_until(&mut self, mut is_done: impl FnMut(&Self) -> bool) {
        while !is_done(self) {
            self.sensor.poll(|_, _, observation| self.seen.take(observation)).unwrap();
        }
    }

    /// Polls until the actor has created this file.
    pub fn await_file(&mut self, name: &str) {
        self.poll_until(|stage| Path::new(&stage.path(name)).exists());
    }

    pub fn finish(&mut self, sandbox: u32, mut child: Child) -> Seen {
        drop(child.stdin.take());
        self.poll_until(|it| {
            child.try_wait().unwrap().is_some() && it.sensor.population(sandbox) == 0
        });
        self.sensor.unwatch(sandbox, |_, _, observation| self.seen.take(observation));
        assert!(child.wait().unwrap().success(), "the actor failed");
        std::mem::take(&mut self.seen)
    }
}

/// For an actor: creates a file, and waits for a line or the end of its input.
pub fn pause_at(name: &str) {
    fs::write(name, "").unwrap();
    io::stdin().read_line(&mut String::new()).unwrap();
}

impl Seen {
    fn take(&mut self, observation: Observation<'_>) {
        match observation {
            Observation::Event(event) => self.events.push(event),
            Observation::Plaintext { connection, direction, bytes } => {
                let Connection { sent, received, .. } =
                    self.connections.entry(connection).or_default();
                if direction == Direction::Sent { sent } else { received }.extend(bytes);
            }
            Observation::Lost { connection, .. } => {
                self.connections.entry(connection).or_default().has_loss = true;
            }
            Observation::Opened { .. } | Observation::Closed { .. } => {}
        }
    }

    pub fn ops(&self) -> impl Iterator<Item = (ProcessId, &FileOp)> {
        self.events.iter().flat_map(|event| match event {
            Event::Files(files) => files.ops.iter().map(|op| (files.process, op)).collect(),
            _ => Vec::new(),
        })
    }

    pub fn execs(&self) -> impl Iterator<Item = &Exec> {
        self.events
            .iter()
            .filter_map(|event| if let Event::Exec(it) = event { Some(it) } else { None })
    }

    pub fn gaps(&self, kind: GapKind) -> Vec<&Gap> {
        let gaps = self
            .events
            .iter()
            .filter_map(|it| if let Event::Gap(it) = it { Some(it) } else { None });
        gaps.filter(|gap| gap.kind == kind).collect()
    }

    /// The process, its parent, and so on.
    pub fn ancestry(&self, process: ProcessId) -> Vec<ProcessId> {
        let parent = |child: &ProcessId| {
            self.events.iter().find_map(|event| match event {
                Event::Fork(fork) if fork.process == *child => Some(fork.parent),
                _ => None,
            })
        };
        std::iter::successors(Some(process), parent).collect()
    }
}
