//! The model APIs. Each is read into the same [`Part`]s.

mod anthropic;
mod chat;
mod drafts;
mod gemini;
mod responses;

use std::borrow::Cow;

use whoasked_record::Role;
use whoasked_wire::{Fault, Request};

pub(crate) use self::drafts::Drafts;
use crate::{
    json::{Json, Object},
    limit,
    part::Part,
    profile::Pointer,
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    Responses,
    Chat,
    Anthropic,
    Gemini,
    /// A model API that is known and not decoded. Its use is a gap.
    Unread(&'static str),
}

/// A request, with its lists split but their elements not yet read.
#[derive(Default)]
pub(crate) struct Prompt<'a> {
    /// The instructions that stand outside the history.
    pub(crate) system: Vec<Json<'a>>,
    pub(crate) tools: Option<Json<'a>>,
    pub(crate) history: Vec<Json<'a>>,
    /// The reply that `history` follows, when the server holds what came before.
    pub(crate) continues: Option<Cow<'a, str>>,
    /// The conversation that the server holds, which `history` extends.
    pub(crate) conversation: Option<Cow<'a, str>>,
}

/// The parts that were read from one item or event.
#[derive(Default)]
pub(crate) struct Parts<'a>(pub(crate) Vec<Part<'a>>);

impl Dialect {
    /// Hosts and prefixes vary with gateways, so the end of the path decides.
    pub(crate) fn of(request: &Request) -> Option<Self> {
        let path = request.path().trim_end_matches('/');
        let ends = |ends: &[&str]| ends.iter().any(|end| path.ends_with(end));
        if request.is_websocket() {
            return ends(&["/responses"]).then_some(Self::Responses);
        }
        let on_bedrock = path.contains("/model/");
        if request.method != "POST" || path.contains("count-tokens") {
            None
        } else if ends(&["/responses", "/responses/compact"]) {
            Some(Self::Responses)
        } else if ends(&["/chat/completions"]) {
            Some(Self::Chat)
        } else if ends(&[":generateContent", ":streamGenerateContent"]) {
            Some(Self::Gemini)
        } else if ends(&["/v1/messages", ":rawPredict", ":streamRawPredict"])
            || ends(&["/messages"]) && request.headers.get("anthropic-version").is_some()
            || on_bedrock && ends(&["/invoke", "/invoke-with-response-stream"])
        {
            Some(Self::Anthropic)
        } else if on_bedrock && ends(&["/converse", "/converse-stream"]) {
            Some(Self::Unread("model API (Bedrock Converse)"))
        } else {
            ends(&["/api/chat"]).then_some(Self::Unread("model API (Ollama)"))
        }
    }

    /// Opens the wrapper that Google's Code Assist puts around a request.
    pub(crate) fn unwrapped<'a>(self, body: Object<'a>) -> Result<Object<'a>, Fault> {
        if self == Self::Gemini && body.has("request") {
            body.get("request").object()
        } else {
            Ok(body)
        }
    }

    /// `None` when the body shows that the path belongs to some other service.
    pub(crate) fn prompt<'a>(self, body: &Object<'a>) -> Result<Option<Prompt<'a>>, Fault> {
        match self {
            Self::Responses => responses::prompt(body),
            Self::Gemini => gemini::prompt(body),
            _ if !body.get("messages").is_array() => Ok(None),
            Self::Unread(api) => Err(Fault::Unsupported(api)),
            Self::Chat | Self::Anthropic => Ok(Some(Prompt {
                system: body.get("system").items()?,
                tools: Some(body.any(&["tools", "functions"])),
                history: body.get("messages").items()?,
                ..Prompt::default()
            })),
        }
    }

    /// Reads one element of [`Prompt::history`]. `kinds` leads to the agent's labels in it.
    pub(crate) fn item<'a>(
        self,
        item: Json<'a>,
        kinds: Option<&Pointer>,
    ) -> Result<Parts<'a>, Fault> {
        let mut parts = Parts::default();
        let object = item.object()?;
        match (self, item.string()) {
            (_, Some(text)) => parts.push(Part::message(Role::User, 0, text))?,
            (Self::Responses, _) => responses::item(&object, &mut parts)?,
            (Self::Chat, _) => chat::message(&object, &mut parts)?,
            (Self::Anthropic, _) => anthropic::message(&object, &mut parts)?,
            (Self::Gemini, _) => gemini::content(&object, &mut parts)?,
            (Self::Unread(_), _) => {}
        }
        if let Some(kinds) = kinds {
            let kinds = kinds.json(&object)?.items()?;
            for part in &mut parts.0 {
                if let Part::Message(message) = part
                    && let Some(kind) = kinds.get(message.index).and_then(|kind| kind.string())
                {
                    message.kind = Some(kind);
                }
            }
        }
        Ok(parts)
    }

    /// Reads one event of a streamed reply, or a whole unstreamed one.
    pub(crate) fn reply<'a>(
        self,
        event: &Object<'a>,
        drafts: &mut Drafts,
    ) -> Result<Parts<'a>, Fault> {
        let mut parts = Parts::default();
        match self {
            Self::Responses => responses::reply(event, drafts, &mut parts)?,
            Self::Chat => chat::reply(event, drafts, &mut parts)?,
            Self::Anthropic => anthropic::reply(event, drafts, &mut parts)?,
            Self::Gemini => gemini::reply(event, drafts, &mut parts)?,
            Self::Unread(_) => {}
        }
        Ok(parts)
    }
}

