use loona_hpack::Encoder;

use super::*;

pub(super) const PREFACE: &str = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
const DATA: u8 = 0;
pub(super) const HEADERS: u8 = 1;
const RESET: u8 = 3;
const SETTINGS: u8 = 4;
pub(super) const CONTINUATION: u8 = 9;
const END_STREAM: u8 = 1;
pub(super) const END_HEADERS: u8 = 4;
const PADDED: u8 = 8;
const PRIORITY: u8 = 0x20;

pub(super) fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u32).to_be_bytes();
    [&length[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

fn block(table: &mut Encoder<'_>, fields: &[(&str, &str)]) -> Vec<u8> {
    table.encode(fields.iter().map(|(name, value)| (name.as_bytes(), value.as_bytes())))
}

pub(super) fn request(table: &mut Encoder<'_>, stream: u32, path: &str) -> Step {
    let fields = [(":method", "POST"), (":path", path), ("x-client", "the same every time")];
    sent(frame(HEADERS, END_HEADERS, stream, &block(table, &fields)))
}

fn reply(table: &mut Encoder<'_>, stream: u32, status: &str) -> Step {
    let fields = [(":status", status), ("content-type", "text/event-stream")];
    received(frame(HEADERS, END_HEADERS, stream, &block(table, &fields)))
}

#[test]
fn separates_interleaved_streams() {
    let (client, server) = (&mut Encoder::new(), &mut Encoder::new());
    let steps = [
        received(frame(SETTINGS, 0, 0, b"\0\x03\0\0\0\x64")),
        sent(PREFACE),
        sent(frame(SETTINGS, 0, 0, b"")),
        request(client, 1, "/telemetry"),
        request(client, 3, "/m1"),
        request(client, 5, "/m2"),
        sent(frame(DATA, 0, 3, b"o")),
        sent(frame(DATA, END_STREAM, 1, b"private")),
        sent(frame(DATA, END_STREAM | PADDED, 5, b"\x02two..")),
        sent(frame(DATA, 0, 3, b"ne")),
        sent(frame(DATA, END_STREAM, 3, b"")),
        reply(server, 1, "200"),
        reply(server, 5, "103"),
        reply(server, 5, "200"),
        reply(server, 3, "200"),
        received(frame(DATA, 0, 3, b"data: fir")),
        received(frame(DATA, 0, 5, b"data: second\n\ndata: cancel")),
        received(frame(DATA, END_STREAM, 1, b"data: private\n\n")),
        sent(frame(RESET, 0, 5, b"\0\0\0\x08")),
        received(frame(DATA, 0, 5, b"led\n\n")),
        received(frame(DATA, 0, 3, b"st\n\n")),
        received(frame(HEADERS, END_HEADERS | END_STREAM, 3, &block(server, &[("trailer", "1")]))),
    ];
    check(&steps, &["/m2 > two", "/m1 > one", "/m2 < second", "/m2 end", "/m1 < first", "/m1 end"]);
}

#[test]
fn joins_a_padded_block_with_huffman_strings() {
    // `:authority: www.example.com` from RFC 7541 C.4.1, then a literal path.
    let fields = b"\x83\x41\x8c\xf1\xe3\xc2\xe5\xf2\x3a\x6b\xa0\xab\x90\xf4\xff\x44\x02/m";
    let first = [b"\x03", b"\0\0\0\0\x0f".as_slice(), &fields[..6], b"..."].concat();
    let steps = [
        sent(PREFACE),
        sent(frame(HEADERS, PADDED | PRIORITY, 1, &first)),
        sent(frame(CONTINUATION, END_HEADERS, 1, &fields[6..])),
        sent(frame(DATA, END_STREAM, 1, b"one")),
        // The same path again, from the table.
        sent(frame(HEADERS, END_HEADERS, 3, b"\x83\xbe")),
        sent(frame(DATA, END_STREAM, 3, b"two")),
    ];
    check(&steps, &["/m > one", "/m > two", "/m end", "/m end"]);
}

#[test]
fn after_a_loss_each_unreadable_exchange_is_a_fault() {
    let (client, server) = (&mut Encoder::new(), &mut Encoder::new());
    let start =
        [sent(PREFACE), request(client, 1, "/m1"), sent(frame(DATA, END_STREAM, 1, b"one"))];
    let lost = "bytes were lost";

    let replies = [
        Step::Lost(Sent),
        reply(server, 1, "200"),
        received(frame(DATA, END_STREAM, 1, b"{}")),
        reply(server, 3, "200"),
    ];
    let unseen = Fault::UnseenRequest.to_string();
    check(&[&start[..], &replies].concat(), &["/m1 > one", lost, "/m1 < {}", "/m1 end", &unseen]);

    let requests =
        [Step::Lost(Received), request(client, 3, "/m2"), sent(frame(DATA, END_STREAM, 3, b"two"))];
    check(
        &[&start[..], &requests].concat(),
        &["/m1 > one", lost, "/m1 end", "/m2 > two", lost, "/m2 end"],
    );
}

#[test]
fn survives_random_header_blocks() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        let block: Vec<_> =
            (0..random.usize(..12)).map(|_| random.u8(..) | random.u8(..)).collect();
        let log = run(&[sent(PREFACE), sent(frame(HEADERS, END_HEADERS, 1, &block))]);
        assert!(log.iter().all(|line| line == "malformed HPACK block"), "{block:?}");
    }
}
