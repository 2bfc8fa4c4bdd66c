use std::io::{self, Read};

use whoasked_wire::limit::{self, Limit};

use super::{
    http2::{CONTINUATION, END_HEADERS, HEADERS, PREFACE, frame},
    *,
};

fn over(limit: Limit) -> String {
    Fault::Over(limit).to_string()
}

fn zstd_request(path: &str, bytes: usize) -> Step {
    let body = zstd::encode_all(io::repeat(b' ').take(bytes as u64), 1).unwrap();
    post(path, "Content-Encoding: zstd\r\n", body)
}

#[test]
fn endless_headers_are_a_fault_and_the_next_request_is_read() {
    let long_line = format!("POST /m HTTP/1.1\r\nx: {}", "y".repeat(300_000));
    let many = format!("POST /m HTTP/1.1\r\n{}\r\n", "x: y\r\n".repeat(300));
    let long_target = format!("POST /{}", "y".repeat(300_000));
    for (head, limit) in
        [(long_line, limit::HEAD), (many, limit::HEADERS), (long_target, limit::HEAD)]
    {
        assert_eq!(
            run(&[sent(head), post("/m", "", "next")]),
            [&over(limit), "/m > next", "/m end"]
        );
    }
}

#[test]
fn endless_header_blocks_are_a_fault() {
    let more = frame(CONTINUATION, 0, 1, &[0x82; 16_000]).repeat(20);
    assert_eq!(
        run(&[sent(PREFACE), sent(frame(HEADERS, 0, 1, b"")), sent(more)]),
        [over(limit::HEAD)]
    );
    let tiny_strings = frame(HEADERS, END_HEADERS, 1, &b"\x00\x80\x80".repeat(5000));
    assert_eq!(run(&[sent(PREFACE), sent(tiny_strings)]), [over(limit::HEADERS)]);
}

#[test]
fn a_huge_frame_is_refused_at_its_header() {
    let steps = websocket::upgraded("/m", &[received(b"\x81\x7f\x7f\xff\xff\xff\xff\xff\xff\xff")]);
    assert_eq!(run(&steps), [&over(limit::MESSAGE), "/m end"]);
}

#[test]
fn bombs_are_faults_and_real_traffic_goes_on() {
    let (large, bomb) = (zstd_request("/m1", 64 << 20), zstd_request("/m2", 200 << 20));
    let small = zstd_request("/m3", 50);
    let log = run(&[large, bomb.clone(), bomb, small]);
    let expected = [
        "/m1 > 67108864 bytes",
        &over(limit::MESSAGE),
        &over(limit::EXPANSION),
        &format!("/m3 > {:50}", ""),
    ];
    assert_eq!(log[..4], expected);
}

#[test]
fn connections_share_one_budget() {
    let budget = Budget::default();
    let mut others = budget.lease();
    others.grow(limit::BUFFERED.most - 1000).unwrap();
    let steps = [post("/m1", "", [b'x'; 2000]), post("/m2", "", "small")];
    assert_eq!(feed(&steps, &budget, || 100).1.0, [&over(limit::BUFFERED), "/m2 > small"]);
}

#[test]
fn unanswered_requests_are_bounded() {
    let pipelined = vec![post("/other", "", ""); limit::EXCHANGES.most + 1];
    assert_eq!(run(&pipelined), [over(limit::EXCHANGES)]);

    let table = &mut loona_hpack::Encoder::new();
    let streams =
        (0..=limit::EXCHANGES.most as u32).map(|index| http2::request(table, 2 * index + 1, "/m"));
    let steps: Vec<_> = [sent(PREFACE)].into_iter().chain(streams).collect();
    assert_eq!(run(&steps)[0], over(limit::EXCHANGES));
}
