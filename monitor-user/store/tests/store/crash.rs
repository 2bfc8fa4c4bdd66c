//! Restarts, `kill -9`, a full disk and a second writer.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use tempfile::tempdir;
use whoasked_judge::Verdict;
use whoasked_record::{Event, Gap, GapKind, Sandbox};
use whoasked_store::*;

use crate::support::*;

const GRANT: &str = "what is in ~/.kube/config?";
const GRANTED: &str = "cat ~/.kube/config";

#[test]
fn a_second_writer_is_refused() {
    let dir = tempdir().unwrap();
    let first = open(dir.path());
    fs::remove_file(dir.path().join("lock")).unwrap();
    assert!(matches!(Store::open(dir.path(), <_>::default()), Err(Error::Locked { .. })));

    let agent = Agent::start(&first, "box", GRANT);
    let log = |id: &str| first.log(&Sandbox { id: id.into(), ..<_>::default() }, <_>::default());
    assert!(matches!(log("box"), Err(Error::SandboxOpen { .. })));
    assert!(matches!(log("../box"), Err(Error::BadSandboxId { .. })));
    drop((agent, first));

    let _next = open(dir.path());
    let refusal = Store::open(dir.path(), <_>::default()).err().unwrap().to_string();
    assert!(refusal.contains(&format!("(pid {})", std::process::id())), "{refusal}");
}

#[test]
fn a_log_cut_at_any_byte_opens_verifies_and_goes_on() {
    let dir = tempdir().unwrap();
    drop(Agent::start(&open(dir.path()), "box", GRANT));
    let segment = segments(dir.path(), "box").remove(0);
    let whole = fs::read(&segment).unwrap();
    let line_ends = whole.iter().enumerate().filter(|(_, byte)| **byte == b'\n').map(|(at, _)| at);
    for cut in line_ends.flat_map(|end| [end, end + 1]).chain((0..whole.len()).step_by(37)) {
        tree(segment.parent().unwrap()).iter().for_each(|file| fs::remove_file(file).unwrap());
        fs::write(&segment, &whole[..cut]).unwrap();
        assert_intact(dir.path());

        drop(Agent::attach(&open(dir.path()), "box", <_>::default()));
        let kept = whole[..cut].iter().filter(|byte| **byte == b'\n').count().saturating_sub(1);
        let found = verify(dir.path()).remove(0);
        assert_eq!((found.records, found.torn, found.fault), (kept as u64 + 1, false, None));
    }
}

#[test]
fn a_writer_killed_at_random_moments_loses_no_grant_and_no_alert() {
    if let Some(store) = child_folder() {
        // Room for each round's alert, while the flood is evicted.
        let store = Store::open(store, options(Limits { quota: 1 << 20, ..<_>::default() }));
        let mut agent = Agent::attach(&store.unwrap(), "box", <_>::default());
        println!("\nready");
        for call in 0.. {
            agent.flood(50);
            if call == 1 {
                agent.steal(&format!("call_{}_{call}", std::process::id()));
            }
        }
    }
    let mut rng = fastrand::Rng::with_seed(9);
    (0..3).for_each(|_| kill_four_writers(&mut rng));
}

/// Each round fills up to two of the quota's sixteen segments with what must not be evicted.
fn kill_four_writers(rng: &mut fastrand::Rng) {
    let dir = tempdir().unwrap();
    drop(Agent::start(&open(dir.path()), "box", GRANT));
    for round in 0..4 {
        let mut writer = child(&[], dir.path()).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(writer.stdout.take().unwrap()).lines();
        let is_ready = lines.any(|line| line.unwrap() == "ready");
        thread::sleep(Duration::from_micros(rng.u64(..60_000)));
        writer.kill().unwrap();
        writer.wait().unwrap();
        assert!(is_ready);
        assert_intact(dir.path());

        let mut agent = Agent::attach(&open(dir.path()), "box", <_>::default());
        assert!(agent.run(&format!("call_{round}"), GRANTED).is_empty());
        let sent = alert_lines(dir.path());
        let owed = replayed(&log(dir.path(), "box"));
        assert!(owed.lines().all(|alert| sent.contains(alert)), "{owed}\n{sent}");
    }
    let last = log(dir.path(), "box").judgement("call_3").unwrap();
    assert_eq!(last.unwrap().verdict, Verdict::Authorized);
}

