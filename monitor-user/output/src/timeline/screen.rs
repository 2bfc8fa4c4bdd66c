//! A timeline on a terminal.

use std::io;

use whoasked_judge::{Judgement, Verdict};

use super::{Activity, Call, Entry, Part, Strand, Timeline};
use crate::{
    Line, Terminal,
    Tone::{self, Alarm, Caution, Faint, Plain, Strong, User},
    alert::place,
    fit::{Rank, Section},
    line::COLUMNS,
    words::{self, name},
};

const LABEL_WIDTH: usize = "00:00:00.000 reasoning ".len();
const UNTRUSTED_ROWS: usize = 3;
const MODEL_ROWS: usize = 6;
const KERNEL_EVENTS: usize = 12;

impl Timeline {
    /// Prints all that the user said and every sensitive touch. Unless `full`, other text is cut
    /// to a few rows.
    pub fn print(&self, terminal: &mut Terminal, title: Line, full: bool) -> io::Result<()> {
        let session = self.session.as_ref();
        let (id, agent) = (session.map(|it| &it.thread.session), self.agent());
        let sandbox = &self.sandbox;
        let mut lines = vec![title.clip(COLUMNS)];
        let (pod, node) = (sandbox.pod.as_ref(), sandbox.node.as_ref());
        let place = place(&sandbox.id, sandbox.source, pod, node, id, agent);
        lines.extend(place.into_lines(usize::MAX));

        let mut day = String::new();
        for entry in &self.entries {
            let today = entry.time.0.strftime("%F").to_string();
            if today != day {
                lines.extend([Line::default(), Line::new(Faint, format!("{today} UTC"))]);
                day = today;
            }
            Rows { entry, full, lines: &mut lines }.entry();
            if lines.len() > 256 {
                terminal.print(&std::mem::take(&mut lines))?;
            }
            if terminal.is_closed() {
                break;
            }
        }
        terminal.print(&lines)
    }
}

/// Adds one entry's rows to `lines`.
struct Rows<'a> {
    entry: &'a Entry,
    full: bool,
    lines: &'a mut Vec<Line>,
}

