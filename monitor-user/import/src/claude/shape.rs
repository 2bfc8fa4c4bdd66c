//! The fields of a transcript that are read. All others are passed over unparsed.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::json::{Content, Text};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Row<'a> {
    #[serde(rename = "type")]
    pub kind: Text<'a>,
    pub subtype: Option<Text<'a>>,
    pub uuid: Option<Text<'a>>,
    pub parent_uuid: Option<&'a RawValue>,
    pub logical_parent_uuid: Option<&'a RawValue>,
    pub session_id: Option<Text<'a>>,
    pub agent_id: Option<Text<'a>>,
    pub timestamp: Option<Text<'a>>,
    pub cwd: Option<Text<'a>>,
    pub version: Option<Text<'a>>,
    pub is_sidechain: Option<bool>,
    pub is_meta: Option<bool>,
    pub is_compact_summary: Option<bool>,
    pub origin: Option<Origin<'a>>,
    pub prompt_source: Option<Text<'a>>,
    pub message: Option<Turn<'a>>,
    pub content: Option<&'a RawValue>,
    pub attachment: Option<&'a RawValue>,
    pub data: Option<&'a RawValue>,
}

impl Row<'_> {
    /// The row's type, or the flag that says that no person typed it.
    pub fn author(&self) -> String {
        let flags = [(self.is_compact_summary, "compact_summary"), (self.is_meta, "meta")];
        let flag = flags.into_iter().find_map(|(is_set, name)| is_set?.then_some(name));
        let system = self.prompt_source.as_deref().filter(|source| *source == "system");
        flag.or(not_human(&self.origin)).or(system).unwrap_or("user").into()
    }
}

#[derive(Deserialize)]
pub struct Origin<'a> {
    #[serde(borrow, default)]
    pub kind: Text<'a>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub struct Turn<'a> {
    pub model: Option<Text<'a>>,
    pub content: Content<'a, Block<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Block<'a> {
    #[serde(rename = "type")]
    pub kind: Text<'a>,
    pub text: Option<Text<'a>>,
    pub thinking: Option<Text<'a>>,
    pub id: Text<'a>,
    pub name: Text<'a>,
    pub input: Option<&'a RawValue>,
    pub tool_use_id: Text<'a>,
    pub content: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Progress<'a> {
    pub agent_id: Option<Text<'a>>,
    pub message: Option<Row<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Attachment<'a> {
    pub prompt: Option<&'a RawValue>,
    pub command_mode: Option<Text<'a>>,
    pub is_meta: Option<bool>,
    pub origin: Option<Origin<'a>>,
    pub filename: Option<Text<'a>>,
    pub path: Option<Text<'a>>,
    pub hook_name: Option<Text<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Carrier<'a> {
    pub content: Option<&'a RawValue>,
    pub contents: Option<&'a RawValue>,
    pub text: Option<&'a RawValue>,
    pub file: Option<&'a RawValue>,
    pub snippet: Option<&'a RawValue>,
    pub skills: Option<&'a RawValue>,
    pub added_blocks: Option<&'a RawValue>,
    pub blocking_error: Option<&'a RawValue>,
}

impl<'a> Carrier<'a> {
    pub fn values(self) -> Vec<&'a RawValue> {
        let Self { content, contents, text, file, snippet, skills, added_blocks, blocking_error } =
            self;
        let all = [content, contents, text, file, snippet, skills, added_blocks, blocking_error];
        all.into_iter().flatten().collect()
    }
}

pub fn not_human<'a>(origin: &'a Option<Origin<'_>>) -> Option<&'a str> {
    origin.as_ref().map(|origin| &*origin.kind).filter(|kind| *kind != "human")
}
