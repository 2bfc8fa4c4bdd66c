use std::{
    fs,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU16, Ordering::SeqCst},
        mpsc,
    },
    time::Duration,
};

use serde_json::Value;
use whoasked_delivery::{Delivery, PostEvent, SinkStatistics};
use whoasked_judge::{Judgement, Severity};

use crate::{
    node::{Node, PATIENCE, PROMPT, wait_until},
    server::Server,
};

const HOSTILE: &str = "<!channel> @here <https://x.example|y> [a](https://x.example) `\x1b[2J\n";

fn sink(delivery: &Delivery) -> SinkStatistics {
    delivery.statistics().sinks.remove(0)
}

fn send(delivery: &Delivery, alert: &Judgement) {
    delivery.alert(alert);
    delivery.shut_down_within(PATIENCE);
}

fn calls(server: &Server) -> Vec<String> {
    server.bodies().iter().map(|body| body["call_id"].as_str().unwrap().to_owned()).collect()
}

/// A server whose status can be changed.
fn answering(status: u16) -> (Server, Arc<AtomicU16>) {
    let status = Arc::new(AtomicU16::new(status));
    let current = status.clone();
    (Server::start(false, move |_| (current.load(SeqCst), Vec::new())), status)
}

#[test]
fn a_webhook_gets_the_alert_over_tls_and_text_only_on_request() {
    let (node, server) = (Node::new(), Server::start(true, |_| (200, Vec::new())));
    let ca = node.folder.path().join("ca.pem");
    fs::write(&ca, &server.certificate).unwrap();
    let flags = format!("--webhook {}/hook --webhook-ca {}", server.url, ca.display());
    let mut pod = node.pod("team", "a");
    send(&node.deliver(&flags), &pod.steal("call_1"));
    let delivery = node.deliver(&format!("{flags} --webhook-text true"));
    let alert = pod.steal("call_2");
    send(&delivery, &alert);

    let [without, with] = &server.bodies()[..] else { panic!("{:?}", server.bodies()) };
    assert_eq!(without["touches"][0]["path"], "/home/dev/.aws/credentials");
    assert!(!without.to_string().contains(PROMPT) && without["command"].is_null());
    assert_eq!(serde_json::from_value::<Judgement>(with.clone()).unwrap(), alert);
    let show = format!("whoasked show {} --store {}", alert.id, node.folder.path().display());
    assert_eq!(with["show"], show);
}

#[test]
fn a_command_that_meets_a_rule_is_text_too() {
    let (node, server) = (Node::new(), Server::start(false, |_| (200, Vec::new())));
    let delivery = node.deliver(&format!("--webhook {}", server.url));
    send(&delivery, &node.pod("team", "a").run("call_1", "mkfs.ext4 -L private /dev/sda").unwrap());
    let body = server.bodies()[0].to_string();
    assert!(body.contains("call_1") && !body.contains("private"), "{body}");
}

#[test]
fn an_unknown_certificate_or_a_redirect_is_no_delivery() {
    for (server, requests) in
        [(Server::start(true, |_| (200, Vec::new())), 0), (answering(307).0, 1)]
    {
        let node = Node::new();
        let delivery = node.deliver(&format!("--webhook {}/hook", server.url));
        send(&delivery, &node.pod("team", "a").steal("call_1"));
        assert_eq!(sink(&delivery).delivered, 0);
        assert_eq!(server.requests().len().min(1), requests);
        assert!(server.requests().iter().all(|request| request.target == "/hook"));
    }
}

#[test]
fn a_bad_url_is_refused_and_not_repeated() {
    for flag in ["--webhook", "--alertmanager"] {
        for url in ["hooks/T0/hush", "ftp://127.0.0.1/hush", "http://[hush"] {
            let error = Node::new().try_deliver(&format!("{flag} {url}"), None).err().unwrap();
            let error = format!("{error:#}");
            assert!(error.starts_with(flag) && !error.contains("hush"), "{error}");
        }
    }
}

#[test]
fn captured_text_is_inert_in_slack_and_alertmanager_and_absent_from_events() {
    let (node, slack, manager) = (Node::new(), Server::accepting(), Server::accepting());
    let (sender, events) = mpsc::channel();
    let post: PostEvent =
        Box::new(move |_, message| sender.send(message.to_owned()).map_err(|it| it.to_string()));
    let with_login = manager.url.replace("//", "//user:pass@");
    let flags = format!(
        "--webhook {} --webhook-format slack --webhook-text true \
         --alertmanager {with_login}/ --alertmanager-text true",
        slack.url
    );
    let delivery = node.try_deliver(&flags, Some(post)).unwrap();
    let mut alert = node.pod("team", "a").steal(HOSTILE);
    (alert.reason, alert.touches[0].path) = (HOSTILE.into(), HOSTILE.into());
    alert.command = Some("&".repeat(10_000));
    send(&delivery, &alert);

    let event = events.try_recv().unwrap();
    assert!(event.starts_with("injected (high) in pod team/a: read of an L3 path"), "{event}");
    assert!(event.contains(&alert.id) && !event.contains("channel"));

    let (message, posted) = (&slack.bodies()[0], &manager.bodies()[0][0]);
    assert_eq!(message["text"], event);
    for block in message["blocks"].as_array().unwrap() {
        assert_eq!(block["text"]["type"], "plain_text");
        assert!(block["text"]["text"].as_str().unwrap().len() <= 3000);
    }
    for body in [message, posted].map(Value::to_string) {
        assert!(body.contains("!channel") && body.contains(PROMPT), "{body}");
        assert!(
            ["<", "@", "`", "](", "://x", "\\u001b"].iter().all(|it| !body.contains(it)),
            "{body}"
        );
    }

    let labels = serde_json::json!({
        "alertname": "WhoaskedAlert", "alert_id": alert.id, "verdict": "injected",
        "severity": "high", "node": "node-1", "namespace": "team", "pod": "a",
        "label_example_com_tenant": "acme",
    });
    assert_eq!(posted["labels"], labels);
    assert_eq!(manager.requests()[0].target, "/api/v2/alerts");
    assert!(manager.requests()[0].head.contains("Basic dXNlcjpwYXNz"));
}

