//! Turns agents' own logs into records.
