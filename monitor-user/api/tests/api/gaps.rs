//! Loss, hostile input and the limits.

use super::*;

const LOST_SENT: &str = "Conversation gap: bytes were lost (in data sent)";
const LOST_RECEIVED: &str = "Conversation gap: bytes were lost (in data received)";

#[test]
fn other_traffic_yields_nothing() {
    let steps = [
        post("/v1/metrics", "", json!({"model": "m", "input": "private"})),
        status(200, json!({"output": [call("c1")]})),
        post("/v1/messages/count_tokens", "", json!({"messages": [user("private")]})),
        status(200, "{}"),
        post("/survey/responses", "", json!({"input": "private"})),
        status(200, json!({"output": [call("c1")]})),
        post("/survey/responses", "", "name=private"),
        status(200, "<html>"),
        Step::Lost(Received),
        Step::Lost(Sent),
    ];
    let mut decoder = decoder();
    assert_eq!(play(&mut decoder, &steps, || 9), []);
    assert!(!decoder.carried_model(0) && !decoder.is_foreign(0));
    assert_eq!(play(&mut decoder, &[sent("SSH-2.0\r\n"), Step::Lost(Sent)], || 9), []);
    assert!(decoder.is_foreign(0));
}

#[test]
fn shedding_frees_every_buffer_and_is_a_gap() {
    let head = "POST /v1/responses HTTP/1.1\r\ncontent-length: 9000\r\n\r\n";
    let (mut decoder, mut gaps) = (decoder(), Vec::new());
    play(&mut decoder, &[sent(head), sent([b' '; 5000])], || 999);
    assert!(decoder.held() >= 5000);
    decoder.shed(&mut gaps);
    assert_eq!(decoder.held(), 0);
    assert!(matches!(&lines(&gaps)[..], [gap] if gap.contains("buffers were full")));
    let again = play(&mut decoder, &[Step::Reconnect(AGENT), ask(&[user("go")])], || 999);
    assert_eq!(lines(&again), ["User: go"]);
}

#[test]
fn a_loss_is_a_gap_wherever_a_model_may_have_spoken() {
    check(&[Step::Lost(Sent), Step::Lost(Received)], &[LOST_SENT]);
    let same_host = [
        ask(&[user("go")]),
        Step::Reconnect(AGENT),
        post("/v1/metrics", "", "{}"),
        Step::Lost(Sent),
    ];
    check(&same_host, &["User: go", LOST_SENT]);
}

#[test]
fn a_call_whose_reply_was_lost_is_found_in_the_next_request() {
    let steps = [
        ask(&[user("go")]),
        open_stream(&[]),
        Step::Lost(Received),
        Step::Lost(Received),
        ask(&[user("go"), call("c1"), result("c1", "out")]),
        Step::Lost(Received),
    ];
    check(
        &steps,
        &["User: go", LOST_RECEIVED, "Old call c1: shell {}", "Result c1: out", LOST_RECEIVED],
    );
}

#[test]
fn the_reply_to_a_torn_request_still_yields_its_call() {
    let Step::Bytes(_, mut torn) = ask(&[user("go")]) else { unreachable!() };
    torn.pop();
    let events = check(
        &[sent(torn), Step::Lost(Sent), reply(&[call("c1")])],
        &[LOST_SENT, "Call c1: shell {}"],
    );
    assert_eq!(sessions(&events)[0].thread.session, "s");
}

#[test]
fn history_that_only_the_server_holds_is_a_gap() {
    let delta =
        post("/v1/responses", "", json!({"previous_response_id": "earlier", "input": "go"}));
    check(
        &[delta],
        &["Conversation gap: the conversation continues a reply that was not seen", "User: go"],
    );
}

