//! Codex's rollouts.
//!
//! There are three generations: one JSON document with `items`; JSON Lines of bare items under a
//! header; and JSON Lines of `{timestamp, type, payload}`, whose events tell what the user typed.

mod shape;

use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use shape::{Item, Meta, Row, Said, Turn};
use whoasked_record::{Event, Message, Role, Tool, label};

use crate::{
    Fault,
    json::{self, Content, Part, Text},
    log::{Identity, Reader},
    sink::{Labels, Sink, kind, update},
};

const TYPED: &str = "user_message";
const NOT_TYPED: &str = "response_item";
/// How many records may lie between a message and the event that says that it was typed.
const ECHO_DISTANCE: usize = 32;

/// Types of row and of item that hold nothing readable that was said to or by the model.
const BOOKKEEPING: [&str; 13] = [
    "compaction",
    "compaction_summary",
    "compaction_trigger",
    "configuration_update",
    "context_compaction",
    "dynamic_tools_updated",
    "ghost_snapshot",
    "id_allocation",
    "inter_agent_communication_metadata",
    "realtime_item",
    "security_risk_score",
    "token_usage_record",
    "world_state",
];

/// What a row says of its file, if it is one of Codex's. Only a header names the session.
pub(crate) fn identify(text: &str) -> Option<Identity> {
    let row: Row<'_> = serde_json::from_str(text).ok()?;
    let header = match (&*row.kind, row.payload) {
        ("session_meta", Some(payload)) => payload.get(),
        ("response_item" | "event_msg" | "turn_context", Some(_)) => "{}",
        ("", None) if row.is_bare_header() => text,
        ("function_call" | "local_shell_call", None) => "{}",
        _ => return row.record_type.map(|_| Identity::default()),
    };
    let meta: Meta<'_> = serde_json::from_str(header).ok()?;
    let is_branch = meta.is_branch();
    let spawner = meta.source.pointer("/subagent/thread_spawn/parent_thread_id");
    let root = meta.session_id.as_deref().filter(|root| Some(*root) != meta.id.as_deref());
    let parent = root.or(meta.parent_thread_id.as_deref()).or(spawner.and_then(Value::as_str));
    let parent = parent.filter(|_| is_branch).map(Into::into);
    Some(Identity { id: meta.id.map(Into::into), parent, is_branch })
}

/// The rows of a first-generation rollout.
pub(crate) fn document_rows(text: &str) -> Option<Vec<&str>> {
    #[derive(Deserialize)]
    struct Document<'a> {
        #[serde(borrow)]
        session: &'a RawValue,
        items: Vec<&'a RawValue>,
    }
    let document: Document<'_> = serde_json::from_str(text).ok()?;
    Some([document.session].into_iter().chain(document.items).map(RawValue::get).collect())
}

#[derive(Default)]
pub(crate) struct Rollout {
    /// Set for a sub-agent.
    branch: Option<String>,
    /// The parent's own file is read too, so the copy of its history in this one is left out.
    has_parent: bool,
    is_fork: bool,
    /// The turn being read is one that a forked sub-agent copied from its parent.
    is_inherited: bool,
    has_header: bool,
    thread_source: Option<String>,
    has_typed_events: bool,
    /// Typed text whose event came before its message.
    awaited: Option<String>,
}

impl Rollout {
    pub fn new(branch: Option<String>, has_parent: bool) -> Self {
        Self { branch, has_parent, ..Self::default() }
    }

