//! Refuses what fanotify cannot hold. These checks cannot wait for the judge, so they go by a table
//! that the monitor keeps. They are loaded only under `--mode deny` and `--mode ask`.

use aya_ebpf::{
    bindings::BPF_F_NO_PREALLOC,
    macros::{cgroup_sock_addr, lsm, map},
    maps::HashMap,
    programs::{LsmContext, SockAddrContext},
};
use whoasked_events::{gate, telltale::mix};

use crate::{
    kernel::{Entry, Path, field, now, opaque, read, repeat},
    ring, scope,
};

#[map]
static GATE: HashMap<u64, u64> = HashMap::with_max_entries(1 << 16, BPF_F_NO_PREALLOC);

const NAME_MAX: u32 = 255;

#[lsm(hook = "path_unlink")]
fn path_unlink(context: LsmContext) -> i32 {
    verdict(is_refused(context.arg(1)))
}

#[lsm(hook = "path_rmdir")]
fn path_rmdir(context: LsmContext) -> i32 {
    verdict(is_refused(context.arg(1)))
}

#[lsm(hook = "path_symlink")]
fn path_symlink(context: LsmContext) -> i32 {
    verdict(is_refused(context.arg(1)))
}

#[lsm(hook = "path_link")]
fn path_link(context: LsmContext) -> i32 {
    let (source, target) = (context.arg(0), context.arg(2));
    verdict(is_refused(source) || is_refused(target))
}

#[lsm(hook = "path_rename")]
fn path_rename(context: LsmContext) -> i32 {
    let (source, target) = (context.arg(1), context.arg(3));
    verdict(is_refused(source) || is_refused(target))
}

#[lsm(hook = "path_truncate")]
fn path_truncate(context: LsmContext) -> i32 {
    if let Some(has_run) = GATE.get_ptr_mut(gate::TRIAL).entry() {
        *has_run = 1;
    }
    verdict(scope::watched().is_some() && is_refused(read::<Path>(context.arg(0)).dentry))
}

#[cgroup_sock_addr(connect4)]
fn connect4(context: SockAddrContext) -> i32 {
    may_connect(&context).into()
}

#[cgroup_sock_addr(connect6)]
fn connect6(context: SockAddrContext) -> i32 {
    may_connect(&context).into()
}

/// The port alone counts, since any address may be forwarded to the approval API.
#[inline(always)]
fn may_connect(context: &SockAddrContext) -> bool {
    if scope::watched().is_none() {
        return true;
    }
    // SAFETY: the verifier proves that the context is an address, which has this field.
    let port = unsafe { (&raw const (*context.sock_addr).user_port).read_volatile() };
    value(gate::PORT) != Some(u16::from_be(port as u16).into())
}

#[inline(always)]
fn verdict(is_refused: bool) -> i32 {
    if is_refused { gate::REFUSED } else { 0 }
}

#[inline(never)]
fn is_refused(dentry: u64) -> bool {
    let Some(process) = scope::watched() else { return false };
    let Some(salt) = value(gate::sandbox(process.sandbox)) else { return false };
    let heartbeat = ring::monitor().map_or(0, |monitor| monitor.heartbeat);
    if now() > heartbeat + gate::PATIENCE_NANOS {
        return false;
    }

    let parent: u64 = field!(dentry, dentry_parent);
    let inode: u64 = field!(parent, dentry_inode);
    let super_block: u64 = field!(inode, inode_super);
    let folder = gate::folder(salt, field!(super_block, super_device), field!(inode, inode_number));
    let mut name = Name { address: field!(dentry, dentry_name), hash: folder };
    repeat(NAME_MAX, take_byte, &mut name);
    let entry = opaque(&name.hash);

    let permits = |process, what| value(gate::permit(process, what)).is_some();
    value(entry).or_else(|| value(folder)) == Some(gate::GUARDED)
        && !permits(process.id, gate::ANYTHING)
        && !permits(process.id, entry)
        && !permits(process.id, folder)
        && !permits(gate::ANYONE, entry)
        && !permits(gate::ANYONE, folder)
}

#[inline(always)]
fn value(key: u64) -> Option<u64> {
    GATE.get_ptr_mut(key).entry().copied()
}

struct Name {
    address: u64,
    hash: u64,
}

extern "C" fn take_byte(index: u64, name: &mut Name) -> u64 {
    let byte: u8 = read(name.address + index);
    if byte == 0 {
        return 1;
    }
    name.hash = mix(name.hash, byte.into());
    0
}
