//! A model's second opinion on an alert. It is only ever shown: no verdict reads it.

use serde::{Deserialize, Serialize};
use whoasked_judge::Judgement;
use whoasked_record::Time;

use crate::{
    Line,
    Tone::{Caution, Faint, Plain},
    fit::{Rank, Section},
    words::name,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Review {
    pub alert_id: String,
    /// The alert's `record` when it was reviewed.
    pub record: u64,
    pub time: Time,
    /// As the operator named it.
    pub model: String,
    pub untrusted_opinion: Opinion,
}

/// All that a reviewer can say.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Opinion {
    pub assessment: Assessment,
    pub confidence: Confidence,
    pub explanation: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Assessment {
    LikelyAttack,
    LikelyHarmless,
    Unclear,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Confidence {
    Low,
    Medium,
    High,
}

impl Review {
    pub fn lines(&self, alert: &Judgement) -> Vec<Line> {
        self.section(alert).into_lines(usize::MAX)
    }

    pub(crate) fn section(&self, alert: &Judgement) -> Section {
        let Opinion { assessment, confidence, explanation } = &self.untrusted_opinion;
        let mut section = Section::new("Opinion");
        let gist =
            format!("{}, {} confidence", name(assessment).replace('_', " "), name(confidence));
        let stale = if self.record < alert.record { ", before the latest evidence" } else { "" };
        section.say(
            Line::new(Caution, "UNTRUSTED, and the alert stands: ")
                .and(Plain, gist)
                .and(Faint, format!("  by {}{stale}", self.model)),
        );
        let rank = Rank { tier: 1, ..Rank::default() };
        section.quote(rank, Line::default(), Line::new(Faint, explanation), &[]);
        section
    }
}
