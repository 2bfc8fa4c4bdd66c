use std::{process::ExitCode, thread, time::Duration};

use anyhow::{Result, ensure};
use whoasked_judge::Judgement;
use whoasked_output::{Filter, Line, Terminal, Tone, alert_line, listing};

use super::options::{Format, FormatArgs, StoreArgs};

const POLL: Duration = Duration::from_millis(200);

/// List alerts, oldest first
#[derive(clap::Args)]
pub struct Args {
    /// Keep running, and print each new alert and each that gains evidence
    #[arg(short, long)]
    follow: bool,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    store: StoreArgs,
    #[command(flatten)]
    format: FormatArgs,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let quiet_verdicts = self.filter.wants_quiet_verdicts();
        ensure!(!(self.follow && quiet_verdicts), "--follow takes only verdicts that alert");
        let capture = self.store.capture()?;
        let (mut terminal, mut errors) = (Terminal::stdout(), Terminal::stderr());
        let mut status = ExitCode::SUCCESS;
        let mut damaged = |error| {
            status = ExitCode::from(2);
            _ = errors.print(&[Line::new(Tone::Caution, format!("whoasked: {error}"))]);
        };

        let mut alerts = capture.alerts()?;
        let found = match quiet_verdicts {
            true => listing::latest(listing::judgements(&capture)?, &self.filter, &mut damaged)?,
            false => listing::latest(&mut alerts, &self.filter, &mut damaged)?,
        };
        self.print(&mut terminal, &found)?;
        while self.follow && !terminal.is_closed() {
            thread::sleep(POLL);
            self.print(&mut terminal, &listing::latest(&mut alerts, &self.filter, &mut damaged)?)?;
        }
        if found.is_empty() && self.format.format == Format::Text {
            errors.print(&[Line::new(Tone::Faint, "No alerts were found.")])?;
        }
        Ok(status)
    }

    fn print(&self, terminal: &mut Terminal, alerts: &[Judgement]) -> std::io::Result<()> {
        match self.format.format {
            Format::Text => terminal.print(&alerts.iter().map(alert_line).collect::<Vec<_>>()),
            Format::Json => alerts.iter().try_for_each(|alert| terminal.print_json(alert)),
        }
    }
}
