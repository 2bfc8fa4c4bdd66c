//! Lists the node's pods, and then watches them change.

use std::{
    collections::HashMap,
    sync::mpsc::Sender,
    thread,
    time::{Duration, Instant},
};

use serde::Deserialize;

use crate::{
    Client, Error, Pod, Update,
    client::{Status, TIMEOUT},
    pod::Metadata,
};

const PODS: &str = "/api/v1/pods";
/// Short, because only its end shows that a silent connection is still alive.
const WATCH: Duration = Duration::from_secs(45);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);

/// Sends every pod of the client's node and each change to them, until nobody listens.
///
/// The server is given no selector: only a pod that it names can be known to be unselected.
pub fn follow_pods(client: Client, updates: Sender<Update>) {
    let on_node = format!("spec.nodeName={}", client.node);
    let follower = Follower { client, on_node, updates, handlers: HashMap::new(), is_heard: true };
    thread::spawn(move || follower.run());
}

struct Follower {
    client: Client,
    on_node: String,
    updates: Sender<Update>,
    /// By runtime class.
    handlers: HashMap<String, String>,
    is_heard: bool,
}

impl Follower {
    fn run(mut self) {
        let mut pause = FIRST_PAUSE;
        while self.is_heard {
            let started = Instant::now();
            match self.list_and_watch() {
                // The version to watch from is too old, which a new list cures.
                Ok(()) | Err(Error::Refused { code: 410, .. }) => {}
                Err(error) => {
                    log::warn!("cannot follow the node's pods, and will try again: {error}");
                    self.send(Update::Unreachable);
                }
            }
            pause = if started.elapsed() > WATCH { FIRST_PAUSE } else { pause };
            thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    fn list_and_watch(&mut self) -> Result<(), Error> {
        let answer = self.client.get(PODS, &[("fieldSelector", &self.on_node)], WATCH)?;
        let List { metadata, items } = serde_json::from_reader(answer)?;
        self.handlers.clear();
        let pods = items.into_iter().map(|pod| self.with_handler(pod)).collect();
        self.send(Update::Listed(pods));

        let mut version = metadata.resource_version;
        while self.is_heard {
            self.watch(&mut version)?;
            // Something between may end each watch at once.
            thread::sleep(FIRST_PAUSE);
        }
        Ok(())
    }

    fn watch(&mut self, version: &mut String) -> Result<(), Error> {
        let query = [
            ("fieldSelector", self.on_node.as_str()),
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", version),
            ("timeoutSeconds", &WATCH.as_secs().to_string()),
        ];
        let answer = self.client.get(PODS, &query, WATCH + TIMEOUT)?;
        for change in serde_json::Deserializer::from_reader(answer).into_iter() {
            let change = change?;
            if let Change::Added(pod)
            | Change::Modified(pod)
            | Change::Deleted(pod)
            | Change::Bookmark(pod) = &change
            {
                version.clone_from(&pod.metadata.resource_version);
            }
            let update = match change {
                Change::Added(pod) | Change::Modified(pod) => {
                    Update::Changed(self.with_handler(pod))
                }
                Change::Deleted(pod) => Update::Deleted(self.with_handler(pod)),
                Change::Bookmark(_) => continue,
                Change::Error(Status { code, message }) => {
                    return Err(Error::Refused { code, message });
                }
            };
            self.send(update);
        }
        Ok(())
    }

    /// A class may have any name. Its handler says which runtime it is.
    fn with_handler(&mut self, mut pod: Pod) -> Pod {
        let Some(class) = &pod.spec.runtime_class_name else { return pod };
        let handler = self.handlers.entry(class.clone()).or_insert_with(|| {
            let path = format!("/apis/node.k8s.io/v1/runtimeclasses/{class}");
            let answer = self.client.get(&path, &[], TIMEOUT);
            match answer.and_then(|answer| Ok(serde_json::from_reader(answer)?)) {
                Ok(RuntimeClass { handler }) => handler,
                Err(error) => {
                    log::warn!("the runtime class {class} is judged by its name alone: {error}");
                    class.clone()
                }
            }
        });
        pod.handler = Some(handler.clone());
        pod
    }

    fn send(&mut self, update: Update) {
        self.is_heard = self.updates.send(update).is_ok();
    }
}

#[derive(Deserialize)]
struct List {
    metadata: Metadata,
    items: Vec<Pod>,
}

#[derive(Deserialize)]
#[serde(tag = "type", content = "object", rename_all = "UPPERCASE")]
enum Change {
    Added(Pod),
    Modified(Pod),
    Deleted(Pod),
    Bookmark(Pod),
    Error(Status),
}

#[derive(Deserialize)]
struct RuntimeClass {
    handler: String,
}

#[cfg(test)]
mod tests;
