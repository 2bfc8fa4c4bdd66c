//! Which paths the gate guards.

use std::{collections::BTreeSet, sync::Arc};

use whoasked_policy::{Bounds, Level, Place, Policy};
use whoasked_record::{Access, Sandbox, Ticket};
use whoasked_sensor::gate::{self, Guarded, Planner, Root};

/// Of those in `/home`, besides the agent's own and root's.
const MAX_OTHER_HOMES: usize = 32;

#[derive(Clone)]
struct Plan {
    policy: Arc<Policy>,
    monitor_paths: Vec<String>,
    /// Of a ticket that waits for approval.
    awaited: Option<Bounds>,
    place: gate::Place,
}

pub fn planner(policy: &Arc<Policy>, sandbox: &Sandbox, awaited: Option<&Ticket>) -> Planner {
    let plan = Plan {
        policy: policy.within(sandbox),
        monitor_paths: sandbox.monitor_paths.clone(),
        awaited: awaited.map(Bounds::of),
        place: gate::Place::default(),
    };
    Arc::new(move |place| Box::new(Plan { place: place.clone(), ..plan.clone() }))
}

impl gate::Plan for Plan {
    fn roots(&self, list: &dyn Fn(&str) -> Vec<String>) -> Vec<Root> {
        let others = list("/home").into_iter().take(MAX_OTHER_HOMES);
        let homes = others.map(|name| format!("/home/{name}")).chain(["/root".into()]);
        let homes = Vec::from_iter(BTreeSet::from_iter(homes.chain(self.place.home.clone())));
        let sensitive = self.policy.guard_roots(&homes, &self.place()).into_iter();
        let sensitive = sensitive.map(|(path, depth)| Root { path, depth, has_files: true });
        let awaited = self.awaited.iter().flat_map(|bounds| bounds.roots(&self.place()));
        // Where the ticket's paths have wildcards, only each file's own name tells.
        let awaited = awaited.map(|path| {
            let has_files = self.guards(&path).is_none();
            Root { path, depth: usize::MAX, has_files }
        });
        sensitive.chain(awaited).collect()
    }

    fn guards(&self, path: &str) -> Option<Guarded> {
        let place = self.place();
        let is_grave = |access| self.policy.classify(path, access, &place).level == Level::L3;
        let is_awaited = || self.awaited.as_ref().is_some_and(|it| it.allows_write(path, &place));
        match is_grave(Access::Read) {
            true => Some(Guarded::All),
            false => (is_grave(Access::Write) || is_awaited()).then_some(Guarded::Writes),
        }
    }
}

impl Plan {
    fn place(&self) -> Place<'_> {
        Place {
            home: self.place.home.as_deref(),
            workspace: self.place.workspace.as_deref(),
            monitor_paths: &self.monitor_paths,
            ..Place::default()
        }
    }
}
