//! Follows content through the pipes of one job. The programs of a pipeline start in any order.

use std::{collections::VecDeque, sync::Arc};

use whoasked_lineage::Code;
use whoasked_record::Inode;

use super::{deed::Deed, run::Run, table::TABLE};
use crate::session::{PRESENTS_KEY, REDACTED};

const MAX_READERS: usize = 64;
const MAX_SOURCES: usize = 32;
const MAX_TAINTED: usize = 64;
/// A run of base64 this long in an argument is data, and no name.
const MIN_ENCODED_BYTES: usize = 48;

#[derive(Debug, Default)]
pub(super) struct Pipes {
    /// The pipes on which the agent talks to the job.
    stdin: Option<u64>,
    stdout: Option<u64>,
    /// The latest programs that read a pipe.
    readers: VecDeque<Arc<Run>>,
    /// The pipes that decoders write to.
    decoded: VecDeque<u64>,
    /// The programs that download into a pipe.
    downloaders: VecDeque<Arc<Run>>,
    /// Reads of sensitive files that are not known to be sent yet, each with the program that got
    /// the content.
    sources: VecDeque<(Deed, Arc<Run>)>,
    /// Executables that were seen to load a library of the session's. A repeat is not recorded.
    tainted: Vec<Inode>,
}

/// Where the content of a file ends up.
#[derive(Debug)]
pub(super) enum Outlet {
    Network(Deed),
    File { copy: Arc<str>, of: Deed },
}

impl Pipes {
    pub fn of_job(first: &Run) -> Self {
        let exec = &first.program.exec;
        Self { stdin: exec.stdin_pipe, stdout: exec.stdout_pipe, ..Self::default() }
    }

    pub fn start(&mut self, run: &Arc<Run>) -> Vec<Outlet> {
        let exec = &run.program.exec;
        if let Some(pipe) = exec.stdout_pipe.filter(|_| TABLE.decoders.include(&run.program)) {
            push(&mut self.decoded, pipe, MAX_SOURCES);
        }
        let is_reader = exec.stdin_pipe.is_some() && exec.stdin_pipe != self.stdin;
        if is_reader {
            push(&mut self.readers, Arc::clone(run), MAX_READERS);
        }
        let carries = !self.sources.is_empty() && carries_data(run) && run.is_network();
        if !is_reader && !carries {
            return Vec::new();
        }
        let mut outlets = Vec::new();
        for (deed, holder) in std::mem::take(&mut self.sources) {
            self.follow(deed, holder, carries, &mut outlets);
        }
        outlets
    }

    /// `holder` has the content that `deed` read, and may pass it on.
    pub fn feed(&mut self, deed: Deed, holder: Arc<Run>) -> Vec<Outlet> {
        let mut outlets = Vec::new();
        self.follow(deed, holder, false, &mut outlets);
        outlets
    }

    /// Whether the program, or an interpreter above it, runs code that was decoded for it.
    pub fn is_concealed(&self, run: &Run) -> bool {
        let Some(code) = run.code_pipe else { return false };
        self.decoded.iter().any(|pipe| {
            let mut next = self.downstream(Some(*pipe)).into_iter();
            next.any(|reader| reader.program.exec.stdin_pipe == Some(code))
        })
    }

    /// The interpreters that take their code from a download now that `run` has started, each with
    /// the program that downloads it.
    pub fn fed_by_download(&mut self, run: &Arc<Run>) -> Vec<(Arc<Run>, Arc<Run>)> {
        let is_piped = |pipe: Option<u64>| pipe.is_some() && pipe != self.stdout;
        if is_piped(run.program.exec.stdout_pipe) && TABLE.downloaders.include(&run.program) {
            push(&mut self.downloaders, Arc::clone(run), MAX_SOURCES);
        }
        let mut fed = Vec::new();
        for downloader in std::mem::take(&mut self.downloaders) {
            let mut readers = self.downstream(downloader.program.exec.stdout_pipe).into_iter();
            match readers.find(|reader| reader.program.code == Code::Stdin) {
                Some(reader) => fed.push((Arc::clone(reader), downloader)),
                None => self.downloaders.push_back(downloader),
            }
        }
        fed
    }

    pub fn taint(&mut self, run: &Run) {
        if !self.is_tainted(run) && self.tainted.len() < MAX_TAINTED {
            self.tainted.push(run.program.exec.inode);
        }
    }

    pub fn is_tainted(&self, run: &Run) -> bool {
        self.tainted.len() == MAX_TAINTED || self.tainted.contains(&run.program.exec.inode)
    }

    /// `is_wanted` says that a network command has just been given data as an argument.
    fn follow(&mut self, deed: Deed, holder: Arc<Run>, is_wanted: bool, outlets: &mut Vec<Outlet>) {
        let readers = self.downstream(holder.program.exec.stdout_pipe);
        let holders = || readers.iter().copied().chain([&holder]);
        // A pipe that no program reads is a shell's `$(...)`.
        let is_captured = |pipe: u64| {
            Some(pipe) != self.stdout
                && !readers.iter().any(|reader| reader.program.exec.stdin_pipe == Some(pipe))
        };
        let pipes = || holders().filter_map(|it| it.program.exec.stdout_pipe);
        if readers.iter().any(|it| it.is_network()) || (is_wanted && pipes().any(is_captured)) {
            return outlets.push(Outlet::Network(deed));
        }
        let copies = holders().filter_map(|it| it.output.clone());
        outlets.extend(copies.map(|copy| Outlet::File { copy, of: deed.clone() }));
        if holder.program.exec.stdout_pipe.is_some_and(|pipe| Some(pipe) != self.stdout) {
            push(&mut self.sources, (deed, holder), MAX_SOURCES);
        }
    }

    /// The programs that what is written to `pipe` passes through.
    fn downstream(&self, pipe: Option<u64>) -> Vec<&Arc<Run>> {
        let mut pipes = Vec::from_iter(pipe);
        let mut found = Vec::new();
        let mut next = 0;
        while let Some(&pipe) = pipes.get(next) {
            next += 1;
            for reader in self.readers.iter().filter(|it| it.program.exec.stdin_pipe == Some(pipe))
            {
                found.push(reader);
                pipes.extend(reader.program.exec.stdout_pipe.filter(|it| !pipes.contains(it)));
            }
        }
        found
    }
}

/// Whether an argument holds a secret, lines or encoded bytes, other than to log in with.
fn carries_data(run: &Run) -> bool {
    run.program.arguments().windows(2).any(|pair| {
        let is_plain = |c: char| !c.is_ascii_alphanumeric() && c != '+';
        let is_data = pair[1].contains(REDACTED)
            || pair[1].lines().filter(|line| line.contains('=')).nth(1).is_some()
            || pair[1].split(is_plain).any(|run| {
                run.len() >= MIN_ENCODED_BYTES && run.contains(|c: char| c.is_ascii_uppercase())
            });
        is_data && {
            let text = format!(" {} {}", pair[0], pair[1]).to_ascii_lowercase();
            !PRESENTS_KEY.iter().any(|sign| text.contains(sign))
        }
    })
}

fn push<T>(queue: &mut VecDeque<T>, item: T, limit: usize) {
    if queue.len() == limit {
        queue.pop_front();
    }
    queue.push_back(item);
}
