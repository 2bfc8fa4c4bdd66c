//! The installed chart, as its operator sees it.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{
    Node, eventually,
    node::{ADDRESS, S3_KEYS},
    pod,
};

pub const BUCKET: &str = "s3://evidence/test";
pub const STORE: &str = "/var/lib/whoasked";
const HELM: &str = "helm upgrade --install whoasked /opt/deploy/chart --namespace whoasked \
                    --values /opt/cluster/values.yaml";
/// While this file exists, `config/network.sh` keeps a new pod of the monitor from starting.
const HOLD: &str = "/srv/hold-monitor";

pub struct Monitor<'a> {
    pub node: &'a Node,
}

/// One run of the monitor's container.
struct Instance {
    container: String,
    address: String,
}

impl<'a> Monitor<'a> {
    pub fn install(node: &'a Node) -> Result<Self> {
        let keys = S3_KEYS.map(|(name, value)| format!("--from-literal={name}={value}")).join(" ");
        node.shell(&format!(
            "kubectl create -f /opt/deploy/namespace.yaml
             kubectl create namespace {}
             kubectl -n whoasked create secret generic bucket {keys}
             kubectl apply --dry-run=server -f /opt/deploy/whoasked.yaml",
            pod::NAMESPACE
        ))?;
        let monitor = Self { node };
        eventually(|| monitor.s3("evidence --request PUT"))?;
        node.shell(HELM)?;
        monitor.await_successor("")?;
        Ok(monitor)
    }

    /// Replaces the monitor's pod, and does `meanwhile` between the old one and the new.
    pub fn upgrade(&self, meanwhile: impl FnOnce() -> Result<()>) -> Result<()> {
        let old = self.instance()?.container;
        self.node.shell(&format!("touch {HOLD}; {HELM} --set podAnnotations.replaces=c{old}"))?;
        self.await_exit(&old)?;
        meanwhile()?;
        self.node.shell(&format!("rm {HOLD}"))?;
        self.await_successor(&old)
    }

    /// Sends the monitor SIGKILL, and does `meanwhile` before the kubelet can restart it.
    pub fn kill(&self, meanwhile: impl FnOnce() -> Result<()>) -> Result<()> {
        let old = self.instance()?.container;
        self.node.as_init("kill -STOP $kubelet")?;
        self.node.shell(&format!("ctr -n k8s.io tasks kill --signal KILL {old}"))?;
        self.await_exit(&old)?;
        meanwhile()?;
        self.node.as_init("kill -CONT $kubelet")?;
        self.await_successor(&old)
    }

    /// Gives the release these values besides the test's own.
    pub fn configure(&self, values: &Value) -> Result<()> {
        self.node.room.write("/srv/values.json", values.to_string())?;
        // A change to a pod makes the kubelet refresh its ConfigMap now, and not within a minute.
        let refresh = "kubectl -n whoasked annotate pods --all --overwrite refresh=$RANDOM";
        self.node
            .shell(&format!("{HELM} --reuse-values --values /srv/values.json; {refresh}"))
            .map(drop)
    }

    /// Like [`Self::configure`], for values that replace the monitor's pod. Returns the new one's IP.
    pub fn replace(&self, values: &Value) -> Result<String> {
        let old = self.container()?;
        self.node.room.write("/srv/values.json", values.to_string())?;
        self.node.shell(&format!("{HELM} --reuse-values --values /srv/values.json"))?;
        self.await_successor(&old)?;
        Ok(self.instance()?.address.split(':').take(1).collect())
    }

    pub fn container(&self) -> Result<String> {
        Ok(self.instance()?.container)
    }

    /// The latest line of each of a pod's alerts in the node's store.
    pub fn alerts(&self, pod: &str) -> Result<Vec<Value>> {
        let mut alerts = json_lines(&self.node.shell(&format!("cat {STORE}/alerts.jsonl"))?)?;
        alerts.retain(|alert| alert["pod"]["name"] == pod);
        alerts.reverse();
        let mut seen = std::collections::HashSet::new();
        alerts.retain(|alert| seen.insert(alert["id"].to_string()));
        Ok(alerts)
    }

