//! The plaintext of a connection. In the input, the byte 0xFE ends a piece, and a piece starts with
//! `>` if it is sent, `<` if it is received, or `!` or `?` for a loss in either direction.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::{Arc, LazyLock},
};

use whoasked_api::{Decoder, Profiles};
use whoasked_record::ProcessId;
use whoasked_wire::{
    Budget, Connection,
    Direction::{Received, Sent},
    Fault, Listener, Request,
};

static PROFILES: LazyLock<Arc<Profiles>> = LazyLock::new(|| Profiles::builtin().into());

pub fn http1(input: &[u8]) {
    play(b"", input);
}

pub fn http2(input: &[u8]) {
    play(b">PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\xfe", input);
}

pub fn websocket(input: &[u8]) {
    play(b">GET / HTTP/1.1\r\nUpgrade: websocket\r\n\r\n\xfe<HTTP/1.1 101 \r\n\r\n\xfe", input);
}

/// AWS's event streams too.
pub fn sse(input: &[u8]) {
    play(b">GET / HTTP/1.1\r\n\r\n\xfe<HTTP/1.1 200 \r\n\r\n", input);
}

/// Paragraphs of a path, a request's body, and one event of its reply on each further line.
pub fn api(input: &[u8]) {
    let (mut decoder, mut events) = (Decoder::new(Arc::clone(&PROFILES)), Vec::new());
    decoder.open(0, ProcessId(1));
    for exchange in String::from_utf8_lossy(input).split("\n\n") {
        let mut lines = exchange.lines();
        let [path, body] = [lines.next(), lines.next()].map(Option::unwrap_or_default);
        let reply: String = lines.map(|event| format!("data: {event}\n\n")).collect();
        let request = format!("POST {} HTTP/1.1", path.replace(' ', ""));
        for (direction, head, body) in
            [(Sent, &*request, body), (Received, "HTTP/1.1 200 ", &reply)]
        {
            let message = format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
            decoder.feed(0, direction, message.as_bytes(), &mut events);
        }
    }
    decoder.close(0, &mut events);
}

/// What is heard must not depend on how the bytes are split.
fn play(opening: &[u8], input: &[u8]) {
    let [whole, split] = [usize::MAX, 7].map(|size| {
        let budget = Budget::default();
        let (mut connection, mut heard) = (Connection::new(&budget), Heard::default());
        for piece in [opening, input].concat().split(|byte| *byte == 0xfe) {
            let Some((kind, bytes)) = piece.split_first() else { continue };
            let direction = if b">!".contains(kind) { Sent } else { Received };
            match kind {
                b'!' | b'?' => connection.lost(direction, &mut heard),
                _ => bytes.chunks(size).for_each(|it| connection.feed(direction, it, &mut heard)),
            }
        }
        connection.close(&mut heard);
        assert_eq!(budget.held(), 0);
        heard.0
    });
    // At a fault, zstd and brotli drop what they have decoded since the last piece.
    let corrupt = Fault::Malformed("compressed data").to_string();
    if !whole.contains(&corrupt) && !split.contains(&corrupt) {
        assert_eq!(whole, split);
    }
}

#[derive(Default)]
struct Heard(Vec<String>);

impl Heard {
    fn note(&mut self, arrow: char, message: &[u8]) {
        let mut hasher = DefaultHasher::new();
        message.hash(&mut hasher);
        self.0.push(format!("{arrow} {} bytes, {:x}", message.len(), hasher.finish()));
    }
}

impl Listener for Heard {
    type Exchange = ();

    fn open(&mut self, request: &Request) -> Option<()> {
        (request.path() != "/skip").then_some(())
    }

    fn sent(&mut self, (): &mut (), message: &[u8]) {
        self.note('>', message);
    }

    fn received(&mut self, (): &mut (), message: &[u8]) {
        self.note('<', message);
    }

    fn end(&mut self, (): ()) {
        self.0.push("end".into());
    }

    fn fault(&mut self, fault: Fault) {
        self.0.push(fault.to_string());
    }
}
