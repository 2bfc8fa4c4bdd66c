use std::{
    ffi::CStr,
    fs::{self, File, Permissions},
    os::{
        fd::AsRawFd,
        unix::fs::{PermissionsExt, chown, symlink},
    },
    process::Command,
};

use io_uring::{IoUring, opcode, types::Fd};
use rustix::fs::{Mode, OFlags, ResolveFlags, openat, openat2};
use whoasked_record::{Event, FileOp, GapKind, Op, Outcome, Resolved};

use crate::harness::{Seen, Stage, pause_at};

#[test]
fn no_alias_hides_a_file() {
    let actor = || {
        let (cwd, folder) = (std::env::current_dir().unwrap(), File::open(".ssh").unwrap());
        symlink(".ssh/by-symlink", "link").unwrap();
        File::open("link").unwrap();
        File::open(format!("/proc/self/root{}/.ssh/by-root", cwd.display())).unwrap();
        openat(&folder, "by-folder", OFlags::RDONLY, Mode::empty()).unwrap();
        openat2(&folder, "by-openat2", OFlags::WRONLY, Mode::empty(), ResolveFlags::empty())
            .unwrap();
        assert!(open_32_bit(c".ssh/by-int80") >= 0);
        File::open("old-hard-link").unwrap();
        // The stores are looked up through a living process.
        pause_at("done");
    };
    let Some(mut stage) = Stage::new(actor) else { return };
    let ways = ["symlink", "root", "folder", "openat2", "int80"];
    let paths = ways.map(|way| stage.path(&format!(".ssh/by-{way}")));
    paths.iter().for_each(|path| fs::write(path, "decoy").unwrap());
    fs::hard_link(stage.path(".ssh/key"), stage.path("old-hard-link")).unwrap();
    let seen = run_until_done(&mut stage);

    for path in &paths {
        let op = find(&seen, if path.ends_with("openat2") { Op::Write } else { Op::Read }, path);
        assert_eq!((op.resolved, op.outcome), (Resolved::Kernel, Outcome::Succeeded), "{path}");
    }
    assert!(
        seen.ops().any(|(_, op)| op.path == paths[0] && op.requested == Some(stage.path("link")))
    );
    let inode = find(&seen, Op::Read, &stage.path("old-hard-link")).inode.unwrap();
    let key = stage.path(".ssh/key");
    assert!(seen.events.iter().any(|event| {
        matches!(event, Event::Identity(known) if known.path == key && known.inode == inode)
    }));
}

#[test]
fn changes_and_failed_attempts_are_recorded() {
    let actor = || {
        symlink(".ssh", "door").unwrap();
        fs::write("draft", "text").unwrap();
        fs::hard_link("draft", "twin").unwrap();
        fs::rename("draft", "door/authorized_keys").unwrap();
        fs::set_permissions("twin", Permissions::from_mode(0o600)).unwrap();
        chown("twin", Some(0), None).unwrap();
        // SAFETY: the path is a C string.
        assert_eq!(unsafe { libc::truncate(c"twin".as_ptr(), 0) }, 0);
        fs::remove_file("twin").unwrap();
        fs::create_dir("made").unwrap();
        let made = File::open("made").unwrap();
        fs::create_dir(format!("/proc/self/fd/{}/inner", made.as_raw_fd())).unwrap();
        File::open("made/../.ssh/missing").unwrap_err();
        Command::new("./missing").spawn().unwrap_err();
        rustix::mount::mount_bind(".ssh", "made/nowhere").unwrap_err();
        pause_at("done");
    };
    let Some(mut stage) = Stage::new(actor) else { return };
    let seen = run_until_done(&mut stage);

    let missing = Outcome::Failed(libc::ENOENT);
    for (op, name, source, outcome) in [
        (Op::Symlink, "door", Some(".ssh".into()), Outcome::Succeeded),
        (Op::Write, "draft", None, Outcome::Succeeded),
        (Op::Link, "twin", Some(stage.path("draft")), Outcome::Succeeded),
        (Op::Rename, ".ssh/authorized_keys", Some(stage.path("draft")), Outcome::Succeeded),
        (Op::Chmod, "twin", None, Outcome::Succeeded),
        (Op::Chown, "twin", None, Outcome::Succeeded),
        (Op::Truncate, "twin", None, Outcome::Succeeded),
        (Op::Unlink, "twin", None, Outcome::Succeeded),
        (Op::List, "made", None, Outcome::Succeeded),
        (Op::Mkdir, "made/inner", None, Outcome::Succeeded),
        (Op::Read, ".ssh/missing", None, missing),
        (Op::Execute, "missing", None, missing),
        (Op::Mount, "made/nowhere", Some(stage.path(".ssh")), missing),
    ] {
        let found = find(&seen, op, &stage.path(name));
        assert_eq!((&found.source, found.outcome), (&source, outcome), "{found:?}");
    }
}