    /// Waits until a pod that was deleted has been judged to its end, and returns its log.
    pub fn closed_log(&self, pod: &str) -> Result<Vec<Value>> {
        eventually(|| {
            let logs = format!("cat {STORE}/sandboxes/{}_{pod}_*/log-*", pod::NAMESPACE);
            let log = json_lines(&self.node.shell(&logs)?)?;
            ensure!(
                log.iter().any(|line| line["event"] == "end"),
                "the log of {pod} has not ended"
            );
            Ok(log)
        })
    }

    /// What Alertmanager holds about a pod.
    pub fn pages(&self, pod: &str) -> Result<Vec<Value>> {
        let url = format!("http://{ADDRESS}:9093/api/v2/alerts?filter=pod=%22{pod}%22");
        Ok(serde_json::from_str(&self.node.curl(&url)?)?)
    }

    pub fn events(&self) -> Result<String> {
        self.node.shell(&format!(
            "kubectl get events -n {} --field-selector type=Warning",
            pod::NAMESPACE
        ))
    }

    pub fn output(&self) -> Result<String> {
        self.node.shell("kubectl -n whoasked logs daemonset/whoasked")
    }

    pub fn metrics(&self) -> Result<Metrics> {
        self.node.curl(&format!("http://{}/metrics", self.instance()?.address)).map(Metrics)
    }

    /// Waits until a Prometheus query has a result.
    pub fn await_series(&self, query: &str) -> Result<()> {
        eventually(|| {
            let ask =
                format!("http://{ADDRESS}:9090/api/v1/query --data-urlencode 'query={query}'");
            let answer: Value = serde_json::from_str(&self.node.curl(&ask)?)?;
            ensure!(answer["data"]["result"][0].is_object(), "Prometheus has no {query}");
            Ok(())
        })
    }

    pub fn s3(&self, path_and_options: &str) -> Result<String> {
        self.node.curl(&format!(
            "--aws-sigv4 aws:amz:us-east-1:s3 --user $AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY \
             --header x-amz-content-sha256:UNSIGNED-PAYLOAD $AWS_ENDPOINT_URL/{path_and_options}"
        ))
    }

    fn instance(&self) -> Result<Instance> {
        let pods = self.node.object("/api/v1/namespaces/whoasked/pods")?;
        let status = &pods["items"][0]["status"];
        let container = &status["containerStatuses"][0];
        ensure!(container["ready"] == true, "the monitor is not ready: {container}");
        let id = container["containerID"].as_str().and_then(|id| id.strip_prefix("containerd://"));
        Ok(Instance {
            container: id.context("the monitor has no container")?.to_owned(),
            address: format!("{}:9477", status["podIP"].as_str().context("it has no address")?),
        })
    }

    fn await_exit(&self, container: &str) -> Result<()> {
        eventually(|| {
            let tasks = self.node.shell("ctr -n k8s.io tasks list --quiet")?;
            ensure!(!tasks.contains(container), "the monitor still runs");
            Ok(())
        })
    }

    fn await_successor(&self, old: &str) -> Result<()> {
        let new = eventually(|| {
            let instance = self.instance()?;
            ensure!(instance.container != old, "the monitor has not been replaced");
            Ok(instance)
        })?;
        self.node.room.write("/srv/monitor.json", json!([{ "targets": [new.address] }]).to_string())
    }
}

/// The text of `/metrics`.
pub struct Metrics(pub String);

impl Metrics {
    pub fn get(&self, series: &str) -> Result<f64> {
        let value = self.0.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        Ok(value.with_context(|| format!("there is no {series}"))?.parse()?)
    }
}

pub fn json_lines(text: &str) -> Result<Vec<Value>> {
    Ok(text.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
}
