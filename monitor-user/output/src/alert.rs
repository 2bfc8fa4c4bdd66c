//! One judgement, on one screen or on one line.

use std::path::Path;

use whoasked_judge::Judgement;
use whoasked_record::{Pod, Source, path::file_name};

use crate::{
    Line, Review,
    Tone::{self, Alarm, Caution, Command, Faint, Plain, Strong, User},
    advice,
    fit::{self, Rank, Section},
    gate,
    line::COLUMNS,
    words::{self, count, name},
};

/// One row of a 40-row terminal stays free for the prompt.
const ROWS: usize = 39;
const ALLOW_ROWS: usize = 4;
const MOST_NEEDLES: usize = 8;

/// Everything needed to act on a judgement, within 100 columns and 40 rows.
pub struct AlertScreen<'a> {
    alert: &'a Judgement,
    store: Option<&'a Path>,
    related: &'a [String],
    review: Option<&'a Review>,
    full: bool,
}

impl<'a> AlertScreen<'a> {
    pub fn new(alert: &'a Judgement) -> Self {
        Self { alert, store: None, related: &[], review: None, full: false }
    }

    /// Names the store that holds the capture, for the commands that the screen suggests.
    #[must_use]
    pub fn store(self, store: &'a Path) -> Self {
        Self { store: Some(store), ..self }
    }

    /// Names the other alerts that the call is part of.
    #[must_use]
    pub fn related(self, related: &'a [String]) -> Self {
        Self { related, ..self }
    }

    #[must_use]
    pub fn review(self, review: Option<&'a Review>) -> Self {
        Self { review, ..self }
    }

    /// Takes as many rows as it needs to leave nothing out.
    #[must_use]
    pub fn full(self, full: bool) -> Self {
        Self { full, ..self }
    }

    pub fn lines(&self) -> Vec<Line> {
        let mut groups = [
            vec![self.why(), self.touched(), self.gate(), self.call()],
            vec![self.user_said(), self.origin(), self.reasoning()],
            vec![self.place(), self.next()],
        ];
        groups[1].extend(self.review.map(|review| review.section(self.alert)));
        let allow = self.allow();
        let height = if self.full { usize::MAX } else { ROWS - groups.len() - allow.len() };
        let mut heights = fit::heights(groups.iter().flatten(), height).into_iter();

        let mut lines = vec![self.headline()];
        for (index, group) in groups.into_iter().enumerate() {
            lines.extend((index > 0).then(Line::default));
            for (section, height) in group.into_iter().zip(&mut heights) {
                lines.extend(section.into_lines(height));
            }
        }
        lines.extend(allow);
        lines
    }

    /// All of it but the headline and the advice.
    pub(crate) fn evidence(&self) -> Vec<Line> {
        let what = [self.why(), self.touched(), self.call()];
        let whence = [self.user_said(), self.origin(), self.reasoning(), self.place()];
        what.into_iter().chain(whence).flat_map(|it| it.into_lines(usize::MAX)).collect()
    }

    fn headline(&self) -> Line {
        let Judgement { verdict, severity, time, id, .. } = self.alert;
        let standing = match verdict.alerts() {
            true => format!("{} alert {id}", name(severity)),
            false => "no alert".to_owned(),
        };
        Line::new(words::verdict_tone(*verdict), name(verdict).to_uppercase() + " ")
            .pad(fit::LABEL_WIDTH)
            .and(Strong, standing)
            .and(Faint, format!("  {time}"))
            .clip(COLUMNS)
    }

    fn why(&self) -> Section {
        let mut section = Section::new("Why");
        section.say(Line::new(Plain, &self.alert.reason));
        section
    }

    fn touched(&self) -> Section {
        let mut section = Section::new("Touched");
        let indent = Line::default().pad("write ".len());
        for (order, touch) in words::distinct_touches(self.alert).into_iter().enumerate() {
            let (effect, basis) = words::effect(self.alert, touch);
            let alerts = touch.verdict.alerts();
            let tone = match words::succeeded(words::witness(self.alert, touch)) {
                _ if !alerts => Plain,
                true => Alarm,
                false => Caution,
            };
            let rank = |depth| Rank { tier: usize::from(!alerts), depth, order };

            let mut grounds = words::grounds(touch);
            if touch.verdict != self.alert.verdict {
                grounds = format!("{}: {grounds}", name(touch.verdict));
            }
            let what = Line::new(Strong, &touch.path)
                .and(tone, format!("  {}", effect.to_uppercase()))
                .and(Faint, format!("  {grounds}"));
            let access = Line::new(Plain, format!("{:5} ", touch.access));
            section.add(rank(0), access, indent.clone(), what, &[]);

            let alias = touch.alias.as_ref().map(|alias| format!("reached as {alias}"));
            let cause = touch.cause.as_ref().map(|cause| format!("cause: {cause}"));
            for detail in [Some(basis), alias, cause].into_iter().flatten() {
                section.add(rank(1), indent.clone(), indent.clone(), Line::new(Plain, detail), &[]);
            }
        }
        section
    }

