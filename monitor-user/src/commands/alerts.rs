use std::{process::ExitCode, thread, time::Duration};

use anyhow::{Result, ensure};
use whoasked_delivery::Need;
use whoasked_judge::Judgement;
use whoasked_output::{Filter, Line, Terminal, Tone, alert_line, listing};
use whoasked_store::Error;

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
        ensure!(!(self.follow && self.store.is_bucket()), "--follow cannot follow a bucket");
        let need = if quiet_verdicts { Need::Listings } else { Need::Alerts };
        let capture = self.store.capture(need)?;
        let (mut terminal, mut errors) = (Terminal::stdout(), Terminal::stderr());
        let mut status = ExitCode::SUCCESS;
        // A damaged line is reported, and hides no other.
        let mut is_readable = |judgement: &Result<Judgement, Error>| {
            let Err(error @ Error::Damaged { .. }) = judgement else { return true };
            _ = errors.print(&[Line::new(Tone::Caution, format!("whoasked: {error}"))]);
            status = ExitCode::from(2);
            false
        };
        let mut read = |judgements: &mut dyn Iterator<Item = _>| {
            listing::latest(judgements.filter(&mut is_readable), |it| self.filter.accepts(it))
        };

        let mut alerts = capture.alerts()?;
        let found = match quiet_verdicts {
            true => read(&mut listing::judgements(&capture)?)?,
            false => read(&mut alerts)?,
        };
        self.print(&mut terminal, &found)?;
        while self.follow && !terminal.is_closed() {
            thread::sleep(POLL);
            self.print(&mut terminal, &read(&mut alerts)?)?;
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
