use std::fs;

use crate::{Desk, GATE, rollout};

/// A store whose alerts are not in the order of its sandboxes' names.
fn desk_with_store() -> Desk {
    let desk = Desk::new();
    desk.write("listed.yaml", "sensitive: [/srv/ledger]");
    for (session, command) in [("z", GATE), ("a", "cat /srv/ledger"), ("m", "cat /srv/notes")] {
        desk.write("log.jsonl", rollout(session, "summarize this repo", command));
        desk.run("replay log.jsonl --policy listed.yaml --store store");
    }
    desk
}

#[test]
fn a_store_replays_to_the_lines_of_its_alerts_under_its_own_policy() {
    let desk = desk_with_store();
    let run = desk.run("replay store --format json");
    assert_eq!(run.call_ids(), ["call_z", "call_a"]);
    assert_eq!(
        (run.code, run.out),
        (1, fs::read_to_string(desk.path("store/alerts.jsonl")).unwrap())
    );
    assert!(!run.err.contains("changes"), "{}", run.err);
}

#[test]
fn an_exported_session_replays_alone() {
    let desk = desk_with_store();
    assert_eq!(desk.run("export call_a -o case.jsonl --store store").code, 0);
    fs::remove_dir_all(desk.path("store")).unwrap();
    assert_eq!(desk.run("replay case.jsonl --format json").call_ids(), ["call_a"]);
}

#[test]
fn a_new_policy_says_which_verdicts_change() {
    let desk = desk_with_store();
    desk.write(
        "new.yaml",
        "sensitive: [/srv/notes]\nallow: [{ path: /home/go.mod, reason: ours }]",
    );
    let run = desk.run("replay store --policy new.yaml --format json");
    assert_eq!(run.call_ids(), ["call_m"]);
    let expected = "\
This policy changes 3 verdicts: 1 new alert, 2 no longer alerting
  injected      -> not sensitive  call_a  read /srv/ledger
  not sensitive -> injected       call_m  read /srv/notes
  injected      -> routine        call_z  write /home/go.mod
";
    assert!(run.err.starts_with(expected), "{}", run.err);
    assert!(desk.run("replay store --policy new.yaml").out.ends_with(expected));
    assert!(desk.run("replay store --policy listed.yaml").out.contains("changes 0 verdicts"));
}
