//! Keeps records and alerts on disk as evidence.
