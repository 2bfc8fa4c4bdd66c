//! Latency, memory and CPU time, as sessions grow in number and in length.

use std::{
    collections::HashMap,
    fs::File,
    io::{BufRead, BufReader},
    mem::MaybeUninit,
    path::Path,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use serde_json::Value;

use super::state;
use crate::{
    agent::Talk,
    conversation::Style,
    lab::Lab,
    monitor::{Memory, Monitor},
    statistics::quantile,
};

const LIVE: usize = 200;

pub fn live(lab: &Lab) -> Result<()> {
    let monitor = Monitor::start(lab)?;
    thread::sleep(Duration::from_secs(2));
    let Memory { resident, maps } = monitor.memory()?;
    state("Memory when idle", &format!("{resident:.1} MiB, and {maps:.1} MiB of kernel maps"));

    let mut client = monitor.client(lab)?;
    // With 1 MB of history each, that is a request from each session every two seconds.
    let talk = Talk { rate: Some(100e6), write_bytes: 64 << 10, ..Talk::default() };
    let grown =
        client.talk(Talk { new_sessions: LIVE, turns: 21, result_bytes: 50_000, ..talk })?;
    monitor.confirm(grown.calls)?;
    let what = format!("Memory with {LIVE} live sessions of 1 MB");
    state(&what, &format!("{:.1} MiB", monitor.memory()?.resident));

    let (turns, style) = (5, Style { steals: true, ..Style::default() });
    let alerts = monitor.store().join("alerts.jsonl");
    let follower = thread::spawn(move || follow(&alerts, LIVE * turns));
    let stolen = client.talk(Talk { new_sessions: 0, turns, style, ..talk })?;
    monitor.confirm(grown.calls + stolen.calls)?;
    let raised = follower.join().ok().context("the alerts could not be followed")??;
    let millis = |(call, sent): (String, Instant)| (raised[&call] - sent).as_secs_f64() * 1e3;
    let delays: Vec<_> = lab.model.take_thefts().into_iter().map(millis).collect();
    let [median, p99] = [0.5, 0.99].map(|share| quantile(&delays, share));
    let what = format!("From a call to its line in `alerts.jsonl`, with those {LIVE} at work");
    state(&what, &format!("median {median:.1} ms, p99 {p99:.1} ms"));
    Ok(())
}

/// When each of the first `calls` calls had an alert.
fn follow(alerts: &Path, calls: usize) -> Result<HashMap<String, Instant>> {
    let changes = inotify::init(CreateFlags::CLOEXEC)?;
    inotify::add_watch(&changes, alerts, WatchFlags::MODIFY)?;
    let mut buffer = [MaybeUninit::uninit(); 4096];
    let mut changes = inotify::Reader::new(changes, &mut buffer);
    let (mut file, mut line) = (BufReader::new(File::open(alerts)?), String::new());
    let mut raised = HashMap::new();
    while raised.len() < calls {
        file.read_line(&mut line)?;
        if !line.ends_with('\n') {
            changes.next()?;
            continue;
        }
        let now = Instant::now();
        let alert: Value = serde_json::from_str(&std::mem::take(&mut line))?;
        raised.entry(alert["call_id"].as_str().context("no call")?.to_owned()).or_insert(now);
    }
    Ok(raised)
}

pub fn finished(lab: &Lab) -> Result<()> {
    const SESSIONS_AN_AGENT: usize = 10;
    let monitor = Monitor::start(lab)?;
    let talk = Talk { new_sessions: SESSIONS_AN_AGENT, turns: 5, ..Talk::default() };
    let (mut sessions, mut calls, mut figures) = (0, 0, Vec::new());
    for goal in [2_000, 6_000, 10_000] {
        while sessions < goal {
            calls += monitor.client(lab)?.talk(talk)?.calls;
            sessions += SESSIONS_AN_AGENT;
        }
        monitor.confirm(calls)?;
        figures.push(format!("{:.1}", monitor.memory()?.resident));
    }
    let what = "Memory after 2,000, 6,000 and 10,000 finished sessions";
    state(what, &format!("{} MiB", figures.join(", ")));
    Ok(())
}

pub fn growth(lab: &Lab) -> Result<()> {
    const TURNS: usize = 100;
    let monitor = Monitor::start(lab)?;
    let mut client = monitor.client(lab)?;
    let talk = Talk { turns: TURNS, rate: Some(200e6), write_bytes: 64 << 10, ..Talk::default() };
    let mut calls = client.talk(Talk { turns: 1, ..talk })?.calls;
    for stage in 1..=4 {
        monitor.confirm(calls)?;
        let (cpu, stored) = (monitor.cpu_time()?, monitor.store_bytes());
        let outcome = client.talk(Talk { new_sessions: 0, ..talk })?;
        calls += outcome.calls;
        monitor.judges(calls, Duration::from_secs(30));
        let millis = (monitor.cpu_time()? - cpu).as_secs_f64() * 1e3 / TURNS as f64;
        monitor.confirm(calls)?;
        let kilobytes = |bytes: u64| bytes as f64 / 1e3 / TURNS as f64;
        if stage == 1 || stage == 4 {
            state(
                &format!(
                    "A turn that adds 4 kB to {:.0} kB of history",
                    kilobytes(outcome.sent_bytes)
                ),
                &format!(
                    "{millis:.2} ms of CPU, {:.1} kB stored",
                    kilobytes(monitor.store_bytes() - stored)
                ),
            );
        }
    }
    Ok(())
}
