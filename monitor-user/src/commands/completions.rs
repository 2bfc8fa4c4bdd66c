use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;
use whoasked_output::Terminal;

use super::Cli;

/// Print a completion script for a shell
#[derive(clap::Args)]
pub struct Args {
    shell: Shell,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        // `generate` panics on a failed write, so it does not get the pipe itself.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "whoasked", &mut script);
        Terminal::stdout().write(&script)?;
        Ok(ExitCode::SUCCESS)
    }
}
