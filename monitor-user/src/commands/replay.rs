use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::ValueHint;
use whoasked_delivery::is_bucket;
use whoasked_output::{Line, Terminal, Tone};

use super::options::{Format, FormatArgs, LimitArgs, PolicyArgs, StoreArgs, TicketArgs};
use crate::replay::{Inputs, replay};

/// Judge captures, or agents' own logs
///
/// A capture is judged by the policy it was made under. With --policy or --ticket it is judged by
/// those, and the verdicts that change are listed. Needs no privileges.
#[derive(clap::Args)]
#[command(after_help = "Exits with 0 without alerts, 1 with alerts, and 2 on an error.")]
pub struct Args {
    /// A store, s3://BUCKET/PREFIX, an exported capture, a Codex rollout, a Claude Code transcript,
    /// or a folder of them
    #[arg(required = true, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    ticket: TicketArgs,
    #[command(flatten)]
    format: FormatArgs,
    /// Keep the logs' redacted records in this store, for `show`, `report` and `export`. If it is
    /// s3://BUCKET/PREFIX, each PATH is a call, alert, session or sandbox in that bucket
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    store: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Limits of --store")]
    limits: LimitArgs,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let (mut out, mut err) = (Terminal::stdout(), Terminal::stderr());
        let policy = self.policy.policy.is_some().then(|| self.policy.load()).transpose()?;
        let ticket = self.ticket.load()?;
        let bucket = self.store.as_deref().filter(|store| is_bucket(store));
        let inputs = match bucket {
            Some(bucket) => Inputs::in_bucket(bucket, &self.paths),
            None => Inputs::find(&self.paths),
        };
        let store = match &self.store {
            Some(_) if bucket.is_some() => None,
            Some(_) if !inputs.has_logs() => {
                let unused = "whoasked: --store keeps only agents' own logs, and none was given";
                err.print(&[Line::new(Tone::Caution, unused)])?;
                None
            }
            Some(_) => Some(StoreArgs { store: self.store.clone() }.open(&self.limits)?),
            None => None,
        };

        let report = replay(inputs, policy, ticket.as_deref(), store.as_ref());
        match self.format.format {
            Format::Text => {
                report.print_text(&mut out, self.store.as_deref())?;
                out.print(&report.changes())?;
            }
            Format::Json => {
                report.print_json(&mut out)?;
                err.print(&report.changes())?;
            }
        }
        err.print(&report.summary())?;
        Ok(report.exit_code())
    }
}
