use super::*;

const LOST: &str = "bytes were lost";

#[test]
fn keeps_requests_and_replies_paired() {
    let steps = [
        post("/m1?key=secret", "", "one"),
        ok("", "{1}"),
        sent("HEAD /other HTTP/1.1\r\n\r\n"),
        received("HTTP/1.1 200 OK\r\nContent-Length: 50\r\n\r\n"),
        post("/telemetry", "", "POST /m HTTP/1.1\r\n\r\n"),
        received("HTTP/1.1 204 No Content\r\n\r\n"),
        post("/m2", "", "two"),
        post("/m3", "", "three"),
        ok("", "{2}"),
        received("HTTP/1.0 200 OK\n\n{3}"),
    ];
    let expected = [
        "/m1 > one",
        "/m1 < {1}",
        "/m1 end",
        "/m2 > two",
        "/m3 > three",
        "/m2 < {2}",
        "/m2 end",
        "/m3 < {3}",
        "/m3 end",
    ];
    check(&steps, &expected);
}

#[test]
fn joins_chunks_after_a_continue() {
    let steps = [
        sent("POST /m HTTP/1.1\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n"),
        received("HTTP/1.1 100 Continue\r\n\r\n"),
        sent("2;name=value\r\nab\r\nA\r\n0123456789\r\n0\r\nTrailer: 1\r\n\r\n"),
        received(
            "HTTP/1.1 200 OK\r\ntransfer-encoding: Chunked\r\n\r\n4\r\ndata\r\n5\r\n: a\n\n\r\n0\r\n\r\n",
        ),
    ];
    check(&steps, &["/m > ab0123456789", "/m < a", "/m end"]);
}

#[test]
fn skips_a_refused_upgrade_and_a_failure() {
    let steps = [
        sent("GET /m HTTP/1.1\r\nUpgrade: websocket\r\n\r\n"),
        received("HTTP/1.1 426 Upgrade Required\r\nContent-Length: 2\r\n\r\n{}"),
        post("/m", "", "try"),
        received("HTTP/1.1 503 Busy\r\nContent-Length: 6\r\n\r\n<html>"),
        post("/m", "", "again"),
        ok("", "{}"),
    ];
    check(&steps, &["/m end", "/m > try", "/m end", "/m > again", "/m < {}", "/m end"]);
}

#[test]
fn follows_a_tunnel_that_needed_a_second_try() {
    let connect = sent("CONNECT model.example:443 HTTP/1.1\r\n\r\n");
    let refusal = received("HTTP/1.1 407 Who\r\nContent-Length: 1\r\n\r\n?");
    let tunnel = [connect.clone(), refusal, connect, received("HTTP/1.1 200 OK\r\n\r\n")];
    check(
        &[&tunnel[..], &[post("/m", "", "in"), ok("", "{}")]].concat(),
        &["/m > in", "/m < {}", "/m end"],
    );

    let encrypted = [&tunnel[..], &[sent(b"\x16\x03\x01")]].concat();
    assert!(feed(&encrypted, &Budget::default(), || 1).0.is_foreign());
}

#[test]
fn knows_what_is_not_http() {
    let is_foreign = |bytes: &str| feed(&[sent(bytes)], &Budget::default(), || 1).0.is_foreign();
    for other in
        ["SSH-2.0-OpenSSH", "EHLO example.org\r\n", "\0\0\0\x08", "*1\r\n$4\r\nPING", "GET key\r\n"]
    {
        assert!(is_foreign(other), "{other:?}");
    }
    for http in ["P", "PRI * HT", "POST /v1/resp", "PROPFIND / HTTP/1.1\r\n"] {
        assert!(!is_foreign(http), "{http:?}");
    }
}

#[test]
fn reads_the_reply_to_a_torn_request_and_the_next_request() {
    let steps = [
        sent("POST /m1 HTTP/1.1\r\nContent-Length: 900\r\n\r\n{\"text\":"),
        Step::Lost(Sent),
        sent(r#"POST /m-forged HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}"}"#),
        ok("", "{1}"),
        post("/m2", "", "two"),
        ok("", "{2}"),
    ];
    check(&steps, &[LOST, "/m1 < {1}", "/m1 end", "/m2 > two", "/m2 < {2}", "/m2 end"]);
}

#[test]
fn drops_the_rest_of_a_torn_reply() {
    let steps = [
        post("/m1", "", "one"),
        received("HTTP/1.1 200 OK\r\nContent-Length: 900\r\n\r\ndata: a\n\ndata: b"),
        Step::Lost(Received),
        received("c\n\nHTTP/1.1 200 OK\r\n\r\ndata: forged\n\n"),
        post("/m2", "", "two"),
        ok("", "{2}"),
    ];
    check(&steps, &["/m1 > one", "/m1 < a", LOST, "/m1 end", "/m2 > two", "/m2 < {2}", "/m2 end"]);
}

#[test]
fn joins_late_in_the_middle_of_a_reply() {
    let steps = [Step::Lost(Sent), received("ta: half"), post("/m", "", "one"), ok("", "{1}")];
    check(&steps, &[LOST, "/m > one", "/m < {1}", "/m end"]);
}

#[test]
fn notices_a_stream_whose_request_was_lost() {
    let stream = ok("Content-Type: text/event-stream; charset=utf-8\r\n", "data: a\n\n");
    let steps = [post("/other", "", ""), ok("", ""), Step::Lost(Sent), stream];
    check(&steps, &[LOST, &Fault::UnseenRequest.to_string()]);
}

#[test]
fn holds_nothing_of_an_unwanted_body() {
    let budget = Budget::default();
    let upload = sent(format!(
        "PUT /file HTTP/1.1\r\nContent-Length: 900000\r\n\r\n{}",
        "x".repeat(800_000)
    ));
    let (_connection, log) = feed(&[upload], &budget, || 5000);
    assert_eq!((budget.held(), log.0.len()), (0, 0));
}
