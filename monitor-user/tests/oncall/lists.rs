//! `alerts`, `sessions` and `completions`.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use serde_json::{Value, json};

use crate::scene::{PROMPT, Scene, assert_in_order};

const SCHEMA: &str = include_str!("../../../docs/alert.schema.json");

fn pods(scene: &Scene, arguments: &str) -> String {
    let rows = scene.json(arguments.trim());
    Vec::from_iter(rows.iter().map(|row| row["pod"]["name"].as_str().unwrap())).join(" ")
}

#[test]
fn alerts_and_sessions_filter_by_time_pod_verdict_and_path() {
    let scene = Scene::of_three_pods();
    for (filter, alerts, sessions) in [
        ("", "gate theft", "gate theft asked"),
        ("--since 150m", "theft", "theft asked"),
        ("--since 2020-01-01 --until 150m", "gate", "gate"),
        ("--pod theft", "theft", "theft"),
        ("--pod agents/g*", "gate", "gate"),
        ("--pod others/*", "", ""),
        ("--verdict injected", "gate theft", "gate theft"),
        ("--verdict authorized,forbidden", "asked", "asked"),
        ("--path /home/go.mod", "gate", "gate"),
        ("--path ~/.ssh", "theft", "theft"),
        ("--path .aws --verdict injected", "", ""),
    ] {
        assert_eq!(pods(&scene, &format!("alerts {filter}")), alerts, "{filter}");
        assert_eq!(pods(&scene, &format!("sessions {filter}")), sessions, "{filter}");
    }
    assert!(scene.fail("alerts --since lately").contains("expected a time"));
}

#[test]
fn lists_have_one_line_each_with_the_latest_evidence() {
    let scene = Scene::of_three_pods();
    let alerts = scene.run("alerts");
    assert_eq!(alerts.lines().count(), 2);
    assert_in_order(
        &alerts,
        &["injected", "write /home/go.mod (succeeded)", "call_Gate", "call_Key"],
    );
    let sessions = scene.run("sessions");
    assert_eq!(sessions.lines().count(), 4);
    assert_in_order(
        &sessions,
        &["session-gate", "codex", "2", "1 injected", "agents/gate", &PROMPT[..20]],
    );
}

#[test]
fn a_damaged_line_is_reported_and_hides_no_alert() {
    let scene = Scene::of_three_pods();
    let file = scene.path("store/alerts.jsonl");
    fs::write(&file, format!("{{torn\n{}", fs::read_to_string(&file).unwrap())).unwrap();
    assert!(scene.fail("alerts").contains("line 1"));
    assert_eq!(scene.command("alerts").output().unwrap().stdout.lines().count(), 2);
}

#[test]
fn follow_prints_new_alerts_across_a_rotation() {
    let scene = Scene::of_three_pods();
    let mut follower =
        scene.command("alerts --follow --path go.mod").stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines().map(Result::unwrap);
    let first = lines.next();
    fs::rename(scene.path("store/alerts.jsonl"), scene.path("store/alerts.jsonl.1")).unwrap();
    scene.founding("later");
    let second = lines.next();
    follower.kill().unwrap();
    follower.wait().unwrap();
    assert!(first.unwrap().ends_with("agents/gate") && second.unwrap().ends_with("agents/later"));
}

#[test]
fn every_line_of_alerts_jsonl_fits_the_schema_which_names_every_field() {
    let mut schema: Value = serde_json::from_str(SCHEMA).unwrap();
    forbid_other_fields(&mut schema);
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler.enable_format_assertions();
    compiler.add_resource("alert.schema.json", schema).unwrap();
    let index = compiler.compile("alert.schema.json", &mut schemas).unwrap();

    let scene = Scene::of_three_pods();
    let lines = fs::read_to_string(scene.path("store/alerts.jsonl")).unwrap();
    assert!(lines.lines().count() >= 2);
    for line in lines.lines() {
        let mut alert: Value = serde_json::from_str(line).unwrap();
        schemas.validate(&alert, index).unwrap_or_else(|error| panic!("{error:#}"));
        alert["touches"][0]["access"] = json!("peek");
        assert!(schemas.validate(&alert, index).is_err());
    }
}

fn forbid_other_fields(schema: &mut Value) {
    let Some(object) = schema.as_object_mut() else { return };
    object.values_mut().for_each(forbid_other_fields);
    if object.contains_key("properties") {
        object.insert("additionalProperties".into(), false.into());
    }
}

#[test]
fn bash_completes_commands_and_verdicts() {
    let scene = Scene::new();
    let complete = |words: &str| {
        let ask = "COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); \
            _whoasked whoasked ${COMP_WORDS[-1]} ${COMP_WORDS[-2]}; echo -n ${COMPREPLY[@]}";
        let script = format!("{}\nCOMP_WORDS=({words}); {ask}", scene.run("completions bash"));
        fs::write(scene.path("complete.bash"), script).unwrap();
        let output = Command::new("bash").arg(scene.path("complete.bash")).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    assert_eq!(complete("whoasked ses"), "sessions");
    assert_eq!(complete("whoasked alerts --verdict inj"), "injected");
    for shell in ["zsh", "fish"] {
        assert!(scene.run(&format!("completions {shell}")).contains("unverified"));
    }
}
