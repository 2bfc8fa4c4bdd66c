//! Builds the events that carry paths.

use aya_ebpf::{
    bindings::BPF_F_NO_PREALLOC,
    helpers::generated::{bpf_probe_read_kernel_str, bpf_probe_read_user_str},
    macros::map,
    maps::{HashMap, PerCpuArray},
};
use whoasked_events::{Paths, Process, mark, telltale, text};

use crate::{
    bytes::Transfer,
    kernel::{Entry, Path, field, file_of, fill, offset, opaque, read_user, repeat, task},
    ring::{self, Rank, has_room},
    scope,
};

/// The hashes of sensitive names and inodes.
#[map]
static TELLTALES: HashMap<u64, u8> = HashMap::with_max_entries(1 << 15, BPF_F_NO_PREALLOC);

#[map]
static DRAFTS: PerCpuArray<Draft> = PerCpuArray::with_max_entries(Desk::Late as u32 + 1, 0);

/// Probes can interrupt each other on one processor, so each has a draft of its own.
#[derive(Clone, Copy)]
pub enum Desk {
    Syscall,
    Exec,
    Open,
    Change,
    /// For an exec that is recorded late, while another draft waits.
    Late,
}

const PATH_MAX: u64 = 4096;
const NAME_MAX: u32 = 256;
const TEXT_BYTES: u64 = 7 * PATH_MAX;
const AT_FDCWD: i32 = -100;

#[repr(C)]
pub struct Event {
    pub head: Paths,
    text: [u8; TEXT_BYTES as usize],
}

/// The loops keep their state here, where the verifier does not follow each value.
#[repr(C)]
pub struct Draft {
    pub event: Event,
    pub arguments: Transfer,
    length: u64,
    limit: u64,
    at: Path,
    root: Path,
    hash: u64,
    is_telltale: u32,
    /// The mark that the last walk earned.
    ending: u32,
}

impl Draft {
    #[inline(always)]
    pub fn begin(desk: Desk, kind: u32, process: &Process) -> Option<&'static mut Self> {
        let draft = DRAFTS.get_ptr_mut(desk as u32).entry()?;
        // SAFETY: a `Paths` is plain numbers.
        unsafe { fill(&mut draft.event.head, |_| 0) };
        draft.event.head.header = scope::header(kind, process);
        draft.length = 0;
        let fs: u64 = field!(task(), task_fs);
        draft.root = field!(fs, fs_root);
        Some(draft)
    }

    #[inline(always)]
    pub fn identify(&mut self, inode: u64) {
        let super_block: u64 = field!(inode, inode_super);
        let mode: u16 = field!(inode, inode_mode);
        self.event.head.inode = field!(inode, inode_number);
        self.event.head.device = field!(super_block, super_device);
        self.event.head.mode = mode.into();
    }

    /// Names the file itself.
    #[inline(always)]
    pub fn resolve(&mut self, path: Path) {
        self.identify(field!(path.dentry, dentry_inode));
        self.event.head.marks |= mark::RESOLVED;
        self.walk(path.vfsmount, path.dentry);
        self.end(text::RESOLVED);
    }

    /// Adds a path argument as text `number`, and after it the folder that it starts from. With no
    /// path, that is the descriptor's own file.
    #[inline(always)]
    pub fn argument(&mut self, number: usize, path: u64, folder: u64) {
        let start = self.length;
        if path != 0 {
            self.string(path, false);
        }
        self.end(number);
        if self.length == start || self.byte(start) != b'/' {
            self.walk_folder(folder);
        } else if let Some(descriptor) = own_descriptor(path) {
            self.walk_folder(descriptor);
        }
        self.end(number + 1);
    }

    #[inline(never)]
    pub fn walk_folder(&mut self, descriptor: u64) {
        let path: Path = if descriptor as i32 == AT_FDCWD {
            let fs: u64 = field!(task(), task_fs);
            field!(fs, fs_pwd)
        } else if let Some(file) = file_of(descriptor) {
            field!(file, file_path)
        } else {
            self.event.head.marks |= mark::UNREADABLE;
            return;
        };
        self.walk(path.vfsmount, path.dentry);
    }

    #[inline(always)]
    pub fn walk_cwd(&mut self) {
        self.walk_folder(AT_FDCWD as u64);
    }

    #[inline(never)]
    pub fn walk(&mut self, vfsmount: u64, dentry: u64) {
        self.at = Path { vfsmount, dentry };
        self.limit = self.length + PATH_MAX;
        self.ending = mark::CUT;
        repeat(PATH_MAX as u32, climb, &mut &mut *self);
        self.event.head.marks |= self.ending;
    }

    #[inline(never)]
    pub fn string(&mut self, address: u64, in_kernel: bool) {
        let start = opaque(&self.length);
        if start > TEXT_BYTES - PATH_MAX {
            self.event.head.marks |= mark::CUT;
            return;
        }
        let into = self.event.text.as_mut_ptr().wrapping_add(start as usize).cast();
        // SAFETY: there is room for `PATH_MAX` bytes, and the helpers check the address.
        let copied = unsafe {
            if in_kernel {
                bpf_probe_read_kernel_str(into, PATH_MAX as u32, address as _)
            } else {
                bpf_probe_read_user_str(into, PATH_MAX as u32, address as _)
            }
        };
        if copied > 0 {
            self.length += copied as u64 - 1;
        } else {
            self.event.head.marks |= mark::UNREADABLE;
        }
    }

    /// Adds a cgroup's name as a walk would.
    #[inline(always)]
    pub fn cgroup_name(&mut self, cgroup: u64) {
        let node: u64 = field!(cgroup, cgroup_node);
        self.string(field!(node, node_name), true);
        self.length += 1;
    }

    /// Ends text `number`, and leaves those after it empty so far.
    #[inline(always)]
    pub fn end(&mut self, number: usize) {
        for end in &mut self.event.head.ends[number..] {
            *end = self.length as u16;
        }
    }

    /// Whether a file event deserves the room that the ring has left.
    #[inline(never)]
    pub fn deserves_room(&mut self) -> bool {
        if self.has_room(Rank::Bulk) {
            return true;
        }
        let Paths { device, inode, .. } = self.event.head;
        if TELLTALES.get_ptr(telltale::of_inode(device, inode)).is_some() {
            return self.has_room(Rank::Vital);
        }
        (self.hash, self.is_telltale) = (telltale::START, 0);
        repeat(self.length as u32 + 1, look_for_telltale, &mut &mut *self);
        opaque(&self.is_telltale) != 0 && self.has_room(Rank::Telltale)
    }

    #[inline(always)]
    fn has_room(&self, rank: Rank) -> bool {
        has_room(rank, self.event.head.header.sandbox, size_of::<Paths>() as u64 + self.length)
    }

    #[inline(always)]
    pub fn send(&self) -> bool {
        let flags = ring::wake_flags();
        let length = opaque(&self.length);
        length <= TEXT_BYTES
            && ring::send_sized(&self.event, size_of::<Paths>() as u64 + length, flags)
    }

    #[inline(always)]
    fn byte(&self, index: u64) -> u8 {
        self.event.text.get(opaque(&index) as usize).copied().unwrap_or(0)
    }
}

