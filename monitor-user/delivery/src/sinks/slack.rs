//! A message for Slack's incoming webhooks, and for services that take their form.

use serde_json::{Value, json};

use crate::notice::{Notice, clip, inert};

/// Slack refuses a section of more than 3,000 characters.
const LONGEST_SECTION: usize = 3000;

/// `text` is read as markup and shown in notifications, so captured text is only in plain blocks.
pub fn body(notice: &Notice) -> String {
    let mut lines = vec![notice.headline()];
    lines.extend(notice.evidence());
    if let Some(pod) = &notice.alert.pod {
        let node = notice.alert.node.as_deref().unwrap_or_default();
        let labels: String = pod.labels.iter().map(|(k, value)| format!(", {k}={value}")).collect();
        let place = format!("node {node}, container {}, image {}", pod.container, pod.image);
        lines.push(format!("Where: {}", inert(&(place + &labels))));
    }
    lines.extend(notice.capture_url.iter().map(|url| format!("Capture: {url}")));
    lines.push(notice.show.clone());
    super::line(&json!({
        "text": escape(&notice.headline_and_command()),
        "blocks": lines.iter().map(|line| section(line)).collect::<Vec<_>>(),
        "mrkdwn": false,
        "unfurl_links": false,
        "unfurl_media": false,
    }))
}

fn section(text: &str) -> Value {
    let text = escape(text);
    let text =
        json!({ "type": "plain_text", "text": clip(&text, LONGEST_SECTION), "emoji": false });
    json!({ "type": "section", "text": text })
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
