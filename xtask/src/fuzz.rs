//! Runs libFuzzer on the targets in `fuzz/`, which needs neither nightly Rust nor a sanitizer.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Result, ensure};

use crate::{
    install,
    shell::{Run, checkout, command},
};

/// Naming the platform keeps these flags from build scripts.
const PLATFORM: &str = "x86_64-unknown-linux-gnu";
const COVERAGE: &str = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares";
/// Beyond these, an input of a few kilobytes is a finding.
const LIMITS: &str = "-timeout=5 -rss_limit_mb=1024 -max_len=32768";
const CASES: &str = "monitor-user/touch/tests/touch/cases";

#[derive(clap::Args)]
pub struct Options {
    /// Folders of fuzz/inputs [default: all]
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,
    /// How long to run each
    #[arg(long, value_name = "N", default_value_t = 60, value_parser = 1..)]
    seconds: i64,
}

/// Goes on after a finding, so that one run shows all.
pub fn run(options: &Options) -> Result<()> {
    let all: Vec<_> = files("fuzz/inputs")?.iter().map(|folder| name(folder)).collect();
    let targets = if options.targets.is_empty() { &all } else { &options.targets };
    ensure!(targets.iter().all(|it| all.contains(it)), "the targets are {}", all.join(", "));
    let fuzzer = build()?;
    let mut failed = Vec::new();
    for target in targets {
        eprintln!("\n== {target}");
        let corpus = checkout().join("target/fuzz/corpus").join(target);
        fs::create_dir_all(&corpus)?;
        sow(target, &corpus)?;
        let mut fuzz = Command::new(&fuzzer);
        fuzz.current_dir(checkout()).env("WHOASKED_FUZZ", target).args(LIMITS.split(' '));
        fuzz.args(["-verbosity=0", "-print_funcs=0", "-print_final_stats=1"]);
        fuzz.arg(format!("-max_total_time={}", options.seconds));
        fuzz.arg(format!("-artifact_prefix=target/fuzz/{target}-"));
        if fuzz.arg(corpus).arg(format!("fuzz/inputs/{target}")).run().is_err() {
            failed.push(target.as_str());
        }
    }
    ensure!(
        failed.is_empty(),
        "findings in {}: their inputs are in target/fuzz",
        failed.join(", ")
    );
    Ok(())
}

/// Clippy sees the targets through the test that runs them.
pub fn lint() -> Result<()> {
    command("rustfmt --check --edition 2024 fuzz/src/main.rs").run()
}

fn build() -> Result<PathBuf> {
    install::debian(&["g++"])?;
    // So that what is fuzzed is what ships.
    fs::copy(checkout().join("Cargo.lock"), checkout().join("fuzz/Cargo.lock"))?;
    command("cargo build --release --manifest-path fuzz/Cargo.toml --target-dir target/fuzz")
        .args(["--target", PLATFORM])
        .env("RUSTFLAGS", COVERAGE)
        .run()?;
    Ok(checkout().join("target/fuzz").join(PLATFORM).join("release/whoasked-fuzz"))
}

/// Adds the seeds that other tests already have.
fn sow(target: &str, corpus: &Path) -> Result<()> {
    let read =
        |paths: Vec<PathBuf>| paths.iter().map(fs::read_to_string).collect::<Result<String, _>>();
    let seeds = match target {
        "shell" | "redact" => {
            let cases = read(files(CASES)?)?;
            cases
                .lines()
                .filter_map(|it| Some(it.rsplit_once(" ==>")?.0.replace('⏎', "\n")))
                .collect()
        }
        "language" => {
            let cases = read(files("fixtures/scenarios")?)?;
            let starts_case = |line: &str| line.starts_with(char::is_alphanumeric);
            let lines: Vec<_> = cases.split_inclusive('\n').collect();
            lines.chunk_by(|_, next| !starts_case(next)).map(<[_]>::concat).collect()
        }
        "store" => vec![fs::read_to_string(checkout().join("fixtures/golden/v1.jsonl"))?],
        "elf" => return compile_seeds(corpus),
        _ => Vec::new(),
    };
    let mut numbered = seeds.iter().enumerate();
    Ok(numbered.try_for_each(|(at, seed)| fs::write(corpus.join(format!("seed-{at}")), seed))?)
}

fn compile_seeds(corpus: &Path) -> Result<()> {
    for (seed, program, flags) in [
        ("stripped", "openssl", "-DFLAGS"),
        ("shared", "openssl", "-shared -fPIC"),
        ("no-unwind-tables", "boringssl", "-no-pie -fno-pie -fno-asynchronous-unwind-tables"),
    ] {
        let source = format!("fingerprints/tests/hooks/programs/{program}.c");
        // Without padding, a mutation mostly lands on something.
        command(&format!("cc -O2 -s -Wl,-z,noseparate-code,-z,norelro {flags} {source} -o"))
            .arg(corpus.join(seed))
            .run()?;
    }
    Ok(())
}

fn files(folder: &str) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(checkout().join(folder))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
