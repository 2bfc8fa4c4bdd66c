//! One process or cgroup, watched until it has gone.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use whoasked_record::Sandbox;

use super::{Service, Target};
use crate::live::Scope;

pub struct Local {
    subject: Subject,
    /// Its id is the same for a later monitor, which continues the log.
    sandbox: Sandbox,
    number: Option<u32>,
}

enum Subject {
    Process(u32),
    Cgroup { path: PathBuf, inode: u64 },
}

impl Local {
    pub fn process(pid: u32, sandbox: Sandbox) -> Result<Self> {
        let read = |name| {
            let bytes = fs::read(format!("/proc/{pid}/{name}"));
            let bytes = bytes.with_context(|| format!("there is no process {pid}"))?;
            anyhow::Ok(String::from_utf8_lossy(&bytes).into_owned())
        };
        let status = read("status")?;
        let leader = status.lines().find_map(|line| line.strip_prefix("Tgid:")).unwrap_or_default();
        let leader = leader.trim();
        ensure!(leader == pid.to_string(), "{pid} is a thread: its process is {leader}");
        // Field 22, counted from after the name, which may hold anything.
        let stat = read("stat")?;
        let started = stat.rsplit(')').next().and_then(|rest| rest.split_whitespace().nth(19));
        let id = format!("pid-{pid}-{}-{}", started.unwrap_or_default(), boot()?);
        let subject = format!("process {pid}: {}", read("cmdline")?.replace('\0', " ").trim_end());
        let sandbox = Sandbox { id, subject, ..sandbox };
        Ok(Self { subject: Subject::Process(pid), sandbox, number: None })
    }

    pub fn cgroup(path: &Path, sandbox: Sandbox) -> Result<Self> {
        ensure!(
            path.join("cgroup.controllers").exists(),
            "{} is no cgroup v2 folder: give one below /sys/fs/cgroup, or on a hybrid machine below \
             /sys/fs/cgroup/unified",
            path.display()
        );
        let (path, inode) = (path.canonicalize()?, path.metadata()?.ino());
        let id = format!("cgroup-{inode}-{}", boot()?);
        let sandbox = Sandbox { id, subject: format!("cgroup {}", path.display()), ..sandbox };
        Ok(Self { subject: Subject::Cgroup { path, inode }, sandbox, number: None })
    }

    fn attach(&self, service: &mut Service) -> Result<u32> {
        let Service { monitor, store, reporter, metrics, .. } = service;
        let number = monitor.hold(match &self.subject {
            Subject::Process(pid) => Scope::Process(*pid),
            Subject::Cgroup { path, .. } => Scope::Cgroup(path),
        })?;
        monitor.keep(number, self.sandbox.clone(), store, reporter);
        metrics.set_ready(true);
        reporter.say(&format!("watching {}", self.sandbox.id));
        Ok(number)
    }
}

impl Target for Local {
    fn tend(&mut self, service: &mut Service, is_due: bool) -> Result<bool> {
        let Some(number) = self.number else {
            self.number = Some(self.attach(service)?);
            return Ok(true);
        };
        // An empty cgroup may be entered again.
        let may_fill = || match &self.subject {
            Subject::Process(_) => false,
            Subject::Cgroup { path, inode } => path.metadata().is_ok_and(|it| it.ino() == *inode),
        };
        let has_gone = is_due && !may_fill() && service.monitor.population(number) == 0;
        if has_gone {
            service.monitor.end(number, None, &mut service.reporter);
        }
        Ok(!has_gone)
    }
}

/// Pids, start times and inodes repeat from one boot to the next.
fn boot() -> Result<String> {
    const PATH: &str = "/proc/sys/kernel/random/boot_id";
    Ok(format!("{:.8}", fs::read_to_string(PATH).context(PATH)?))
}
