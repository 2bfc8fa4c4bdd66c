use std::sync::atomic::Ordering::SeqCst;

use whoasked_delivery::{Bucket, Need};
use whoasked_judge::Judgement;
use whoasked_store::{Capture, Replay, Verification};

use crate::{
    node::{Node, PATIENCE, wait_until},
    s3::S3,
    server::Server,
};

const FLEET: &str = "s3://evidence/fleet";

fn by_id(id: &str) -> Need<'_> {
    Need::Id { id, sandbox: None }
}

fn upload(node: &Node, s3: &S3) {
    let delivery = node.upload(s3, "");
    delivery.shut_down_within(PATIENCE);
    assert_eq!(delivery.statistics().upload_failures, 0);
}

#[track_caller]
fn intact(capture: &Capture) -> Vec<Verification> {
    let found = capture.verify(Vec::new()).unwrap();
    assert!(!found.is_empty() && found.iter().all(|it| it.fault.is_none()), "{found:?}");
    found
}

#[test]
fn with_the_node_gone_a_call_id_is_enough() {
    let (node, s3, hook) = (Node::new(), S3::start(), Server::accepting());
    let delivery = node.upload(&s3, &format!("--upload-every 1h --webhook {}", hook.url));
    let (mut pod, mut other) = (node.pod("team", "a"), node.pod("ops", "b"));
    pod.flood(40);
    other.run("call_quiet", "ls");
    let alert = pod.steal("../call 1");
    delivery.alert(&alert);
    wait_until(|| {
        s3.keys().iter().filter(|key| key.starts_with("fleet/team/alerted/")).count() == 2
    });
    delivery.shut_down_within(PATIENCE);
    drop((pod, other, node));

    let sent = &hook.bodies()[0];
    assert_eq!(sent["capture_url"], "s3://evidence/fleet/team/sandboxes/a");
    assert_eq!(sent["show"], format!("whoasked show {} --store {FLEET}/team", alert.id));
    s3.server.take_requests();
    for url in [FLEET, "s3://evidence/fleet/team/"] {
        let capture = s3.fetch(url, by_id("../call 1")).unwrap();
        assert_eq!(intact(&capture)[0].anchored, 1);
        let log = capture.log_of("../call 1").unwrap();
        drop(capture);
        let replayed = Replay::new(&log, None).flat_map(|item| item.unwrap().1.judgements);
        assert_eq!(replayed.map(|it| it.id).collect::<Vec<_>>(), [alert.id.as_str()]);
    }
    let read = s3.take_touched("GET");
    assert!(read.iter().all(|key| key.contains("/a/") && !key.contains("ids-")), "{read:?}");

    for (url, id, sandbox) in [
        (FLEET, "call_qu", "b"),
        (FLEET, "session-b", "b"),
        (FLEET, "b", "b"),
        (sent["capture_url"].as_str().unwrap(), &alert.id, "a"),
    ] {
        assert_eq!(s3.fetch(url, by_id(id)).unwrap().sandboxes().unwrap(), [sandbox]);
    }
    let unknown = s3.fetch(FLEET, by_id("call_9")).unwrap_err();
    assert!(format!("{unknown:#}").contains("no call, alert, session or sandbox"));

    s3.server.take_requests();
    let alerts = s3.fetch(FLEET, Need::Alerts).unwrap().alerts().unwrap();
    assert_eq!(alerts.map(Result::unwrap).collect::<Vec<Judgement>>(), [alert]);
    assert_eq!(s3.fetch(FLEET, Need::Listings).unwrap().summaries().unwrap().len(), 2);
    assert!(s3.take_touched("GET").iter().all(|key| !key.contains("/log-")));
}

#[test]
fn logs_go_up_periodically_and_at_their_end_and_only_once() {
    let has = |s3: &S3, id| s3.fetch(FLEET, by_id(id)).is_ok();
    let (node, s3) = (Node::new(), S3::start());
    let (delivery, mut pod) = (node.upload(&s3, "--upload-every 1s"), node.pod("team", "a"));
    for call in ["call_1", "call_2"] {
        pod.run(call, "ls");
        wait_until(|| has(&s3, call));
    }
    delivery.shut_down_within(PATIENCE);

    s3.server.take_requests();
    let delivery = node.upload(&s3, "--upload-every 1h");
    wait_until(|| delivery.statistics().store_bytes > 0);
    node.pod("team", "b").run("call_3", "ls");
    delivery.sandbox_ended("b");
    wait_until(|| has(&s3, "call_3"));
    assert!(s3.take_touched("PUT").iter().all(|key| key.contains("/b/")));
}

