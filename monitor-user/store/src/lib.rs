//! Keeps records and alerts on disk as evidence.
//!
//! One [`Store`] writes, with a [`LogWriter`] for each sandbox. Any number of [`Capture`]s read
//! beside it, with no lock. `docs/capture-format.md` describes the files.

mod assembly;
mod chain;
mod dir;
mod error;
mod format;
mod index;
mod json;
mod layout;
mod lines;
mod notes;
mod read;
mod reviews;
mod summary;
mod write;

pub use assembly::Assembly;
pub use dir::{Owner, write_private};
pub use error::{Error, Result};
pub use format::{Cause, Eviction, FORMAT, Mark, alert_line};
pub use index::{Hit, Kind, search};
pub use json::{json, replace_hazards};
pub use layout::{Part, SUMMARY, is_sandbox_id};
pub use notes::Notes;
pub use read::*;
pub use reviews::{attach_review, read_review};
pub use summary::{SessionSummary, Summary, Tally};
pub use write::*;