/// The N of a path that starts `/proc/self/fd/N`, which only now can be told what it means.
#[inline(never)]
fn own_descriptor(path: u64) -> Option<u64> {
    let [start, next]: [u64; 2] = read_user(path);
    if start != u64::from_le_bytes(*b"/proc/se") || next << 16 != u64::from_le_bytes(*b"\0\0lf/fd/")
    {
        return None;
    }
    let mut number = 0;
    for index in 0..7 {
        let digit = read_user::<u8>(path + 14 + index).wrapping_sub(b'0');
        if digit > 9 {
            break;
        }
        number = number * 10 + u64::from(digit);
    }
    Some(number)
}

/// One step from a dentry towards the process's root, as the kernel's `d_path` takes it.
extern "C" fn climb(_: u64, draft: &mut &mut Draft) -> u64 {
    let draft = &mut **draft;
    let Path { vfsmount, dentry } = draft.at;
    let finish = |draft: &mut Draft, marks| {
        draft.ending = marks;
        1
    };
    if dentry == draft.root.dentry && vfsmount == draft.root.vfsmount {
        return finish(draft, 0);
    }

    let mount_root: u64 = field!(vfsmount, vfsmount_root);
    if dentry == mount_root {
        let mount = vfsmount - offset!(mount_vfs);
        let parent: u64 = field!(mount, mount_parent);
        if parent == mount {
            return finish(draft, mark::DETACHED);
        }
        let vfsmount = parent + offset!(mount_vfs);
        draft.at = Path { vfsmount, dentry: field!(mount, mount_point) };
        return 0;
    }

    let name: u64 = field!(dentry, dentry_name);
    let start = opaque(&draft.length);
    if start > TEXT_BYTES - u64::from(NAME_MAX) || start > draft.limit {
        return 1;
    }
    let into = draft.event.text.as_mut_ptr().wrapping_add(start as usize).cast();
    // SAFETY: there is room for `NAME_MAX` bytes, and the helper checks the address.
    let copied = unsafe { bpf_probe_read_kernel_str(into, NAME_MAX, name as _) };
    draft.length += copied.max(0) as u64;

    let parent: u64 = field!(dentry, dentry_parent);
    if parent == dentry {
        return finish(draft, mark::DETACHED);
    }
    draft.at.dentry = parent;
    0
}

extern "C" fn look_for_telltale(index: u64, draft: &mut &mut Draft) -> u64 {
    let draft = &mut **draft;
    let byte = draft.byte(index);
    let ends = draft.event.head.ends;
    // An argument has no NUL between it and the next text.
    let starts_text = index == ends[text::ARGUMENT].into() || index == ends[text::SOURCE].into();
    if byte == 0 || byte == b'/' || starts_text || index == draft.length {
        if TELLTALES.get_ptr(draft.hash).is_some() {
            draft.is_telltale = 1;
            return 1;
        }
        draft.hash = telltale::START;
    }
    if byte != 0 && byte != b'/' {
        draft.hash = telltale::mix(draft.hash, byte.into());
    }
    0
}
