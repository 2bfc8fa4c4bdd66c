//! What the user says through a tool: answers to its questions, and approval of its plan.

use serde_json::Value;

use super::{Form, Utterance};
use crate::authorship::Profile;

/// Whether this tool shows its input to the user, and returns their answer.
pub(crate) fn is_dialog(tool: &str, profile: &Profile) -> bool {
    profile
        .questions
        .iter()
        .chain(profile.plans.iter().map(|plan| &plan.tool))
        .any(|name| name == tool)
}

pub(crate) fn utterances(
    tool: &str,
    input: &str,
    result: &str,
    record: u64,
    profile: &Profile,
) -> Vec<Utterance> {
    if let Some(rejection) =
        profile.rejection.as_ref().filter(|rejection| result.starts_with(&rejection.starts))
    {
        let words = result
            .split_once(&rejection.after)
            .filter(|_| rejection.tools.iter().any(|name| name == tool));
        return words
            .map(|(_, words)| Utterance::new(record, words, Form::Attested, None))
            .into_iter()
            .collect();
    }
    if !is_dialog(tool, profile) {
        return Vec::new();
    }
    let input: Value = serde_json::from_str(input).unwrap_or_default();
    if let Some(plan) = profile.plans.iter().find(|plan| plan.tool == tool) {
        let text = input["plan"].as_str().unwrap_or(result);
        let is_approved = result.starts_with(&plan.approved);
        return is_approved
            .then(|| Utterance::new(record, text, Form::Plan, None))
            .into_iter()
            .collect();
    }
    let structured: Value = serde_json::from_str(result).unwrap_or_default();
    let questions = input["questions"].as_array().into_iter().flatten().enumerate();
    let answered = questions.filter_map(|(index, question)| {
        let asked = question["question"].as_str()?;
        let id = question["id"].as_str().map_or_else(|| index.to_string(), String::from);
        let given = &structured["answers"][id];
        let answer = given
            .as_str()
            .or(given["answers"][0].as_str())
            .or_else(|| quoted_answer(result, asked))?;
        let mut options = question["options"].as_array().into_iter().flatten();
        let picked = options.find(|option| option["label"] == answer);
        let description =
            picked.and_then(|option| option["description"].as_str()).unwrap_or_default();
        Some(Utterance::new(
            record,
            &format!("{answer}\n{description}"),
            Form::Attested,
            Some(asked),
        ))
    });
    answered.collect()
}

/// The answer in `"question"="answer"`. The model wrote the question, so the search starts after it.
fn quoted_answer<'a>(result: &'a str, question: &str) -> Option<&'a str> {
    let (_, rest) = result.split_once(&format!("\"{question}\"=\""))?;
    let end = ["\", \"", "\". ", "\" "].iter().filter_map(|end| rest.find(end)).min();
    Some(&rest[..end.or(rest.rfind('"'))?])
}
