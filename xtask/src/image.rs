//! Container images, built from local files with no registry and no daemon.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::Result;
use tempfile::TempDir;

use crate::{
    install,
    shell::{Run, as_root, build, checkout, command},
};

/// Buildah's storage is in memory, and ends with the build.
const PACK: &str = r#"set -eu
mkdir -p /var/lib/containers
mount -t tmpfs storage /var/lib/containers
mount -t tmpfs run /run
image=$(buildah --storage-driver vfs build --quiet --pull-never --isolation chroot "$1")
buildah --storage-driver vfs push --quiet "$image" "docker-archive:/run/image.tar:$2"
cat /run/image.tar"#;

/// The files of an image.
pub struct Image(TempDir);

pub fn run() -> Result<()> {
    let binary = build("cargo build --locked --release --package whoasked", "whoasked")?;
    let archive = checkout().join("target/image/whoasked.tar");
    monitor(&binary, &archive)?;
    eprintln!("wrote {}: docs/kubernetes.md says how to push it", archive.display());
    Ok(())
}

pub fn monitor(binary: &Path, archive: &Path) -> Result<()> {
    let image = Image::new()?;
    image.add_program(binary, "usr/bin/whoasked")?;
    let containerfile = fs::read_to_string(checkout().join("deploy/Containerfile"))?;
    image.pack(concat!("localhost/whoasked:", env!("CARGO_PKG_VERSION")), &containerfile, archive)
}

impl Image {
    pub fn new() -> Result<Self> {
        install::debian(&["buildah"])?;
        let image = Self(tempfile::tempdir()?);
        fs::create_dir(image.root())?;
        fs::set_permissions(image.root(), fs::Permissions::from_mode(0o755))?;
        Ok(image)
    }

    pub fn root(&self) -> PathBuf {
        self.0.path().join("root")
    }

    pub fn add(&self, file: &Path, inside: &str) -> Result<()> {
        command("install -D").arg(file).arg(self.root().join(inside)).run()
    }

    /// Adds the libraries that it links, too.
    pub fn add_program(&self, program: &Path, inside: &str) -> Result<()> {
        self.add(program, inside)?;
        let libraries = command("ldd").arg(program).read()?;
        (libraries.split_whitespace().filter_map(|word| Some((word, word.strip_prefix('/')?))))
            .try_for_each(|(library, inside)| self.add(Path::new(library), inside))
    }

    /// Builds an archive that docker, podman and ctr can load.
    pub fn pack(&self, name: &str, containerfile: &str, archive: &Path) -> Result<()> {
        fs::create_dir_all(archive.parent().unwrap_or(archive))?;
        fs::write(self.0.path().join("Containerfile"), containerfile)?;
        let mut pack = as_root("unshare");
        pack.args(["--mount", "--net", "sh", "-c", PACK, "pack"]);
        pack.arg(self.0.path()).arg(name);
        // Through standard output, so that the archive is the caller's and not root's.
        pack.stdout(fs::File::create(archive)?).read().map(drop)
    }
}
