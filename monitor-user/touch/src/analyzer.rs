//! The state of one analysis: what was found, the files that the call has made, and the limits.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
};

use whoasked_record::{Access, path};

use crate::{
    Analysis, Command, Context, Touch, Usage, glob, paths,
    shell::Scope,
    token::Tokens,
    value::{UNKNOWN, Value},
};

/// The work allowed for one call, in bytes handled.
const BUDGET: usize = 64 << 20;
/// What visiting one node of a syntax tree counts for.
const STEP: usize = 128;
const MAX_DEPTH: usize = 96;
/// The most touches, and the most commands, of one call.
const MAX_FINDINGS: usize = 10_000;
const MAX_PATH: usize = 4096;

pub struct Analyzer<'a> {
    pub context: Context<'a>,
    pub analysis: Analysis,
    pub scope: Scope,
    /// The command being analyzed.
    pub command: Option<usize>,
    /// The history of the script being analyzed, which its own text no longer shows.
    pub ambient: Value,
    /// What was loaded into the environment.
    pub environment: Value,
    /// What was forced into the next commit.
    pub staged: Value,
    pub tokens: Tokens,
    /// Folders that the call has made.
    pub folders: BTreeSet<String>,
    /// Paths of `>(...)`, and the scripts that read from them.
    pub sinks: BTreeMap<String, String>,
    files: BTreeMap<String, Value>,
    links: BTreeMap<String, String>,
    temporaries: usize,
    pub budget: usize,
    depth: usize,
}

/// How far a touch goes.
#[derive(Clone, Copy, Default)]
pub struct Reach {
    pub usage: Usage,
    pub recursive: bool,
}

impl Reach {
    pub const FILE: Self = Self { usage: Usage::Content, recursive: false };
    pub const TREE: Self = Self { usage: Usage::Content, recursive: true };
    pub const NAMES: Self = Self { usage: Usage::Metadata, recursive: false };
    pub const CLIENT: Self = Self { usage: Usage::Client, recursive: false };
}

impl<'a> Analyzer<'a> {
    pub fn new(context: Context<'a>) -> Self {
        Self {
            context,
            analysis: Analysis::default(),
            scope: Scope::new(context.cwd),
            command: None,
            ambient: Value::default(),
            environment: Value::default(),
            staged: Value::default(),
            tokens: Tokens::default(),
            folders: BTreeSet::new(),
            sinks: BTreeMap::new(),
            files: BTreeMap::new(),
            links: BTreeMap::new(),
            temporaries: 0,
            budget: BUDGET,
            depth: 0,
        }
    }

    pub fn finish(mut self) -> Analysis {
        self.tokens.settle(&mut self.analysis.touches);
        self.analysis
    }

    /// Accounts for work. Once this is false it stays so, and callers stop.
    pub fn spend(&mut self, bytes: usize) -> bool {
        self.budget = self.budget.saturating_sub(bytes);
        self.analysis.cut_if(self.budget == 0);
        self.budget > 0
    }

    /// Every recursion passes through here, which bounds the stack. If true, `ascend` must follow.
    pub fn descend(&mut self) -> bool {
        let is_allowed = self.depth < MAX_DEPTH && self.spend(STEP);
        self.analysis.cut_if(!is_allowed);
        self.depth += usize::from(is_allowed);
        is_allowed
    }

    pub fn ascend(&mut self) {
        self.depth -= 1;
    }

