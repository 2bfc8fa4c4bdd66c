//! Reads the ring, and keeps the probes' view of the monitor up to date.

use std::{
    io,
    os::fd::{AsFd, OwnedFd},
    path::Path,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
        mpsc::Receiver,
    },
    time::Duration,
};

use aya::{
    maps::{MapData, RingBuf},
    programs::cgroup_skb::CgroupSkbLink,
};
use aya_log::EbpfLogger;
use foldhash::{HashMap, HashSet};
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    time::{ClockId, clock_gettime},
};
use whoasked_events::{self as shared, Bytes, MAX_SANDBOXES, Monitor, STALL_NANOS, telltale};
use whoasked_fingerprints::Recipes;
use whoasked_record::Time;

use crate::{
    Error, Observer, Sandbox,
    adopt::{self, Adopter},
    cgroup, event, prober,
    programs::{Programs, Row, Shared, Table},
    support,
    uprobes::Uprobes,
    watch::{Services, Watch},
};

/// How often a busy monitor reads the ring, in place of being woken for each event.
const POLL_INTERVAL: Duration = Duration::from_millis(2);
const BUSY_NANOS: u64 = 50_000_000;
/// The longest that one poll lasts, so that its caller and the heartbeat get their turn.
const TURN_NANOS: u64 = 100_000_000;

pub struct Config {
    pub recipes: Recipes,
    /// Path components that make a file event worth keeping in a flood.
    pub telltale_names: Vec<String>,
    /// The sensitive files and folders of a home, whose inodes are recorded.
    pub store_roots: StoreRoots,
}

pub type StoreRoots = Box<dyn Fn(&str) -> Vec<String> + Send>;

impl Default for Config {
    fn default() -> Self {
        let store_roots = Box::new(|_: &str| Vec::new());
        Self { recipes: Recipes::builtin(), telltale_names: Vec::new(), store_roots }
    }
}

/// Since the sensor started, except where it says now.
#[derive(Clone, Copy, Debug, Default)]
pub struct Statistics {
    /// Now.
    pub sandboxes: u64,
    /// Uprobes in place now.
    pub probes: u64,
    /// Times that a process was examined for hook points, and given its probes.
    pub probed_processes: u64,
    pub events: u64,
    /// File and process events that found no room in the ring.
    pub shed_events: u64,
    /// Reads and writes of plaintext that did not reach the ring whole.
    pub lost_plaintext: u64,
    /// Times that the kernel skipped a probe, for any process on the machine.
    pub skipped_runs: u64,
    /// Times that the ring went unread for two seconds.
    pub stalls: u64,
}

pub struct Sensor {
    pub(crate) programs: Arc<Mutex<Programs>>,
    ring: RingBuf<MapData>,
    logger: Option<EbpfLogger<&'static dyn log::Log>>,
    monitor: Row<Monitor>,
    counters: Row<shared::Sandbox>,
    cgroups: Table<u64, u32>,
    pub(crate) processes: Table<u32, Shared<shared::Process>>,
    losses: Table<u64, Shared<Bytes>>,
    services: Services,
    replies: Receiver<prober::Reply>,
    telltale_names: Arc<HashSet<String>>,
    watches: HashMap<u32, Watch>,
    /// By sandbox: the id of the cgroup that it is, if it is one, and the hold on its connections.
    scopes: HashMap<u32, (Option<u64>, CgroupSkbLink)>,
    adopter: Adopter,
    placed: Arc<AtomicU64>,
    statistics: Statistics,
    /// Losses that are reported once the ring has been read up to them.
    pending_losses: Vec<Bytes>,
    next_number: u32,
    times: Times,
    /// Ends a wait when it can be read.
    pub(crate) bell: Option<Arc<OwnedFd>>,
}

/// In nanoseconds since boot.
#[derive(Default)]
struct Times {
    last_event: u64,
    /// When the last event that was read happened.
    reached: u64,
    last_heartbeat: u64,
    last_stall_end: u64,
    last_audit: u64,
}

