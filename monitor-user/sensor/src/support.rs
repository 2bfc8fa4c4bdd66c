//! What live capture needs of the machine.

use rustix::thread::{CapabilitySet, capabilities};

use crate::{Error, btf, procfs};

const OLDEST_KERNEL: [u32; 2] = [6, 1];

/// Uprobes need the first; the others are for looking into watched processes.
const NEEDED: [(CapabilitySet, &str); 3] = [
    (CapabilitySet::SYS_ADMIN, "CAP_SYS_ADMIN"),
    (CapabilitySet::SYS_PTRACE, "CAP_SYS_PTRACE"),
    (CapabilitySet::DAC_OVERRIDE, "CAP_DAC_OVERRIDE"),
];

pub struct Check {
    pub name: &'static str,
    /// What was found.
    pub result: Result<String, Error>,
}

/// The checks that load nothing into the kernel.
pub fn checks() -> Vec<Check> {
    let btf = std::fs::File::open(btf::PATH).map(|_| btf::PATH.into());
    [
        ("processor", processor()),
        ("kernel", kernel()),
        ("privileges", privileges()),
        ("BTF", btf.map_err(|cause| Error::NoBtf { cause: cause.to_string() })),
        ("cgroups", cgroups()),
    ]
    .map(|(name, result)| Check { name, result })
    .into()
}

fn cgroups() -> Result<String, Error> {
    let mounts = std::fs::read_to_string("/proc/self/mountinfo")?;
    let mount = procfs::mounts(&mounts).find(|mount| mount.file_system == "cgroup2");
    mount.map(|mount| format!("version 2, at {}", mount.point)).ok_or(Error::NoCgroups)
}

fn processor() -> Result<String, Error> {
    let machine = rustix::system::uname().machine().to_string_lossy().into_owned();
    if machine != "x86_64" || !cfg!(target_arch = "x86_64") {
        return Err(Error::Processor { machine });
    }
    Ok("x86-64".into())
}

fn kernel() -> Result<String, Error> {
    let release = rustix::system::uname().release().to_string_lossy().into_owned();
    let version =
        release.split(|c: char| !c.is_ascii_digit()).map_while(|part| part.parse::<u32>().ok());
    if version.take(2).lt(OLDEST_KERNEL) {
        return Err(Error::OldKernel { release });
    }
    Ok(release)
}

fn privileges() -> Result<String, Error> {
    let held = capabilities(None).map_err(std::io::Error::from)?.effective;
    let missing: Vec<_> =
        NEEDED.iter().filter(|(needed, _)| !held.contains(*needed)).map(|it| it.1).collect();
    if !missing.is_empty() {
        return Err(Error::Privileges { missing: missing.join(", ") });
    }
    Ok(NEEDED.map(|it| it.1).join(", "))
}
