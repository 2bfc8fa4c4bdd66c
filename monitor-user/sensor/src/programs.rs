//! Loads the probes into the kernel.

use std::{
    fs::File,
    os::{
        fd::{AsFd, AsRawFd},
        unix::fs::MetadataExt,
    },
};

use aya::{
    Btf, Ebpf, EbpfLoader, Endianness,
    maps::{Array, Map, MapData},
    programs::{
        BtfTracePoint, CgroupAttachMode, CgroupSkb, CgroupSkbAttachType, FEntry, Iter, Program,
        ProgramError, cgroup_skb::CgroupSkbLink,
    },
};

use crate::{Error, btf, syscalls};

pub static OBJECT: &[u8] = aya::include_bytes_aligned!("../../../monitor-ebpf/whoasked.bpf.o");

const TRACEPOINTS: [(&str, &str); 5] = [
    ("on_exit", "sched_process_exit"),
    ("on_fork", "sched_process_fork"),
    ("on_exec", "sched_process_exec"),
    ("on_close", "tcp_destroy_sock"),
    ("on_syscall", "sys_exit"),
];
/// Each program has the name of its function.
const SECURITY_CHECKS: [&str; 10] = [
    "security_file_open",
    "security_path_unlink",
    "security_path_rmdir",
    "security_path_mkdir",
    "security_path_symlink",
    "security_path_link",
    "security_path_rename",
    "security_path_truncate",
    "security_path_chmod",
    "security_path_chown",
];

/// A shared struct as a map's value.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Shared<T>(pub T);

#[allow(unsafe_code, reason = "aya has a trait of its own for plain data")]
// SAFETY: `bytemuck::Pod` promises the same: no padding, and any bytes are a value.
unsafe impl<T: bytemuck::Pod> aya::Pod for Shared<T> {}

pub struct Programs {
    pub ebpf: Ebpf,
    /// Why the probes on the security checks are not in use, if they are not.
    pub security_refusal: Option<Error>,
}

impl Programs {
    pub fn load() -> Result<Self, Error> {
        let bytes = btf::read()?;
        let layout = Shared(btf::layout(&bytes)?);
        let types = Btf::parse(&bytes, Endianness::default())
            .map_err(|cause| Error::NoBtf { cause: cause.to_string() })?;
        drop(bytes);
        let pid_namespace = std::fs::metadata("/proc/self/ns/pid")?.ino() as u32;
        let ebpf = EbpfLoader::new()
            .btf(None)
            .override_global("LAYOUT", &layout, true)
            .override_global("PID_NAMESPACE", &pid_namespace, true)
            .load(OBJECT)
            .map_err(Error::refused("the probes' maps"))?;

        let mut programs = Self { ebpf, security_refusal: None };
        for (name, tracepoint) in TRACEPOINTS {
            let program: &mut BtfTracePoint = programs.get(name);
            let attached = program.load(tracepoint, &types).and_then(|()| program.attach());
            attached.map_err(Error::refused(tracepoint))?;
        }
        programs.get::<CgroupSkb>("hold").load().map_err(Error::refused("a cgroup program"))?;
        programs
            .get::<Iter>("adopt")
            .load("task", &types)
            .map_err(Error::refused("an iterator"))?;
        // Only loading tells: a kernel may list a feature and still refuse it.
        programs.security_refusal = programs.attach_security_checks(&types).err();

        let mut table: Array<_, _> = programs.take_map("SYSCALLS");
        for (number, call) in syscalls::table(programs.security_refusal.is_none()) {
            table.set(number, Shared(call), 0).map_err(Error::refused("the system call table"))?;
        }
        Ok(programs)
    }

    pub fn attach_hold(&mut self, cgroup: &File) -> Result<CgroupSkbLink, Error> {
        let program: &mut CgroupSkb = self.get("hold");
        // A link always shares the cgroup with other programs, and takes no flags.
        let link = program.attach(cgroup, CgroupSkbAttachType::Egress, CgroupAttachMode::Single);
        link.and_then(|link| program.take_link(link)).map_err(Error::refused("a cgroup program"))
    }

    /// Reading the file runs `adopt` on each task.
    pub fn iterate_tasks(&mut self) -> Result<File, Error> {
        let program: &mut Iter = self.get("adopt");
        let link = program.attach().and_then(|link| program.take_link(link));
        link.map_err(Error::refused("an iterator"))?
            .into_file()
            .map_err(Error::refused("an iterator"))
    }

    /// How often the kernel skipped a tracepoint's probe, as it does when one is interrupted by
    /// itself. A missed close costs nothing: the process's exit closes its connections too.
    pub fn skipped_runs(&self) -> u64 {
        let counts =
            TRACEPOINTS.iter().filter(|(name, _)| *name != "on_close").filter_map(|(name, _)| {
                let descriptor = self.ebpf.program(name)?.fd().ok()?.as_fd().as_raw_fd();
                let info =
                    std::fs::read_to_string(format!("/proc/self/fdinfo/{descriptor}")).ok()?;
                info.lines()
                    .find_map(|it| it.strip_prefix("recursion_misses:")?.trim().parse::<u64>().ok())
            });
        counts.sum()
    }

    pub fn get<'a, P>(&'a mut self, name: &str) -> &'a mut P
    where
        &'a mut P: TryFrom<&'a mut Program, Error = ProgramError>,
    {
        let program = self.ebpf.program_mut(name).and_then(|program| program.try_into().ok());
        program.expect("the embedded object has this program")
    }

    pub fn take_map<M: TryFrom<Map>>(&mut self, name: &str) -> M {
        let map = self.ebpf.take_map(name).and_then(|map| map.try_into().ok());
        map.expect("the embedded object has this map")
    }

    fn attach_security_checks(&mut self, types: &Btf) -> Result<(), Error> {
        SECURITY_CHECKS.into_iter().try_for_each(|function| {
            let program: &mut FEntry = self.get(function);
            let attached = program.load(function, types).and_then(|()| program.attach());
            attached.map(drop).map_err(Error::refused("fentry programs"))
        })
    }
}

/// A probe on every system call that does nothing, as a baseline for benchmarks.
pub struct EmptyProbe {
    _programs: Programs,
}

impl EmptyProbe {
    pub fn attach() -> Result<Self, Error> {
        let types =
            Btf::from_sys_fs().map_err(|cause| Error::NoBtf { cause: cause.to_string() })?;
        let ebpf = EbpfLoader::new().btf(None).load(OBJECT).map_err(Error::refused("the maps"))?;
        let mut programs = Programs { ebpf, security_refusal: None };
        let program: &mut BtfTracePoint = programs.get("empty");
        let attached = program.load("sys_exit", &types).and_then(|()| program.attach());
        attached.map_err(Error::refused("sys_exit"))?;
        Ok(Self { _programs: programs })
    }
}

pub type Table<K, V> = aya::maps::HashMap<MapData, K, V>;
pub type Row<T> = Array<MapData, Shared<T>>;