#[test]
fn a_failure_is_tried_again_and_a_refusal_is_not() {
    let (node, (server, status)) = (Node::new(), answering(503));
    let (delivery, mut pod) =
        (node.deliver(&format!("--webhook {}", server.url)), node.pod("team", "a"));
    delivery.alert(&pod.steal("call_1"));
    wait_until(|| sink(&delivery).failed > 0);
    assert_eq!(sink(&delivery).queued, 1);
    status.store(200, SeqCst);
    wait_until(|| sink(&delivery).delivered == 1);

    status.store(400, SeqCst);
    delivery.alert(&pod.steal("call_2"));
    wait_until(|| sink(&delivery).dropped == 1);
    assert_eq!(sink(&delivery).queued, 0);
}

#[test]
fn a_restart_sends_what_is_owed_and_nothing_else() {
    let (node, (server, status)) = (Node::new(), answering(200));
    let (flags, mut pod) = (format!("--webhook {}", server.url), node.pod("team", "a"));
    pod.steal("before the sink was set up");
    send(&node.deliver(&flags), &pod.steal("sent"));
    assert_eq!(calls(&server), ["sent"]);

    status.store(500, SeqCst);
    send(&node.deliver(&flags), &pod.steal("failed"));
    node.pod("team", "b").steal("stored just before a kill");
    fs::remove_file(node.folder.path().join("alerts.jsonl")).unwrap();
    status.store(200, SeqCst);
    server.take_requests();
    for _ in 0..2 {
        node.deliver(&flags).shut_down_within(PATIENCE);
    }
    let mut sent = calls(&server);
    sent.sort();
    assert_eq!(sent, ["failed", "stored just before a kill"]);
}

#[test]
fn what_a_sink_did_not_take_is_not_sent_later() {
    for quiet in ["--record-only", "--webhook-severity critical", "--webhook-severity off"] {
        let (node, server) = (Node::new(), Server::accepting());
        let flags = format!("--webhook {}", server.url);
        node.deliver(&flags).shut_down_within(PATIENCE);
        send(&node.deliver(&format!("{flags} {quiet}")), &node.pod("team", "a").steal("call_1"));
        for _ in 0..2 {
            node.deliver(&flags).shut_down_within(PATIENCE);
        }
        assert!(server.requests().is_empty(), "{quiet}");
    }
}

#[test]
fn a_storm_is_grouped_and_hides_no_other_pod_and_no_graver_alert() {
    let node = Node::new();
    let (gate, seen) = (Arc::new(Mutex::new(())), Arc::<Mutex<Vec<Judgement>>>::default());
    let (stall, posted) = (gate.clone(), seen.clone());
    let post: PostEvent = Box::new(move |alert, _| {
        drop(stall.lock());
        posted.lock().unwrap().push(alert.clone());
        Ok(())
    });
    let delivery = node.try_deliver("", Some(post)).unwrap();
    let (loud, quiet) =
        (node.pod("team", "a").steal("call_1"), node.pod("team", "b").steal("call_2"));
    let numbered = |record| Judgement { id: format!("{record}"), record, ..loud.clone() };

    // The sink is stuck meanwhile, and capture is not.
    let closed = gate.lock().unwrap();
    (0..1000).for_each(|record| delivery.alert(&numbered(record)));
    delivery.alert(&quiet);
    delivery.alert(&quiet);
    drop(closed);
    wait_until(|| sink(&delivery).queued == 0);
    assert_eq!((sink(&delivery).delivered, sink(&delivery).grouped), (6, 995));
    assert!(seen.lock().unwrap()[..2].iter().any(|alert| alert.id == quiet.id));

    delivery.alert(&numbered(1000));
    delivery.alert(&Judgement { severity: Severity::Critical, ..numbered(1001) });
    wait_until(|| sink(&delivery).queued == 0);
    assert_eq!(seen.lock().unwrap().last().unwrap().id, "1001");
}

#[test]
fn a_stuck_sink_holds_up_neither_another_nor_the_shutdown() {
    let (node, server) = (Node::new(), Server::accepting());
    let (_release, stuck) = mpsc::channel::<()>();
    let post: PostEvent = Box::new(move |_, _| stuck.recv().map_err(|it| it.to_string()));
    let delivery = node.try_deliver(&format!("--webhook {}", server.url), Some(post)).unwrap();
    delivery.alert(&node.pod("team", "a").steal("call_1"));
    wait_until(|| server.requests().len() == 1);
    delivery.shut_down_within(Duration::from_millis(10));
    assert_eq!(sink(&delivery).queued, 1);
}
