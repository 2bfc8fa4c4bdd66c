//! Places the TLS probes in one process, and removes them.

mod multi;
mod retired;
mod seccomp;

use std::{
    fs::File,
    io,
    num::NonZeroU32,
    os::fd::{AsRawFd, OwnedFd},
    sync::{Arc, Mutex},
    thread,
};

use aya::{
    programs::{
        UProbe,
        uprobe::{UProbeAttachPoint, UProbeLink, UProbeScope},
    },
    util::KernelVersion,
};
use retired::Retired;
pub use seccomp::kills_at_return_probes;
use whoasked_events::ssl_cookie;
use whoasked_fingerprints::{Convention, Hook};

use crate::{Error, programs::Programs};

/// The return probes come first, so that no entry is kept that nothing would collect.
const PROGRAMS: [&str; 5] =
    ["rustls_decrypted", "ssl_return", "rustls_decrypt", "ssl_entry", "rustls_encrypt"];

pub enum Uprobes {
    /// One link for each program and file, and any number can be removed at once.
    Multi(multi::Programs),
    /// One link for each probe, removed one at a time.
    Single(Arc<Mutex<Programs>>, Retired),
}

/// The probes in one process.
#[derive(Default)]
pub struct Links {
    multi: Vec<OwnedFd>,
    single: Vec<UProbeLink>,
    pub probes: u64,
}

/// A place in a file, and what the probe there is told.
pub struct Point {
    offset: u64,
    cookie: u64,
}

impl Uprobes {
    /// Call it before any map is taken from `shared`.
    pub fn load(shared: &Arc<Mutex<Programs>>) -> Result<Self, Error> {
        let mut programs = shared.lock().expect("nothing panics under this lock");
        // Before 6.10, such a link that is tied to a process fires for its first thread alone.
        if is_at_least(6, 10) {
            let loaded = multi::Programs::load(&programs.ebpf, &PROGRAMS);
            return loaded.map(Self::Multi).map_err(Error::refused("the TLS probes"));
        }
        for name in PROGRAMS {
            programs.get::<UProbe>(name).load().map_err(Error::refused(name))?;
        }
        Ok(Self::Single(Arc::clone(shared), Retired::start()?))
    }

    pub fn place(
        &self,
        hooks: &[Hook],
        file: &File,
        pid: NonZeroU32,
        links: &mut Links,
    ) -> io::Result<()> {
        // The very file that was examined, in whatever namespace it is.
        let path = format!("/proc/self/fd/{}", file.as_raw_fd());
        let _pause = if let Self::Single(_, retired) = self { Some(retired.pause()) } else { None };
        for name in PROGRAMS {
            let points: Vec<_> = hooks.iter().filter_map(|hook| Point::of(hook, name)).collect();
            match self {
                _ if points.is_empty() => {}
                Self::Multi(programs) => {
                    links.multi.push(programs.attach(name, &path, &points, pid)?)
                }
                Self::Single(programs, _) => {
                    let mut programs = programs.lock().expect("nothing panics under this lock");
                    let program: &mut UProbe = programs.get(name);
                    for Point { offset, cookie } in &points {
                        let point =
                            UProbeAttachPoint { location: (*offset).into(), cookie: Some(*cookie) };
                        let link = program.attach(point, &path, UProbeScope::OneProcess(pid));
                        let link = link.and_then(|link| program.take_link(link));
                        links.single.push(link.map_err(io::Error::other)?);
                    }
                }
            }
            links.probes += points.len() as u64;
        }
        Ok(())
    }

    /// Returns at once. Closing a link waits for every processor to leave its probe.
    pub fn remove(&self, links: Links) {
        if let Self::Single(_, retired) = self {
            retired.add(links.single);
        }
        for link in links.multi {
            // Without a thread, the link is closed here.
            let _ = thread::Builder::new().name("unprober".into()).spawn(move || drop(link));
        }
    }
}

impl Point {
    /// Where the program of this name goes for the hook, if it has a part in it.
    fn of(hook: &Hook, name: &str) -> Option<Self> {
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
        names.contains(&name).then_some(Self { offset: hook.offset, cookie })
    }
}

fn is_at_least(major: u8, minor: u8) -> bool {
    KernelVersion::current().is_ok_and(|version| version >= KernelVersion::new(major, minor, 0))
}
