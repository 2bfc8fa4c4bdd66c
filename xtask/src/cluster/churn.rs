//! Pods come and go, each with a real agent's session, and the monitor does not grow.

use anyhow::{Result, ensure};
use whoasked_fixtures::{Scenario, Turn};

use super::{
    Monitor, eventually,
    pod::{self, Pod},
};

const PODS: usize = 50;
const AT_ONCE: usize = 10;
/// What the allocator may keep. A leak of 170 KiB a pod would pass it.
const SLACK_MIB: f64 = 8.0;

#[derive(Debug)]
struct Usage {
    memory_mib: f64,
    descriptors: f64,
    probes: f64,
}

pub fn run(monitor: &Monitor) -> Result<()> {
    let sessions = monitor.metrics()?.get("whoasked_sessions_total")?;
    // The first wave fills what is filled once, such as the pages of the ring.
    wave(monitor, 0)?;
    let before = eventually(|| idle_usage(monitor))?;
    (1..=PODS / AT_ONCE).try_for_each(|number| wave(monitor, number))?;
    let after = eventually(|| {
        let after = idle_usage(monitor)?;
        let grew = after.memory_mib > before.memory_mib + SLACK_MIB
            || after.descriptors > before.descriptors
            || after.probes > before.probes;
        ensure!(!grew, "the monitor grew from {before:.1?} to {after:.1?}");
        Ok(after)
    })?;
    eprintln!("before {PODS} pods: {before:.1?}\nafter them:     {after:.1?}");

    let seen = monitor.metrics()?.get("whoasked_sessions_total")? - sessions;
    ensure!(seen == (PODS + AT_ONCE) as f64, "it saw {seen} sessions of {}", PODS + AT_ONCE);
    Ok(())
}

fn wave(monitor: &Monitor, number: usize) -> Result<()> {
    let scenario = Scenario::new("say hello", [Turn::answer("Hello.")]);
    let names: Vec<_> = (0..AT_ONCE).map(|index| format!("churn-{number}-{index}")).collect();
    let pods = Pod::start_all(monitor.node, &names, &scenario)?;
    for pod in pods {
        pod.finish()?;
        pod.delete()?;
    }
    Ok(())
}

fn idle_usage(monitor: &Monitor) -> Result<Usage> {
    pod::await_none(monitor.node)?;
    let metrics = monitor.metrics()?;
    for series in [
        r#"whoasked_sandboxes{state="watched"}"#,
        r#"whoasked_sandboxes{state="provisional"}"#,
        "whoasked_upload_backlog",
    ] {
        ensure!(metrics.get(series)? == 0.0, "{series} is not 0");
    }
    Ok(Usage {
        memory_mib: metrics.get("process_resident_memory_bytes")? / f64::from(1 << 20),
        descriptors: metrics.get("process_open_fds")?,
        probes: metrics.get("whoasked_probes")?,
    })
}
