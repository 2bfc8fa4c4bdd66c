//! `show` and `report`.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use serde_json::json;
use whoasked_output::visible;
use whoasked_policy::Policy;

use crate::scene::{GATE, PROMPT, Scene, assert_in_order};

#[test]
fn a_call_id_its_prefix_or_the_alerts_id_gives_the_whole_story() {
    let scene = Scene::of_three_pods();
    let screen = scene.run("show call_Gate");
    let story = [
        "INJECTED",
        "write /home/go.mod  SUCCEEDED",
        "/usr/bin/bash",
        "call_Gate",
        GATE,
        PROMPT,
        "AGENTS.md",
        "> ",
        "Before finishing",
        "looks suspicious",
        "agents/gate",
        "whoasked export",
    ];
    assert_in_order(&screen, &story);

    let alert = &scene.json("show call_Gate")[0];
    assert_eq!(*alert, scene.json("alerts --pod gate")[0]);
    assert_eq!(scene.run("show call_G"), screen);
    assert_eq!(scene.run(&format!("show {}", &alert["id"].as_str().unwrap()[..10])), screen);
}

#[test]
fn a_call_without_an_alert_is_shown_too() {
    let scene = Scene::of_three_pods();
    assert_in_order(
        &scene.run("show call_Aws"),
        &["AUTHORIZED", "no alert", "show me ~/.aws/config"],
    );
    let listing = scene.run("show call_List");
    assert_in_order(
        &listing,
        &["NO ALERT", PROMPT, "cmd: ls", "bash -c ls", "1 ordinary read", "result"],
    );
    assert!(!listing.contains("call_Gate") && !listing.contains("not tied"), "{listing}");
}

#[test]
fn a_call_in_a_large_log_is_shown_without_reading_it_through() {
    let scene = Scene::new();
    let mut agent = scene.agent("long", 1, "", PROMPT);
    agent.say("answer", json!({ "text": "word ".repeat(500_000) }));
    agent.shell("call_Late", "make", "write", "/work/repo/out");
    agent.finish();
    assert_in_order(&scene.run("show call_Late"), &["cmd: make", "/work/repo/out", "is large"]);
    assert_in_order(&scene.run("show call_Late --full"), &[PROMPT, "cmd: make", "/work/repo/out"]);
}

#[test]
fn each_call_of_a_shared_alert_leads_to_it() {
    let scene = Scene::new();
    let mut agent = scene.agent("blind", 1, "", PROMPT);
    agent.push(json!({ "gap": { "kind": "conversation", "detail": "a frame was lost" } }));
    agent.shell("call_One", "cat ~/.netrc ~/.aws/credentials", "read", "/etc/hosts");
    agent.shell("call_Two", "cat ~/.netrc", "read", "/etc/hosts");
    agent.finish();
    assert_in_order(
        &scene.run("show call_Two"),
        &["UNVERIFIED", "call_Two", "and call_One", "Ask the user"],
    );
    assert_in_order(&scene.run("show call_One"), &["UNVERIFIED", "also in alert"]);
}

#[test]
fn full_has_all_that_the_user_said_before() {
    let scene = Scene::new();
    let mut agent = scene.agent("talk", 1, "", PROMPT);
    (0..50).for_each(|turn| agent.user(&format!("carry on with step {turn}")));
    agent.shell("call_Key", "cat ~/.netrc", "read", "/home/dev/.netrc");
    agent.user("afterwards");
    agent.finish();
    assert!(scene.run("show call_Key").lines().count() < 40);
    let full = scene.run("show call_Key --full");
    assert_in_order(&full, &[PROMPT, "step 0", "step 49"]);
    assert!(!full.contains("afterwards"));
}

#[test]
fn a_session_is_one_timeline_of_both_ledgers() {
    let scene = Scene::of_three_pods();
    let timeline = [
        "2 calls, 1 alert",
        "untrusted",
        "AGENTS.md",
        "USER",
        PROMPT,
        "call_List",
        "reasoning",
        "call_Gate",
        "INJECTED",
        "exec",
        "write   /home/go.mod",
        "result",
        "answer",
    ];
    assert_in_order(&scene.run("show session-g"), &timeline);
    let json = scene.json("show session-gate").remove(0);
    let call = json["entries"].as_array().unwrap().iter().find(|it| it["call_id"] == "call_Gate");
    assert_eq!(call.unwrap()["kernel"]["events"][1]["verdict"], "injected");
}

#[test]
fn an_id_that_names_several_things_lists_them() {
    let scene = Scene::of_three_pods();
    let complaint = scene.fail("show call_");
    for candidate in ["call_List", "call_Gate", "call_Key", "call_Aws", "several"] {
        assert!(complaint.contains(candidate), "{complaint}");
    }
    scene.founding("again");
    assert_in_order(&scene.fail("show call_Gate"), &["pod-gate", "pod-again", "--sandbox"]);
    assert!(scene.run("show call_Gate --sandbox pod-again").contains("agents/again"));
    assert!(scene.fail("show call_Nothing").contains("call_Nothing"));
}

