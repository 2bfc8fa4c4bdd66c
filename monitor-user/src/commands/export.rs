use std::{
    io,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Result;
use whoasked_delivery::Need;

use super::options::{Caller, StoreArgs};

/// Write one file that shows, verifies and replays a session on another machine
#[derive(clap::Args)]
pub struct Args {
    /// A call, alert, session or sandbox; a unique prefix will do
    id: String,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    store: StoreArgs,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let log = self.store.capture(Need::Id { id: &self.id, sandbox: None })?.log_of(&self.id)?;
        if self.output == Path::new("-") {
            log.export_to(io::stdout().lock(), Path::new("standard output"))?;
        } else {
            log.export(&self.output, Caller::find().owner())?;
        }
        let sessions = log.summary()?.sessions.len();
        if sessions > 1 {
            eprintln!("whoasked: the export holds all {sessions} sessions of {:?}", log.id());
        }
        Ok(ExitCode::SUCCESS)
    }
}
