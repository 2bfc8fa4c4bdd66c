//! Decides which pods are watched, from what the node and the API server say. It does no I/O.

use std::{
    collections::HashMap,
    path::Path,
    time::{Duration, Instant},
};

use whoasked_record::{self as record, Sandbox};

use crate::{Pod, PodCgroup, Selection, Update};

/// How long a cgroup is held for a pod that a working API server does not name.
const PATIENCE: Duration = Duration::from_secs(600);

/// Does what the roster decides.
pub trait Watcher {
    /// Starts to watch a cgroup, and holds its records in memory. Returns the sandbox's number.
    fn hold(&mut self, cgroup: &Path) -> Result<u32, String>;
    /// Keeps the sandbox's records, under this description. It comes again when that changes.
    fn keep(&mut self, number: u32, sandbox: &Sandbox);
    /// Stops watching. Records that were only held are forgotten. `early` is the reason, if the
    /// pod goes on.
    fn end(&mut self, number: u32, early: Option<&str>);
    fn is_empty(&self, number: u32) -> bool;
    /// Whether one of its containers started under an emulator of another processor.
    fn is_emulated(&self, number: u32) -> bool;
    /// A selected pod cannot be seen into. `reason` is one word, and `detail` is for a person.
    fn uncovered(&mut self, pod: &record::Pod, reason: &str, detail: &str);
    fn no_longer_uncovered(&mut self, pod: &record::Pod, reason: &str);
}

#[derive(Debug)]
pub struct Roster {
    selection: Selection,
    /// By the uid that the node knows the pod by.
    entries: HashMap<String, Entry>,
    has_scanned: bool,
    has_listed: bool,
    /// When the API server's news began to flow, if it does.
    informed_since: Option<Instant>,
}

impl Roster {
    pub fn new(selection: Selection) -> Self {
        let entries = HashMap::new();
        Self { selection, entries, has_scanned: false, has_listed: false, informed_since: None }
    }

    /// Whether the pods that ran before the monitor are known.
    pub fn has_listed(&self) -> bool {
        self.has_listed
    }

    pub fn is_informed(&self) -> bool {
        self.informed_since.is_some()
    }

    /// Takes in the news. [`Self::reconcile`] acts on it.
    pub fn update(&mut self, update: Update, now: Instant) {
        match update {
            Update::Cgroups(cgroups) => {
                for (uid, entry) in &mut self.entries {
                    entry.cgroup.take_if(|_| !cgroups.contains_key(uid));
                }
                for (uid, cgroup) in cgroups {
                    let entry = self.entries.entry(uid).or_default();
                    entry.is_new |= self.has_scanned && entry.cgroup.as_ref() != Some(&cgroup);
                    entry.cgroup = Some(cgroup);
                }
                self.has_scanned = true;
            }
            Update::Listed(pods) => {
                self.entries.values_mut().for_each(|entry| entry.is_listed = false);
                pods.iter().for_each(|pod| self.learn(pod, true));
                (self.has_listed, self.informed_since) = (true, self.informed_since.or(Some(now)));
            }
            Update::Changed(pod) => self.learn(&pod, true),
            Update::Deleted(pod) => self.learn(&pod, false),
            Update::Unreachable => self.informed_since = None,
        }
    }

    /// Call it after updates, and about once a second.
    pub fn reconcile(&mut self, watcher: &mut impl Watcher, now: Instant) {
        let is_overdue = |since: Instant| {
            self.informed_since.is_some_and(|informed| now - since.max(informed) > PATIENCE)
        };
        self.entries.retain(|_, entry| {
            entry.start(watcher, now);
            entry.settle(watcher, is_overdue);
            entry.report(watcher);
            if entry.watch.is_none() && !entry.is_listed {
                entry.choice = Choice::Unknown;
            }
            entry.watch.is_some() || entry.is_listed || entry.cgroup.is_some()
        });
    }

    fn learn(&mut self, pod: &Pod, is_listed: bool) {
        let entry = self.entries.entry(pod.local_uid().into()).or_default();
        (entry.is_listed, entry.has_finished) = (is_listed, pod.has_finished());
        entry.choice = match (self.selection.selects(pod), pod.sealed_by()) {
            (false, _) => Choice::Ignored,
            (true, None) => Choice::Selected(self.selection.describe(pod)),
            (true, Some(runtime)) => Choice::Sealed(self.selection.describe(pod), runtime),
        };
    }
}

