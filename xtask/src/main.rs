//! Builds, tests and demonstrates whoasked: see `docs/development.md`.

mod agent_scripts;
mod bench;
mod cluster;
mod demo;
mod ebpf;
mod fuzz;
mod image;
mod install;
mod shell;
mod support;
mod test;
mod vm;

use std::ffi::OsString;

use anyhow::Result;
use clap::Parser;

/// Each task installs what it needs, under target/tools or $WHOASKED_TOOLS.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install everything that `test` needs.
    Setup,
    /// Build the probes into monitor-ebpf/whoasked.bpf.o.
    Ebpf {
        /// Only check that the object matches its source.
        #[arg(long)]
        check: bool,
    },
    /// Catch an injected AGENTS.md on the real Codex, with no API key.
    Demo {
        /// Passed to the `scenario` program.
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Run every check and test.
    Test {
        /// Run only these steps.
        steps: Vec<test::Step>,
    },
    /// Run the live tests alone.
    Live {
        /// Passed to the test binary, such as a part of a test's name.
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Run the kernel tests on Debian's kernels under QEMU.
    Vm {
        /// Boot only this series, such as 6.1.
        #[arg(long)]
        kernel: Option<String>,
        /// Passed to the test binary.
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Measure a release build beside its baselines.
    #[command(disable_help_flag = true)]
    Bench {
        /// The parts to run, and `--logs DIR`.
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Fuzz the parsers.
    Fuzz(fuzz::Options),
    /// Build the monitor's container image into target/image/whoasked.tar.
    Image,
    /// Generate deploy/whoasked.yaml from the chart.
    Manifest,
    /// Install the chart on a real single-node Kubernetes cluster, and test it there.
    Cluster(cluster::Options),
    /// Run every pinned release of every agent, and write the table of docs/agents.md.
    Support,
    /// Cargo starts each test binary through this.
    #[command(hide = true)]
    Runner {
        binary: OsString,
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Setup => setup(),
        Task::Ebpf { check: false } => ebpf::update(),
        Task::Ebpf { check: true } => ebpf::check(),
        Task::Demo { arguments } => demo::run(&arguments),
        Task::Test { steps } => test::run(&steps),
        Task::Live { arguments } => test::live(&arguments),
        Task::Vm { kernel, arguments } => vm::run(kernel.as_deref(), &arguments),
        Task::Bench { arguments } => bench::run(&arguments),
        Task::Fuzz(options) => fuzz::run(&options),
        Task::Image => image::run(),
        Task::Manifest => cluster::update_manifest(),
        Task::Cluster(options) => cluster::run(&options),
        Task::Support => support::run(),
        Task::Runner { binary, arguments } => test::exec(&binary, &arguments),
    }
}

fn setup() -> Result<()> {
    ebpf::Toolchain::install()?;
    test::install_tools()?;
    cluster::Tools::install()?;
    vm::install_tools()
}
