//! Tells the new parts of a request from its resent history.
//!
//! Whatever is new normally comes last, after the model's latest call or answer: the *landmark*.
//! In that tail a part is known by its position (which landmark, which repetition), so words that
//! are typed twice count twice and a retry counts once. Before the tail a part is known by its
//! content alone, so history may be cut, reordered or restyled and still be old.

use std::collections::{HashMap, HashSet};

use whoasked_record::Event;
use whoasked_wire::Fault;

use super::{MAIN, Session};
use crate::{
    dialect::{Dialect, Parts, Prompt},
    json::Json,
    key::{self, Key},
    limit,
    part::{Outcome, Part},
    profile::{Claims, Profile},
};

pub(crate) struct Request<'a> {
    pub(crate) dialect: Dialect,
    pub(crate) profile: &'a Profile,
    pub(crate) claims: Claims,
    pub(crate) model: Option<String>,
    pub(crate) prompt: Prompt<'a>,
}

/// A sign that the traffic no longer fits its profile.
pub(crate) enum Notice {
    UnknownType(String),
    UnknownKind(String),
    LabelsVanished,
    NoSessionId,
}

struct Item<'a> {
    json: Json<'a>,
    key: Key,
    landmark: Option<Key>,
    /// `None` for an item that has been seen before, byte for byte.
    parts: Option<Parts<'a>>,
}

/// Where the tail of a request stands.
struct Position {
    /// The landmark, and which time the model produced it.
    after: Key,
    /// What the request continues, when it holds only a tail.
    continues: Option<Key>,
    /// Whether the history has lost all of the model's output, as after some compactions.
    emptied: bool,
    /// Whether new words have appeared before the tail, as a summary does.
    rewritten: bool,
    repetitions: HashMap<Key, usize>,
}

/// What a request adds. It is held back, so that a part first seen twice in it counts twice.
#[derive(Default)]
struct Additions {
    seen: Vec<Key>,
    answered: HashSet<Key>,
    parts_read: usize,
    has_novelty: bool,
    labelled: bool,
    unlabelled: bool,
    notices: Vec<Notice>,
}

impl<'a> Request<'a> {
    pub(crate) fn read(&self, item: Json<'a>) -> Result<Parts<'a>, Fault> {
        self.dialect.item(item, self.profile.kinds.as_ref())
    }
}

impl Session {
    /// Records what is new in `request`. A request that is over a limit changes nothing.
    pub(crate) fn absorb(
        &mut self,
        thread: usize,
        request: &Request<'_>,
        out: &mut Vec<Event>,
    ) -> Result<Vec<Notice>, Fault> {
        let mut added = Additions::default();
        let mut items = self.read(thread, request, &mut added)?;
        let tail = self.tail_start(&items, request.prompt.history.len());
        for item in items[tail..].iter_mut().filter(|item| item.parts.is_none()) {
            item.parts = Some(added.count(request.read(item.json)?)?);
        }
        self.update_facts(thread, request, &items, out);

        let mut position = self.position(thread, request, &items[..tail]);
        let last_words = last_words(&items);
        let has_past = self.threads[thread].landmark.is_some();
        for (index, item) in items.into_iter().enumerate() {
            position.rewritten |= index == tail && has_past && added.has_novelty;
            self.threads[thread].landmark = item.landmark.or(self.threads[thread].landmark);
            let Some(Parts(parts)) = item.parts else { continue };
            self.items.insert(item.key.nth(thread), item.landmark);
            for (number, part) in parts.into_iter().enumerate() {
                let is_last = last_words == Some((index, number));
                let position = (index >= tail).then_some(&mut position);
                if !request.profile.is_bookkeeping(&part)
                    && self.is_new(thread, &part, position, is_last, &mut added)
                {
                    added.note(&part, request.profile);
                    self.record(thread, part, &request.claims.labels, out);
                }
            }
        }
        self.seen.extend(added.seen);

        let state = &mut self.threads[thread];
        if state.labelled && added.unlabelled && !added.labelled {
            added.notices.push(Notice::LabelsVanished);
        }
        state.labelled |= added.labelled;
        Ok(added.notices)
    }

