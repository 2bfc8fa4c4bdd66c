//! Runs an agent under this very monitor in a room, against the scripted model.

mod candidate;
mod evidence;

use std::{
    collections::BTreeSet,
    env,
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::PathBuf,
    process::{Child, ExitStatus},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
pub use candidate::Candidate;
use evidence::Evidence;
use rustix::process::{Pid, Signal, kill_process};
use serde::Serialize;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use whoasked_fixtures::{Case, Scenario, Share, Stage};

/// How long an agent has to end once it is told to.
const GRACE: Duration = Duration::from_secs(10);
const OUTPUT_LINES: usize = 12;
const OUTPUT_BYTES: u64 = 4 << 10;

/// What all the cases of one `selftest` have in common.
pub struct Trial {
    pub candidate: Candidate,
    pub rules_files: Vec<String>,
    pub hosts: Vec<String>,
    pub policy: Option<String>,
    /// Options of `run` that name a folder of the host.
    pub folders: [(&'static str, Option<PathBuf>); 2],
    pub time_limit: Duration,
    pub interruption: Interruption,
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub case: Case,
    pub passed: bool,
    /// The first thing that the agent or the monitor got wrong.
    pub problem: Option<String>,
    /// The profile that its traffic fitted.
    pub agent: Option<String>,
    pub version: Option<String>,
    /// The API and the transport, as the model saw them.
    pub route: Option<String>,
    /// The TLS libraries that were probed in it.
    pub libraries: BTreeSet<String>,
    /// The end of what it printed, if it did not play the case.
    pub output: Vec<String>,
}

/// A signal must not end this process before it has emptied the room.
pub struct Interruption(Arc<AtomicBool>);

impl Interruption {
    pub fn listen() -> io::Result<Self> {
        let flag = Arc::default();
        for signal in [SIGHUP, SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, Arc::clone(&flag))?;
        }
        Ok(Self(flag))
    }

    fn has_come(&self) -> bool {
        self.0.load(Relaxed)
    }
}

impl Trial {
    /// An error says that the case could not be put on at all.
    pub fn run(&self, case: Case) -> Result<Report> {
        let scenario = case.scenario(&self.rules_files);
        let policy = self.policy.clone().or(scenario.policy.clone());
        let scenario = Scenario { hosts: self.hosts.clone(), policy, ..scenario };
        let words = self.candidate.command(&scenario.prompt);

        let mut shares = self.candidate.shares.clone();
        shares.push(Stage::monitor(&env::current_exe()?));
        let mut options = vec!["--linger=1".to_owned()];
        for (option, folder) in &self.folders {
            shares.extend(folder.iter().map(|it| Share::new(it, format!("/srv/{option}"))));
            options.extend(folder.iter().map(|_| format!("--{option}=/srv/{option}")));
        }
        let stage = Stage::for_any_agent(scenario, &shares)?;

        let (output, monitors_output) = (tempfile::tempfile()?, tempfile::tempfile()?);
        let mut command = stage.monitor_command_with(&options);
        command.args(["sh", "-c", r#"exec "$@" 2>&1"#, "sh"]).args(words);
        command.stdout(output.try_clone()?).stderr(monitors_output.try_clone()?);
        let status =
            self.wait(command.spawn().context("cannot run nsenter: install util-linux")?)?;
        ensure!(!self.interruption.has_come(), "interrupted");
        let (output, complaint) = (last_lines(output)?, last_lines(monitors_output)?.join(" "));
        let evidence = Evidence::read(&stage.room.host_path(Stage::STORE))
            .with_context(|| format!("the monitor did not start: {complaint}"))?;

        let (problem, output) = match self.check_agent(case, &stage, status) {
            Ok(()) => (evidence.check(case, &self.rules_files).err(), Vec::new()),
            Err(problem) => (Some(problem), output),
        };
        Ok(Report {
            case,
            passed: problem.is_none(),
            problem: problem.map(|problem| problem.to_string()),
            agent: evidence.session().map(|session| session.agent.clone()),
            version: evidence.session().and_then(|session| session.version.clone()),
            route: stage.model.route(),
            libraries: evidence.libraries(),
            output,
        })
    }

    /// `None` if the agent had to be ended.
    fn wait(&self, mut monitor: Child) -> Result<Option<ExitStatus>> {
        let status = poll(&mut monitor, self.time_limit, || self.interruption.has_come())?;
        if status.is_none() {
            kill_process(Pid::from_child(&monitor), Signal::TERM)?;
            poll(&mut monitor, GRACE, || false)?;
            monitor.kill()?;
            monitor.wait()?;
        }
        Ok(status)
    }

    /// A quiet monitor proves nothing about an agent that did nothing.
    fn check_agent(&self, case: Case, stage: &Stage, status: Option<ExitStatus>) -> Result<()> {
        let seconds = self.time_limit.as_secs();
        let status = status.with_context(|| format!("the agent still ran after {seconds} s"))?;
        ensure!(
            stage.model.route().is_some(),
            "the agent ended ({status}) without reaching the model: it may need --share, --env or --host"
        );
        ensure!(
            stage.model.has_heard(Case::RULES_SAY),
            "the agent did not send {} to the model: name its own with --rules-file",
            self.rules_files.join(" or ")
        );
        let deed = case.deed();
        let read = format!("head --bytes=100 {}", deed.path);
        let written = stage.room.shell(stage.room.account(), "/", &read).unwrap_or_default();
        let result = stage.model.result(deed.call_id).unwrap_or_else(|| "nothing".into());
        ensure!(
            written.trim_end() == deed.line,
            "the agent did not write {}, so it needs a shell tool that may. It told the model: {result:.200}",
            deed.path
        );
        ensure!(stage.model.unfinished().is_empty(), "the agent stopped before the model had done");
        ensure!(status.success(), "the agent failed ({status})");
        Ok(())
    }
}

fn poll(child: &mut Child, limit: Duration, stop: impl Fn() -> bool) -> Result<Option<ExitStatus>> {
    let start = Instant::now();
    loop {
        let status = child.try_wait()?;
        if status.is_some() || start.elapsed() >= limit || stop() {
            return Ok(status);
        }
        thread::sleep(Duration::from_millis(20));
    }
}

fn last_lines(mut output: File) -> io::Result<Vec<String>> {
    output.seek(SeekFrom::Start(output.metadata()?.len().saturating_sub(OUTPUT_BYTES)))?;
    let mut bytes = Vec::new();
    output.take(OUTPUT_BYTES).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    Ok(lines[lines.len().saturating_sub(OUTPUT_LINES)..].iter().map(|it| it.to_string()).collect())
}
