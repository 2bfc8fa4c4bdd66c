use std::{
    io,
    path::{Path, PathBuf},
};

use crate::{Eviction, FORMAT};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Ids are hostile text, so messages show them escaped.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error(
        "another whoasked{} is writing to {}; give this one its own --store",
        pid.map(|pid| format!(" (pid {pid})")).unwrap_or_default(),
        path.display()
    )]
    Locked { path: PathBuf, pid: Option<u32> },
    #[error("there is no store at {}; name one with --store", path.display())]
    NoStore { path: PathBuf },
    #[error("{} is neither a whoasked store nor an exported capture", path.display())]
    NotACapture { path: PathBuf },
    #[error(
        "{} has capture format {found}, and this release reads up to {FORMAT}; upgrade whoasked",
        path.display()
    )]
    NewerFormat { path: PathBuf, found: u32 },
    #[error("{}, line {line}: {problem}", path.display())]
    Damaged { path: PathBuf, line: u64, problem: String },
    #[error("the log was trimmed while {} was being read; try again", path.display())]
    Trimmed { path: PathBuf },
    #[error("{id:?} cannot name a sandbox: it must be a plain file name")]
    BadSandboxId { id: String },
    #[error("the log of sandbox {id:?} is being written already")]
    SandboxOpen { id: String },
    #[error("no call, alert, session or sandbox has an id that starts with {id:?}")]
    UnknownId { id: String },
    #[error("{id:?} is in several sandboxes; give more of it, or one of {sandboxes:?}")]
    Ambiguous { id: String, sandboxes: Vec<String> },
    #[error("the log of sandbox {:?} was removed at {}: {}", .0.sandbox, .0.time, .0.cause)]
    Evicted(Box<Eviction>),
    #[error("the policy kept in the capture is not valid ({problem}); give one with --policy")]
    Policy { problem: String },
}

impl Error {
    pub(crate) fn is_not_found(&self) -> bool {
        matches!(self, Self::Io { cause, .. } if cause.kind() == io::ErrorKind::NotFound)
    }
}

/// Names the file that an I/O error is about.
pub(crate) trait At<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<io::Error>> At<T> for Result<T, E> {
    fn at(self, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|cause| Error::Io { path: path.as_ref().to_owned(), cause: cause.into() })
    }
}

/// Turns a missing file into `None`.
pub(crate) fn optional<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}
