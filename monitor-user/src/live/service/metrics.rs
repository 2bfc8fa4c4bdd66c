//! What `/metrics` says. No label holds captured text.

use std::{
    fs,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use prometheus_client::{
    encoding::text::encode,
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
    registry::{Metric, Registry},
};
use serde::Serialize;
use whoasked_judge::{Judgement, Verdict};
use whoasked_record::{Event, GapKind, Gate, How, Pod, Time};

use crate::live::Statistics;

/// A loop that has not turned for this long will not.
const MAX_SILENCE: Duration = Duration::from_secs(30);
const LATENCIES: [f64; 10] = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0];
const WAITS: [f64; 8] = [2.0, 5.0, 10.0, 30.0, 60.0, 120.0, 600.0, 3600.0];

type Labels = Vec<(&'static str, String)>;
type Counters = Family<Labels, Counter>;
type Gauges = Family<Labels, Gauge>;

/// Declares each metric once: its name, type and help.
macro_rules! series {
    ($($name:ident: $kind:ty = $help:literal,)+) => {
        struct Series { $($name: $kind,)+ }

        impl Series {
            fn new(registry: &mut Registry) -> Self {
                Self { $($name: register(registry, stringify!($name), $help, <$kind>::default()),)+ }
            }
        }
    };
}

series! {
    verdicts: Counters = "Calls and touches judged, by verdict",
    alerts: Counters = "Alerts raised",
    rule_hits: Counters = "Judgements that a policy rule took part in",
    sessions: Counter = "Conversations seen",
    calls: Counter = "Tool calls seen",
    notes: Counter = "Things the judge remarked on, such as a prompt that fits no template",
    out_of_bounds: Counter = "Calls that wrote outside their ticket, or that the gate stopped",
    held_opens: Counter = "Opens that the gate put to the judge",
    approval_requests: Counter = "Requests put to a person",
    gate_decisions: Counters = "Decisions on what the gate stopped, by outcome and how they came",
    gaps: Counters = "Gaps put on record, by the stage that lost something",
    tls_processes: Counters = "Processes that used the network, by whether their TLS is probed",
    events: Counter = "Events read from the kernel",
    lost: Counters = "What the kernel could not hand over",
    stalls: Counter = "Times that the kernel's events went unread for two seconds",
    sandboxes: Gauges = "Sandboxes now, by state",
    uncovered_pod: Gauges = "A selected pod that cannot be seen into",
    probes: Gauge = "Uprobes in place",
    store_bytes: Gauge = "The size of the store's logs",
    capture_stopped: Gauge = "Sandboxes whose records do not reach the store",
    config_valid: Gauge = "Whether the settings on disk are the ones in force",
    config_reloads: Counters = "Changes of the settings",
    kubernetes_up: Gauges = "Whether the API server is being followed",
    last_poll_timestamp_seconds: Gauge = "When the capture loop last turned",
    deliveries: Counters = "Alerts by sink and outcome, where each failed attempt counts",
    delivery_backlog: Gauges = "Alerts that wait for a sink",
    upload_backlog_bytes: Gauge = "Evidence that is not yet in the bucket",
    uploaded_bytes: Counter = "Evidence put in the bucket",
    upload_failures: Counter = "Uploads that failed",
}

pub struct Metrics {
    registry: Registry,
    series: Series,
    alert_latency: Histogram,
    time_to_decide: Histogram,
    resident_bytes: Gauge,
    open_descriptors: Gauge,
    is_ready: AtomicBool,
    last_round: Mutex<Instant>,
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::default();
        let mut gauge = |name, help| register(&mut registry, name, help, Gauge::default());
        let resident_bytes = gauge("process_resident_memory_bytes", "Resident memory");
        let open_descriptors = gauge("process_open_fds", "Open file descriptors");
        let own = registry.sub_registry_with_prefix("whoasked");
        let series = Series::new(own);
        let help = "From the evidence to its alert";
        let alert_latency = register(own, "alert_latency_seconds", help, Histogram::new(LATENCIES));
        let help = "From a request to a person's answer";
        let time_to_decide = register(own, "approval_seconds", help, Histogram::new(WAITS));

        // Prometheus sees no increase in a series that starts above zero.
        use {GapKind::*, Verdict::*};
        for verdict in [Routine, Authorized, Unrequested, Unverified, Forbidden, Injected] {
            add(&series.verdicts, [("verdict", &word(verdict))], 0);
        }
        for kind in
            [Conversation, UnreadTls, LateAttach, KernelEvents, UnseenRoute, Drift, Store, Gate]
        {
            add(&series.gaps, [("kind", &word(kind))], 0);
        }
        for how in [How::Command, How::Api, How::Mode, How::Silence, How::RateLimit, How::NotShown]
        {
            let is_a_person = matches!(how, How::Command | How::Api);
            for result in ["denied"].into_iter().chain(is_a_person.then_some("approved")) {
                add(&series.gate_decisions, [("result", result), ("how", &word(how))], 0);
            }
        }
        for result in ["ok", "error"] {
            add(&series.config_reloads, [("result", result)], 0);
        }
        set(&series.sandboxes, [("state", "uncovered")], 0);
        series.config_valid.set(1);
        let (is_ready, last_round) = (AtomicBool::new(false), Mutex::new(Instant::now()));
        Self {
            registry,
            series,
            alert_latency,
            time_to_decide,
            resident_bytes,
            open_descriptors,
            is_ready,
            last_round,
        }
    }

    pub fn render(&self) -> String {
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
        let kibibytes = resident.and_then(|text| text.split_whitespace().next()?.parse().ok());
        self.resident_bytes.set(kibibytes.unwrap_or(0i64) << 10);
        self.open_descriptors.set(fs::read_dir("/proc/self/fd").map_or(0, Iterator::count) as i64);
        let mut text = String::new();
        encode(&mut text, &self.registry).expect("a string takes any text");
        text
    }

    pub fn is_alive(&self) -> bool {
        self.last_round.lock().unwrap_or_else(PoisonError::into_inner).elapsed() < MAX_SILENCE
    }

    pub fn is_ready(&self) -> bool {
        self.is_ready.load(Ordering::Relaxed) && self.is_alive()
    }

    pub fn set_ready(&self, is_ready: bool) {
        self.is_ready.store(is_ready, Ordering::Relaxed);
    }

    pub fn note_event(&self, event: &Event) {
        match event {
            Event::Session(_) => drop(self.series.sessions.inc()),
            Event::Call(_) => drop(self.series.calls.inc()),
            Event::Gap(gap) => add(&self.series.gaps, [("kind", &word(gap.kind))], 1),
            Event::Gate(Gate::Held(_)) => drop(self.series.held_opens.inc()),
            Event::Gate(Gate::Asked(_)) => drop(self.series.approval_requests.inc()),
            Event::Gate(Gate::Decided(decision)) => {
                let result = if decision.approved { "approved" } else { "denied" };
                let key = [("result", result), ("how", &word(decision.how))];
                add(&self.series.gate_decisions, key, 1);
                let waited = decision.waited_ms.filter(|_| decision.by.is_some());
                waited.inspect(|ms| self.time_to_decide.observe(*ms as f64 / 1000.0));
            }
            Event::Coverage(coverage) => {
                let probed = if coverage.libraries.is_empty() { "false" } else { "true" };
                add(&self.series.tls_processes, [("probed", probed)], 1);
            }
            _ => {}
        }
    }

    pub fn note_verdict(&self, judgement: &Judgement) {
        let (verdict, severity) = (word(judgement.verdict), word(judgement.severity));
        add(&self.series.verdicts, [("verdict", &verdict)], 1);
        if judgement.verdict.alerts() {
            let namespace = judgement.pod.as_ref().map_or("", |pod| &pod.namespace);
            let labels = [("namespace", namespace), ("verdict", &verdict), ("severity", &severity)];
            add(&self.series.alerts, labels, 1);
            self.alert_latency.observe(Time::now().since(judgement.time).as_secs_f64());
        }
    }

    pub fn note_rule(&self, rule: &str) {
        add(&self.series.rule_hits, [("rule", rule)], 1);
    }

    pub fn note_out_of_bounds(&self) {
        self.series.out_of_bounds.inc();
    }

    pub fn note_remark(&self) {
        self.series.notes.inc();
    }

    pub fn note_reload(&self, is_valid: bool) {
        self.series.config_valid.set(is_valid.into());
        add(&self.series.config_reloads, [("result", if is_valid { "ok" } else { "error" })], 1);
    }

    pub fn note_kubernetes(&self, is_up: bool) {
        set(&self.series.kubernetes_up, [], is_up.into());
    }

    pub fn note_uncovered(&self, pod: &Pod, reason: &str, is_uncovered: bool) {
        let Series { uncovered_pod, sandboxes, .. } = &self.series;
        let key = [("namespace", &*pod.namespace), ("pod", &pod.name), ("reason", reason)];
        let change = if is_uncovered { 1 } else { -1 };
        // A pod's namesake may come before the pod has gone.
        let count = uncovered_pod.get_or_create(&labels(key)).inc_by(change) + change;
        if count == 0 {
            uncovered_pod.remove(&labels(key));
        }
        sandboxes.get_or_create(&labels([("state", "uncovered")])).inc_by(change);
    }

    pub fn note_round(&self, Statistics { sensor, kept, held, stopped }: Statistics, stored: u64) {
        *self.last_round.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
        let series = &self.series;
        series.last_poll_timestamp_seconds.set(Time::now().0.as_second());
        set(&series.sandboxes, [("state", "watched")], kept as u64);
        set(&series.sandboxes, [("state", "provisional")], held as u64);
        series.capture_stopped.set(stopped as i64);
        series.store_bytes.set(stored as i64);
        series.probes.set(sensor.probes as i64);
        raise(&series.events, sensor.events);
        raise(&series.stalls, sensor.stalls);
        let lost = [
            ("events", sensor.shed_events),
            ("plaintext", sensor.lost_plaintext),
            ("probe_runs", sensor.skipped_runs),
        ];
        for (what, total) in lost {
            raise(&series.lost.get_or_create(&labels([("what", what)])), total);
        }
    }

    pub fn note_delivery(&self, statistics: &whoasked_delivery::Statistics) {
        let series = &self.series;
        for sink in &statistics.sinks {
            let results = [
                ("sent", sink.delivered),
                ("failed", sink.failed),
                ("dropped", sink.dropped),
                ("grouped", sink.grouped),
            ];
            for (result, total) in results {
                let key = labels([("sink", &sink.name), ("result", result)]);
                raise(&series.deliveries.get_or_create(&key), total);
            }
            set(&series.delivery_backlog, [("sink", &sink.name)], sink.queued);
        }
        series.upload_backlog_bytes.set(statistics.upload_backlog_bytes as i64);
        raise(&series.uploaded_bytes, statistics.uploaded_bytes);
        raise(&series.upload_failures, statistics.upload_failures);
    }
}

