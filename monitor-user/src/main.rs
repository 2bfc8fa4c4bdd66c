use std::process::ExitCode;

use clap::Parser;
use whoasked::commands::Cli;

fn main() -> ExitCode {
    Cli::parse().run().unwrap_or_else(|error| {
        eprintln!("whoasked: {error:#}");
        ExitCode::from(2)
    })
}
