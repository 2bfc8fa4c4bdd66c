//! What the probe on every system call costs.

use std::fs;

use anyhow::Result;
use whoasked_sensor::EmptyProbe;

use super::{compare, state};
use crate::{agent::Order, client::Client, lab::Lab, monitor::Monitor, statistics::medians};

pub fn run(lab: &Lab) -> Result<()> {
    let file = lab.folder().join("project/src/reader.py");
    fs::create_dir_all(lab.folder().join("project/src"))?;
    fs::write(&file, "")?;
    let (open, idle) = (Order::Open(file, 200_000), Order::Idle(2_000_000));
    let time =
        |mut client: Client, order: &Order| anyhow::Ok(client.obey(order.clone())?.mean_micros());
    let outsider = |order| time(Client::start(lab, None)?, order);

    let [bare_open, bare_call, empty, watched_open, unwatched_call] = medians(7, || {
        let (bare_open, bare_call) = (outsider(&open)?, outsider(&idle)?);
        let probe = EmptyProbe::attach()?;
        let empty = outsider(&idle)?;
        drop(probe);
        let monitor = Monitor::start(lab)?;
        Ok([bare_open, bare_call, empty, time(monitor.client(lab)?, &open)?, outsider(&idle)?])
    })?;
    state(
        &format!("Added to a repeated open and close in scope ({bare_open:.2} µs bare)"),
        &format!("{:.2} µs", watched_open - bare_open),
    );
    let added = |micros: f64| (micros - bare_call) * 1e3;
    let what = "Added to a system call out of scope";
    compare(what, "ns", added(unwatched_call), ("an empty probe", added(empty)));
    Ok(())
}