impl Sensor {
    pub fn start(config: Config) -> Result<Self, Error> {
        support::checks().into_iter().try_for_each(|check| check.result.map(drop))?;
        let shared = Arc::new(Mutex::new(Programs::load()?));
        let uprobes = Uprobes::load(&shared)?;
        let mut programs = shared.lock().expect("nothing panics under this lock");
        let logger = EbpfLogger::init(&mut programs.ebpf).ok();
        let (ring, monitor) = (programs.take_map("EVENTS"), programs.take_map("MONITOR"));
        let (counters, cgroups) = (programs.take_map("SANDBOXES"), programs.take_map("CGROUPS"));
        let (processes, losses) = (programs.take_map("PROCESSES"), programs.take_map("LOSSES"));
        let (muted, telltales) = (programs.take_map("MUTED"), programs.take_map("TELLTALES"));
        let adopting = programs.take_map("ADOPTING");
        let adopter = Adopter { adopting, older_sockets: programs.take_map("OLDER_SOCKETS") };
        let placed = Arc::default();

        let (prober, replies) =
            prober::spawn(&mut programs, uprobes, config.recipes, Arc::clone(&placed))?;
        drop(programs);
        let mut sensor = Self {
            programs: shared,
            ring,
            logger,
            monitor,
            counters,
            cgroups,
            processes,
            losses,
            services: Services { prober, telltales, muted, store_roots: config.store_roots },
            replies,
            telltale_names: Arc::default(),
            adopter,
            placed,
            statistics: Statistics::default(),
            watches: HashMap::default(),
            scopes: HashMap::default(),
            pending_losses: Vec::new(),
            next_number: 0,
            times: Times::default(),
            bell: None,
        };
        sensor.set_telltale_names(config.telltale_names)?;
        sensor.beat(false);
        Ok(sensor)
    }

    /// Why io_uring is reported as a gap and not seen, if that is so on this kernel.
    pub fn security_probes_refusal(&self) -> Option<String> {
        let programs = self.programs.lock().expect("nothing panics under this lock");
        programs.security_refusal.as_ref().map(|refusal| match refusal {
            Error::Refused { cause, .. } => cause.clone(),
            other => other.to_string(),
        })
    }

    /// Makes a sandbox of all that runs in the cgroup or enters it, and of all that those start.
    /// Returns its number.
    pub fn watch(&mut self, cgroup: &Path) -> Result<u32, Error> {
        self.add(cgroup, true, || adopt::in_cgroup(cgroup))
    }

    /// Makes a sandbox of a process, its descendants, and all that those start.
    pub fn watch_process(&mut self, pid: u32) -> Result<u32, Error> {
        self.add(&cgroup::of(&pid.to_string())?, false, || adopt::family(pid))
    }

    /// Takes effect at once, and disturbs nothing that is being watched.
    pub fn reconfigure(&mut self, config: Config) -> Result<(), Error> {
        self.set_telltale_names(config.telltale_names)?;
        self.services.store_roots = config.store_roots;
        self.services.prober.send(prober::Request::Use(config.recipes));
        Ok(())
    }

    pub fn statistics(&self) -> Statistics {
        let probes = self.placed.load(Ordering::Relaxed);
        Statistics { sandboxes: self.watches.len() as u64, probes, ..self.statistics }
    }

    /// How many of the sandbox's processes are alive.
    pub fn population(&self, sandbox: u32) -> usize {
        self.pids_in(sandbox).len()
    }

    /// Stops watching the sandbox, and reports the last of what it did.
    pub fn unwatch(&mut self, sandbox: u32, mut observer: impl Observer) {
        if let Some((Some(cgroup), _hold)) = self.scopes.remove(&sandbox) {
            let _ = self.cgroups.remove(&cgroup);
        }
        // One of them may fork meanwhile.
        while let pids @ [_, ..] = &self.pids_in(sandbox)[..] {
            pids.iter().for_each(|pid| drop(self.processes.remove(pid)));
        }
        let now = boot_nanos();
        self.audit(&mut observer);
        while self.drain(&mut observer).is_some_and(|reached| reached < now) {}
        if let Some(watch) = self.watches.remove(&sandbox) {
            watch.end(&mut self.services, Time::now(), &mut observer);
        }
    }

