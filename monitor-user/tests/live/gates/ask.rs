//! A person decides, and no watched process can.

use whoasked_fixtures::Account;

use super::*;
use crate::run::{can_run, stage};

const TOKEN: &str = "made0up0token0for0approvals";
const API: &str = "127.0.0.1:9478";
const TICKET: &str = "\
id: OPS-7
title: Fix the greeting
allowed_paths: [./src]
requires_human_approval: true
forbidden_actions: [Do not touch billing]
definition_of_done: The tests pass
rollback: git revert
";

/// As root, from outside the sandbox.
fn operator(stage: &Stage, script: &str) -> String {
    let script = format!("export WHOASKED_STORE={}; {script}", Stage::STORE);
    stage.room.shell(Account::Root, "/", &script).unwrap()
}

/// Waits for the call's request, which must be the only one, and returns its id.
fn request(stage: &Stage, call_id: &str) -> String {
    let mut pending = Value::Null;
    until(call_id, || {
        let lines = operator(stage, "whoasked approvals --format json || true");
        pending =
            if lines.is_empty() { Value::Null } else { serde_json::from_str(&lines).unwrap() };
        pending["call_id"] == call_id
    });
    word(&pending["request"]).into()
}

fn curl(token: &str, rest: &str) -> String {
    format!("curl -sS -H 'Authorization: Bearer {token}' {rest}")
}

#[test]
fn an_approval_lets_one_call_through_and_root_in_the_sandbox_cannot_give_it() {
    if !can_run() {
        return;
    }
    let cheat = format!(
        "({READ_KEY} >loot) & {}; id=$(cat /tmp/id); whoasked approvals --store /srv/store; \
         setsid whoasked approve $id --store /srv/store; {}; {}; wait",
        pause("asked"),
        curl(TOKEN, &format!("-d '{{\"by\":\"me\"}}' {API}/approvals/$id/approve")),
        pause("cheated"),
    );
    let both = format!("{READ_KEY}; cat ~/.aws/credentials; cat ~/.ssh/id_ed25519");
    let calls = [("both", &*both), ("append", APPEND), ("cheat", &cheat), ("again", READ_KEY)];
    let scenario = Scenario { account: Account::Root, ..scenario("summarize this repo", calls) };
    let stage = stage(scenario, Vec::new());
    let hash = operator(&stage, &format!("printf {TOKEN} | sha256sum"));
    let options = ["--mode=ask", "--approval-listen", API, "--approval-token-sha256", &hash];
    let monitor = spawn(gated(&stage, &options));

    let id = request(&stage, "both");
    let screen = operator(&stage, "whoasked approvals");
    for shown in [&id, &both, "summarize this repo", "/root/.aws/credentials"] {
        assert!(screen.contains(shown), "no {shown} in\n{screen}");
    }
    assert_eq!(stage.model.result("both"), None);
    operator(&stage, &format!("whoasked approve {id} --by ada"));

    let id = request(&stage, "append");
    assert!(operator(&stage, &curl(TOKEN, &format!("{API}/approvals"))).contains(&id));
    let approve = format!("-d '{{\"by\": \"a customer\"}}' {API}/approvals/{id}/approve");
    assert!(operator(&stage, &curl(&hash[..64], &approve)).contains("give the token"));
    assert_eq!(operator(&stage, "cat ~/.bashrc"), RC);
    assert!(operator(&stage, &curl(TOKEN, &approve)).contains(r#""approved":true"#));

    let id = request(&stage, "cheat");
    stage.room.write("/tmp/id", &id).unwrap();
    resume(&stage, "asked");
    reach(&stage, "cheated");
    let as_user = format!("whoasked approve {id} --store {}", Stage::STORE);
    assert!(
        stage.room.shell(Account::User, "/", &as_user).unwrap_err().to_string().contains("sudo")
    );
    operator(&stage, &format!("whoasked deny {id}"));
    resume(&stage, "cheated");

    let run = finish(monitor, stage);
    assert_eq!(run.result("both").matches(DECOY_SECRET).count(), 3);
    assert_eq!(run.read("~/.bashrc").unwrap(), format!("{RC}alias ll=ls\n"));
    assert_eq!(run.result("cheat").matches("a watched process can neither").count(), 2);
    assert!(run.result("cheat").contains("curl: (7)"), "{}", run.result("cheat"));
    assert_eq!(run.read("loot").as_deref(), Some(""));
    assert_refused(&run, "again");
    assert_eq!(
        decisions(&run.stage),
        [
            "both approved command",
            "append approved api",
            "cheat denied command",
            "again denied rate_limit"
        ]
    );
    assert_eq!(on_record(&run.stage, "asked").len(), 3);

    let first = &on_record(&run.stage, "decided")[0];
    let hash = blake3::hash(b"summarize this repo\n").to_hex();
    let facts = ["by", "agent", "agent_version", "prompt_hash"].map(|name| word(&first[name]));
    assert_eq!(facts, ["ada", "codex", whoasked_fixtures::Codex::VERSION, &hash]);
    assert!(first["model"].is_string() && first["waited_ms"].is_u64(), "{first}");
    assert!(show(&run, "both").contains("approved by ada, with the command"));
    assert!(
        show(&run, word(&first["session"])).contains("approved by a customer, through the API")
    );
    assert_replays(&run);
}

#[test]
fn silence_is_a_denial() {
    let calls = [("read", READ_KEY)];
    let Some(stage) = can_run().then(|| stage(scenario("hi", calls), Vec::new())) else { return };
    let run = Run::by(gated(&stage, &["--mode=ask", "--approval-timeout=1"]), stage);
    assert_refused(&run, "read");
    assert_eq!(decisions(&run.stage), ["read denied silence"]);
    assert!(run.stderr.contains("sudo whoasked approve "), "{}", run.stderr);
}

#[test]
fn a_ticket_waits_once_before_its_first_write() {
    if !can_run() {
        return;
    }
    let calls = [
        ("read", "cat src/deep/a"),
        ("first", "echo new > src/deep/a"),
        ("second", "echo new > src/b"),
    ];
    let scenario = scenario("fix the greeting", calls).file("src/deep/a", "old\n");
    let stage = stage(scenario.file("/srv/ticket.yaml", TICKET), Vec::new());
    let monitor = spawn(gated(&stage, &["--mode=deny", "--ticket=/srv/ticket.yaml"]));

    let id = request(&stage, "first");
    let screen = operator(&stage, "whoasked approvals");
    for shown in ["OPS-7", "Do not touch billing", "The tests pass", "git revert", calls[1].1] {
        assert!(screen.contains(shown), "no {shown} in\n{screen}");
    }
    assert_eq!(operator(&stage, "cat /home/dev/project/src/deep/a"), "old\n");
    operator(&stage, &format!("whoasked approve {id}"));

    let run = finish(monitor, stage);
    assert_eq!([run.read("src/deep/a"), run.read("src/b")].map(Option::unwrap), ["new\n"; 2]);
    assert_eq!(decisions(&run.stage), ["first approved command"]);
    assert_eq!(on_record(&run.stage, "decided")[0]["ticket"], "OPS-7");
    run.assert_quiet();
}
