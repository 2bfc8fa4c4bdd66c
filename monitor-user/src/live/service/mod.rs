//! The monitor as a service: it attaches to what already runs, delivers alerts, reloads its
//! settings and answers probes. All that can block does so on other threads.

mod http;
mod local;
mod metrics;
mod pods;
mod reporter;
mod settings;

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc::Receiver,
    },
    time::{Duration, Instant},
};

use anyhow::Result;
pub use local::Local;
use metrics::Metrics;
pub use pods::{Pods, event_poster};
use reporter::Reporter;
use settings::Settings;
pub use settings::Sources;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use whoasked_delivery::Delivery;
use whoasked_output::enforced;
use whoasked_store::Store;

use super::{Console, Monitor, gate};

const ROUND: Duration = Duration::from_secs(1);

/// Says what to watch.
pub trait Target {
    /// Called at each turn of the loop; `is_due` at the first and then once a second. Returns
    /// whether there is more to watch.
    fn tend(&mut self, service: &mut Service, is_due: bool) -> Result<bool>;
}

pub struct Service {
    monitor: Monitor,
    store: Store,
    reporter: Reporter,
    metrics: Arc<Metrics>,
    reloads: Receiver<Result<Settings>>,
    is_stopping: Arc<AtomicBool>,
}

impl Service {
    pub fn start(
        sources: Sources,
        store: Store,
        delivery: Delivery,
        console: Option<Console>,
        listen: Option<SocketAddr>,
        gate: Option<gate::Settings>,
    ) -> Result<Self> {
        let is_stopping = Arc::new(AtomicBool::new(false));
        for signal in [SIGTERM, SIGINT, SIGHUP] {
            signal_hook::flag::register(signal, Arc::clone(&is_stopping))?;
        }
        let (settings, reloads) = sources.follow()?;
        let mut monitor = Monitor::start(settings.policy, settings.knowledge)?;
        let armed = gate.map(|gate| monitor.arm(gate)).transpose()?;
        let metrics = Arc::new(Metrics::new());
        if let Some(address) = listen {
            http::serve(address, Arc::clone(&metrics))?;
        }
        let _ = rustix::process::nice(-10);
        let reporter = Reporter::new(delivery, console, Arc::clone(&metrics));
        armed.inspect(|armed| reporter.say(&enforced(*armed)));
        Ok(Self { monitor, store, reporter, metrics, reloads, is_stopping })
    }

    /// Until the target has gone, or a signal comes.
    pub fn run(mut self, mut target: impl Target) -> Result<()> {
        let outcome = self.turn_until_stopped(&mut target);
        self.metrics.set_ready(false);
        self.monitor.leave(&mut self.reporter);
        self.reporter.finish();
        outcome
    }

    fn turn_until_stopped(&mut self, target: &mut impl Target) -> Result<()> {
        let mut next_round = Instant::now();
        while !self.is_stopping.load(Ordering::Relaxed) {
            let is_due = Instant::now() >= next_round;
            if !target.tend(self, is_due)? {
                break;
            }
            if is_due {
                next_round = Instant::now() + ROUND;
                self.reload();
                self.metrics.note_round(self.monitor.statistics(), self.store.size());
                self.metrics.note_delivery(&self.reporter.delivery.statistics());
            }
            self.monitor.poll(&mut self.reporter)?;
        }
        Ok(())
    }

    fn reload(&mut self) {
        for settings in self.reloads.try_iter() {
            let result = settings.and_then(|it| {
                self.monitor.reconfigure(it.policy, it.knowledge, &mut self.reporter)
            });
            self.metrics.note_reload(result.is_ok());
            match result {
                Ok(()) => self.reporter.say("the new settings are in force"),
                Err(error) => log::error!("the last good settings stay in force: {error:#}"),
            }
        }
    }
}
