//! Rebuilds sessions from records and decides who asked for each touch.

mod judgement;

pub use judgement::*;
