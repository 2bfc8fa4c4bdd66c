//! OpenAI's Responses API, over HTTP and WebSocket.

use whoasked_record::Role;
use whoasked_wire::Fault;

use super::{Drafts, Parts, Prompt, append, joined_text, role, tool_name};
use crate::{json::Object, key::Key, part::Part};

pub(super) fn prompt<'a>(body: &Object<'a>) -> Result<Option<Prompt<'a>>, Fault> {
    let is_template = body.get("prompt").object()?.has("id");
    let names_a_model = is_template || body.has("model") || body.has("previous_response_id");
    let adds_to_socket = body.text("type").starts_with("response.") && body.has("input");
    if !names_a_model && !adds_to_socket {
        return Ok(None);
    }
    let conversation = body.get("conversation");
    Ok(Some(Prompt {
        system: body.get("instructions").items()?,
        tools: Some(body.get("tools")),
        history: body.get("input").items()?,
        continues: body.get("previous_response_id").string(),
        conversation: conversation.object()?.get("id").or(conversation).string(),
    }))
}

pub(super) fn reply<'a>(
    event: &Object<'a>,
    drafts: &mut Drafts,
    parts: &mut Parts<'a>,
) -> Result<(), Fault> {
    let (items, repeats) = match event.text("type").as_ref() {
        "response.output_item.done" => (event.get("item"), false),
        "response.completed" | "response.incomplete" | "response.failed" => {
            (event.get("response").object()?.get("output"), true)
        }
        "" if event.text("object") != "response.compaction" => (event.get("output"), false),
        _ => return Ok(()),
    };
    for output in items.items()? {
        let mut read = Parts::default();
        item(&output.object()?, &mut read)?;
        for part in read.0 {
            if drafts.give(part.key())? || !repeats {
                parts.push(part)?;
            }
        }
    }
    Ok(())
}

pub(super) fn item<'a>(item: &Object<'a>, parts: &mut Parts<'a>) -> Result<(), Fault> {
    let kind = item.text("type");
    let id = item.any(&["call_id", "id"]).text();
    match kind.as_ref() {
        "" | "message" if item.has("role") => message(item, parts),
        // What one agent tells another has no role, and is certainly not the user's.
        "agent_message" => parts.push_content(Role::Developer, item.get("content")),
        "reasoning" => {
            let mut text = joined_text(item.get("summary"))?;
            let content = joined_text(item.get("content"))?;
            if !content.is_empty() {
                append(&mut text, "\n", content);
            }
            parts.push(Part::Reasoning(text))
        }
        "compaction" | "compaction_summary" | "context_compaction" => {
            parts.push(Part::Compaction(Key::new("compaction", &item.text("encrypted_content"))))
        }
        "additional_tools" | "mcp_list_tools" | "tool_search_output" => {
            parts.push_tools(item.get("tools"))
        }
        ""
        | "item_reference"
        | "compaction_trigger"
        | "configuration_update"
        | "mcp_approval_request"
        | "mcp_approval_response" => Ok(()),
        kind if kind.ends_with("_call_output") || kind == "program_output" => {
            parts.push(Part::result(id, joined_text(item.any(&["output", "result"]))?))
        }
        kind if kind.ends_with("_call") || kind == "program" => {
            let name = item.get("name").string();
            let name = name.unwrap_or_else(|| kind.trim_end_matches("_call").to_owned().into());
            let input = item.any(&[
                "arguments",
                "input",
                "action",
                "actions",
                "operation",
                "code",
                "queries",
            ]);
            let tool = tool_name(&item.text("namespace"), name);
            parts.push(Part::call(id.clone(), tool, input.text()))?;
            // A tool that the server ran brings its result along.
            match item.any(&["output", "results"]) {
                output if output.is_null() => Ok(()),
                output => parts.push(Part::result(id, joined_text(output)?)),
            }
        }
        _ => parts.push(Part::Unknown(kind)),
    }
}

fn message<'a>(item: &Object<'a>, parts: &mut Parts<'a>) -> Result<(), Fault> {
    let (name, content) = (item.text("role"), item.get("content"));
    match role(&name) {
        Some(role) => parts.push_content(role, content),
        None if name == "assistant" => parts.push(Part::Answer(joined_text(content)?)),
        None => parts.push(Part::Unknown(name)),
    }
}
