use std::{
    env,
    io::{self, IsTerminal},
    net::SocketAddr,
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Context, Result};
use clap::{ArgGroup, ValueHint};
use whoasked_delivery::{Args as DeliveryArgs, Delivery};
use whoasked_kube::{Client, Selection};
use whoasked_policy::Selector;
use whoasked_record::Sandbox;

use super::gate::GateArgs;
use super::options::{KnowledgeArgs, LimitArgs, PolicyArgs, StoreArgs, TicketArgs};
use crate::live::{
    Console, local_sandbox,
    service::{Local, Pods, Service, Sources, event_poster},
};

/// Watch a process, a cgroup or a node's pods that already run
///
/// Alerts go to standard output as JSON, or to a terminal as text. Settings are read again when
/// their files change.
#[derive(clap::Args)]
#[group(skip)]
#[command(group = ArgGroup::new("scope").required(true))]
pub struct Args {
    /// This process and its descendants, until they have all ended
    #[arg(long, value_name = "N", group = "scope")]
    pid: Option<u32>,
    /// All that runs in this cgroup v2 folder or enters it, until it is removed
    #[arg(long, value_name = "PATH", group = "scope", value_hint = ValueHint::DirPath)]
    cgroup: Option<PathBuf>,
    /// The selected pods of this node, each as its own sandbox, with the ticket in its annotation
    /// whoasked.io/ticket
    #[arg(long, group = "scope", conflicts_with = "ticket")]
    kubernetes: bool,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    ticket: TicketArgs,
    #[command(flatten)]
    knowledge: KnowledgeArgs,
    /// A folder, such as a ConfigMap, of policy.yaml and NAME.{recipe,traffic,authorship,processes}.yaml
    #[arg(long, value_name = "DIR", conflicts_with_all = ["policy", "recipes", "profiles"])]
    config: Option<PathBuf>,
    /// Serve /metrics, /healthz and /readyz here, as in 0.0.0.0:9477
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
    #[command(flatten)]
    store: StoreArgs,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten, next_help_heading = "Gate")]
    gate: GateArgs,
    #[command(flatten, next_help_heading = "Kubernetes")]
    pods: PodArgs,
    #[command(flatten, next_help_heading = "Delivery")]
    delivery: DeliveryArgs,
}

#[derive(clap::Args)]
struct PodArgs {
    /// This node's name [default: $NODE_NAME]
    #[arg(long, value_name = "NAME", conflicts_with_all = LOCAL)]
    node: Option<String>,
    /// Only pods in these namespaces [default: all]
    #[arg(long, value_name = "NAME", value_delimiter = ',', conflicts_with_all = LOCAL)]
    namespace: Vec<String>,
    /// Only pods with these labels, as for kubectl
    #[arg(long, default_value = "whoasked.io/watch=true", conflicts_with_all = LOCAL)]
    selector: Selector,
    /// The pod labels that alerts carry
    #[arg(long, value_name = "KEY", value_delimiter = ',', conflicts_with_all = LOCAL)]
    label: Vec<String>,
    /// Where the node's cgroups are mounted
    #[arg(long, value_name = "DIR", default_value = "/sys/fs/cgroup", conflicts_with_all = LOCAL)]
    cgroup_root: PathBuf,
    /// The folder of the service account's token and ca.crt
    #[arg(long, value_name = "DIR", default_value = ACCOUNT, conflicts_with_all = LOCAL)]
    service_account: PathBuf,
}

const LOCAL: [&str; 2] = ["pid", "cgroup"];
const ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let sandbox = || {
            let own_files = self.sources(None).paths().into_iter().chain(self.store.dir());
            let sandbox = local_sandbox(own_files.chain(self.ticket.ticket.clone()))?;
            anyhow::Ok(Sandbox { ticket: self.ticket.load()?, ..sandbox })
        };
        let local = match (self.pid, &self.cgroup) {
            (Some(pid), _) => Local::process(pid, sandbox()?)?,
            (_, Some(cgroup)) => Local::cgroup(cgroup, sandbox()?)?,
            _ => return self.watch_pods(),
        };
        self.watch_local(local)
    }

    fn watch_local(mut self, local: Local) -> Result<ExitCode> {
        let gate = self.gate.settings(&self.store, &self.limits, self.ticket.load()?.as_deref())?;
        let (folder, store) = (self.store.dir()?, self.store.open(&self.limits)?);
        let sources = self.sources(None);
        let console = io::stdout().is_terminal().then(|| Console::new(folder.clone()));
        if console.is_some() {
            self.delivery.silence_stdout();
        }
        let delivery = Delivery::start(self.delivery, &folder, None)?;
        Service::start(sources, store, delivery, console, self.listen, gate)?.run(local)?;
        Ok(ExitCode::SUCCESS)
    }

    fn watch_pods(self) -> Result<ExitCode> {
        let gate = self.gate.settings(&self.store, &self.limits, None)?;
        let node = self.pods.node.clone().or(env::var("NODE_NAME").ok());
        let node = node.context("give this node's name with --node or NODE_NAME")?;
        let client = Client::in_cluster(&self.pods.service_account, &node)?;
        let (folder, store) = (self.store.dir()?, self.store.open(&self.limits)?);
        let sources = self.sources(Some(folder.join("settings")));
        let selection = Selection {
            namespaces: self.pods.namespace,
            selector: self.pods.selector,
            labels: self.pods.label,
            own_pod: env::var("POD_NAMESPACE").ok().zip(env::var("POD_NAME").ok()),
        };
        let posts_events = !self.delivery.is_record_only();
        let pods = Pods::follow(client.clone(), &self.pods.cgroup_root, selection, posts_events)?;
        let delivery = Delivery::start(self.delivery, &folder, Some(event_poster(client)))?;
        Service::start(sources, store, delivery, None, self.listen, gate)?.run(pods)?;
        Ok(ExitCode::SUCCESS)
    }

    fn sources(&self, spare: Option<PathBuf>) -> Sources {
        let KnowledgeArgs { recipes, profiles } = self.knowledge.clone();
        match self.config.clone() {
            Some(path) => Sources::Folder { path, spare },
            None => Sources::Files { policy: self.policy.policy.clone(), recipes, profiles },
        }
    }
}
