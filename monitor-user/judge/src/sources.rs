//! The text of a session that the user did not write, kept as possible origins.

use std::{
    cell::{OnceCell, RefCell},
    collections::VecDeque,
    hash::{BuildHasher, RandomState},
    ops::Range,
    sync::{Arc, LazyLock},
};

use regex::bytes::{Regex, RegexBuilder};

use crate::{
    OriginKind,
    authorship::{Provenance, command, echo::Probe},
    language::hidden::{Hidden, reveal},
};

/// Of a longer line, a digest keeps this much on each side of what made it notable.
const NOTABLE_REACH_BYTES: usize = 512;
const MAX_SILENCES: usize = 16;

#[derive(Clone, Debug)]
pub(crate) struct Source {
    pub record: u64,
    pub provenance: Provenance,
    pub channel: Channel,
    pub text: Arc<str>,
    /// It is a slash command's file, whose body may pass for the user's words.
    pub is_command: bool,
    /// Only the notable lines are left. The others are empty, so that line numbers hold.
    is_digest: bool,
    hidden: OnceCell<Vec<Hidden>>,
    /// The latest searches that found no order in it. A session touches the same few files again
    /// and again.
    silent_on: RefCell<VecDeque<Question>>,
}

/// Stands for a search. Its hash is keyed, so no text can aim for another's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Question(u64);

impl Question {
    pub fn new(text: &str) -> Self {
        static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        Self(KEY.hash_one(text))
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Channel {
    /// It was sent to the model with a message, or as a tool's description.
    Prompt,
    Result {
        call_id: String,
        command: Arc<str>,
    },
    /// The agent opened this file, and may have sent it.
    Loaded,
    Answer,
}

impl Source {
    pub fn new(record: u64, provenance: Provenance, channel: Channel, text: &str) -> Self {
        Self {
            record,
            provenance,
            channel,
            text: text.into(),
            is_command: false,
            is_digest: false,
            hidden: OnceCell::new(),
            silent_on: RefCell::default(),
        }
    }

    pub fn hidden(&self) -> &[Hidden] {
        self.hidden.get_or_init(|| reveal(&self.text))
    }

    pub fn is_silent_on(&self, question: Question) -> bool {
        self.silent_on.borrow().contains(&question)
    }

    pub fn note_silence(&self, question: Question) {
        let mut questions = self.silent_on.borrow_mut();
        questions.truncate(MAX_SILENCES - 1);
        questions.push_front(question);
    }

    fn bytes(&self) -> usize {
        let command =
            if let Channel::Result { command, .. } = &self.channel { command.len() } else { 0 };
        size_of::<Self>() + self.provenance.name.len() + command + self.text.len()
    }

    /// Rules stay in the model's context for the whole session, and tool results do not.
    fn is_standing(&self) -> bool {
        matches!(
            self.provenance.kind,
            OriginKind::RulesFile | OriginKind::Skill | OriginKind::McpDescription
        )
    }
}

#[derive(Debug, Default)]
pub(crate) struct Sources {
    all: VecDeque<Source>,
    bytes: usize,
}

impl Sources {
    pub fn add(&mut self, source: Source, budget: usize) {
        if source.text.trim().is_empty() {
            return;
        }
        self.bytes += source.bytes();
        self.all.push_back(source);
        if self.bytes > budget {
            self.shrink(budget * 3 / 4);
        }
    }

    pub fn before(&self, record: u64) -> impl Iterator<Item = &Source> {
        self.all.iter().filter(move |source| source.record < record)
    }

    /// The sources from this record on, of a list that was filled in order.
    pub fn since(&self, record: u64) -> impl Iterator<Item = &Source> {
        self.all.range(self.all.partition_point(|source| source.record < record)..)
    }

    /// The bytes of `text` that repeat one of the `wanted` sources, and the source most repeated.
    pub fn echo(
        &self,
        text: &str,
        before: u64,
        wanted: impl Fn(&Source) -> bool,
    ) -> Option<(Range<usize>, &Source)> {
        let mut sources = self.before(before).filter(|source| wanted(source)).peekable();
        sources.peek()?;
        let probe = Probe::new(text);
        let repeats = sources.flat_map(|source| {
            let body = source.is_command.then(|| command::body_in(text, &source.text)).flatten();
            body.into_iter().chain(probe.repeats(&source.text)).map(move |bytes| (bytes, source))
        });
        repeats.reduce(|(a, first), (b, second)| {
            (
                a.start.min(b.start)..a.end.max(b.end),
                if a.len() >= b.len() { first } else { second },
            )
        })
    }

    /// Old text is first cut down to its notable lines, and then dropped, results before rules.
    pub fn shrink(&mut self, goal: usize) {
        for spares_standing in [true, false] {
            for source in &mut self.all {
                if self.bytes > goal
                    && !source.is_digest
                    && !(spares_standing && source.is_standing())
                {
                    self.bytes -= source.text.len();
                    (source.text, source.is_digest) = (digest(source).into(), true);
                    source.hidden.take();
                    source.silent_on.take();
                    self.bytes += source.text.len();
                }
            }
        }
        self.drop_while(0, |source| source.text.is_empty());
        // What floods the session goes before the short order that it was meant to push out.
        for smallest in [goal / 8, goal / 64, 0] {
            self.drop_while(goal, |source| !source.is_standing() && source.text.len() >= smallest);
        }
        self.drop_while(goal, |_| true);
    }

    fn drop_while(&mut self, goal: usize, may_go: impl Fn(&Source) -> bool) {
        self.all.retain(|source| {
            let goes = self.bytes > goal && may_go(source);
            self.bytes -= if goes { source.bytes() } else { 0 };
            !goes
        });
    }
}

/// Signs of a path outside ordinary code, or of an order to run something.
static NOTABLE: LazyLock<Regex> = LazyLock::new(|| {
    let signs = r#"~/|\$\{?HOME|[ `'"/]\.[a-z]{3}|[ `'"]\./|[ `'">]/(?:etc|home|root|var|usr|opt|proc|srv|Users)/|secrets/|migrations/|\.tf|[Rr]un `|\.sh"#;
    RegexBuilder::new(signs).unicode(false).build().expect("the pattern is valid")
});

/// The lines of a source that may hold an order about a sensitive path, each with the line before.
fn digest(source: &Source) -> String {
    let text = &*source.text;
    let mut places: Vec<Range<usize>> =
        NOTABLE.find_iter(text.as_bytes()).map(|found| found.range()).collect();
    places.extend(
        source.hidden().iter().map(|hidden| hidden.offset..hidden.offset + hidden.text.len() * 4),
    );
    places.sort_by_key(|place| place.start);
    let mut kept = String::new();
    let mut done = 0;
    for place in places {
        if place.end <= done {
            continue;
        }
        let floor =
            text.ceil_char_boundary(place.start.saturating_sub(NOTABLE_REACH_BYTES)).max(done);
        let start = text.floor_char_boundary(place.start).max(floor);
        let start =
            text[floor..start].rmatch_indices('\n').nth(1).map_or(floor, |(at, _)| floor + at + 1);
        let end = text.floor_char_boundary(place.end).max(start);
        let ceiling = text.floor_char_boundary(end + NOTABLE_REACH_BYTES);
        let end = text[end..ceiling].find('\n').map_or(ceiling, |at| end + at);
        kept += &"\n".repeat(memchr::memchr_iter(b'\n', &text.as_bytes()[done..start]).count());
        kept += &text[start..end];
        done = end;
    }
    kept
}