fn register<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

fn add<const N: usize>(family: &Counters, key: [(&'static str, &str); N], amount: u64) {
    family.get_or_create(&labels(key)).inc_by(amount);
}

fn set<const N: usize>(family: &Gauges, key: [(&'static str, &str); N], value: u64) {
    family.get_or_create(&labels(key)).set(value as i64);
}

/// For what is counted elsewhere.
fn raise(counter: &Counter, total: u64) {
    counter.inc_by(total.saturating_sub(counter.get()));
}

/// The encoder writes values as they are, and a rule's name may hold anything.
fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    let escape = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    pairs.map(|(name, value)| (name, escape(value))).into()
}

/// As alerts and captures spell it.
fn word(variant: impl Serialize) -> String {
    let value = serde_json::to_value(variant).unwrap_or_default();
    value.as_str().unwrap_or_default().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rules_name_stays_one_label() {
        let metrics = Metrics::new();
        metrics.note_rule("a\\b\"} 7\nc");
        assert!(metrics.render().contains(r#"whoasked_rule_hits_total{rule="a\\b\"} 7\nc"} 1"#));
    }

    #[test]
    fn an_uncovered_pod_is_listed_until_it_goes() {
        let metrics = Metrics::new();
        let pod = Pod { namespace: "a".into(), name: "b".into(), ..Pod::default() };
        metrics.note_uncovered(&pod, "kata", true);
        let line = r#"whoasked_uncovered_pod{namespace="a",pod="b",reason="kata"} 1"#;
        assert!(metrics.render().contains(line));
        metrics.note_uncovered(&pod, "kata", false);
        assert!(!metrics.render().contains("kata"));
        assert!(metrics.render().contains(r#"whoasked_sandboxes{state="uncovered"} 0"#));
    }
}
