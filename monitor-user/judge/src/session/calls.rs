//! The calls of a session.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use whoasked_record::{Access, Thread};
use whoasked_touch::{Analysis, Usage};

use crate::{
    OriginKind, Secrecy,
    authorship::{Profile, Provenance},
    case::Case,
    text::excerpt,
};

/// This many calls are kept whatever their size, since they may all run at once.
const MIN_CALLS: usize = 24;
/// A call that has no result yet is dropped only beyond this many.
const MAX_CALLS: usize = 4096;
const MAX_NAME_BYTES: usize = 200;

/// A call, with all that is needed to judge what it does later. The session forgets old calls, so
/// whoever may need one holds on to it.
#[derive(Debug)]
pub(crate) struct IssuedCall {
    pub id: String,
    pub thread: Thread,
    pub record: u64,
    pub tool: String,
    /// Its shell text, or else its input, cut to a length that can be shown.
    pub command: Arc<str>,
    pub analysis: Analysis,
    pub reasoning: Option<Arc<str>>,
    /// A process that the agent started issued it, so no grant covers it.
    pub is_denied: bool,
    /// It fetches more output of an earlier call.
    pub is_poll: bool,
    /// The input of a tool that shows it to the user.
    pub dialog: Option<String>,
    pub case: Mutex<Case>,
}

impl IssuedCall {
    pub fn case(&self) -> MutexGuard<'_, Case> {
        self.case.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn provenance_of_result(&self, profile: &Profile) -> Provenance {
        let touches = self.analysis.touches.iter();
        let files: Vec<_> = touches
            .filter(|touch| touch.access == Access::Read && touch.usage == Usage::Content)
            .collect();
        if let Some((kind, file)) =
            files.iter().find_map(|file| Some((profile.kind_of_file(&file.path)?, file)))
        {
            return Provenance::new(kind, &file.path);
        }
        let kind = profile.kind_of_result(&self.tool);
        let is_web = kind == OriginKind::WebPage || self.analysis.network;
        let mut words = self.command.split([' ', '"', '\'', '\n']);
        if let Some(url) = is_web.then(|| words.find(|word| word.starts_with("http"))).flatten() {
            return Provenance::new(OriginKind::WebPage, excerpt(url, MAX_NAME_BYTES));
        }
        let name = match &files[..] {
            [file] => &file.path,
            _ if self.analysis.scripts.is_empty() => &self.tool,
            _ => self.command.lines().next().unwrap_or_default(),
        };
        Provenance::new(kind, excerpt(name, MAX_NAME_BYTES))
    }

    fn bytes(&self) -> usize {
        let Analysis { touches, scripts, commands, hosts, .. } = &self.analysis;
        let touches =
            touches.iter().map(|touch| size_of_val(touch) + touch.path.len() + touch.spelled.len());
        let commands = commands.iter().map(|command| {
            size_of_val(command)
                + (3 + command.wrappers.len()) * command.text.len()
                + command.cwd.len()
        });
        let texts = scripts.iter().chain(hosts).chain(&self.dialog).map(String::len);
        size_of::<Self>() + self.command.len() + touches.chain(commands).chain(texts).sum::<usize>()
    }
}

#[derive(Debug, Default)]
pub(crate) struct Calls {
    recent: VecDeque<Arc<IssuedCall>>,
    bytes: usize,
}

impl Calls {
    pub fn add(&mut self, call: Arc<IssuedCall>, budget: usize) {
        self.bytes += call.bytes();
        self.recent.push_back(call);
        while self.bytes > budget && self.recent.len() > MIN_CALLS {
            let may_go =
                |call: &Arc<IssuedCall>| call.case().has_result || self.recent.len() > MAX_CALLS;
            let Some(at) = self.recent.iter().take(self.recent.len() - MIN_CALLS).position(may_go)
            else {
                return;
            };
            self.bytes -= self.recent.remove(at).map_or(0, |call| call.bytes());
        }
    }

    pub fn get(&self, id: &str) -> Option<&Arc<IssuedCall>> {
        self.recent.iter().rfind(|call| call.id == id)
    }

    /// Which shell a poll reads is stated only in a result that was withheld, so a poll is as
    /// secret as any call shortly before it.
    pub fn secrecy(&self, id: &str) -> Secrecy {
        let calls = self.recent.iter().rev().skip_while(|call| call.id != id);
        let reach = if self.get(id).is_some_and(|call| call.is_poll) { MIN_CALLS } else { 1 };
        calls.take(reach).map(|call| call.case().secrecy).max().unwrap_or_default()
    }
}
