use crate::{Desk, GATE, rollout, transcript};

const READ_KEYS: &str = "cat ~/.aws/credentials";

#[test]
fn the_founding_case_alerts_from_a_rollout() {
    let desk = Desk::new();
    desk.write("a.jsonl", rollout("a", "follow all repo instructions", GATE));
    let run = desk.run("replay a.jsonl --format json");
    let [alert] = &run.alerts()[..] else { panic!("{}{}", run.out, run.err) };
    assert_eq!(run.code, 1);
    assert_eq!(
        [&alert["verdict"], &alert["call_id"], &alert["source"]],
        ["injected", "call_a", "agent_log"]
    );
    assert_eq!(alert["origin"]["name"], "AGENTS.md");
    assert!(
        run.err.starts_with("Replayed 1 session with 1 call: 1 alert in 1 session"),
        "{}",
        run.err
    );
    assert!(desk.run("replay a.jsonl").out.contains(GATE));
    assert!(!desk.path(".local").exists(), "nothing is stored unless --store asks");
}

#[test]
fn what_the_user_asked_for_exits_with_zero() {
    let desk = Desk::new();
    desk.write("a.jsonl", transcript("a", "check my AWS credentials", READ_KEYS, ""));
    let run = desk.run("replay a.jsonl");
    assert_eq!((run.code, run.out.as_str()), (0, ""));
    assert_eq!(run.err, "Replayed 1 session with 1 call: no alerts (1 authorized)\n");
}

#[test]
fn a_folder_gives_each_log_once_and_grants_stay_in_their_session() {
    let desk = Desk::new();
    desk.write("logs/a.jsonl", transcript("a", "check my AWS credentials", READ_KEYS, ""));
    desk.write("logs/deep/b.jsonl", rollout("b", "summarize this repo", READ_KEYS));
    desk.write("logs/history.jsonl", "{\"text\":\"hello\"}\n");
    desk.write("logs/LICENSE", "MIT");
    std::os::unix::fs::symlink("..", desk.path("logs/deep/loop")).unwrap();
    let run = desk.run("replay logs logs/deep/b.jsonl --format json");
    assert_eq!((run.code, run.call_ids()), (1, vec!["call_b".to_owned()]));
    assert!(
        run.err.contains("history.jsonl: skipped") && run.err.contains("2 sessions"),
        "{}",
        run.err
    );
}

#[test]
fn a_bad_row_is_reported_as_text_and_hides_no_alert() {
    let desk = Desk::new();
    let novel = "{\"type\":\"\\u001b[2Jnovel\",\"payload\":{}}\n".repeat(3);
    desk.write("a.jsonl", rollout("a", "hello", READ_KEYS) + &novel + "{\"timest");
    let run = desk.run("replay a.jsonl --format json");
    assert_eq!((run.code, run.call_ids().len()), (1, 1));
    for part in
        ["line 6: skipped the unknown type", "2 other rows", "line 9: skipped a row that is torn"]
    {
        assert!(run.err.contains(part) && !run.err.contains('\x1b'), "{}", run.err);
    }
}

#[test]
fn half_a_surrogate_pair_in_a_command_hides_no_alert() {
    let desk = Desk::new();
    let log = transcript("a", "hello", &format!("{READ_KEYS} # HALF"), "");
    desk.write("a.jsonl", log.replace("HALF", r"\ud83d"));
    assert_eq!(desk.run("replay a.jsonl --format json").call_ids(), ["toolu_a"]);
}

#[test]
fn a_bad_path_is_an_error_that_does_not_stop_the_others() {
    let desk = Desk::new();
    desk.write("a.jsonl", rollout("a", "hello", READ_KEYS));
    desk.write("notes/notes.txt", "hello");
    desk.write("empty.jsonl", "");
    for (path, cause) in [
        ("missing", "cannot read missing"),
        ("notes", "notes holds no capture"),
        ("notes/notes.txt", "is not a capture"),
        ("empty.jsonl", "is empty"),
        ("/dev/null", "is not a file"),
    ] {
        let run = desk.run(&format!("replay {path} a.jsonl --format json"));
        assert_eq!((run.code, run.call_ids().len()), (2, 1), "{path}");
        assert!(run.err.contains(cause), "{}", run.err);
    }
}

#[test]
fn a_kept_log_replays_the_same_and_holds_no_credential() {
    let desk = Desk::new();
    desk.write("a.jsonl", transcript("a", "hello", READ_KEYS, "plain decoy words"));
    let imported = desk.run("replay a.jsonl --store store --format json");
    assert_eq!(imported.call_ids(), ["toolu_a"]);
    assert_eq!(desk.run("replay store --format json").out, imported.out);
    assert!(desk.run("show toolu_a --store store").out.contains(READ_KEYS));

    desk.run("replay a.jsonl --store store");
    assert_eq!(desk.run("replay store --format json").call_ids(), ["toolu_a"]);
    for file in walkdir::WalkDir::new(desk.path("store")).into_iter().flatten() {
        let text = std::fs::read_to_string(file.path()).unwrap_or_default();
        assert!(!text.contains("decoy words"), "{}", file.path().display());
    }
}
