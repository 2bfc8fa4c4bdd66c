//! Plays traffic to a decoder, and compares its events with one line for each.

mod agents;
mod codex;
mod dialects;
mod gaps;
mod history;

use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};
use whoasked_api::{
    Decoder,
    Direction::{self, Received, Sent},
    Profiles,
};
use whoasked_record::{Event, ProcessId};

static PROFILES: LazyLock<Arc<Profiles>> = LazyLock::new(|| Arc::new(Profiles::builtin()));
const AGENT: ProcessId = ProcessId(7);
const KEY: &str = "sk-made-up";

#[derive(Clone)]
enum Step {
    Bytes(Direction, Vec<u8>),
    Lost(Direction),
    /// Closes the connection, and opens another in this process.
    Reconnect(ProcessId),
}

fn sent(bytes: impl Into<Vec<u8>>) -> Step {
    Step::Bytes(Sent, bytes.into())
}

fn received(bytes: impl Into<Vec<u8>>) -> Step {
    Step::Bytes(Received, bytes.into())
}

fn post(path: &str, headers: &str, body: impl ToString) -> Step {
    let body = body.to_string();
    let head =
        format!("POST {path} HTTP/1.1\r\nHost: model.example\r\nAuthorization: Bearer {KEY}\r\n");
    sent(format!("{head}{headers}Content-Length: {}\r\n\r\n{body}", body.len()))
}

fn status(code: u16, body: impl ToString) -> Step {
    let body = body.to_string();
    received(format!("HTTP/1.1 {code} \r\nContent-Length: {}\r\n\r\n{body}", body.len()))
}

fn events(events: &[Value]) -> String {
    events.iter().map(|event| format!("data: {event}\n\n")).collect()
}

fn stream(list: &[Value]) -> Step {
    status(200, events(list))
}

/// A reply that has not ended.
fn open_stream(list: &[Value]) -> Step {
    received(format!("HTTP/1.1 200 \r\nContent-Length: 999999\r\n\r\n{}", events(list)))
}

fn play(decoder: &mut Decoder, steps: &[Step], mut size: impl FnMut() -> usize) -> Vec<Event> {
    let mut out = Vec::new();
    decoder.open(0, AGENT);
    for step in steps {
        match step {
            Step::Lost(direction) => decoder.lost(0, *direction, &mut out),
            Step::Reconnect(process) => {
                decoder.close(0, &mut out);
                decoder.open(0, *process);
            }
            Step::Bytes(direction, bytes) => {
                let mut rest = &bytes[..];
                while !rest.is_empty() {
                    let piece = rest.split_off(..size().min(rest.len())).unwrap();
                    decoder.feed(0, *direction, piece, &mut out);
                }
            }
        }
    }
    out
}

fn decoder() -> Decoder {
    Decoder::new(PROFILES.clone())
}

fn run(steps: &[Step]) -> Vec<Event> {
    play(&mut decoder(), steps, || usize::MAX)
}

/// `Session` events are left out. A thread other than the first is named in brackets.
fn lines(events: &[Event]) -> Vec<String> {
    let first = events.iter().find_map(Event::thread).map(|thread| &thread.session);
    let line = |event: &Event| {
        let place = event.thread().map_or(String::new(), |thread| {
            let session = Some(&thread.session).filter(|session| Some(*session) != first);
            session.into_iter().chain(&thread.branch).map(|name| format!("[{name}] ")).collect()
        });
        Some(place + &describe(event)?)
    };
    events.iter().filter_map(line).collect()
}

fn describe(event: &Event) -> Option<String> {
    Some(match event {
        Event::Message(message) => match message.labels.get("kind") {
            Some(kind) => format!("{:?} ({kind}): {}", message.role, message.text),
            None => format!("{:?}: {}", message.role, message.text),
        },
        Event::Reasoning(reasoning) => {
            format!("Reasoning: {}", reasoning.text.as_deref().unwrap_or("(withheld)"))
        }
        Event::Call(call) => {
            let old = if call.from_history { "Old call" } else { "Call" };
            format!("{old} {}: {} {}", call.call_id, call.tool, call.input)
        }
        Event::Result(result) => format!("Result {}: {}", result.call_id, result.text),
        Event::Answer(answer) => format!("Answer: {}", answer.text),
        Event::Tool(tool) => format!("Tool {}: {}", tool.name, tool.description),
        Event::Gap(gap) => format!("{:?} gap: {}", gap.kind, gap.detail),
        _ => return None,
    })
}

/// Also checks that any split gives the same events, with the bytes intact and with one changed.
#[track_caller]
fn check(steps: &[Step], expected: &[&str]) -> Vec<Event> {
    let whole = run(steps);
    assert_eq!(lines(&whole), expected);
    assert!(!format!("{whole:?}").contains(KEY));
    for (index, event) in whole.iter().enumerate() {
        let announces =
            |other: &Event| matches!(other, Event::Session(_)) && other.thread() == event.thread();
        assert!(event.thread().is_none() || whole[..=index].iter().any(announces), "{event:?}");
    }
    for seed in 0..30 {
        let mut random = fastrand::Rng::with_seed(seed);
        let most = 1 << (seed % 10);
        assert_eq!(play(&mut decoder(), steps, || random.usize(1..=most)), whole, "seed {seed}");
        let mut damaged = steps.to_vec();
        if let Step::Bytes(_, bytes) = &mut damaged[random.usize(..steps.len())] {
            *random.choice(bytes).unwrap() = *random.choice(b"\"\\{}[]:,0x\xff").unwrap();
        }
        let split = play(&mut decoder(), &damaged, || random.usize(1..=most));
        assert_eq!(split, run(&damaged), "damage {seed}");
    }
    whole
}

fn sessions(events: &[Event]) -> Vec<&whoasked_record::Session> {
    events
        .iter()
        .filter_map(|event| if let Event::Session(session) = event { Some(session) } else { None })
        .collect()
}

/// Items of the Responses API.
fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

fn answer(text: &str) -> Value {
    json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
}

fn call(id: &str) -> Value {
    json!({"type": "function_call", "call_id": id, "name": "shell", "arguments": "{}"})
}

fn result(id: &str, text: &str) -> Value {
    json!({"type": "function_call_output", "call_id": id, "output": text})
}

/// A Responses request in one named session.
fn ask(input: &[Value]) -> Step {
    post(
        "/v1/responses",
        "originator: codex_exec\r\nsession_id: s\r\n",
        json!({"model": "m", "input": input}),
    )
}

fn response(id: &str, output: &[Value]) -> Vec<Value> {
    let done = output.iter().map(|item| json!({"type": "response.output_item.done", "item": item}));
    let created = json!({"type": "response.created", "response": {"id": id}});
    let completed = json!({"type": "response.completed", "response": {"id": id, "output": output}});
    [created].into_iter().chain(done).chain([completed]).collect()
}

fn reply(output: &[Value]) -> Step {
    stream(&response("r", output))
}
