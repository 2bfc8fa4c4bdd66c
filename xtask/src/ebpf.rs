//! Builds the probes, to the same bytes wherever the checkout, cargo's home and the tools are.

use std::{
    env, fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use whoasked_fixtures::Toolbox;

use crate::{
    install,
    shell::{Run, checkout, command, on_path},
};

/// The object's bytes depend on both. The linker's LLVM feature is that of this Rust.
const RUST: &str = "1.95.0";
const LINKER: &str = "bpf-linker --version 0.13.0 --no-default-features --features llvm-22";

const TARGET: &str = "bpfel-unknown-none";
const LIBRARY_SOURCE: &str = "lib/rustlib/src";
const OBJECT: &str = "monitor-ebpf/whoasked.bpf.o";

pub fn update() -> Result<()> {
    let object = Toolchain::install()?.build()?;
    // Rewriting the same bytes would make cargo rebuild all that embeds them.
    if fs::read(checkout().join(OBJECT)).is_ok_and(|old| old == object) {
        return Ok(());
    }
    Ok(fs::write(checkout().join(OBJECT), object)?)
}

pub fn check() -> Result<()> {
    let matches = Toolchain::install()?.build()? == fs::read(checkout().join(OBJECT))?;
    ensure!(matches, "{OBJECT} does not match its source: run `cargo xtask ebpf`");
    Ok(())
}

pub fn lint() -> Result<()> {
    command("cargo fmt --check").current_dir(crate_folder()).run()?;
    Toolchain::install()?.cargo("clippy")?.args(["--", "-D", "warnings"]).run()
}

pub struct Toolchain {
    sysroot: PathBuf,
    linker: PathBuf,
}

impl Toolchain {
    pub fn install() -> Result<Self> {
        let sysroot = sysroot()?;
        add_library_source(&sysroot)?;
        Ok(Self { linker: linker(&sysroot)?, sysroot })
    }

    fn build(&self) -> Result<Vec<u8>> {
        self.cargo("build")?.run()?;
        let built = crate_folder().join("target").join(TARGET).join("release/whoasked");
        let stripped = built.with_extension("o");
        // BTF is made from the DWARF, which is then dead weight.
        let objcopy = self.sysroot.join("lib/rustlib/x86_64-unknown-linux-gnu/bin/rust-objcopy");
        Command::new(objcopy)
            .env("LD_LIBRARY_PATH", self.sysroot.join("lib"))
            .arg("--strip-debug")
            .args([&built, &stripped])
            .run()?;
        Ok(fs::read(stripped)?)
    }

    fn cargo(&self, verb: &str) -> Result<Command> {
        let mut flags: Vec<_> = [r#"--cfg=bpf_target_arch="x86_64""#, "-Cdebuginfo=2"]
            .into_iter()
            .chain(["-Clink-arg=--btf"])
            .map(String::from)
            .collect();
        let remap = |from: &Path, to| format!("--remap-path-prefix={}={to}", from.display());
        flags.push(remap(checkout(), "/whoasked"));
        flags.push(remap(&self.sysroot.join(LIBRARY_SOURCE), "/rust"));
        flags.extend(registries()?.iter().map(|registry| remap(registry, "/crates")));

        let mut cargo = command("cargo");
        cargo
            .args([verb, "--release", "--locked", "-Zbuild-std=core", "--target", TARGET])
            .current_dir(crate_folder())
            .env("PATH", search_path(&self.sysroot)?)
            .env("RUSTC_BOOTSTRAP", "1")
            .env("CARGO_TARGET_DIR", crate_folder().join("target"))
            .env("CARGO_INCREMENTAL", "0")
            .env("CARGO_TARGET_BPFEL_UNKNOWN_NONE_LINKER", &self.linker)
            .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
        Ok(cargo)
    }
}

fn crate_folder() -> PathBuf {
    checkout().join("monitor-ebpf")
}

fn sysroot() -> Result<PathBuf> {
    if command("rustc --version").read()?.starts_with(&format!("rustc {RUST} ")) {
        return Ok(command("rustc --print sysroot").read()?.into());
    }
    let install = format!("rustup toolchain install {RUST} --profile minimal -c clippy,rust-src");
    command(&install).run().with_context(|| format!("the probes are built with Rust {RUST}"))?;
    Ok(command(&format!("rustup run {RUST} rustc --print sysroot")).read()?.into())
}

/// The search path with this toolchain's cargo and rustc first.
fn search_path(sysroot: &Path) -> Result<std::ffi::OsString> {
    let inherited = env::var_os("PATH").unwrap_or_default();
    Ok(env::join_paths([sysroot.join("bin")].into_iter().chain(env::split_paths(&inherited)))?)
}

/// `core` has no prebuilt form for BPF. Its source has to be in the sysroot: from anywhere else,
/// cargo hashes its absolute path into every symbol.
fn add_library_source(sysroot: &Path) -> Result<()> {
    let source = sysroot.join(LIBRARY_SOURCE);
    if source.exists() {
        return Ok(());
    }
    let Err(refusal) = command("rustup component add rust-src").run() else { return Ok(()) };
    ensure!(on_path("micromamba"), "{refusal:#}, and there is no micromamba to fetch it with");
    let prefix = install::once(Toolbox::locate().root().join("rust-src"), |folder| {
        // micromamba wants to create its prefix itself.
        fs::remove_dir(folder)?;
        let create = format!("micromamba create -yq -c conda-forge --no-deps rust-src={RUST} -p");
        command(&create).arg(folder).run()
    })?;
    command("cp --recursive").args([prefix.join(LIBRARY_SOURCE), source]).run()
}

/// Builds the linker against the LLVM that rustc ships, so that no other LLVM is needed.
fn linker(sysroot: &Path) -> Result<PathBuf> {
    let root = install::once(Toolbox::locate().root().join("bpf-linker"), |root| {
        let libraries = sysroot.join("lib");
        let llvm = (fs::read_dir(&libraries)?.flatten())
            .find(|entry| entry.file_name().to_string_lossy().starts_with("libLLVM.so."))
            .with_context(|| format!("{} holds no LLVM: use rustup's Rust", libraries.display()))?;
        let prefix = tempfile::tempdir()?;
        fs::create_dir(prefix.path().join("lib"))?;
        symlink(llvm.path(), prefix.path().join("lib/libLLVM.so"))?;
        command(&format!("cargo install {LINKER} --locked --debug --root"))
            .arg(root)
            .env("PATH", search_path(sysroot)?)
            .env("LLVM_PREFIX", prefix.path())
            .env(
                "CARGO_ENCODED_RUSTFLAGS",
                format!("-Clink-arg=-Wl,-rpath,{}", libraries.display()),
            )
            .run()
    })?;
    Ok(root.join("bin/bpf-linker"))
}

/// The folders that hold the sources of the probes' dependencies.
fn registries() -> Result<Vec<PathBuf>> {
    let mut query = command("cargo metadata --quiet --locked --format-version 1");
    let metadata: serde_json::Value =
        serde_json::from_str(&query.current_dir(crate_folder()).read()?)?;
    let mut folders: Vec<_> = (metadata["packages"].as_array().into_iter().flatten())
        .filter(|package| !package["source"].is_null())
        .filter_map(|package| Path::new(package["manifest_path"].as_str()?).ancestors().nth(2))
        .map(Path::to_owned)
        .collect();
    folders.sort();
    folders.dedup();
    Ok(folders)
}
