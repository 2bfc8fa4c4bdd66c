//! `whoasked watch` on a cgroup of its own, seen through its metrics, its store and `/proc`.

use std::{
    fs,
    io::{Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    path::Path,
    process::{Child, Command, Stdio},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use walkdir::WalkDir;
use whoasked_sensor::Cgroup;

use crate::{client::Client, lab::Lab};

/// Longer than the monitor takes to bring its counts of loss up to date.
const ROUND: Duration = Duration::from_millis(1300);

pub struct Monitor {
    command: Command,
    child: Child,
    address: SocketAddr,
    pub cgroup: Arc<Cgroup>,
    store: TempDir,
}

/// In MiB.
#[derive(Clone, Copy)]
pub struct Memory {
    /// Without the ring.
    pub resident: f64,
    /// The kernel's, for all maps but the ring.
    pub maps: f64,
}

impl Monitor {
    pub fn start(lab: &Lab) -> Result<Self> {
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let (cgroup, store) = (Cgroup::create()?, TempDir::new()?);
        let mut command = Command::new(&lab.monitor);
        command.args(["watch", "--cgroup"]).arg(cgroup.path()).arg("--store").arg(store.path());
        // All sessions share one sandbox here, and so one quota.
        command.args(["--quota", "4GiB", "--max-size", "8GiB", "--listen", &address.to_string()]);
        let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        let monitor = Self { command, child, address, cgroup: cgroup.into(), store };
        monitor.await_readiness()?;
        // Forgets the peak of its start.
        fs::write(format!("/proc/{}/clear_refs", monitor.child.id()), "5")?;
        Ok(monitor)
    }

    /// Sends SIGKILL, and starts another on the same store.
    pub fn replace(&mut self) -> Result<()> {
        ensure!(self.child.try_wait()?.is_none(), "the monitor ended by itself");
        self.child.kill()?;
        self.child.wait()?;
        self.child = self.command.spawn()?;
        Ok(())
    }

    /// Sends SIGTERM, and waits.
    pub fn stop(&mut self) -> Result<()> {
        self.await_readiness()?;
        kill_process(Pid::from_child(&self.child), Signal::TERM)?;
        ensure!(self.child.wait()?.success(), "the monitor failed");
        Ok(())
    }

    pub fn client(&self, lab: &Lab) -> Result<Client> {
        Client::start(lab, Some(&self.cgroup))
    }

    pub fn store(&self) -> &Path {
        self.store.path()
    }

    /// The sum over the metric's labels.
    pub fn metric(&self, name: &str) -> Result<f64> {
        let metrics = self.get("/metrics")?;
        let series = metrics.lines().filter_map(|line| line.strip_prefix(name));
        let values = series.filter(|rest| rest.starts_with([' ', '{']));
        values.map(|rest| Ok(rest.rsplit(' ').next().unwrap_or_default().parse::<f64>()?)).sum()
    }

    /// Whether so many calls have been judged, or are before `patience` runs out.
    pub fn judges(&self, calls: u64, patience: Duration) -> bool {
        within(patience, || self.metric("whoasked_calls_total").is_ok_and(|it| it >= calls as f64))
    }

    pub fn has_lost_nothing(&self) -> Result<bool> {
        thread::sleep(ROUND);
        Ok(self.metric("whoasked_lost_total")? + self.metric("whoasked_gaps_total")? == 0.0)
    }

    /// Fails unless it judges so many calls in all, and loses nothing.
    pub fn confirm(&self, calls: u64) -> Result<()> {
        let is_whole = self.judges(calls, Duration::from_secs(10)) && self.has_lost_nothing()?;
        ensure!(is_whole, "the monitor missed some of {calls} calls:\n{}", self.losses()?);
        Ok(())
    }

    pub fn cpu_time(&self) -> Result<Duration> {
        let mut nanos = 0;
        for thread in fs::read_dir(format!("/proc/{}/task", self.child.id()))? {
            let line = fs::read_to_string(thread?.path().join("schedstat")).unwrap_or_default();
            nanos += line.split(' ').next().and_then(|it| it.parse().ok()).unwrap_or(0);
        }
        Ok(Duration::from_nanos(nanos))
    }

    pub fn store_bytes(&self) -> u64 {
        let files = WalkDir::new(self.store.path().join("sandboxes")).into_iter().flatten();
        files.filter_map(|file| Some(file.metadata().ok()?.len())).sum()
    }

    /// In MiB, without the ring.
    pub fn peak_memory(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let mib = |name| {
            let kib = status.lines().find_map(|line| line.strip_prefix(name)?.strip_suffix("kB"));
            anyhow::Ok(kib.context("a size is missing")?.trim().parse::<f64>()? / 1024.0)
        };
        Ok(mib("VmHWM:")? - mib("VmRSS:")? + self.memory()?.resident)
    }

    pub fn memory(&self) -> Result<Memory> {
        let folder = Path::new("/proc").join(self.child.id().to_string());
        let (mut kib, mut is_ring) = (0.0, false);
        for line in fs::read_to_string(folder.join("smaps"))?.lines() {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["Rss:", size, _] if !is_ring => kib += size.parse::<f64>()?,
                [range, ..] if !range.ends_with(':') => is_ring = line.ends_with("bpf-map"),
                _ => {}
            }
        }
        let mut maps = std::collections::HashMap::new();
        for descriptor in fs::read_dir(folder.join("fdinfo"))? {
            let info = fs::read_to_string(descriptor?.path()).unwrap_or_default();
            let field = |name| -> Option<u64> {
                info.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok())
            };
            const RING: u64 = 27;
            if field("map_type:").is_some_and(|kind| kind != RING) {
                maps.insert(field("map_id:"), field("memlock:").context("a map has no size")?);
            }
        }
        let maps = maps.values().sum::<u64>() as f64 / f64::from(1 << 20);
        Ok(Memory { resident: kib / 1024.0, maps })
    }

    fn await_readiness(&self) -> Result<()> {
        let is_ready = || self.get("/readyz").is_ok_and(|it| it.starts_with("HTTP/1.1 200"));
        ensure!(within(Duration::from_secs(30), is_ready), "the monitor did not start");
        Ok(())
    }

    fn losses(&self) -> Result<String> {
        let is_loss =
            |line: &&str| line.starts_with("whoasked_lost") || line.starts_with("whoasked_gaps");
        Ok(self.get("/metrics")?.lines().filter(is_loss).collect::<Vec<_>>().join("\n"))
    }

    fn get(&self, path: &str) -> Result<String> {
        let mut socket = TcpStream::connect(self.address)?;
        socket.write_all(format!("GET {path} HTTP/1.1\r\nconnection: close\r\n\r\n").as_bytes())?;
        let mut reply = String::new();
        socket.read_to_string(&mut reply)?;
        Ok(reply)
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn within(patience: Duration, holds: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !holds() {
        if start.elapsed() > patience {
            return false;
        }
        thread::sleep(Duration::from_millis(10));
    }
    true
}
