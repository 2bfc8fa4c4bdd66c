//! Tests of the whole judge. They live in the crate because some switch a guard off.

mod scenarios;
mod stage;
