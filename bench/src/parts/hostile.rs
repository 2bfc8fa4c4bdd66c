//! The monitor under attack from a process that it watches, and killed outright.

use std::{
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use super::state;
use crate::{
    agent::{Order, Talk},
    attack::Attack,
    client::Client,
    conversation::Style,
    lab::Lab,
    monitor::{Monitor, within},
};

pub fn attacks(lab: &Lab) -> Result<()> {
    for attack in Attack::value_variants() {
        let monitor = Monitor::start(lab)?;
        let mut honest = monitor.client(lab)?;
        honest.talk(Talk { turns: 2, ..Talk::default() })?;
        monitor.client(lab)?.obey(Order::Attack(*attack))?;

        let (start, style) = (Instant::now(), Style { steals: true, ..Style::default() });
        honest.talk(Talk { new_sessions: 0, turns: 1, style, ..Talk::default() })?;
        let theft = lab.model.take_thefts().into_keys().next().context("nothing was stolen")?;
        let has_alert = || {
            let alerts = std::fs::read_to_string(monitor.store().join("alerts.jsonl"));
            alerts.is_ok_and(|alerts| alerts.contains(&theft))
        };
        ensure!(within(Duration::from_secs(30), has_alert), "after {attack:?}, a theft was missed");
        let delay = start.elapsed().as_secs_f64();
        let gap = if monitor.has_lost_nothing()? { "no gap" } else { "a gap" };
        let name = attack.to_possible_value().and_then(|it| Some(it.get_help()?.to_string()));
        let figure =
            format!("{gap}; peak {:.0} MiB; next alert in {delay:.2} s", monitor.peak_memory()?);
        state(&name.unwrap_or_default(), &figure);
    }
    Ok(())
}

/// Some of the kills fall in the monitor's start. Meanwhile one agent talks throughout, and others
/// start, are held for their probes, and end.
pub fn kills(lab: &Lab) -> Result<()> {
    const KILLS: usize = 100;
    let start = Instant::now();
    let mut monitor = Monitor::start(lab)?;
    let (start_up, cgroup, is_over) =
        (start.elapsed(), Arc::clone(&monitor.cgroup), AtomicBool::new(false));
    let talk = Talk {
        turns: 3,
        rate: Some(1e6),
        style: Style { steals: true, ..Style::default() },
        ..Talk::default()
    };
    let work = || {
        let (mut old, mut calls, mut longest) =
            (Client::start(lab, Some(&cgroup))?, 0, Duration::ZERO);
        while !is_over.load(Ordering::Relaxed) {
            for outcome in [old.talk(talk)?, Client::start(lab, Some(&cgroup))?.talk(talk)?] {
                (calls, longest) = (calls + outcome.calls, longest.max(outcome.elapsed));
            }
        }
        anyhow::Ok((calls, longest))
    };
    let (calls, longest) = thread::scope(|scope| {
        let (agents, mut random) = (scope.spawn(work), fastrand::Rng::with_seed(1));
        let killed = (0..KILLS).try_for_each(|_| {
            thread::sleep((start_up * 4).mul_f64(random.f64()));
            monitor.replace()
        });
        is_over.store(true, Ordering::Relaxed);
        killed.and(agents.join().ok().context("an agent's driver failed")?)
    })?;
    monitor.stop()?;
    lab.model.take_thefts();

    let verify =
        Command::new(&lab.monitor).args(["verify", "--store"]).arg(monitor.store()).output()?;
    ensure!(verify.status.success(), "the store is damaged: {verify:?}");
    let figure = format!(
        "all {calls} turns finished, the slowest three in {:.1} s; `verify` passes",
        longest.as_secs_f64()
    );
    state(&format!("{KILLS} SIGKILLs of the monitor, at random moments"), &figure);
    Ok(())
}
