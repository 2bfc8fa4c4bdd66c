use aya_ebpf::{macros::btf_tracepoint, programs::BtfTracePointContext};
use whoasked_events::{Header, SocketEvent, kind};

use crate::{
    kernel::{Entry, field, now},
    ring,
    sockets::{self, HELD, MUTED, SOCKETS},
};

/// Runs once the process has closed the socket and TCP is done with it, in any context.
#[btf_tracepoint(function = "tcp_destroy_sock")]
fn on_close(context: BtfTracePointContext) -> i32 {
    let sock: u64 = context.arg(0);
    // The scope check: only a watched process's socket is ever here.
    let Some(&mut socket) = SOCKETS.get_ptr_mut(sock).entry() else { return 0 };
    let _ = (sockets::forget(sock), HELD.remove(sock), MUTED.remove(socket.id));
    ring::send(&SocketEvent {
        header: Header {
            kind: kind::CLOSE,
            sandbox: socket.sandbox,
            process: socket.process,
            time: now(),
            ..Header::default()
        },
        socket: socket.id,
        stream: 0,
        sent: field!(sock, tcp_sent),
        received: field!(sock, tcp_received),
    });
    0
}
