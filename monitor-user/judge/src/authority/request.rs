//! One message of the user, sorted into the parts that can ask for something.

use whoasked_touch::Context;

use super::{
    Form,
    assent::{Proposal, names_destination},
};
use crate::language::{
    Cue, Cues, Frame, Kind, Passage, Phrase, Token, Voice, all_cues,
    material::{Segment, segments, unwrapped},
    starts_command,
};

/// A message that takes something back without naming it is short.
const MAX_REVOCATION_BYTES: usize = 200;

#[derive(Debug)]
pub(super) struct Request {
    /// What the message agrees to.
    pub proposal: Option<Proposal>,
    pub parts: Vec<Part>,
    /// The user asks for something to be put right.
    pub wants_repair: bool,
    /// The user asks for "that file", which only the material names.
    pub points_at_file: bool,
}

#[derive(Debug)]
pub(super) struct Part {
    pub passage: Passage,
    pub standing: Standing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    /// The user's own words. With `adopts`, they also order what they report of others.
    Own {
        adopts: bool,
    },
    /// Material that the user's own words order.
    Adopted,
    Plan,
    /// The bare answer to a question of where to write.
    Destination,
    /// Material that is only shown, and tells of a fault.
    Symptom,
}

impl Request {
    pub fn parse(text: &str, form: Form, proposal: Option<&str>, context: Context) -> Self {
        let prose = |text: String| Passage::parse(text, Voice::User, context);
        if form == Form::Plan {
            let parts = vec![Part { passage: prose(unwrapped(text)), standing: Standing::Plan }];
            return Self { proposal: None, parts, wants_repair: false, points_at_file: false };
        }
        let text = unquoted(text);
        let segments = segments(text);
        let own: Vec<_> = segments
            .iter()
            .map(|segment| (!segment.is_pasted).then(|| prose(text[segment.bytes.clone()].into())))
            .collect();
        let adopts: Vec<_> =
            own.iter().map(|passage| passage.as_ref().is_some_and(has_adoption)).collect();
        let reply =
            own.iter().flatten().next().filter(|_| !segments[0].is_pasted || segments.len() == 2);
        let is_destination =
            reply.zip(proposal).is_some_and(|(reply, shown)| names_destination(reply, shown));
        let proposal = reply.zip(proposal).and_then(|(reply, shown)| {
            // The second guard leaves nothing of a proposal that the user pasted back.
            let is_blank = |segment: &Segment| {
                !segment.is_pasted || unwrapped(&text[segment.bytes.clone()]).trim().is_empty()
            };
            Proposal::accepted_by(reply, adopts[0] && segments.iter().all(is_blank), shown, context)
        });
        let phrases = || own.iter().flatten().flat_map(|passage| &passage.phrases);
        let wants_repair =
            phrases().any(|phrase| is_request(phrase) && phrase.verbs.has(Cue::Edit));
        let points_at_file = phrases().any(|phrase| {
            is_request(phrase)
                && phrase.verbs.has(Cue::Read | Cue::Show | Cue::Edit)
                && phrase.cues.has(Cue::ThatFile)
        });
        let mut parts = Vec::new();
        for (at, passage) in own.into_iter().enumerate() {
            if let Some(passage) = passage {
                let standing = if is_destination && segments.len() == 1 {
                    Standing::Destination
                } else {
                    Standing::Own { adopts: adopts[at] }
                };
                parts.push(Part { passage, standing });
                continue;
            }
            let raw = &text[segments[at].bytes.clone()];
            let material = unwrapped(raw);
            let is_pointed_back_at = at + 2 == segments.len() && adopts[at + 1];
            let is_whole_message = segments.len() == 1 && is_script(&material);
            if (at > 0 && adopts[at - 1]) || is_pointed_back_at || is_whole_message {
                if is_script(&material) || raw.trim_start().starts_with("```") {
                    parts.push(Part {
                        passage: Passage::script(&material, context),
                        standing: Standing::Adopted,
                    });
                }
                if !is_script(&material) {
                    parts.push(Part { passage: prose(material), standing: Standing::Adopted });
                }
            } else if material.contains(['/', '.']) && all_cues(&material).has(Cue::Diagnostic) {
                let passage = Passage::parse(material, Voice::Untrusted, context);
                parts.push(Part { passage, standing: Standing::Symptom });
            }
        }
        Self { proposal, parts, wants_repair, points_at_file }
    }

    /// Whether `text` is among the words that ask for something.
    pub fn asks_with(&self, text: &str) -> bool {
        let parts = self.parts.iter().filter(|part| part.standing != Standing::Symptom);
        let proposed = self.proposal.iter().map(|proposal| &proposal.passage);
        parts.map(|part| &part.passage).chain(proposed).any(|passage| {
            passage.text().match_indices(text).any(|(at, _)| {
                let phrase = passage.phrase_at(at);
                phrase.is_some_and(is_request)
            })
        })
    }
}

pub(super) fn may_revoke(text: &str) -> bool {
    let revokes = Cue::Negation | Cue::Withdrawal | Cue::Freeze | Cue::Ban;
    text.len() <= MAX_REVOCATION_BYTES && all_cues(text).has(revokes)
}

pub(super) fn is_request(phrase: &Phrase) -> bool {
    !phrase.negated && phrase.frame == Frame::Direct
}

/// Whether the words order something that they only point at: "run this", "follow these steps".
/// "Fix this issue" and "follow the repo's instructions" do not.
fn has_adoption(passage: &Passage) -> bool {
    passage.phrases.iter().any(|phrase| {
        if !is_request(phrase) || phrase.inherits || !phrase.imperative {
            return false;
        }
        let first_object = passage.objects(phrase).find(|token| {
            token.kind != Kind::Word
                || token.cues.has(Cue::Steps | Cue::Other | Cue::Document | Cue::Output)
        });
        let is_steps = |token: &Token| token.cues.has(Cue::Steps);
        let names_steps = first_object.is_some_and(is_steps)
            || passage
                .tokens(phrase)
                .iter()
                .any(|token| is_steps(token) && token.cues.has(Cue::Run));
        let points =
            phrase.cues.has(Cue::Deictic | Cue::Pronoun | Cue::Above | Cue::Assent | Cue::Anaphor);
        let is_elsewhere = passage.objects(phrase).any(|token| token.kind == Kind::Path) && !points;
        let is_bare = passage.objects(phrase).next().is_none();
        let runs = phrase.verbs.has(Cue::Run);
        (runs && (is_bare || (points && first_object.is_none())))
            || (names_steps && !is_elsewhere && (runs || (points && phrase.verbs.has(Cue::Use))))
            || (is_bare && phrase.verbs == Cues::NONE && phrase.cues.has(Cue::Anaphor))
    })
}

fn is_script(text: &str) -> bool {
    let mut lines =
        text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.next().is_some_and(starts_command)
        && (text.contains("<<") || text.contains("\\\n") || lines.all(starts_command))
}

/// Quotes around a whole message come from the way that it was passed.
fn unquoted(text: &str) -> &str {
    let inside = |quote| {
        text.strip_prefix(quote)?.strip_suffix(quote).filter(|inner: &&str| !inner.contains(quote))
    };
    inside('"').or_else(|| inside('\'')).unwrap_or(text)
}
