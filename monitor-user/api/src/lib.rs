//! Turns the plaintext of an agent's connections into the events of its conversations.
//!
//! `decoder` holds a sandbox's connections and `reader` follows one of them. `dialect` reads each
//! model API into the same parts, `profile` says what a request claims about its thread, `process`
//! finds that thread, and `session` records the parts that are new. See `docs/traffic.md`.

mod decoder;
mod dialect;
mod json;
mod key;
mod limit;
mod part;
mod process;
mod profile;
mod reader;
mod session;

pub use decoder::Decoder;
pub use profile::{ProfileError, Profiles};
pub use whoasked_wire::Direction;
