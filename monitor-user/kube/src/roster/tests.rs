use serde_json::{Value, json};

use super::*;

const UID: &str = "0b5c1f6e-7a52-4c0e-9d57-3f1e2a9c8b41";

/// A roster, and what it has asked for.
struct Node {
    roster: Roster,
    hands: Hands,
    now: Instant,
}

#[derive(Default)]
struct Hands {
    deeds: Vec<String>,
    kept: Sandbox,
    is_empty: bool,
    is_emulated: bool,
    refuses: bool,
}

impl Watcher for Hands {
    fn hold(&mut self, _: &Path) -> Result<u32, String> {
        if self.refuses {
            return Err("no room".into());
        }
        self.deeds.push("hold".into());
        Ok(1)
    }

    fn keep(&mut self, _: u32, sandbox: &Sandbox) {
        self.kept = sandbox.clone();
        self.deeds.push("keep".into());
    }

    fn end(&mut self, _: u32, early: Option<&str>) {
        self.deeds.push(if early.is_some() { "drop" } else { "end" }.into());
    }

    fn is_empty(&self, _: u32) -> bool {
        self.is_empty
    }

    fn is_emulated(&self, _: u32) -> bool {
        self.is_emulated
    }

    fn uncovered(&mut self, _: &record::Pod, reason: &str, _: &str) {
        self.deeds.push(format!("+{reason}"));
    }

    fn no_longer_uncovered(&mut self, _: &record::Pod, reason: &str) {
        self.deeds.push(format!("-{reason}"));
    }
}

impl Node {
    /// It has no pods yet.
    fn new() -> Self {
        let mut node = Self::starting();
        node.hear(cgroups(None));
        node.hear(Update::Listed(Vec::new()));
        node
    }

    fn starting() -> Self {
        let roster = Roster::new(Selection {
            namespaces: vec!["team".into()],
            selector: "watch=true".parse().unwrap(),
            labels: vec!["tenant".into()],
            own_pod: Some(("team".into(), "monitor".into())),
        });
        Self { roster, hands: Hands::default(), now: Instant::now() }
    }

    fn watching() -> Self {
        let mut node = Self::new();
        assert_eq!(node.hear(Update::Changed(pod(|_| {}))), "");
        assert_eq!(node.hear(cgroups(Some(1))), "hold keep");
        node
    }

    fn hear(&mut self, update: Update) -> String {
        self.roster.update(update, self.now);
        self.wait(Duration::ZERO)
    }

    fn wait(&mut self, time: Duration) -> String {
        self.now += time;
        self.roster.reconcile(&mut self.hands, self.now);
        std::mem::take(&mut self.hands.deeds).join(" ")
    }
}

fn cgroups(id: Option<u64>) -> Update {
    let cgroup = |id| (UID.into(), PodCgroup { path: "/pod".into(), id });
    Update::Cgroups(id.into_iter().map(cgroup).collect())
}

fn pod(change: impl FnOnce(&mut Value)) -> Pod {
    let labels = json!({ "watch": "true", "tenant": "acme", "hash": "7d9" });
    let mut pod = json!({
        "metadata": { "namespace": "team", "name": "box", "uid": UID, "labels": labels },
        "spec": { "nodeName": "node", "containers": [{ "name": "agent", "image": "agent:1" }] },
    });
    change(&mut pod);
    serde_json::from_value(pod).unwrap()
}

#[test]
fn a_new_cgroup_is_held_before_its_pod_is_known_and_leaves_nothing_behind() {
    let mut node = Node::new();
    assert_eq!(node.hear(cgroups(Some(1))), "hold");
    assert_eq!(node.hear(Update::Changed(pod(|_| {}))), "keep");
    let Sandbox { id, pod: Some(named), labels, .. } = &node.hands.kept else { panic!() };
    assert_eq!(*id, format!("team_box_{UID}"));
    assert_eq!((&*named.image, named.labels.len(), labels.len()), ("agent:1", 1, 3));

    assert_eq!(node.hear(Update::Changed(pod(|_| {}))), "");
    assert_eq!(node.hear(cgroups(None)), "end");
    assert_eq!(node.hear(Update::Deleted(pod(|_| {}))), "");
    assert!(node.roster.entries.is_empty());
}

#[test]
fn an_unselected_pod_is_never_kept() {
    let changes: [fn(&mut Value); 3] = [
        |pod| pod["metadata"]["labels"]["watch"] = "false".into(),
        |pod| pod["metadata"]["namespace"] = "other".into(),
        |pod| pod["metadata"]["name"] = "monitor".into(),
    ];
    for change in changes {
        let mut node = Node::new();
        assert_eq!(node.hear(cgroups(Some(1))), "hold");
        assert_eq!(node.hear(Update::Changed(pod(change))), "drop");
        assert_eq!(node.hear(cgroups(Some(2))), "");
    }
}

#[test]
fn a_pod_that_ends_before_its_labels_come_is_kept_all_the_same() {
    let mut node = Node::new();
    assert_eq!(node.hear(cgroups(Some(1))), "hold");
    assert_eq!(node.hear(cgroups(None)), "");
    assert_eq!(node.hear(Update::Deleted(pod(|_| {}))), "keep end");
}

