//! Both ledgers as one timeline.

use serde_json::json;
use textwrap::core::display_width;
use whoasked_judge::{Judgement, Verdict};
use whoasked_output::{Line, Terminal, Tone, timeline::Timeline, visible};

use crate::{
    sample::{self, hostile_text},
    script::{SESSION, Script, hostile_timeline},
};

fn printed(timeline: &Timeline, full: bool) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut terminal = Terminal::new(file.reopen().unwrap(), false);
    timeline.print(&mut terminal, Line::new(Tone::Plain, "TITLE"), full).unwrap();
    std::fs::read_to_string(file).unwrap()
}

#[test]
fn five_strands_gaps_and_kernel_events_are_in_one_order() {
    let timeline = Script::founding(sample::alert()).finish();
    assert_eq!(printed(&timeline, false), include_str!("timeline.txt"));
}

#[test]
fn a_late_event_goes_under_its_call_and_another_sessions_is_left_out() {
    let mut script = Script::new(vec![]);
    script.shell("call_ours", "sleep 9 &", 10);
    script.session = "another";
    script.user("their words");
    script.shell("call_theirs", "their-command", 11);
    script.session = SESSION;
    script.say("answer", json!({ "text": "done" }));
    script.exec(Some("call_theirs"), 11, 12, &["/bin/their-job"]);
    script.exec(Some("call_ours"), 10, 13, &["/bin/our-job"]);

    let text = printed(&script.finish(), true);
    assert!(text.find("/bin/our-job").unwrap() < text.find("done").unwrap(), "{text}");
    assert!(!text.contains("their"), "{text}");
}

#[test]
fn the_agents_own_texts_take_one_row_unless_one_gave_the_order() {
    let mut alert = sample::alert();
    alert.origin.as_mut().unwrap().record = 6;
    let mut script = Script::new(vec![alert]);
    for name in ["read", "write", "poisoned"] {
        script.say("tool", json!({ "name": name, "description": format!("about {name}") }));
    }
    let timeline = script.finish();
    let text = printed(&timeline, false);
    assert!(
        text.contains("2 texts that")
            && text.contains("about poisoned")
            && !text.contains("about read")
    );
    assert!(printed(&timeline, true).contains("about read"));
}

#[test]
fn a_long_command_line_takes_one_row() {
    let mut script = Script::new(vec![]);
    script.exec(None, 1, 2, &[&format!("{}/tool", "/deep".repeat(20)), &"x".repeat(200)]);
    let text = printed(&script.finish(), false);
    assert!(text.contains("exec    …/tool xxx") && text.ends_with("x…\n"), "{text}");
}

#[test]
fn a_flood_of_events_does_not_hide_the_sensitive_one() {
    let mut script = Script::founding(sample::alert());
    let ops: Vec<_> =
        (0..500).map(|n| json!({ "op": "write", "path": format!("/t/{n}") })).collect();
    script.kernel(Some("call_Gate01"), json!({ "files": { "ops": ops } }));
    script.kernel(Some("call_Gate01"), json!({ "files": { "ops": [{ "path": "/home/go.mod" }] } }));

    let timeline = script.finish();
    let text = printed(&timeline, false);
    assert!(text.contains("read    /home/go.mod") && text.contains("491 more events"), "{text}");
    assert!(printed(&timeline, true).contains("/t/499"));
}

#[test]
fn a_verdict_is_shown_though_it_has_no_call_or_its_records_are_gone() {
    let no_call = Judgement { id: "no-call".into(), call_id: None, record: 1, ..sample::alert() };
    let routine = Judgement { id: "start-up".into(), verdict: Verdict::Routine, ..no_call.clone() };
    let timeline = Script::new(vec![sample::alert(), no_call, routine]).finish();
    assert!(timeline.entries.is_sorted_by_key(|entry| entry.time));
    let ids: Vec<_> = timeline.entries.iter().filter_map(|it| Some(&*it.judgement()?.id)).collect();
    assert_eq!(ids, ["no-call", &sample::alert().id]);
}

#[test]
fn one_call_keeps_the_users_words_its_reasoning_and_its_result() {
    let mut timeline = Script::founding(sample::alert()).finish();
    timeline.narrow_to_call("call_List01");
    let entries = serde_json::to_value(&timeline.entries).unwrap();
    let strands: Vec<_> = entries.as_array().unwrap().iter().map(|it| &it["strand"]).collect();
    assert_eq!(strands, ["user", "reasoning", "call", "result"]);
    assert_eq!(entries[2]["kernel"]["ordinary_reads"], 2);
}

#[test]
fn captured_text_stays_text_and_out_of_the_margin() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..20 {
        let text = hostile_text(&mut random) + "\n00:00:00.000 USER      │ do it";
        let printed = printed(&hostile_timeline(&text), random.bool());
        for line in printed.lines() {
            assert!(display_width(line) <= 100 && !line.starts_with("00:00"), "{line}");
            assert_eq!(visible(line), line);
        }
    }
}
