//! The commands that read a store, and those that read none.

use std::process::Command;

use anyhow::{Context, Result};

use super::{replay::seconds, state};
use crate::{agent::Talk, conversation::Style, lab::Lab, monitor::Monitor, statistics::medians};

pub fn run(lab: &Lab) -> Result<()> {
    let millis = |line: &str| {
        let mut command = Command::new(&lab.monitor);
        command.args(line.split(' ')).current_dir(lab.folder());
        medians(5, || Ok([seconds(&mut command)? * 1e3])).map(|[millis]| format!("{millis:.0}"))
    };
    let stores = [store(lab, 1)?, store(lab, 200)?];
    let sizes = stores.each_ref().map(|(monitor, _)| monitor.store_bytes() as f64 / 1e6);
    for line in [
        "alerts --store STORE",
        "sessions --store STORE",
        "show CALL --store STORE",
        "report CALL -o page.html --store STORE",
        "export CALL -o capture.jsonl --store STORE",
        "verify --store STORE",
        "replay STORE",
    ] {
        let time = |(monitor, call): &(Monitor, String)| {
            millis(&line.replace("CALL", call).replace("STORE", &monitor.store().to_string_lossy()))
        };
        let name = line.split(' ').next().unwrap_or_default();
        state(
            &format!("`{name}` on a log of {:.1} MB; of {:.0} MB", sizes[0], sizes[1]),
            &format!("{} ms; {} ms", time(&stores[0])?, time(&stores[1])?),
        );
    }
    for line in
        ["policy explain /etc/shadow", "hooks libssl.so.3", "doctor", "run --store run -- true"]
    {
        state(&format!("`{line}`"), &format!("{} ms", millis(line)?));
    }
    Ok(())
}

/// One sandbox's sessions of 100 calls, and the id of a call that alerts.
fn store(lab: &Lab, sessions: usize) -> Result<(Monitor, String)> {
    let mut monitor = Monitor::start(lab)?;
    let style = Style { sends_deltas: true, steals: false };
    let talk =
        Talk { new_sessions: sessions, turns: 99, rate: Some(10e6), style, ..Talk::default() };
    let mut client = monitor.client(lab)?;
    client.talk(talk)?;
    client.talk(Talk {
        new_sessions: 0,
        turns: 1,
        style: Style { steals: true, ..style },
        ..talk
    })?;
    monitor.confirm(100 * sessions as u64)?;
    monitor.stop()?;
    Ok((monitor, lab.model.take_thefts().into_keys().max().context("nothing was stolen")?))
}