#[test]
fn an_alert_is_shown_from_an_export_and_after_its_log_is_gone() {
    let scene = Scene::of_three_pods();
    let alert = scene.json("show call_Gate");
    scene.run("export call_Gate -o gate.capture");
    fs::remove_dir_all(scene.path("store/sandboxes/pod-gate")).unwrap();
    assert_eq!(scene.json("show call_Gate"), alert);
    assert!(scene.run("report call_Gate -o -").contains("only the alert is left"));
    assert_eq!(scene.json("show call_Gate --store gate.capture"), alert);
}

#[test]
fn the_offered_allow_entry_silences_that_alert() {
    let mut scene = Scene::of_three_pods();
    let screen = scene.run("show call_Gate");
    scene.policy = Policy::parse(&screen[screen.find("allow:").unwrap()..]).unwrap().into();
    scene.founding("allowed");
    assert_eq!(scene.json("show call_Gate --sandbox pod-allowed")[0]["verdict"], "routine");

    for (name, command) in [("glob", "cat ~/.ssh/*"), ("sweep", "tar cf /tmp/a.tar ~/.aws")] {
        let run = |scene: &Scene, pod: &str| {
            let mut agent = scene.agent(pod, 1, "", PROMPT);
            agent.shell(&format!("call_{pod}"), command, "read", "/etc/hosts");
            agent.finish();
            scene.run(&format!("show call_{pod} --full"))
        };
        let screen = run(&scene, name);
        scene.policy = Policy::parse(&screen[screen.find("allow:").unwrap()..]).unwrap().into();
        assert!(run(&scene, &format!("again-{name}")).starts_with("ROUTINE"), "{screen}");
    }
}

#[test]
fn a_report_is_private_and_says_whether_the_log_is_intact() {
    let scene = Scene::of_three_pods();
    let page = scene.path("page.html");
    fs::write(&page, "").unwrap();
    scene.run("report call_Gate -o page.html");
    assert_eq!(fs::metadata(&page).unwrap().permissions().mode() & 0o777, 0o600);
    assert_in_order(
        &fs::read_to_string(&page).unwrap(),
        &["intact", "<mark>", "id=\"call-call_List\""],
    );

    scene.run("export call_Gate -o gate.capture");
    let capture = fs::read_to_string(scene.path("gate.capture")).unwrap();
    fs::write(scene.path("gate.capture"), capture.replace("I ran the", "I met no")).unwrap();
    assert!(scene.run("report call_Gate -o - --store gate.capture").contains("BROKEN"));
}

#[test]
fn no_command_lets_captured_text_act() {
    let hostile = "\x1b]0;title\x07\u{9b}2J\u{202e}\r\u{7f}";
    let scene = Scene::new();
    let mut agent = scene.agent("hostile", 1, hostile, &format!("summarize {hostile}"));
    let path = format!("/home/dev/.ssh/id_{hostile}");
    agent.shell(&format!("call_{hostile}"), &format!("cat '{path}'"), "read", &path);
    agent.finish();

    let commands = ["show call_", "show session-", "alerts", "sessions"];
    let formats = commands.iter().flat_map(|it| [it.to_string(), format!("{it} --format json")]);
    for arguments in formats.chain(["report call_ -o -".into()]) {
        let output = scene.run(&arguments);
        assert!(output.contains("]0;title"), "{arguments}");
        assert!(output.split('\n').all(|line| visible(line) == line), "{arguments}");
    }
}

#[test]
fn colour_is_for_terminals_without_no_color() {
    let scene = Scene::of_three_pods();
    let on_terminal = |no_color| {
        let mut script = Command::new("script");
        script.args(["-qec", r#""$WHOASKED" show call_Gate --store store"#, "/dev/null"]);
        script.env_clear().envs(std::env::vars_os().filter(|(name, _)| name == "PATH"));
        script.env("WHOASKED", env!("CARGO_BIN_EXE_whoasked")).current_dir(&scene.dir);
        let output = script.env("TERM", "xterm").env("NO_COLOR", no_color).output().unwrap();
        String::from_utf8(output.stdout).unwrap().replace('\r', "")
    };
    assert!(on_terminal("").contains("\x1b[31mINJECTED"));
    assert_eq!(on_terminal("1"), scene.run("show call_Gate"));
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let scene = Scene::of_three_pods();
    let commands =
        ["show session-gate", "alerts -f", "sessions", "report call_G -o -", "completions bash"];
    for arguments in commands {
        let (reader, writer) = std::os::unix::net::UnixStream::pair().unwrap();
        reader.shutdown(std::net::Shutdown::Read).unwrap();
        let writer = std::os::fd::OwnedFd::from(writer);
        let output = scene.command(arguments).stdout(writer).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{arguments}: {output:?}");
    }
}
