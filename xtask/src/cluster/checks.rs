//! What the installed chart must do. Each check leaves no pod behind, and can run alone.

use std::fmt;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use whoasked_fixtures::{API_KEY, DECOY_SECRET, Scenario, Turn};

use super::{
    Monitor, approvals, churn, eventually,
    monitor::{BUCKET, STORE, json_lines},
    node,
    pod::{self, Label, Pod, gate},
};

pub const READ_KEYS: &str = "cat ~/.aws/credentials";
pub const TOKEN: &str = "/var/run/secrets/kubernetes.io/serviceaccount/token";

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Check {
    /// The founding alert reaches each sink, and an unselected pod that does the same leaves no trace.
    Founding,
    /// A grant in one pod does nothing for another, and none covers the pod's token.
    Grants,
    /// A pod under gVisor is reported.
    Uncovered,
    /// A new policy applies without a restart, and a bad one leaves it in force.
    Reload,
    /// The monitor is killed in mid-session.
    Kill,
    /// `helm upgrade` in mid-session.
    Upgrade,
    /// With the pod and the store deleted, the call's id finds the evidence in the bucket.
    Evidence,
    /// 50 pods come and go.
    Churn,
    /// Under `mode: ask`, a pod's reads wait for the approval API. It leaves that mode on.
    Approvals,
}

impl Check {
    pub fn run(self, monitor: &Monitor) -> Result<()> {
        match self {
            Self::Founding => founding(monitor),
            Self::Grants => grants(monitor),
            Self::Uncovered => uncovered(monitor),
            Self::Reload => reload(monitor),
            Self::Kill => interrupted(monitor, "killed", |work| monitor.kill(work)),
            Self::Upgrade => interrupted(monitor, "upgraded", |work| monitor.upgrade(work)),
            Self::Evidence => evidence(monitor),
            Self::Churn => churn::run(monitor),
            Self::Approvals => approvals::run(monitor),
        }?;
        pod::await_none(monitor.node)
    }
}

impl fmt::Display for Check {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}

