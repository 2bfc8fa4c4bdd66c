//! A sandbox's processes, and the records of what they do to files.

use std::{hash::BuildHasher, mem, sync::Arc, time::Duration};

use foldhash::{HashMap, HashSet};
use whoasked_events::Header;
use whoasked_record::{
    Event, Exec, FileOp, Files, Fork, Identity, Inode, Loaded, Op, Outcome, ProcessId, Resolved,
    path::{absolute, file_name},
};

use crate::{
    inside::{Errands, View},
    paths::Operation,
    procfs::ProcessFolder,
};

/// Under the time after which the monitor counts as stalled.
const PATIENCE: Duration = Duration::from_millis(1500);
const MAX_OPS_PER_RECORD: usize = 256;
const MAX_REMEMBERED_OPS: usize = 1 << 17;
const MAX_PROSE_FILES: usize = 512;
const MAX_PREVIEWS: usize = 32;
const MAX_HOMES: usize = 16;
/// The files that agents take instructions from.
const PROSE_ENDINGS: [&str; 8] =
    [".md", ".mdc", ".mdx", ".markdown", ".txt", ".rst", ".prompt", "rules"];

pub struct Sandbox {
    number: u32,
    processes: HashMap<ProcessId, Process>,
    telltale_names: Arc<HashSet<String>>,
    stores: HashSet<(String, Inode)>,
    store_inodes: HashSet<Inode>,
    homes: HashSet<String>,
    /// The hashes of the opens that are on record since the last call.
    recorded: HashSet<u64>,
    /// The programs that were searched ahead of time. `None` once an agent has spoken.
    previewed: Option<HashSet<Inode>>,
    batch: Files,
    view: Option<(ProcessId, Arc<View>)>,
    errands: Errands,
    pub(crate) muted: Vec<u64>,
}

#[derive(Default)]
struct Process {
    pid: u32,
    parent: ProcessId,
    /// Its ancestor that is a child of an agent, or else the one that entered the sandbox.
    branch: ProcessId,
    executable: Inode,
    is_agent: bool,
    /// By path, the inode numbers of prose files that it read and that are not on record yet.
    prose: HashMap<String, u64>,
}

impl Sandbox {
    /// What [`Sensor::watch`](crate::Sensor::watch) returned for it.
    pub fn number(&self) -> u32 {
        self.number
    }

    /// Says that a model has issued a call, so that files opened before are news again.
    pub fn call_issued(&mut self) {
        self.recorded.clear();
    }

    /// Says that `process` speaks to a model. Returns the prose that it has read since last time.
    pub fn agent_spoke(&mut self, process: ProcessId) -> Vec<Loaded> {
        let Some(agent) = self.processes.get_mut(&process) else { return Vec::new() };
        agent.is_agent = true;
        self.previewed = None;
        let mut files: Vec<_> = agent.prose.drain().collect();
        if files.is_empty() {
            return Vec::new();
        }
        files.sort();
        let read = move |view: &View| {
            let texts = files.into_iter().filter_map(|(path, inode)| {
                view.text(&path, inode).map(|text| Loaded { process, path, text })
            });
            texts.collect()
        };
        self.look(process, read).unwrap_or_default()
    }

    /// Stops copying a connection's bytes.
    pub fn mute(&mut self, connection: u64) {
        self.muted.push(connection);
    }

    pub(crate) fn new(number: u32, telltale_names: Arc<HashSet<String>>) -> Self {
        Self {
            number,
            telltale_names,
            processes: HashMap::default(),
            stores: HashSet::default(),
            store_inodes: HashSet::default(),
            homes: HashSet::default(),
            recorded: HashSet::default(),
            previewed: Some(HashSet::default()),
            batch: Files::default(),
            view: None,
            errands: Errands::default(),
            muted: Vec::new(),
        }
    }

    /// The stores of each home are looked up again, as processes show it.
    pub(crate) fn reconfigure(&mut self, telltale_names: Arc<HashSet<String>>) {
        self.telltale_names = telltale_names;
        self.homes.clear();
    }

