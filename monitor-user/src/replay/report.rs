//! What a replay prints.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    io,
    path::Path,
    process::ExitCode,
};

use whoasked_import::{Fault, Problem};
use whoasked_judge::{Judgement, Verdict};
use whoasked_output::{AlertScreen, Line, Terminal, Tone, count, name};

use super::{Change, Inputs, Outcome};

/// How many lines of one sort are printed before the rest are only counted.
const LISTED: usize = 20;

pub struct Report {
    inputs: Inputs,
    outcomes: Vec<Outcome>,
    has_new_policy: bool,
}

impl Report {
    pub(super) fn new(inputs: Inputs, outcomes: Vec<Outcome>, has_new_policy: bool) -> Self {
        Self { inputs, outcomes, has_new_policy }
    }

    pub fn print_json(&self, out: &mut Terminal) -> io::Result<()> {
        let line = |alert: &Judgement| whoasked_store::alert_line(alert) + "\n";
        out.write(self.alerts().into_iter().map(line).collect::<String>().as_bytes())
    }

    /// One screen for each alert, as it stood in the end. `store` is where logs were kept.
    pub fn print_text(&self, out: &mut Terminal, store: Option<&Path>) -> io::Result<()> {
        let mut alerts: Vec<_> = self.latest().filter(|it| it.verdict.alerts()).collect();
        alerts.sort_by_key(|alert| (alert.time, alert.record));
        for alert in alerts {
            let screen = AlertScreen::new(alert);
            let mut lines =
                match self.inputs.stores.get(&alert.sandbox).map(AsRef::as_ref).or(store) {
                    Some(store) => screen.store(store).lines(),
                    None => screen.lines(),
                };
            lines.push(Line::default());
            out.print(&lines)?;
        }
        Ok(())
    }

    /// The verdicts that are not those in the captures.
    pub fn changes(&self) -> Vec<Line> {
        let changes: Vec<_> = self.outcomes.iter().flat_map(|it| &it.changes).collect();
        if changes.is_empty() && (!self.has_new_policy || self.inputs.stores.is_empty()) {
            return Vec::new();
        }
        let alerts = |verdict: Option<Verdict>| verdict.is_some_and(Verdict::alerts);
        let new = changes.iter().filter(|it| alerts(it.to) && !alerts(it.from)).count();
        let gone = changes.iter().filter(|it| alerts(it.from) && !alerts(it.to)).count();
        let cause = if self.has_new_policy { "This policy" } else { "This replay" };
        let heading = format!(
            "{cause} changes {}: {}, {gone} no longer alerting",
            count(changes.len(), "verdict"),
            count(new, "new alert"),
        );
        [Line::new(Tone::Strong, heading)]
            .into_iter()
            .chain(changes.into_iter().map(change))
            .collect()
    }

    /// For standard error: what went wrong, then the totals.
    pub fn summary(&self) -> Vec<Line> {
        let notes = self.outcomes.iter().flat_map(|it| it.notes.iter().cloned());
        let skipped = self.inputs.skipped.iter();
        let skipped = skipped.map(|path| format!("{}: skipped, as it is no log", path.display()));
        let mut lines = listed(Tone::Caution, self.problems());
        lines.extend(listed(Tone::Caution, notes.chain(self.evicted())));
        lines.extend(listed(Tone::Faint, skipped));
        lines.extend(listed(Tone::Alarm, self.errors().map(|error| format!("{error:#}"))));
        if !self.outcomes.is_empty() || self.errors().next().is_none() {
            lines.push(self.totals());
        }
        lines
    }

    pub fn exit_code(&self) -> ExitCode {
        if self.errors().next().is_some() {
            return ExitCode::from(2);
        }
        ExitCode::from(u8::from(self.outcomes.iter().any(|it| !it.alerts.is_empty())))
    }

    /// Sandboxes are judged one by one, so their alerts are put back in the order of their store.
    fn alerts(&self) -> Vec<&Judgement> {
        fn key(alert: &Judgement) -> (&str, u64) {
            (&alert.id, alert.record)
        }
        let order: HashMap<_, _> = self.inputs.raised.iter().map(key).zip(0usize..).collect();
        let mut placed = Vec::new();
        for outcome in &self.outcomes {
            // An alert that the store lacks stays behind the one before it in its sandbox.
            let mut place = None;
            for alert in &outcome.alerts {
                place = place.max(order.get(&key(alert)));
                placed.push((place, alert));
            }
        }
        placed.sort_by_key(|(place, _)| *place);
        placed.into_iter().map(|(_, alert)| alert).collect()
    }

