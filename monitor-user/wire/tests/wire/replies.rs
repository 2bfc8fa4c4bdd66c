//! Event streams and content codings.

use std::io::Write;

use flate2::{
    Compression,
    write::{DeflateEncoder, GzEncoder, ZlibEncoder},
};

use super::*;

const EVENTS: [&str; 2] = ["data: one one one\n\n", "data: one one two\n\n"];
/// [`EVENTS`] from the reference encoder, flushed after the first.
const BROTLI: [&[u8]; 2] = [
    b"\x0b\x09\x80\x64\x61\x74\x61\x3a\x20\x6f\x6e\x65\x20\x6f\x6e\x65\x20\x6f\x6e\x65\x0a\x0a",
    b"\x21\x01\x80\xdf\x48\x99\x3a\xbe\xa5\x02\x19\x5d\xbd\xdd\x95\x2a\xc9\x84\x08\xe7\x00",
];

/// [`EVENTS`] compressed as one stream, in two pieces.
fn flushed<W: Write>(
    mut encoder: W,
    so_far: fn(&W) -> &Vec<u8>,
    finish: fn(W) -> std::io::Result<Vec<u8>>,
) -> [Vec<u8>; 2] {
    encoder.write_all(EVENTS[0].as_bytes()).unwrap();
    encoder.flush().unwrap();
    let first = so_far(&encoder).clone();
    encoder.write_all(EVENTS[1].as_bytes()).unwrap();
    let second = finish(encoder).unwrap().split_off(first.len());
    [first, second]
}

#[test]
fn each_coding_yields_an_event_as_soon_as_it_is_flushed() {
    let (level, zstd) = (Compression::default(), zstd::Encoder::new(Vec::new(), 3).unwrap());
    let codings = [
        ("identity", EVENTS.map(Vec::from)),
        ("gzip", flushed(GzEncoder::new(Vec::new(), level), GzEncoder::get_ref, GzEncoder::finish)),
        (
            "deflate",
            flushed(ZlibEncoder::new(Vec::new(), level), ZlibEncoder::get_ref, ZlibEncoder::finish),
        ),
        (
            "Deflate",
            flushed(
                DeflateEncoder::new(Vec::new(), level),
                DeflateEncoder::get_ref,
                DeflateEncoder::finish,
            ),
        ),
        ("br", BROTLI.map(Vec::from)),
        ("zstd", flushed(zstd, zstd::Encoder::get_ref, zstd::Encoder::finish)),
    ];
    for (name, [first, second]) in codings {
        let head = received(format!("HTTP/1.1 200 OK\r\nContent-Encoding: {name}\r\n\r\n"));
        let steps = [post("/m", "", ""), head, received(first), received(second)];
        assert_eq!(feed(&steps[..3], &Budget::default(), || 7).1.0, ["/m < one one one"], "{name}");
        check(&steps, &["/m < one one one", "/m < one one two", "/m end"]);
    }
}

#[test]
fn decompresses_requests_of_several_members() {
    let gzip = |text: &str| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    let zstd = |text: &str| zstd::encode_all(text.as_bytes(), 3).unwrap();
    let long = "long ".repeat(10_000);
    for (name, body) in [("gzip", [gzip(&long), gzip("!")]), ("zstd", [zstd(&long), zstd("!")])] {
        let request = post("/m", &format!("Content-Encoding: {name}\r\n"), body.concat());
        check(&[request], &["/m > 50001 bytes", "/m end"]);
    }
}

#[test]
fn a_bad_body_harms_no_other() {
    let steps = [
        post("/m1", "Content-Encoding: gzip\r\n", "not gzip"),
        ok("Content-Encoding: compress\r\n", "?"),
        post("/m2", "", "two"),
        ok("", "<html>"),
    ];
    let expected = [
        "malformed compressed data",
        "unsupported content coding",
        "/m1 end",
        "/m2 > two",
        "unsupported reply, neither JSON nor an event stream",
        "/m2 end",
    ];
    check(&steps, &expected);
}

#[test]
fn reads_every_form_of_server_sent_event() {
    let stream = "\u{feff}: comment\r\nevent: a\r\ndata: one\r\ndata:two\r\n\r\nid: 1\rdata:  three\r\r\n\nretry: 5\n\ndata: unfinished";
    check(
        &[post("/m", "", ""), ok("", stream)],
        &["/m < one\ntwo", "/m <  three", "/m < unfinished", "/m end"],
    );
}

#[test]
fn drops_half_an_event_when_a_reply_is_cancelled() {
    let reply = received("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\ndata: a\n\ndata: ha");
    check(&[post("/m", "", ""), reply], &["/m < a", "/m end"]);
}

#[test]
fn reads_amazons_event_stream() {
    let message = |headers: &[u8], payload: &[u8]| {
        let lengths = [16 + headers.len() + payload.len(), headers.len()]
            .map(|length| (length as u32).to_be_bytes());
        [lengths.as_flattened(), b"CRC!", headers, payload, b"CRC!"].concat()
    };
    let stream =
        [message(b"\x0b:event-type\x07\x00\x05chunk", b"{1}"), message(b"", b"{2}")].concat();
    check(&[post("/m", "", ""), ok("", stream)], &["/m < {1}", "/m < {2}", "/m end"]);
}
