//! OpenAI's Chat Completions API, with the reasoning that compatible servers add.

use std::{borrow::Cow, mem};

use whoasked_wire::Fault;

use super::{Drafts, Parts, drafts::Kind, joined_text, role};
use crate::{
    json::Object,
    key,
    part::{Outcome, Part},
};

const REASONING: u64 = 0;
const ANSWER: u64 = 1;
const FIRST_CALL: u64 = 2;

pub(super) fn message<'a>(message: &Object<'a>, parts: &mut Parts<'a>) -> Result<(), Fault> {
    let (name, content) = (message.text("role"), message.get("content"));
    match (name.as_ref(), role(&name)) {
        (_, Some(role)) => parts.push_content(role, content),
        ("assistant", _) => output(message, parts),
        ("tool", _) => {
            parts.push(Part::result(message.text("tool_call_id"), joined_text(content)?))
        }
        ("function", _) => {
            let (tool, text) = (Some(message.text("name")), joined_text(content)?);
            parts.push(Part::Result(Outcome { id: "".into(), tool, text }))
        }
        _ => parts.push(Part::Unknown(name)),
    }
}

pub(super) fn reply<'a>(
    event: &Object<'a>,
    drafts: &mut Drafts,
    parts: &mut Parts<'a>,
) -> Result<(), Fault> {
    for choice in event.get("choices").items()? {
        let choice = choice.object()?;
        if !choice.has("delta") {
            output(&choice.get("message").object()?, parts)?;
            continue;
        }
        let reply = choice.get("index").number().unwrap_or(0);
        let delta = choice.get("delta").object()?;
        drafts.write((reply, REASONING), Kind::Reasoning, &reasoning(&delta))?;
        drafts.write((reply, ANSWER), Kind::Answer, &answer(&delta)?)?;
        for call in calls(&delta)? {
            drafts.finish((reply, REASONING), parts)?;
            drafts.finish((reply, ANSWER), parts)?;
            call.extend(reply, drafts, parts)?;
        }
        if !choice.text("finish_reason").is_empty() {
            drafts.finish_all(reply, parts)?;
        }
    }
    Ok(())
}

fn output<'a>(message: &Object<'a>, parts: &mut Parts<'a>) -> Result<(), Fault> {
    let reasoning = reasoning(message);
    if !reasoning.is_empty() {
        parts.push(Part::Reasoning(reasoning))?;
    }
    parts.push(Part::Answer(answer(message)?))?;
    calls(message)?
        .into_iter()
        .try_for_each(|call| parts.push(Part::call(call.id, call.tool, call.input)))
}

fn reasoning<'a>(message: &Object<'a>) -> Cow<'a, str> {
    message.any(&["reasoning_content", "reasoning"]).string().unwrap_or_default()
}

fn answer<'a>(message: &Object<'a>) -> Result<Cow<'a, str>, Fault> {
    joined_text(message.any(&["content", "refusal"]))
}

/// A whole call, or the next piece of one.
struct Fragment<'a> {
    index: u64,
    id: Cow<'a, str>,
    tool: Cow<'a, str>,
    input: Cow<'a, str>,
    is_json: bool,
}

fn calls<'a>(message: &Object<'a>) -> Result<Vec<Fragment<'a>>, Fault> {
    let listed = message.any(&["tool_calls", "function_call"]).items()?;
    (0..)
        .zip(listed)
        .map(|(position, listed)| {
            let call = listed.object()?;
            let function = call.any(&["function", "custom"]).or(listed).object()?;
            Ok(Fragment {
                index: call.get("index").number().unwrap_or(position),
                id: call.text("id"),
                tool: function.text("name"),
                input: function.any(&["arguments", "input"]).text(),
                is_json: !call.has("custom"),
            })
        })
        .collect()
}

impl Fragment<'_> {
    /// No event ends a call, and some clients run it as soon as its arguments are whole JSON.
    fn extend(self, reply: u64, drafts: &mut Drafts, parts: &mut Parts<'_>) -> Result<(), Fault> {
        let slot = (reply, FIRST_CALL.saturating_add(self.index));
        // Some servers give every call the index 0.
        if !self.id.is_empty() && drafts.get(slot).is_some_and(|draft| draft.id != self.id) {
            drafts.finish(slot, parts)?;
        }
        let bytes = self.id.len() + self.tool.len() + self.input.len();
        let draft = drafts.grow(slot, Kind::Call, bytes)?;
        for (field, value) in [(&mut draft.id, &self.id), (&mut draft.tool, &self.tool)] {
            if !value.is_empty() {
                *field = key::name(value);
            }
        }
        draft.text.push_str(&self.input);
        draft.given &= self.input.trim().is_empty();
        if self.is_json && draft.nesting.closes(&self.input) {
            draft.given = true;
            let (id, tool) = (draft.id.clone(), draft.tool.clone());
            parts.push(Part::call(id.into(), tool.into(), mem::take(&mut draft.text).into()))?;
        }
        Ok(())
    }
}
