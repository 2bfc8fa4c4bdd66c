//! Sends alerts to standard output, and to Events on their pods.

use std::{
    io::{self, Write},
    path::Path,
    sync::mpsc::{self, SyncSender},
    thread,
};

use anyhow::Result;
use whoasked_judge::Judgement;

pub type PostEvent = Box<dyn Fn(&Judgement, &str) -> Result<(), String> + Send>;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Post no Events
    #[arg(long)]
    record_only: bool,
    #[arg(skip)]
    is_silent: bool,
}

impl Args {
    pub fn silence_stdout(&mut self) {
        self.is_silent = true;
    }

    pub fn is_record_only(&self) -> bool {
        self.record_only
    }
}

pub struct Delivery(SyncSender<Judgement>);

impl Delivery {
    pub fn start(args: Args, _: &Path, events: Option<PostEvent>) -> Result<Self> {
        let (sender, alerts) = mpsc::sync_channel::<Judgement>(1024);
        let events = events.filter(|_| !args.record_only);
        thread::spawn(move || {
            for alert in alerts {
                if !args.is_silent {
                    let _ = writeln!(
                        io::stdout(),
                        "{}",
                        whoasked_store::json(&alert).unwrap_or_default()
                    );
                }
                let message = format!("{:?}: whoasked show {}", alert.verdict, alert.id);
                if let Some(Err(error)) = events.as_ref().map(|post| post(&alert, &message)) {
                    log::warn!("cannot post an Event: {error}");
                }
            }
        });
        Ok(Self(sender))
    }

    pub fn alert(&self, alert: &Judgement) {
        if self.0.try_send(alert.clone()).is_err() {
            log::warn!("alert {} is only in the store", alert.id);
        }
    }
}
