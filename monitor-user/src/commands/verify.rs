use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use whoasked_delivery::{Need, is_bucket};
use whoasked_store::{Anchor, json};

use super::options::{Format, FormatArgs, StoreArgs};

/// Check that no stored record was altered, dropped or reordered
///
/// Exits 0 if all is intact, 1 if not, and 2 on an error.
#[derive(clap::Args)]
pub struct Args {
    /// A store, a bucket or an exported file, or an id in the bucket that --store names
    /// [default: the store]
    path: Option<PathBuf>,
    /// Also check against alerts that were kept elsewhere: a file of their JSON, or - for standard
    /// input
    #[arg(long, value_name = "FILE")]
    alert: Vec<PathBuf>,
    #[command(flatten)]
    store: StoreArgs,
    #[command(flatten)]
    format: FormatArgs,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let mut anchors = Vec::new();
        for path in &self.alert {
            anchors.extend(read_alerts(path).with_context(|| path.display().to_string())?);
        }
        let capture = match self.path {
            Some(id) if self.store.is_bucket() && !is_bucket(&id) && !id.exists() => {
                self.store.capture(Need::Id { id: &id.to_string_lossy(), sandbox: None })?
            }
            path => StoreArgs { store: path.or(self.store.store) }.capture(Need::Everything)?,
        };
        let verifications = capture.verify(anchors)?;

        let mut out = io::stdout().lock();
        if verifications.is_empty() && self.format.format == Format::Text {
            writeln!(out, "The store holds no logs.")?;
        }
        for verification in &verifications {
            match self.format.format {
                Format::Text => writeln!(out, "{verification}")?,
                Format::Json => writeln!(out, "{}", json(verification)?)?,
            }
        }
        Ok(u8::from(verifications.iter().any(|it| it.fault.is_some())).into())
    }
}

fn read_alerts(path: &Path) -> Result<Vec<Anchor>> {
    let is_stdin = path == Path::new("-");
    let text = if is_stdin { io::read_to_string(io::stdin()) } else { fs::read_to_string(path) }?;
    let alerts = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'));
    let alerts: Vec<_> = alerts.into_iter().collect::<Result<_, _>>().context("not an alert")?;
    ensure!(!alerts.is_empty(), "there is no alert in it");
    Ok(alerts)
}
