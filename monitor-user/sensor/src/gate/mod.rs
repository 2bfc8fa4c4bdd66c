//! Stops a touch before it takes effect. `docs/gates.md` says what is enforced.
//!
//! fanotify holds opens of guarded files until [`Gate::answer`]. Where BPF LSM loads, renames,
//! links and deletes of them are refused unless they have a permit. Nothing here judges.

mod keeper;
mod link;
mod marks;
mod names;
mod opener;
mod roll;
mod survey;
mod walk;

use std::{
    collections::VecDeque,
    io,
    process::{Child, Command, Stdio},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        mpsc::{self, Receiver, Sender},
    },
    time::{Duration, Instant},
};

use foldhash::HashMap;
pub use keeper::keep;
use link::{Link, Order, Report};
pub use names::Names;
pub use roll::Roll;
use rustix::{
    event::{PollFd, PollFlags, poll},
    net::{Shutdown, shutdown},
};
use serde::{Deserialize, Serialize};
pub use survey::Planner;
use survey::{Errand, Survey, Surveyor};
use whoasked_events::{gate::PATIENCE_NANOS, process_id};
use whoasked_record::{Held, ProcessId};

use crate::{Error, Sensor, procfs};

/// The gate opens when the monitor, or the keeper, has shown no sign of life for this long.
pub const PATIENCE: Duration = Duration::from_nanos(PATIENCE_NANOS);
const BEAT: Duration = Duration::from_millis(200);
/// How long the capture waits for marks, well short of a stall.
const WAIT_FOR_MARKS: Duration = Duration::from_secs(1);
/// How long a command waits for them, before anything runs that could stall.
const WAIT_AT_START: Duration = Duration::from_secs(60);

/// Says what to guard in one place.
pub trait Plan: Send {
    /// `list` gives the names in a folder.
    fn roots(&self, list: &dyn Fn(&str) -> Vec<String>) -> Vec<Root>;
    fn guards(&self, path: &str) -> Option<Guarded>;
}

/// A file or folder, which need not exist, at or below which guarded paths lie.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Root {
    pub path: String,
    /// How many levels below it.
    pub depth: usize,
    /// Files get marks of their own, besides that of their folder.
    pub has_files: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Guarded {
    Writes,
    All,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub home: Option<String>,
    pub workspace: Option<String>,
}

/// Names a held open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token(u64);

#[derive(Debug)]
pub enum News {
    /// All that happened before it has been reported. Without `held`, it needs only an answer.
    Question { token: Token, sandbox: u32, held: Option<Held> },
    /// No open is held any more.
    Released,
    /// The gate was open, or does not guard something.
    Lapse { sandbox: u32, detail: String },
}

pub struct Gate {
    /// Makes a command that calls [`keep`].
    command: Box<dyn Fn() -> Command>,
    keeper: Option<(Child, Link)>,
    started: Instant,
    last_beat: Instant,
    roll: Roll,
    names: Arc<Mutex<Names>>,
    names_refusal: Option<String>,
    /// With its will.
    wards: HashMap<u32, (Surveyor, String)>,
    faults: (Sender<News>, Receiver<News>),
    /// With when they came.
    questions: VecDeque<(u64, News)>,
}

impl Gate {
    /// Guards nothing yet.
    pub fn start(sensor: &mut Sensor, keeper: Box<dyn Fn() -> Command>) -> Result<Self, Error> {
        marks::group()?;
        let mut programs = sensor.programs.lock().unwrap_or_else(PoisonError::into_inner);
        let mut names = Names::new(&mut programs);
        let names_refusal = names.attach(&mut programs).err().map(|refusal| match refusal {
            Error::Refused { cause, .. } => cause.rsplit(": ").take(1).collect(),
            other => other.to_string(),
        });
        drop(programs);
        let mut gate = Self {
            command: keeper,
            keeper: None,
            started: Instant::now(),
            last_beat: Instant::now(),
            roll: Roll::of(sensor)?,
            names: Arc::new(Mutex::new(names)),
            names_refusal,
            wards: HashMap::default(),
            faults: mpsc::channel(),
            questions: VecDeque::new(),
        };
        let link = gate.spawn_keeper(sensor)?;
        let patience = WAIT_AT_START.try_into().ok();
        let _ = poll(&mut [PollFd::new(&link.0, PollFlags::IN)], patience.as_ref());
        match link.receive() {
            Ok(Some((Report::Ready, _))) => Ok(gate),
            _ => Err(io::Error::other("the gate's keeper did not start").into()),
        }
    }

    /// Why only opens are enforced, if that is so on this kernel.
    pub fn names_refusal(&self) -> Option<&str> {
        self.names_refusal.as_deref()
    }

