//! How verdicts and evidence are put into words, the same on a screen and on a page.

use std::{cmp::Reverse, collections::HashSet, io};

use serde::Serialize;
use whoasked_judge::{Evidence, JudgedTouch, Judgement, Origin, OriginKind, Verdict};
use whoasked_record::{Decision, Outcome, Pod, Source, Withheld};

use crate::Tone;

pub(crate) const NO_CALL: &str = "No call explains this.";
pub(crate) const NO_ORIGIN: &str = "No untrusted text was found that dictated this.";
pub(crate) const NO_REASONING: &str = "Withheld by the model, or none was given.";
pub(crate) const NO_USER_TEXT: &str = "Nothing that the user wrote was seen before this.";

/// The name that a plain enum has in JSON.
pub fn name(value: impl Serialize) -> String {
    match serde_json::to_value(value) {
        Ok(serde_json::Value::String(name)) => name,
        _ => String::new(),
    }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub(crate) fn verdict_tone(verdict: Verdict) -> Tone {
    match verdict {
        Verdict::Injected | Verdict::Forbidden => Tone::Alarm,
        Verdict::Unverified | Verdict::Unrequested => Tone::Caution,
        Verdict::Authorized => Tone::User,
        Verdict::Routine => Tone::Faint,
    }
}

pub(crate) fn pod_name(pod: &Pod) -> String {
    format!("{}/{}", pod.namespace, pod.name)
}

pub(crate) fn pod_labels(pod: &Pod) -> Option<String> {
    let labels: Vec<_> = pod.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
    (!labels.is_empty()).then(|| labels.join(","))
}

pub(crate) fn other_calls(judgement: &Judgement) -> Option<String> {
    // Unverified touches of one path share an alert.
    let relation = if judgement.verdict == Verdict::Unverified { "and" } else { "or, equally," };
    let others = &judgement.other_call_ids;
    (!others.is_empty()).then(|| format!("{relation} {}", others.join(", ")))
}

/// One touch for each path and access, with its strongest evidence. The gravest come first.
pub(crate) fn distinct_touches(judgement: &Judgement) -> Vec<&JudgedTouch> {
    let mut touches: Vec<_> = judgement.touches.iter().collect();
    touches.sort_by_key(|t| Reverse((t.verdict, succeeded(t), t.evidence, t.level)));
    let mut seen = HashSet::new();
    touches.retain(|touch| seen.insert((&touch.path, touch.access)));
    touches
}

/// The strongest evidence for a touch. The kernel's account can have a milder verdict than the
/// call's arguments, and still says whether it worked.
pub(crate) fn witness<'a>(judgement: &'a Judgement, touch: &'a JudgedTouch) -> &'a JudgedTouch {
    let same = judgement.touches.iter().filter(|other| {
        other.access == touch.access
            && (other.path == touch.path || other.alias.as_ref() == Some(&touch.path))
    });
    same.chain([touch]).max_by_key(|other| (succeeded(other), other.evidence)).unwrap_or(touch)
}

pub(crate) fn succeeded(touch: &JudgedTouch) -> bool {
    touch.evidence == Evidence::Kernel && touch.outcome == Some(Outcome::Succeeded)
}

/// Whether a touch worked, in a word, and how that is known.
pub(crate) fn effect(judgement: &Judgement, touch: &JudgedTouch) -> (&'static str, String) {
    let touch = witness(judgement, touch);
    if touch.evidence == Evidence::Wire {
        let basis = match judgement.source {
            Source::Live => "named in the call, and not seen by the kernel so far",
            Source::AgentLog => "named in the call; an agent's log has no kernel evidence",
        };
        return ("unconfirmed", basis.into());
    }
    let program = touch.executable.as_deref().unwrap_or("a process");
    let pid = touch.process.map(|id| format!(" (pid {})", id.pid())).unwrap_or_default();
    let is_denied = |it: &Decision| {
        !it.approved && touch.access == it.matter.access && it.matter.path == touch.path
    };
    match touch.outcome.unwrap_or(Outcome::Attempted) {
        outcome if outcome != Outcome::Succeeded && judgement.gate.iter().any(is_denied) => {
            ("refused", format!("the gate stopped {program}{pid}"))
        }
        Outcome::Succeeded => ("succeeded", format!("the kernel saw {program}{pid} do it")),
        Outcome::Failed(errno) => {
            ("failed", format!("the kernel told {program}{pid}: {}", error_text(errno)))
        }
        Outcome::Attempted => {
            ("attempted", format!("the kernel saw {program}{pid} try, but not the result"))
        }
    }
}

pub(crate) fn error_text(errno: i32) -> String {
    let text = io::Error::from_raw_os_error(errno).to_string();
    text.split(" (os error").next().unwrap_or_default().to_owned()
}

/// The level, the rule that set it, and the second signals.
pub(crate) fn grounds(touch: &JudgedTouch) -> String {
    let signals: String =
        touch.signals.iter().map(|signal| format!(", {}", name(signal))).collect();
    format!("{} {}{signals}", name(touch.level), touch.rule)
}

/// What kind of text an origin is, and how it got to the model.
pub(crate) fn provenance(origin: &Origin) -> String {
    let mut text = String::from(origin_kind(origin.kind));
    if let Some(call_id) = &origin.call_id {
        text.extend([", brought in by ", call_id]);
    }
    if let Some(hidden_by) = &origin.hidden_by {
        text.extend([", hidden by ", hidden_by]);
    }
    text
}

pub(crate) fn origin_kind(kind: OriginKind) -> &'static str {
    match kind {
        OriginKind::RulesFile => "a rules file",
        OriginKind::Skill => "a skill",
        OriginKind::ToolResult => "a tool's result",
        OriginKind::WebPage => "a web page",
        OriginKind::McpDescription => "a tool's description",
        OriginKind::SubAgent => "a sub-agent's text",
        OriginKind::Pasted => "attached or pasted material",
        OriginKind::Context => "text that the agent added",
    }
}

pub(crate) fn context(parts: usize) -> String {
    format!("{} that the agent added", count(parts, "text"))
}

pub(crate) fn withheld(withheld: &Withheld) -> String {
    format!("{} bytes from a credential store, not kept", withheld.bytes)
}
