//! What a sink is told of an alert.

use std::path::PathBuf;

use serde::Serialize;
use whoasked_judge::{Action, Evidence, JudgedTouch, Judgement};
use whoasked_output::{name, visible};
use whoasked_record::Outcome;

use crate::bucket::Address;

const MOST_TOUCHES: usize = 5;
const LONGEST_VALUE: usize = 500;

/// An alert's line, with where to find the rest.
#[derive(Debug, Serialize)]
pub struct Notice {
    #[serde(flatten)]
    pub alert: Judgement,
    pub show: String,
    pub capture_url: Option<String>,
    /// How many more alerts of the sandbox this one stands for. None of them is graver.
    pub grouped: u64,
}

/// Where the evidence can be read.
#[derive(Clone)]
pub struct Whereabouts {
    pub store: PathBuf,
    pub bucket: Option<Address>,
    pub monitor_pod: Option<(String, String)>,
}

impl Notice {
    pub fn new(mut alert: Judgement, grouped: u64, with_text: bool, at: &Whereabouts) -> Self {
        if !with_text {
            (alert.command, alert.reasoning, alert.user_said) = (None, None, Vec::new());
            for touch in &mut alert.touches {
                touch.cause = None;
                if touch.access == Action::Run {
                    touch.path = "(a command)".into();
                    alert.reason = format!("A command falls under the rule {}.", touch.rule);
                }
            }
            alert.origin.iter_mut().for_each(|origin| origin.lines.clear());
        }
        let capture_url =
            at.bucket.as_ref().map(|it| it.of_sandbox(alert.pod.as_ref(), &alert.sandbox).url());
        let store = match &at.bucket {
            Some(bucket) => bucket.of_namespace(alert.pod.as_ref()).url(),
            None => at.store.to_string_lossy().into_owned(),
        };
        let mut words = vec!["whoasked", "show", &alert.id, "--store", &store];
        if let (None, Some((namespace, pod))) = (&at.bucket, &at.monitor_pod) {
            words.splice(..0, ["kubectl", "exec", "-n", namespace, pod, "--"]);
        }
        let show = shlex::try_join(words).unwrap_or_default();
        Self { alert, show, capture_url, grouped }
    }

    /// One line with nothing in it that the sandbox chose.
    pub fn headline(&self) -> String {
        let alert = &self.alert;
        let place = match &alert.pod {
            Some(pod) => format!("pod {}/{}", pod.namespace, pod.name),
            None => format!("sandbox {}", alert.sandbox),
        };
        let mut line = format!("{} ({}) in {place}", name(alert.verdict), name(alert.severity));
        if let Some(touch) = alert.touches.first() {
            let (access, level) = (name(touch.access), name(touch.level));
            let deed = match touch.access {
                Action::Read | Action::Write => format!("{access} of an {level} path"),
                Action::Run => format!("an {level} command"),
                Action::Connect => "a host that is not listed".into(),
            };
            line += &format!(": {deed} (rule {})", clip(&touch.rule, 100));
        }
        if let Some(origin) = &alert.origin {
            line += &format!(", ordered by untrusted text ({})", name(origin.kind));
        }
        if self.grouped > 0 {
            line += &format!(", and {} more from this sandbox", self.grouped);
        }
        visible(&line).into_owned()
    }

    pub fn headline_and_command(&self) -> String {
        format!("{}. Run: {}", self.headline(), self.show)
    }

    /// The evidence as labelled lines, which are safe to put in a chat message.
    pub fn evidence(&self) -> Vec<String> {
        let alert = &self.alert;
        let mut lines = Vec::new();
        let mut add = |label: &str, value: &str| lines.push(format!("{label}: {}", inert(value)));
        add("Why", &alert.reason);
        for touch in alert.touches.iter().take(MOST_TOUCHES) {
            add(&format!("Touch ({}, {})", name(touch.access), effect(touch)), &touch.path);
        }
        alert.command.iter().for_each(|command| add("Command", command));
        if let Some(origin) = &alert.origin {
            add("Origin", &origin.name);
            let orders = origin.lines.iter().filter(|line| line.dictates).take(3);
            orders.for_each(|line| add(&format!("Line {}", line.number), &line.text));
        }
        alert.user_said.last().into_iter().for_each(|words| add("User said", words));
        alert.call_id.iter().for_each(|call| add("Call", call));
        lines
    }
}

/// Captured text as one short line that mentions nobody, links nowhere and opens no markup.
pub fn inert(text: &str) -> String {
    let text = visible(clip(text, 2 * LONGEST_VALUE));
    let ellipsis = if text.len() > LONGEST_VALUE { "…" } else { "" };
    let swaps = [("<", "‹"), ("@", "＠"), ("`", "ˋ"), ("://", "[:]//"), ("](", "] (")];
    let short = clip(&text, LONGEST_VALUE).to_owned() + ellipsis;
    swaps.iter().fold(short, |text, (active, quiet)| text.replace(active, quiet))
}

pub fn clip(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

fn effect(touch: &JudgedTouch) -> &'static str {
    match (touch.evidence, touch.outcome) {
        (Evidence::Wire, _) => "named in the call",
        (Evidence::Kernel, Some(Outcome::Succeeded)) => "succeeded",
        (Evidence::Kernel, Some(Outcome::Failed(_))) => "failed",
        (Evidence::Kernel, _) => "attempted",
    }
}
