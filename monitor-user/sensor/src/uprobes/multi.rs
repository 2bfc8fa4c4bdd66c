//! `uprobe_multi` links. aya has none yet, and a program must be loaded for them, so this loads
//! the TLS probes a second time, against the maps that aya made.

#![allow(unsafe_code, reason = "aya keeps its system calls to itself")]

use std::{
    collections::HashSet,
    ffi::CString,
    io,
    num::NonZeroU32,
    os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd},
};

use aya::{Ebpf, maps::Map};
use aya_obj::{
    Object, ProgramSection,
    generated::{BPF_F_SLEEPABLE, bpf_attach_type, bpf_attr, bpf_cmd, bpf_prog_type},
};
use foldhash::HashMap;

use super::Point;
use crate::programs::OBJECT;

const ATTACH_TYPE: u32 = bpf_attach_type::BPF_TRACE_UPROBE_MULTI as u32;
const AT_RETURN: u32 = 1;

/// By name: the program, and its link's flags.
pub struct Programs(HashMap<&'static str, (OwnedFd, u32)>);

impl Programs {
    pub fn load(ebpf: &Ebpf, names: &[&'static str]) -> io::Result<Self> {
        let mut object = Object::parse(OBJECT).map_err(io::Error::other)?;
        let btf = load_btf(&mut object)?;
        let maps = std::mem::take(&mut object.maps);
        // All programs are relocated, but a map that is gone by now belongs to none of these.
        let made = maps
            .iter()
            .map(|(name, map)| (name.as_str(), descriptor(ebpf, name).unwrap_or(-1), map));
        let code: HashSet<_> = object.functions.keys().map(|(section, _)| *section).collect();
        object.relocate_maps(made, &code).map_err(io::Error::other)?;
        object.relocate_calls(&code).map_err(io::Error::other)?;
        let programs = names.iter().map(|name| Ok((*name, load_program(&object, name, &btf)?)));
        programs.collect::<io::Result<_>>().map(Self)
    }

    pub fn attach(
        &self,
        name: &str,
        path: &str,
        points: &[Point],
        pid: NonZeroU32,
    ) -> io::Result<OwnedFd> {
        let ((program, flags), path) = (&self.0[name], CString::new(path)?);
        let (offsets, cookies): (Vec<_>, Vec<_>) =
            points.iter().map(|it| (it.offset, it.cookie)).unzip();
        let mut attributes = blank();
        attributes.link_create.__bindgen_anon_1.prog_fd = program.as_raw_fd() as u32;
        attributes.link_create.attach_type = ATTACH_TYPE;
        // SAFETY: every member of the union is plain numbers.
        let link = unsafe { &mut attributes.link_create.__bindgen_anon_3.uprobe_multi };
        link.path = path.as_ptr() as u64;
        (link.offsets, link.cookies) = (offsets.as_ptr() as u64, cookies.as_ptr() as u64);
        (link.cnt, link.flags, link.pid) = (points.len() as u32, *flags, pid.get());
        // SAFETY: the path and the lists outlive the call.
        unsafe { create(bpf_cmd::BPF_LINK_CREATE, &attributes) }
    }
}

fn descriptor(ebpf: &Ebpf, name: &str) -> Option<RawFd> {
    match ebpf.map(name)? {
        Map::Array(map) | Map::HashMap(map) | Map::LruHashMap(map) | Map::RingBuf(map) => {
            Some(map.fd().as_fd().as_raw_fd())
        }
        _ => None,
    }
}

fn load_btf(object: &mut Object) -> io::Result<OwnedFd> {
    let features = aya::features().btf().ok_or(io::ErrorKind::Unsupported)?;
    let btf = object.fixup_and_sanitize_btf(features).map_err(io::Error::other)?;
    let bytes = btf.expect("the embedded object has BTF").to_bytes();
    let mut attributes = blank();
    attributes.__bindgen_anon_7.btf = bytes.as_ptr() as u64;
    attributes.__bindgen_anon_7.btf_size = bytes.len() as u32;
    // SAFETY: the bytes outlive the call.
    unsafe { create(bpf_cmd::BPF_BTF_LOAD, &attributes) }
}

fn load_program(object: &Object, name: &str, btf: &OwnedFd) -> io::Result<(OwnedFd, u32)> {
    let program = &object.programs[name];
    let function = &object.functions[&program.function_key()];
    let (can_sleep, link_flags) = match program.section {
        ProgramSection::URetProbe { sleepable } => (sleepable, AT_RETURN),
        ref section => (matches!(section, ProgramSection::UProbe { sleepable: true }), 0),
    };
    let functions = function.func_info.func_info_bytes();
    let mut attributes = blank();
    // SAFETY: every member of the union is plain numbers.
    let load = unsafe { &mut attributes.__bindgen_anon_3 };
    load.prog_type = bpf_prog_type::BPF_PROG_TYPE_KPROBE as u32;
    load.expected_attach_type = ATTACH_TYPE;
    load.prog_flags = if can_sleep { BPF_F_SLEEPABLE } else { 0 };
    load.license = program.license.as_ptr() as u64;
    (load.insns, load.insn_cnt) =
        (function.instructions.as_ptr() as u64, function.instructions.len() as u32);
    load.prog_btf_fd = btf.as_raw_fd() as u32;
    (load.func_info, load.func_info_cnt) =
        (functions.as_ptr() as u64, function.func_info.len() as u32);
    load.func_info_rec_size = function.func_info_rec_size as u32;
    // SAFETY: the licence, the code and the list of functions outlive the call.
    Ok((unsafe { create(bpf_cmd::BPF_PROG_LOAD, &attributes) }?, link_flags))
}

fn blank() -> bpf_attr {
    // SAFETY: every member of the union is plain numbers.
    unsafe { std::mem::zeroed() }
}

/// # Safety
/// The command returns a descriptor, and each address in `attributes` is valid for its count.
unsafe fn create(command: bpf_cmd, attributes: &bpf_attr) -> io::Result<OwnedFd> {
    // SAFETY: as the caller promises. Some commands write back a count, so they get a copy.
    match unsafe {
        libc::syscall(libc::SYS_bpf, command as u32, &mut { *attributes }, size_of::<bpf_attr>())
    } {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new, and nothing else owns it.
        descriptor => Ok(unsafe { OwnedFd::from_raw_fd(descriptor as i32) }),
    }
}