    /// The permits for renames, links and deletes, where those are enforced.
    pub fn names(&self) -> Option<MutexGuard<'_, Names>> {
        let lock = || self.names.lock().unwrap_or_else(PoisonError::into_inner);
        self.names_refusal.is_none().then(lock)
    }

    pub fn roll(&self) -> Roll {
        self.roll.clone()
    }

    /// No watched process can connect to this port, at any address.
    pub fn close_port(&self, sensor: &Sensor, port: u16) -> Result<(), Error> {
        let mut programs = sensor.programs.lock().unwrap_or_else(PoisonError::into_inner);
        self.names.lock().unwrap_or_else(PoisonError::into_inner).close_port(&mut programs, port)
    }

    /// If the monitor goes before [`Self::release`], [`keep`] returns `will`.
    pub fn admit(&mut self, sandbox: u32, will: &str, planner: Planner) -> io::Result<()> {
        self.order(&Order::Admit { sandbox, will: will.into() });
        let salt = self.names().map_or(0, |mut names| names.admit(sandbox));
        let link = self.keeper.as_ref().map(|(_, link)| link.clone());
        let surveyor = Surveyor::start(Survey {
            sandbox,
            // Without a keeper, the orders go nowhere until there is a new one.
            link: link.map_or_else(|| Link::pair().map(|it| it.0), Ok)?,
            planner,
            salt,
            names: self.names_refusal.is_none().then(|| Arc::clone(&self.names)),
            faults: self.faults.0.clone(),
            sites: Vec::new(),
            told: Default::default(),
        })?;
        self.wards.insert(sandbox, (surveyor, will.into()));
        Ok(())
    }

    /// Guards a place as a watched process sees it.
    pub fn guard(&mut self, sandbox: u32, process: ProcessId, place: Place) {
        if let Some(watched) = self.roll.get(process) {
            self.run(sandbox, Errand::Look(watched.pid, process, place), WAIT_FOR_MARKS);
        }
    }

    /// Guards a place as the monitor sees it, for a command that it is about to start.
    pub fn guard_here(&mut self, sandbox: u32, place: Place) -> io::Result<()> {
        let (pid, stat) = (std::process::id(), std::fs::read_to_string("/proc/self/stat")?);
        let start = procfs::stat_field(&stat, 22).unwrap_or_default() * procfs::NANOS_PER_TICK;
        let own = ProcessId(process_id(start, pid));
        self.run(sandbox, Errand::Look(pid, own, place), WAIT_AT_START);
        self.order(&Order::Beat);
        Ok(())
    }

    pub fn replan(&mut self, sandbox: u32, planner: Planner, waits: bool) {
        let patience = if waits { WAIT_FOR_MARKS } else { Duration::ZERO };
        self.run(sandbox, Errand::Replan(planner), patience);
    }

    pub fn release(&mut self, sandbox: u32) {
        self.wards.remove(&sandbox);
        self.order(&Order::Forget { sandbox });
        self.names().iter_mut().for_each(|names| names.release(sandbox));
    }

    /// Call it after each [`Sensor::poll`].
    pub fn poll(&mut self, sensor: &mut Sensor) -> Vec<News> {
        let mut news = Vec::new();
        if self.keeper.is_none() && self.started.elapsed() > PATIENCE {
            let _ = self.spawn_keeper(sensor);
        }
        self.listen(sensor, &mut news);
        if self.last_beat.elapsed() >= BEAT {
            self.beat();
            self.names().iter_mut().for_each(|names| names.expire());
        }
        news.extend(self.faults.1.try_iter());
        if !self.questions.is_empty() {
            let reported = sensor.reported_until();
            let due = std::iter::from_fn(|| self.questions.pop_front_if(|it| it.0 <= reported));
            news.extend(due.map(|(_, question)| question));
        }
        news
    }

    pub fn answer(&self, Token(token): Token, allows: bool) {
        self.order(&Order::Answer { token, allows });
    }

    /// The answer will take a while. If the gate opens meanwhile, this open is refused.
    pub fn keep_waiting(&self, Token(token): Token) {
        self.order(&Order::Wait { token });
    }

    fn listen(&mut self, sensor: &mut Sensor, news: &mut Vec<News>) {
        while let Some((keeper, link)) = &mut self.keeper {
            match link.receive() {
                Ok(None) => return,
                Ok(Some((Report::Ready, _))) => continue,
                Ok(Some((Report::Question { token, sandbox, time, held }, _))) => {
                    let question = News::Question { token: Token(token), sandbox, held };
                    self.questions.push_back((time, question));
                    continue;
                }
                Ok(Some((Report::Lapse { sandbox, detail }, _))) => {
                    news.push(News::Lapse { sandbox, detail });
                    continue;
                }
                Ok(Some((Report::Opened, _))) => {}
                Err(_) => {
                    let _ = keeper.kill().and_then(|()| keeper.wait());
                    (self.keeper, sensor.bell) = (None, None);
                    let detail = "the gate's keeper died or stalled, so the gate opened";
                    let lapse = |it: &u32| News::Lapse { sandbox: *it, detail: detail.into() };
                    news.extend(self.wards.keys().map(lapse));
                }
            }
            self.questions.clear();
            news.push(News::Released);
        }
    }

    fn spawn_keeper(&mut self, sensor: &mut Sensor) -> io::Result<Link> {
        self.started = Instant::now();
        let (link, theirs) = Link::pair()?;
        let paces_programs = self.names_refusal.is_none();
        link.order(&Order::Begin { paces_programs }, Some(self.roll.descriptor()));
        let keeper = (self.command)().stdin(theirs).stdout(Stdio::null()).spawn()?;
        for (sandbox, (surveyor, will)) in &mut self.wards {
            link.order(&Order::Admit { sandbox: *sandbox, will: will.clone() }, None);
            surveyor.run(Errand::Relink(link.clone()), Duration::ZERO);
        }
        sensor.bell = Some(Arc::clone(&link.0));
        self.keeper = Some((keeper, link.clone()));
        Ok(link)
    }

    fn run(&mut self, sandbox: u32, errand: Errand, patience: Duration) {
        self.beat();
        self.wards.entry(sandbox).and_modify(|(surveyor, _)| surveyor.run(errand, patience));
    }

    fn beat(&mut self) {
        if self.keeper.as_ref().is_none_or(|(_, link)| link.offer(&Order::Beat)) {
            self.last_beat = Instant::now();
        }
    }

    fn order(&self, order: &Order) {
        self.keeper.iter().for_each(|(_, link)| link.order(order, None));
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        let Some((mut keeper, link)) = self.keeper.take() else { return };
        let _ = shutdown(&link.0, Shutdown::Write);
        // With a will to carry out, it waits for us to end.
        if self.wards.is_empty() {
            let _ = keeper.wait();
        }
    }
}