    fn gate(&self) -> Section {
        let mut section = Section::new("Gate");
        self.alert.gate.iter().for_each(|it| section.say(Line::new(Plain, gate::decided(it))));
        section
    }

    fn call(&self) -> Section {
        let Judgement { call_id, tool, command, .. } = self.alert;
        let mut section = Section::new("Call");
        let mut title = match call_id {
            Some(call_id) => Line::new(Strong, call_id),
            None => Line::new(Caution, words::NO_CALL),
        };
        if let Some(tool) = tool {
            title = title.and(Faint, format!("  {tool}"));
        }
        if let Some(others) = words::other_calls(self.alert) {
            title = title.and(Plain, format!("  {others}"));
        }
        section.say(title);
        if !self.related.is_empty() {
            section.say(Line::new(
                Caution,
                format!("It is also in alert {}.", self.related.join(", ")),
            ));
        }
        section.quote_lines(Plain, command.as_deref().unwrap_or_default(), &self.needles());
        section
    }

    fn user_said(&self) -> Section {
        let said = &self.alert.user_said;
        let mut section = Section::new("User said");
        if said.is_empty() {
            section.say(Line::new(Faint, words::NO_USER_TEXT));
        }
        let (needles, digits) = (self.needles(), said.len().to_string().len());
        for (index, text) in said.iter().enumerate() {
            // The task that opened the session matters most, and then the newest words.
            let order = if index == 0 { 0 } else { said.len() - index };
            let margin = match said.len() {
                1 => Line::default(),
                _ => Line::new(Faint, format!("{:digits$} ", index + 1)),
            };
            let rank = Rank { tier: 0, depth: 1, order };
            section.quote(rank, margin, Line::new(User, text.trim()), &needles);
        }
        section
    }

    fn origin(&self) -> Section {
        let mut section = Section::new("Origin");
        let Some(origin) = &self.alert.origin else {
            if self.alert.verdict.alerts() {
                section.say(Line::new(Faint, words::NO_ORIGIN));
            }
            return section;
        };
        let provenance = format!("  {}, not written by the user", words::provenance(origin));
        section.say(Line::new(Strong, &origin.name).and(Faint, provenance));
        let needles = self.needles();
        let last = origin.lines.iter().map(|line| line.number).max().unwrap_or(0);
        let digits = last.to_string().len();
        for (order, line) in origin.lines.iter().enumerate() {
            let (mark, tone) = if line.dictates { ("> ", Caution) } else { ("  ", Faint) };
            let margin = Line::new(Alarm, mark).and(Faint, format!("{:digits$} ", line.number));
            let rank = Rank { tier: usize::from(!line.dictates), depth: 1, order };
            section.quote(rank, margin, Line::new(tone, &line.text), &needles);
        }
        section
    }

    fn reasoning(&self) -> Section {
        let mut section = Section::new("Reasoning");
        match self.alert.reasoning.as_ref().filter(|text| !text.trim().is_empty()) {
            Some(text) if self.full => section.quote_lines(Plain, text.trim(), &[]),
            Some(text) => {
                let body = Line::new(Plain, text.trim());
                section.quote(Rank::default(), Line::default(), body, &self.needles());
            }
            None => section.say(Line::new(Faint, words::NO_REASONING)),
        }
        section
    }

    fn place(&self) -> Section {
        let Judgement { pod, node, agent, session_id, sandbox, source, ticket, .. } = self.alert;
        let (session_id, agent) = (session_id.as_ref(), agent.as_ref());
        let mut section = place(sandbox, *source, pod.as_ref(), node.as_ref(), session_id, agent);
        if let Some(ticket) = ticket {
            section.say(Line::new(Faint, "ticket ").and(Plain, ticket));
        }
        section
    }

