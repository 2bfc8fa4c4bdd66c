//! The types that the probes share with user space.
