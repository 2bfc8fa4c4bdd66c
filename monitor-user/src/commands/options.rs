//! Options that several commands share.

use std::{env, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use jiff::{Span, SpanRelativeTo};
use nix::unistd::User;
use whoasked_delivery::{Bucket, Need, is_bucket};
use whoasked_policy::{Policy, load_ticket};
use whoasked_record::Ticket;
use whoasked_store::{Capture, Limits, Options, Owner, Store};

use crate::live::Knowledge;

/// The user behind sudo, or else the current one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caller {
    pub uid: u32,
    pub gid: u32,
    /// `None` for a uid with no account.
    pub name: Option<String>,
    pub home: Option<PathBuf>,
}

impl Caller {
    pub fn find() -> Self {
        let current = Owner::current();
        let id = |name| env::var(name).ok()?.parse().ok();
        let sudo = id("SUDO_UID").zip(id("SUDO_GID")).filter(|_| current.uid == 0);
        let (uid, gid) = sudo.unwrap_or((current.uid, current.gid));

        let account = User::from_uid(uid.into()).ok().flatten();
        // Under sudo, HOME is root's.
        let home = env::var_os(if uid == current.uid { "HOME" } else { "SUDO_HOME" });
        let home = home.map(PathBuf::from).filter(|home| home.is_absolute());
        let (name, listed) = account.map(|account| (account.name, account.dir)).unzip();
        Self { uid, gid, name, home: home.or(listed) }
    }

    pub fn owner(&self) -> Owner {
        Owner { uid: self.uid, gid: self.gid }
    }
}

#[derive(Clone, Debug, clap::Args)]
pub struct StoreArgs {
    /// The store, or to read from a bucket s3://BUCKET/PREFIX [default: ~/.local/state/whoasked]
    #[arg(long, env = "WHOASKED_STORE", value_name = "DIR", value_hint = clap::ValueHint::AnyPath)]
    pub store: Option<PathBuf>,
}

impl StoreArgs {
    pub fn dir(&self) -> Result<PathBuf> {
        let default = || Some(Caller::find().home?.join(".local/state/whoasked"));
        self.store.clone().or_else(default).context("this user has no home: give --store DIR")
    }

    /// For reading. `--store` may name an exported file too, or a bucket, of which only what is
    /// needed is fetched.
    pub fn capture(&self, need: Need<'_>) -> Result<Capture> {
        let store = self.dir()?;
        if self.is_bucket() {
            return Bucket::open(&store.to_string_lossy(), |name| env::var(name).ok())?.fetch(need);
        }
        Ok(Capture::open(store)?)
    }

    pub fn is_bucket(&self) -> bool {
        self.store.as_deref().is_some_and(is_bucket)
    }

    /// For writing, as the store's one writer.
    pub fn open(&self, limits: &LimitArgs) -> Result<Store> {
        ensure!(!self.is_bucket(), "a monitor's --store is a folder; `watch --bucket` uploads it");
        let limits = Limits { size: limits.max_size, quota: limits.quota, age: limits.max_age };
        let options = Options { limits, owner: Caller::find().owner(), ..Options::default() };
        Ok(Store::open(self.dir()?, options)?)
    }
}

#[derive(Clone, Debug, clap::Args)]
pub struct LimitArgs {
    /// The most that the store's logs may take
    #[arg(long, value_name = "SIZE", default_value = "2GiB", value_parser = size)]
    pub max_size: u64,
    /// The most that one sandbox's log may take
    #[arg(long, value_name = "SIZE", default_value = "256MiB", value_parser = size)]
    pub quota: u64,
    /// How long records are kept
    #[arg(long, value_name = "AGE", default_value = "30d", value_parser = age)]
    pub max_age: Duration,
}

#[derive(Clone, Debug, clap::Args)]
pub struct PolicyArgs {
    /// A YAML policy that adds to the built-in one
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,
}

impl PolicyArgs {
    /// The built-in policy if none is named.
    pub fn load(&self) -> Result<Arc<Policy>> {
        Ok(Arc::new(self.policy.as_deref().map(Policy::load).transpose()?.unwrap_or_default()))
    }
}

#[derive(Clone, Debug, clap::Args)]
pub struct TicketArgs {
    /// The task's contract, in YAML: its paths are authority, and a write outside them alerts
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    pub ticket: Option<PathBuf>,
}

impl TicketArgs {
    pub fn load(&self) -> Result<Option<Box<Ticket>>> {
        Ok(self.ticket.as_deref().map(load_ticket).transpose()?.map(Box::new))
    }
}

#[derive(Clone, Debug, clap::Args)]
pub struct KnowledgeArgs {
    /// A folder of recipes for TLS libraries, besides the built-in ones
    #[arg(long, value_name = "DIR", env = "WHOASKED_RECIPES")]
    pub recipes: Option<PathBuf>,
    /// A folder of agents' NAME.traffic.yaml, NAME.authorship.yaml and NAME.processes.yaml,
    /// besides the built-in ones
    #[arg(long, value_name = "DIR", env = "WHOASKED_PROFILES")]
    pub profiles: Option<PathBuf>,
}

impl KnowledgeArgs {
    pub fn load(&self) -> Result<Knowledge> {
        Knowledge::load(self.recipes.as_deref(), self.profiles.as_deref())
    }
}

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct FormatArgs {
    /// Text for people, or JSON Lines
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

fn size(text: &str) -> Result<u64> {
    let bytes = parse_size::parse_size(text).context("expected a size such as 512MiB")?;
    ensure!(bytes >= 1 << 20, "the least is 1MiB");
    Ok(bytes)
}

fn age(text: &str) -> Result<Duration> {
    let days = SpanRelativeTo::days_are_24_hours();
    let age = text.parse::<Span>().and_then(|span| span.to_duration(days));
    let age = age.ok().context("expected an age such as 12h, 30d or 8w")?;
    ensure!(age.is_positive(), "it must be more than zero");
    Ok(age.unsigned_abs())
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        limits: LimitArgs,
    }

    #[test]
    fn default_limits_are_the_stores() {
        let LimitArgs { max_size, quota, max_age } = Command::parse_from(["whoasked"]).limits;
        assert_eq!(Limits { size: max_size, quota, age: max_age }, Limits::default());
    }

    #[test]
    fn limits_that_would_empty_the_store_are_refused() {
        assert_eq!(age("2w").unwrap(), Duration::from_secs(14 * 86_400));
        assert!(["0s", "-1d", "30"].iter().all(|text| age(text).is_err()));
        assert!(["0", "512", "-1GiB", "lots"].iter().all(|text| size(text).is_err()));
    }
}
