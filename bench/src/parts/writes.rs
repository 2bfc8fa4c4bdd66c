//! The cost and the completeness of TLS capture, beside the peer's.

use std::time::Duration;

use anyhow::Result;

use super::{compare, state};
use crate::{
    agent::{Outcome, Talk},
    client::Client,
    conversation::Style,
    lab::Lab,
    monitor::Monitor,
    peer::Peer,
    statistics::medians,
};

const PEER: &str = "sslsniff";
const MB: f64 = 1e6;

pub fn added_time(lab: &Lab) -> Result<()> {
    let small = Talk { write_bytes: 200, turns: 70, ..Talk::default() };
    let record = Talk { rate: Some(16384.0 * 1000.0), turns: 90, ..Talk::default() };
    for (what, talk) in [("200 B, flat out", small), ("16 KiB, 1 ms apart", record)] {
        let [bare, ours, theirs] = medians(5, || {
            let bare = Client::start(lab, None)?.talk(talk)?;
            let monitor = Monitor::start(lab)?;
            let ours = monitor.client(lab)?.talk(talk)?;
            monitor.confirm(ours.calls)?;
            drop(monitor);
            Ok([bare, ours, under_peer(lab, talk)?.0].map(Outcome::mean_micros))
        })?;
        let what = format!("Added to a TLS write of {what} ({bare:.1} µs bare)");
        compare(&what, "µs", ours - bare, (PEER, theirs - bare));
    }
    Ok(())
}

pub fn first_connection(lab: &Lab) -> Result<()> {
    let (monitor, talk) = (Monitor::start(lab)?, Talk { turns: 1, ..Talk::default() });
    let millis = |mut client: Client| anyhow::Ok(client.talk(talk)?.elapsed.as_secs_f64() * 1e3);
    let [bare, ours] =
        medians(21, || Ok([millis(Client::start(lab, None)?)?, millis(monitor.client(lab)?)?]))?;
    monitor.confirm(21)?;
    state(
        "Added to a first connection, to probe a known library",
        &format!("{:.1} ms", ours - bare),
    );
    Ok(())
}

pub fn large(lab: &Lab) -> Result<()> {
    // The peer captures nothing of an exact multiple of 1 MiB.
    for (mib, bytes) in [1, 8].map(|mib| (mib, (mib << 20) - 1)) {
        let talk = Talk {
            turns: 20,
            result_bytes: bytes,
            write_bytes: bytes,
            rate: Some(bytes as f64 * 10.0),
            style: Style { sends_deltas: true, ..Style::default() },
            ..Talk::default()
        };
        let monitor = Monitor::start(lab)?;
        let calls = monitor.client(lab)?.talk(talk)?.calls;
        monitor.confirm(calls)?;
        let ours = monitor.metric("whoasked_calls_total")? / calls as f64;
        drop(monitor);
        let what = format!("Captured of writes of {mib} MiB, 0.1 s apart");
        compare(&what, "%", ours * 100.0, (PEER, under_peer(lab, talk)?.1 * 100.0));
    }
    Ok(())
}

pub fn highest_rate(lab: &Lab) -> Result<()> {
    for (what, sends_deltas) in [("history resent", false), ("all of it new", true)] {
        let talk = |rate| Talk {
            rate: Some(rate),
            duration: Some(Duration::from_secs(3)),
            result_bytes: if sends_deltas { 15 << 10 } else { 4 << 10 },
            style: Style { sends_deltas, ..Style::default() },
            ..Talk::default()
        };
        let ours = search(|rate| {
            let monitor = Monitor::start(lab)?;
            let outcome = monitor.client(lab)?.talk(talk(rate))?;
            // A backlog in the ring would be a rate that it cannot keep up.
            let keeps_up = monitor.judges(outcome.calls, Duration::from_millis(50));
            Ok((keeps_up && monitor.has_lost_nothing()?).then_some(outcome))
        })?;
        let theirs = search(|rate| {
            let (outcome, share) = under_peer(lab, talk(rate))?;
            Ok((share >= 1.0).then_some(outcome))
        })?;
        compare(&format!("Highest rate with no loss, {what}"), "MB/s", ours, (PEER, theirs));
    }
    Ok(())
}

/// The highest rate in MB/s that a trial reached without loss, by bisection.
fn search(trial: impl Fn(f64) -> Result<Option<Outcome>>) -> Result<f64> {
    let (mut low, mut high, mut best) = (2.0 * MB, 4000.0 * MB, 0.0_f64);
    while high > low * 1.15 {
        let rate = (low * high).sqrt();
        // One hiccup of the machine does not settle it.
        match trial(rate)?.map_or_else(|| trial(rate), |outcome| Ok(Some(outcome)))? {
            Some(outcome) => {
                best = best.max(outcome.sent_bytes as f64 / outcome.elapsed.as_secs_f64());
                low = rate;
            }
            None => high = rate,
        }
    }
    Ok(best / MB)
}

/// With the share of the written bytes that the peer printed.
fn under_peer(lab: &Lab, talk: Talk) -> Result<(Outcome, f64)> {
    let mut client = Client::start(lab, None)?;
    let peer = Peer::start(lab, &client)?;
    let outcome = client.talk(talk)?;
    Ok((outcome, peer.finish()? as f64 / outcome.sent_bytes as f64))
}
