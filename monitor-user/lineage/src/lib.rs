//! Ties each process to the call that caused it.