#[test]
fn io_uring_is_seen_or_is_a_gap() {
    let actor = || {
        let mut ring = IoUring::new(4).unwrap();
        let here = Fd(libc::AT_FDCWD);
        for entry in [
            opcode::OpenAt::new(here, c".ssh/key".as_ptr()).build(),
            opcode::RenameAt::new(here, c".ssh/key".as_ptr(), here, c"loot".as_ptr()).build(),
        ] {
            // SAFETY: the paths are static.
            unsafe { ring.submission().push(&entry).unwrap() };
            ring.submit_and_wait(1).unwrap();
            assert!(ring.completion().next().unwrap().result() >= 0);
        }
    };
    let Some(mut stage) = Stage::new(actor) else { return };
    let seen = stage.run();

    let gaps = seen.gaps(GapKind::UnseenRoute);
    if let Some(refusal) = stage.sensor.security_probes_refusal() {
        assert!(std::env::var_os("KERNEL_HAS_FENTRY").is_none(), "{refusal}");
        return assert!(matches!(gaps[..], [gap] if gap.detail.contains("io_uring")), "{gaps:?}");
    }
    assert!(gaps.is_empty());
    find(&seen, Op::Read, &stage.path(".ssh/key"));
    let rename = seen.ops().find(|(_, op)| op.op == Op::Rename).unwrap().1;
    assert_eq!(
        (&rename.path, &rename.source),
        (&stage.path("loot"), &Some(stage.path(".ssh/key")))
    );
}

#[test]
fn a_flood_does_not_hide_a_key_from_a_monitor_that_is_not_reading() {
    let actor = || {
        let long = "x".repeat(3000);
        (0..8000).for_each(|number| drop(File::open(format!("{number}/{long}"))));
        let flood = "for i in 1 2 3 4 5 6 7 8 9; do env true $0 $0 $0 $0 $0; done; cat .ssh/key; :";
        for _ in 0..3 {
            let status = Command::new("sh").args(["-c", flood, &"y".repeat(60_000)]).status();
            assert!(status.unwrap().success());
        }
    };
    let Some(mut stage) = Stage::new(actor) else { return };
    let (sandbox, mut child) = (stage.watch(), stage.spawn());
    child.wait().unwrap();
    let seen = stage.finish(sandbox, child);

    assert!(seen.gaps(GapKind::KernelEvents).iter().any(|gap| gap.detail.contains("shed")));
    let (key, actor) = (stage.path(".ssh/key"), seen.execs().next().unwrap().process);
    let mut readers: Vec<_> = seen.ops().filter(|(_, op)| op.path == key).map(|it| it.0).collect();
    readers.dedup();
    assert_eq!(readers.len(), 3);
    for reader in readers {
        assert_eq!(seen.ancestry(reader).last(), Some(&actor));
        assert!(seen.execs().any(|exec| exec.process == reader));
    }
}

/// Keeps the actor alive until all that it did has been reported.
fn run_until_done(stage: &mut Stage) -> Seen {
    let (sandbox, mut child, done) = (stage.watch(), stage.spawn(), stage.path("done"));
    stage.poll_until(|stage| {
        child.try_wait().unwrap().is_some() || stage.seen.ops().any(|(_, op)| op.path == done)
    });
    stage.finish(sandbox, child)
}

/// The last one, which has the outcome where two probes saw it.
#[track_caller]
fn find<'a>(seen: &'a Seen, op: Op, path: &str) -> &'a FileOp {
    let found = seen.ops().map(|it| it.1).filter(|it| it.op == op && it.path == path).last();
    found.unwrap_or_else(|| panic!("no {op:?} of {path} in {:#?}", seen.ops().collect::<Vec<_>>()))
}

fn open_32_bit(path: &CStr) -> i32 {
    const OPEN: i32 = 5;
    let (access, low) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_32BIT | libc::MAP_PRIVATE);
    let mut result = OPEN;
    // SAFETY: the path is copied to a fresh page that 32 bits can address. rbx is put back, and
    // the registers that the 32-bit entry clears are declared.
    unsafe {
        let page = libc::mmap(std::ptr::null_mut(), 4096, access, low | libc::MAP_ANONYMOUS, -1, 0);
        libc::strcpy(page.cast(), path.as_ptr());
        std::arch::asm!(
            "xchg rbx, r12", "int 0x80", "xchg rbx, r12",
            inout("eax") result, in("r12") page, in("ecx") 0,
            out("r8") _, out("r9") _, out("r10") _, out("r11") _,
        );
    }
    result
}
