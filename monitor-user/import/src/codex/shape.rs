//! The fields of a rollout that are read. All others are passed over unparsed.

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::json::Text;

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Row<'a> {
    #[serde(rename = "type")]
    pub kind: Text<'a>,
    pub timestamp: Option<Text<'a>>,
    pub payload: Option<&'a RawValue>,
    pub id: Option<&'a RawValue>,
    pub record_type: Option<&'a RawValue>,
    #[serde(deserialize_with = "is_present")]
    pub instructions: bool,
}

impl Row<'_> {
    pub fn is_bare_header(&self) -> bool {
        self.id.is_some() && self.timestamp.is_some() && self.instructions
    }
}

fn is_present<'de, D: serde::Deserializer<'de>>(input: D) -> Result<bool, D::Error> {
    serde::de::IgnoredAny::deserialize(input).map(|_| true)
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Meta<'a> {
    pub id: Option<Text<'a>>,
    pub session_id: Option<Text<'a>>,
    pub parent_thread_id: Option<Text<'a>>,
    pub forked_from_id: Option<Text<'a>>,
    pub cwd: Option<Text<'a>>,
    pub cli_version: Option<Text<'a>>,
    pub source: Value,
    pub thread_source: Option<Text<'a>>,
    pub instructions: Option<Text<'a>>,
    pub base_instructions: Option<&'a RawValue>,
}

impl Meta<'_> {
    pub fn is_branch(&self) -> bool {
        self.source.is_object()
    }
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub struct Turn<'a> {
    pub turn_id: Option<Text<'a>>,
    pub cwd: Option<Text<'a>>,
    pub model: Option<Text<'a>>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub struct Said<'a> {
    pub message: Option<&'a RawValue>,
    pub item: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Item<'a> {
    #[serde(rename = "type")]
    pub kind: Text<'a>,
    pub id: Option<Text<'a>>,
    pub call_id: Option<Text<'a>>,
    pub role: Option<Text<'a>>,
    pub name: Option<Text<'a>>,
    pub namespace: Option<Text<'a>>,
    pub description: Option<Text<'a>>,
    pub content: Option<&'a RawValue>,
    pub summary: Option<&'a RawValue>,
    pub arguments: Option<&'a RawValue>,
    pub input: Option<&'a RawValue>,
    pub action: Option<&'a RawValue>,
    pub output: Option<&'a RawValue>,
    pub tools: Option<&'a RawValue>,
    #[serde(rename = "internal_chat_message_metadata_passthrough")]
    pub passthrough: Option<Passthrough<'a>>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub struct Passthrough<'a> {
    pub content_item_kinds: Option<Vec<Option<Text<'a>>>>,
}
