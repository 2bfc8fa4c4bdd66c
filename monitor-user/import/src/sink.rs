//! Collects the records of one file.

use std::collections::{BTreeMap, HashMap};

use whoasked_record::{
    Answer, Call, CallResult, Event, Message, Reasoning, Record, Role, Session, Thread, Time, label,
};

use crate::Agent;

/// The label of a message that comes from a file or a hook, which it names.
pub(crate) const NAME_LABEL: &str = "name";

pub(crate) struct Sink {
    pub records: Vec<Record>,
    /// What holds for the row being read.
    pub now: Session,
    pub time: Time,
    /// The working folder now. That of the session stays where it began.
    cwd: Option<String>,
    announced: HashMap<Thread, Session>,
}

impl Sink {
    pub fn new(agent: Agent, thread: Thread) -> Self {
        Self {
            records: Vec::new(),
            now: Session { thread, agent: agent.name().into(), ..Session::default() },
            time: Time::default(),
            cwd: None,
            announced: HashMap::new(),
        }
    }

    pub fn set_cwd(&mut self, cwd: &str) {
        if !cwd.starts_with('/') {
            return;
        }
        update(&mut self.cwd, cwd);
        if self.now.cwd.is_none() {
            self.now.cwd = Some(cwd.into());
            self.now.home = home_of(cwd).map(Into::into).or(self.now.home.take());
        }
    }

    pub fn message(&mut self, role: Role, part: usize, labels: Labels, text: String) {
        let part = u32::try_from(part).unwrap_or(u32::MAX);
        self.push(|thread| Event::Message(Message { thread, role, part, labels, text }));
    }

    pub fn reasoning(&mut self, text: String) {
        let text = Some(text).filter(|text| !text.is_empty());
        self.push(|thread| Event::Reasoning(Reasoning { thread, text }));
    }

    pub fn call(&mut self, call_id: String, tool: String, input: String) {
        let (cwd, from_history) = (self.cwd.clone(), false);
        self.push(|thread| Event::Call(Call { thread, call_id, tool, input, cwd, from_history }));
    }

    pub fn result(&mut self, call_id: String, text: String) {
        self.push(|thread| Event::Result(CallResult { thread, call_id, text, withheld: None }));
    }

    pub fn answer(&mut self, text: String) {
        self.push(|thread| Event::Answer(Answer { thread, text }));
    }

    pub fn push(&mut self, event: impl FnOnce(Thread) -> Event) {
        if self.announced.get(&self.now.thread) != Some(&self.now) {
            self.announced.insert(self.now.thread.clone(), self.now.clone());
            self.records.push(Record { time: self.time, event: Event::Session(self.now.clone()) });
        }
        self.records.push(Record { time: self.time, event: event(self.now.thread.clone()) });
    }
}

pub(crate) type Labels = BTreeMap<String, String>;

pub(crate) fn kind(name: &str) -> Labels {
    Labels::from([(label::KIND.into(), name.into())])
}

/// Sets a fact that nearly every row repeats, without allocating each time.
pub(crate) fn update(fact: &mut Option<String>, value: &str) {
    if fact.as_deref() != Some(value) {
        *fact = Some(value.into());
    }
}

/// Logs do not state the home, but most work is done below it.
fn home_of(cwd: &str) -> Option<&str> {
    let depth = match cwd.split('/').nth(1)? {
        "root" => 1,
        "home" | "Users" if cwd.split('/').nth(2).is_some_and(|user| !user.is_empty()) => 2,
        _ => return None,
    };
    Some(cwd.match_indices('/').nth(depth).map_or(cwd, |(end, _)| &cwd[..end]))
}
