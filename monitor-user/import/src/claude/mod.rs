//! Claude Code's transcripts.

mod shape;

use std::collections::HashSet;

use serde_json::value::RawValue;
use shape::{Attachment, Block, Carrier, Progress, Row, not_human};
use whoasked_record::Role;

use crate::{
    Fault,
    json::{self, Content, Text},
    log::{Identity, Reader},
    sink::{NAME_LABEL, Sink, kind, update},
};

const CONVERSATION_ROWS: [&str; 5] = ["user", "assistant", "attachment", "system", "progress"];

/// Rows that hold nothing that was said to or by the model.
const BOOKKEEPING_ROWS: [&str; 19] = [
    "agent-color",
    "agent-name",
    "agent-setting",
    "ai-title",
    "attribution-snapshot",
    "bridge-session",
    "content-replacement",
    "custom-title",
    "file-history-snapshot",
    "last-prompt",
    "mode",
    "permission-mode",
    "pr-link",
    "queue-operation",
    "saved_hook_context",
    "summary",
    "tag",
    "task-summary",
    "worktree-state",
];

/// Attachments that repeat the model's own to-do list.
const REMINDERS: [&str; 2] = ["task_reminder", "todo_reminder"];
const MAX_ATTACHMENT_DEPTH: u8 = 5;

/// What a row says of its file, if it is one of Claude Code's. Bookkeeping names no session.
pub(crate) fn identify(row: &str) -> Option<Identity> {
    let row: Row<'_> = serde_json::from_str(row).ok()?;
    if BOOKKEEPING_ROWS.contains(&&*row.kind) {
        return Some(Identity::default());
    }
    let is_ours = row.message.is_some() || row.session_id.is_some();
    (is_ours && CONVERSATION_ROWS.contains(&&*row.kind)).then(|| {
        let session: Option<String> = row.session_id.map(Into::into);
        let is_branch = row.is_sidechain == Some(true);
        Identity { parent: session.clone().filter(|_| is_branch), id: session, is_branch }
    })
}

pub(crate) struct Transcript<'a> {
    /// A sub-agent's rows can be both in its own file and in its parent's `agent_progress` rows.
    seen_in_branches: &'a mut HashSet<String>,
    /// The id in the last row, which changes when a session is resumed.
    stated_session: Option<String>,
}

impl<'a> Transcript<'a> {
    pub fn new(seen_in_branches: &'a mut HashSet<String>) -> Self {
        Self { seen_in_branches, stated_session: None }
    }

    fn enter(&mut self, row: &Row<'_>, sink: &mut Sink) {
        if let Some(id) = row.session_id.as_deref() {
            let has_changed = self.stated_session.as_deref().is_some_and(|last| last != id);
            // A resumed session carries on from an earlier row. One that does not is another.
            if has_changed && row.parent_uuid.is_none() && row.logical_parent_uuid.is_none() {
                id.clone_into(&mut sink.now.thread.session);
                sink.now.cwd = None;
            }
            update(&mut self.stated_session, id);
        }
        sink.time = row.timestamp.as_ref().and_then(Text::time).unwrap_or(sink.time);
        if let Some(cwd) = &row.cwd {
            sink.set_cwd(cwd);
        }
        if let Some(version) = &row.version {
            update(&mut sink.now.version, version);
        }
        sink.now.thread.branch = (row.is_sidechain == Some(true))
            .then(|| row.agent_id.as_deref().unwrap_or("sidechain").into());
    }

    fn progress(&mut self, data: &RawValue, sink: &mut Sink) -> Result<(), Fault> {
        // Most progress is a command's output so far, which its result repeats.
        if json::type_of(data)? != "agent_progress" {
            return Ok(());
        }
        let progress: Progress<'_> = json::parse(data)?;
        sink.now.thread.branch = Some(progress.agent_id.map_or("sidechain".into(), Into::into));
        progress.message.map_or(Ok(()), |row| self.turn(row, sink))
    }