    pub(crate) fn forked(&mut self, header: &Header, parent: ProcessId, indirect: bool) -> Fork {
        let process = ProcessId(header.process);
        if let Some(known) = self.processes.get_mut(&process) {
            // Its exec was shed.
            known.executable = Inode::default();
            return Fork { process, parent: known.parent, indirect };
        }
        let (branch, executable) = self.processes.get(&parent).map_or_else(
            || (process, Inode::default()),
            |it| (if it.is_agent { process } else { it.branch }, it.executable),
        );
        let child = Process { pid: header.pid, parent, branch, executable, ..Process::default() };
        self.processes.insert(process, child);
        Fork { process, parent, indirect }
    }

    /// Returns the home of the process, the first time that the sandbox shows that home.
    pub(crate) fn executed<'a>(&mut self, header: &Header, exec: &'a Exec) -> Option<&'a str> {
        let entered = || Process { pid: header.pid, branch: exec.process, ..Process::default() };
        let process = self.processes.entry(exec.process).or_insert_with(entered);
        (process.executable, process.is_agent) = (exec.inode, false);
        process.prose.clear();
        let home = exec.env.get("HOME").filter(|home| home.starts_with('/'))?;
        (self.homes.len() < MAX_HOMES && self.homes.insert(home.clone())).then_some(home)
    }

    /// Whether this program is new, and may be the sandbox's first agent.
    pub(crate) fn is_worth_a_preview(&mut self, program: Inode) -> bool {
        self.previewed
            .as_mut()
            .is_some_and(|known| known.len() < MAX_PREVIEWS && known.insert(program))
    }

    pub(crate) fn exited(&mut self, process: ProcessId) {
        self.processes.remove(&process);
    }

    /// `None` if the sandbox's files did not answer.
    pub(crate) fn identify(
        &mut self,
        process: ProcessId,
        stores: Vec<String>,
    ) -> Option<Vec<Identity>> {
        if self.view_for(process).is_none() {
            // It has already gone: the next process with this home is asked instead.
            self.homes.clear();
            return Some(Vec::new());
        }
        let mut identities = self.look(process, move |view| view.identities(stores))?;
        identities.retain(|identity| self.stores.insert((identity.path.clone(), identity.inode)));
        self.store_inodes.extend(identities.iter().map(|identity| identity.inode));
        Some(identities)
    }

    /// Adds to the record that is being gathered. Returns the one before, if this ends it.
    pub(crate) fn touched(&mut self, process: ProcessId, operation: Operation) -> Option<Event> {
        let op = self.follow_symlinks(process, operation);
        self.note_prose(process, &op);
        if !self.is_news(process, &op) {
            return None;
        }
        let is_over = self.batch.process != process || self.batch.ops.len() >= MAX_OPS_PER_RECORD;
        let finished = if is_over { self.finish_files() } else { None };
        self.batch.process = process;
        self.batch.ops.push(op);
        finished
    }

    pub(crate) fn finish_files(&mut self) -> Option<Event> {
        (!self.batch.ops.is_empty()).then(|| Event::Files(mem::take(&mut self.batch)))
    }

    /// A view keeps the sandbox's mounts busy, and goes stale when its process changes root.
    pub(crate) fn drop_view(&mut self) {
        self.view = None;
    }

    fn is_news(&mut self, id: ProcessId, op: &FileOp) -> bool {
        let only_looks = matches!(op.op, Op::Read | Op::List | Op::Locate | Op::Execute);
        if !only_looks && !matches!(op.op, Op::Write | Op::ReadWrite) {
            return true;
        }
        // Which process did it matters for a write, and for anything that may be sensitive.
        let is_plain = only_looks && !self.is_telltale(op);
        let by = match self.processes.get(&id) {
            Some(process) if is_plain && !process.is_agent => (process.branch, process.executable),
            process => (id, process.map(|it| it.executable).unwrap_or_default()),
        };
        if self.recorded.len() >= MAX_REMEMBERED_OPS {
            self.recorded.clear();
        }
        let hash = self.recorded.hasher().hash_one((by, op));
        self.recorded.insert(hash)
    }

    fn is_telltale(&self, op: &FileOp) -> bool {
        op.inode.is_some_and(|inode| self.store_inodes.contains(&inode))
            || op.path.split('/').any(|name| self.telltale_names.contains(name))
    }

    fn note_prose(&mut self, process: ProcessId, op: &FileOp) {
        if let (Op::Read, Some(Inode(_, inode))) = (op.op, op.inode)
            && (is_prose(&op.path) || op.requested.as_ref().is_some_and(|path| is_prose(path)))
            && let Some(process) = self.processes.get_mut(&process)
            && process.prose.len() < MAX_PROSE_FILES
        {
            process.prose.insert(op.path.clone(), inode);
        }
    }

    fn follow_symlinks(&mut self, process: ProcessId, operation: Operation) -> FileOp {
        let Operation { mut op, spelled, spelled_source } = operation;
        // Programs search for files by the thousand, and where nothing is, no link leads anywhere.
        let only_looks = matches!(op.op, Op::Read | Op::List | Op::Locate | Op::Execute);
        if only_looks && op.outcome == Outcome::Failed(libc::ENOENT) {
            return op;
        }
        let names_the_link = matches!(
            op.op,
            Op::Unlink | Op::Rename | Op::Exchange | Op::Link | Op::Symlink | Op::Mkdir | Op::Mknod
        );
        if let Some(real) = spelled.and_then(|path| self.walk(process, &path, !names_the_link)) {
            op.resolved = Resolved::Walked;
            op.requested = Some(mem::replace(&mut op.path, real)).filter(|it| *it != op.path);
        }
        if let Some(real) = spelled_source.and_then(|it| self.walk(process, &it, !names_the_link)) {
            op.source = Some(real);
        }
        op
    }

    fn walk(&mut self, process: ProcessId, path: &str, follow_last: bool) -> Option<String> {
        // In the monitor's hands, this link would lead to the monitor.
        let path =
            path.strip_prefix("/proc/self/root").filter(|it| it.starts_with('/')).unwrap_or(path);
        if path.starts_with("/proc/") {
            return None;
        }
        if follow_last && let Some(real) = self.real_path(process, path) {
            return Some(real);
        }
        let path = path.trim_end_matches('/');
        let name = file_name(path);
        Some(absolute(&self.real_path(process, path.strip_suffix(name)?)?, name))
    }

    fn real_path(&mut self, process: ProcessId, path: &str) -> Option<String> {
        match self.view_for(process)?.is_direct(path) {
            Some(true) => Some(absolute("/", path)),
            Some(false) => {
                let path = path.to_owned();
                self.look(process, move |view| view.real_path(&path))?
            }
            None => None,
        }
    }

    fn look<T: Send + 'static>(
        &mut self,
        process: ProcessId,
        errand: impl FnOnce(&View) -> T + Send + 'static,
    ) -> Option<T> {
        let view = self.view_for(process)?;
        self.errands.run(PATIENCE, move || errand(&view))
    }

    /// The view of the process or, if it has gone, of its nearest living ancestor.
    fn view_for(&mut self, asked: ProcessId) -> Option<Arc<View>> {
        if self.view.as_ref().is_none_or(|(process, _)| *process != asked) {
            let entry = |id: &ProcessId| self.processes.get_key_value(id);
            let view = std::iter::successors(entry(&asked), |(_, process)| entry(&process.parent))
                .take(32)
                .find_map(|(id, process)| {
                    ProcessFolder::open(process.pid, *id).and_then(View::of).ok()
                });
            self.view = view.map(|view| (asked, Arc::new(view)));
        }
        self.view.as_ref().map(|(_, view)| Arc::clone(view))
    }
}

fn is_prose(path: &str) -> bool {
    // Gemini CLI keeps the bodies of slash commands in TOML.
    PROSE_ENDINGS.iter().any(|ending| path.ends_with(ending))
        || path.ends_with(".toml") && path.contains("/commands/")
}
