//! The newest pinned release of each agent.

mod borrowed;
mod selftest;
mod servers;
