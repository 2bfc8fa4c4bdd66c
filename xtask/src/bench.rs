//! Builds the benchmark and fetches its peer.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use whoasked_fixtures::Toolbox;

use crate::{
    install,
    shell::{Run, as_root, build, command, on_path},
};

/// The crate that ships AgentSight's `sslsniff`, ready built.
const PEER: (&str, &str) = ("agentsight-capture-core", "1.0.35");

pub fn run(arguments: &[OsString]) -> Result<()> {
    install::debian(&[
        "gcc",
        "jq",
        "libc6-dev",
        "libelf1",
        "libssl-dev",
        "make",
        "pkg-config",
        "python3",
    ])?;
    install::codex()?;
    let peer = install::once(Toolbox::locate().root().join(format!("sslsniff-{}", PEER.1)), peer)?;
    let both = "cargo build --locked --release --bins --package whoasked --package whoasked-bench";
    let (monitor, bench) = (build(both, "whoasked")?, build(both, "bench")?);
    let mut bench = as_root(bench);
    bench.args(["measure", "--monitor"]).arg(monitor).arg("--peer").arg(peer).args(arguments);
    bench.env("WHOASKED_TOOLS", Toolbox::locate().root()).run()
}

fn peer(folder: &Path) -> Result<()> {
    ensure!(
        on_path("micromamba"),
        "the peer needs a newer glibc from conda-forge: install micromamba"
    );
    let create = "micromamba create -yq -c conda-forge --no-deps sysroot_linux-64=2.39 -p";
    command(create).arg(folder.join("glibc")).run()?;
    fs::copy(source()?.join("vendor/bpf/sslsniff"), folder.join("sslsniff"))?;
    Ok(())
}

/// Has cargo download the crate, as the dependency of one that is never built.
fn source() -> Result<PathBuf> {
    let (name, version) = PEER;
    let scratch = tempfile::tempdir()?;
    let manifest = format!(
        "[package]\nname = 'fetch'\nedition = '2024'\n[lib]\npath = 'none.rs'\n\
         [dependencies]\n{name} = '={version}'\n"
    );
    fs::write(scratch.path().join("Cargo.toml"), manifest)?;
    let mut query =
        command("cargo metadata --quiet --format-version 1 --filter-platform host-tuple");
    let metadata: Value = serde_json::from_str(&query.current_dir(&scratch).read()?)?;
    let package =
        metadata["packages"].as_array().into_iter().flatten().find(|it| it["name"] == name);
    let manifest = package.and_then(|it| it["manifest_path"].as_str());
    Ok(Path::new(manifest.context("cargo did not fetch the peer")?).with_file_name(""))
}
