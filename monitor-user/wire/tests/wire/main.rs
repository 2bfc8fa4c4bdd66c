//! Feeds connections to a listener that writes down what it is told.

mod http1;
mod http2;
mod limits;
mod replies;
mod websocket;

use whoasked_wire::{
    Budget, Connection,
    Direction::{self, Received, Sent},
    Fault, Listener, Request,
};

#[derive(Clone)]
enum Step {
    Bytes(Direction, Vec<u8>),
    Lost(Direction),
}

fn sent(bytes: impl AsRef<[u8]>) -> Step {
    Step::Bytes(Sent, bytes.as_ref().to_vec())
}

fn received(bytes: impl AsRef<[u8]>) -> Step {
    Step::Bytes(Received, bytes.as_ref().to_vec())
}

fn post(path: &str, headers: &str, body: impl AsRef<[u8]>) -> Step {
    sent(message(&format!("POST {path} HTTP/1.1\r\n{headers}"), body.as_ref()))
}

fn ok(headers: &str, body: impl AsRef<[u8]>) -> Step {
    received(message(&format!("HTTP/1.1 200 OK\r\n{headers}"), body.as_ref()))
}

fn message(head: &str, body: &[u8]) -> Vec<u8> {
    [format!("{head}Content-Length: {}\r\n\r\n", body.len()).as_bytes(), body].concat()
}

/// Wants the paths that start with `/m`.
#[derive(Default)]
struct Log(Vec<String>);

impl Log {
    fn note(&mut self, path: &str, arrow: char, message: &[u8]) {
        self.0.push(match message.len() {
            ..100 => format!("{path} {arrow} {}", String::from_utf8_lossy(message)),
            length => format!("{path} {arrow} {length} bytes"),
        });
    }
}

impl Listener for Log {
    type Exchange = String;

    fn open(&mut self, request: &Request) -> Option<String> {
        request.path().starts_with("/m").then(|| request.path().to_owned())
    }

    fn sent(&mut self, path: &mut String, message: &[u8]) {
        self.note(path, '>', message);
    }

    fn received(&mut self, path: &mut String, message: &[u8]) {
        self.note(path, '<', message);
    }

    fn end(&mut self, path: String) {
        self.0.push(format!("{path} end"));
    }

    fn fault(&mut self, fault: Fault) {
        self.0.push(fault.to_string());
    }
}

/// Feeds `steps` in pieces of the sizes that `size` gives, and leaves the connection open.
fn feed(
    steps: &[Step],
    budget: &Budget,
    mut size: impl FnMut() -> usize,
) -> (Connection<String>, Log) {
    let (mut connection, mut log) = (Connection::new(budget), Log::default());
    for step in steps {
        match step {
            Step::Lost(direction) => connection.lost(*direction, &mut log),
            Step::Bytes(direction, bytes) => {
                let mut rest = &bytes[..];
                while !rest.is_empty() {
                    let piece = rest.split_off(..size().min(rest.len())).unwrap();
                    connection.feed(*direction, piece, &mut log);
                }
            }
        }
    }
    (connection, log)
}

fn run_split(steps: &[Step], size: impl FnMut() -> usize) -> Vec<String> {
    let budget = Budget::default();
    let (mut connection, mut log) = feed(steps, &budget, size);
    connection.close(&mut log);
    assert_eq!(budget.held(), 0, "a closed connection holds nothing");
    log.0
}

fn run(steps: &[Step]) -> Vec<String> {
    run_split(steps, || usize::MAX)
}

/// Checks `steps` whole, byte by byte and in random pieces. Then it damages them at random: that
/// must not panic, and must not depend on the split either.
#[track_caller]
fn check(steps: &[Step], expected: &[&str]) {
    assert_eq!(run(steps), expected);
    assert_eq!(run_split(steps, || 1), expected, "byte by byte");
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let most = 1 << random.usize(1..10);
        assert_eq!(run_split(steps, || random.usize(1..=most)), expected, "seed {seed}");
        let damaged = damage(steps, &mut random);
        assert_eq!(run_split(&damaged, || random.usize(1..=most)), run(&damaged), "damage {seed}");
    }
}

fn damage(steps: &[Step], random: &mut fastrand::Rng) -> Vec<Step> {
    let mut steps = steps.to_vec();
    for _ in 0..random.usize(1..4) {
        let index = random.usize(..steps.len());
        let Step::Bytes(direction, bytes) = &mut steps[index] else { continue };
        let Some(at) = random.choice(0..bytes.len()) else { continue };
        match random.u8(..5) {
            0 => bytes.truncate(at),
            1 => bytes.insert(at, random.u8(..)),
            2 => steps[index] = Step::Lost(*direction),
            3 => bytes[at] ^= 1 << random.u8(..8),
            _ => bytes[at] = random.u8(..),
        }
    }
    steps
}
