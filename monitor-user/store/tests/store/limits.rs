//! Size, quota and age.

use std::{
    fs::File,
    path::Path,
    time::{Duration, SystemTime},
};

use tempfile::tempdir;
use whoasked_record::{Event, Gap, GapKind};
use whoasked_store::*;

use crate::support::*;

const PROMPT: &str = "summarize this repo";

fn bytes_in(folder: &Path) -> u64 {
    let files = tree(folder).into_iter().filter(|path| path.is_file());
    files.map(|file| file.metadata().unwrap().len()).sum()
}

fn make_old(paths: impl IntoIterator<Item = std::path::PathBuf>, days: u64) {
    let then = SystemTime::now() - Duration::from_secs(days * 86_400);
    paths.into_iter().for_each(|path| File::open(path).unwrap().set_modified(then).unwrap());
}

#[test]
fn a_flood_loses_its_own_records_and_keeps_its_alerts_and_grants() {
    let dir = tempdir().unwrap();
    let mut agent = Agent::start(&open_small(dir.path()), "box", "what is in ~/.kube/config?");
    agent.flood(100);
    agent.steal("call_a");
    agent.flood(1500);
    assert!(agent.run("call_b", "cat ~/.kube/config").is_empty());
    agent.steal("call_c");
    drop(agent);

    assert!(bytes_in(&dir.path().join("sandboxes")) <= 256 << 10);
    assert!(segments(dir.path(), "box").len() < 20, "marks are joined into few files");
    assert!(warnings().contains("\"box\" is over its quota"));
    let found = verify(dir.path()).remove(0);
    assert_eq!((found.anchored, &found.fault), (2, &None));
    assert!(found.missing.len() > 50 && found.missing.iter().all(|it| it.cause == Cause::Quota));
    assert!(found.to_string().contains("are missing: the sandbox was over its quota"));
    assert_eq!(replayed(&log(dir.path(), "box")), alert_lines(dir.path()));
}

#[test]
fn after_a_restart_a_flood_still_goes_before_conversation() {
    let dir = tempdir().unwrap();
    let mut agent = Agent::start(&open_small(dir.path()), "box", PROMPT);
    agent.flood(40);
    agent.run("call_a", "ls");
    agent.flood(100);
    drop(agent);
    Agent::attach(&open_small(dir.path()), "box", <_>::default()).flood(400);
    let missing = verify(dir.path()).remove(0).missing;
    assert!(!missing.is_empty() && missing.iter().all(|mark| !mark.conversation));
    assert!(missing[0].first < 20, "the flood from before the restart is evicted too");
}

#[test]
fn evicted_conversation_is_a_gap_for_the_reader() {
    let dir = tempdir().unwrap();
    let mut agent = Agent::start(&open_small(dir.path()), "box", PROMPT);
    for call in 0..100 {
        agent.run(&format!("call_{call}"), &format!("echo {}", "x".repeat(4000)));
    }
    drop(agent);
    let gap = log(dir.path(), "box").entries().map(Result::unwrap).find(|it| it.chain.is_none());
    assert!(matches!(gap.unwrap().record.event, Event::Gap(Gap { kind: GapKind::Store, .. })));
}

#[test]
fn a_storm_of_alerts_does_not_bury_the_first() {
    let dir = tempdir().unwrap();
    let mut agent = Agent::start(&open_small(dir.path()), "box", PROMPT);
    agent.flood(40);
    let first = agent.steal("call_first");
    let lost = Vec::from_iter((0..400).map(|call| agent.steal(&format!("call_{call}")))).remove(50);
    drop(agent);

    assert!(bytes_in(&dir.path().join("sandboxes")) <= 256 << 10);
    assert_eq!(log(dir.path(), "box").judgement("call_first").unwrap(), Some(first));
    assert!(verify(dir.path())[0].unchecked.contains(&lost.id));
    let witness = lost.id.clone();
    let found = Capture::open(dir.path()).unwrap().verify(vec![lost.into()]).unwrap();
    assert_eq!(found[0].fault, Some(Fault::Unchecked { witness }));
}

