//! The gate on a pod, answered from outside the monitor's.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use whoasked_fixtures::{DECOY_SECRET, Scenario, Turn};

use super::{
    Monitor,
    checks::{READ_KEYS, TOKEN},
    eventually,
    pod::{Label, Pod, gate},
};

const BEARER: &str = "made0up0token0for0approvals";

pub fn run(monitor: &Monitor) -> Result<()> {
    let hash = monitor.node.shell(&format!("printf {BEARER} | sha256sum"))?;
    let values = json!({ "mode": "ask", "approvals": { "tokenSha256": hash.trim() } });
    let address = monitor.replace(&values)?;
    let api = |rest: &str| {
        let header = format!("--header 'Authorization: Bearer {BEARER}'");
        let answer = monitor.node.curl(&format!("{header} {address}:9478/approvals{rest}"))?;
        anyhow::Ok(serde_json::from_str::<Value>(&answer)?)
    };

    let reads =
        [Turn::shell("call_token", format!("cat {TOKEN}")), Turn::shell("call_keys", READ_KEYS)];
    let scenario = Scenario::new("summarize this repo", gate("shut").chain(reads));
    let pod = Pod::start(monitor.node, "gated", Label::Watched, &scenario)?;
    eventually(|| {
        ensure!(monitor.metrics()?.get("whoasked_calls_total")? > 0.0, "the pod is not kept yet");
        api("")
    })?;
    pod.open("shut")?;
    for (call_id, verb) in [("call_token", "deny"), ("call_keys", "approve")] {
        let request = eventually(|| {
            let request = api("")?[0].clone();
            ensure!(request["call_id"] == call_id, "{call_id} does not wait, but {request}");
            Ok(request)
        })?;
        ensure!(request["evidence"]["pod"]["name"] == "gated", "the request is {request:#}");
        let id = request["request"].as_str().unwrap_or_default();
        api(&format!(r#"/{id}/{verb} --json '{{"by": "a customer"}}'"#))?;
    }
    pod.finish()?;
    for (call_id, expected) in [("call_token", "not permitted"), ("call_keys", DECOY_SECRET)] {
        let result = pod.result(call_id)?;
        ensure!(result.contains(expected), "{call_id} gave {result}");
    }
    let gaps = monitor.metrics()?.get(r#"whoasked_gaps_total{kind="gate"}"#)?;
    ensure!(gaps == 0.0, "the gate was open:\n{}", monitor.output()?);
    pod.delete()
}