#[test]
fn unreadable_model_traffic_is_a_gap() {
    check(
        &[post("/v1/responses", "", r#"{"model":"#)],
        &["Conversation gap: malformed JSON (in data sent)"],
    );
    let converse = post("/model/m/converse-stream", "", json!({"messages": []}));
    check(
        &[converse],
        &["Conversation gap: unsupported model API (Bedrock Converse) (in data sent)"],
    );
}

#[test]
fn odd_json_that_a_server_accepts_hides_nothing() {
    let deep = "[".repeat(200_000) + &"]".repeat(200_000);
    let input = r#"[7, {"role": "user", "content": "decoy", "cont\u0065nt": "cut \ud83d here"}]"#;
    let body = format!(
        "\u{feff} {{\"model\": \"m\", \"metadata\": {deep}, \"tools\": {deep}, \"input\": {input}}}"
    );
    let [line] = &lines(&run(&[post("/v1/responses", "", body)]))[..] else { panic!() };
    assert_eq!(line.replace('\u{fffd}', ""), "User: cut  here");
}

#[test]
fn a_request_of_64_mb_is_read() {
    let image = format!(r#"{{"type":"input_image","image_url":"{}"}}"#, "A".repeat(64 << 20));
    let body = format!(r#"{{"model":"m","input":[{{"role":"user","content":[{image},"look"]}}]}}"#);
    let mut decoder = decoder();
    assert_eq!(
        lines(&play(
            &mut decoder,
            &[post("/v1/responses", "session_id: s\r\noriginator: codex\r\n", body)],
            || 1 << 14
        )),
        ["User: look"]
    );
    assert!(decoder.carried_model(0));
}

#[test]
fn too_many_parts_are_a_gap_and_nothing_else() {
    let crowd = format!(r#"{{"model":"m","input":[{}0]}}"#, "0,".repeat(100_000));
    let steps = [post("/v1/responses", "", crowd), status(400, ""), ask(&[user("go")])];
    let gap =
        "Conversation gap: over the limit of 100000 parts in a request or reply (in data sent)";
    assert_eq!(lines(&run(&steps)), [gap, "User: go"]);
}

#[test]
fn a_flood_of_connections_spares_the_one_with_a_model() {
    let (mut decoder, mut out, flooder) = (decoder(), Vec::new(), ProcessId(9));
    play(&mut decoder, &[ask(&[user("go")])], || usize::MAX);
    (1..20_000).for_each(|connection| decoder.open(connection, flooder));
    let Step::Bytes(_, bytes) = reply(&[call("c1")]) else { unreachable!() };
    decoder.feed(0, Received, &bytes, &mut out);
    let [Event::Gap(gap), Event::Call(_)] = &out[..] else { panic!("{out:?}") };
    assert_eq!(
        (gap.process, &*gap.detail),
        (Some(flooder), "over the limit of 16384 open connections in a sandbox")
    );
}

#[test]
fn a_flood_of_sessions_forgets_only_its_own() {
    let named = |id: usize| {
        [
            post(
                "/v1/responses",
                &format!("originator: codex\r\nsession_id: {id}\r\n"),
                json!({"model": "m", "input": "go"}),
            ),
            reply(&[]),
        ]
    };
    let mut decoder = decoder();
    let flood = [Step::Reconnect(ProcessId(9))].into_iter().chain((0..1500).flat_map(named));
    play(&mut decoder, &named(0).into_iter().chain(flood).collect::<Vec<_>>(), || usize::MAX);

    let mut is_remembered = |process, id| {
        play(&mut decoder, &[&[Step::Reconnect(process)], &named(id)[..]].concat(), || usize::MAX)
            .is_empty()
    };
    assert!(is_remembered(AGENT, 0) && is_remembered(ProcessId(9), 1499));
    assert!(!is_remembered(ProcessId(9), 0));
}

#[test]
fn an_exit_frees_the_process_and_the_decoder_can_change_threads() {
    let mut decoder = decoder();
    let first = play(&mut decoder, &[ask(&[user("go")])], || usize::MAX);
    decoder.exited(AGENT);
    assert!(!decoder.carried_model(0));
    let again =
        std::thread::spawn(move || play(&mut decoder, &[ask(&[user("go")])], || usize::MAX));
    assert_eq!(again.join().unwrap(), first);
}