#[test]
fn a_flood_in_a_full_store_evicts_nobody_else() {
    let dir = tempdir().unwrap();
    let store = open_small(dir.path());
    (0..20).for_each(|n| Agent::start(&store, &format!("quiet-{n}"), PROMPT).flood(60));
    let mut flooder = Agent::start(&store, "flooder", PROMPT);
    let others = || {
        Vec::from_iter(
            tree(dir.path()).into_iter().filter(|it| it.to_str().unwrap().contains("quiet")),
        )
    };
    let before = others();

    flooder.flood(3000);
    drop(flooder);
    assert_eq!(others(), before);
    assert!(store.size() <= 1 << 20 && bytes_in(&dir.path().join("sandboxes")) <= store.size());
    assert_intact(dir.path());
}

#[test]
fn logs_without_alerts_go_first_and_leave_a_mark() {
    let dir = tempdir().unwrap();
    Agent::start(&open_small(dir.path()), "alerted", PROMPT).steal("call_theft");
    Agent::start(&open_small(dir.path()), "old", PROMPT).run("call_old", "ls");
    make_old(segments(dir.path(), "alerted"), 2);
    make_old(segments(dir.path(), "old"), 1);
    for n in 0..12 {
        Agent::start(&open_small(dir.path()), &format!("new-{n}"), PROMPT).flood(100);
    }

    let capture = Capture::open(dir.path()).unwrap();
    assert!(bytes_in(&dir.path().join("sandboxes")) <= 1 << 20);
    assert_eq!(replayed(&capture.log_of("call_theft").unwrap()), alert_lines(dir.path()));
    let Err(Error::Evicted(mark)) = capture.log_of("session-old") else { panic!("it is kept") };
    assert_eq!((mark.sandbox.as_str(), mark.cause, mark.records), ("old", Cause::Size, 4));
    assert_intact(dir.path());
}

#[test]
fn records_past_the_age_limit_go() {
    let dir = tempdir().unwrap();
    let store = open_small(dir.path());
    Agent::start(&store, "ended", PROMPT).steal("call_a");
    Agent::start(&store, "long", PROMPT).flood(40);
    drop(store);
    make_old(segments(dir.path(), "ended"), 31);
    make_old(segments(dir.path(), "long").drain(..1), 31);
    make_old([dir.path().join("alerts.jsonl")], 31);

    let mut agent = Agent::attach(&open_small(dir.path()), "long", <_>::default());
    let capture = Capture::open(dir.path()).unwrap();
    assert_eq!(capture.sandboxes().unwrap(), ["long"]);
    assert_eq!(capture.evictions().unwrap()[0].cause, Cause::Age);
    assert_eq!(capture.alerts().unwrap().count(), 0);
    agent.steal("call_b");
    let found = verify(dir.path()).remove(0);
    assert_eq!((found.missing[0].first, found.missing[0].cause), (0, Cause::Age));
    assert_eq!((found.anchored, found.fault), (1, None));
    assert_eq!(replayed(&log(dir.path(), "long")), alert_lines(dir.path()));
}

#[test]
fn the_index_and_the_alerts_file_stay_bounded() {
    let dir = tempdir().unwrap();
    let prompt = "x ".repeat(200);
    for sandbox in 0..10 {
        let mut agent = Agent::start(&open_small(dir.path()), &format!("box-{sandbox}"), &prompt);
        (0..220).for_each(|call| drop(agent.steal(&format!("call_{sandbox}_{call:0>150}"))));
    }
    drop(open_small(dir.path()));
    let length = |name| dir.path().join(name).metadata().unwrap().len();
    assert!(length("index.jsonl") < 300 << 10, "{}", length("index.jsonl"));
    assert!(length("alerts.jsonl") + length("alerts.jsonl.old") < 2100 << 10);
    let last = Capture::open(dir.path()).unwrap().resolve(&format!("call_9_{:0>150}", 219));
    assert_eq!(last.unwrap()[0].sandbox, "box-9");
}
