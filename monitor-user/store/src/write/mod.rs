//! The one writer of a store.

mod evict;
mod journal;
mod ledger;
mod log;
mod segment;
mod store;

pub use ledger::Limits;
pub use log::LogWriter;
pub use store::{Opened, Options, Store};
