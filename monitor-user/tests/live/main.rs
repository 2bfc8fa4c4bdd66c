//! Real agents, the real probes and the built `whoasked`, against the scripted model.
//!
//! These need root and the tools of `cargo xtask setup`: run them with `cargo xtask live`.

mod agents;
mod command;
mod disguises;
mod founding;
mod gates;
mod ordinary;
mod plaintext;
mod refusals;
mod rules;
mod run;
mod watch;
