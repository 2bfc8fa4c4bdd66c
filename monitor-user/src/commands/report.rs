use std::{io::Write, path::PathBuf, process::ExitCode};

use anyhow::Result;
use whoasked_output::{Subject, Terminal, report};
use whoasked_store::{Error, write_private};

use super::{options::Caller, show::SubjectArgs};

/// Write a session as one self-contained HTML page, to attach to a ticket
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: SubjectArgs,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let subject = self.subject.find()?;
        let focus = match &subject {
            Subject::Judgement(judged) => Some(judged.judgement.id.as_str()),
            _ => None,
        };
        let page = report(&subject.timeline()?, focus, &subject.integrity()?)?;
        if self.output.as_os_str() == "-" {
            Terminal::stdout().write(page.as_bytes())?;
        } else {
            let failed = |cause| Error::Io { path: self.output.clone(), cause };
            write_private(&self.output, Caller::find().owner(), |file| {
                file.write_all(page.as_bytes()).map_err(failed)
            })?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
