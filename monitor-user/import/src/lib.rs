//! Turns agents' own logs into the records of a live capture, less the kernel's.
//!
//! [`LogFile::open`] tells from a file's first rows whose log it is, [`Log::group`] puts the files
//! of sub-agents with their parent's, and [`Log::read`] gives one sandbox's records. The records
//! say what the log says, and leave it to the judge who counts as the user.

mod claude;
mod codex;
mod json;
mod log;
mod rows;
mod sink;

pub use log::{Agent, Imported, Log, LogFile};
pub use rows::{Fault, Problem};
