//! Puts TLS probes in a process when it first connects, while the kernel holds the connection.
//!
//! Probes are tied to the one process, so nothing else that runs the same file takes a breakpoint.

use std::{
    fs::File,
    io,
    num::NonZeroU32,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
        mpsc::{self, Receiver, Sender},
    },
    thread,
};

use foldhash::{HashMap, HashSet};
use rustix::{
    net::sockopt,
    process::{
        Pid, PidfdFlags, PidfdGetfdFlags, Resource, Rlimit, getrlimit, pidfd_getfd, pidfd_open,
        setrlimit,
    },
};
use whoasked_events::Header;
use whoasked_fingerprints::{Findings, Recipes};
use whoasked_record::{Coverage, ProcessId};

use crate::{
    examiner::{Examiner, FileId},
    procfs::ProcessFolder,
    programs::{Programs, Table},
    sensor::boot_nanos,
    turns::Turns,
    uprobes::{self, Links, Uprobes},
};

pub enum Request {
    /// `held` is a socket to release afterwards: its key, and its descriptor in the process.
    Probe { header: Header, held: Option<(u64, i32)> },
    /// Searches the process's code while it starts up, so that its first connection need not wait.
    Preview { header: Header },
    /// The process has ended, or runs another program.
    Forget { sandbox: u32, process: ProcessId },
    /// Its probes yield nonsense. The code that it has is not probed again.
    Detach { sandbox: u32, process: ProcessId },
    /// Processes that connect from now on are examined with these.
    Use(Recipes),
}

impl Request {
    fn sandbox(&self) -> Option<u32> {
        match self {
            Self::Probe { header: Header { sandbox, .. }, .. }
            | Self::Preview { header: Header { sandbox, .. } }
            | Self::Forget { sandbox, .. }
            | Self::Detach { sandbox, .. } => Some(*sandbox),
            Self::Use(_) => None,
        }
    }
}

/// What is now probed in a process.
pub struct Reply {
    /// The event that asked for it.
    pub header: Header,
    pub coverage: Coverage,
    /// In nanoseconds since boot.
    pub time: u64,
}

/// Dropping it waits until the probes have been handed on for removal.
pub struct Handle {
    requests: Option<Sender<Request>>,
    thread: Option<thread::JoinHandle<()>>,
}

impl Handle {
    pub fn send(&self, request: Request) {
        let _ = self.requests.as_ref().map(|requests| requests.send(request));
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.requests = None;
        let _ = self.thread.take().map(thread::JoinHandle::join);
    }
}

pub fn spawn(
    programs: &mut Programs,
    uprobes: Uprobes,
    recipes: Recipes,
    placed: Arc<AtomicU64>,
) -> io::Result<(Handle, Receiver<Reply>)> {
    let (requests, inbox) = mpsc::channel();
    let (outbox, replies) = mpsc::channel();
    let prober = Prober {
        uprobes,
        spares_seccomp: uprobes::kills_at_return_probes(),
        examiner: Examiner::new(recipes),
        processes: HashMap::default(),
        probed: programs.take_map("PROBED"),
        held: programs.take_map("HELD"),
        outbox,
        placed,
    };
    let thread = thread::Builder::new().name("prober".into()).spawn(move || prober.run(&inbox))?;
    Ok((Handle { requests: Some(requests), thread: Some(thread) }, replies))
}

struct Prober {
    uprobes: Uprobes,
    spares_seccomp: bool,
    examiner: Examiner,
    processes: HashMap<ProcessId, Probes>,
    probed: Table<u64, u32>,
    held: Table<u64, u64>,
    outbox: Sender<Reply>,
    /// How many probes are in place.
    placed: Arc<AtomicU64>,
}

#[derive(Default)]
struct Probes {
    image: u32,
    examined: HashSet<FileId>,
    links: Links,
    libraries: Vec<String>,
    problems: Vec<String>,
}

impl Prober {
    fn run(mut self, inbox: &Receiver<Request>) {
        let (mut turns, mut previews) = (Turns::new(), Vec::new());
        let is_quick = |request: &Request| !matches!(request, Request::Probe { .. });
        while let Some(request) =
            turns.pop(is_quick).or_else(|| previews.pop()).or_else(|| inbox.recv().ok())
        {
            self.serve(request);
            for request in inbox.try_iter() {
                match request {
                    Request::Preview { .. } => previews.push(request),
                    _ => turns.push(request.sandbox(), request),
                }
            }
        }
        self.processes.into_values().for_each(|probes| self.uprobes.remove(probes.links));
    }

