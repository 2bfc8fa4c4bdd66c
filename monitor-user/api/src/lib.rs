//! Turns model API traffic into records.
