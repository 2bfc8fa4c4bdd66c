//! The gate's options, and the hidden command that is its keeper.

use std::{
    ffi::OsString,
    net::SocketAddr,
    os::unix::process::CommandExt,
    process::{Command, ExitCode},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use whoasked_record::{Event, Gate, Mode, Record, Ticket, Time};
use whoasked_sensor::gate::{PATIENCE, keep};
use whoasked_store::{Capture, Store};

use super::options::{LimitArgs, StoreArgs};
use crate::{
    live::gate::{self, Settings, api::TokenHash},
    pipeline::Pipeline,
};

#[derive(Clone, Debug, clap::Args)]
pub struct GateArgs {
    /// What becomes of an L3 touch that would alert: it runs, it is refused, or it waits for
    /// `whoasked approve`
    #[arg(long, default_value = "observe", value_parser = mode())]
    mode: Mode,
    /// How long a request waits for a person before it is denied
    #[arg(long, value_name = "SECONDS", default_value_t = 120)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=86_400))]
    approval_timeout: u64,
    /// Serve the approval API here, as in 127.0.0.1:9478. No watched process can connect to that
    /// port, at any address
    #[arg(long, value_name = "ADDRESS", requires = "approval_token_sha256")]
    approval_listen: Option<SocketAddr>,
    /// The SHA-256 of the API's bearer token, which has 16 characters or more
    #[arg(long, value_name = "HEX", requires = "approval_listen")]
    approval_token_sha256: Option<TokenHash>,
}

/// Holds the gate for the monitor that started it
#[derive(clap::Args)]
pub struct Keeper {
    #[command(flatten)]
    store: StoreArgs,
    #[command(flatten)]
    limits: LimitArgs,
}

impl GateArgs {
    /// `None` for `--mode observe`.
    pub fn settings(
        &self,
        store: &StoreArgs,
        limits: &LimitArgs,
        ticket: Option<&Ticket>,
    ) -> Result<Option<Settings>> {
        if self.mode == Mode::Observe {
            ensure!(self.approval_listen.is_none(), "--approval-listen needs --mode ask or deny");
            if ticket.is_some_and(|ticket| ticket.requires_human_approval) {
                log::warn!("the ticket requires approval, but --mode observe holds nothing");
            }
            return Ok(None);
        }
        let has_port = self.approval_listen.is_none_or(|address| address.port() != 0);
        ensure!(has_port, "--approval-listen needs a port other than 0");
        let (store, LimitArgs { max_size, quota, max_age }) = (store.dir()?, limits);
        let mut arguments: Vec<OsString> = vec![
            format!("--max-size={max_size}").into(),
            format!("--quota={quota}").into(),
            format!("--max-age={}s", max_age.as_secs().max(1)).into(),
        ];
        arguments.extend(["--store".into(), std::path::absolute(&store)?.into()]);
        Ok(Some(Settings {
            mode: self.mode,
            timeout: Duration::from_secs(self.approval_timeout),
            api: self.approval_listen.zip(self.approval_token_sha256.clone()),
            keeper: keeper(arguments),
            store,
        }))
    }
}

pub fn keeper(arguments: Vec<OsString>) -> Box<dyn Fn() -> Command> {
    Box::new(move || {
        // The very program that runs, even after an upgrade has replaced its file.
        let mut command = Command::new("/proc/self/exe");
        command.arg0("whoasked").arg("keeper").args(&arguments);
        command
    })
}

impl Keeper {
    pub fn run(self) -> Result<ExitCode> {
        let orphans = keep()?;
        if !orphans.is_empty() {
            let store = self.inherit_store()?;
            orphans.iter().try_for_each(|id| self.record_death(&store, id))?;
        }
        Ok(ExitCode::SUCCESS)
    }

    /// The dying monitor may not have let go of it yet.
    fn inherit_store(&self) -> Result<Store> {
        let start = Instant::now();
        loop {
            match self.store.open(&self.limits) {
                Err(_) if start.elapsed() < PATIENCE => thread::sleep(Duration::from_millis(20)),
                opened => return opened,
            }
        }
    }

    fn record_death(&self, store: &Store, id: &str) -> Result<()> {
        let record = |event| Record { time: Time::now(), event };
        let sandbox = Capture::open(self.store.dir()?)?.log(id)?.sandbox()?;
        let first = record(Event::Sandbox(sandbox));
        let mut pipeline = Pipeline::new(Default::default(), Some(store), first)?;
        pipeline.push(record(gate::gap("the monitor died, so the gate opened".into())));
        pipeline.push(record(Event::Gate(Gate::Disarmed)));
        log::warn!("the monitor died: nothing in {id} is watched or enforced any more");
        Ok(())
    }
}

fn mode() -> impl TypedValueParser<Value = Mode> {
    PossibleValuesParser::new(["observe", "deny", "ask"])
        .try_map(|name| serde_json::from_value(name.into()))
}
