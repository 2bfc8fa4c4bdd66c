//! Loads the probes and turns what they see into records.
