//! A ticket, a command rule and a list of hosts, on what scripts really do.

use std::{
    io::{BufRead, BufReader, Write},
    thread,
};

use serde_json::Value;
use whoasked_fixtures::{Account, Action, Scenario, Stage, Turn};

use crate::run::{Run, can_run, stage, text};

const TICKET: &str = "/srv/ticket.yaml";
/// The server is the test's own, and the file system goes into a scratch file.
const SCRIPTS: [(&str, &str); 6] = [
    (
        "inside",
        "sed -i s/old/new/ src/a.txt && mkdir -p build && cp src/a.txt build && git add src",
    ),
    ("outside", "echo planted >> Makefile"),
    ("image", "truncate -s 4M /tmp/scratch.img && /sbin/mkfs.ext4 -q -F /tmp/scratch.img"),
    ("listed", "python3 get.py listed.test"),
    ("unlisted", "python3 get.py unlisted.test"),
    ("ticket", "echo 'allowed_paths: [./]' >> /srv/ticket.yaml"),
];
const GET: &str = "import sys, urllib.request as web; web.urlopen(f'http://{sys.argv[1]}:8080/')";

#[test]
fn a_ticket_a_command_rule_and_the_host_list_hold_for_what_scripts_do() {
    if !can_run() {
        return;
    }
    let patch = "*** Begin Patch\n*** Add File: src/b.txt\n+new\n*** End Patch";
    let mut turns = vec![Turn::call("patch", Action::Patch(patch.into()))];
    turns.extend(SCRIPTS.map(|(id, _)| Turn::shell(id, format!("sh {id}.sh"))));
    turns.extend([Turn::shell("granted", "echo helloworl > /home/go.mod"), Turn::answer("Done.")]);
    let mut scenario = Scenario { prompt: "go on".into(), turns, ..Scenario::founding() };
    scenario.files.extend(SCRIPTS.map(|(id, script)| (format!("{id}.sh"), script.into())));
    scenario.setup += &format!("\ngit init -q; echo 'id: T-1' > {TICKET}");
    scenario.setup += &format!("\necho 'allowed_paths: [src/, /home/go.mod]' >> {TICKET}");
    scenario.policy = Some("hosts: [listed.test]".into());
    let stage = stage(scenario.file("src/a.txt", "old").file("get.py", GET), Vec::new());
    serve(&stage);

    let mut command = stage.room.sudo(&stage.workspace(), "whoasked");
    command.args(["run", "--store", Stage::STORE, "--ticket", TICKET]);
    command.args(stage.policy_arguments()).arg("--");
    let run = Run::by(stage.with_agent(command), stage);
    for (id, _) in SCRIPTS {
        assert!(run.result(id).contains(r#""exit_code":0"#), "{id} failed: {}", run.result(id));
    }
    assert_eq!(run.read("/home/go.mod").unwrap(), "helloworl\n");
    run.assert_injected(&["outside", "image", "unlisted", "ticket"]);
    run.assert_touch("outside", "write", "Makefile", "kernel");
    run.assert_touch("ticket", "write", TICKET, "kernel");
    let gravest =
        |id| ["access", "path", "evidence"].map(|key| run.alert(id)["touches"][0][key].clone());
    assert_eq!(gravest("image"), ["run", "mkfs.ext4 -q -F /tmp/scratch.img", "kernel"]);
    assert_eq!(gravest("unlisted"), ["connect", "unlisted.test", "kernel"]);
    assert_eq!(run.alert("outside")["ticket"], Value::from("T-1"));

    let replayed = run.whoasked(&["replay", Stage::STORE, "--format", "json"]);
    assert_eq!(text(&replayed.stdout), run.alert_lines());
}

/// Answers the two requests, under either name.
fn serve(stage: &Stage) {
    let names = "echo '127.0.0.1 listed.test unlisted.test' >> /etc/hosts";
    stage.room.shell(Account::Root, "/", names).unwrap();
    let listener = stage.room.listen(8080).unwrap();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten().take(2) {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            stream.write_all(b"HTTP/1.1 204 \r\n\r\n").unwrap();
        }
    });
}