    fn turn(&mut self, row: Row<'_>, sink: &mut Sink) -> Result<(), Fault> {
        if let (Some(_), Some(uuid)) = (&sink.now.thread.branch, row.uuid.as_deref())
            && !self.seen_in_branches.insert(uuid.into())
        {
            return Ok(());
        }
        let author = (&*row.kind == "user").then(|| row.author());
        let Some(message) = row.message else { return Err(Fault::Misshapen) };
        let is_main = sink.now.thread.branch.is_none();
        if let Some(model) = message.model.filter(|model| is_main && &**model != "<synthetic>") {
            update(&mut sink.now.model, &model);
        }
        let blocks = match message.content {
            Content::Text(text) => vec![Block { text: Some(text), ..Block::default() }],
            Content::Parts(blocks) => blocks,
        };
        let mut outcome = Ok(());
        for (part, block) in blocks.into_iter().enumerate() {
            outcome = outcome.and(block.record(part, author.as_deref(), sink));
        }
        outcome
    }
}

impl Reader for Transcript<'_> {
    fn row_start(&self) -> &'static str {
        r#"{"parentUuid":"#
    }

    fn row(&mut self, row: &str, sink: &mut Sink) -> Result<(), Fault> {
        let row: Row<'_> = serde_json::from_str(row)?;
        if !CONVERSATION_ROWS.contains(&&*row.kind) {
            let is_known = BOOKKEEPING_ROWS.contains(&&*row.kind);
            return if is_known { Ok(()) } else { Err(Fault::unknown(&row.kind)) };
        }
        self.enter(&row, sink);
        match &*row.kind {
            "progress" => row.data.map_or(Ok(()), |data| self.progress(data, sink)),
            "attachment" => attachment(row.attachment.ok_or(Fault::Misshapen)?, sink),
            "system" if row.subtype.as_deref() == Some("local_command") => {
                sink.message(Role::User, 0, kind("local_command"), json::text_of(row.content));
                Ok(())
            }
            "system" => Ok(()),
            _ => self.turn(row, sink),
        }
    }
}

impl Block<'_> {
    /// `author` is `None` for the model.
    fn record(self, part: usize, author: Option<&str>, sink: &mut Sink) -> Result<(), Fault> {
        match (&*self.kind, self.text, author) {
            (name, ..) if name.ends_with("tool_use") => {
                let input = self.input.map_or("", RawValue::get);
                sink.call(self.id.into(), self.name.into(), input.into());
            }
            (name, ..) if name.ends_with("tool_result") => {
                sink.result(self.tool_use_id.into(), json::text_of(self.content));
            }
            ("thinking" | "redacted_thinking", ..) => {
                sink.reasoning(self.thinking.unwrap_or_default().into());
            }
            ("text" | "", Some(text), Some(author)) => {
                sink.message(Role::User, part, kind(author), text.into());
            }
            ("text" | "", Some(text), None) => sink.answer(text.into()),
            ("image" | "document", ..) => {}
            (name, ..) => return Err(Fault::unknown(name)),
        }
        Ok(())
    }
}

fn attachment(raw: &RawValue, sink: &mut Sink) -> Result<(), Fault> {
    let name = json::type_of(raw)?;
    if REMINDERS.contains(&&*name) {
        return Ok(());
    }
    let attachment: Attachment<'_> = json::parse(raw)?;
    if name == "queued_command" {
        let author = match attachment.command_mode.as_deref() {
            _ if attachment.is_meta == Some(true) => "meta",
            None | Some("prompt") => not_human(&attachment.origin).unwrap_or("queued_command"),
            Some(mode) => mode,
        };
        sink.message(Role::User, 0, kind(author), json::text_of(attachment.prompt));
        return Ok(());
    }
    let mut texts = Vec::new();
    collect_text(raw, MAX_ATTACHMENT_DEPTH, &mut texts);
    texts.retain(|text| !text.is_empty());
    if !texts.is_empty() {
        let mut labels = kind(&format!("attachment.{name}"));
        let source = attachment.filename.or(attachment.path).or(attachment.hook_name);
        labels.extend(source.map(|source| (NAME_LABEL.into(), source.into())));
        sink.message(Role::User, 0, labels, texts.join("\n"));
    }
    Ok(())
}

/// Attachments come in dozens of types, which all keep their text under a few keys.
fn collect_text(value: &RawValue, depth: u8, texts: &mut Vec<String>) {
    let inner = match value.get().as_bytes().first() {
        Some(b'"') => return texts.push(json::text_of(Some(value))),
        Some(b'[') if depth > 0 => json::parse(value).unwrap_or_default(),
        Some(b'{') if depth > 0 => json::parse(value).map(Carrier::values).unwrap_or_default(),
        _ => return,
    };
    inner.into_iter().for_each(|value| collect_text(value, depth - 1, texts));
}
