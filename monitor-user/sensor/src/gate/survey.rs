//! Keeps one sandbox's marks up to date, on a thread that its file systems may hang.

use std::{
    io::{self, Read},
    os::fd::AsFd,
    sync::{
        Arc, Mutex, PoisonError,
        mpsc::{self, Receiver, RecvTimeoutError, Sender},
    },
    thread,
    time::{Duration, Instant, SystemTime},
};

use foldhash::{HashMap, HashSet};
use whoasked_record::ProcessId;

use super::{
    News, Place, Plan, Root,
    link::{Link, Order},
    names::{Guards, Names},
    walk::{Findings, Ground, Walk},
};
use crate::procfs::ProcessFolder;

const ROUND: Duration = Duration::from_secs(1);
/// A folder that has only just changed can change again with no new time on it.
const CLOCK_GRAIN: Duration = Duration::from_millis(20);
const MAX_SITES: usize = 32;
const MAX_VIEWERS: usize = 8;
const MAX_FAULTS: usize = 16;

pub type Planner = Arc<dyn Fn(&Place) -> Box<dyn Plan> + Send + Sync>;

pub enum Errand {
    /// Guards the place as the process with this pid sees it.
    Look(u32, ProcessId, Place),
    Replan(Planner),
    /// A new keeper knows nothing yet.
    Relink(Link),
}

pub struct Surveyor {
    /// The sender in each is dropped when the errand's marks are in place.
    errands: Sender<(Errand, Sender<()>)>,
    overdue: Option<Receiver<()>>,
}

pub struct Survey {
    pub sandbox: u32,
    pub link: Link,
    pub planner: Planner,
    pub salt: u64,
    pub names: Option<Arc<Mutex<Names>>>,
    pub faults: Sender<News>,
    pub sites: Vec<Site>,
    pub told: HashSet<String>,
}

/// One place, in one mount namespace.
pub struct Site {
    namespace: String,
    place: Place,
    viewers: Vec<(u32, ProcessId)>,
    plan: Box<dyn Plan>,
    roots: Option<Vec<(Root, Option<Findings>)>>,
}

impl Surveyor {
    pub fn start(survey: Survey) -> io::Result<Self> {
        let (errands, queue) = mpsc::channel();
        thread::Builder::new().name("survey".into()).spawn(move || survey.run(&queue))?;
        Ok(Self { errands, overdue: None })
    }

    /// Waits for the marks, unless an earlier errand is still overdue.
    pub fn run(&mut self, errand: Errand, patience: Duration) {
        let (sender, done) = mpsc::channel();
        let _ = self.errands.send((errand, sender));
        let is_late =
            |done: &Receiver<()>, wait| done.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
        if !self.overdue.as_ref().is_some_and(|earlier| is_late(earlier, Duration::ZERO)) {
            self.overdue = Some(done).filter(|done| is_late(done, patience));
        }
    }
}

