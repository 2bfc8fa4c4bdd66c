//! The chain, `verify`, export and replay.

use std::{fs, path::Path, sync::Arc};

use tempfile::{TempDir, tempdir};
use whoasked_judge::{Judgement, Verdict};
use whoasked_policy::Policy;
use whoasked_record::{Event, Sandbox, Source};
use whoasked_store::*;

use crate::support::*;

/// Nine records, with an alert at number 5. Record N is line N + 1 of the segment.
fn capture() -> (TempDir, Judgement) {
    capture_with("ls")
}

fn capture_with(command: &str) -> (TempDir, Judgement) {
    let dir = tempdir().unwrap();
    let mut agent = Agent::start(&open(dir.path()), "box", "summarize this repo");
    agent.run("call_a", command);
    agent.run("call_b", "ls src");
    let alert = agent.steal("call_c");
    agent.run("call_d", "ls docs");
    agent.push(Event::Tick);
    agent.push(Event::End);
    (dir, alert)
}

fn fault_after(edit: impl FnOnce(&mut Vec<String>)) -> Option<Fault> {
    let (dir, _) = capture();
    let segment = &segments(dir.path(), "box")[0];
    let mut lines = fs::read_to_string(segment).unwrap().lines().map(String::from).collect();
    edit(&mut lines);
    fs::write(segment, lines.join("\n") + "\n").unwrap();
    verify(dir.path()).remove(0).fault
}

fn exported(store: &Path) -> Vec<u8> {
    let mut bytes = Vec::new();
    log(store, "box").export_to(&mut bytes, Path::new("memory")).unwrap();
    bytes
}

#[test]
fn an_alert_carries_the_head_that_the_format_describes() {
    let (dir, alert) = capture();
    let text = fs::read_to_string(&segments(dir.path(), "box")[0]).unwrap();
    let (sealed, _) = text.match_indices(",\"chain\":\"").nth(5).unwrap();
    let digest = blake3::hash(&text.as_bytes()[..sealed]);
    let head = blake3::hash(format!("{} 5 {digest}", "0".repeat(64)).as_bytes()).to_string();

    assert_eq!((alert.record, alert.chain.as_ref()), (5, Some(&head)));
    assert!(text[sealed..].starts_with(&format!(",\"chain\":\"{head}\"}}\n")));
    let found = verify(dir.path()).remove(0);
    assert_eq!((found.records, found.anchored, found.fault), (9, 1, None));
}

#[test]
fn verify_names_the_first_record_altered_dropped_or_reordered() {
    let altered = fault_after(|lines| lines[5] = lines[5].replace("ls src", "ls app"));
    assert_eq!(altered, Some(Fault::Altered { record: 4 }));
    assert_eq!(fault_after(|lines| drop(lines.remove(4))), Some(Fault::Dropped { record: 3 }));
    assert_eq!(fault_after(|lines| lines.swap(4, 8)), Some(Fault::Reordered { record: 3 }));
    let repeated = fault_after(|lines| lines.insert(5, lines[3].clone()));
    assert_eq!(repeated, Some(Fault::Reordered { record: 2 }));
    let policy =
        fault_after(|lines| lines[0] = lines[0].replace("\"policy\":\"", "\"policy\":\"#"));
    assert_eq!(policy, Some(Fault::Altered { record: 0 }));
}

#[test]
fn no_byte_of_a_segment_can_change_unnoticed() {
    let (dir, _) = capture();
    let segment = &segments(dir.path(), "box")[0];
    let original = fs::read(segment).unwrap();
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..400 {
        let mut bytes = original.clone();
        bytes[rng.usize(..original.len() - 1)] ^= 1 << rng.u8(..8);
        fs::write(segment, &bytes).unwrap();
        let found = log(dir.path(), "box").verify(Vec::new());
        assert!(!found.is_ok_and(|it| it.fault.is_none()), "{}", String::from_utf8_lossy(&bytes));
        assert!(Replay::new(&log(dir.path(), "box"), None).count() < 20);
    }
}

#[test]
fn an_alert_kept_elsewhere_shows_a_cut_tail_or_a_rewritten_store() {
    let (dir, alert) = capture();
    let fault = |path: &Path| {
        let anchor = serde_json::from_str(&alert_line(&alert)).unwrap();
        Capture::open(path).unwrap().verify(vec![anchor]).unwrap().remove(0).fault
    };
    let witness = alert.id.clone();
    assert_eq!(fault(dir.path()), None);

    let text = fs::read_to_string(&segments(dir.path(), "box")[0]).unwrap();
    let cut = dir.path().join("cut.jsonl");
    fs::write(&cut, String::from_iter(text.split_inclusive('\n').take(5))).unwrap();
    assert_intact(&cut);
    assert_eq!(fault(&cut), Some(Fault::Cut { record: 4, until: 5, witness: witness.clone() }));

    let (forged, _) = capture_with("pwd");
    assert_intact(forged.path());
    assert_eq!(fault(forged.path()), Some(Fault::Rewritten { record: 0, until: 5, witness }));
}

#[test]
fn a_stores_own_files_show_a_cut_tail_and_a_deleted_log() {
    assert!(matches!(fault_after(|lines| lines.truncate(8)), Some(Fault::Cut { record: 7, .. })));
    let (dir, alert) = capture();
    fs::remove_dir_all(dir.path().join("sandboxes/box")).unwrap();
    let absent = Fault::Absent { witness: alert.id, evicted: None };
    assert_eq!(verify(dir.path())[0].fault, Some(absent));
}

