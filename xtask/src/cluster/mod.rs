//! The chart, on a real single-node Kubernetes cluster that exists only inside a room.

mod approvals;
mod checks;
mod churn;
mod deploy;
mod monitor;
mod node;
mod pod;
mod tools;

use std::{
    env,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
pub use deploy::update_manifest;
pub use tools::Tools;
use whoasked_fixtures::Toolbox;

use self::{checks::Check, monitor::Monitor, node::Node};
use crate::{
    image,
    shell::{as_root, build, checkout},
};

/// Far above what any step needs, so that a busy machine fails nothing.
const PATIENCE: Duration = Duration::from_secs(180);

#[derive(Default, clap::Args)]
pub struct Options {
    /// Run only these checks.
    checks: Vec<Check>,
    /// Open a shell with kubectl and helm before the cluster is taken down.
    #[arg(long)]
    shell: bool,
    /// The folder with the monitor's binary and image. Given once this runs as root.
    #[arg(long, hide = true)]
    built: Option<PathBuf>,
}

pub fn run(options: &Options) -> Result<()> {
    let tools = Tools::install()?;
    if let Some(built) = &options.built {
        return test(&tools, built, options);
    }
    deploy::check(&tools)?;
    // As the tests build it, so that nothing is compiled twice.
    let binary = build("cargo test --no-run --locked --workspace --test live", "whoasked")?;
    let built = tempfile::tempdir()?;
    std::fs::copy(&binary, built.path().join("whoasked"))?;
    image::monitor(&binary, &built.path().join("whoasked.tar"))?;

    // This very file, which `cargo test --workspace` may have replaced at its path by now.
    let mut test = as_root(format!("/proc/{}/exe", std::process::id()));
    test.args(["cluster", "--built"]).arg(built.path()).args(options.shell.then_some("--shell"));
    test.args(options.checks.iter().map(Check::to_string));
    test.env("WHOASKED_TOOLS", Toolbox::locate().root());
    ensure!(test.status()?.success(), "the cluster test failed");
    Ok(())
}

fn test(tools: &Tools, built: &Path, options: &Options) -> Result<()> {
    let node = Node::start(tools, built)?;
    let checks = if options.checks.is_empty() { Check::value_variants() } else { &options.checks };
    let outcome = timed("node", || node.join()).and_then(|()| {
        let monitor = timed("helm install", || Monitor::install(&node))?;
        checks.iter().try_for_each(|check| timed(&check.to_string(), || check.run(&monitor)))
    });
    if let Err(error) = &outcome {
        let logs = env::temp_dir().join(format!("whoasked-cluster-{}", std::process::id()));
        node.save_logs(&logs)?;
        eprintln!("FAILED: {error:#}\nThe node's logs and the store are in {}", logs.display());
    }
    if options.shell {
        node.command("bash").stdin(std::process::Stdio::inherit()).status()?;
    }
    outcome.and(timed("removal", || node.stop()))
}

fn timed<T>(name: &str, step: impl FnOnce() -> Result<T>) -> Result<T> {
    let start = Instant::now();
    let value = step().context(name.to_owned())?;
    eprintln!("{name:14}{:4} s  ok", start.elapsed().as_secs());
    Ok(value)
}

/// Tries until it succeeds, and gives its last error if it never does.
fn eventually<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let start = Instant::now();
    loop {
        let before = Instant::now();
        match attempt() {
            Err(_) if start.elapsed() < PATIENCE => {}
            outcome => return outcome.with_context(|| format!("for {} s", PATIENCE.as_secs())),
        }
        // Asking must not take the processor from what is being waited for.
        thread::sleep(
            (before.elapsed() * 2).clamp(Duration::from_millis(50), Duration::from_secs(1)),
        );
    }
}

fn config_folder() -> PathBuf {
    checkout().join("xtask/src/cluster/config")
}
