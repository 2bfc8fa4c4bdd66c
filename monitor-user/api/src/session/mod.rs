//! One session of one process: what has been recorded of it, and the events for what is new.

mod request;

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use whoasked_record::{self as record, Event, Thread, label};

pub(crate) use self::request::{Notice, Request};
use crate::{
    json::Object,
    key::{self, Key},
    limit,
    part::{Call, Message, Outcome, Part},
};

/// The index of the user's own thread. Its branches inherit what it has seen.
const MAIN: usize = 0;

/// Holds hashes and ids, never text.
pub(crate) struct Session {
    threads: Vec<ThreadState>,
    branches: HashMap<String, usize>,
    /// The items that need not be read again, by their JSON, each with its last landmark.
    items: HashMap<Key, Option<Key>>,
    /// The parts that are recorded, and the positions that they were recorded at.
    seen: HashSet<Key>,
    /// How often the model has produced each landmark.
    produced: HashMap<Key, usize>,
    calls: HashMap<Key, CallState>,
    /// The ids and outputs that a later request can be tied to a thread by.
    links: HashMap<Key, usize>,
    /// The calls whose input holds some text, which may become a sub-agent's prompt.
    delegations: HashMap<Key, Delegation>,
    drift: HashSet<Key>,
    has_delegated: bool,
    invented_ids: usize,
    /// When it was last used, on the decoder's count of requests.
    pub(crate) used: u64,
}

struct ThreadState {
    facts: record::Session,
    announced: bool,
    /// The last landmark, from a request or a reply.
    landmark: Option<Key>,
    /// Stands for the user's parts before the first landmark, where that is what names the thread.
    opening: Option<Key>,
    labelled: bool,
    /// The calls that have no result yet, oldest first.
    awaited: VecDeque<Awaited>,
}

struct Awaited {
    tool: Key,
    id: String,
    from_history: bool,
}

struct Delegation {
    call: Key,
    /// Whether the text was the call's `prompt`.
    is_prompt: bool,
}

#[derive(Clone, Copy)]
struct CallState {
    thread: usize,
    answered: bool,
}

impl Session {
    pub(crate) fn new(thread: &Thread, agent: &str) -> Self {
        Self {
            threads: vec![ThreadState::new(Thread { branch: None, ..thread.clone() }, agent)],
            branches: HashMap::new(),
            items: HashMap::new(),
            seen: HashSet::new(),
            produced: HashMap::new(),
            calls: HashMap::new(),
            links: HashMap::new(),
            delegations: HashMap::new(),
            drift: HashSet::new(),
            has_delegated: false,
            invented_ids: 0,
            used: 0,
        }
    }

    /// The index of `thread`, which is added if it is new.
    pub(crate) fn thread(&mut self, thread: &Thread) -> usize {
        let Some(branch) = &thread.branch else { return MAIN };
        *self.branches.entry(branch.clone()).or_insert_with(|| {
            let agent = &self.threads[MAIN].facts.agent;
            self.threads.push(ThreadState::new(thread.clone(), agent));
            self.threads.len() - 1
        })
    }

    /// What counts against [`limit::HASHES`]: roughly its memory, and a share for being a session.
    pub(crate) fn weight(&self) -> usize {
        let Self { items, seen, produced, calls, links, delegations, threads, .. } = self;
        let hashes = items.len() + seen.len() + produced.len() + links.len() + delegations.len();
        limit::HASHES / limit::SESSIONS + hashes + 4 * calls.len() + 128 * threads.len()
    }

    pub(crate) fn has_main_thread(&self) -> bool {
        self.threads[MAIN].announced
    }

    /// Returns whether this sign of drift is still to be reported.
    pub(crate) fn note_drift(&mut self, sign: &str) -> bool {
        self.drift.len() < limit::NOTES && self.drift.insert(Key::raw(sign))
    }

    pub(crate) fn link(&mut self, key: Key, thread: usize) {
        self.links.insert(key, thread);
    }

    /// The thread that `key` is tied to, and whether the model has said anything in it.
    pub(crate) fn linked(&self, key: Key) -> Option<(&Thread, bool)> {
        let state = &self.threads[*self.links.get(&key)?];
        Some((&state.facts.thread, state.landmark.is_some()))
    }

    /// Whether a call that is still running was given the text of this message.
    pub(crate) fn is_delegating(&self, message: Key) -> bool {
        let call = self.delegations.get(&message).and_then(|text| self.calls.get(&text.call));
        call.is_some_and(|call| !call.answered)
    }

    /// Whether any call was given the text of this message as its `prompt`.
    pub(crate) fn has_prompted(&self, message: Key) -> bool {
        self.delegations.get(&message).is_some_and(|text| text.is_prompt)
    }

    pub(crate) fn has_delegated(&self) -> bool {
        self.has_delegated
    }

    /// From now on, the landmarks of `thread` tie later requests to it.
    pub(crate) fn follow(&mut self, thread: usize, opening: Key) {
        self.threads[thread].opening = Some(opening);
        self.link(opening, thread);
    }

