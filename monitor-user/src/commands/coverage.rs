use std::process::ExitCode;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use whoasked_delivery::Need;
use whoasked_output::{Line, Terminal, Tone, coverage};
use whoasked_store::Error;

use super::options::{Format, FormatArgs, StoreArgs};

/// Say for each process whether its model traffic was read, and if not, why
#[derive(clap::Args)]
pub struct Args {
    /// Only the sandbox that has this id, or holds this session, call or alert
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    id: Option<String>,
    #[command(flatten)]
    store: StoreArgs,
    #[command(flatten)]
    format: FormatArgs,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let rows = self.rows()?;
        let mut terminal = Terminal::stdout();
        match self.format.format {
            Format::Json => rows.iter().try_for_each(|row| terminal.print_json(row))?,
            Format::Text if rows.is_empty() => {
                let text = "No watched process spoke TLS, or to a model.";
                Terminal::stderr().print(&[Line::new(Tone::Faint, text)])?;
            }
            Format::Text => terminal.print(&coverage::table(&rows))?,
        }
        Ok(ExitCode::SUCCESS)
    }

    fn rows(&self) -> Result<Vec<coverage::Row>> {
        if let Some(id) = self.id.as_deref().map(str::trim) {
            let capture = self.store.capture(Need::Id { id, sandbox: None })?;
            return Ok(coverage::rows(&capture.log_of(id)?)?);
        }
        let (capture, mut rows) = (self.store.capture(Need::Everything)?, Vec::new());
        for sandbox in capture.sandboxes()? {
            match capture.log(&sandbox).and_then(|log| coverage::rows(&log)) {
                Err(Error::Evicted(_)) => {}
                more => rows.extend(more?),
            }
        }
        Ok(rows)
    }
}
