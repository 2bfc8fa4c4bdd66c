use std::process::ExitCode;

use clap::Parser;
use whoasked::commands::Cli;

/// Faster than glibc's on many small strings.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    env_logger::init_from_env(env_logger::Env::new().filter_or("WHOASKED_LOG", "whoasked=warn"));
    Cli::parse().run().unwrap_or_else(|error| {
        eprintln!("whoasked: {error:#}");
        ExitCode::from(2)
    })
}
