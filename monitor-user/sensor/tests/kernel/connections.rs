use std::{io::Write, path::Path, thread, time::Duration};

use rustls::version::{TLS12, TLS13};
use whoasked_events::RING_BYTES;
use whoasked_record::{Event, GapKind};

use crate::{
    harness::{Connection, Stage, pause_at},
    tls::{self, exchange, message, reply_to},
};

const EIGHT_MIB: u32 = 8 << 20;

#[test]
fn plaintext_is_whole_from_the_first_byte() {
    const LENGTHS: [u32; 7] = [EIGHT_MIB, 70_000, EIGHT_MIB, 1, 300_000, 20_000, 30_000];
    let actor = || {
        exchange(&mut tls::rustls(&TLS13), LENGTHS[0]);
        exchange(&mut tls::rustls(&TLS12), LENGTHS[1]);
        exchange(&mut tls::openssl(), LENGTHS[2]);
        // The new object is likely to be at the old one's address.
        exchange(&mut tls::openssl(), LENGTHS[3]);
        exchange(&mut tls::plain(), LENGTHS[4]);
        exchange(&mut tls::rustls_chacha(&TLS13), LENGTHS[5]);
        exchange(&mut tls::rustls_chacha(&TLS12), LENGTHS[6]);
    };
    let Some(mut stage) = Stage::new(actor) else { return };
    tls::serve(&stage);
    let seen = stage.run();

    assert_eq!(seen.connections.len(), LENGTHS.len());
    seen.connections.values().zip(LENGTHS).for_each(|(seen, length)| assert_whole(seen, length));
    assert!(!seen.events.iter().any(|event| matches!(event, Event::Gap(_))), "{:?}", seen.events);
}

#[test]
fn a_write_of_64_mb_waits_whole_for_a_monitor_that_is_not_reading() {
    const BYTES: usize = 64_000_000;
    let actor = || {
        let mut stream = tls::plain();
        pause_at("connected");
        stream.write_all(&vec![0x10; BYTES]).unwrap();
    };
    let Some(mut stage) = Stage::new(actor) else { return };
    tls::serve(&stage);
    let (sandbox, mut child) = (stage.watch(), stage.spawn());
    stage.await_file("connected");
    child.wait().unwrap();
    let seen = stage.finish(sandbox, child);

    let connection = seen.connections.values().next().unwrap();
    assert_eq!((connection.sent.len(), connection.has_loss), (BYTES, false));
}

#[test]
fn a_loss_is_noticed_and_harms_one_connection() {
    let actor = || {
        let (mut harmed, mut spared) = (tls::plain(), tls::openssl());
        pause_at("connected");
        // And then nothing whose offset would show the loss.
        overflow_the_ring(&mut harmed);
        pause_at("written");
        exchange(&mut spared, 5000);
    };
    let Some(mut stage) = Stage::new(actor) else { return };
    tls::serve(&stage);
    let (sandbox, mut child) = (stage.watch(), stage.spawn());
    stage.await_file("connected");
    child.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
    sleep_until_exists(&stage.path("written"));
    stage.poll_until(|stage| stage.seen.connections.values().any(|it| it.has_loss));
    let seen = stage.finish(sandbox, child);

    assert_whole(seen.connections.values().nth(1).unwrap(), 5000);
}

#[test]
fn a_hold_ends_by_itself_when_the_monitor_stalls_and_the_gap_is_recorded() {
    let actor = || {
        exchange(&mut tls::openssl(), 10);
        pause_at("answered");
    };
    let Some(mut stage) = Stage::new(actor) else { return };
    tls::serve(&stage);
    let (sandbox, child) = (stage.watch(), stage.spawn());
    sleep_until_exists(&stage.path("answered"));
    stage.poll_until(|stage| !stage.seen.gaps(GapKind::UnreadTls).is_empty());
    assert!(stage.finish(sandbox, child).connections.is_empty());
}

#[test]
fn a_process_that_comes_and_goes_during_a_stall_is_a_gap() {
    let actor = || {
        let mut stream = tls::openssl();
        exchange(&mut stream, 10);
        std::process::exit(0);
    };
    let Some(mut stage) = Stage::new(actor) else { return };
    tls::serve(&stage);
    let (sandbox, mut child) = (stage.watch(), stage.spawn());
    child.wait().unwrap();
    assert_eq!(stage.finish(sandbox, child).gaps(GapKind::UnreadTls).len(), 1);
}

#[test]
fn an_open_connection_is_joined_after_a_late_attach() {
    let actor = || {
        let mut stream = tls::openssl();
        exchange(&mut stream, 10);
        pause_at("answered");
        exchange(&mut stream, 20);
    };
    let Some(mut stage) = Stage::new(actor) else { return };
    tls::serve(&stage);
    let child = stage.spawn();
    stage.await_file("answered");
    let sandbox = stage.watch();
    stage.poll_until(|stage| stage.sensor.statistics().probed_processes == 1);
    let seen = stage.finish(sandbox, child);

    let joined = seen.connections.values().next().unwrap();
    assert!(joined.has_loss);
    assert_eq!((&joined.sent, &joined.received), (&message(20), &reply_to(&message(20))));
}

/// With the start of a message that is never finished, and so never answered.
pub fn overflow_the_ring(stream: &mut impl Write) {
    stream.write_all(&vec![0x10; RING_BYTES as usize]).unwrap();
}

#[track_caller]
pub fn assert_whole(seen: &Connection, length: u32) {
    let message = message(length);
    assert!(!seen.has_loss);
    assert!(seen.sent == message, "{} bytes were seen of {}", seen.sent.len(), message.len());
    assert!(seen.received == reply_to(&message), "the reply to {length} bytes differs");
}

/// Without reading the ring.
pub fn sleep_until_exists(path: &str) {
    while !Path::new(path).exists() {
        thread::sleep(Duration::from_millis(20));
    }
}
