//! Tells which call a new program was started for.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicUsize, Ordering},
};

use crate::{Profile, Program};

/// A tool call, with whatever its holder wants back.
#[derive(Debug)]
pub struct Call<C> {
    pub id: String,
    pub payload: C,
    /// Its shell texts without their quoting, with `*` for what is not known.
    scripts: Vec<String>,
    started: AtomicUsize,
    /// The terminals that its result names. It is set when the result comes.
    terminals: OnceLock<Vec<u64>>,
}

pub(crate) type Calls<C> = Vec<Arc<Call<C>>>;

/// What the agent handed to a program that it started.
pub(crate) struct Launch<'a> {
    call_id: Option<&'a str>,
    /// Each may be the call's script.
    texts: Vec<String>,
    /// It is a tool, and not a hook, a server or the agent's own errand.
    is_marked: bool,
    /// Nothing would mark it, so any sign will do.
    is_loose: bool,
    /// The wrapper was cut short, and the process's next program will show the command.
    pub is_cut: bool,
}

impl<C> Call<C> {
    pub fn new<'a>(id: &str, scripts: impl IntoIterator<Item = &'a str>, payload: C) -> Self {
        Self {
            id: id.into(),
            payload,
            scripts: scripts.into_iter().map(unquoted).collect(),
            started: AtomicUsize::new(0),
            terminals: OnceLock::new(),
        }
    }

    /// It has no result yet.
    pub fn is_open(&self) -> bool {
        self.terminals.get().is_none()
    }

    pub(crate) fn close(&self, terminals: Vec<u64>) {
        self.terminals.get_or_init(|| terminals);
    }

    pub(crate) fn terminals(&self) -> &[u64] {
        self.terminals.get().map_or(&[], Vec::as_slice)
    }

    pub(crate) fn note_start(&self) {
        self.started.fetch_add(1, Ordering::Relaxed);
    }

    /// Code that has yielded goes on after its result, and a busy machine starts a shell late.
    pub(crate) fn has_more_to_start(&self) -> bool {
        self.started.load(Ordering::Relaxed) < self.scripts.len()
    }
}

impl<'a> Launch<'a> {
    /// `inherited` is the call id that the agent itself was started with.
    pub fn new(program: &'a Program, profile: &Profile, inherited: Option<&str>) -> Self {
        let variable = profile.call_variable.as_ref().and_then(|name| program.exec.env.get(name));
        let call_id = variable.map(String::as_str).filter(|id| Some(*id) != inherited);
        let last = program.exec.argv.last().map_or("", String::as_str);
        let wrapper = profile.wrappers.iter().find(|wrapper| last.contains(&wrapper.contains));
        let texts = match wrapper {
            Some(wrapper) => Vec::from_iter(wrapper.command(last).map(unquoted)),
            None => vec![unquoted(last), unquoted(&program.exec.argv.join(" "))],
        };
        Self {
            call_id,
            is_marked: call_id.is_some() || wrapper.is_some(),
            is_loose: !profile.marks_tools(),
            is_cut: texts.is_empty(),
            texts,
        }
    }

    /// The calls that the id or the command points to. They are several if nothing tells them apart.
    pub fn named<C>(&self, calls: &[Arc<Call<C>>]) -> Calls<C> {
        if let Some(call) = calls.iter().rfind(|call| Some(&*call.id) == self.call_id) {
            return vec![Arc::clone(call)];
        }
        let open = calls.iter().filter(|call| call.is_open());
        let fits: Vec<_> = open.filter_map(|call| Some((self.fit(call)?, call))).collect();
        if let Some(best) = fits.iter().map(|(fit, _)| *fit).max() {
            let fitting = fits.into_iter().filter(|(fit, _)| *fit == best);
            return fitting.map(|(_, call)| Arc::clone(call)).collect();
        }
        let is_late = |call: &&Arc<Call<C>>| {
            call.has_more_to_start() && self.fit(call).is_some_and(|(is_whole, _)| is_whole)
        };
        calls.iter().rfind(is_late).cloned().into_iter().collect()
    }

    /// The calls that may have started a program which names none.
    pub fn suspects<C>(&self, calls: &[Arc<Call<C>>]) -> Calls<C> {
        let open = || calls.iter().filter(|call| call.is_open());
        let is_computed = |call: &Call<C>| call.scripts.iter().any(|script| script.contains('*'));
        let likely = open().filter(|call| call.has_more_to_start() || is_computed(call));
        match likely.cloned().collect::<Calls<C>>() {
            likely if self.is_marked && likely.is_empty() => open().cloned().collect(),
            likely if self.is_marked || self.is_loose => likely,
            _ => Vec::new(),
        }
    }

    /// Whether a script is the whole command, and how much of it is known.
    fn fit<C>(&self, call: &Call<C>) -> Option<(bool, usize)> {
        let pairs =
            call.scripts.iter().flat_map(|it| self.texts.iter().map(move |text| (it, text)));
        let fits = pairs.filter_map(|(script, text)| {
            let known = script.bytes().filter(|byte| !b"* ".contains(byte)).count();
            let is_whole = script == text || (self.is_marked && has_form(text, script));
            let is_part = || (self.is_marked || self.is_loose) && has_words(text, script);
            (known > 0 && (is_whole || is_part())).then_some((is_whole, known))
        });
        fits.max()
    }
}

/// Each layer of shell quotes a text in its own way, so texts are compared without any of it.
fn unquoted(text: &str) -> String {
    text.trim().replace(['\'', '"', '\\'], "")
}

/// Whether `text` is `form` with something in the place of each `*`.
fn has_form(text: &str, form: &str) -> bool {
    let Some((start, rest)) = form.split_once('*') else { return false };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    let after = |text, piece| str::split_once(text, piece).map(|(_, rest)| rest);
    inner.and_then(|inner| middle.split('*').try_fold(inner, after)).is_some()
}

fn has_words(text: &str, words: &str) -> bool {
    let is_inside_word = |c: char| !c.is_whitespace() && !";&(){}".contains(c);
    text.match_indices(words).any(|(at, _)| {
        !text[..at].ends_with(is_inside_word)
            && !text[at + words.len()..].starts_with(is_inside_word)
    })
}
