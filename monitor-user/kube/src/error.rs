use std::{io, path::PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} is not set: `watch --kubernetes` runs in a pod")]
    NotInPod(&'static str),
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("{} holds no PEM certificate", .0.display())]
    NoCertificate(PathBuf),
    #[error("{} holds no cgroup v2 hierarchy, which the probes need", .0.display())]
    NoCgroups(PathBuf),
    #[error(
        "no kubepods cgroup is within two levels of {}: mount the node's /sys/fs/cgroup, \
         and name it with --cgroup-root",
        .0.display()
    )]
    NoPods(PathBuf),
    #[error("cannot reach the API server: {0}")]
    Unreachable(#[from] ureq::Error),
    #[error("the API server answered {code}: {}", message.escape_debug())]
    Refused { code: u16, message: String },
    #[error("the API server's answer broke off or is malformed: {0}")]
    Answer(#[from] serde_json::Error),
}
