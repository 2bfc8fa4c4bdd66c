//! Puts TLS probes in a process when it first connects, while the kernel holds the connection.
//!
//! Probes are tied to the one process, so nothing else that runs the same file takes a breakpoint.

use std::{
    fs::File,
    io,
    num::NonZeroU32,
    os::fd::AsRawFd,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
        mpsc::{self, Receiver, Sender},
    },
    thread,
};

use aya::programs::{
    ProgramError, UProbe,
    uprobe::{UProbeAttachPoint, UProbeLink, UProbeScope},
};
use foldhash::{HashMap, HashSet};
use rustix::{
    net::sockopt,
    process::{
        Pid, PidfdFlags, PidfdGetfdFlags, Resource, Rlimit, getrlimit, pidfd_getfd, pidfd_open,
        setrlimit,
    },
};
use whoasked_events::{Header, ssl_cookie};
use whoasked_fingerprints::{Convention, Findings, Hook, Recipes};
use whoasked_record::{Coverage, ProcessId};

use crate::{
    examiner::{Examiner, FileId},
    procfs::ProcessFolder,
    programs::{Programs, Table},
    retired::Retired,
    sensor::boot_nanos,
};

pub enum Request {
    /// `held` is a socket to release afterwards: its key, and its descriptor in the process.
    Probe { header: Header, held: Option<(u64, i32)> },
    /// The process has ended, or runs another program.
    Forget(ProcessId),
    /// Processes that connect from now on are examined with these.
    Use(Recipes),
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
    programs: Arc<Mutex<Programs>>,
    recipes: Recipes,
    placed: Arc<AtomicU64>,
) -> io::Result<(Handle, Receiver<Reply>)> {
    let (requests, inbox) = mpsc::channel();
    let (outbox, replies) = mpsc::channel();
    let (probed, held) = {
        let mut programs = programs.lock().expect("nothing panics under this lock");
        (programs.take_map("PROBED"), programs.take_map("HELD"))
    };
    let (examiner, processes) = (Examiner::new(recipes), HashMap::default());
    let mut prober = Prober {
        programs,
        examiner,
        processes,
        probed,
        held,
        outbox,
        retired: Retired::start()?,
        placed,
    };
    let serve = move || {
        inbox.into_iter().for_each(|request| prober.serve(request));
        prober.processes.into_values().for_each(|probes| prober.retired.add(probes.links));
    };
    let thread = thread::Builder::new().name("prober".into()).spawn(serve)?;
    Ok((Handle { requests: Some(requests), thread: Some(thread) }, replies))
}

struct Prober {
    programs: Arc<Mutex<Programs>>,
    examiner: Examiner,
    processes: HashMap<ProcessId, Probes>,
    probed: Table<u64, u32>,
    held: Table<u64, u64>,
    outbox: Sender<Reply>,
    retired: Retired,
    /// How many probes are in place.
    placed: Arc<AtomicU64>,
}

#[derive(Default)]
struct Probes {
    image: u32,
    examined: HashSet<FileId>,
    links: Vec<UProbeLink>,
    libraries: Vec<String>,
    problems: Vec<String>,
}

impl Prober {
    fn serve(&mut self, request: Request) {
        match request {
            Request::Probe { header, held } => {
                let pause = self.retired.pause();
                self.probe(&header);
                drop(pause);
                if let Some((key, descriptor)) = held {
                    let _ = self.held.remove(&key);
                    // Failing that, TCP's own timer sends the packet within half a second.
                    let _ = resend(&header, descriptor);
                }
            }
            Request::Use(recipes) => self.examiner = Examiner::new(recipes),
            Request::Forget(process) => {
                if let Some(probes) = self.processes.remove(&process) {
                    let _ = self.probed.remove(&process.0);
                    self.placed.fetch_sub(probes.links.len() as u64, Relaxed);
                    self.retired.add(probes.links);
                }
            }
        }
    }

    fn probe(&mut self, header: &Header) {
        // Each probe is a descriptor. Not earlier, so that a command does not inherit the limit.
        let limit = getrlimit(Resource::Nofile);
        let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });

        let process = ProcessId(header.process);
        let mut probes = self.processes.remove(&process).unwrap_or_default();
        if probes.image < header.image {
            probes.image = header.image;
            if let Err(error) = self.probe_code(header, &mut probes) {
                probes.problems.push(format!("its code cannot be listed: {error}"));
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
        for (name, examined) in self.examiner.new_code(header, &mut probes.examined)? {
            let probed = examined
                .and_then(|(file, findings)| self.probe_file(&file, &findings, pid, probes));
            if let Err(error) = probed {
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
        for hook in &findings.hooks {
            self.attach(hook, file, pid, &mut probes.links).map_err(io::Error::other)?;
            if !probes.libraries.contains(&hook.library) {
                probes.libraries.push(hook.library.clone());
            }
        }
        let refusals = findings.refusals.iter();
        probes.problems.extend(refusals.map(|it| format!("{}: {}", it.library, it.reason)));
        Ok(())
    }

    fn attach(
        &self,
        hook: &Hook,
        file: &File,
        pid: NonZeroU32,
        links: &mut Vec<UProbeLink>,
    ) -> Result<(), ProgramError> {
        // The return probe comes first, so that no entry is kept that nothing would collect.
        const SSL: &[&str] = &["ssl_return", "ssl_entry"];
        let (names, cookie) = match hook.convention {
            Convention::RustlsEncrypt => (&["rustls_encrypt"][..], 0),
            Convention::RustlsDecrypt12 | Convention::RustlsDecrypt13 => {
                (&["rustls_decrypted", "rustls_decrypt"][..], 0)
            }
            Convention::SslRead => (SSL, ssl_cookie::COUNT_IS_RETURNED),
            Convention::SslWrite => (SSL, ssl_cookie::COUNT_IS_RETURNED | ssl_cookie::WRITES),
            Convention::SslReadEx { count_argument } => (SSL, count_argument.into()),
            Convention::SslWriteEx { count_argument } => {
                (SSL, u64::from(count_argument) | ssl_cookie::WRITES)
            }
        };
        // The very file that was examined, in whatever namespace it is.
        let path = format!("/proc/self/fd/{}", file.as_raw_fd());
        let mut programs = self.programs.lock().expect("nothing panics under this lock");
        for name in names {
            let program: &mut UProbe = programs.get(name);
            let point = UProbeAttachPoint { location: hook.offset.into(), cookie: Some(cookie) };
            let link = program.attach(point, &path, UProbeScope::OneProcess(pid))?;
            links.push(program.take_link(link)?);
            self.placed.fetch_add(1, Relaxed);
        }
        Ok(())
    }
}

/// Setting `TCP_CORK` to what it already is changes nothing, and makes TCP send what it has.
fn resend(header: &Header, descriptor: i32) -> io::Result<()> {
    let pid = Pid::from_raw(header.pid as i32).ok_or(io::ErrorKind::NotFound)?;
    let process = pidfd_open(pid, PidfdFlags::empty())?;
    ProcessFolder::open(header.pid, ProcessId(header.process))?;
    let socket = pidfd_getfd(process, descriptor, PidfdGetfdFlags::empty())?;
    Ok(sockopt::set_tcp_cork(&socket, sockopt::tcp_cork(&socket)?)?)
}