impl Rows<'_> {
    fn entry(&mut self) {
        let entry = self.entry;
        match &entry.strand {
            Strand::User { text } => self.quote(User, "USER", None, text, usize::MAX),
            Strand::Untrusted { kind, name, text } => {
                let kind = format!("  {}", words::origin_kind(*kind));
                let title = Line::new(Plain, name).and(Faint, kind);
                self.quote(Faint, "untrusted", Some(title), text, UNTRUSTED_ROWS);
            }
            Strand::Context { parts } if self.full => {
                for Part { name, text } in parts {
                    self.quote(Faint, "context", Some(Line::new(Plain, name)), text, usize::MAX);
                }
            }
            Strand::Context { parts } => {
                self.say(Faint, "context", Line::new(Faint, words::context(parts.len())))
            }
            Strand::Reasoning { text: Some(text) } => {
                self.quote(Plain, "reasoning", None, text, MODEL_ROWS);
            }
            Strand::Reasoning { text: None } => {
                self.say(Plain, "reasoning", Line::new(Faint, "withheld"));
            }
            Strand::Call(call) => self.call(call),
            Strand::Result { call_id, text, withheld } => {
                let note = withheld.as_ref().map(words::withheld).unwrap_or_default();
                let title = Line::new(Faint, call_id).and(Caution, format!("  {note}"));
                self.quote(Faint, "result", Some(title), text, UNTRUSTED_ROWS);
            }
            Strand::Answer { text } => self.quote(Plain, "answer", None, text, MODEL_ROWS),
            Strand::Kernel(activity) => {
                self.say(Faint, "kernel", Line::new(Faint, "not tied to a call"));
                self.activity(activity, UNTRUSTED_ROWS);
            }
            Strand::Judgement(judgement) => {
                self.say(Strong, "verdict", standing(judgement));
                self.touches(judgement);
            }
            Strand::Gap { kind, detail } => {
                self.say(
                    Alarm,
                    "GAP",
                    Line::new(Caution, format!("{}: {detail}", name(kind).replace('_', " "))),
                );
            }
            Strand::Gate { text, .. } => self.say(Caution, "gate", Line::new(Caution, text)),
            Strand::Note { text } => self.say(Caution, "note", Line::new(Caution, text)),
        }
    }

    fn call(&mut self, call: &Call) {
        let mut title = Line::new(Strong, &call.call_id).and(Faint, format!("  {}  ", call.tool));
        if let Some(judgement) = &call.judgement {
            title = title.then(standing(judgement));
        }
        let mut section = self.section(Strong, "call", Some(title));
        section.quote_lines(Plain, &call.readable_input(), &[]);
        self.finish(section, MODEL_ROWS);
        self.activity(&call.kernel, KERNEL_EVENTS);
        if let Some(judgement) = &call.judgement {
            self.touches(judgement);
        }
    }

    fn touches(&mut self, judgement: &Judgement) {
        for touch in words::distinct_touches(judgement) {
            let (effect, _) = words::effect(judgement, touch);
            let line = Line::new(words::verdict_tone(touch.verdict), name(touch.verdict))
                .and(Plain, format!(": {} {} ({effect})", touch.access, touch.path));
            self.detail("touch", line, true);
        }
    }

    fn activity(&mut self, activity: &Activity, limit: usize) {
        let limit = if self.full { usize::MAX } else { limit };
        for event in activity.notable(limit) {
            let tone = event.verdict.map_or(Plain, words::verdict_tone);
            let failure = event.action.failure().map(|text| format!("  {text}"));
            let object =
                if self.full { event.action.object() } else { event.action.short_object() };
            let line = Line::new(Faint, format!("{:<7} ", event.pid))
                .and(tone, format!("{:7} {object}", event.action.verb()))
                .and(Caution, failure.unwrap_or_default())
                .and(tone, event.verdict.map(|it| format!("  {}", name(it))).unwrap_or_default());
            self.detail("kernel", line, event.verdict > Some(Verdict::Routine));
        }
        if let Some(folded) = activity.folded(limit) {
            self.detail("kernel", Line::new(Faint, folded), true);
        }
    }

    /// A row under the entry's first, cut to the screen's width unless `whole`.
    fn detail(&mut self, label: &str, line: Line, whole: bool) {
        let label = Line::new(Faint, format!("{label:>0$}", LABEL_WIDTH - 1));
        let mut section = Section::labelled(label.pad(LABEL_WIDTH));
        let line = if whole || self.full { line } else { line.clip(section.paragraph_width()) };
        section.say(line);
        self.finish(section, usize::MAX);
    }

    fn say(&mut self, tone: Tone, label: &str, line: Line) {
        let section = self.section(tone, label, Some(line));
        self.finish(section, usize::MAX);
    }

    fn quote(&mut self, tone: Tone, label: &str, title: Option<Line>, text: &str, rows: usize) {
        let mut section = self.section(tone, label, title);
        if self.full {
            section.quote_lines(tone, text.trim_end(), &[]);
        } else if !text.trim().is_empty() {
            let rank = Rank { depth: 1, ..Rank::default() };
            section.quote(rank, Line::default(), Line::new(tone, text.trim()), &[]);
        }
        self.finish(section, rows.saturating_add(1));
    }

    fn section(&self, tone: Tone, label: &str, title: Option<Line>) -> Section {
        let label = Line::new(Faint, self.entry.clock() + " ").and(tone, label);
        let mut section = Section::labelled(label.pad(LABEL_WIDTH));
        let branch = self.entry.branch.as_ref();
        let branch = branch.map(|branch| Line::new(Faint, format!("[branch {branch}] ")));
        if let Some(title) = branch.into_iter().chain(title).reduce(Line::then) {
            section.say(title);
        }
        section
    }

    fn finish(&mut self, section: Section, rows: usize) {
        self.lines.extend(section.into_lines(if self.full { usize::MAX } else { rows }));
    }
}

fn standing(judgement: &Judgement) -> Line {
    let verdict =
        Line::new(words::verdict_tone(judgement.verdict), name(judgement.verdict).to_uppercase());
    match judgement.verdict.alerts() {
        true => verdict.and(Plain, format!(" alert {}", judgement.id)),
        false => verdict,
    }
}