#[test]
fn an_outage_leaves_a_backlog_that_is_worked_off() {
    let (node, s3) = (Node::new(), S3::start());
    s3.refuses.store(true, SeqCst);
    node.pod("team", "a").steal("call_1");
    let delivery = node.upload(&s3, "");
    wait_until(|| delivery.statistics().upload_failures > 0);
    assert!(delivery.statistics().upload_backlog_bytes > 0);
    let error = format!("{:#}", s3.fetch(FLEET, Need::Alerts).unwrap_err());
    assert_eq!(error, "s3://evidence/fleet: the server answered 403 Forbidden AccessDenied");

    s3.refuses.store(false, SeqCst);
    wait_until(|| delivery.statistics().upload_backlog_bytes == 0);
    assert_eq!(intact(&s3.fetch(FLEET, Need::Everything).unwrap())[0].anchored, 1);
}

#[test]
fn the_bucket_keeps_what_the_node_evicts_and_marks_what_it_never_got() {
    let (node, s3) = (Node::new(), S3::start());
    let mut pod = node.pod("team", "a");
    for _ in 0..4 {
        pod.flood(100);
        upload(&node, &s3);
    }
    assert!(!intact(&Capture::open(node.folder.path()).unwrap())[0].missing.is_empty());
    assert_eq!(intact(&s3.fetch(FLEET, Need::Everything).unwrap())[0].missing, []);

    pod.flood(400);
    pod.steal("call_1");
    upload(&node, &s3);
    let found = intact(&s3.fetch(FLEET, Need::Everything).unwrap()).remove(0);
    assert!(found.anchored == 1 && found.missing[0].first > 90, "{found:?}");
}

#[test]
fn a_node_that_lost_its_store_overwrites_nothing() {
    let s3 = S3::start();
    for call in ["call_1", "call_2"] {
        let node = Node::new();
        node.pod("team", "a").steal(call);
        upload(&node, &s3);
    }
    let found = intact(&s3.fetch(FLEET, Need::Everything).unwrap());
    assert_eq!(found.iter().map(|it| it.anchored).collect::<Vec<_>>(), [1, 1]);
    for call in ["call_1", "call_2"] {
        let log = s3.fetch(FLEET, by_id(call)).unwrap().log_of(call).unwrap();
        assert_eq!(log.judgement(call).unwrap().unwrap().sandbox, "a");
    }
}

#[test]
fn a_changed_object_fails_to_verify_and_foreign_keys_are_ignored() {
    let (node, s3) = (Node::new(), S3::start());
    node.pod("team", "a").steal("call_1");
    upload(&node, &s3);
    let mut objects = s3.objects.lock().unwrap();
    let (_, log) = objects.iter_mut().find(|(key, _)| key.contains("/log-")).unwrap();
    *log = String::from_utf8_lossy(log).replace("roadmap", "recipes").into();
    for key in ["fleet/team/sandboxes/../x/log-0.jsonl", "fleet/README"] {
        objects.insert(key.into(), Vec::new());
    }
    drop(objects);
    let found = s3.fetch(FLEET, Need::Everything).unwrap().verify(Vec::new()).unwrap();
    assert!(found.len() == 1 && found[0].fault.is_some());
}

#[test]
fn mistakes_are_named() {
    let s3 = S3::start();
    let error = |url| format!("{:#}", s3.fetch(url, Need::Alerts).unwrap_err());
    assert!(error("s3://evidence/typo").contains("no capture under this prefix"));
    assert!(error("s3://evidence/a/../b").contains("cannot hold"));
    assert!(!error("s3://id:hush@evidence").contains("hush"));
    let keyless = Bucket::open(FLEET, |_| None).err().unwrap();
    assert!(keyless.to_string().contains("AWS_ACCESS_KEY_ID"));
}
