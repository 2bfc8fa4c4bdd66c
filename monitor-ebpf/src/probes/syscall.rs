//! One probe on the return of every system call. By then the outcome is known, the kernel has
//! paged the arguments in, and their registers still hold them.

use aya_ebpf::{
    helpers::generated::bpf_get_current_task_btf,
    macros::{btf_tracepoint, map},
    maps::Array,
    programs::BtfTracePointContext,
};
use whoasked_events::{Notice, Process, SYSCALLS_PER_ABI, Syscall, action, kind};

use super::{exec, file, network};
use crate::{
    kernel::{Entry, Registers, offset, read_user, register::*},
    ring, scope,
};

#[map]
static SYSCALLS: Array<Syscall> = Array::with_max_entries(2 * SYSCALLS_PER_ABI, 0);

/// Set in a thread's status while it makes a 32-bit call, which a 64-bit program can do too.
const TS_COMPAT: u32 = 2;
const X32_BIT: u32 = 0x4000_0000;

/// A system call that has returned.
pub struct Returned {
    pub syscall: Syscall,
    pub result: i64,
    /// The last is 0, and stands for an argument that the call does not have.
    arguments: [u64; 8],
}

impl Returned {
    #[inline(always)]
    pub fn argument(&self, number: u8) -> u64 {
        self.arguments[usize::from(number & 7)]
    }
}

#[btf_tracepoint(function = "sys_exit")]
fn on_syscall(context: BtfTracePointContext) -> i32 {
    if let Some(process) = scope::watched() {
        dispatch(process, Registers(context.arg(0)), context.arg(1));
    }
    0
}

#[inline(always)]
fn dispatch(process: &mut Process, registers: Registers, result: i64) -> Option<()> {
    let number = registers.get(SYSCALL) as u32 & !X32_BIT;
    if number >= SYSCALLS_PER_ABI {
        return None;
    }
    let offset = offset!(task_status) as usize;
    // SAFETY: the verifier proves that the offset is that of a field of the current task.
    let status = unsafe { bpf_get_current_task_btf().byte_add(offset).cast::<u32>().read() };
    let is_32_bit = status & TS_COMPAT != 0;
    let syscall =
        *SYSCALLS.get_ptr_mut(number + u32::from(is_32_bit) * SYSCALLS_PER_ABI).entry()?;
    if syscall.action == action::IGNORE {
        return None;
    }

    let wide = |register| registers.get(register);
    let narrow = |register| registers.get(register) & 0xffff_ffff;
    let mut call = Returned { syscall, result, arguments: [0; 8] };
    if is_32_bit {
        call.arguments = [narrow(BX), narrow(CX), narrow(DX), narrow(SI), narrow(DI), 0, 0, 0];
        call.result = (result as i32).into();
    } else {
        call.arguments = [wide(DI), wide(SI), wide(DX), wide(R10), wide(R8), 0, 0, 0];
    }

    match syscall.action {
        action::OPEN | action::OPEN_HOW | action::PATH => file::record(process, &call),
        action::SEND | action::RECEIVE => network::transfer(process, &call),
        action::MAP => mapped(process, &call),
        action::UNSEEN if call.result >= 0 => notify(process, kind::UNSEEN, syscall.op.into()),
        action::CONNECT | action::SOCKETCALL => {
            if syscall.action == action::SOCKETCALL {
                unpack_connect(&mut call)?;
            }
            exec::catch_up(process);
            network::connect(process, &call)
        }
        _ => None,
    }
}

#[inline(always)]
fn unpack_connect(call: &mut Returned) -> Option<()> {
    const SYS_CONNECT: u64 = 3;
    let [descriptor, address, length]: [u32; 3] = read_user(call.argument(1));
    let is_connect = call.argument(0) == SYS_CONNECT;
    call.arguments = [descriptor.into(), address.into(), length.into(), 0, 0, 0, 0, 0];
    is_connect.then_some(())
}

/// A library that is loaded late may be the one that does the TLS.
#[inline(always)]
fn mapped(process: &mut Process, call: &Returned) -> Option<()> {
    const PROT_EXEC: u64 = 4;
    const MAP_ANONYMOUS: u64 = 0x20;
    if call.argument(2) & PROT_EXEC == 0 || call.argument(3) & MAP_ANONYMOUS != 0 {
        return None;
    }
    process.image += 1;
    if process.has_connected != 0 { notify(process, kind::MAPPED, 0) } else { None }
}

#[inline(never)]
pub fn notify(process: &Process, kind: u32, value: i64) -> Option<()> {
    let notice = Notice { header: scope::header(kind, process), value };
    if !(ring::has_room(ring::Rank::Telltale, process.sandbox, ring::SMALL) && ring::send(&notice))
    {
        scope::count_shed(process.sandbox);
    }
    None
}
