//! The command line: one module for each command.

mod alerts;
mod approvals;
mod completions;
mod coverage;
mod doctor;
mod export;
mod gate;
mod hooks;
mod options;
mod policy;
mod replay;
mod report;
mod review;
mod run;
mod selftest;
mod sessions;
mod show;
mod verify;
mod watch;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

/// Alerts when a coding agent touches a sensitive path that no user asked for.
#[derive(Parser)]
#[command(name = "whoasked", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(Box<run::Args>),
    Watch(Box<watch::Args>),
    Replay(replay::Args),
    Alerts(alerts::Args),
    Sessions(sessions::Args),
    Coverage(coverage::Args),
    Show(show::Args),
    Report(report::Args),
    Review(review::Args),
    Export(export::Args),
    Verify(verify::Args),
    Approvals(approvals::List),
    /// Let a waiting request through
    Approve(approvals::Answer),
    /// Refuse a waiting request
    Deny(approvals::Answer),
    Policy(policy::Args),
    Hooks(hooks::Args),
    Doctor(doctor::Args),
    Selftest(selftest::Args),
    Completions(completions::Args),
    #[command(hide = true)]
    Keeper(gate::Keeper),
}

impl Cli {
    pub fn run(self) -> Result<ExitCode> {
        match self.command {
            Command::Run(args) => args.run(),
            Command::Watch(args) => args.run(),
            Command::Replay(args) => args.run(),
            Command::Alerts(args) => args.run(),
            Command::Sessions(args) => args.run(),
            Command::Coverage(args) => args.run(),
            Command::Show(args) => args.run(),
            Command::Report(args) => args.run(),
            Command::Review(args) => args.run(),
            Command::Export(args) => args.run(),
            Command::Verify(args) => args.run(),
            Command::Approvals(args) => args.run(),
            Command::Approve(args) => args.run(true),
            Command::Deny(args) => args.run(false),
            Command::Keeper(args) => args.run(),
            Command::Policy(args) => args.run(),
            Command::Hooks(args) => args.run(),
            Command::Doctor(args) => args.run(),
            Command::Selftest(args) => args.run(),
            Command::Completions(args) => args.run(),
        }
    }
}