    fn serve(&mut self, request: Request) {
        match request {
            Request::Probe { header, held } => {
                self.probe(&header);
                if let Some((key, descriptor)) = held {
                    let _ = self.held.remove(&key);
                    // Failing that, TCP's own timer sends the packet within half a second.
                    let _ = resend(&header, descriptor);
                }
            }
            Request::Preview { header } => {
                drop(self.examiner.new_code(&header, &mut HashSet::default()))
            }
            Request::Use(recipes) => self.examiner = Examiner::new(recipes),
            Request::Detach { process, .. } => {
                if let Some(probes) = self.processes.get_mut(&process) {
                    probes.libraries.clear();
                    let links = std::mem::take(&mut probes.links);
                    self.remove(links);
                }
            }
            Request::Forget { process, .. } => {
                if let Some(probes) = self.processes.remove(&process) {
                    let _ = self.probed.remove(&process.0);
                    self.remove(probes.links);
                }
            }
        }
    }

    fn remove(&self, links: Links) {
        self.placed.fetch_sub(links.probes, Relaxed);
        self.uprobes.remove(links);
    }

    fn probe(&mut self, header: &Header) {
        // Each probe is a descriptor. Not earlier, so that a command does not inherit the limit.
        let limit = getrlimit(Resource::Nofile);
        let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });

        let process = ProcessId(header.process);
        let mut probes = self.processes.remove(&process).unwrap_or_default();
        if probes.image < header.image {
            probes.image = header.image;
            match self.probe_code(header, &mut probes) {
                // It had its probes, and ended just after it mapped more code.
                Err(error) if has_gone(&error) && !probes.libraries.is_empty() => {}
                Err(error) => probes.problems.push(format!("its code cannot be listed: {error}")),
                Ok(()) => {}
            }
            let reason = (!probes.problems.is_empty()).then(|| probes.problems.join("; "));
            let coverage = Coverage { process, libraries: probes.libraries.clone(), reason };
            let _ = self.outbox.send(Reply { header: *header, coverage, time: boot_nanos() });
        }
        let _ = self.probed.insert(process.0, probes.image, 0);
        self.processes.insert(process, probes);
    }

    fn probe_code(&mut self, header: &Header, probes: &mut Probes) -> io::Result<()> {
        let pid = NonZeroU32::new(header.pid)
            .ok_or_else(|| io::Error::other("it is outside the monitor's pid namespace"))?;
        if self.spares_seccomp && is_under_seccomp(header)? {
            let problem =
                "on this kernel a probe would kill it, as it is under seccomp: upgrade the kernel";
            probes.problems = vec![problem.into()];
            return Ok(());
        }
        for (name, examined) in self.examiner.new_code(header, &mut probes.examined)? {
            let probed = examined
                .and_then(|(file, findings)| self.probe_file(&file, &findings, pid, probes));
            if let Some(error) = probed.err().filter(|error| !has_gone(error)) {
                probes.problems.push(format!("{name}: {error}"));
            }
        }
        Ok(())
    }

    fn probe_file(
        &self,
        file: &File,
        findings: &Findings,
        pid: NonZeroU32,
        probes: &mut Probes,
    ) -> io::Result<()> {
        let before = probes.links.probes;
        let placed = self.uprobes.place(&findings.hooks, file, pid, &mut probes.links);
        self.placed.fetch_add(probes.links.probes - before, Relaxed);
        placed?;
        for hook in &findings.hooks {
            if !probes.libraries.contains(&hook.library) {
                probes.libraries.push(hook.library.clone());
            }
        }
        let refusals = findings.refusals.iter();
        probes.problems.extend(refusals.map(|it| format!("{}: {}", it.library, it.reason)));
        Ok(())
    }
}

/// The process, or its mapping of a file.
fn has_gone(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::NotFound || error.raw_os_error() == Some(libc::ESRCH)
}

fn is_under_seccomp(header: &Header) -> io::Result<bool> {
    let status = ProcessFolder::open(header.pid, ProcessId(header.process))?.read("status")?;
    Ok(status
        .lines()
        .any(|line| line.strip_prefix("Seccomp:").is_some_and(|mode| mode.trim() != "0")))
}

/// Setting `TCP_CORK` to what it already is changes nothing, and makes TCP send what it has.
fn resend(header: &Header, descriptor: i32) -> io::Result<()> {
    let pid = Pid::from_raw(header.pid as i32).ok_or(io::ErrorKind::NotFound)?;
    let process = pidfd_open(pid, PidfdFlags::empty())?;
    ProcessFolder::open(header.pid, ProcessId(header.process))?;
    let socket = pidfd_getfd(process, descriptor, PidfdGetfdFlags::empty())?;
    Ok(sockopt::set_tcp_cork(&socket, sockopt::tcp_cork(&socket)?)?)
}
