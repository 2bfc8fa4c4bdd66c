use std::process::ExitCode;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use whoasked_delivery::{Need, is_bucket};
use whoasked_output::{AlertScreen, LookupError, Subject, Terminal};
use whoasked_store::read_review;

use super::options::{Format, FormatArgs, StoreArgs};

/// Show an alert or a call on one screen, or a session as a timeline
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: SubjectArgs,
    /// Leave nothing out, however long it gets
    #[arg(long)]
    full: bool,
    #[command(flatten)]
    format: FormatArgs,
}

#[derive(clap::Args)]
pub(super) struct SubjectArgs {
    /// A call, alert, session or sandbox; a unique prefix will do
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    id: String,
    /// Look only in this sandbox, when several have the id
    #[arg(long, value_name = "ID")]
    sandbox: Option<String>,
    #[command(flatten)]
    pub store: StoreArgs,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let mut terminal = Terminal::stdout();
        match (self.subject.find()?, self.format.format) {
            (Subject::Judgement(judged), Format::Json) => terminal.print_json(&judged.judgement)?,
            (Subject::Judgement(mut judged), Format::Text) => {
                if self.full {
                    judged.restore_user_said()?;
                }
                let store = self.subject.store.dir()?;
                let screen =
                    AlertScreen::new(&judged.judgement).related(&judged.related).full(self.full);
                let review = read_review(&store, &judged.judgement.id);
                let screen = screen.review(review.as_ref());
                let can_export = judged.log.is_some() && (store.is_dir() || is_bucket(&store));
                terminal.print(&if can_export { screen.store(&store) } else { screen }.lines())?;
            }
            (subject, Format::Json) => terminal.print_json(&subject.excerpt(true)?)?,
            (subject, Format::Text) => {
                let timeline = subject.excerpt(self.full)?;
                timeline.print(&mut terminal, subject.title(&timeline), self.full)?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl SubjectArgs {
    /// Lists the candidates on standard error when there are several.
    pub fn find(&self) -> Result<Subject> {
        let (id, sandbox) = (self.id.trim(), self.sandbox.as_deref());
        let found = Subject::find(&self.store.capture(Need::Id { id, sandbox })?, id, sandbox);
        if let Err(LookupError::Ambiguous { candidates, .. }) = &found {
            Terminal::stderr().print(candidates)?;
        }
        Ok(found?)
    }
}
