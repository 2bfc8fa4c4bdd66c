use std::io;
use std::path::PathBuf;
use std::sync::Arc;

/// Why a file could not be examined at all.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("not a regular file")]
    NotRegular,
    #[error("not an ELF executable or library")]
    NotElf,
    #[error("built for a processor other than x86-64")]
    WrongProcessor,
    #[error("malformed ELF file: {0}")]
    Malformed(&'static str),
    #[error("over the limit on {0}")]
    Limit(&'static str),
    #[error("the file changed while it was being read")]
    Changed,
    #[error("cannot read the file: {0}")]
    Io(Arc<io::Error>),
}

impl Error {
    /// Whether this is no program at all, such as a JIT's code cache, and so hides no TLS library.
    pub fn is_foreign(&self) -> bool {
        matches!(self, Self::NotRegular | Self::NotElf)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            // Each read is first checked against the size that the file had.
            io::ErrorKind::UnexpectedEof => Self::Changed,
            _ => Self::Io(Arc::new(error)),
        }
    }
}

/// Why a folder of recipes could not be loaded.
#[derive(Debug, thiserror::Error)]
#[error("{}: {reason}", path.display())]
pub struct RecipeError {
    pub path: PathBuf,
    pub reason: String,
}
