//! Starts the threads, and hands them what capture reports.

use std::{
    env,
    path::{self, Path},
    sync::{
        Arc, Mutex, PoisonError,
        mpsc::{self, Receiver, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

use anyhow::Result;
use whoasked_judge::Judgement;
use whoasked_store::{Capture, Notes};

use crate::{
    Args, Bucket, PostEvent,
    bucket::{Uploader, Uploads},
    notice::Whereabouts,
    outbox::{Courier, Outbox, note_name},
    sinks,
    worker::Warner,
};

/// Within the 30 s that Kubernetes gives a pod by default.
const SHUTDOWN: Duration = Duration::from_secs(20);

pub struct Delivery {
    outboxes: Vec<Outbox>,
    uploads: Uploads,
    /// It disconnects when the last thread has ended.
    running: Mutex<Receiver<()>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    pub sinks: Vec<SinkStatistics>,
    /// What the bucket lacked when each log was last looked at.
    pub upload_backlog_bytes: u64,
    pub uploaded_bytes: u64,
    pub upload_failures: u64,
    /// The logs' size, measured once for each `--upload-every`.
    pub store_bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SinkStatistics {
    pub name: String,
    /// Messages that the sink took.
    pub delivered: u64,
    /// Tries that failed.
    pub failed: u64,
    /// Alerts that were given up.
    pub dropped: u64,
    /// Alerts that were only counted in another's message.
    pub grouped: u64,
    pub queued: u64,
}

impl Delivery {
    /// Call it once the store is open. It takes up what an earlier run left unsent.
    pub fn start(args: Args, store: &Path, events: Option<PostEvent>) -> Result<Self> {
        Self::start_in(|name| env::var(name).ok(), args, store, events)
    }

    /// Like [`Self::start`], with `variable` for the environment.
    pub fn start_in(
        variable: impl Fn(&str) -> Option<String>,
        args: Args,
        store: &Path,
        events: Option<PostEvent>,
    ) -> Result<Self> {
        let url = args.bucket.as_deref().map(str::trim).filter(|url| !url.is_empty());
        let bucket = url.map(|url| Bucket::open(url, &variable)).transpose()?;
        let whereabouts = Whereabouts {
            store: path::absolute(store)?,
            bucket: bucket.as_ref().map(|bucket| bucket.address().clone()),
            monitor_pod: variable("POD_NAMESPACE").zip(variable("POD_NAME")),
        };
        let sinks = sinks::configured(&args, events)?;
        let (capture, notes) = (Capture::open(store)?, Notes::of_store(store)?);
        // A sink that is switched off owes nothing when it comes back.
        notes.keep_only(|note| sinks.iter().any(|sink| note == note_name(&sink.name)))?;
        let couriers = sinks.into_iter().map(|sink| Courier::new(sink, notes.clone()));
        let mut couriers: Vec<_> = couriers.collect();
        recover(&capture, &mut couriers)?;

        let (alive, running) = mpsc::channel();
        let spawn = |name: &str, work: Box<dyn FnOnce() + Send>| {
            let alive = alive.clone();
            thread::Builder::new().name(name.into()).spawn(move || {
                work();
                drop(alive);
            })
        };
        let uploader = Uploader::new(capture, bucket, args.upload_every);
        let delivery = Self {
            outboxes: couriers.iter().map(|courier| courier.outbox.clone()).collect(),
            uploads: uploader.uploads.clone(),
            running: Mutex::new(running),
        };
        spawn("upload", Box::new(|| uploader.run()))?;
        for courier in couriers {
            let whereabouts = whereabouts.clone();
            spawn("sink", Box::new(move || courier.run(&whereabouts)))?;
        }
        Ok(delivery)
    }

    /// Never blocks.
    pub fn alert(&self, alert: &Judgement) {
        let shared = Arc::new(alert.clone());
        self.outboxes.iter().for_each(|outbox| outbox.push(&shared));
        self.uploads.hurry(&alert.sandbox);
    }

    /// Call it once the sandbox's last record is written. Never blocks.
    pub fn sandbox_ended(&self, id: &str) {
        self.uploads.hurry(id);
    }

    pub fn statistics(&self) -> Statistics {
        let sinks = self.outboxes.iter().map(Outbox::statistics).collect();
        Statistics { sinks, ..self.uploads.statistics() }
    }

    /// Sends and uploads what it can in 20 s. The rest is left to the next run.
    pub fn shut_down(&self) {
        self.shut_down_within(SHUTDOWN);
    }

    pub fn shut_down_within(&self, limit: Duration) {
        self.close();
        let running = self.running.lock().unwrap_or_else(PoisonError::into_inner);
        if running.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
            Warner::default()
                .warn(format_args!("delivery is unfinished; the next run takes it up"));
        }
    }

    fn close(&self) {
        self.outboxes.iter().for_each(Outbox::close);
        self.uploads.close();
    }
}

impl Drop for Delivery {
    fn drop(&mut self) {
        self.close();
    }
}

/// `alerts.jsonl` has the alerts whose log is gone or could not be written, and the logs have those
/// that another sandbox's storm rotated out of it. The queues merge what is in both.
fn recover(capture: &Capture, couriers: &mut [Courier]) -> Result<()> {
    let mut offer = |alert| {
        let alert = Arc::new(alert);
        couriers.iter_mut().for_each(|courier| courier.recover(&alert));
    };
    let is_readable = |line: &_| !matches!(line, Err(whoasked_store::Error::Io { .. }));
    capture.alerts()?.take_while(is_readable).flatten().for_each(&mut offer);
    for log in capture.sandboxes()?.iter().flat_map(|sandbox| capture.log(sandbox)) {
        log.alerts().into_iter().flatten().for_each(&mut offer);
    }
    couriers.iter_mut().for_each(Courier::finish_recovery);
    Ok(())
}