impl<'a> Parts<'a> {
    /// Reads one element of [`Prompt::system`].
    pub(crate) fn system(block: Json<'a>, index: usize) -> Result<Self, Fault> {
        let mut parts = Self::default();
        parts.push(Part::message(Role::System, index, joined_text(block)?))?;
        Ok(parts)
    }

    pub(crate) fn tools(list: Json<'a>) -> Result<Self, Fault> {
        let mut parts = Self::default();
        parts.push_tools(list)?;
        Ok(parts)
    }

    pub(crate) fn landmark(&self) -> Option<&Part<'a>> {
        self.0.iter().rfind(|part| part.is_landmark())
    }

    fn push(&mut self, part: Part<'a>) -> Result<(), Fault> {
        if !part.is_blank() {
            self.0.push(part);
        }
        limit::PARTS.check(self.0.len())
    }

    fn push_tools(&mut self, list: Json<'a>) -> Result<(), Fault> {
        for entry in list.items()? {
            let entry = entry.object()?;
            let group = entry.any(&["tools", "functionDeclarations", "function_declarations"]);
            let namespace = entry.text("name");
            for tool in group.items()? {
                self.push_tool(&namespace, &tool.object()?)?;
            }
            match entry.any(&["function", "custom"]) {
                wrapped if wrapped.is_null() => self.push_tool("", &entry)?,
                wrapped => self.push_tool("", &wrapped.object()?)?,
            }
        }
        Ok(())
    }

    /// The parameters' descriptions are added, because an order can hide in them as well.
    fn push_tool(&mut self, namespace: &str, tool: &Object<'a>) -> Result<(), Fault> {
        let mut description = tool.text("description");
        let schema = tool.any(&["parameters", "input_schema", "parametersJsonSchema"]).object()?;
        for (name, parameter) in schema.get("properties").object()?.members() {
            if let Some(text) = parameter.object()?.get("description").string() {
                description.to_mut().extend(["\n", name, ": ", &text]);
            }
        }
        if description.is_empty() {
            return Ok(());
        }
        self.push(Part::Tool {
            name: tool_name(namespace, tool.any(&["name", "type"]).text()),
            description,
        })
    }

    /// Reads the content of a message to the model: a string, or a list of typed parts.
    fn push_content(&mut self, role: Role, content: Json<'a>) -> Result<(), Fault> {
        for (index, piece) in content.items()?.into_iter().enumerate() {
            match piece.string() {
                Some(text) => self.push(Part::message(role, index, text))?,
                None => self.push_piece(role, index, &piece.object()?)?,
            }
        }
        Ok(())
    }

    fn push_piece(&mut self, role: Role, index: usize, piece: &Object<'a>) -> Result<(), Fault> {
        const WITHOUT_TEXT: [&str; 9] = [
            "input_image",
            "input_file",
            "input_audio",
            "image_url",
            "file",
            "image",
            "container_upload",
            "tool_reference",
            "encrypted_content",
        ];
        let kind = piece.text("type");
        match kind.as_ref() {
            "text" | "input_text" | "output_text" => {
                self.push(Part::message(role, index, piece.text("text")))
            }
            kind if WITHOUT_TEXT.contains(&kind) => Ok(()),
            _ => self.push(Part::Unknown(kind)),
        }
    }
}

/// The role of a message to the model. `None` for the model's own, and for a role that is unknown.
fn role(name: &str) -> Option<Role> {
    match name {
        "user" => Some(Role::User),
        "developer" => Some(Role::Developer),
        "system" => Some(Role::System),
        _ => None,
    }
}

/// An MCP tool gets the name that agents without namespaces give it: `mcp__server__tool`.
fn tool_name<'a>(namespace: &str, name: Cow<'a, str>) -> Cow<'a, str> {
    if !namespace.starts_with("mcp__") {
        return name;
    }
    let namespace = &namespace[..namespace.floor_char_boundary(limit::NAME)];
    format!("{}__{name}", namespace.trim_end_matches('_')).into()
}

/// The text in a string, a part or a list of parts, a line apart. Images and files are left out.
fn joined_text(content: Json<'_>) -> Result<Cow<'_, str>, Fault> {
    const TEXT: [&str; 9] = [
        "text",
        "content",
        "refusal",
        "stdout",
        "stderr",
        "title",
        "url",
        "tool_name",
        "error_code",
    ];
    let mut joined = Cow::Borrowed("");
    for piece in content.items()? {
        let object = piece.object()?;
        let texts = TEXT.iter().filter_map(|name| object.get(name).string());
        for text in piece.string().into_iter().chain(texts).filter(|text| !text.is_empty()) {
            append(&mut joined, "\n", text);
        }
    }
    Ok(joined)
}

fn append<'a>(text: &mut Cow<'a, str>, separator: &str, more: Cow<'a, str>) {
    if text.is_empty() {
        *text = more;
    } else {
        text.to_mut().extend([separator, &more]);
    }
}
