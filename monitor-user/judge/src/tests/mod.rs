//! Tests of the whole judge. They live in the crate because some switch a guard off.

mod hostile;
mod kernel;
mod pods;
mod scenarios;
mod sessions;
mod stage;
