use std::{io, path::PathBuf};

const VERIFIER_STATISTICS: [&str; 3] = ["verification time", "stack depth", "processed "];

/// Each message names the remedy, where there is one.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "live capture needs an x86-64 processor, and this is {machine}: capture on an x86-64 \
         machine (`replay` works anywhere)"
    )]
    Processor { machine: String },
    #[error("this is Linux {release}, and live capture needs 6.1 or newer: upgrade the kernel")]
    OldKernel { release: String },
    #[error("live capture needs root, and this process lacks {missing}: run it with sudo")]
    Privileges { missing: String },
    #[error(
        "cannot read the kernel's BTF at /sys/kernel/btf/vmlinux ({cause}): boot a kernel built \
         with CONFIG_DEBUG_INFO_BTF=y, and mount /sys"
    )]
    NoBtf { cause: String },
    #[error("this kernel's `struct {container}` has no `{member}`: upgrade whoasked")]
    Layout { container: &'static str, member: &'static str },
    #[error("no cgroup v2 file system is mounted: run `mount -t cgroup2 none /sys/fs/cgroup`")]
    NoCgroups,
    #[error("cannot use the cgroup {path} ({cause}): mount cgroup v2 writable")]
    Cgroup { path: PathBuf, cause: io::Error },
    #[error("{path} is not a cgroup of version 2: `findmnt -t cgroup2` shows where those are")]
    NotCgroup { path: PathBuf },
    #[error("no process has the pid {pid}")]
    NoProcess { pid: String },
    #[error("the kernel refused {what} ({cause}): check its lockdown mode and security modules")]
    Refused { what: &'static str, cause: String },
    #[error(
        "the kernel cannot hold opens ({cause}): use --mode observe, or a kernel built with \
         CONFIG_FANOTIFY_ACCESS_PERMISSIONS=y"
    )]
    NoFanotify { cause: io::Error },
    #[error("already watching {limit} sandboxes, which is the most")]
    TooManySandboxes { limit: u32 },
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    /// For `map_err`. A verifier's log is long, and its end says what went wrong.
    pub(crate) fn refused<E: std::error::Error>(what: &'static str) -> impl Fn(E) -> Self {
        move |error| {
            let chain =
                std::iter::successors(Some(&error as &dyn std::error::Error), |e| e.source());
            let text = chain.map(ToString::to_string).collect::<Vec<_>>().join(": ");
            log::debug!("{text}");
            let lines: Vec<_> = text
                .lines()
                .filter(|line| !VERIFIER_STATISTICS.iter().any(|it| line.starts_with(it)))
                .collect();
            Self::Refused { what, cause: lines[lines.len().saturating_sub(4)..].join(" / ") }
        }
    }
}
