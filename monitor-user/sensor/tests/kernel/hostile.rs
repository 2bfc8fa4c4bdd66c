//! What a sandbox could do to blind the monitor to others, and what the probes could do to it.

use std::{
    fs::{self, File},
    io::Write,
    net::TcpListener,
    os::unix::fs::symlink,
    path::Path,
    process::Command,
};

use rustix::{
    fs::{CWD, FileType, Mode, mknodat},
    net::{AddressFamily, SocketFlags, SocketType, connect, socket_with},
    process::{Resource, Rlimit, setrlimit},
};
use rustls::version::TLS13;
use whoasked_events::MAX_SOCKETS;
use whoasked_record::{Event, GapKind};
use whoasked_sensor::Cgroup;

use crate::{
    connections::{assert_whole, overflow_the_ring, sleep_until_exists},
    harness::{Stage, pause_at},
    tls::{self, exchange},
};

#[test]
fn a_sandbox_that_fills_the_ring_costs_another_nothing() {
    let actor = || {
        let mut stream = tls::plain();
        if Path::new("connected").exists() {
            pause_at("flooder-connected");
            overflow_the_ring(&mut stream);
            (0..3000).for_each(|number| drop(File::open(format!(".ssh/{number:3000}"))));
            return pause_at("flooded");
        }
        pause_at("connected");
        exchange(&mut stream, 300_000);
        fs::write("spared", "").unwrap();
    };
    let Some(mut stage) = Stage::new(actor) else { return };
    tls::serve(&stage);
    let (quiet, mut child) = (stage.watch(), stage.spawn());
    stage.await_file("connected");
    let _first = std::mem::replace(&mut stage.cgroup, Cgroup::create().unwrap());
    let (loud, mut flooder) = (stage.watch(), stage.spawn());
    stage.await_file("flooder-connected");

    flooder.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
    sleep_until_exists(&stage.path("flooded"));
    drop(child.stdin.take());
    child.wait().unwrap();
    let seen = stage.finish(quiet, child);
    assert_whole(seen.connections.values().next().unwrap(), 300_000);
    let spared = stage.path("spared");
    let (process, _) = seen.ops().find(|(_, op)| op.path == spared).unwrap();
    assert!(
        seen.events.iter().any(|it| matches!(it, Event::Exit(exit) if exit.process == process))
    );
    stage.finish(loud, flooder);
    assert!(stage.sensor.statistics().lost_plaintext > 0);
}

#[test]
fn too_many_connections_are_a_gap_and_push_out_no_other() {
    let actor = || {
        let mut first = tls::plain();
        let most = Some(MAX_SOCKETS as u64 + 100);
        setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most }).unwrap();
        let deaf = TcpListener::bind("127.0.0.1:0").unwrap();
        let open = |_| {
            let (family, kind) = (AddressFamily::INET, SocketType::STREAM);
            let socket = socket_with(family, kind, SocketFlags::NONBLOCK, None).unwrap();
            let _in_progress = connect(&socket, &deaf.local_addr().unwrap());
            socket
        };
        let _crowd: Vec<_> = (0..MAX_SOCKETS).map(open).collect();
        exchange(&mut first, 100);
    };
    let Some(mut stage) = Stage::new(actor) else { return };
    tls::serve(&stage);
    let seen = stage.run();

    assert_whole(seen.connections.values().next().unwrap(), 100);
    let gaps = seen.gaps(GapKind::Conversation);
    assert!(matches!(gaps[..], [gap] if gap.detail.contains("over 8192")), "{gaps:?}");
}

#[test]
fn a_process_under_seccomp_survives_its_return_probes() {
    let actor = || {
        forbid_calls_newer_than(334);
        exchange(&mut tls::openssl(), 100);
        exchange(&mut tls::rustls(&TLS13), 200);
    };
    let Some(mut stage) = Stage::new(actor) else { return };
    tls::serve(&stage);
    let seen = stage.run();

    assert_eq!(seen.connections.len(), 2, "{:?}", seen.gaps(GapKind::UnreadTls));
    seen.connections.values().zip([100, 200]).for_each(|(seen, length)| assert_whole(seen, length));
}

#[test]
fn a_fifo_or_a_link_to_one_in_place_of_a_store_blocks_nothing() {
    let actor = || {
        fs::create_dir("trap").unwrap();
        mknodat(CWD, "trap/.ssh", FileType::Fifo, Mode::RWXU, 0).unwrap();
        symlink(fs::canonicalize("trap/.ssh").unwrap(), ".ssh/link").unwrap();
        let home = fs::canonicalize("trap").unwrap();
        let script = "cat .ssh/key; : > done; read line; :";
        assert!(
            Command::new("sh").args(["-c", script]).env("HOME", home).status().unwrap().success()
        );
    };
    let Some(mut stage) = Stage::new(actor) else { return };
    let (sandbox, child, done) = (stage.watch(), stage.spawn(), stage.path("done"));
    stage.poll_until(|stage| stage.seen.ops().any(|(_, op)| op.path == done));
    let seen = stage.finish(sandbox, child);

    assert!(seen.ops().any(|(_, op)| op.path == stage.path(".ssh/key")));
    assert!(!seen.events.iter().any(|event| matches!(event, Event::Gap(_))), "{:?}", seen.events);
}

/// As a container's filter does with the calls that it does not know, up to those shared by all
/// processors.
fn forbid_calls_newer_than(newest: u32) {
    use libc::{BPF_ABS, BPF_JGE, BPF_JGT, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
    let step = |code: u32, jt, jf, k| libc::sock_filter { code: code as u16, jt, jf, k };
    let mut steps = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0, 0),
        step(BPF_JMP | BPF_JGT, 0, 2, newest),
        step(BPF_JMP | BPF_JGE, 1, 0, 424),
        step(BPF_RET, 0, 0, libc::SECCOMP_RET_KILL_PROCESS),
        step(BPF_RET, 0, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    let (mode, all_threads) = (libc::SECCOMP_SET_MODE_FILTER, libc::SECCOMP_FILTER_FLAG_TSYNC);
    // SAFETY: the filter outlives the call.
    assert_eq!(unsafe { libc::syscall(libc::SYS_seccomp, mode, all_threads, &filter) }, 0);
}
