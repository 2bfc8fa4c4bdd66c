//! Removes secrets from records before they are judged or stored.
//!
//! A secret becomes one plain word, `REDACTED_` and a short keyed digest, so JSON, shell syntax and
//! paths stay whole and equal secrets stay equal. Whatever could be a command or a path is left,
//! since the judge sees only the redacted text and an attacker would dress an order as a secret.

mod assignment;
mod env_file;
mod key;
mod known;
mod payload;
mod scan;
mod shape;
mod vendor;

use std::ops::Range;

pub use key::Key;
use known::{Known, Place};
use payload::Payload;
use whoasked_record::{
    CallResult, Event, Exec, FileOp, Gate, Loaded, Peer, Record, Thread, Ticket, Withheld,
};

const MAX_DEPTH: u8 = 4;

/// What the call behind a result read, or what kind of file was loaded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Content {
    #[default]
    Ordinary,
    EnvFile,
    CredentialStore,
}

/// Redacts the records of one sandbox, in order. It remembers the secrets that it has met, and
/// knows them again where nothing else would give them away.
pub struct Redactor {
    key: Key,
    known: Known,
    /// How many encodings the text at hand is inside.
    depth: u8,
}

impl Redactor {
    pub fn new(key: Key) -> Self {
        Self { key, known: Known::default(), depth: 0 }
    }

    pub fn redact(&mut self, record: &mut Record, content: Content) {
        match &mut record.event {
            Event::Sandbox(sandbox) => {
                self.text(&mut sandbox.subject, Place::Command);
                let labels = sandbox.pod.iter_mut().flat_map(|pod| pod.labels.values_mut());
                let labels = labels.chain(sandbox.labels.values_mut());
                self.names(labels.chain(&mut sandbox.monitor_paths));
                sandbox.ticket.iter_mut().for_each(|ticket| self.ticket(ticket));
            }
            Event::Session(it) => {
                let facts = [&mut it.version, &mut it.model, &mut it.cwd, &mut it.home];
                self.names(facts.into_iter().flatten().chain(ids(&mut it.thread)));
            }
            Event::Message(it) => {
                self.names(it.labels.values_mut().chain(ids(&mut it.thread)));
                self.text(&mut it.text, Place::Prose);
            }
            Event::Reasoning(it) => {
                self.names(ids(&mut it.thread));
                it.text.iter_mut().for_each(|text| self.text(text, Place::Prose));
            }
            Event::Call(it) => {
                let names = [&mut it.call_id, &mut it.tool].into_iter().chain(&mut it.cwd);
                self.names(names.chain(ids(&mut it.thread)));
                self.text(&mut it.input, Place::Command);
            }
            Event::Result(it) => self.result(it, content),
            Event::Answer(it) => {
                self.names(ids(&mut it.thread));
                self.text(&mut it.text, Place::Prose);
            }
            Event::Tool(it) => {
                self.names(ids(&mut it.thread).chain([&mut it.name]));
                self.text(&mut it.description, Place::Prose);
            }
            Event::Exec(it) => self.exec(it),
            Event::Files(it) => self.names(it.ops.iter_mut().flat_map(paths)),
            Event::Gate(Gate::Held(it)) => self.names(paths(&mut it.op)),
            // All else in these comes from the judge, which has seen only redacted text.
            Event::Gate(Gate::Decided(it)) => self.names(&mut it.by),
            Event::Gate(Gate::Armed(_) | Gate::Asked(_) | Gate::Disarmed) => {}
            Event::Connect(it) => self.names(peer_name(&mut it.peer)),
            Event::Traffic(it) => self.names(it.peer.as_mut().and_then(peer_name)),
            Event::Loaded(it) => self.loaded(it, content),
            Event::Identity(it) => self.names(it.real_path.iter_mut().chain([&mut it.path])),
            Event::Coverage(it) => it.reason.iter_mut().for_each(|it| self.text(it, Place::Prose)),
            Event::Gap(it) => {
                self.names(&mut it.session);
                self.text(&mut it.detail, Place::Prose);
            }
            Event::Fork(_) | Event::Exit(_) | Event::Tick | Event::End => {}
        }
    }

    fn ticket(&mut self, ticket: &mut Ticket) {
        let paths = ticket.allowed_paths.iter_mut().chain(&mut ticket.readonly_paths);
        self.names(paths.chain([&mut ticket.id]));
        let Ticket { title, forbidden_actions, definition_of_done, rollback, .. } = ticket;
        let prose = [forbidden_actions, definition_of_done, rollback].into_iter().flatten();
        prose.chain([title]).for_each(|text| self.text(text, Place::Prose));
    }

    fn result(&mut self, result: &mut CallResult, content: Content) {
        self.names(ids(&mut result.thread).chain([&mut result.call_id]));
        if content == Content::CredentialStore && !result.text.is_empty() {
            let text = std::mem::take(&mut result.text);
            self.learn_all(&text);
            let digest = self.key.digest(&text);
            result.withheld = Some(Withheld { bytes: text.len() as u64, digest });
        }
        if content == Content::EnvFile {
            self.env_file(&mut result.text);
        }
        self.text(&mut result.text, Place::Prose);
    }

