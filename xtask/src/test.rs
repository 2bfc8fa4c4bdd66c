//! Every check and test, cheapest first.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use whoasked_fixtures::{Agent, Toolbox};

use crate::{
    agent_scripts, cluster, ebpf, install,
    shell::{Run, as_root, checkout, command, on_path},
    vm,
};

/// What tests run, on the host or in a room.
const PACKAGES: &[&str] = &[
    "curl",
    "e2fsprogs",
    "gcc",
    "git",
    "jq",
    "libc6-dev",
    "libssl-dev",
    "make",
    "openssh-client",
    "pkg-config",
    "python3-pip",
    "python3-venv",
    "shellcheck",
    "sudo",
    "zstd",
];
/// What tests install inside a room. On the host they would start services.
const ROOM_PACKAGES: &[&str] = &["cron", "cron-daemon-common", "openssh-server"];
const HOOK_INSTALLER: &str = "husky@9.1.7";
const SCRIPT_CHECKERS: &[&str] = &["typescript@7.1.2", "oxlint@1.100.0"];
const REPORT_SCRIPT: &str = "monitor-user/output/templates/search.js";
/// The test binaries that load probes or make namespaces. The others run as the caller.
const NEED_ROOT: &[&str] = &["live-", "kernel-"];

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Step {
    /// rustfmt and clippy on all Rust, and the checks of the scripts.
    Lint,
    /// The checked-in BPF object matches its source.
    Object,
    /// The unit, kernel and live tests.
    Tests,
    /// `cargo install` from git gives a binary that catches the founding case.
    Install,
    /// The kernel tests under QEMU.
    Vm,
    /// The chart on a real Kubernetes node.
    Cluster,
}

/// Goes on after a failed step, so that one run shows all that is wrong.
pub fn run(steps: &[Step]) -> Result<()> {
    install_tools()?;
    let steps = if steps.is_empty() { Step::value_variants() } else { steps };
    let mut summary = String::new();
    let mut passed = true;
    for step in steps {
        eprintln!("\n== {step:?}");
        let start = Instant::now();
        let outcome = step.run();
        passed &= outcome.is_ok();
        let outcome = outcome.map_or_else(|error| format!("FAILED: {error:#}"), |()| "ok".into());
        summary +=
            &format!("\n{:8}{:4} s  {outcome}", format!("{step:?}"), start.elapsed().as_secs());
    }
    eprintln!("{summary}");
    ensure!(passed, "a step failed");
    Ok(())
}

pub fn live(arguments: &[OsString]) -> Result<()> {
    install_live_tools()?;
    cargo_test("--package whoasked --test live --")?.args(arguments).run()
}

pub fn install_tools() -> Result<()> {
    for (component, probe) in [("rustfmt", "cargo fmt --version"), ("clippy", "cargo clippy -V")] {
        if command(probe).read().is_err() {
            command("rustup component add").arg(component).run()?;
        }
    }
    if !on_path("chromium") && env::var_os("CHROMIUM").is_none() {
        install::debian(&["chromium", "fonts-dejavu-core"])?;
    }
    script_checkers()?;
    install_live_tools()
}

/// Replaces this process with a test binary.
pub fn exec(binary: &OsStr, arguments: &[OsString]) -> Result<()> {
    let name = Path::new(binary).file_name().unwrap_or_default().to_string_lossy();
    let needs_root = NEED_ROOT.iter().any(|prefix| name.starts_with(prefix));
    let mut test = if needs_root { as_root(binary) } else { Command::new(binary) };
    Err(test.args(arguments).exec()).with_context(|| format!("cannot start {name}"))
}

impl Step {
    fn run(self) -> Result<()> {
        match self {
            Self::Lint => lint(),
            Self::Object => ebpf::check(),
            Self::Tests => cargo_test("--workspace --no-fail-fast")?.run(),
            Self::Install => installed_binary(),
            Self::Vm => vm::run(None, &[]),
            Self::Cluster => cluster::run(&cluster::Options::default()),
        }
    }
}

fn lint() -> Result<()> {
    command("cargo fmt --all --check").run()?;
    command("cargo clippy --locked --workspace --all-targets -- -D warnings").run()?;
    ebpf::lint()?;
    crate::fuzz::lint()?;
    command("shellcheck").args(command("git ls-files *.sh .ci/run").read()?.lines()).run()?;
    let checkers = script_checkers()?.join("node_modules/.bin");
    agent_scripts::lint(&checkers)?;
    for (checker, options) in [
        (
            "tsc",
            "--allowJs --checkJs --noEmit --strict --target es2023 --module es2022 \
             --moduleDetection force",
        ),
        ("oxlint", "--deny-warnings -D correctness -D suspicious -D perf"),
    ] {
        let mut check = Command::new(checkers.join(checker));
        check.args(options.split(' ')).arg(REPORT_SCRIPT).current_dir(checkout()).run()?;
    }
    Ok(())
}

/// Installs as a user would, with none of the BPF tools in reach, and runs the founding tests on
/// the result.
fn installed_binary() -> Result<()> {
    let folder = checkout().join("target/install");
    let repository = folder.join("whoasked.git");
    snapshot(&repository)?;
    command("cargo install --locked --debug whoasked --git")
        .arg(format!("file://{}", repository.display()))
        .args([OsStr::new("--root"), folder.as_os_str()])
        .args([OsStr::new("--target-dir"), folder.join("build").as_os_str()])
        .env_remove("RUSTC_BOOTSTRAP")
        .run()?;
    cargo_test("--workspace --test live founding::")?
        .env("WHOASKED_BINARY", folder.join("bin/whoasked"))
        .run()
}

/// Commits the working tree to a repository of its own, so that uncommitted work is tested too.
fn snapshot(repository: &Path) -> Result<()> {
    fs::create_dir_all(repository)?;
    let git = |arguments: &str| {
        let mut git = command(&format!("git -c user.name=xtask -c user.email=xtask {arguments}"));
        git.env("GIT_DIR", repository).env("GIT_WORK_TREE", checkout());
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").env_remove("GIT_INDEX_FILE").read()
    };
    git("init --quiet --initial-branch=main")?;
    git("add --all")?;
    if !git("status --porcelain")?.is_empty() {
        git("commit --quiet --message=snapshot")?;
    }
    Ok(())
}

fn cargo_test(arguments: &str) -> Result<Command> {
    // A copy, because `cargo test --workspace` may replace this binary while it runs.
    let runner = checkout().join("target/runner");
    let _ = fs::remove_file(&runner);
    fs::copy("/proc/self/exe", &runner)?;
    let mut cargo = command("cargo test --locked --config");
    cargo
        .arg(format!("target.'cfg(unix)'.runner = [{runner:?}, 'runner']"))
        .args(arguments.split(' '))
        .env("WHOASKED_TOOLS", Toolbox::locate().root());
    Ok(cargo)
}

fn install_live_tools() -> Result<()> {
    install::debian(PACKAGES)?;
    for agent in Agent::value_variants() {
        install::agent(agent.newest())?;
    }
    if !["/usr/bin/npm", "/usr/local/bin/npm"].iter().any(|npm| Path::new(npm).exists()) {
        install::debian(&["npm"])?;
    }
    install::once(Toolbox::locate().tarballs(), |folder| {
        command("npm pack --silent").arg(HOOK_INSTALLER).current_dir(folder).run()
    })?;
    install::repository(Toolbox::locate().packages(), ROOM_PACKAGES).map(drop)
}

fn script_checkers() -> Result<PathBuf> {
    install::npm(Toolbox::locate().root().join(SCRIPT_CHECKERS.join("-")), SCRIPT_CHECKERS)
}
