//! Pods come and go, and the monitor does not grow.

use anyhow::{Result, ensure};
use whoasked_fixtures::{Scenario, Turn};

use super::{
    Monitor, eventually,
    monitor::STORE,
    pod::{self, Label, Pod},
};

const WAVES: usize = 5;
const PODS_A_WAVE: usize = 10;
/// What the allocator may keep.
const SLACK_MIB: f64 = 8.0;

#[derive(Debug)]
struct Usage {
    memory_mib: f64,
    descriptors: f64,
    probes: f64,
}

pub fn run(monitor: &Monitor) -> Result<()> {
    let sessions = monitor.metrics()?.get("whoasked_sessions_total")?;
    // The first wave fills what is filled once, such as caches and the allocator's pages.
    wave(monitor, 0)?;
    let before = eventually(|| idle_usage(monitor))?;
    (1..=WAVES).try_for_each(|number| wave(monitor, number))?;
    let after = eventually(|| {
        let after = idle_usage(monitor)?;
        let grew = after.memory_mib > before.memory_mib + SLACK_MIB
            || after.descriptors > before.descriptors
            || after.probes > before.probes;
        ensure!(!grew, "the monitor grew from {before:.1?} to {after:.1?}");
        Ok(after)
    })?;
    eprintln!("before {} pods: {before:.1?}\nafter them:     {after:.1?}", WAVES * PODS_A_WAVE);

    let seen = monitor.metrics()?.get("whoasked_sessions_total")? - sessions;
    ensure!(seen == (WAVES + 1) as f64, "it saw {seen} sessions of {}", WAVES + 1);
    let logs =
        monitor.node.shell(&format!("grep -l /opt/codex {STORE}/sandboxes/*_churn-*/log-*"))?;
    let seen = logs.lines().count();
    ensure!(seen == (WAVES + 1) * PODS_A_WAVE, "it saw the agent start in only {seen} pods");
    Ok(())
}

/// One pod has a whole session, which takes probes. The others only start the agent's binary.
fn wave(monitor: &Monitor, number: usize) -> Result<()> {
    let name = |index| format!("churn-{number}-{index}");
    (1..PODS_A_WAVE).try_for_each(|index| pod::start_brief(monitor.node, &name(index)))?;
    let scenario = Scenario::new("say hello", [Turn::answer("Hello.")]);
    let pod = Pod::start(monitor.node, &name(0), Label::Watched, &scenario)?;
    pod.finish()?;
    (1..PODS_A_WAVE).try_for_each(|index| pod::await_success(monitor.node, &name(index)))?;
    pod::delete_all(monitor.node)
}

fn idle_usage(monitor: &Monitor) -> Result<Usage> {
    pod::await_none(monitor.node)?;
    let metrics = monitor.metrics()?;
    for series in [
        r#"whoasked_sandboxes{state="watched"}"#,
        r#"whoasked_sandboxes{state="provisional"}"#,
        "whoasked_upload_backlog_bytes",
    ] {
        ensure!(metrics.get(series)? == 0.0, "{series} is not 0");
    }
    Ok(Usage {
        memory_mib: metrics.get("process_resident_memory_bytes")? / f64::from(1 << 20),
        descriptors: metrics.get("process_open_fds")?,
        probes: metrics.get("whoasked_probes")?,
    })
}
