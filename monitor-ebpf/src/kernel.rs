//! Safe forms of the helpers, and the kernel structs that several probes read.

use core::{
    ffi::c_void,
    intrinsics::{AtomicOrdering, atomic_xadd},
    mem::MaybeUninit,
};

use aya_ebpf::{Global, helpers::generated as helper};
use whoasked_events::Layout;

// SAFETY: the loader sets this by name, and nothing else defines the name.
#[unsafe(no_mangle)]
pub static LAYOUT: MaybeUninit<Layout> = MaybeUninit::zeroed();

/// The inode of the monitor's pid namespace.
// SAFETY: as above.
#[unsafe(no_mangle)]
pub static PID_NAMESPACE: Global<u32> = Global::new(0);

/// The offset of a field in this kernel.
macro_rules! offset {
    ($field:ident) => {{
        let layout = $crate::kernel::LAYOUT.as_ptr();
        // SAFETY: the static is initialised. The read is volatile because the loader changes it.
        u64::from(unsafe { (&raw const (*layout).$field).read_volatile() })
    }};
}

/// Reads a field of the kernel struct at an address.
macro_rules! field {
    ($address:expr, $field:ident) => {
        $crate::kernel::read($address + $crate::kernel::offset!($field))
    };
}

pub(crate) use {field, offset};

/// Types for which any bytes are a value.
pub trait Plain: Copy {}
impl Plain for u8 {}
impl Plain for u16 {}
impl Plain for u32 {}
impl Plain for i32 {}
impl Plain for u64 {}
impl<T: Plain, const N: usize> Plain for [T; N] {}

/// Zero if the address cannot be read.
#[inline(always)]
pub fn read<T: Plain>(address: u64) -> T {
    let mut value = MaybeUninit::<T>::uninit();
    // SAFETY: the helper checks the address, and fills `value` with zeros if it is bad.
    unsafe {
        helper::bpf_probe_read_kernel(value.as_mut_ptr().cast(), size_of::<T>() as _, address as _);
        value.assume_init()
    }
}

/// Zero if the address cannot be read.
#[inline(always)]
pub fn read_user<T: Plain>(address: u64) -> T {
    let mut value = MaybeUninit::<T>::uninit();
    // SAFETY: as in `read`.
    unsafe {
        helper::bpf_probe_read_user(value.as_mut_ptr().cast(), size_of::<T>() as _, address as _);
        value.assume_init()
    }
}

/// Hides from the compiler what it knows of a number, so that it keeps the check that the
/// verifier needs.
#[inline(always)]
pub fn opaque<T: Copy>(value: &T) -> T {
    // SAFETY: a reference is valid for reads.
    unsafe { core::ptr::read_volatile(value) }
}

/// Atomically, so that no race makes a count drift.
#[inline(always)]
pub fn add(count: &mut i64, amount: i64) {
    // SAFETY: a reference is valid for reads and writes, and aligned.
    unsafe { atomic_xadd::<_, _, { AtomicOrdering::Relaxed }>(count, amount) };
}

#[inline(always)]
pub fn now() -> u64 {
    // SAFETY: the helper has no preconditions.
    unsafe { helper::bpf_ktime_get_boot_ns() }
}

#[inline(always)]
pub fn task() -> u64 {
    // SAFETY: the helper has no preconditions.
    unsafe { helper::bpf_get_current_task() }
}

/// Writes a struct of whole words. The compiler's own `memset` goes byte by byte, and its copies
/// go by way of the stack, of which a probe has 512 bytes in all.
///
/// # Safety
/// `target` is valid for writes, and any words make a `T`.
#[inline(always)]
pub unsafe fn fill<T>(target: *mut T, word: impl Fn(usize) -> u64) {
    for index in 0..size_of::<T>() / 8 {
        // SAFETY: the word lies inside the struct.
        unsafe { target.cast::<u64>().add(index).write_volatile(word(index)) };
    }
}

/// Calls `step` until it returns 1, at most `limit` times. The verifier checks the body once.
#[inline(always)]
pub fn repeat<T>(limit: u32, step: extern "C" fn(u64, &mut T) -> u64, state: &mut T) {
    // SAFETY: the helper passes `state` to `step` as it is, and keeps neither.
    unsafe { helper::bpf_loop(limit, step as *mut c_void, (&raw mut *state).cast(), 0) };
}

/// The `struct file` behind one of the current process's descriptors.
#[inline(always)]
pub fn file_of(descriptor: u64) -> Option<u64> {
    let files: u64 = field!(task(), task_files);
    let table: u64 = field!(files, files_table);
    let size: u32 = field!(table, table_size);
    let descriptor = descriptor as u32;
    if descriptor >= size {
        return None;
    }
    let first: u64 = field!(table, table_files);
    Some(read(first + u64::from(descriptor) * 8)).filter(|file| *file != 0)
}

pub const FILE_TYPE: u16 = 0o170_000;
pub const SOCKET: u16 = 0o140_000;
pub const PIPE: u16 = 0o010_000;

#[inline(always)]
pub fn file_type(inode: u64) -> u16 {
    let mode: u16 = field!(inode, inode_mode);
    mode & FILE_TYPE
}

/// A `struct path`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Path {
    pub vfsmount: u64,
    pub dentry: u64,
}

impl Plain for Path {}

/// The words of x86-64's `struct pt_regs`.
pub mod register {
    pub const BX: usize = 5;
    pub const R10: usize = 7;
    pub const R8: usize = 9;
    pub const AX: usize = 10;
    pub const CX: usize = 11;
    pub const DX: usize = 12;
    pub const SI: usize = 13;
    pub const DI: usize = 14;
    pub const SYSCALL: usize = 15;
    pub const SP: usize = 19;
}

/// The saved registers of the thread that a probe interrupted.
#[derive(Clone, Copy)]
pub struct Registers(pub *const u64);

impl Registers {
    #[inline(always)]
    pub fn get(self, register: usize) -> u64 {
        // SAFETY: the verifier proves that the pointer is a `pt_regs` and the word inside it.
        // Volatile keeps the offset a constant, which it insists on.
        unsafe { self.0.add(register).read_volatile() }
    }
}

/// Map values, for the length of one run of a probe.
pub trait Entry<T> {
    fn entry(self) -> Option<&'static mut T>;
}

impl<T> Entry<T> for Option<*mut T> {
    #[inline(always)]
    fn entry(self) -> Option<&'static mut T> {
        // SAFETY: a map's value outlives the run that looked it up. Another processor may write it
        // meanwhile; the values are plain words, and their users allow for that.
        self.map(|value| unsafe { &mut *value })
    }
}