    /// The instructions, the tools and then the history, each parsed only if it is unfamiliar.
    fn read<'a>(
        &self,
        thread: usize,
        request: &Request<'a>,
        added: &mut Additions,
    ) -> Result<Vec<Item<'a>>, Fault> {
        let Prompt { system, tools, history, .. } = &request.prompt;
        let mut items = Vec::with_capacity(system.len() + 1 + history.len());
        let mut add = |json: Json<'a>, key: Key, read: &dyn Fn() -> Result<Parts<'a>, Fault>| {
            let known = [thread, MAIN].iter().find_map(|scope| self.items.get(&key.nth(*scope)));
            let parts = known.is_none().then(|| added.count(read()?)).transpose()?;
            let landmark =
                known.copied().unwrap_or_else(|| parts.as_ref()?.landmark().map(Part::key));
            items.push(Item { json, key, landmark, parts });
            Ok(())
        };
        for (index, &block) in system.iter().enumerate() {
            add(block, Key::new("system", block.raw()), &|| Parts::system(block, index))?;
        }
        if let Some(list) = *tools {
            add(list, Key::new("tools", list.raw()), &|| Parts::tools(list))?;
        }
        for &item in history {
            add(item, Key::raw(item.raw()), &|| request.read(item))?;
        }
        Ok(items)
    }

    /// The index of the first item after the last landmark. A landmark at the very end counts only
    /// if the model produced it: otherwise it starts a reply that the model is to continue.
    fn tail_start(&self, items: &[Item<'_>], history: usize) -> usize {
        let is_prefill =
            |item: &Item<'_>| item.landmark.is_some_and(|key| !self.produced.contains_key(&key));
        let end = items.len() - items.iter().rev().take_while(|item| is_prefill(item)).count();
        let landmark = items[..end].iter().rposition(|item| item.landmark.is_some());
        landmark.map_or(items.len() - history, |landmark| landmark + 1)
    }

    fn update_facts(
        &mut self,
        thread: usize,
        request: &Request<'_>,
        items: &[Item<'_>],
        out: &mut Vec<Event>,
    ) {
        let mut facts = self.threads[thread].facts.clone();
        facts.agent.clone_from(&request.profile.agent);
        facts.version = request.claims.version.clone().or(facts.version);
        facts.model = request.model.clone().or(facts.model);
        let parts = items.iter().flat_map(|item| &item.parts).flat_map(|parts| &parts.0);
        for message in parts.filter_map(Part::user_message) {
            let is_first = facts.cwd.is_none() && thread == MAIN;
            facts.cwd = request.profile.cwd(message, is_first).or(facts.cwd);
        }
        let state = &mut self.threads[thread];
        state.announced &= state.facts == facts;
        state.facts = facts;
        state.announce(out);
    }

    fn position(&self, thread: usize, request: &Request<'_>, before: &[Item<'_>]) -> Position {
        let Prompt { continues, conversation, .. } = &request.prompt;
        let is_delta = continues.is_some() || conversation.is_some();
        let latest = self.threads[thread].landmark;
        let own = before.iter().rev().find_map(|item| item.landmark);
        let landmark = own.or(latest.filter(|_| is_delta));
        let after = landmark.map(|landmark| {
            let here = before.iter().filter(|item| item.landmark == Some(landmark)).count();
            let produced = self.produced.get(&landmark).copied().unwrap_or(0);
            landmark.nth(produced.max(here).max(1))
        });
        Position {
            after: after.unwrap_or_default(),
            continues: continues.as_ref().map(|id| Key::new("reply", id)),
            rewritten: false,
            emptied: landmark.is_none() && latest.or(self.threads[MAIN].landmark).is_some(),
            repetitions: HashMap::new(),
        }
    }

    fn is_new(
        &mut self,
        thread: usize,
        part: &Part<'_>,
        tail: Option<&mut Position>,
        is_last: bool,
        added: &mut Additions,
    ) -> bool {
        let key = part.key();
        // Only messages are kept apart by thread: a side request must not use up the user's words.
        let scope = if matches!(part, Part::Message(_)) { thread } else { MAIN };
        let is_unseen = self.is_unseen(key, scope);
        added.seen.push(key.nth(scope));
        let is_new = match (part, tail) {
            (Part::Message(_), Some(tail)) => {
                let is_free = self.take_position(tail, key, scope);
                if tail.emptied || tail.rewritten {
                    // Old words are carried over with a summary. Only the last can be typed anew.
                    is_unseen || is_last && added.has_novelty && scope == MAIN
                } else {
                    is_free
                }
            }
            (Part::Result(outcome), tail) => {
                self.is_new_result(thread, outcome, tail, is_unseen, added)
            }
            (Part::Reasoning(text), _) => is_unseen && !text.trim().is_empty(),
            (Part::Tool { .. }, _) => self.seen.insert(key),
            _ => is_unseen,
        };
        added.has_novelty |=
            is_unseen && (part.user_message().is_some() || matches!(part, Part::Compaction(_)));
        is_new
    }

    /// Agents shorten old results, and one call can have several.
    fn is_new_result(
        &mut self,
        thread: usize,
        outcome: &Outcome<'_>,
        tail: Option<&mut Position>,
        is_unseen: bool,
        added: &mut Additions,
    ) -> bool {
        let id = Key::new("answers", outcome.tool.as_ref().unwrap_or(&outcome.id));
        let is_open = self.call_of(outcome).map(|call| !call.answered);
        let awaited = self.awaited(thread, outcome).map(|call| call.from_history);
        let is_new = match tail {
            Some(tail) => {
                self.take_position(tail, id, MAIN)
                    && (is_unseen || is_open == Some(true) || awaited.is_some())
            }
            None if outcome.tool.is_some() => is_open.or(awaited) == Some(true),
            None => is_open.unwrap_or(is_unseen) || added.answered.contains(&id),
        };
        if is_new {
            added.answered.insert(id);
        }
        is_new
    }

    /// Notes that `key` stands here once more, and returns whether that place was free.
    fn take_position(&mut self, tail: &mut Position, key: Key, scope: usize) -> bool {
        let repetition = tail.repetitions.entry(key).or_default();
        *repetition += 1;
        let at = |place: Key| place.and(key.nth(*repetition));
        let (position, in_delta) = (at(tail.after), tail.continues.map(at));
        let is_free = self.is_unseen(in_delta.unwrap_or(position), scope);
        self.seen.extend([position].into_iter().chain(in_delta).map(|key| key.nth(scope)));
        is_free
    }

    fn is_unseen(&self, key: Key, scope: usize) -> bool {
        !self.seen.contains(&key.nth(scope)) && !self.seen.contains(&key.nth(MAIN))
    }
}

/// The item and part of the last words in the user's role, unless a landmark follows them.
fn last_words(items: &[Item<'_>]) -> Option<(usize, usize)> {
    let mut tail = items.iter().enumerate().rev().take_while(|(_, item)| item.landmark.is_none());
    tail.find_map(|(index, item)| {
        let Parts(parts) = item.parts.as_ref()?;
        Some((index, parts.iter().rposition(|part| part.user_message().is_some())?))
    })
}

impl Additions {
    fn count<'a>(&mut self, parts: Parts<'a>) -> Result<Parts<'a>, Fault> {
        self.parts_read += parts.0.len();
        limit::PARTS.check(self.parts_read).map(|()| parts)
    }

    fn note(&mut self, part: &Part<'_>, profile: &Profile) {
        if let Part::Unknown(name) = part {
            self.notices.push(Notice::UnknownType(key::name(name)));
        }
        let Some(message) = part.user_message().filter(|_| profile.kinds.is_some()) else { return };
        let Some(kind) = &message.kind else {
            self.unlabelled = true;
            return;
        };
        self.labelled = true;
        if profile.is_unknown_kind(kind) {
            self.notices.push(Notice::UnknownKind(key::name(kind)));
        }
    }
}
