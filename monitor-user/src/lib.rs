//! Alerts when a coding agent touches a sensitive path that no user asked for.

pub mod commands;
pub mod live;
pub mod pipeline;
mod replay;
mod selftest;
