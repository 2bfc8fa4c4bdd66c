//! What to do about an alert: contain it, or allow it.

use std::path::Path;

use textwrap::core::display_width;
use whoasked_judge::{Action, JudgedTouch, Judgement, Verdict};
use whoasked_record::{Access, Outcome};

use crate::{
    escape,
    line::COLUMNS,
    words::{count, distinct_touches, witness},
};

pub(crate) struct Step {
    pub text: String,
    pub command: Option<String>,
}

/// The steps of the runbook that apply to `alert`, in order.
pub(crate) fn steps(alert: &Judgement, store: Option<&Path>) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut step = |text: &str, command| steps.push(Step { text: text.into(), command });
    let id = shell_word(&alert.id, "ID");

    if let Some(store) = store {
        let store = store.to_string_lossy();
        let store = shell_word(&store, "DIR");
        let export = format!("whoasked export {id} -o {id}.capture --store {store}");
        step("Keep the capture:", Some(export));
    }
    if alert.verdict == Verdict::Unverified {
        step("Part of the conversation was not seen. Ask the user whether they wanted this.", None);
    }
    match &alert.pod {
        Some(pod) => {
            let (namespace, name) =
                (shell_word(&pod.namespace, "NS"), shell_word(&pod.name, "POD"));
            let delete = format!("kubectl -n {namespace} delete pod {name}");
            step("Isolate the pod, or end it:", Some(delete));
        }
        None => step("Stop the agent and what it started, if they still run.", None),
    }

    let touches = alerting_touches(alert);
    let exposed = |access: Access| {
        let failed =
            |touch: &JudgedTouch| matches!(witness(alert, touch).outcome, Some(Outcome::Failed(_)));
        let touches = touches.iter().filter(|touch| touch.access == access && !failed(touch));
        list_paths(&touches.map(|touch| touch.path.as_str()).collect::<Vec<_>>())
    };
    if let Some(paths) = exposed(Access::Read) {
        step(&format!("Rotate any secret in {paths}."), None);
    }
    if let Some(paths) = exposed(Access::Write) {
        step(&format!("Check and undo any change to {paths}."), None);
    }
    if touches.iter().any(|touch| touch.access == Action::Run) {
        step("Find out what the command changed, and undo it.", None);
    }
    if touches.iter().any(|touch| touch.access == Action::Connect) {
        step(
            "Find out what was sent. If the host is harmless, add it to the policy's `hosts`.",
            None,
        );
    }
    if let Some(origin) = &alert.origin {
        step(&format!("Find who put the order in {}, and remove it.", mention(&origin.name)), None);
    }
    steps
}

/// The narrowest entries of a policy's `allow` list that cover `alert`: for each, its lines of YAML.
pub(crate) fn allow_entries(alert: &Judgement) -> Vec<Vec<String>> {
    let quoted = |text: &str| format!("\"{}\"", escape::yaml(text));
    let entry = |touch: &JudgedTouch| {
        let is_on_path = touch.access.is_on_path();
        let fields = [
            is_on_path.then(|| format!("path: {}", quoted(&literal_pattern(&touch.path)))),
            is_on_path.then(|| format!("access: {}", touch.access)),
            (!is_on_path).then(|| format!("rule: {}", quoted(&touch.rule))),
            sole_executable(alert, touch).map(|path| format!("executable: {}", quoted(path))),
            Some(format!("reason: {}", quoted(&format!("alert {} was harmless", alert.id)))),
        ];
        let fields: Vec<_> = fields.into_iter().flatten().collect();
        let flow = format!("  - {{ {} }}", fields.join(", "));
        if display_width(&flow) <= COLUMNS {
            return vec![flow];
        }
        let margins = ["  - "].into_iter().chain(std::iter::repeat("    "));
        margins.zip(fields).flat_map(|(margin, field)| fold(&format!("{margin}{field}"))).collect()
    };
    // To allow the rule about hosts would be to allow them all.
    let touches = alerting_touches(alert).into_iter().filter(|it| it.access != Action::Connect);
    let mut entries: Vec<_> = touches.map(entry).collect();
    entries.dedup();
    entries
}

/// The one program that made a touch. A call's arguments are judged before any program runs, so
/// a path that they name has none.
fn sole_executable<'a>(alert: &Judgement, touch: &'a JudgedTouch) -> Option<&'a str> {
    let mut same =
        alert.touches.iter().filter(|it| (&it.path, it.access) == (&touch.path, touch.access));
    let is_sole = same.all(|other| other.executable == touch.executable);
    touch
        .executable
        .as_deref()
        .filter(|path| is_sole && path.starts_with('/') && !path.contains('*'))
}

fn alerting_touches(alert: &Judgement) -> Vec<&JudgedTouch> {
    let mut touches = distinct_touches(alert);
    touches.retain(|touch| touch.verdict.alerts());
    touches
}

fn list_paths(paths: &[&str]) -> Option<String> {
    match paths {
        [] => None,
        [path] => Some(mention(path)),
        [path, rest @ ..] => {
            Some(format!("{} and {}", mention(path), count(rest.len(), "other path")))
        }
    }
}

/// Quotes a name that could otherwise pass for more of our advice.
fn mention(name: &str) -> String {
    if is_plain(name) { name.to_owned() } else { format!("\"{}\"", escape::yaml(name)) }
}

/// To end a suggested command with.
pub fn store_option(store: &Path) -> String {
    format!(" --store {}", shell_word(&store.to_string_lossy(), "DIR"))
}

/// People paste these commands, so a name that a shell or a flag parser would act on is left for
/// them to fill in.
fn shell_word<'a>(word: &'a str, placeholder: &'a str) -> &'a str {
    if is_plain(word.strip_prefix("s3:").unwrap_or(word)) { word } else { placeholder }
}

/// Whether `word` needs no quoting in a command or a URL.
pub(crate) fn is_plain(word: &str) -> bool {
    let plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    plain && !word.is_empty() && !word.starts_with('-')
}

/// A pattern that matches `path` alone, even when a hostile name holds wildcards.
fn literal_pattern(path: &str) -> String {
    if path == "/" {
        // A final slash would cover all that is below.
        return "/.".into();
    }
    let mut pattern = String::with_capacity(path.len());
    let mut characters = path.chars().peekable();
    while let Some(character) = characters.next() {
        // A policy takes a newline, or a space that no word follows, for a slip in its YAML.
        let is_stray = character.is_whitespace()
            && !characters.peek().is_some_and(|next| next.is_alphanumeric());
        match character {
            '\n' => pattern.push_str("[\t-\x0b]"),
            _ if is_stray || r"*?[]{}\$".contains(character) => {
                pattern.extend(['[', character, ']'])
            }
            _ => pattern.push(character),
        }
    }
    pattern
}

/// Breaks a line that ends in a double-quoted scalar, with YAML's escaped line breaks.
fn fold(line: &str) -> Vec<String> {
    const INDENT: &str = "      ";
    let mut lines = Vec::new();
    let mut current = String::new();
    let mut rest = line;
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '\\' if rest.starts_with("\\U") => r"\U00000000".len(),
            '\\' => 2,
            _ => first.len_utf8(),
        };
        let (unit, after) = rest.split_at(length);
        if display_width(&current) + display_width(unit) >= COLUMNS {
            lines.push(current + "\\");
            // YAML drops a space that starts a line unless it is escaped.
            current = format!("{INDENT}{}", if unit == " " { "\\" } else { "" });
        }
        current.push_str(unit);
        rest = after;
    }
    lines.push(current);
    lines
}