#[test]
fn an_alert_that_a_killed_writer_owed_is_sent_once() {
    let dir = tempdir().unwrap();
    let alert = Agent::start(&open(dir.path()), "box", GRANT).steal("call_a");
    let line = alert_lines(dir.path());
    fs::write(dir.path().join("alerts.jsonl"), &line[..40]).unwrap();
    fs::remove_file(dir.path().join("sandboxes/box/alerts-000000000000.jsonl")).unwrap();

    assert_eq!(Agent::attach(&open(dir.path()), "box", <_>::default()).unsent, [alert]);
    assert_eq!(Agent::attach(&open(dir.path()), "box", <_>::default()).unsent, []);
    assert_eq!(alert_lines(dir.path()), line);
}

#[test]
fn damage_stops_no_restart_and_is_not_repaired_away() {
    let dir = tempdir().unwrap();
    Agent::start(&open(dir.path()), "box", GRANT).flood(4);
    let segment = &segments(dir.path(), "box")[0];
    fs::write(segment, fs::read_to_string(segment).unwrap().replace("{\"n\":3,", "\0\0")).unwrap();

    let mut agent = Agent::attach(&open(dir.path()), "box", <_>::default());
    assert!(warnings().contains("line 5"));
    assert!(agent.run("call_a", GRANTED).is_empty());
    assert_eq!(verify(dir.path())[0].fault, Some(Fault::Altered { record: 3 }));
}

#[test]
fn on_a_full_disk_capture_stops_loudly_and_alerts_get_out() {
    if let Some(disk) = child_folder() {
        let mount =
            Command::new("mount").args(["-t", "tmpfs", "-o", "size=4m", "x"]).arg(&disk).status();
        assert!(mount.unwrap().success());
        return fill_and_free(&disk);
    }
    let unshare = ["unshare", "--map-root-user", "--mount"];
    let probe = Command::new("env").args(unshare).arg("true").status();
    if can_run(probe.is_ok_and(|status| status.success()), "a mount namespace") {
        let disk = tempdir().unwrap();
        let output = child(&unshare, disk.path()).output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(output.status.success() && text.contains("1 passed"), "{text}");
    }
}

fn fill_and_free(disk: &Path) {
    let path = disk.join("store");
    let store = open(&path);
    let mut agent = Agent::start(&store, "box", GRANT);
    agent.steal("call_before");
    let mut filler = fs::File::create(disk.join("filler")).unwrap();
    while filler.write_all(&[0; 4096]).is_ok() {}
    drop(filler);

    agent.flood(100);
    let warned = warnings();
    assert!(warned.contains("CAPTURE STOPPED") && warned.contains("No space left"), "{warned}");
    assert!(agent.run("call_granted", GRANTED).is_empty());
    let mut late = Agent::start(&store, "late", GRANT);
    for call in 0..10 {
        for alert in [agent.steal(&format!("call_{call}")), late.steal(&format!("late_{call}"))] {
            assert_eq!((alert.verdict, &alert.chain), (Verdict::Injected, &None));
            assert!(alert_lines(&path).contains(&alert_line(&alert)));
        }
    }
    assert_intact(&path);

    fs::remove_file(disk.join("filler")).unwrap();
    for (agent, sandbox) in [(&mut agent, "box"), (&mut late, "late")] {
        agent.writer.flush();
        assert!(agent.writer.outage().is_none() && warnings().contains("capture resumed"));
        let last = log(&path, sandbox).entries().last().unwrap().unwrap();
        assert!(matches!(last.record.event, Event::Gap(Gap { kind: GapKind::Store, .. })));
        let alert = agent.steal("call_after");
        assert_eq!((alert.record, alert.chain.is_some()), (last.number + 1, true));
        let log = Capture::open(&path).unwrap().log_of(&format!("session-{sandbox}")).unwrap();
        let found = log.verify(vec![alert.into()]).unwrap();
        assert_eq!((found.missing[0].cause, found.fault), (Cause::Unwritten, None));
    }
}
