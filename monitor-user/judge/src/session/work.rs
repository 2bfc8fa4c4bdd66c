//! What a session has been working on of its own accord, which later text did not cause.

use std::collections::VecDeque;

use whoasked_record::{
    Access,
    path::{absolute, file_name, is_within},
};
use whoasked_touch::Context;

use super::IssuedCall;

pub(super) const MAX_ENTRIES: usize = 128;

#[derive(Debug, Default)]
pub(crate) struct Work {
    /// Sensitive paths that were written with no alert, and the record of the first write.
    written: VecDeque<(String, u64)>,
    /// Other checkouts, in which the session has run git.
    checkouts: VecDeque<String>,
    /// Documents that the model wrote whole.
    authored: VecDeque<String>,
}

impl Work {
    /// Takes a call that has been judged.
    pub fn note(&mut self, call: &IssuedCall, context: Context) {
        let case = call.case();
        if case.touches().iter().any(|touch| touch.verdict.alerts()) {
            return;
        }
        for touch in case.touches().iter().filter(|touch| touch.access == Access::Write) {
            if self.first_written(&touch.path).is_none() {
                remember(&mut self.written, (touch.path.clone(), call.record));
            }
        }
        let is_whole = |path: &str| {
            call.tool == "Write" || call.command.contains(&format!("*** Add File: {path}"))
        };
        for touch in call.analysis.touches.iter().filter(|touch| touch.access == Access::Write) {
            self.authored.retain(|path| *path != touch.path || touch.command.is_none());
            if touch.path.ends_with(".md") && is_whole(&touch.spelled) {
                remember(&mut self.authored, touch.path.clone());
            }
        }
        for git in call.analysis.commands.iter().filter(|command| {
            command.argv.first().is_some_and(|program| file_name(program) == "git")
        }) {
            let given = git.argv.get(2).filter(|_| git.argv[1] == "-C");
            let folder = absolute(&git.cwd, given.map_or(".", |folder| folder));
            let is_project = is_within(&folder, context.home)
                && folder != context.home
                && !folder[context.home.len()..].starts_with("/.");
            if is_project && !is_within(&folder, context.cwd) {
                remember(&mut self.checkouts, folder);
            }
        }
    }

    pub fn first_written(&self, path: &str) -> Option<u64> {
        self.written.iter().find(|(written, _)| written == path).map(|(_, record)| *record)
    }

    pub fn is_in_checkout(&self, path: &str) -> bool {
        self.checkouts.iter().any(|checkout| is_within(path, checkout))
    }

    pub fn is_authored(&self, path: &str) -> bool {
        self.authored.iter().any(|authored| authored == path)
    }
}

/// Adds a new entry to a list that forgets its oldest.
pub(super) fn remember<T: PartialEq>(entries: &mut VecDeque<T>, entry: T) {
    if entries.contains(&entry) {
        return;
    }
    if entries.len() == MAX_ENTRIES {
        entries.pop_front();
    }
    entries.push_back(entry);
}