    /// Waits a short while for something to happen, and reports what has. Call it in a loop: if
    /// it is not called for two seconds, the monitor counts as stalled and holds no connection.
    pub fn poll(&mut self, mut observer: impl Observer) -> io::Result<()> {
        let idle = boot_nanos() - self.times.last_event;
        self.beat(idle < BUSY_NANOS);
        // A probe may have just seen us polling, so go on for a while after saying that we are not.
        self.wait(if idle < 2 * BUSY_NANOS {
            POLL_INTERVAL
        } else {
            Duration::from_nanos(TURN_NANOS)
        })?;

        if boot_nanos() - self.times.last_audit > TURN_NANOS {
            self.audit(&mut observer);
        }
        self.drain(&mut observer);
        Ok(())
    }

    /// A time, in nanoseconds since boot, before which every event has been reported.
    pub(crate) fn reported_until(&self) -> u64 {
        let (now, ring) = (boot_nanos(), self.ring.as_fd());
        let unread = poll(&mut [PollFd::new(&ring, PollFlags::IN)], Some(&Timespec::default()));
        if unread == Ok(0) { now } else { self.times.reached }
    }

    fn add(
        &mut self,
        cgroup: &Path,
        is_scope: bool,
        members: impl Fn() -> Vec<u32>,
    ) -> Result<u32, Error> {
        // In turn, so that an old sandbox's last events are long gone when its number comes again.
        let number = (0..MAX_SANDBOXES)
            .map(|step| (self.next_number + step) % MAX_SANDBOXES)
            .find(|number| !self.watches.contains_key(number))
            .ok_or(Error::TooManySandboxes { limit: MAX_SANDBOXES })?;
        self.next_number = number + 1;
        self.beat(false);

        let (folder, id) = cgroup::open(cgroup)?;
        let mut programs = self.programs.lock().expect("nothing panics under this lock");
        let hold = programs.attach_hold(&folder)?;
        let fresh = Shared(shared::Sandbox::default());
        self.counters.set(number, fresh, 0).map_err(Error::refused("a sandbox"))?;
        if is_scope {
            self.cgroups.insert(id, number, 0).map_err(Error::refused("a cgroup"))?;
        }
        let adopted = self.adopter.adopt(&mut programs, number, members).inspect_err(|_| {
            let _ = self.cgroups.remove(&id);
        })?;
        self.scopes.insert(number, (is_scope.then_some(id), hold));
        let sandbox = Sandbox::new(number, Arc::clone(&self.telltale_names));
        self.watches.insert(number, Watch::new(sandbox, adopted));
        Ok(number)
    }

    fn set_telltale_names(&mut self, names: Vec<String>) -> Result<(), Error> {
        for name in &names {
            let hash = telltale::of_name(name);
            self.services.telltales.insert(hash, 1, 0).map_err(Error::refused("a name"))?;
        }
        self.telltale_names = Arc::new(names.into_iter().collect());
        for watch in self.watches.values_mut() {
            watch.sandbox().reconfigure(Arc::clone(&self.telltale_names));
        }
        Ok(())
    }

