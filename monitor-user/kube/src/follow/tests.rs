use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    sync::mpsc,
};

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::*;

/// An API server that answers when the test says so.
struct Server {
    listener: TcpListener,
    token: NamedTempFile,
}

impl Server {
    fn start() -> (Self, Client) {
        let (listener, token) = (TcpListener::bind("127.0.0.1:0").unwrap(), NamedTempFile::new());
        let token = token.unwrap();
        fs::write(&token, "first\n").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let client = Client::new(url, Default::default(), token.path().into(), "node");
        (Self { listener, token }, client)
    }

    /// Returns the request's head and body.
    fn answer(&self, status: u16, values: &[Value]) -> (String, Value) {
        let mut client = BufReader::new(self.listener.accept().unwrap().0);
        let mut head = String::new();
        while client.read_line(&mut head).unwrap() > 2 {}
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let body = client.by_ref().take(length.map_or(0, |length| length.parse().unwrap()));
        let body = serde_json::from_reader(body).unwrap_or_default();
        let lines: String = values.iter().map(|value| format!("{value}\n")).collect();
        write!(client.get_mut(), "HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n{lines}")
            .unwrap();
        (head, body)
    }
}

fn list(version: &str, items: &[Value]) -> Value {
    json!({ "metadata": { "resourceVersion": version }, "items": items })
}

fn change(kind: &str, version: &str) -> Value {
    let pod = json!({ "metadata": { "resourceVersion": version }, "spec": { "containers": null } });
    json!({ "type": kind, "object": pod })
}

#[test]
fn a_watch_resumes_from_its_bookmark_and_lists_again_when_that_is_too_old() {
    let (server, client) = Server::start();
    let (sender, updates) = mpsc::channel();
    follow_pods(client, sender);

    let sealed = json!({ "spec": { "runtimeClassName": "secure" } });
    let (head, _) = server.answer(200, &[list("10", &[sealed])]);
    assert!(head.contains("spec.nodeName%3Dnode") && head.contains("Bearer first\r\n"), "{head}");
    let (head, _) = server.answer(200, &[json!({ "handler": "runsc" })]);
    assert!(head.contains("/runtimeclasses/secure "), "{head}");
    let Update::Listed(pods) = updates.recv().unwrap() else { panic!() };
    assert_eq!(pods[0].sealed_by(), Some("gvisor"));

    let changes = [change("ADDED", "11"), change("DELETED", "12"), change("BOOKMARK", "20")];
    assert!(server.answer(200, &changes).0.contains("resourceVersion=10&"));
    assert!(matches!(updates.recv().unwrap(), Update::Changed(_)));
    assert!(matches!(updates.recv().unwrap(), Update::Deleted(_)));

    let gone = json!({ "type": "ERROR", "object": { "code": 410, "message": "too old" } });
    assert!(server.answer(200, &[gone]).0.contains("resourceVersion=20&"));
    let (head, _) = server.answer(401, &[json!({ "message": "expired" })]);
    assert!(!head.contains("watch=true"), "{head}");
    assert!(matches!(updates.recv().unwrap(), Update::Unreachable));
}

#[test]
fn an_event_is_posted_with_the_current_token_and_fails_only_if_a_retry_could_help() {
    let (server, client) = Server::start();
    fs::write(&server.token, "second").unwrap();
    let pod = whoasked_record::Pod { namespace: "team".into(), uid: "u".into(), ..<_>::default() };
    let ending = "unable to create new content in namespace team because it is being terminated";
    let mut names = Vec::new();
    for (status, message, is_done) in [
        (201, "", true),
        (409, "", true),
        (403, ending, true),
        (403, "RBAC", false),
        (503, "", false),
    ] {
        thread::scope(|scope| {
            let posted = scope.spawn(|| client.post_event(&pod, "Reason", "text"));
            let (head, event) = server.answer(status, &[json!({ "message": message })]);
            assert!(head.starts_with("POST /api/v1/namespaces/team/events "), "{head}");
            assert!(head.contains("Bearer second\r\n"), "{head}");
            assert_eq!(event["involvedObject"]["uid"], "u");
            assert_eq!(posted.join().unwrap().is_ok(), is_done, "{status} {message}");
            names.push(event["metadata"]["name"].clone());
        });
    }
    assert!(names.iter().all(|name| *name == names[0]));
}
