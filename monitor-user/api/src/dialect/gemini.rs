//! Google's `generateContent` API, bare or inside Code Assist's `request` and `response` wrappers.
//! It accepts each name in camel case and in snake case.

use std::borrow::Cow;

use whoasked_record::Role;
use whoasked_wire::Fault;

use super::{Drafts, Parts, Prompt, append, drafts::Kind};
use crate::{
    json::Object,
    part::{Call, Outcome, Part},
};

/// What a part may hold besides text, a call or a result.
const WITHOUT_TEXT: [&str; 15] = [
    "inlineData",
    "inline_data",
    "fileData",
    "file_data",
    "executableCode",
    "executable_code",
    "codeExecutionResult",
    "code_execution_result",
    "toolCall",
    "toolResponse",
    "audioTranscription",
    "partMetadata",
    "thought",
    "thoughtSignature",
    "thought_signature",
];

pub(super) fn prompt<'a>(body: &Object<'a>) -> Result<Option<Prompt<'a>>, Fault> {
    if !body.has("contents") {
        return Ok(None);
    }
    let system = body.any(&["systemInstruction", "system_instruction"]);
    Ok(Some(Prompt {
        system: system.object()?.get("parts").or(system).items()?,
        tools: Some(body.get("tools")),
        history: body.get("contents").items()?,
        ..Prompt::default()
    }))
}

pub(super) fn content<'a>(content: &Object<'a>, parts: &mut Parts<'a>) -> Result<(), Fault> {
    let from_model = content.text("role") == "model";
    for (index, part) in content.get("parts").items()?.into_iter().enumerate() {
        let part = part.object()?;
        // A client may keep an answer in the pieces that it was streamed in.
        match (part.get("text").string(), parts.0.last_mut()) {
            (None, _) => other(&part, parts)?,
            (Some(text), _) if !from_model => parts.push(Part::message(Role::User, index, text))?,
            (Some(text), Some(Part::Reasoning(so_far))) if is_thought(&part) => {
                append(so_far, "", text)
            }
            (Some(text), _) if is_thought(&part) => parts.push(Part::Reasoning(text))?,
            (Some(text), Some(Part::Answer(so_far))) => append(so_far, "", text),
            (Some(text), _) => parts.push(Part::Answer(text))?,
        }
    }
    Ok(())
}

pub(super) fn reply<'a>(
    event: &Object<'a>,
    drafts: &mut Drafts,
    parts: &mut Parts<'a>,
) -> Result<(), Fault> {
    let candidates = event.get("response").object()?.get("candidates").or(event.get("candidates"));
    for candidate in candidates.items()? {
        let candidate = candidate.object()?;
        let reply = candidate.get("index").number().unwrap_or(0);
        for part in candidate.get("content").object()?.get("parts").items()? {
            let part = part.object()?;
            match part.get("text").string() {
                Some(text) if is_thought(&part) => {
                    drafts.write((reply, 0), Kind::Reasoning, &text)?
                }
                Some(text) => drafts.write((reply, 1), Kind::Answer, &text)?,
                None => {
                    drafts.finish_all(reply, parts)?;
                    other(&part, parts)?;
                }
            }
        }
        if candidate.has("finishReason") {
            drafts.finish_all(reply, parts)?;
        }
    }
    Ok(())
}

fn is_thought(part: &Object<'_>) -> bool {
    part.get("thought").raw() == "true"
}

fn other<'a>(part: &Object<'a>, parts: &mut Parts<'a>) -> Result<(), Fault> {
    let call = part.any(&["functionCall", "function_call"]).object()?;
    let result = part.any(&["functionResponse", "function_response"]).object()?;
    if call.has("willContinue") || call.has("partialArgs") {
        Err(Fault::Unsupported("call with streamed arguments"))
    } else if call.has("name") {
        // Clients add ids of their own, so an id cannot tell that a call is known.
        let (tool, input) = (call.text("name"), call.get("args").text());
        let input = if input.is_empty() { Cow::Borrowed("{}") } else { input };
        let key = Call::content_key(&tool, &input);
        parts.push(Part::Call(Call { key, id: call.text("id"), tool, input }))
    } else if result.has("name") {
        let response = result.get("response");
        let members = response.object()?;
        let text = match members.members().collect::<Vec<_>>()[..] {
            [(_, only)] => only.text(),
            _ => response.text(),
        };
        parts.push(Part::Result(Outcome {
            id: result.text("id"),
            tool: Some(result.text("name")),
            text,
        }))
    } else {
        match part.members().next() {
            Some((name, _)) if part.any(&WITHOUT_TEXT).is_null() => {
                parts.push(Part::Unknown(name.to_owned().into()))
            }
            _ => Ok(()),
        }
    }
}
