//! Reads a store or an exported file, with no lock and no privileges.

mod alerts;
mod audit;
mod capture;
mod entries;
mod export;
mod log;
mod pieces;
mod replay;
mod verify;

pub use alerts::Alerts;
pub use capture::Capture;
pub use entries::{Entries, Entry};
pub use log::Log;
pub use pieces::{LogFile, Snapshot};
pub use replay::Replay;
pub use verify::{Anchor, Fault, Verification};
