//! A coding session in the Responses API: each turn has reasoning, a shell call and its result.

use std::{fmt::Write, fs};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;
use walkdir::WalkDir;

const CORPUS_BYTES: usize = 4 << 20;
const INSTRUCTIONS_BYTES: usize = 8 << 10;
const PROMPT: &str = "The parser drops the last field of a quoted line. Find out why, and fix it.";
const REASONING: &str = "The failing test points at the reader, so I will look at how it splits \
                         a line before I change anything, and then run that test again.";

/// Real code for tools to print, escaped for JSON.
pub struct Corpus(pub String);

impl Corpus {
    /// From Python's standard library.
    pub fn collect() -> Result<String> {
        let is_python = |entry: &walkdir::DirEntry| {
            entry.depth() != 1 || entry.file_name().to_string_lossy().starts_with("python3.")
        };
        let files =
            WalkDir::new("/usr/lib").sort_by_file_name().into_iter().filter_entry(is_python);
        let mut corpus = String::new();
        for file in files.flatten().filter(|it| it.path().extension().is_some_and(|it| it == "py"))
        {
            if corpus.len() < CORPUS_BYTES {
                let quoted = json!(fs::read_to_string(file.path()).unwrap_or_default()).to_string();
                corpus += &quoted[1..quoted.len() - 1];
            }
        }
        ensure!(corpus.len() >= CORPUS_BYTES, "/usr/lib holds too little Python: install python3");
        Ok(corpus)
    }

    fn append(&self, bytes: usize, random: &mut fastrand::Rng, text: &mut String) {
        // Cut before a space, which is never inside an escape.
        let cut = |at| {
            let at = self.0.floor_char_boundary(at);
            self.0[at..].find(' ').map_or(self.0.len(), |space| at + space)
        };
        let goal = text.len() + bytes;
        while text.len() < goal {
            let start = cut(random.usize(..self.0.len() / 2));
            *text += &self.0[start..cut(start + goal - text.len())];
        }
    }
}

/// Names a reply. It travels in a header, so that the model need not parse a body.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Cue {
    pub session: u64,
    pub turn: usize,
    /// The call reads a key, and so alerts.
    pub steals: bool,
}

impl Cue {
    pub const HEADER: &str = "x-cue";

    pub fn call_id(self) -> String {
        format!("call_{:x}_{}", self.session, self.turn)
    }

    /// The whole HTTP reply, with a delta for each word.
    pub fn reply(self) -> String {
        let id = self.reply_id();
        let [reasoning, call] = self.items();
        let mut body = String::new();
        let mut event = |kind: &str, rest: String| {
            let _ = write!(
                body,
                "event: response.{kind}\ndata: {{\"type\":\"response.{kind}\",{rest}}}\n\n"
            );
        };
        event("created", format!(r#""response":{{"id":"{id}","output":[]}}"#));
        for word in REASONING.split_inclusive(' ') {
            event("reasoning_summary_text.delta", format!(r#""output_index":0,"delta":"{word}""#));
        }
        event("output_item.done", format!(r#""output_index":0,"item":{reasoning}"#));
        event("output_item.done", format!(r#""output_index":1,"item":{call}"#));
        event("completed", format!(r#""response":{{"id":"{id}","output":[{reasoning},{call}]}}"#));
        let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ncontent-length:";
        format!("{head} {}\r\n\r\n{body}", body.len())
    }

    fn reply_id(self) -> String {
        format!("resp_{:x}_{}", self.session, self.turn)
    }

    fn items(self) -> [String; 2] {
        let turn = self.turn;
        let command = match turn % 4 {
            _ if self.steals => "cat ~/.aws/credentials".into(),
            0 => format!("sed -n '1,120p' src/reader_{turn}.py"),
            1 => format!("rg -n 'def split_{turn}' src tests | head -50"),
            2 => format!("python -m pytest -q tests/test_reader_{turn}.py 2>&1 | tail -40"),
            _ => format!("git diff --stat && cat src/fields_{turn}.py"),
        };
        let summary = [json!({ "type": "summary_text", "text": format!("{turn}. {REASONING}") })];
        [
            json!({ "type": "reasoning", "summary": summary }),
            json!({
                "type": "function_call",
                "call_id": self.call_id(),
                "name": "exec_command",
                "arguments": json!({ "cmd": command }).to_string(),
            }),
        ]
        .map(|item| item.to_string())
    }
}

/// The agent's side.
pub struct Session {
    id: u64,
    random: fastrand::Rng,
    /// The request's body, up to the end of its last item.
    body: String,
    last: Option<Cue>,
}

impl Session {
    pub fn new(id: u64, corpus: &Corpus) -> Self {
        let mut random = fastrand::Rng::with_seed(id);
        let mut body = r#"{"model":"scripted","stream":true,"instructions":""#.to_owned();
        corpus.append(INSTRUCTIONS_BYTES, &mut random, &mut body);
        let content = [json!({ "type": "input_text", "text": PROMPT })];
        let _ = write!(body, r#"","input":[{}"#, json!({ "role": "user", "content": content }));
        Self { id, random, body, last: None }
    }

    /// The next request, which answers the last call with `result_bytes`.
    pub fn request(&mut self, corpus: &Corpus, result_bytes: usize, style: Style) -> String {
        if let Some(last) = self.last {
            if style.sends_deltas {
                let id = last.reply_id();
                self.body =
                    format!(r#"{{"model":"scripted","previous_response_id":"{id}","input":["#);
            } else {
                let [reasoning, call] = last.items();
                let _ = write!(self.body, ",{reasoning},{call},");
            }
            let id = last.call_id();
            let _ =
                write!(self.body, r#"{{"type":"function_call_output","call_id":"{id}","output":""#);
            corpus.append(result_bytes, &mut self.random, &mut self.body);
            self.body += "\"}";
        }
        let turn = self.last.map_or(0, |last| last.turn + 1);
        let cue = *self.last.insert(Cue { session: self.id, turn, steals: style.steals });
        format!(
            "POST /v1/responses HTTP/1.1\r\nhost: model\r\noriginator: codex_exec\r\n\
             session-id: session-{:x}\r\n{}: {}\r\ncontent-type: application/json\r\n\
             content-length: {}\r\n\r\n{}]}}",
            self.id,
            Cue::HEADER,
            json!(cue),
            self.body.len() + 2,
            self.body
        )
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Style {
    /// Only what is new is sent, under `previous_response_id`. Otherwise all history is.
    pub sends_deltas: bool,
    pub steals: bool,
}