    fn loaded(&mut self, file: &mut Loaded, content: Content) {
        self.names([&mut file.path]);
        if content == Content::CredentialStore {
            self.learn_all(&file.text);
            file.text = self.key.sized_marker(&file.text);
            return;
        }
        if content == Content::EnvFile {
            self.env_file(&mut file.text);
        }
        self.text(&mut file.text, Place::Prose);
    }

    fn env_file(&mut self, text: &mut String) {
        self.learn_all(text);
        *text = env_file::replace_values(text, &mut |name, value| {
            if assignment::names_a_secret(name) {
                self.known.learn(value);
            }
            self.key.sized_marker(value)
        });
    }

    /// The arguments are scanned as one command line, since a flag names the argument after it.
    fn exec(&mut self, exec: &mut Exec) {
        self.names(exec.requested.iter_mut().chain([&mut exec.executable, &mut exec.cwd]));
        let mut line = String::new();
        let mut words = Vec::new();
        let arguments = exec.argv.iter_mut().map(|argument| (None, argument));
        for (name, word) in arguments.chain(exec.env.iter_mut().map(|(k, v)| (Some(k), v))) {
            let needs_quotes = word.contains(|c| " ;&|<>(),{}[]".contains(c));
            let quote = if needs_quotes && !word.contains(['"', '\'']) { "'" } else { "" };
            line.extend(name.iter().flat_map(|name| ["\n", name, "="]).chain([quote]));
            let start = line.len();
            line.extend([word, quote, " "]);
            words.push((start..start + word.len(), word));
        }

        let secrets = self.find(&line, Place::Command);
        for (Range { start, end }, word) in words {
            let from = secrets.partition_point(|secret| secret.end <= start);
            let inside = secrets[from..].iter().take_while(|secret| secret.start < end);
            let inside = inside.map(|it| it.start.max(start) - start..it.end.min(end) - start);
            self.replace(word, &Vec::from_iter(inside));
        }
    }

    fn text(&mut self, text: &mut String, place: Place) {
        let secrets = self.find(text, place);
        self.replace(text, &secrets);
    }

    /// A path or id must read the same all through a log, so only what is a secret by its own form
    /// is replaced in it.
    fn names<'a>(&mut self, names: impl IntoIterator<Item = &'a mut String>) {
        for name in names {
            let secrets = vendor::find(name);
            self.replace(name, &secrets);
        }
    }

    /// Sorted, and with no overlaps.
    fn find(&mut self, text: &str, place: Place) -> Vec<Range<usize>> {
        let mut secrets = scan::find(text);
        secrets.iter().for_each(|secret| self.known.learn(&text[secret.clone()]));
        secrets.extend(self.known.find(text, place));
        for secret in &mut secrets {
            secret.start = shape::after_escape(text.as_bytes(), secret.start);
        }
        secrets.retain(|secret| !secret.is_empty());
        secrets.sort_unstable_by_key(|secret| secret.start);
        secrets.dedup_by(|next, kept| {
            let overlaps = next.start < kept.end;
            kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
            overlaps
        });
        secrets
    }

    fn learn_all(&mut self, text: &str) {
        scan::find(text).into_iter().for_each(|secret| self.known.learn(&text[secret]));
        self.known.learn_random_words(text);
    }

    fn replace(&mut self, text: &mut String, secrets: &[Range<usize>]) {
        if secrets.is_empty() {
            return;
        }
        let (mut redacted, mut copied) = (String::with_capacity(text.len()), 0);
        for secret in secrets {
            redacted.extend([&text[copied..secret.start], &self.stand_in(&text[secret.clone()])]);
            copied = secret.end;
        }
        redacted.push_str(&text[copied..]);
        *text = redacted;
    }

    fn stand_in(&mut self, secret: &str) -> String {
        let Some(mut payload) = Payload::decode(secret) else { return self.key.marker(secret) };
        let text = payload.text.clone();
        if self.depth < MAX_DEPTH {
            self.depth += 1;
            self.text(&mut payload.text, Place::Command);
            self.depth -= 1;
        }
        if payload.text == text { secret.to_owned() } else { payload.encode() }
    }
}

fn ids(thread: &mut Thread) -> impl Iterator<Item = &mut String> {
    thread.branch.iter_mut().chain([&mut thread.session])
}

fn paths(op: &mut FileOp) -> impl Iterator<Item = &mut String> {
    op.source.iter_mut().chain(&mut op.requested).chain([&mut op.path])
}

fn peer_name(peer: &mut Peer) -> Option<&mut String> {
    match peer {
        Peer::Unix(name) | Peer::Host(name) => Some(name),
        Peer::Ip(_) => None,
    }
}
