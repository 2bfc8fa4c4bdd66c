//! What the gate enforces, asks and has decided, in words.

use serde::{Deserialize, Serialize};
use whoasked_judge::Judgement;
use whoasked_record::{Armed, Decision, Gate, How, Matter, Mode, Ticket, Time};

use crate::{
    AlertScreen, Line,
    Tone::{Caution, Command, Faint, Plain, Strong},
    fit::{self, Section},
    words::name,
};

/// What a person is asked to approve.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    #[serde(flatten)]
    pub matter: Matter,
    pub sandbox: String,
    pub asked: Time,
    /// Then it is denied.
    pub expires: Time,
    /// Otherwise the operation has failed already, and an approval permits its retry.
    pub is_held: bool,
    /// The call's command or patch.
    pub command: Option<String>,
    /// An approval covers the touches that alert in it, and no others.
    pub evidence: Option<Judgement>,
    pub contract: Option<Ticket>,
}

impl Request {
    pub fn id(&self) -> &str {
        &self.matter.request
    }

    /// Nothing is left out: padding must not push an order out of an approver's sight. `options`
    /// go on the commands that it suggests.
    pub fn lines(&self, options: &str) -> Vec<Line> {
        let (id, Matter { access, path, .. }) = (self.id(), &self.matter);
        let mut waits = Section::new("Waiting");
        waits.say(Line::new(Strong, format!("{access} {path}")));
        waits.say(Line::new(Plain, self.consequence()));
        let mut sections = vec![waits];
        sections.extend(self.contract.iter().flat_map(contract));
        if self.evidence.is_none() {
            let mut call = Section::new("Call");
            self.matter.call_id.iter().for_each(|id| call.say(Line::new(Strong, id)));
            call.quote_lines(Plain, self.command.as_deref().unwrap_or_default(), &[]);
            let mut place = Section::new("Where");
            place.say(Line::new(Faint, "sandbox ").and(Plain, &self.sandbox));
            sections.extend([call, place]);
        }

        let headline = Line::new(Caution, "REQUEST").pad(fit::LABEL_WIDTH).and(Strong, id);
        let mut lines = vec![headline.and(Faint, format!("  denied at {:.0}", self.expires.0))];
        lines.extend(sections.into_iter().flat_map(|section| section.into_lines(usize::MAX)));
        lines.extend(self.evidence.iter().flat_map(|alert| AlertScreen::new(alert).evidence()));
        for (label, verb) in [("Answer", "approve"), ("", "deny")] {
            let command = format!("sudo whoasked {verb} {id}{options}");
            lines.push(Line::new(Faint, label).pad(fit::LABEL_WIDTH).and(Command, command));
        }
        lines
    }

    fn consequence(&self) -> &'static str {
        match (&self.evidence, self.is_held) {
            (None, _) => "It is the ticket's first write. An approval frees all its allowed paths.",
            (_, true) => "An approval lets this call make the touches below.",
            (_, false) => "It was refused. An approval permits a retry for 5 minutes.",
        }
    }
}

/// One sentence for each record that a person should hear of.
pub fn gate_text(gate: &Gate) -> Option<String> {
    match gate {
        Gate::Armed(armed) => Some(enforced(*armed)),
        Gate::Held(_) => None,
        Gate::Asked(matter) => Some(format!("request {}: {}", matter.request, subject(matter))),
        Gate::Decided(decision) => Some(decided(decision)),
        Gate::Disarmed => Some("the monitor let go, and nothing is enforced any more".into()),
    }
}

pub fn enforced(Armed { mode, guards_names }: Armed) -> String {
    let fate = if mode == Mode::Ask { "wait for approval" } else { "are refused" };
    let (names, unenforced) = match guards_names {
        true => (", and renames, links and deletes are refused", ""),
        false => ("", "renames, links and deletes (no BPF LSM here), "),
    };
    format!(
        "mode {}: L3 opens that would alert {fate}{names}. Not enforced: {unenforced}{UNENFORCED}",
        name(mode)
    )
}

pub const UNENFORCED: &str = "mkdir, chmod, chown, /proc, allowlists, L2, commands and hosts";

pub(crate) fn decided(Decision { matter, approved, how, by, waited_ms }: &Decision) -> String {
    let by = by.as_deref().unwrap_or("nobody");
    let how = match how {
        How::Command => format!("by {by}, with the command"),
        How::Api => format!("by {by}, through the API"),
        How::Mode => "by --mode deny".into(),
        How::Silence => "as nobody answered".into(),
        How::RateLimit => "unasked, after a denial or too many requests".into(),
        How::NotShown => "unasked, as its call's request did not show it".into(),
    };
    let waited = waited_ms.map(|ms| format!(", after {:.1} s", ms as f64 / 1000.0));
    let fate = if *approved { "approved" } else { "denied" };
    format!("{}: {fate} {how}{}", subject(matter), waited.unwrap_or_default())
}

fn subject(Matter { access, path, alert, ticket, .. }: &Matter) -> String {
    match ticket.as_ref().filter(|_| alert.is_none()) {
        Some(ticket) => format!("ticket {ticket}, to {access} {path}"),
        None => format!("{access} {path}"),
    }
}

fn contract(ticket: &Ticket) -> Vec<Section> {
    let mut title = Section::new("Ticket");
    let name = Line::new(Strong, &ticket.id).and(Plain, format!("  {}", ticket.title));
    title.say(name.and(Faint, format!("  risk {}", ticket.risk_level)));
    let lists = [
        ("Allowed", &ticket.allowed_paths),
        ("Read-only", &ticket.readonly_paths),
        ("Forbidden", &ticket.forbidden_actions),
        ("Done when", &ticket.definition_of_done),
        ("Rollback", &ticket.rollback),
    ];
    let lists = lists.into_iter().map(|(label, items)| {
        let mut section = Section::new(label);
        let lines = items.iter().flat_map(|item| item.lines());
        lines.for_each(|line| section.say(Line::new(Plain, line)));
        section
    });
    [title].into_iter().chain(lists).collect()
}