#[derive(Debug, Default)]
struct Entry {
    choice: Choice,
    is_listed: bool,
    has_finished: bool,
    cgroup: Option<PodCgroup>,
    /// The cgroup has just appeared, so its first process can still be caught.
    is_new: bool,
    watch: Option<Watch>,
    /// Why the watcher could not take it.
    failure: Option<String>,
    /// How it was reported as uncovered.
    reported: Option<(record::Pod, &'static str)>,
}

#[derive(Debug, Default)]
enum Choice {
    #[default]
    Unknown,
    Ignored,
    Selected(Sandbox),
    Sealed(Sandbox, &'static str),
}

#[derive(Debug)]
struct Watch {
    number: u32,
    cgroup: PodCgroup,
    since: Instant,
    /// `None` while its records are only held.
    kept_as: Option<Sandbox>,
}

impl Entry {
    fn start(&mut self, watcher: &mut impl Watcher, now: Instant) {
        let (None, Some(cgroup)) = (&self.watch, &self.cgroup) else { return };
        let is_wanted = match self.choice {
            Choice::Unknown => self.is_new,
            Choice::Selected(_) => self.is_new || self.is_running(),
            Choice::Ignored | Choice::Sealed(..) => false,
        };
        (self.is_new, self.failure) = (false, None);
        match is_wanted.then(|| watcher.hold(&cgroup.path)) {
            Some(Ok(number)) => {
                let cgroup = cgroup.clone();
                self.watch = Some(Watch { number, cgroup, since: now, kept_as: None });
            }
            Some(Err(failure)) => self.failure = Some(failure),
            None => {}
        }
    }

    fn settle(&mut self, watcher: &mut impl Watcher, is_overdue: impl Fn(Instant) -> bool) {
        let is_running = self.is_running();
        let Some(watch) = &mut self.watch else { return };
        let (is_over, early) = match &self.choice {
            // Even a pod that has gone waits: its labels may yet come.
            Choice::Unknown => (is_overdue(watch.since), None),
            Choice::Ignored | Choice::Sealed(..) => (true, Some("the pod is no longer selected")),
            Choice::Selected(sandbox) => {
                if watch.kept_as.as_ref() != Some(sandbox) {
                    watcher.keep(watch.number, watch.kept_as.insert(sandbox.clone()));
                }
                // A pod deleted by force runs on, and a hybrid node leaves dead pods' cgroups.
                let is_gone = self.cgroup.as_ref() != Some(&watch.cgroup);
                (is_gone || (!is_running && watcher.is_empty(watch.number)), None)
            }
        };
        if is_over {
            watcher.end(watch.number, early);
            self.watch = None;
        }
    }

    fn report(&mut self, watcher: &mut impl Watcher) {
        let is_emulated = self.watch.as_ref().is_some_and(|it| watcher.is_emulated(it.number));
        let due = match (&self.choice, &self.failure) {
            _ if !self.is_running() => None,
            (Choice::Selected(sandbox), _) if is_emulated => {
                Some((sandbox, "emulated", "its image is for another processor".into()))
            }
            (Choice::Sealed(sandbox, runtime), _) => Some((
                sandbox,
                *runtime,
                format!("it runs under {runtime}, on a kernel of its own"),
            )),
            (Choice::Selected(sandbox), Some(failure)) if self.cgroup.is_some() => {
                Some((sandbox, "cannot_attach", failure.clone()))
            }
            _ => None,
        };
        if due.as_ref().map(|due| due.1) == self.reported.as_ref().map(|(_, reason)| *reason) {
            return;
        }
        if let Some((pod, reason)) = self.reported.take() {
            watcher.no_longer_uncovered(&pod, reason);
        }
        if let Some((Sandbox { pod: Some(pod), .. }, reason, detail)) = due {
            watcher.uncovered(pod, reason, &detail);
            self.reported = Some((pod.clone(), reason));
        }
    }

    fn is_running(&self) -> bool {
        self.is_listed && !self.has_finished
    }
}

#[cfg(test)]
mod tests;