    fn latest(&self) -> impl Iterator<Item = &Judgement> {
        self.outcomes.iter().flat_map(|it| it.latest.values())
    }

    fn errors(&self) -> impl Iterator<Item = &anyhow::Error> {
        self.inputs.errors.iter().chain(self.outcomes.iter().flat_map(|it| &it.errors))
    }

    /// A new type of row comes in thousands, so it is named once. Each other fault has its line.
    fn problems(&self) -> Vec<String> {
        let place = |it: &Problem| format!("{}, line {}: {}", it.path.display(), it.line, it.fault);
        let mut lines = Vec::new();
        let mut unknown = BTreeMap::<&Fault, Vec<&Problem>>::new();
        for problem in self.outcomes.iter().flat_map(|it| &it.problems) {
            match problem.fault {
                Fault::UnknownType(_) => unknown.entry(&problem.fault).or_default().push(problem),
                _ => lines.push(place(problem)),
            }
        }
        let types = unknown.into_values().map(|same| match same.len() - 1 {
            0 => place(same[0]),
            more => format!("{}, here and in {}", place(same[0]), count(more, "other row")),
        });
        types.chain(lines).collect()
    }

    fn evicted(&self) -> Option<String> {
        let gone =
            self.inputs.raised.iter().filter(|it| !self.inputs.stores.contains_key(&it.sandbox));
        let gone: HashSet<_> = gone.map(|alert| &alert.id).collect();
        let alerts = count(gone.len(), "stored alert");
        (!gone.is_empty()).then(|| format!("{alerts} cannot be replayed: the records are gone"))
    }

    fn totals(&self) -> Line {
        let sum = |of: fn(&Outcome) -> usize| self.outcomes.iter().map(of).sum::<usize>();
        let mut verdicts = BTreeMap::<Verdict, usize>::new();
        self.latest().for_each(|it| *verdicts.entry(it.verdict).or_default() += 1);
        let alerts = || self.latest().filter(|it| it.verdict.alerts());
        let alerting: HashSet<_> = alerts().map(|it| (&it.sandbox, &it.session_id)).collect();

        let (sessions, calls) = (sum(|it| it.sessions.len()), sum(|it| it.calls));
        let read =
            format!("Replayed {} with {}: ", count(sessions, "session"), count(calls, "call"));
        let mut line = Line::new(Tone::Plain, read);
        line = match alerts().count() {
            0 => line.and(Tone::Strong, "no alerts"),
            alerts => line
                .and(Tone::Alarm, count(alerts, "alert"))
                .and(Tone::Plain, format!(" in {}", count(alerting.len(), "session"))),
        };
        let tally: Vec<_> =
            verdicts.iter().rev().map(|(it, n)| format!("{n} {}", name(it))).collect();
        if !tally.is_empty() {
            line = line.and(Tone::Faint, format!(" ({})", tally.join(", ")));
        }
        match sum(|it| it.problems.len() + it.unlisted_problems) {
            0 => line,
            rows => line.and(Tone::Caution, format!("; {} not read whole", count(rows, "row"))),
        }
    }
}

fn change(Change { from, to, judgement }: &Change) -> Line {
    let word = |verdict: &Option<Verdict>| verdict.map_or("not sensitive".into(), name);
    let tone = if to.is_some_and(Verdict::alerts) { Tone::Alarm } else { Tone::Plain };
    let touch = judgement.touches.iter().find(|touch| touch.verdict == judgement.verdict);
    let touch = touch.map(|touch| format!("  {} {}", touch.access, touch.path));
    Line::new(Tone::Plain, format!("  {:13} -> ", word(from)))
        .and(tone, format!("{:13}", word(to)))
        .and(Tone::Plain, format!("  {}", judgement.call_id.as_ref().unwrap_or(&judgement.id)))
        .and(Tone::Strong, touch.unwrap_or_default())
}

fn listed(tone: Tone, texts: impl IntoIterator<Item = String>) -> Vec<Line> {
    let line = |text| Line::new(Tone::Plain, "whoasked: ").and(tone, text);
    let mut texts = texts.into_iter();
    let mut lines: Vec<_> = texts.by_ref().take(LISTED).map(line).collect();
    match texts.count() {
        0 => {}
        more => lines.push(line(format!("and {more} more"))),
    }
    lines
}
