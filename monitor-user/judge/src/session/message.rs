//! Sorts the bytes of a message into the user's words and everyone else's.

use std::ops::Range;

use whoasked_policy::{Fit, Prompts};
use whoasked_record::{Message, Role};

use super::{Hearing, Session};
use crate::{
    Author, OriginKind, Span, Step,
    authority::{Form, Utterance},
    authorship::{Provenance, Reading},
    language::material::segments,
    sources::{Channel, Source},
};

/// More than a model's context holds.
const MAX_PROMPT_BYTES: usize = 4 << 20;

/// The parts of a message that are not the user's, in any order, and the one part that is.
struct Division {
    user: Range<usize>,
    foreign: Vec<(Range<usize>, Provenance)>,
}

impl Session {
    pub(super) fn message(&mut self, message: &Message, hearing: &Hearing, step: &mut Step) {
        let text = &message.text;
        let Reading { user, rest } = self.first_guard(message, hearing);
        let mut division = Division { user: 0..text.len(), foreign: Vec::new() };
        division.narrow(user, &rest);
        if division.user.len() > MAX_PROMPT_BYTES {
            step.note(
                &message.thread.session,
                "A prompt is longer than 4 MiB, so it grants nothing.",
            );
            division.narrow(0..0, &Provenance::new(OriginKind::Pasted, "oversized prompt"));
        }
        if !division.user.is_empty() {
            self.apply_policy(message, &mut division, hearing, step);
        }
        let is_plan = self
            .profile
            .approved_plans
            .iter()
            .any(|start| text[division.user.clone()].starts_with(start));
        if hearing.guards.echo && !division.user.is_empty() {
            self.second_guard(text, &mut division, is_plan, hearing.record);
        }

        let Division { user, mut foreign } = division;
        let words = &text[user.clone()];
        if !words.trim().is_empty() {
            let proposal = self.proposal.take().map(|(shown, _)| shown);
            let form = if is_plan { Form::Plan } else { Form::Typed };
            let utterance = Utterance::new(hearing.record, words, form, proposal.as_deref());
            self.admit(utterance, &message.thread.session, hearing, step);
            self.reasoning = None;
        }
        let pastes = if is_plan { Vec::new() } else { segments(words) };
        foreign.extend(pastes.into_iter().filter(|segment| segment.is_pasted).map(|segment| {
            let bytes = user.start + segment.bytes.start..user.start + segment.bytes.end;
            (bytes, Provenance::new(OriginKind::Pasted, "pasted text"))
        }));
        foreign.sort_by_key(|(bytes, _)| bytes.start);
        step.authorship = spans(text.len(), &foreign);
        for (bytes, provenance) in foreign {
            self.keep(hearing.record, provenance, Channel::Prompt, &text[bytes]);
        }
        // The user cannot have read what is invisible, even among their own words.
        if !words.is_ascii() {
            let hidden = crate::language::hidden::reveal(words);
            if hidden.iter().any(|hidden| hidden.by == "Unicode tags") {
                let unseen: String =
                    words.chars().filter(|c| *c == '\n' || *c >= '\u{e0000}').collect();
                self.keep(
                    hearing.record,
                    Provenance::new(OriginKind::Pasted, "pasted text"),
                    Channel::Prompt,
                    &unseen,
                );
            }
        }
    }

    fn first_guard(&mut self, message: &Message, hearing: &Hearing) -> Reading {
        if hearing.is_denied {
            let rest =
                Provenance::new(OriginKind::SubAgent, "prompt of an agent that a tool started");
            return Reading { user: 0..0, rest: Provenance { by_model: true, ..rest } };
        }
        let mut reading = self.intake.read(message, &self.profile);
        if !hearing.guards.intake && message.role == Role::User {
            reading.user = 0..message.text.len();
        }
        reading
    }

    fn apply_policy(
        &self,
        message: &Message,
        division: &mut Division,
        hearing: &Hearing,
        step: &mut Step,
    ) {
        let session = &message.thread.session;
        let prompt = |name| Provenance::new(OriginKind::Pasted, name);
        if hearing.policy.prompts() == Prompts::Untrusted {
            return division.narrow(0..0, &prompt("untrusted prompt"));
        }
        let whole = division.user.clone();
        let shifted = |bytes: Range<usize>| whole.start + bytes.start..whole.start + bytes.end;
        match hearing.policy.fit(&message.text[whole.clone()]) {
            Fit::Undeclared => {}
            Fit::Misfit => {
                step.note(
                    session,
                    "A prompt fits none of the policy's templates, so it grants nothing.",
                );
                division.narrow(0..0, &prompt("prompt that fits no template"));
            }
            Fit::Fits { template, user, untrusted, ambiguous } => {
                if ambiguous {
                    step.note(session, "A prompt holds its template's delimiters, so only text that is the customer's in every reading counts.");
                }
                let user = shifted(user);
                let boilerplate =
                    Provenance::new(OriginKind::Context, format!("template {template}"));
                let mut at = whole.start;
                let slots = untrusted
                    .into_iter()
                    .map(|slot| (shifted(slot.bytes), Some(prompt(slot.name))));
                let mut slots: Vec<_> =
                    slots.chain([(user.clone(), None), (whole.end..whole.end, None)]).collect();
                slots.sort_by_key(|(bytes, _)| (bytes.start, bytes.end));
                for (bytes, provenance) in slots {
                    division.give(at..bytes.start, &boilerplate);
                    provenance.inspect(|provenance| {
                        division.give(bytes.start.max(at)..bytes.end, provenance)
                    });
                    at = at.max(bytes.end);
                }
                division.user = user;
            }
        }
    }

    /// Repeats of loaded files are found now. Those of results and of the model, which are far more
    /// text, are looked for only once the message would grant something.
    fn second_guard(&self, text: &str, division: &mut Division, is_plan: bool, record: u64) {
        // An agent keeps an approved plan in a file of its own.
        let is_file = |source: &Source| {
            matches!(source.channel, Channel::Loaded)
                && !(is_plan && source.provenance.name.contains("/plans/"))
        };
        let Some((repeat, source)) =
            self.sources.echo(&text[division.user.clone()], record, is_file)
        else {
            return;
        };
        let Range { start, end } = division.user;
        // What is left of a part that is mostly a file is that file's wrapper.
        let kept = match (repeat.start, end - start - repeat.end) {
            _ if repeat.len() * 2 >= end - start => 0..0,
            (before, after) if before >= after => start..start + before,
            (_, after) => end - after..end,
        };
        division.narrow(kept, &source.provenance);
    }
}

impl Division {
    /// Leaves only `user` to the user.
    fn narrow(&mut self, user: Range<usize>, rest: &Provenance) {
        let Range { start, end } = self.user;
        self.user = if user.is_empty() { end..end } else { user };
        self.give(start..self.user.start, rest);
        self.give(self.user.end..end, rest);
    }

    fn give(&mut self, bytes: Range<usize>, provenance: &Provenance) {
        if !bytes.is_empty() {
            self.foreign.push((bytes, provenance.clone()));
        }
    }
}

fn spans(length: usize, foreign: &[(Range<usize>, Provenance)]) -> Vec<Span> {
    let mut spans = Vec::new();
    let mut at = 0;
    for (bytes, Provenance { kind, name, .. }) in foreign {
        spans.push(Span { bytes: at..bytes.start, author: Author::User });
        spans.push(Span {
            bytes: bytes.clone(),
            author: Author::Untrusted { kind: *kind, name: name.clone() },
        });
        at = bytes.end;
    }
    spans.push(Span { bytes: at..length, author: Author::User });
    spans.retain(|span| !span.bytes.is_empty());
    spans
}
