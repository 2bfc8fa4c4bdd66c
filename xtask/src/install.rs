//! Fetches tools from Debian, npm and PyPI. What is already there costs nothing.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::atomic::{AtomicBool, Ordering},
};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use whoasked_fixtures::{Agent, Release, Toolbox};

use crate::shell::{Run, as_root, command, on_path};

/// Installs the Debian packages that are missing.
pub fn debian(packages: &[&str]) -> Result<()> {
    let missing: Vec<_> = packages.iter().filter(|package| !is_installed(package)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let context = || format!("cannot install {missing:?}");
    apt_install().with_context(context)?.args(&missing).run()
}

pub fn codex() -> Result<PathBuf> {
    agent(Agent::Codex.newest())
}

/// A release of an agent, with all that a room needs to run it.
pub fn agent(release: Release) -> Result<PathBuf> {
    debian(&["util-linux", "mount", "iproute2"])?;
    // A room has none of the caller's search path, so a Node in their home folder will not do.
    if !["/usr/bin/node", "/usr/local/bin/node"].iter().any(|node| Path::new(node).exists()) {
        debian(&["nodejs"])?;
    }
    let folder = Toolbox::locate().release(release);
    let (package, version) = (release.agent.facts().package, release.version);
    match release.agent {
        Agent::PythonSdk => pip(folder, &[&format!("{package}=={version}")]),
        _ => npm(folder, &[&format!("{package}@{version}")]),
    }
}

/// Packages for the system's Python, which is the one that a room has.
pub fn pip(folder: PathBuf, packages: &[&str]) -> Result<PathBuf> {
    once(folder, |folder| {
        debian(&["python3-pip"])?;
        command("/usr/bin/python3 -m pip install --quiet --target").arg(folder).args(packages).run()
    })
}

pub fn npm(prefix: PathBuf, packages: &[&str]) -> Result<PathBuf> {
    once(prefix, |folder| {
        if !on_path("npm") {
            debian(&["npm"])?;
        }
        command("npm install --no-audit --no-fund --prefix").arg(folder).args(packages).run()
    })
}

/// An apt repository that holds these packages, and those of their dependencies that the host lacks.
pub fn repository(folder: PathBuf, packages: &[&str]) -> Result<PathBuf> {
    debian(&["dpkg-dev"])?;
    once(folder, |folder| {
        let mut download = apt_install()?;
        download.args(["--download-only", "--reinstall", "--option"]);
        download.arg(format!("Dir::Cache::archives={}", folder.display())).args(packages).run()?;
        as_root("rm").arg("-rf").args(["partial", "lock"].map(|it| folder.join(it))).run()?;
        let index = command("dpkg-scanpackages .").current_dir(folder).read()?;
        Ok(fs::write(folder.join("Packages"), index + "\n")?)
    })
}

/// Unpacks the files of a Debian package that match a pattern, without installing it.
pub fn unpack(package: &str, pattern: &str, folder: &Path) -> Result<()> {
    update_apt()?;
    let script = r#"apt-get download "$1" && dpkg-deb --fsys-tarfile ./*.deb |
        tar --extract --wildcards --transform 's,.*/,,' "$2" && rm ./*.deb"#;
    Command::new("sh").args(["-c", script, "unpack", package, pattern]).current_dir(folder).run()
}

/// Fills `folder` unless it exists. It appears whole or not at all.
pub fn once(folder: PathBuf, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    if folder.exists() {
        return Ok(folder);
    }
    eprintln!("installing {}", folder.display());
    let parent = folder.parent().context("a tool's folder has a parent")?;
    fs::create_dir_all(parent)?;
    let staging = TempDir::with_prefix_in("partial-", parent)?;
    fs::set_permissions(&staging, fs::Permissions::from_mode(0o755))?;
    fill(staging.path())?;
    fs::rename(&staging, &folder)?;
    Ok(folder)
}

pub fn update_apt() -> Result<()> {
    static UPDATED: AtomicBool = AtomicBool::new(false);
    ensure!(on_path("apt-get"), "this is not a Debian-like system: there is no apt-get");
    if UPDATED.swap(true, Ordering::Relaxed) {
        return Ok(());
    }
    as_root("apt-get").args(["update", "-qq"]).run()
}

fn apt_install() -> Result<Command> {
    update_apt()?;
    let mut apt = as_root("apt-get");
    apt.args(["install", "-qq", "--no-install-recommends"])
        .env("DEBIAN_FRONTEND", "noninteractive");
    Ok(apt)
}

fn is_installed(package: &str) -> bool {
    let mut query = command("dpkg-query --show --showformat=${db:Status-Status}");
    query.arg(package).stderr(Stdio::null()).output().is_ok_and(|it| it.stdout == b"installed")
}
