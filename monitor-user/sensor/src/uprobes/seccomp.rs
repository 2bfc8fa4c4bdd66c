//! From Linux 6.11, a return probe makes its process issue a system call. The first releases put
//! that through the process's seccomp filter, which knows no such call and kills it.

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W, sock_filter, sock_fprog};

const URETPROBE: u32 = 335;
const FILTERED: i32 = libc::EDOM;

/// Distributions carry the fix under any version number, so a child tries it.
#[allow(unsafe_code, reason = "only a process of its own can take a filter and a SIGILL")]
pub fn kills_at_return_probes() -> bool {
    extern "C" fn leave(_: i32) {
        // SAFETY: a signal handler may call this.
        unsafe { libc::_exit(0) }
    }
    if !super::is_at_least(6, 11) {
        return false;
    }
    let step = |code: u32, jf, k| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ, 1, URETPROBE),
        step(BPF_RET, 0, libc::SECCOMP_RET_ERRNO | FILTERED as u32),
        step(BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let filter = sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    let mut status = 0;
    // SAFETY: the child makes only system calls, on a filter that was built before, and then exits.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            // The call's answer to anyone but a probe.
            libc::signal(libc::SIGILL, leave as *const () as usize);
            libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &filter);
            libc::syscall(URETPROBE.into());
            libc::_exit((*libc::__errno_location() == FILTERED).into());
        }
        child < 0 || libc::waitpid(child, &mut status, 0) < 0 || status != 0
    }
}
