use std::process::ExitCode;

use anyhow::Result;
use whoasked_output::{Line, Terminal, Tone, gate_text, store_option};
use whoasked_record::Gate;

use super::options::{Caller, Format, FormatArgs, StoreArgs};
use crate::live::gate::api;

/// List the requests that wait for a person, with their evidence
///
/// Asks the monitor that is using the store. Needs root, and no watched process can do it.
#[derive(clap::Args)]
pub struct List {
    #[command(flatten)]
    store: StoreArgs,
    #[command(flatten)]
    format: FormatArgs,
}

#[derive(clap::Args)]
pub struct Answer {
    /// The request, as `whoasked approvals` lists it
    id: String,
    /// Who decides, for the record [default: the user behind sudo]
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
    #[command(flatten)]
    store: StoreArgs,
}

impl List {
    pub fn run(self) -> Result<ExitCode> {
        let (store, mut terminal) = (self.store.dir()?, Terminal::stdout());
        let pending = api::list(&store)?;
        if pending.is_empty() && self.format.format == Format::Text {
            terminal.print(&[Line::new(Tone::Faint, "No request is waiting.")])?;
        }
        let option = self.store.store.map(|store| store_option(&store)).unwrap_or_default();
        for (index, request) in pending.iter().enumerate() {
            match self.format.format {
                Format::Json => terminal.print_json(request)?,
                Format::Text => {
                    let gap = (index > 0).then(Line::default).into_iter();
                    terminal.print(&Vec::from_iter(gap.chain(request.lines(&option))))?;
                }
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Answer {
    pub fn run(self, approves: bool) -> Result<ExitCode> {
        let Caller { uid, name, .. } = Caller::find();
        let by = self.by.or(name).unwrap_or_else(|| format!("uid {uid}"));
        let decision = api::decide(&self.store.dir()?, self.id.trim(), approves, by)?;
        let text = gate_text(&Gate::Decided(Box::new(decision))).unwrap_or_default();
        Terminal::stdout().print(&[Line::new(Tone::Plain, text)])?;
        Ok(ExitCode::SUCCESS)
    }
}