impl Survey {
    fn run(mut self, errands: &Receiver<(Errand, Sender<()>)>) {
        let mut next_round = Instant::now() + ROUND;
        loop {
            match errands.recv_timeout(next_round.duration_since(Instant::now())) {
                Ok((errand, _done)) => self.take(errand),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            if Instant::now() >= next_round {
                self.refresh();
                next_round = Instant::now() + ROUND;
            }
        }
    }

    fn take(&mut self, errand: Errand) {
        match errand {
            Errand::Look(pid, process, place) => self.look(pid, process, place),
            Errand::Replan(planner) => self.replan(planner),
            Errand::Relink(link) => {
                self.link = link;
                self.sites.iter_mut().for_each(|site| site.roots = None);
                self.refresh();
                let detail = "the gate was open until now, when a new keeper shut it".into();
                let _ = self.faults.send(News::Lapse { sandbox: self.sandbox, detail });
            }
        }
    }

    fn look(&mut self, pid: u32, process: ProcessId, place: Place) {
        let namespace = ProcessFolder::open(pid, process).and_then(|it| it.link("ns/mnt"));
        let Ok(namespace) = namespace else { return };
        let known = self.sites.iter_mut().find(|site| {
            (&site.namespace, &site.place.home) == (&namespace, &place.home)
                && (place.workspace.is_none() || site.place.workspace == place.workspace)
        });
        if let Some(Site { viewers, .. }) = known {
            viewers.retain(|(pid, process)| ProcessFolder::open(*pid, *process).is_ok());
            if viewers.len() < MAX_VIEWERS && !viewers.contains(&(pid, process)) {
                viewers.push((pid, process));
            }
        } else if self.sites.len() < MAX_SITES {
            let (plan, viewers) = ((self.planner)(&place), vec![(pid, process)]);
            self.sites.push(Site { namespace, place, viewers, plan, roots: None });
            self.refresh();
        } else {
            self.tell(format!("only {MAX_SITES} workspaces and containers are guarded at once"));
        }
    }

    /// The new marks come before the old ones go, so what both plans guard is never bare.
    fn replan(&mut self, planner: Planner) {
        let mut stale = Vec::new();
        for site in &mut self.sites {
            let marks = site.findings().flat_map(|found| &found.marks);
            let marks: HashMap<_, _> = marks.map(|(it, path)| (it.0, path.clone())).collect();
            stale.extend(site.ground().zip(Some(marks)));
            (site.plan, site.roots) = (planner(&site.place), None);
        }
        self.planner = planner;
        self.refresh();
        let findings = self.sites.iter().flat_map(Site::findings);
        let wanted: HashSet<_> = findings.flat_map(|it| it.marks.keys()).map(|it| it.0).collect();
        for (ground, marks) in stale {
            for (key, path) in marks.into_iter().filter(|(key, _)| !wanted.contains(key)) {
                let is_same = |_: &_| ground.stamp(&path).is_some_and(|stamp| stamp.0 == key);
                if let Some(file) = ground.locate(&path).filter(is_same) {
                    self.link.order(&Order::Unmark { sandbox: self.sandbox }, Some(file.as_fd()));
                }
            }
        }
    }

    fn refresh(&mut self) {
        let (mut sites, mut has_changed) = (std::mem::take(&mut self.sites), false);
        // A site whose processes have all gone keeps its marks, for any that they left behind.
        let is_crowded = sites.len() == MAX_SITES;
        sites.retain_mut(|site| {
            let ground = site.ground();
            ground.as_ref().inspect(|ground| has_changed |= self.walk(site, ground));
            ground.is_some() || !is_crowded
        });
        self.sites = sites;
        if has_changed {
            self.publish();
        }
    }

    /// Walks the roots that may have changed. Returns whether there were any.
    fn walk(&self, site: &mut Site, ground: &Ground) -> bool {
        let roots = site.roots.get_or_insert_with(|| {
            let roots = site.plan.roots(&|folder| ground.list(folder));
            roots.into_iter().map(|root| (root, None)).collect()
        });
        let (mut stamps, mut has_changed) = (HashMap::default(), false);
        for (root, findings) in roots {
            let mut is_current = |(path, stamp): &(String, _)| {
                *stamps.entry(path.clone()).or_insert_with(|| ground.stamp(path)) == *stamp
            };
            if findings.as_ref().is_some_and(|found| found.stamps.iter().all(&mut is_current)) {
                continue;
            }
            let Self { link, sandbox, salt, .. } = self;
            let (before, found) = (&findings.take().unwrap_or_default(), Findings::default());
            let settled = SystemTime::now() - CLOCK_GRAIN;
            let settled = settled.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
            let (plan, sandbox, salt) = (&*site.plan, *sandbox, *salt);
            let mut found = Walk { ground, plan, link, sandbox, salt, before, found }.run(root);
            for (_, stamp) in &mut found.stamps {
                stamp.take_if(|it| it.1 > (settled.as_secs() as i64, settled.subsec_nanos()));
            }
            (*findings, has_changed) = (Some(found), true);
        }
        has_changed
    }

    fn publish(&mut self) {
        let findings = || self.sites.iter().flat_map(Site::findings);
        let mut faults: Vec<_> = findings().flat_map(|found| found.faults.clone()).collect();
        if let Some(names) = &self.names {
            let mut all = Guards::default();
            for (key, value) in findings().flat_map(|found| &found.guards.entries) {
                let known = all.entries.entry(*key).or_default();
                *known = (*value).max(*known);
            }
            let folders: HashSet<_> = findings().flat_map(|it| &it.guards.folders).collect();
            all.folders.extend(folders.into_iter().cloned());
            if !names.lock().unwrap_or_else(PoisonError::into_inner).replace(self.sandbox, all) {
                faults.push("the kernel has no room for more guarded names".into());
            }
        }
        faults.into_iter().for_each(|fault| self.tell(fault));
        if let Ok((mut reader, writer)) = io::pipe() {
            self.link.order(&Order::Settle, Some(writer.as_fd()));
            drop(writer);
            let _ = reader.read_to_end(&mut Vec::new());
        }
    }

    fn tell(&mut self, fault: String) {
        if self.told.len() < MAX_FAULTS && self.told.insert(fault.clone()) {
            let _ = self.faults.send(News::Lapse { sandbox: self.sandbox, detail: fault });
        }
    }
}

impl Site {
    fn ground(&self) -> Option<Ground> {
        let mut folders = self.viewers.iter().flat_map(|it| ProcessFolder::open(it.0, it.1));
        let is_here = |it: &ProcessFolder| it.link("ns/mnt").is_ok_and(|it| it == self.namespace);
        folders.find(is_here).and_then(Ground::of)
    }

    fn findings(&self) -> impl Iterator<Item = &Findings> {
        self.roots.iter().flatten().filter_map(|(_, found)| found.as_ref())
    }
}
