use std::{env, path::PathBuf, process::ExitCode, time::Duration};

use anyhow::{Context, Result, bail};
use clap::ValueHint;
use whoasked_delivery::Reviewer;
use whoasked_output::{Line, Review, Subject, Terminal, Tone, alert_line};
use whoasked_record::Time;
use whoasked_store::attach_review;

use super::{
    options::{Format, FormatArgs},
    show::SubjectArgs,
};

const KEY_VARIABLE: &str = "WHOASKED_REVIEW_KEY";

/// Send an alert's redacted evidence to a model, and attach its opinion
///
/// The opinion is shown as untrusted, and changes no alert. The endpoint's key, if it needs one, is
/// read from WHOASKED_REVIEW_KEY.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: SubjectArgs,
    /// An OpenAI-compatible API, as in https://models.example/v1. There is no default
    #[arg(long, value_name = "URL", env = "WHOASKED_REVIEW_ENDPOINT", hide_env_values = true)]
    #[arg(required_unless_present = "dry_run")]
    endpoint: Option<String>,
    /// The model to ask
    #[arg(long, value_name = "NAME", env = "WHOASKED_REVIEW_MODEL")]
    model: String,
    /// Trust these PEM certificates, and not the public roots
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    ca: Option<PathBuf>,
    /// How long to wait for the answer
    #[arg(long, value_name = "SECONDS", default_value_t = 120, value_parser = 1..=3600)]
    timeout: i64,
    /// Print the request, and send nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    format: FormatArgs,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let mut out = Terminal::stdout();
        let alert = match self.subject.find()? {
            Subject::Judgement(judged) if judged.judgement.verdict.alerts() => judged.judgement,
            _ => bail!("that is no alert: `whoasked alerts` lists them"),
        };
        let request = Reviewer::request(&alert, &self.model);
        let Some(endpoint) = self.endpoint.filter(|_| !self.dry_run) else {
            out.print_json(&request)?;
            return Ok(ExitCode::SUCCESS);
        };
        let key = env::var(KEY_VARIABLE).ok();
        let reviewer = Reviewer::new(&endpoint, key.as_deref(), self.ca.as_deref())?;
        let opinion = reviewer.ask(&request, Duration::from_secs(self.timeout.unsigned_abs()))?;
        let review = Review {
            alert_id: alert.id.clone(),
            record: alert.record,
            time: Time::now(),
            model: self.model,
            untrusted_opinion: opinion,
        };
        match self.format.format {
            Format::Json => out.print_json(&review)?,
            Format::Text => {
                out.print(&[vec![alert_line(&alert)], review.lines(&alert)].concat())?
            }
        }

        let store = self.subject.store.dir()?;
        if !attach_review(&store, &alert.id, &review).context("cannot attach the opinion")? {
            let unkept =
                "whoasked: the opinion is not kept, since --store is no store's own folder";
            Terminal::stderr().print(&[Line::new(Tone::Caution, unkept)])?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
