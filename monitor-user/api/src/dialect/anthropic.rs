//! Anthropic's Messages API.

use std::borrow::Cow;

use whoasked_record::Role;
use whoasked_wire::Fault;

use super::{Drafts, Parts, append, drafts::Kind, joined_text, role};
use crate::{
    json::{Json, Object},
    key::Key,
    part::{Message, Part},
};

pub(super) fn message<'a>(message: &Object<'a>, parts: &mut Parts<'a>) -> Result<(), Fault> {
    let name = message.text("role");
    let role = role(&name);
    if role.is_none() && name != "assistant" {
        return parts.push(Part::Unknown(name));
    }
    for (index, block) in message.get("content").items()?.into_iter().enumerate() {
        match (role, block.string()) {
            (Some(role), Some(text)) => parts.push(Part::message(role, index, text))?,
            (Some(role), None) => input(role, index, &block.object()?, parts)?,
            (None, Some(text)) => parts.push(Part::Answer(text))?,
            (None, None) => output(&block.object()?, parts)?,
        }
    }
    Ok(())
}

pub(super) fn reply<'a>(
    event: &Object<'a>,
    drafts: &mut Drafts,
    parts: &mut Parts<'a>,
) -> Result<(), Fault> {
    let slot = (0, event.get("index").number().unwrap_or(0));
    match event.text("type").as_ref() {
        "message" => message(event, parts),
        "message_start" => {
            let blocks = event.get("message").object()?.get("content").items()?;
            blocks.into_iter().try_for_each(|block| output(&block.object()?, parts))
        }
        "content_block_start" => {
            drafts.finish(slot, parts)?;
            let block = event.get("content_block");
            let (size, block) = (block.raw().len(), block.object()?);
            match block.text("type").as_ref() {
                "text" => drafts.grow(slot, Kind::Answer, size)?.text = block.text("text").into(),
                "thinking" => {
                    drafts.grow(slot, Kind::Reasoning, size)?.text = block.text("thinking").into();
                }
                kind if kind.ends_with("tool_use") => {
                    let draft = drafts.grow(slot, Kind::Call, size)?;
                    [draft.id, draft.tool, draft.initial] =
                        ["id", "name", "input"].map(|name| block.text(name).into_owned());
                }
                _ => output(&block, parts)?,
            }
            Ok(())
        }
        "content_block_delta" => {
            let delta = event.get("delta").object()?;
            let text = delta.any(&["text", "thinking", "partial_json"]).text();
            drafts.write(slot, Kind::Answer, &text)
        }
        "content_block_stop" => drafts.finish(slot, parts),
        "message_stop" => drafts.finish_all(0, parts),
        _ => Ok(()),
    }
}

fn input<'a>(
    role: Role,
    index: usize,
    block: &Object<'a>,
    parts: &mut Parts<'a>,
) -> Result<(), Fault> {
    let kind = block.text("type");
    match kind.as_ref() {
        "document" | "search_result" => parts.push(Part::Message(Message {
            role,
            index,
            text: attached(block)?,
            kind: Some(kind),
        })),
        kind if kind.ends_with("tool_result") => result(block, parts),
        "tool_addition" => {
            let tool = block.get("tool");
            parts.push_tools(tool.object()?.get("definition").or(tool))
        }
        "tool_removal" => Ok(()),
        _ => parts.push_piece(role, index, block),
    }
}

fn output<'a>(block: &Object<'a>, parts: &mut Parts<'a>) -> Result<(), Fault> {
    let kind = block.text("type");
    match kind.as_ref() {
        "text" => parts.push(Part::Answer(block.text("text"))),
        "thinking" | "redacted_thinking" => parts.push(Part::Reasoning(block.text("thinking"))),
        "compaction" => {
            parts.push(Part::Compaction(Key::new("compaction", &block.text("content"))))
        }
        "mcp_tool_listing" => parts.push_tools(block.get("tools")),
        "container_upload" | "fallback" => Ok(()),
        kind if kind.ends_with("tool_use") => {
            parts.push(Part::call(block.text("id"), block.text("name"), block.text("input")))
        }
        kind if kind.ends_with("tool_result") => result(block, parts),
        _ => parts.push(Part::Unknown(kind)),
    }
}

fn result<'a>(block: &Object<'a>, parts: &mut Parts<'a>) -> Result<(), Fault> {
    let mut text = Cow::Borrowed("");
    for piece in block.get("content").items()? {
        let more = match piece.object()? {
            page if page.text("type") == "web_fetch_result" => {
                attached(&page.get("content").object()?)?
            }
            attachment if is_attachment(&attachment) => attached(&attachment)?,
            _ => joined_text(piece)?,
        };
        if !more.is_empty() {
            append(&mut text, "\n", more);
        }
    }
    parts.push(Part::result(block.text("tool_use_id"), text))
}

fn is_attachment(block: &Object<'_>) -> bool {
    matches!(block.text("type").as_ref(), "document" | "search_result")
}

/// The text of a document or search result. A PDF has none.
fn attached<'a>(block: &Object<'a>) -> Result<Cow<'a, str>, Fault> {
    let source = block.get("source").object()?;
    let plain = if source.text("type") == "text" { source.get("data") } else { Json::NULL };
    joined_text(plain.or(source.get("content")).or(block.get("content")))
}