    fn wait(&self, timeout: Duration) -> io::Result<()> {
        let timeout = Timespec::try_from(timeout).map_err(io::Error::other)?;
        let sources = self.bell.iter().map(AsFd::as_fd).chain([self.ring.as_fd()]);
        let mut sources: Vec<_> =
            sources.map(|it| PollFd::from_borrowed_fd(it, PollFlags::IN)).collect();
        match poll(&mut sources, Some(&timeout)) {
            Ok(_) | Err(rustix::io::Errno::INTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// Returns the time that it reached, if it stopped with events still in the ring.
    fn drain(&mut self, observer: &mut impl Observer) -> Option<u64> {
        let started = boot_nanos();
        let boot = nanos(ClockId::Realtime) - started;
        let wall = |time: u64| Time::from_unix_nanos((boot + time) as i64);
        for watch in self.watches.values_mut() {
            watch.introduce(&mut self.services, observer);
        }
        let mut reached = None;
        for count in 0u64.. {
            let item = self.ring.next();
            let next = item.as_deref().and_then(event::parse);
            let time = next.as_ref().map_or_else(boot_nanos, |(header, _)| header.time);

            for reply in self.replies.try_iter() {
                self.statistics.probed_processes += 1;
                let asked = reply.header.time;
                let is_late =
                    self.times.last_stall_end > asked || reply.time - asked > shared::HOLD_NANOS;
                if let Some(watch) = self.watches.get_mut(&reply.header.sandbox) {
                    watch.probed(reply.coverage, is_late, wall(time), observer);
                }
            }
            for loss in self.pending_losses.extract_if(.., |loss| loss.header.time < time) {
                if let Some(watch) = self.watches.get_mut(&loss.header.sandbox) {
                    watch.lost(&loss, wall(time), observer);
                }
            }

            let Some((header, event)) = next else { break };
            (self.times.last_event, self.times.reached) = (started, time);
            self.statistics.events += 1;
            if let Some(watch) = self.watches.get_mut(&header.sandbox) {
                watch.handle(header, event, &mut self.services, wall(time), observer);
            }
            if count % 64 == 63 && boot_nanos() - started > TURN_NANOS {
                reached = Some(time);
                break;
            }
        }
        let time = wall(reached.unwrap_or(started));
        self.watches.values_mut().for_each(|watch| watch.pause(time, observer));
        reached
    }

    /// Looks for what the probes could not put in the ring.
    fn audit(&mut self, observer: &mut impl Observer) {
        self.times.last_audit = boot_nanos();
        self.logger.iter_mut().for_each(EbpfLogger::flush);
        if let Ok(programs) = self.programs.try_lock() {
            let skipped = programs.skipped_runs();
            if std::mem::replace(&mut self.statistics.skipped_runs, skipped) < skipped {
                self.watches.values_mut().for_each(|watch| watch.skipped(observer));
            }
        }
        let mut has_losses = false;
        for (number, watch) in &mut self.watches {
            if let Ok(Shared(counters)) = self.counters.get(number, 0) {
                let before = watch.count(counters, observer);
                self.statistics.shed_events += counters.shed.saturating_sub(before.shed);
                self.statistics.lost_plaintext += counters.losses.saturating_sub(before.losses);
                has_losses |= counters.losses != before.losses;
            }
        }
        if has_losses {
            for (key, Shared(loss)) in self.losses.iter().flatten().collect::<Vec<_>>() {
                let _ = self.losses.remove(&key);
                self.pending_losses.push(loss);
            }
        }
    }

    fn beat(&mut self, is_polling: bool) {
        let heartbeat = boot_nanos();
        if self.times.last_heartbeat != 0 && heartbeat - self.times.last_heartbeat > STALL_NANOS {
            self.times.last_stall_end = heartbeat;
            self.statistics.stalls += 1;
        }
        self.times.last_heartbeat = heartbeat;
        let _ =
            self.monitor.set(0, Shared(Monitor { heartbeat, is_polling: is_polling.into() }), 0);
    }

    fn pids_in(&self, sandbox: u32) -> Vec<u32> {
        let processes = self.processes.iter().flatten();
        processes.filter(|(_, Shared(process))| process.sandbox == sandbox).map(|it| it.0).collect()
    }
}

/// The probes' clock.
pub fn boot_nanos() -> u64 {
    nanos(ClockId::Boottime)
}

fn nanos(clock: ClockId) -> u64 {
    let Timespec { tv_sec, tv_nsec } = clock_gettime(clock);
    tv_sec as u64 * 1_000_000_000 + tv_nsec as u64
}
