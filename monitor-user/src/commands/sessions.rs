use std::process::ExitCode;

use anyhow::Result;
use whoasked_delivery::Need;
use whoasked_output::{Filter, Line, Terminal, Tone, listing};

use super::options::{Format, FormatArgs, StoreArgs};

/// List sessions, oldest first
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    store: StoreArgs,
    #[command(flatten)]
    format: FormatArgs,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let rows = listing::sessions(&self.store.capture(Need::Listings)?, &self.filter)?;
        let mut terminal = Terminal::stdout();
        match self.format.format {
            Format::Json => rows.iter().try_for_each(|row| terminal.print_json(row))?,
            Format::Text if rows.is_empty() => {
                Terminal::stderr().print(&[Line::new(Tone::Faint, "No sessions were found.")])?;
            }
            Format::Text => terminal.print(&listing::session_table(&rows))?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