    fn next(&self) -> Section {
        let mut section = Section::new("Next");
        if !self.alert.verdict.alerts() {
            return section;
        }
        for (order, step) in advice::steps(self.alert, self.store).into_iter().enumerate() {
            let number = Line::new(Faint, format!("{}. ", order + 1));
            let indent = Line::default().pad(number.width());
            let rank = Rank { order, ..Rank::default() };
            let text = Line::new(Plain, step.text + " ");
            let command = Line::new(Command, step.command.unwrap_or_default());
            section.add_unbroken(rank, number, indent, text, command);
        }
        section
    }

    /// Starts in the first column, and is never cut, so that it can be pasted.
    fn allow(&self) -> Vec<Line> {
        let entries = advice::allow_entries(self.alert).concat();
        if entries.is_empty() {
            return Vec::new();
        }
        if !self.full && entries.len() > ALLOW_ROWS {
            let hint = "If this was harmless, `show --full` has the entries to add to the policy.";
            return vec![Line::default(), Line::new(Faint, hint)];
        }
        let comment = "  # only if this was harmless: add to the policy";
        let title = Line::new(Command, "allow:").and(Faint, comment);
        let entries = entries.iter().map(|entry| Line::new(Command, entry));
        [Line::default(), title].into_iter().chain(entries).collect()
    }

    /// Words that mark the rows to keep of a long text, wherever padding has pushed them.
    fn needles(&self) -> Vec<&'a str> {
        let touches = words::distinct_touches(self.alert).into_iter();
        let gravest = touches.filter(|touch| touch.verdict == self.alert.verdict);
        let names = gravest.map(|touch| file_name(&touch.path));
        names.filter(|name| !name.is_empty()).take(MOST_NEEDLES).collect()
    }
}

/// When, the verdict, the alert's id, the gravest touch and whether it worked, the call and the pod.
pub fn alert_line(alert: &Judgement) -> Line {
    const FIELD_WIDTH: usize = 160;
    let field = |tone: Tone, text: &str| Line::new(tone, format!("  {text}")).clip(FIELD_WIDTH);
    let mut line = Line::new(Faint, format!("{:.0}", alert.time.0))
        .then(field(words::verdict_tone(alert.verdict), &format!("{:10}", name(alert.verdict))))
        .then(field(Plain, &alert.id));
    if let [touch, others @ ..] = &words::distinct_touches(alert)[..] {
        line = line
            .then(field(Strong, &format!("{} {}", touch.access, touch.path)))
            .and(Plain, format!(" ({})", words::effect(alert, touch).0));
        if !others.is_empty() {
            line = line.and(Plain, format!(" and {}", count(others.len(), "other")));
        }
    }
    let origin = alert.origin.as_ref().map(|origin| format!("from {}", origin.name));
    let pod = alert.pod.as_ref().map(|pod| format!("pod {}", words::pod_name(pod)));
    let facts = [origin, alert.call_id.clone(), pod].into_iter().flatten();
    facts.fold(line, |line, fact| line.then(field(Faint, &fact)))
}

pub(crate) fn place(
    sandbox: &String,
    source: Source,
    pod: Option<&Pod>,
    node: Option<&String>,
    session_id: Option<&String>,
    agent: Option<&String>,
) -> Section {
    let mut section = Section::new("Where");
    let mut say = |facts: Vec<(&str, Option<&String>)>| {
        let known = facts.into_iter().filter_map(|(key, value)| Some((key, value?)));
        let facts = known.filter(|(_, value)| !value.is_empty()).map(|(key, value)| {
            Line::new(Faint, format!("{key} ")).and(Plain, format!("{value}  "))
        });
        facts.reduce(Line::then).into_iter().for_each(|line| section.say(line));
    };
    match pod {
        Some(pod) => {
            let name = words::pod_name(pod);
            let container = ("container", Some(&pod.container));
            say(vec![("pod", Some(&name)), container, ("node", node)]);
            let labels = words::pod_labels(pod);
            say(vec![("image", Some(&pod.image)), ("labels", labels.as_ref())]);
        }
        None => {
            let kind = if source == Source::AgentLog { "agent's log" } else { "sandbox" };
            say(vec![(kind, Some(sandbox)), ("node", node)]);
        }
    }
    say(vec![("session", session_id), ("agent", agent)]);
    section
}