    /// Records a part of a reply.
    pub(crate) fn produce(&mut self, thread: usize, part: Part<'_>, out: &mut Vec<Event>) {
        let key = part.key();
        self.seen.insert(key);
        if part.is_landmark() {
            *self.produced.entry(key).or_default() += 1;
            self.threads[thread].landmark = Some(key);
            if let Some(opening) = self.threads[thread].opening {
                self.link(opening.and(key), thread);
                if part.is_distinctive() {
                    self.link(key, thread);
                }
            }
        }
        match part {
            Part::Message(_) => {}
            Part::Call(call) => self.call(thread, call, false, out),
            Part::Result(outcome) => self.result(thread, outcome, out),
            other => self.record(thread, other, &BTreeMap::new(), out),
        }
    }

    /// Records a part. A call that comes this way was first seen in history.
    fn record(
        &mut self,
        index: usize,
        part: Part<'_>,
        labels: &BTreeMap<String, String>,
        out: &mut Vec<Event>,
    ) {
        let thread = self.threads[index].announce(out);
        out.push(match part {
            Part::Message(Message { role, index, kind, text }) => {
                let mut labels = labels.clone();
                labels.extend(kind.map(|kind| (label::KIND.to_owned(), key::name(&kind))));
                let part = u32::try_from(index).unwrap_or(u32::MAX);
                Event::Message(record::Message { thread, role, part, labels, text: text.into() })
            }
            Part::Reasoning(text) => {
                let text = (!text.trim().is_empty()).then(|| text.into());
                Event::Reasoning(record::Reasoning { thread, text })
            }
            Part::Answer(text) => Event::Answer(record::Answer { thread, text: text.into() }),
            Part::Tool { name, description } => {
                let (name, description) = (key::name(&name), description.into());
                Event::Tool(record::Tool { thread, name, description })
            }
            Part::Call(call) => return self.call(index, call, true, out),
            Part::Result(outcome) => return self.result(index, outcome, out),
            Part::Compaction(_) | Part::Unknown(_) => return,
        });
    }

    fn call(&mut self, index: usize, call: Call<'_>, from_history: bool, out: &mut Vec<Event>) {
        let state = &mut self.threads[index];
        let thread = state.announce(out);
        let tool = key::name(&call.tool);
        let call_id = if call.id.is_empty() {
            self.invented_ids += 1;
            format!("call-{}-{}", Key::raw(&thread.session), self.invented_ids)
        } else {
            key::name(&call.id)
        };
        let id = Call::id_key(&call_id);
        self.calls.insert(id, CallState { thread: index, answered: false });
        if state.awaited.len() == limit::AWAITED {
            state.awaited.pop_front();
        }
        state.awaited.push_back(Awaited {
            tool: Key::raw(&call.tool),
            id: call_id.clone(),
            from_history,
        });
        if !from_history {
            self.note_delegations(id, &call.input);
        }
        let input = call.input.into();
        out.push(Event::Call(record::Call {
            thread,
            call_id,
            tool,
            input,
            cwd: None,
            from_history,
        }));
    }

    fn note_delegations(&mut self, call: Key, input: &str) {
        let Ok(input) = Object::parse(input) else { return };
        for (name, value) in input.members().take(limit::NOTES) {
            let is_prompt = name == "prompt";
            if let Some(text) = value.string().filter(|text| is_prompt || text.contains(' ')) {
                let words = Message::text_key(record::Role::User, &text);
                self.delegations.insert(words, Delegation { call, is_prompt });
                self.has_delegated |= is_prompt;
            }
        }
    }

    /// A result belongs to the thread of its call, even if a side request shows it first.
    fn result(&mut self, index: usize, outcome: Outcome<'_>, out: &mut Vec<Event>) {
        let call_id = self.awaited(index, &outcome).map(|awaited| awaited.id.clone());
        let call_id = call_id.unwrap_or_else(|| key::name(&outcome.id));
        let call = self.calls.entry(Call::id_key(&call_id));
        let call = call.or_insert(CallState { thread: index, answered: true });
        call.answered = true;
        let state = &mut self.threads[call.thread];
        state.awaited.retain(|awaited| awaited.id != call_id);
        let (thread, text) = (state.announce(out), outcome.text.into());
        out.push(Event::Result(record::CallResult { thread, call_id, text, withheld: None }));
    }

    /// The call that a result answers, where the result names a tool and no known call.
    fn awaited(&self, thread: usize, outcome: &Outcome<'_>) -> Option<&Awaited> {
        let tool = Key::raw(outcome.tool.as_ref().filter(|_| self.call_of(outcome).is_none())?);
        [thread, MAIN]
            .iter()
            .flat_map(|index| &self.threads[*index].awaited)
            .find(|call| call.tool == tool)
    }

    fn call_of(&self, outcome: &Outcome<'_>) -> Option<CallState> {
        let id = Some(key::name(&outcome.id)).filter(|id| !id.is_empty())?;
        self.calls.get(&Call::id_key(&id)).copied()
    }
}

impl ThreadState {
    fn new(thread: Thread, agent: &str) -> Self {
        Self {
            facts: record::Session { thread, agent: agent.to_owned(), ..Default::default() },
            announced: false,
            landmark: None,
            opening: None,
            labelled: false,
            awaited: VecDeque::new(),
        }
    }

    /// The thread to put in an event, which its `Session` event has to precede.
    fn announce(&mut self, out: &mut Vec<Event>) -> Thread {
        if !std::mem::replace(&mut self.announced, true) {
            out.push(Event::Session(self.facts.clone()));
        }
        self.facts.thread.clone()
    }
}
