//! Alerts for Alertmanager's API v2. Labels route and silence, so none holds captured text.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use url::Url;
use whoasked_output::name;

use crate::notice::{Notice, inert};

const PATH: &str = "/api/v2/alerts";
/// An alert is an event and never recovers, so it fires for a fixed time.
const FIRES_FOR: SignedDuration = SignedDuration::from_hours(1);

pub fn endpoint(mut base: Url) -> Url {
    let path = base.path().trim_end_matches('/').trim_end_matches(PATH).to_owned();
    base.set_path(&(path + PATH));
    base
}

pub fn body(notice: &Notice) -> String {
    let (alert, now) = (&notice.alert, Timestamp::now());
    let pod = alert.pod.clone().unwrap_or_default();
    let labels = [
        ("alertname", "WhoaskedAlert".into()),
        ("alert_id", alert.id.clone()),
        ("verdict", name(alert.verdict)),
        ("severity", name(alert.severity)),
        ("node", alert.node.clone().unwrap_or_default()),
        ("namespace", pod.namespace),
        ("pod", pod.name),
        ("container", pod.container),
    ];
    let mut labels = filled(labels);
    for (key, value) in pod.labels.into_iter().filter(|(_, value)| !value.is_empty()) {
        let key = key.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        labels.insert(format!("label_{key}"), value);
    }
    let annotations = filled([
        ("summary", notice.headline()),
        ("description", notice.evidence().join("\n")),
        ("call_id", alert.call_id.as_deref().map(inert).unwrap_or_default()),
        ("image", pod.image),
        ("show", notice.show.clone()),
        ("capture_url", notice.capture_url.clone().unwrap_or_default()),
    ]);
    super::line(&json!([{
        "labels": labels,
        "annotations": annotations,
        "startsAt": alert.time.0.min(now),
        "endsAt": now + FIRES_FOR,
    }]))
}

fn filled<const N: usize>(pairs: [(&str, String); N]) -> BTreeMap<String, String> {
    let pairs = pairs.into_iter().filter(|(_, value)| !value.is_empty());
    pairs.map(|(key, value)| (key.to_owned(), value)).collect()
}