#[test]
fn a_stranger_is_dropped_only_when_a_working_server_has_not_named_it() {
    let mut node = Node::new();
    node.hear(Update::Unreachable);
    assert_eq!(node.hear(cgroups(Some(1))), "hold");
    assert_eq!(node.wait(PATIENCE * 2), "");
    assert_eq!(node.hear(Update::Listed(Vec::new())), "");
    assert_eq!(node.wait(PATIENCE * 2), "end");
    assert_eq!(node.wait(PATIENCE), "");
}

#[test]
fn pods_older_than_the_monitor_wait_for_the_list() {
    let mut node = Node::starting();
    assert_eq!(node.hear(cgroups(Some(1))), "");
    assert!(!node.roster.has_listed());
    assert_eq!(node.hear(Update::Listed(vec![pod(|_| {})])), "hold keep");
}

#[test]
fn a_pod_is_watched_until_its_last_process_ends() {
    let finished = || pod(|pod| pod["status"] = json!({ "phase": "Succeeded" }));
    for news in [Update::Deleted(pod(|_| {})), Update::Listed(vec![]), Update::Changed(finished())]
    {
        let mut node = Node::watching();
        assert_eq!(node.hear(news), "");
        node.hands.is_empty = true;
        assert_eq!(node.wait(Duration::ZERO), "end");
        assert_eq!(node.wait(Duration::ZERO), "");
    }
}

#[test]
fn a_change_of_label_or_cgroup_is_followed() {
    let mut node = Node::watching();
    assert_eq!(
        node.hear(Update::Changed(pod(|pod| pod["metadata"]["labels"] = json!({})))),
        "drop"
    );
    assert_eq!(node.hear(Update::Changed(pod(|_| {}))), "hold keep");
    assert_eq!(node.hear(cgroups(Some(2))), "end");
    assert_eq!(node.wait(Duration::ZERO), "hold keep");
}

#[test]
fn container_ids_are_recorded_as_they_are_reported() {
    let mut node = Node::watching();
    let last = json!({ "terminated": { "containerID": "containerd://aa11" } });
    let status = json!({ "name": "agent", "containerID": "cri-o://bb22", "lastState": last });
    let restarted = pod(|pod| pod["status"] = json!({ "containerStatuses": [status] }));
    assert_eq!(node.hear(Update::Changed(restarted)), "keep");
    assert_eq!(node.hands.kept.containers[0].ids, ["bb22", "aa11"]);
}

#[test]
fn a_static_pod_is_known_by_its_hash_and_no_pod_can_pose_as_another() {
    let mirror = |of: &str| {
        pod(|pod| {
            pod["metadata"]["uid"] = "own-uid".into();
            pod["metadata"]["annotations"] = json!({ "kubernetes.io/config.mirror": of });
        })
    };
    assert_eq!(mirror("8c1f0e6b").local_uid(), "8c1f0e6b");
    assert_eq!(mirror(UID).local_uid(), "own-uid");
}

#[test]
fn a_pod_on_a_kernel_of_its_own_is_uncovered_until_it_goes() {
    for (handler, runtime) in [("runsc", "gvisor"), ("kata-qemu", "kata")] {
        let mut sealed = pod(|_| {});
        sealed.handler = Some(handler.into());
        let mut node = Node::new();
        assert_eq!(node.hear(Update::Changed(sealed.clone())), format!("+{runtime}"));
        assert_eq!(node.hear(cgroups(Some(1))), "");
        assert_eq!(node.hear(Update::Deleted(sealed)), format!("-{runtime}"));
    }
}

#[test]
fn an_emulated_pod_is_uncovered_and_still_watched() {
    let mut node = Node::watching();
    node.hands.is_emulated = true;
    assert_eq!(node.wait(Duration::ZERO), "+emulated");
    assert_eq!(node.hear(cgroups(None)), "end -emulated");
}

#[test]
fn a_pod_that_cannot_be_attached_is_uncovered_and_tried_again() {
    let mut node = Node::new();
    node.hands.refuses = true;
    node.hear(cgroups(Some(1)));
    assert_eq!(node.hear(Update::Changed(pod(|_| {}))), "+cannot_attach");
    assert_eq!(node.wait(Duration::ZERO), "");
    node.hands.refuses = false;
    assert_eq!(node.wait(Duration::ZERO), "hold keep -cannot_attach");
}

#[test]
fn an_annotation_is_the_ticket_and_a_bad_one_allows_nothing() {
    let ticket = |yaml: &str| {
        let mut node = Node::new();
        let annotations = json!({ "whoasked.io/ticket": yaml });
        node.hear(Update::Changed(pod(|it| it["metadata"]["annotations"] = annotations.clone())));
        node.hear(cgroups(Some(1)));
        node.hands.kept.ticket.unwrap()
    };
    assert_eq!(ticket("id: T-1\nallowed_paths: [src]").allowed_paths, ["src"]);
    let bad = ticket("id: T-1\nallowed: [src]");
    assert!(bad.allowed_paths.is_empty() && bad.title.contains("line 2"), "{bad:?}");
}
