//! Where alerts and captures go.

use std::{fmt, path::PathBuf, time::Duration};

use anyhow::{Context, Result, ensure};
use clap::{ArgAction::Set, ValueEnum};
use jiff::SignedDuration;
use whoasked_judge::Severity;

#[derive(Clone, Debug, clap::Args)]
#[group(id = "delivery")]
pub struct Args {
    /// Page nobody: alerts go only to the store, standard output and the bucket
    #[arg(long, env = "WHOASKED_RECORD_ONLY")]
    pub(crate) record_only: bool,

    /// The least severity that is printed as JSON
    #[arg(long, env = "WHOASKED_STDOUT_SEVERITY", value_name = "LEAST", default_value = "medium")]
    pub(crate) stdout_severity: Least,
    /// Whether standard output gets commands, the user's words and the origin's lines
    #[arg(long, env = "WHOASKED_STDOUT_TEXT", value_name = "BOOL", action = Set)]
    #[arg(default_value_t = true)]
    pub(crate) stdout_text: bool,

    /// The least severity that becomes a Kubernetes Event on the pod
    #[arg(long, env = "WHOASKED_EVENT_SEVERITY", value_name = "LEAST", default_value = "medium")]
    pub(crate) event_severity: Least,

    /// An Alertmanager, as in http://alertmanager:9093; name each replica
    #[arg(long, env = "WHOASKED_ALERTMANAGER", value_name = "URL", hide_env_values = true)]
    #[arg(value_delimiter = ',')]
    pub(crate) alertmanager: Vec<Secret>,
    /// The least severity that Alertmanager gets
    #[arg(long, env = "WHOASKED_ALERTMANAGER_SEVERITY", value_name = "LEAST")]
    #[arg(default_value = "medium")]
    pub(crate) alertmanager_severity: Least,
    /// Whether Alertmanager gets that text
    #[arg(long, env = "WHOASKED_ALERTMANAGER_TEXT", value_name = "BOOL", action = Set)]
    #[arg(default_value_t = false)]
    pub(crate) alertmanager_text: bool,
    /// The certificates that Alertmanager's must come from, in place of the public roots
    #[arg(long, env = "WHOASKED_ALERTMANAGER_CA", value_name = "PEM")]
    pub(crate) alertmanager_ca: Option<PathBuf>,

    /// Post each alert here. Give a secret URL through the environment
    #[arg(long, env = "WHOASKED_WEBHOOK", value_name = "URL", hide_env_values = true)]
    pub(crate) webhook: Option<Secret>,
    /// The alert's JSON, or a message for Slack
    #[arg(long, env = "WHOASKED_WEBHOOK_FORMAT", value_name = "FORMAT", default_value = "json")]
    pub(crate) webhook_format: WebhookFormat,
    /// The least severity that the webhook gets
    #[arg(long, env = "WHOASKED_WEBHOOK_SEVERITY", value_name = "LEAST", default_value = "medium")]
    pub(crate) webhook_severity: Least,
    /// Whether the webhook gets that text
    #[arg(long, env = "WHOASKED_WEBHOOK_TEXT", value_name = "BOOL", action = Set)]
    #[arg(default_value_t = false)]
    pub(crate) webhook_text: bool,
    /// The certificates that the webhook's must come from, in place of the public roots
    #[arg(long, env = "WHOASKED_WEBHOOK_CA", value_name = "PEM")]
    pub(crate) webhook_ca: Option<PathBuf>,

    /// Upload captures to s3://BUCKET/PREFIX, with the keys and endpoint in the AWS_* variables
    #[arg(long, env = "WHOASKED_BUCKET", value_name = "URL")]
    pub(crate) bucket: Option<String>,
    /// How often logs that raised no alert are uploaded
    #[arg(long, env = "WHOASKED_UPLOAD_EVERY", value_name = "TIME", default_value = "60s")]
    #[arg(value_parser = period)]
    pub(crate) upload_every: Duration,
}

impl Args {
    /// For a caller that shows alerts on standard output itself.
    pub fn silence_stdout(&mut self) {
        self.stdout_severity = Least::Off;
    }

    pub fn is_record_only(&self) -> bool {
        self.record_only
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Least {
    Medium,
    High,
    Critical,
    Off,
}

impl Least {
    pub fn severity(self) -> Option<Severity> {
        match self {
            Self::Medium => Some(Severity::Medium),
            Self::High => Some(Severity::High),
            Self::Critical => Some(Severity::Critical),
            Self::Off => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum WebhookFormat {
    Json,
    Slack,
}

/// Any text is accepted here and checked later, since clap would print a value that it refuses.
#[derive(Clone)]
pub(crate) struct Secret(String);

impl Secret {
    /// `None` for a blank one, which is how a template leaves a variable unset.
    pub fn reveal(&self) -> Option<&str> {
        Some(self.0.trim()).filter(|text| !text.is_empty())
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret")
    }
}

fn period(text: &str) -> Result<Duration> {
    let period =
        text.parse::<SignedDuration>().ok().context("expected a time such as 30s or 5m")?;
    ensure!((1..=86_400).contains(&period.as_secs()), "it must be from 1s to 24h");
    Ok(period.unsigned_abs())
}
