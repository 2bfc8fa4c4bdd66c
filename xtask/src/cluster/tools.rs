//! The cluster's programs and test images. They are unpacked and not installed, so no service starts.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Result, ensure};
use whoasked_fixtures::{Account, Codex, Toolbox};

use crate::{
    image::Image,
    install,
    shell::{Run, command, on_path},
};

const KUBERNETES: &str = "1.34.3";
const FROM_DEBIAN: &str =
    "containerd containernetworking-plugins prometheus prometheus-alertmanager runc";
const CODEX: &str = "node_modules/@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl";

pub struct Tools {
    pub conda: PathBuf,
    pub debian: PathBuf,
    /// Holds `pause.tar` and `sandbox.tar`.
    pub images: PathBuf,
}

impl Tools {
    pub fn install() -> Result<Self> {
        install::debian(&["buildah", "curl", "libseccomp2", "openssl"])?;
        let codex = install::codex()?;
        let folder = |name: &str| Toolbox::locate().root().join(name);
        Ok(Self {
            conda: install::once(folder(&format!("kubernetes-{KUBERNETES}")), conda)?,
            debian: install::once(folder("node-programs"), debian)?,
            images: install::once(folder(&format!("images-{}", Codex::VERSION)), |folder| {
                images(&codex.join(CODEX), folder)
            })?,
        })
    }
}

fn conda(folder: &Path) -> Result<()> {
    ensure!(on_path("micromamba"), "Kubernetes comes from conda-forge: install micromamba");
    // micromamba wants to create its prefix itself.
    fs::remove_dir(folder)?;
    command("micromamba create -yq -c conda-forge etcd=3.4 kubernetes-helm=4.2.0 seaweedfs=4.18")
        .args(["server", "node", "client"].map(|part| format!("kubernetes-{part}={KUBERNETES}")))
        .arg("-p")
        .arg(folder)
        .run()
}

fn debian(folder: &Path) -> Result<()> {
    install::update_apt()?;
    let unpack = r#"for package in *.deb; do dpkg-deb --extract "$package" . && rm "$package" || exit; done"#;
    command(&format!("apt-get download -qq {FROM_DEBIAN}")).current_dir(folder).run()?;
    command("sh -c").arg(unpack).current_dir(folder).run()
}

fn images(codex: &Path, folder: &Path) -> Result<()> {
    let image = Image::new()?;
    let root = image.root();
    let bin = root.join("usr/bin");
    fs::create_dir_all(&bin)?;
    install::unpack("busybox-static", "*bin/busybox", &bin)?;
    for applet in Command::new(bin.join("busybox")).arg("--list").read()?.lines() {
        if applet != "busybox" {
            symlink("busybox", bin.join(applet))?;
        }
    }
    symlink("usr/bin", root.join("bin"))?;
    image.pack(
        "localhost/pause:test",
        "FROM scratch\nCOPY root/ /\nCMD [\"/bin/sleep\", \"inf\"]\n",
        &folder.join("pause.tar"),
    )?;

    image.add_program(Path::new("/bin/bash"), "usr/bin/bash")?;
    for file in ["bin/codex", "bin/codex-code-mode-host", "codex-package.json", "codex-path/rg"] {
        image.add(&codex.join(file), &format!("opt/codex/{file}"))?;
    }
    let (name, id, home) = (Account::User.name(), Account::User.id(), Account::User.home());
    fs::create_dir(root.join("etc"))?;
    fs::write(root.join("etc/passwd"), format!("{name}:*:{id}:{id}::{home}:/bin/bash\n"))?;
    image.pack(super::pod::IMAGE, "FROM scratch\nCOPY root/ /\n", &folder.join("sandbox.tar"))
}
