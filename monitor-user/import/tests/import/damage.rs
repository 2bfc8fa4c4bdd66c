use serde_json::json;
use whoasked_import::Fault;

use crate::{claude, codex, import, import_all, lines, story};

fn transcript() -> String {
    lines(&[claude::user(1, "看一下", json!({})), claude::call(2, "c", json!({}))])
}

fn rollout() -> String {
    lines(&[codex::header("s"), codex::typed(1, "看一下"), codex::typed(2, "b")])
}

#[test]
fn a_log_as_people_save_it_is_the_same_log() {
    for clean in [transcript(), rollout()] {
        let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in [
            clean.replace('\n', "\r\n").into_bytes(),
            format!("\u{feff}{clean}").into(),
            format!("\n \n{}", clean.replace('\n', "\n\n")).into(),
            clean.trim_end().into(),
            clean.replace("\"type\":", " \"type\": ").into(),
            utf16,
        ] {
            assert_eq!(import(saved).records[1..], import(&clean).records[1..]);
        }
    }
}

#[test]
fn a_bad_row_costs_that_row_only_and_is_reported() {
    for clean in [transcript(), rollout()] {
        for (row, fault) in [
            (r#"{"type":"user","mess"#, Fault::Torn),
            (r#"{"type":"novel","payload":{}}"#, Fault::UnknownType("novel".into())),
            ("7", Fault::Misshapen),
            (&"[".repeat(100_000), Fault::Torn),
        ] {
            let imported = import(clean.replacen('\n', &format!("\n{row}\n"), 1));
            let (gaps, rest): (Vec<_>, Vec<_>) =
                story(&imported).into_iter().partition(|line| line.starts_with("gap"));
            assert_eq!(
                (gaps, rest),
                (vec![format!("gap line 2: {fault}")], story(&import(&clean)))
            );
            assert_eq!(imported.problems[0].fault, fault);
        }
    }
}

#[test]
fn the_row_appended_to_a_torn_one_is_kept() {
    let next = r#"{"timestamp":"2026-01-01T00:00:09Z","type":"event_msg","payload":{"type":"user_message","message":"c"}}"#;
    let imported = import(format!("{}{}{next}", rollout(), &next[..60]));
    assert_eq!(story(&imported).last().unwrap(), "s User[user_message] c");
    assert_eq!(imported.problems[0].line, 4);
}

#[test]
fn bad_bytes_and_half_a_surrogate_pair_hide_no_call() {
    let (before, after) =
        transcript().split_once("ls").map(|(a, b)| (a.to_owned(), b.to_owned())).unwrap();
    let imported = import([before.as_bytes(), b"ls \xff", after.as_bytes()].concat());
    assert_eq!(story(&imported)[2], "s call c Bash {\"command\":\"ls \u{fffd}\"}");
    assert_eq!(imported.problems[0].fault, Fault::Encoding);

    let imported = import(transcript().replace("看", r"\ud83d").replace("ls", r"ls \ud83d"));
    assert!(imported.problems.is_empty() && story(&imported)[1].starts_with("s call c"));
}

#[test]
fn other_json_lines_are_no_log() {
    let others =
        [r#"{"session_id":"s","ts":1,"text":"a"}"#, r#"{"type":"user","name":"ann"}"#, "a"];
    assert!(others.iter().all(|text| import_all(&[("a.jsonl", text.as_bytes())]).is_empty()));
}

#[test]
fn a_damaged_row_leaves_the_rows_before_it_as_they_were() {
    let mut random = fastrand::Rng::with_seed(3);
    for clean in [transcript(), rollout()] {
        let expected = story(&import(&clean));
        for _ in 0..200 {
            let mut damaged = clean.clone().into_bytes();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..damaged.len());
                damaged[at] = *random.choice(b"{}[]\",:\\\n0a\xff").unwrap();
            }
            let imported = import([clean.as_bytes(), &damaged].concat());
            assert_eq!(story(&imported)[..expected.len()], expected);
        }
    }
}
