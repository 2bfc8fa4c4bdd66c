//! Removes single uprobes out of everyone's way.
//!
//! The kernel takes about 0.1 s over each, under a lock that placing one needs too, and Codex has
//! 25 of them.

use std::{
    collections::VecDeque,
    fs, io,
    os::fd::{AsRawFd, RawFd},
    sync::{Arc, Condvar, Mutex, MutexGuard},
    thread,
};

use aya::programs::uprobe::UProbeLink;

pub struct Retired(Arc<Shared>);

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    changed: Condvar,
}

#[derive(Default)]
struct Queue {
    links: VecDeque<UProbeLink>,
    is_paused: bool,
    is_closed: bool,
}

/// While it lives, no further removal begins.
pub struct Pause(Arc<Shared>);

impl Retired {
    pub fn start() -> io::Result<Self> {
        let shared = Arc::<Shared>::default();
        let own = Arc::clone(&shared);
        let remove = move || std::iter::from_fn(|| own.next()).for_each(drop);
        thread::Builder::new().name("unprober".into()).spawn(remove)?;
        Ok(Self(shared))
    }

    pub fn add(&self, links: Vec<UProbeLink>) {
        self.0.change(|queue| queue.links.extend(links));
    }

    pub fn pause(&self) -> Pause {
        self.0.change(|queue| queue.is_paused = true);
        Pause(Arc::clone(&self.0))
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        self.0.change(|queue| queue.is_paused = false);
    }
}

impl Drop for Retired {
    fn drop(&mut self) {
        self.0.change(|queue| {
            queue.is_closed = true;
            if !queue.links.is_empty() {
                leave_to_a_child(std::mem::take(&mut queue.links));
            }
        });
    }
}

impl Shared {
    fn next(&self) -> Option<UProbeLink> {
        let is_idle = |it: &mut Queue| !it.is_closed && (it.is_paused || it.links.is_empty());
        self.changed.wait_while(self.lock(), is_idle).ok()?.links.pop_front()
    }

    fn change(&self, change: impl FnOnce(&mut Queue)) {
        change(&mut self.lock());
        self.changed.notify_one();
    }

    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().expect("nothing panics under this lock")
    }
}

/// A link goes when its last descriptor is closed. A child that holds nothing else closes them, so
/// that `run` returns when its command does. The probes do nothing meanwhile: nothing is in scope.
#[allow(unsafe_code, reason = "the child must have our descriptors, and aya does not lend them")]
fn leave_to_a_child(links: VecDeque<UProbeLink>) {
    let Ok((ours_closed, _signal)) = io::pipe() else { return };
    let mut kept = uprobe_descriptors();
    kept.push(ours_closed.as_raw_fd());
    kept.sort_unstable();
    // SAFETY: the child makes only system calls, on a list that was built before, and then exits.
    unsafe {
        if libc::fork() == 0 {
            let mut first = 0;
            for kept in kept.iter().copied().chain([RawFd::MAX]) {
                if first < kept {
                    libc::syscall(libc::SYS_close_range, first, kept - 1, 0);
                }
                first = kept.saturating_add(1);
            }
            libc::read(ours_closed.as_raw_fd(), [0u8].as_mut_ptr().cast(), 1);
            libc::_exit(0);
        }
    }
    drop(links);
}

fn uprobe_descriptors() -> Vec<RawFd> {
    let entries = fs::read_dir("/proc/self/fdinfo").into_iter().flatten().flatten();
    entries
        .filter(|it| fs::read_to_string(it.path()).is_ok_and(|it| it.contains("link_type:\tperf")))
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect()
}
