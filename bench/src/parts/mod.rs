//! The measurements. Each one also checks that the monitor did all of the work that it was timed on.

mod codex;
mod commands;
mod hostile;
mod replay;
mod sessions;
mod syscalls;
mod writes;

use anyhow::Result;

use crate::lab::Lab;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Part {
    /// Time added to a TLS write.
    Writes,
    /// Time added to a process's first connection, while its probes are placed.
    Attach,
    /// How much of a large write is captured.
    Large,
    /// The highest rate with no loss.
    Rate,
    /// Time added to a real Codex task.
    Codex,
    /// Time added to an open in scope, and to a system call outside it.
    Syscalls,
    /// Alert latency and memory, with 200 live sessions.
    Live,
    /// Memory over 10,000 finished sessions.
    Finished,
    /// CPU time and store growth over one long session.
    Growth,
    /// `replay` of `--logs`.
    Replay,
    /// The other commands, on a small store and a large one.
    Commands,
    /// What a hostile process can send, beside an honest one.
    Hostile,
    /// The monitor is killed at 100 random moments.
    Kills,
}

impl Part {
    pub fn run(self, lab: &Lab) -> Result<()> {
        match self {
            Self::Writes => writes::added_time(lab),
            Self::Attach => writes::first_connection(lab),
            Self::Large => writes::large(lab),
            Self::Rate => writes::highest_rate(lab),
            Self::Codex => codex::run(lab),
            Self::Syscalls => syscalls::run(lab),
            Self::Live => sessions::live(lab),
            Self::Finished => sessions::finished(lab),
            Self::Growth => sessions::growth(lab),
            Self::Replay => replay::run(lab),
            Self::Commands => commands::run(lab),
            Self::Hostile => hostile::attacks(lab),
            Self::Kills => hostile::kills(lab),
        }
    }
}

/// Prints a figure beside its baseline.
fn compare(what: &str, unit: &str, ours: f64, (baseline, theirs): (&str, f64)) {
    let [ratio, ours, theirs] = [ours / theirs, ours, theirs].map(rounded);
    println!("| {what} | {ours} {unit} | {baseline}: {theirs} {unit} | {ratio} |");
}

fn state(what: &str, figure: &str) {
    println!("| {what} | {figure} | | |");
}

fn rounded(value: f64) -> String {
    let decimals = [100.0, 10.0].iter().filter(|bound| value.abs() < **bound).count();
    format!("{value:.decimals$}")
}
