//! Finding and following, beside a live writer.

use std::{fs, thread};

use tempfile::tempdir;
use whoasked_judge::Verdict;
use whoasked_store::*;

use crate::support::*;

const PROMPT: &str = "what is in ~/.kube/config?";

#[test]
fn an_id_or_its_prefix_leads_to_its_sandbox_with_or_without_the_index() {
    let dir = tempdir().unwrap();
    let store = open(dir.path());
    let alert = Agent::start(&store, "one", PROMPT).steal("call_1");
    Agent::start(&store, "two", PROMPT).run("call_12", "ls");
    drop(store);

    for _ in 0..2 {
        let capture = Capture::open(dir.path()).unwrap();
        let found = |id: &str| {
            let hits = capture.resolve(id).unwrap().into_iter();
            Vec::from_iter(hits.map(|hit| (hit.kind, hit.sandbox, hit.record)))
        };
        assert_eq!(found("call_1"), [(Kind::Call, "one".into(), 3)]);
        assert_eq!(found("call_12"), [(Kind::Call, "two".into(), 3)]);
        assert_eq!(found(&alert.id[..alert.id.len() - 2]), [(Kind::Judgement, "one".into(), 3)]);
        assert_eq!(found("session-t"), [(Kind::Session, "two".into(), 1)]);
        assert_eq!(found("tw"), [(Kind::Sandbox, "two".into(), 0)]);
        assert!(matches!(capture.log_of("call_"), Err(Error::Ambiguous { .. })));
        assert!(matches!(capture.log_of("../lock"), Err(Error::UnknownId { .. })));
        fs::write(dir.path().join("index.jsonl"), "").unwrap();
    }
    drop(open(dir.path()));
    assert!(fs::read_to_string(dir.path().join("index.jsonl")).unwrap().contains("call_12"));
}

#[test]
fn a_call_with_no_alert_is_found_without_reading_earlier_segments() {
    let dir = tempdir().unwrap();
    let mut agent = Agent::start(&open_small(dir.path()), "box", PROMPT);
    agent.flood(100);
    agent.run("call_quiet", "cat ~/.kube/config");
    drop(agent);
    fs::write(&segments(dir.path(), "box")[1], "unreadable\n").unwrap();

    let hit = Capture::open(dir.path()).unwrap().resolve("call_q").unwrap().remove(0);
    let log = log(dir.path(), &hit.sandbox);
    let entry = log.entries_from(hit.record).next().unwrap().unwrap();
    assert!(format!("{entry:?}").contains("call_quiet"));
    assert_eq!(log.judgement(&hit.id).unwrap().unwrap().verdict, Verdict::Authorized);
}

#[test]
fn a_summary_lists_sessions_with_their_verdicts() {
    let dir = tempdir().unwrap();
    let mut agent = Agent::start(&open(dir.path()), "box", PROMPT);
    agent.run("call_a", "cat ~/.kube/config");
    agent.steal("call_b");
    agent.writer.flush();

    let session = log(dir.path(), "box").summary().unwrap().sessions.remove(0);
    assert_eq!((session.id.as_str(), session.calls), ("session-box", 2));
    assert_eq!((session.prompt.as_deref(), session.user_records), (Some(PROMPT), vec![2]));
    assert_eq!(session.judged.verdicts, [(Verdict::Authorized, 1), (Verdict::Injected, 1)].into());
    assert!(session.judged.paths.contains("/home/dev/.aws/credentials"));
}

#[test]
fn alerts_can_be_rotated_with_mv_or_truncated_while_they_are_followed() {
    let dir = tempdir().unwrap();
    let mut agent = Agent::start(&open(dir.path()), "box", PROMPT);
    let capture = Capture::open(dir.path()).unwrap();
    let mut followed = capture.alerts().unwrap();
    let mut news = || Vec::from_iter(followed.by_ref().map(Result::unwrap));
    assert_eq!(news(), []);

    let first = agent.steal("call_a");
    fs::rename(dir.path().join("alerts.jsonl"), dir.path().join("alerts.jsonl.1")).unwrap();
    let both = [first, agent.steal("call_b")];
    assert_eq!(alert_lines(dir.path()), alert_line(&both[1]) + "\n");
    assert_eq!(news(), both);
    assert_eq!(Vec::from_iter(capture.alerts().unwrap().map(Result::unwrap)), both);

    fs::write(dir.path().join("alerts.jsonl"), "").unwrap();
    assert_eq!(news(), []);
    let third = agent.steal("call_c");
    assert_eq!(news(), [third]);
}

#[test]
fn a_reader_beside_a_live_writer_sees_whole_records_and_each_alerts_evidence() {
    let dir = tempdir().unwrap();
    let limits = Limits { quota: 2 << 20, ..Limits::default() };
    let mut agent = Agent::start(&Store::open(dir.path(), options(limits)).unwrap(), "box", PROMPT);
    let writer = thread::spawn(move || {
        for call in 0..40 {
            agent.flood(20);
            agent.steal(&format!("call_{call}"));
        }
    });
    while !writer.is_finished() {
        assert_intact(dir.path());
    }
    writer.join().unwrap();
    assert_eq!(verify(dir.path())[0].anchored, 40);
}