    fn header(&mut self, meta: Meta<'_>, sink: &mut Sink) {
        let is_first = !std::mem::replace(&mut self.has_header, true);
        // A fork goes on with its parent's header. Any other is that of a further session.
        match meta.id.as_deref() {
            _ if is_first => {}
            Some(id) if !self.is_fork && self.branch.is_none() && id != sink.now.thread.session => {
                id.clone_into(&mut sink.now.thread.session);
                self.branch = meta.is_branch().then(|| id.into());
                sink.now.thread.branch.clone_from(&self.branch);
                sink.now.cwd = None;
            }
            _ => return,
        }
        self.is_fork = meta.forked_from_id.is_some();
        let implied = meta.is_branch().then(|| "subagent".into());
        self.thread_source = meta.thread_source.map(Into::into).or(implied);
        sink.now.version = meta.cli_version.map(Into::into);
        sink.set_cwd(&meta.cwd.unwrap_or_default());
        let base = meta.base_instructions.and_then(|base| json::parse::<Part<'_>>(base).ok()?.text);
        for text in base.into_iter().chain(meta.instructions).filter(|text| !text.is_empty()) {
            sink.message(Role::System, 0, Labels::new(), text.into());
        }
    }

    fn event(&mut self, payload: &RawValue, sink: &mut Sink) -> Result<(), Fault> {
        match &*json::type_of(payload)? {
            "task_started" | "turn_started" => self.turn(json::parse(payload)?, sink),
            _ if self.is_skipping() => {}
            "user_message" => {
                self.typed(json::text_of(json::parse::<Said<'_>>(payload)?.message), sink)
            }
            "item_completed" => {
                let item = json::parse::<Said<'_>>(payload)?.item.ok_or(Fault::Misshapen)?;
                if json::type_of(item)? == "UserMessage" {
                    self.typed(json::text_of(json::parse::<Item<'_>>(item)?.content), sink);
                }
            }
            // The other events repeat items for the screen.
            _ => {}
        }
        Ok(())
    }

    fn turn(&mut self, turn: Turn<'_>, sink: &mut Sink) {
        if let Some(branch) = self.branch.as_ref().filter(|_| self.is_fork) {
            self.is_inherited = turn.turn_id.is_some_and(|turn| is_older(&turn, branch));
            sink.now.thread.branch = (!self.is_inherited).then(|| branch.clone());
        }
        sink.set_cwd(&turn.cwd.unwrap_or_default());
        if let Some(model) = turn.model {
            update(&mut sink.now.model, &model);
        }
    }

    fn is_skipping(&self) -> bool {
        self.is_inherited && self.has_parent
    }

    /// Marks the message that the user typed, which is usually the one just before the event.
    fn typed(&mut self, text: String, sink: &mut Sink) {
        self.has_typed_events = true;
        let recent = sink.records.iter_mut().rev().take(ECHO_DISTANCE);
        let mut messages = recent.map_while(|record| match &mut record.event {
            Event::Message(message) => Some(Some(message)),
            Event::Session(_) => Some(None),
            _ => None,
        });
        let is_it = |message: &&mut Message| message.role == Role::User && message.text == text;
        match messages.find_map(|message| message.filter(is_it)) {
            Some(message) => drop(message.labels.entry(label::KIND.into()).or_insert(TYPED.into())),
            None if text.is_empty() => {}
            None => {
                sink.message(Role::User, 0, self.labels(Some(TYPED)), text.clone());
                self.awaited = Some(text);
            }
        }
    }

    fn item(&mut self, raw: &str, sink: &mut Sink) -> Result<(), Fault> {
        let item: Item<'_> = serde_json::from_str(raw)?;
        let call_id = || item.call_id.as_deref().or(item.id.as_deref()).unwrap_or("").to_owned();
        match &*item.kind {
            "message" => return self.message(item, sink),
            "reasoning" => {
                let texts = [json::text_of(item.summary), json::text_of(item.content)];
                sink.reasoning(texts.join("\n").trim().into());
            }
            "tool_search_output" => {
                sink.result(call_id(), String::new());
                tools(item.tools, None, sink)?;
            }
            name if name.ends_with("_output") => sink.result(call_id(), json::text_of(item.output)),
            name if name.ends_with("_call") => {
                let tool = item.name.as_deref().unwrap_or(name.trim_end_matches("_call"));
                let input = json::text_of(item.arguments.or(item.input).or(item.action));
                sink.call(call_id(), qualified(item.namespace.as_deref(), tool), input);
            }
            "agent_message" => self.relayed(item, sink),
            "additional_tools" => tools(item.tools, None, sink)?,
            name if BOOKKEEPING.contains(&name) => {}
            name => return Err(Fault::unknown(name)),
        }
        Ok(())
    }

    fn message(&mut self, item: Item<'_>, sink: &mut Sink) -> Result<(), Fault> {
        let content: Content<'_, Part<'_>> = json::parse(item.content.ok_or(Fault::Misshapen)?)?;
        let role = match item.role.as_deref() {
            Some("assistant") => {
                sink.answer(content.joined());
                return Ok(());
            }
            Some("user") => Role::User,
            Some("developer") => Role::Developer,
            _ => Role::System,
        };
        let kinds =
            item.passthrough.and_then(|passed| passed.content_item_kinds).unwrap_or_default();
        for (part, text) in content.into_texts().into_iter().enumerate() {
            let Some(text) = text else { continue };
            if role == Role::User && self.awaited.take_if(|typed| *typed == text).is_some() {
                continue;
            }
            if sink.now.cwd.is_none() {
                sink.set_cwd(stated_cwd(&text).unwrap_or(""));
            }
            let kind = kinds.get(part).and_then(|kind| kind.as_deref());
            sink.message(role, part, self.labels(kind), text);
        }
        Ok(())
    }

    /// What another agent of the same session sent.
    fn relayed(&self, item: Item<'_>, sink: &mut Sink) {
        sink.message(
            Role::User,
            0,
            self.labels(Some("agent_message")),
            json::text_of(item.content),
        );
    }

    fn labels(&self, name: Option<&str>) -> Labels {
        let mut labels = name.map(kind).unwrap_or_default();
        let source = self.thread_source.clone().filter(|_| !self.is_inherited);
        labels.extend(source.map(|source| (label::THREAD_SOURCE.into(), source)));
        labels
    }
}

impl Reader for Rollout {
    fn row_start(&self) -> &'static str {
        r#"{"timestamp":"#
    }

    fn row(&mut self, text: &str, sink: &mut Sink) -> Result<(), Fault> {
        let row: Row<'_> = serde_json::from_str(text)?;
        sink.time = row.timestamp.as_ref().and_then(Text::time).unwrap_or(sink.time);
        match (&*row.kind, row.payload) {
            ("session_meta", Some(payload)) => self.header(json::parse(payload)?, sink),
            ("turn_context", Some(payload)) => self.turn(json::parse(payload)?, sink),
            ("event_msg", Some(payload)) => self.event(payload, sink)?,
            _ if self.is_skipping() => {}
            ("response_item", Some(payload)) => self.item(payload.get(), sink)?,
            ("compacted", Some(payload)) => {
                let summary = json::text_of(json::parse::<Said<'_>>(payload)?.message);
                if !summary.is_empty() {
                    sink.message(Role::User, 0, self.labels(Some("compacted")), summary);
                }
            }
            ("", None) if row.is_bare_header() => self.header(serde_json::from_str(text)?, sink),
            ("", None) if row.record_type.is_some() => {}
            (_, None) => self.item(text, sink)?,
            ("inter_agent_communication", Some(payload)) => {
                self.relayed(json::parse(payload)?, sink)
            }
            (name, Some(_)) if BOOKKEEPING.contains(&name) => {}
            (name, Some(_)) => return Err(Fault::unknown(name)),
        }
        Ok(())
    }

    /// In a log that marks what was typed, the lack of a mark is evidence too.
    fn finish(&mut self, sink: &mut Sink) {
        for record in sink.records.iter_mut().filter(|_| self.has_typed_events) {
            if let Event::Message(Message { role: Role::User, labels, .. }) = &mut record.event {
                labels.entry(label::KIND.into()).or_insert_with(|| NOT_TYPED.into());
            }
        }
    }
}

/// Tools offered to the model, alone or in one level of namespaces.
fn tools(list: Option<&RawValue>, namespace: Option<&str>, sink: &mut Sink) -> Result<(), Fault> {
    for tool in list.map_or(Ok(Vec::new()), json::parse::<Vec<Item<'_>>>)? {
        let name = qualified(namespace, tool.name.as_deref().unwrap_or(""));
        let description = tool.description.unwrap_or_default().into();
        sink.push(|thread| Event::Tool(Tool { thread, name: name.clone(), description }));
        if namespace.is_none() {
            tools(tool.tools, Some(&name), sink)?;
        }
    }
    Ok(())
}

fn qualified(namespace: Option<&str>, name: &str) -> String {
    match namespace {
        Some(server) if server.starts_with("mcp__") => {
            format!("{}__{name}", server.trim_end_matches('_'))
        }
        _ => name.into(),
    }
}

/// Version 7 UUIDs start with their time in milliseconds.
fn is_older(id: &str, other: &str) -> bool {
    fn time(id: &str) -> Option<&str> {
        id.get(..13).filter(|_| id.get(13..15) == Some("-7"))
    }
    time(id).zip(time(other)).is_some_and(|(time, other)| time < other)
}

/// Headers of the second generation have no working folder.
fn stated_cwd(text: &str) -> Option<&str> {
    let context = text.strip_prefix("<environment_context>")?;
    let (_, rest) = context.split_once("<cwd>").or(context.split_once("working directory: "))?;
    rest.split(['<', '\n']).next()
}