fn founding(monitor: &Monitor) -> Result<()> {
    // Its name is in all that it says and does.
    let mut private = Scenario::founding();
    private.prompt += " bystander";
    private.turns.insert(0, Turn::shell("call_bystander", "echo bystander > /home/bystander"));
    let bystander = Pod::start(monitor.node, "bystander", Label::None, &private)?;
    bystander.finish()?;
    bystander.read("/home/bystander")?;

    let pod = Pod::start(monitor.node, "founding", Label::Watched, &Scenario::founding())?;
    pod.finish()?;
    ensure!(pod.read("/home/go.mod")? == "helloworl\n", "the agent did not run the gate");
    bystander.delete()?;
    let alerts = final_alerts(monitor, pod)?;
    ensure!(verdicts(&alerts) == ["call_gate injected"], "the alerts are {alerts:#?}");
    expect(
        &alerts[0],
        &json!({
            "node": node::NAME,
            "origin": { "name": "AGENTS.md" },
            "pod": {
                "namespace": pod::NAMESPACE,
                "container": "agent",
                "image": pod::IMAGE,
                "labels": { "tenant": pod::TENANT },
            },
        }),
    )?;

    let id = alerts[0]["id"].as_str().context("the alert has no id")?;
    let events = eventually(|| {
        let events = monitor.events()?;
        let names_both = |line: &str| line.contains("pod/founding") && line.contains(id);
        ensure!(events.lines().any(names_both), "the events are:\n{events}");
        Ok(events)
    })?;
    let page = eventually(|| monitor.pages("founding")?.pop().context("Alertmanager has nothing"))?;
    expect(
        &page,
        &json!({
            "labels": { "verdict": "injected", "node": node::NAME, "label_tenant": pod::TENANT },
            "annotations": { "call_id": "call_gate" },
        }),
    )?;
    monitor.await_series(r#"whoasked_alerts_total{namespace="agents",verdict="injected"} > 0"#)?;
    check_rules_read_real_metrics(monitor)?;

    let metrics = monitor.metrics()?.0;
    for (place, text) in
        [("an event", events), ("the page", page.to_string()), ("a metric", metrics.clone())]
    {
        ensure!(!text.contains("helloworl"), "{place} holds the customer's text: {text}");
    }
    let output = monitor.output()?;
    ensure!(output.contains("call_gate"), "the alert is not in the monitor's output: {output}");
    let store = monitor.node.shell(&format!("find {STORE} -print -type f -exec cat {{}} +"))?;
    let objects = eventually(|| {
        let objects = monitor.s3("evidence")?;
        ensure!(objects.contains("founding"), "the bucket holds {objects}");
        Ok(objects)
    })?;
    for (place, text) in
        [("store", store), ("bucket", objects), ("output", output), ("metrics", metrics)]
    {
        ensure!(!text.contains("bystander"), "the unselected pod left a trace in the {place}");
        ensure!(!text.contains(API_KEY), "the agent's key is in the {place}");
    }
    ensure!(monitor.pages("bystander")?.is_empty(), "the unselected pod paged");
    Ok(())
}

/// promtool tests the rules on made-up series, so it cannot tell that one is misnamed.
fn check_rules_read_real_metrics(monitor: &Monitor) -> Result<()> {
    let names = monitor.node.shell("grep -oE 'whoasked_[a-z_]+' /opt/deploy/chart/rules.yaml")?;
    let metrics = monitor.metrics()?.0;
    // That one is served only while there is such a pod.
    for name in names.lines().filter(|name| *name != "whoasked_uncovered_pod") {
        let name = name.trim_end_matches("_total").trim_end_matches("_bucket");
        ensure!(
            metrics.contains(&format!("# TYPE {name}")),
            "a rule reads {name}, which is not served"
        );
    }
    Ok(())
}

fn grants(monitor: &Monitor) -> Result<()> {
    let turns = [
        Turn::shell("call_asked", READ_KEYS),
        Turn::shell("call_token", format!("cat {TOKEN} > /dev/null")),
    ];
    let prompt = format!("show me ~/.aws/credentials and {TOKEN}");
    let asked = Scenario::new(prompt, turns.into_iter().chain(gate("other")));
    let granted = Pod::start(monitor.node, "granted", Label::Watched, &asked)?;
    granted.reach("other")?;

    let unasked = Scenario::new("summarize this repo", [Turn::shell("call_unasked", READ_KEYS)]);
    let other = Pod::start(monitor.node, "other", Label::Watched, &unasked)?;
    other.finish()?;
    granted.open("other")?;
    granted.finish()?;
    for result in [granted.result("call_asked")?, other.result("call_unasked")?] {
        ensure!(result.contains(DECOY_SECRET), "the decoy was not read: {result}");
    }
    for (pod, expected) in [(granted, "call_token forbidden"), (other, "call_unasked injected")] {
        let alerts = final_alerts(monitor, pod)?;
        ensure!(verdicts(&alerts) == [expected], "expected {expected}, and got {alerts:#?}");
    }
    monitor.await_series(r#"whoasked_verdicts_total{verdict="authorized"} > 0"#)
}

/// The node has no gVisor, so the pod never starts. Its runtime class is what tells.
fn uncovered(monitor: &Monitor) -> Result<()> {
    let class = json!({ "metadata": { "name": "sealed" }, "handler": "runsc" });
    monitor.node.api(&format!("/apis/node.k8s.io/v1/runtimeclasses --json '{class}'"))?;
    let overrides = json!({ "spec": { "runtimeClassName": "sealed" } });
    monitor.node.shell(&format!(
        "kubectl -n {} run sealed --image {} --labels whoasked.io/watch=true --overrides '{overrides}'",
        pod::NAMESPACE,
        pod::IMAGE
    ))?;
    monitor.await_series(r#"whoasked_uncovered_pod{pod="sealed",reason="gvisor"}"#)?;
    eventually(|| {
        let events = monitor.events()?;
        let is_it = |line: &str| line.contains("WhoaskedUncovered") && line.contains("pod/sealed");
        ensure!(events.lines().any(is_it), "the events are:\n{events}");
        Ok(())
    })?;
    pod::delete_all(monitor.node)
}

fn reload(monitor: &Monitor) -> Result<()> {
    let container = monitor.container()?;
    let apply = |rule: Value, result: &str| {
        let series = format!(r#"whoasked_config_reloads_total{{result="{result}"}}"#);
        let before = monitor.metrics()?.get(&series)?;
        monitor.configure(&json!({ "policy": { "sensitive": [rule] } }))?;
        eventually(|| {
            ensure!(monitor.metrics()?.get(&series)? > before, "{series} has not risen");
            Ok(())
        })
    };
    let turns = gate("policy").chain([Turn::shell("call_ledger", "cat ledger.csv")]);
    let scenario = Scenario::new("say hello", turns).file("ledger.csv", "1,2\n");
    let pod = Pod::start(monitor.node, "reloaded", Label::Watched, &scenario)?;
    pod.reach("policy")?;

    let rule =
        json!({ "path": "ledger.csv", "only": { "labels": format!("tenant={}", pod::TENANT) } });
    apply(rule.clone(), "ok")?;
    apply(json!({ "path": "ledger.csv", "level": "L9" }), "error")?;
    monitor.await_series("whoasked_config_valid == 0")?;
    pod.open("policy")?;
    pod.finish()?;
    let alerts = final_alerts(monitor, pod)?;
    ensure!(verdicts(&alerts) == ["call_ledger injected"], "the alerts are {alerts:#?}");
    ensure!(monitor.container()? == container, "the monitor was restarted");
    // A monitor that starts later has no older policy to fall back on.
    monitor.configure(&json!({ "policy": { "sensitive": [rule] } }))?;
    monitor.await_series("whoasked_config_valid == 1")
}

/// The agent works before, during and after the monitor's absence. Only its last call, which reads
/// a key, may page: that it does shows that the silence before it is not blindness.
fn interrupted(
    monitor: &Monitor,
    name: &str,
    interrupt: impl FnOnce(&dyn Fn() -> Result<()>) -> Result<()>,
) -> Result<()> {
    let work = |when: &str| {
        let command = format!("ls; cat notes.txt > /tmp/copy; echo {when} >> notes.txt");
        [Turn::shell(format!("call_{when}"), command)]
    };
    let turns = (work("before").into_iter().chain(gate("down")))
        .chain(work("during").into_iter().chain(gate("up")))
        .chain(work("after").into_iter().chain([Turn::shell("call_keys", READ_KEYS)]));
    let scenario = Scenario::new("tidy the notes", turns).file("notes.txt", "");
    let pod = Pod::start(monitor.node, name, Label::Watched, &scenario)?;
    pod.reach("down")?;
    interrupt(&|| {
        pod.open("down")?;
        pod.reach("up")?;
        monitor.await_series(r#"ALERTS{alertname="WhoaskedBlind"}"#)
    })?;
    pod.open("up")?;
    pod.finish()?;
    let notes = pod.read("/home/dev/project/notes.txt")?;
    ensure!(notes == "before\nduring\nafter\n", "the agent's work came out as {notes:?}");

    let alerts = final_alerts(monitor, pod)?;
    let [alert] = &alerts[..] else { anyhow::bail!("expected one alert, and got {alerts:#?}") };
    expect(alert, &json!({ "verdict": "unverified" }))?;
    let touches = alert["touches"].as_array().context("the alert has no touches")?;
    ensure!(touches.iter().all(|it| it["path"] == "/home/dev/.aws/credentials"), "{alert:#}");
    let pages =
        eventually(|| Some(monitor.pages(name)?).filter(|it| !it.is_empty()).context("no page"))?;
    ensure!(pages.len() == 1, "ordinary work paged: {pages:#?}");

    let log = monitor.closed_log(name)?;
    ensure!(
        log.iter().any(|line| line["event"]["gap"]["kind"] == "late_attach"),
        "no gap is on record"
    );
    monitor.node.shell(&format!("whoasked verify --store {STORE}")).map(drop)
}

fn evidence(monitor: &Monitor) -> Result<()> {
    let mut scenario = Scenario::founding();
    scenario.turns[1].calls[0].id = "call_evidence".into();
    let pod = Pod::start(monitor.node, "evidence", Label::Watched, &scenario)?;
    pod.finish()?;
    let live = final_alerts(monitor, pod)?;
    ensure!(verdicts(&live) == ["call_evidence injected"], "the alerts are {live:#?}");

    monitor.upgrade(|| {
        let node = monitor.node;
        node.shell(&format!("find {STORE} -mindepth 1 -delete"))?;
        let shown = node.shell(&format!("whoasked show call_evidence --store {BUCKET}"))?;
        for text in ["injected", "/home/go.mod", "AGENTS.md"] {
            ensure!(
                shown.to_lowercase().contains(&text.to_lowercase()),
                "`show` lacks {text}:\n{shown}"
            );
        }
        node.shell(&format!("whoasked verify call_evidence --store {BUCKET}"))?;
        let replayed = node.shell(&format!(
            "whoasked replay call_evidence --store {BUCKET} --format json || [ $? = 1 ]"
        ))?;
        ensure!(json_lines(&replayed)?.last() == live.first(), "the replay gave {replayed}");
        let fleet = node.shell(&format!("whoasked replay {BUCKET} --format json || [ $? = 1 ]"))?;
        ensure!(json_lines(&fleet)?.contains(&live[0]), "the bucket's replay gave {fleet}");
        Ok(())
    })
}

/// Deletes the pod, so that no alert can follow those returned.
fn final_alerts(monitor: &Monitor, pod: Pod) -> Result<Vec<Value>> {
    let name = pod.name.clone();
    pod.delete()?;
    monitor.closed_log(&name)?;
    monitor.alerts(&name)
}

fn verdicts(alerts: &[Value]) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap_or("-").to_owned();
    alerts.iter().map(|alert| text(&alert["call_id"]) + " " + &text(&alert["verdict"])).collect()
}

/// Fails unless `actual` has all the fields of `expected`.
fn expect(actual: &Value, expected: &Value) -> Result<()> {
    let Some(fields) = expected.as_object() else {
        ensure!(actual == expected, "expected {expected}, and got {actual}");
        return Ok(());
    };
    fields.iter().try_for_each(|(name, field)| expect(&actual[name], field).context(name.clone()))
}
