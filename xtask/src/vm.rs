//! Runs the sensor's kernel tests on Debian's kernels, under software emulation.

use std::{
    fs,
    io::{BufRead, BufReader},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use whoasked_fixtures::{Toolbox, skip};

use crate::{
    install,
    shell::{Run, build, command},
};

const SERIES: &[&str] = &["6.1", "6.12"];
/// On a busy host, an emulated timer can be too late for the kernel's check of it.
const KERNEL_OPTIONS: &str =
    "console=ttyS0 quiet panic=-1 oops=panic mitigations=off no_timer_check";
const PASSED: &str = "whoasked-guest: passed";
const LIMIT_SECONDS: u32 = 600;

pub fn run(only: Option<&str>, arguments: &[String]) -> Result<()> {
    let busybox = emulator()?;
    let tests = build("cargo test --no-run --workspace --test kernel", "kernel")?;
    let monitor = build("cargo test --no-run --workspace --test live", "whoasked")?;
    let scratch = tempfile::tempdir()?;
    let initramfs = initramfs(scratch.path(), &busybox, [&tests, &monitor], arguments)?;
    for series in only.as_ref().map_or(SERIES, std::slice::from_ref) {
        match kernel(series)? {
            Some(kernel) => {
                boot(&kernel, &initramfs).with_context(|| format!("on Linux {series}"))?
            }
            None => skip(&format!("apt offers no Linux {series} here; Debian 12 has {SERIES:?}")),
        }
    }
    Ok(())
}

pub fn install_tools() -> Result<()> {
    emulator()?;
    SERIES.iter().try_for_each(|series| kernel(series).map(drop))
}

/// Installs QEMU, and returns the guest's busybox.
fn emulator() -> Result<PathBuf> {
    install::debian(&["qemu-system-x86"])?;
    let folder = install::once(Toolbox::locate().root().join("busybox"), |folder| {
        install::unpack("busybox-static", "*bin/busybox", folder)
    })?;
    Ok(folder.join("busybox"))
}

fn kernel(series: &str) -> Result<Option<PathBuf>> {
    let folder = Toolbox::locate().root().join(format!("linux-{series}"));
    if !folder.exists() {
        install::update_apt()?;
        let names = command(&format!("apt-cache pkgnames linux-image-{series}.")).read()?;
        let numbers = |name: &&str| -> Vec<u32> {
            name.split(|c: char| !c.is_ascii_digit()).filter_map(|it| it.parse().ok()).collect()
        };
        let newest = names.lines().filter(|it| it.ends_with("-cloud-amd64")).max_by_key(numbers);
        let Some(package) = newest else { return Ok(None) };
        install::once(folder.clone(), |folder| {
            install::unpack(package, "./boot/vmlinuz*", folder)
        })?;
    }
    Ok(fs::read_dir(folder)?.next().transpose()?.map(|entry| entry.path()))
}

fn initramfs(
    scratch: &Path,
    busybox: &Path,
    [tests, monitor]: [&Path; 2],
    arguments: &[String],
) -> Result<PathBuf> {
    let root = scratch.join("root");
    let add = |host: &Path, guest: &str| {
        Command::new("install").arg("-D").arg(host).arg(root.join(&guest[1..])).run()
    };
    add(busybox, "/bin/busybox")?;
    add(tests, "/bin/kernel-tests")?;
    add(monitor, "/bin/whoasked")?;
    let libraries =
        command("ldd").arg(tests).read()? + " " + &command("ldd").arg(monitor).read()?;
    for library in libraries.split_whitespace().filter(|word| word.starts_with('/')) {
        add(Path::new(library), library)?;
    }
    fs::write(root.join("arguments"), arguments.join("\n"))?;
    fs::write(root.join("init"), include_str!("guest-init.sh"))?;
    fs::set_permissions(root.join("init"), fs::Permissions::from_mode(0o755))?;

    let script = r#"find . | "$0" cpio -o -H newc > ../initramfs"#;
    Command::new("sh").args(["-c", script]).arg(busybox).current_dir(root).run()?;
    Ok(scratch.join("initramfs"))
}

fn boot(kernel: &Path, initramfs: &Path) -> Result<()> {
    let mut qemu = command(&format!(
        "timeout --foreground {LIMIT_SECONDS} qemu-system-x86_64 -accel tcg -cpu max -smp 2 \
         -m 2048 -nodefaults -nic none -display none -serial stdio -no-reboot"
    ))
    .args(["-append", KERNEL_OPTIONS, "-kernel"])
    .args([kernel, Path::new("-initrd"), initramfs])
    .stdin(Stdio::null())
    .stdout(Stdio::piped())
    .spawn()?;

    let mut passed = false;
    for line in BufReader::new(qemu.stdout.take().context("QEMU has no console")?).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).trim_end().to_owned();
        passed |= line == PASSED;
        eprintln!("{line}");
    }
    let status = qemu.wait()?;
    ensure!(status.success(), "QEMU failed, or ran for over {LIMIT_SECONDS} s ({status})");
    ensure!(passed, "the kernel tests failed");
    Ok(())
}
