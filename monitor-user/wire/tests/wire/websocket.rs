use flate2::{Compress, Compression, FlushCompress};

use super::*;

const LAST: u8 = 0x80;
const COMPRESSED: u8 = 0x40;
const TEXT: u8 = 1;
const PING: u8 = 9;

pub(super) fn upgraded(path: &str, frames: &[Step]) -> Vec<Step> {
    let request = sent(format!("GET {path} HTTP/1.1\r\nUpgrade: WebSocket\r\n\r\n"));
    [&[request, received("HTTP/1.1 101 Switching\r\n\r\n")], frames].concat()
}

/// A masked frame.
fn frame(first: u8, payload: &[u8]) -> Vec<u8> {
    let mask = [0x37, 0xfa, 0x21, 0x3d];
    let mut frame = vec![first];
    match payload.len() {
        length @ ..126 => frame.push(0x80 | length as u8),
        length @ ..65536 => frame.extend([0xfe].into_iter().chain((length as u16).to_be_bytes())),
        length => frame.extend([0xff].into_iter().chain((length as u64).to_be_bytes())),
    }
    frame.extend(mask);
    frame.extend(payload.iter().zip(mask.iter().cycle()).map(|(byte, key)| byte ^ key));
    frame
}

#[test]
fn reads_the_examples_of_rfc_6455() {
    let frames = [
        received(b"\x81\x05Hello"),
        sent(b"\x81\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58"),
        received(b"\x01\x03Hel\x89\x05Hello\x80\x02lo\x88\x00"),
    ];
    check(&upgraded("/m", &frames), &["/m < Hello", "/m > Hello", "/m < Hello", "/m end"]);
}

#[test]
fn reads_the_examples_of_rfc_7692() {
    let frames = [
        received(b"\xc1\x07\xf2\x48\xcd\xc9\xc9\x07\x00"),
        // Refers to the message before.
        received(b"\xc1\x05\xf2\x00\x11\x00\x00"),
        received(b"\x41\x03\xf2\x48\xcd\x80\x04\xc9\xc9\x07\x00"),
        received(b"\xc1\x0b\x00\x05\x00\xfa\xffHello\x00"),
        // Ends with a final block.
        received(b"\xc1\x08\xf3\x48\xcd\xc9\xc9\x07\x00\x00"),
        received(b"\xc1\x0d\xf2\x48\x05\x00\x00\x00\xff\xff\xca\xc9\xc9\x07\x00"),
    ];
    check(&upgraded("/m", &frames), &[&["/m < Hello"; 6][..], &["/m end"]].concat());
}

#[test]
fn joins_masked_compressed_fragments_around_a_ping() {
    let mut context = Compress::new(Compression::default(), false);
    let mut deflate = |text: &str| {
        let mut bytes = Vec::with_capacity(1000);
        context.compress_vec(text.as_bytes(), &mut bytes, FlushCompress::Sync).unwrap();
        bytes.truncate(bytes.len() - 4);
        bytes
    };
    let (first, second) = (deflate("the same few words"), deflate("the same few words again"));
    let frames = [
        frame(LAST | COMPRESSED | TEXT, &first),
        frame(COMPRESSED | TEXT, &second[..3]),
        frame(LAST | PING, b"?"),
        frame(0, b""),
        frame(LAST, &second[3..]),
        frame(LAST | TEXT, &[b'x'; 300]),
    ];
    let expected =
        ["/m > the same few words", "/m > the same few words again", "/m > 300 bytes", "/m end"];
    check(&upgraded("/m", &frames.map(sent)), &expected);
    let long = sent(frame(LAST | TEXT, &[b'x'; 70_000]));
    assert_eq!(run(&upgraded("/m", &[long])), ["/m > 70000 bytes", "/m end"]);
}

#[test]
fn reads_a_frame_that_comes_with_the_upgrade() {
    let mut steps = upgraded("/m", &[]);
    steps[1] = received(b"HTTP/1.1 101 Switching\r\n\r\n\x81\x02hi");
    check(&steps, &["/m < hi", "/m end"]);
}

#[test]
fn a_loss_ends_one_direction() {
    let frames = [Step::Lost(Sent), sent(frame(LAST | TEXT, b"unsure")), received(b"\x81\x02hi")];
    check(&upgraded("/m", &frames), &["bytes were lost", "/m < hi", "/m end"]);
}

#[test]
fn an_unwanted_socket_is_foreign() {
    let (connection, log) =
        feed(&upgraded("/chat", &[received(b"\x81\x02hi")]), &Budget::default(), || 3);
    assert!(connection.is_foreign() && log.0.is_empty());
}
