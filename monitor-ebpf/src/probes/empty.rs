use aya_ebpf::{macros::btf_tracepoint, programs::BtfTracePointContext};

/// The least that a probe on every system call can cost. Only the benchmark loads it.
#[btf_tracepoint(function = "sys_exit")]
fn empty(_: BtfTracePointContext) -> i32 {
    0
}