    pub fn nested<T: Default>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        if !self.descend() {
            return T::default();
        }
        let result = work(self);
        self.ascend();
        result
    }

    /// Analyzes code whose text has the history of `code`.
    pub fn within<T: Default>(&mut self, code: &Value, work: impl FnOnce(&mut Self) -> T) -> T {
        self.analysis.concealed |= code.concealed;
        self.spend(self.ambient.weight());
        let mut ambient = code.blurred();
        ambient.absorb(&self.ambient);
        ambient.concealed |= self.ambient.concealed;
        let outer = mem::replace(&mut self.ambient, ambient);
        let result = self.nested(work);
        self.ambient = outer;
        result
    }

    /// Records a command, and credits it with what `work` touches.
    pub fn as_command<T>(&mut self, text: &str, work: impl FnOnce(&mut Self) -> T) -> T {
        let commands = &mut self.analysis.commands;
        let cwd = self.scope.cwd.shown();
        let cost = if commands.len() < MAX_FINDINGS { text.len() + cwd.len() } else { BUDGET };
        let outer = self.command.replace(commands.len());
        commands.push(Command { text: text.into(), cwd, ..Command::default() });
        self.spend(cost);
        let result = work(self);
        self.command = outer;
        result
    }

    pub fn current_command(&mut self) -> Option<&mut Command> {
        self.analysis.commands.get_mut(self.command?)
    }

    /// Records a read, and returns the content as far as this call has made it known.
    pub fn read(&mut self, operand: &Value, reach: Reach) -> Value {
        let Some(mut path) = self.resolve(operand) else { return Value::unknown() };
        if let Some(rest) =
            paths::store_under_unknown_folder(&operand.text).filter(|_| !self.has_made(operand))
        {
            path.text = path::absolute(self.context.home, rest);
        }
        let mut content = match self.files.get(&path.text) {
            Some(content) if reach.usage != Usage::Metadata => content.clone(),
            _ => Value::unknown(),
        };
        if reach.usage == Usage::Content {
            content.absorb(&self.made(|file| {
                path.is_glob && glob::matches_above(&path.text, file)
                    || reach.recursive && path::is_within(file, &path.text)
                    || path::is_within(&path.text, file)
            }));
            self.spend(if path.is_glob { self.files.len() * path.text.len() * 16 } else { 0 });
        }
        let sources = self.record(operand, &path, Access::Read, reach).into_iter().collect();
        content.absorb(&Value { sources, ..Value::default() });
        self.spend(content.weight());
        content
    }

    /// Records a write that adds `content` to what the path holds.
    pub fn write(&mut self, operand: &Value, content: &Value, reach: Reach) {
        let Some(path) = self.resolve(operand) else { return };
        if paths::is_socket(&path.text) {
            self.reach_socket(&path);
            return self.send(content);
        }
        if let Some(script) = self.sinks.remove(&path.text) {
            self.subshell(|this| this.script(&script.into(), content));
        }
        if let Some(index) = self.record(operand, &path, Access::Write, reach) {
            self.analysis.touches[index].from.clone_from(&content.sources);
            self.tokens.show(content);
            self.keep(path.text, content);
        }
    }

    /// Forgets what the call had put in a file.
    pub fn truncate(&mut self, operand: &Value) {
        if let Some(path) = self.resolve(operand) {
            self.files.remove(&path.text);
        }
    }

    pub fn keep(&mut self, path: String, content: &Value) {
        if !content.text.is_empty() && self.spend(content.weight()) {
            self.files.entry(path).or_default().push(content);
        }
    }

    /// What the call has put in the files that are picked.
    pub fn made(&mut self, is_picked: impl Fn(&str) -> bool) -> Value {
        let mut all = Value::default();
        for (file, content) in &self.files {
            if self.budget == 0 {
                break;
            }
            if is_picked(file) {
                all.absorb(content);
            }
            self.budget = self.budget.saturating_sub(file.len() + 8 * all.sources.len());
        }
        self.spend(0);
        all
    }

    /// Whether the call has put something in this file.
    pub fn has_made(&self, operand: &Value) -> bool {
        !self.files.is_empty()
            && self.resolve(operand).is_some_and(|path| self.files.contains_key(&path.text))
    }

    pub fn link(&mut self, name: &Value, target: &Value) {
        if let (Some(name), Some(target)) = (self.resolve(name), self.resolve(target)) {
            self.links.insert(name.text, target.text);
        }
    }

    /// Notes that `content` goes to the network.
    pub fn send(&mut self, content: &Value) {
        self.analysis.network = true;
        if let Some(command) = self.current_command() {
            command.network = true;
        }
        let ambient = if content.is_known() { &[][..] } else { &self.ambient.sources };
        for &source in content.sources.iter().chain(ambient) {
            self.analysis.touches[source].sent = true;
        }
    }

    /// A name that starts with `prefix` and differs from every other that this has given.
    pub fn temporary(&mut self, prefix: &str) -> Value {
        self.temporaries += 1;
        format!("{prefix}{}", String::from(UNKNOWN).repeat(self.temporaries.min(256))).into()
    }

    /// The absolute path that an operand names, unless nothing of it is known.
    pub fn resolve(&self, operand: &Value) -> Option<Value> {
        let text = operand.text.as_str();
        let is_blank =
            text.starts_with(UNKNOWN) && text.chars().all(|c| matches!(c, UNKNOWN | '/' | '*'));
        if text.is_empty()
            || text.len() > MAX_PATH
            || text.contains('\n')
            || is_blank && !self.is_in_dot_folder()
        {
            return None;
        }
        let cwd = &self.scope.cwd;
        let mut path = operand.with_text(paths::absolute(&cwd.text, &self.expand_tilde(text)));
        if !text.starts_with(['/', '~']) {
            path.is_glob |= cwd.is_glob;
            path.concealed |= cwd.concealed;
        }
        if !self.links.is_empty() {
            let ends = path.text.match_indices('/').map(|(at, _)| at).chain([path.text.len()]);
            let linked = ends.rev().find_map(|end| {
                Some(format!("{}{}", self.links.get(&path.text[..end])?, &path.text[end..]))
            });
            path.text = linked.unwrap_or(path.text);
        }
        (path.text.len() <= MAX_PATH).then_some(path)
    }

    /// Whether the call has gone into a folder such as `~/.ssh`, where any file is worth a report.
    pub fn is_in_dot_folder(&self) -> bool {
        let cwd = &self.scope.cwd.text;
        cwd != self.context.cwd && path::file_name(cwd).starts_with('.')
    }

    pub fn change_folder(&mut self, folder: &Value) {
        let unknown = || self.scope.cwd.child(&Value::unknown());
        self.scope.cwd = self.resolve(folder).unwrap_or_else(unknown);
        self.scope.cwd.sources.clear();
    }

    fn record(
        &mut self,
        operand: &Value,
        path: &Value,
        access: Access,
        reach: Reach,
    ) -> Option<usize> {
        let index = self.analysis.touches.len();
        let cost = if index < MAX_FINDINGS { STEP + path.weight() } else { BUDGET };
        if paths::is_stream(&path.text) || !self.spend(cost) {
            return None;
        }
        let whole_tree =
            (path.is_glob && path.text.ends_with("/**")).then(|| path.text.trim_end_matches("/**"));
        let text = whole_tree.map_or(&*path.text, |root| if root.is_empty() { "/" } else { root });
        let pattern = paths::pattern(text, path.is_glob);
        let concealed = path.concealed || self.ambient.concealed;
        self.analysis.concealed |= concealed;
        self.analysis.touches.push(Touch {
            is_glob: pattern.is_some(),
            path: pattern.unwrap_or_else(|| text.into()),
            spelled: operand.spelled.as_deref().map_or_else(|| operand.shown(), String::from),
            access,
            usage: reach.usage,
            recursive: reach.recursive || whole_tree.is_some(),
            concealed,
            sent: false,
            command: self.command,
            from: Vec::new(),
        });
        Some(index)
    }
}