#[test]
fn a_head_vouches_for_the_records_before_an_evicted_segment() {
    let flooded = |command| {
        let dir = tempdir().unwrap();
        let mut agent = Agent::start(&open_small(dir.path()), "box", "summarize this repo");
        agent.run("call_a", command);
        agent.flood(400);
        agent.steal("call_b");
        dir
    };
    let (real, forged) = (flooded("ls"), flooded("id"));
    assert_intact(real.path());
    let [real_first, forged_first] =
        [&real, &forged].map(|it| segments(it.path(), "box").remove(0));
    fs::copy(forged_first, real_first).unwrap();
    assert!(matches!(verify(real.path())[0].fault, Some(Fault::Altered { .. })));
}

#[test]
fn replay_gives_the_live_alerts_under_the_policies_then_in_force() {
    let dir = tempdir().unwrap();
    let listing = |path| Policy::parse(format!("sensitive: [{path}]")).unwrap();
    let mut agent = Agent::start(&open(dir.path()), "box", "summarize this repo");
    assert!(agent.run("call_a", "cat /srv/a").is_empty());
    agent.writer.set_policy(listing("/srv/a").text());
    agent.judge.set_policy(Arc::new(listing("/srv/a")));
    assert_eq!(agent.run("call_b", "cat /srv/a").len(), 1);
    drop(agent);

    let mut agent = Agent::attach(&open(dir.path()), "box", listing("/srv/b"));
    assert!(agent.run("call_c", "cat /srv/a").is_empty());
    assert_eq!(agent.run("call_d", "cat /srv/b").len(), 1);
    drop(agent);

    let log = log(dir.path(), "box");
    assert_eq!(replayed(&log), alert_lines(dir.path()));
    let retried = Replay::new(&log, Some(Arc::default())).flat_map(|it| it.unwrap().1.judgements);
    assert_eq!(retried.filter(|it| it.verdict == Verdict::Injected).count(), 0);
}

#[test]
fn an_export_stands_alone_however_it_was_saved() {
    let (dir, alert) = capture();
    let (text, alerts) =
        (String::from_utf8(exported(dir.path())).unwrap(), alert_lines(dir.path()));
    drop(dir);
    let elsewhere = tempdir().unwrap();
    let file = elsewhere.path().join("ticket.jsonl");
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for saved in [&text, text.trim_end(), &windows, &format!("{text}\n\n")] {
        fs::write(&file, saved).unwrap();
        let capture = Capture::open(&file).unwrap();
        let found = verify(&file).remove(0);
        assert_eq!((found.records, found.anchored, found.fault), (9, 1, None));
        assert_eq!(replayed(&capture.log_of("call_c").unwrap()), alerts);
        assert_eq!(capture.log("box").unwrap().judgement("call_c").unwrap().unwrap(), alert);
        assert_eq!(capture.summaries().unwrap()[0].sessions[0].calls, 4);
        assert_eq!(exported(&file), text.as_bytes());
    }
}

#[test]
fn segments_alone_are_a_capture() {
    let dir = tempdir().unwrap();
    let mut agent = Agent::start(&open_small(dir.path()), "box", "summarize this repo");
    agent.flood(50);
    agent.steal("call_a");
    drop(agent);
    let bucket = tempdir().unwrap();
    for segment in segments(dir.path(), "box") {
        fs::copy(&segment, bucket.path().join(segment.file_name().unwrap())).unwrap();
    }
    let capture = Capture::open(bucket.path()).unwrap();
    assert_intact(bucket.path());
    assert_eq!(replayed(&capture.log_of("call_a").unwrap()), alert_lines(dir.path()));
    assert_eq!(capture.summaries().unwrap(), [log(dir.path(), "box").summary().unwrap()]);
}

#[test]
fn an_agents_log_replaces_its_earlier_import() {
    let dir = tempdir().unwrap();
    let store = open(dir.path());
    let sandbox = Sandbox { id: "box".into(), source: Source::AgentLog, ..Sandbox::default() };
    Agent::start(&store, "box", "summarize this repo").steal("call_a");
    let Opened { mut writer, mut judge, .. } = store.log(&sandbox, Arc::default()).unwrap();
    let record = whoasked_record::Record { time: <_>::default(), event: Event::Sandbox(sandbox) };
    writer.append(&record, &mut judge);
    drop(writer);
    assert_eq!(log(dir.path(), "box").entries().count(), 1);
    assert_intact(dir.path());
}

#[test]
fn a_newer_format_or_another_file_is_refused_by_name() {
    let (dir, _) = capture();
    let file = dir.path().join("file");
    let text = String::from_utf8(exported(dir.path())).unwrap();
    fs::write(&file, text.replace("\"format\":1", "\"format\":2")).unwrap();
    assert!(matches!(Capture::open(&file), Err(Error::NewerFormat { found: 2, .. })));
    assert!(Capture::is_capture(&file) && Capture::is_capture(dir.path()));
    fs::write(&file, "{\"type\":\"user\"}\n").unwrap();
    assert!(matches!(Capture::open(&file), Err(Error::NotACapture { .. })));
    assert!(!Capture::is_capture(&file));
}

#[test]
fn stored_text_cannot_act_on_a_terminal() {
    let dir = tempdir().unwrap();
    let hostile = "\u{1b}[2J\u{9b}\u{7f}\u{202e}\u{2028}\n{\"n\":9,";
    let mut agent = Agent::start(&open(dir.path()), "box", hostile);
    agent.steal(hostile);
    drop(agent);
    for path in tree(dir.path()).iter().filter(|path| path.is_file()) {
        let bytes = fs::read(path).unwrap();
        assert!(bytes.iter().all(|byte| matches!(byte, b' '..=b'~' | b'\n')), "{path:?}");
    }
    let log = Capture::open(dir.path()).unwrap().log_of(hostile).unwrap();
    assert_eq!(log.judgement(hostile).unwrap().unwrap().call_id.unwrap(), hostile);
}
