//! Measures the `whoasked` command beside its baselines: see `docs/performance.md`.

mod agent;
mod attack;
mod client;
mod conversation;
mod lab;
mod model;
mod monitor;
mod parts;
mod peer;
mod statistics;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use crate::{lab::Lab, parts::Part};

#[derive(Parser)]
#[command(bin_name = "bench")]
enum Role {
    /// Print the figures as rows of a Markdown table.
    Measure(Options),
    /// What is watched: it does as each line of its input says.
    Agent { port: u16, corpus: PathBuf },
}

#[derive(clap::Args)]
struct Options {
    /// Run only these parts.
    parts: Vec<Part>,
    /// A folder of agents' own logs, for `replay`.
    #[arg(long, value_name = "DIR")]
    logs: Option<PathBuf>,
    /// The `whoasked` binary.
    #[arg(long, hide = true)]
    monitor: PathBuf,
    /// Holds `sslsniff`, and the C library that it needs.
    #[arg(long, hide = true)]
    peer: PathBuf,
}

fn main() -> Result<()> {
    match Role::parse() {
        Role::Agent { port, corpus } => agent::run(port, &corpus),
        Role::Measure(Options { parts, logs, monitor, peer }) => {
            let lab = Lab::new(monitor, peer, logs)?;
            let parts = if parts.is_empty() { Part::value_variants() } else { &parts };
            println!("| What | whoasked | Baseline | Ratio |\n|---|---|---|---|");
            parts.iter().try_for_each(|part| part.run(&lab))
        }
    }
}
