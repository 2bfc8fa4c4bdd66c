//! Runs real programs under the real probes, and asserts on what the sensor reports.

#![allow(unsafe_code, reason = "the watched programs make raw system calls and call OpenSSL")]

mod connections;
mod files;
mod gate;
mod harness;
mod hostile;
mod processes;
mod tls;
