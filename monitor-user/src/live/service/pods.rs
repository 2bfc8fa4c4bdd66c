//! The selected pods of a Kubernetes node.

use std::{
    path::Path,
    sync::mpsc::{self, Receiver, SyncSender},
    thread,
    time::Instant,
};

use anyhow::Result;
use whoasked_delivery::PostEvent;
use whoasked_kube::{Client, Roster, Selection, Update, Watcher, follow_cgroups, follow_pods};
use whoasked_record::{Pod, Sandbox};

use super::{Service, Target};
use crate::live::{Scope, blind_from_here};

/// Warnings that wait for the API server. The log and the metrics have any more.
const MAX_NOTICES: usize = 256;

pub struct Pods {
    roster: Roster,
    updates: Receiver<Update>,
    notices: SyncSender<(Pod, String)>,
}

impl Pods {
    /// With `posts_events`, a pod that cannot be watched gets an Event that says so.
    pub fn follow(
        client: Client,
        cgroup_root: &Path,
        selection: Selection,
        posts_events: bool,
    ) -> Result<Self> {
        let (sender, updates) = mpsc::channel();
        follow_cgroups(cgroup_root, sender.clone())?;
        follow_pods(client.clone(), sender);

        let (notices, queue) = mpsc::sync_channel::<(Pod, String)>(MAX_NOTICES);
        thread::spawn(move || {
            for (pod, message) in queue.into_iter().filter(|_| posts_events) {
                if let Err(error) = client.post_event(&pod, "WhoaskedUncovered", &message) {
                    log::warn!("cannot post an Event on {}/{}: {error}", pod.namespace, pod.name);
                }
            }
        });
        Ok(Self { roster: Roster::new(selection), updates, notices })
    }
}

impl Target for Pods {
    fn tend(&mut self, service: &mut Service, is_due: bool) -> Result<bool> {
        let now = Instant::now();
        let news = self.updates.try_iter().map(|update| self.roster.update(update, now)).count();
        if is_due || news > 0 {
            self.roster.reconcile(&mut Hands { service, notices: &self.notices }, now);
            service.metrics.set_ready(self.roster.has_listed());
            service.metrics.note_kubernetes(self.roster.is_informed());
        }
        Ok(true)
    }
}

/// Posts an alert as an Event on its pod.
pub fn event_poster(client: Client) -> PostEvent {
    Box::new(move |alert, message| {
        let Some(pod) = &alert.pod else { return Ok(()) };
        client.post_event(pod, "WhoaskedAlert", message).map_err(|error| error.to_string())
    })
}

struct Hands<'a> {
    service: &'a mut Service,
    notices: &'a SyncSender<(Pod, String)>,
}

impl Watcher for Hands<'_> {
    fn hold(&mut self, cgroup: &Path) -> Result<u32, String> {
        self.service.monitor.hold(Scope::Cgroup(cgroup)).map_err(|error| format!("{error:#}"))
    }

    fn keep(&mut self, number: u32, sandbox: &Sandbox) {
        let Service { monitor, store, reporter, .. } = self.service;
        monitor.keep(number, sandbox.clone(), store, reporter);
    }

    fn end(&mut self, number: u32, early: Option<&str>) {
        self.service.monitor.end(number, early.map(blind_from_here), &mut self.service.reporter);
    }

    fn is_empty(&self, number: u32) -> bool {
        self.service.monitor.population(number) == 0
    }

    fn is_emulated(&self, number: u32) -> bool {
        self.service.reporter.emulated.contains(&number)
    }

    fn uncovered(&mut self, pod: &Pod, reason: &str, detail: &str) {
        self.service.metrics.note_uncovered(pod, reason, true);
        log::warn!("pod {}/{} is not watched: {detail}", pod.namespace, pod.name);
        let message = format!("whoasked cannot see into this pod: {detail}");
        let _ = self.notices.try_send((pod.clone(), message));
    }

    fn no_longer_uncovered(&mut self, pod: &Pod, reason: &str) {
        self.service.metrics.note_uncovered(pod, reason, false);
    }
}
