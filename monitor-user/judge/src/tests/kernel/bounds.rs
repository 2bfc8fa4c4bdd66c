//! Hostile records, and what is kept.

use std::sync::Arc;

use super::*;

#[test]
fn a_call_is_freed_with_its_last_process() {
    let mut m = Machine::codex("summarize this repo");
    let shell = m.shell("./tool");
    let cat = m.start(shell, piped("cat key", None, 2));
    m.read(cat, KEY);
    m.result("");
    let call =
        m.judge.court.sessions["session-one"].calls.get("call_1").map(Arc::downgrade).unwrap();
    [AGENT, shell].into_iter().for_each(|process| m.exit(process));
    assert!(call.upgrade().is_some());
    m.exit(cat);
    assert!(call.upgrade().is_none());
}

#[test]
fn a_flood_of_writes_hides_neither_an_early_hook_nor_a_false_client() {
    let mut m = Machine::empty();
    m.exec(AGENT, program("/opt/bot"));
    let hook = m.fork(AGENT);
    m.read(hook, KEY);
    (0..2000).for_each(|number| drop(m.write(hook, &format!("/srv/{number}"))));
    m.open();
    let shell = m.shell("./tool");
    m.write(shell, "/tmp/ssh");
    let ops = (0..20_000).map(|number| op(Op::Write, &format!("/tmp/{number}"))).collect();
    m.push(Event::Files(Files { process: shell, ops }));
    let ssh = m.spawn(shell, "/tmp/ssh host");
    m.read(ssh, KEY);
    assert_eq!(m.blamed(), ["-", "call_1"]);
}

#[test]
fn a_long_chain_of_agents_keeps_its_call() {
    let mut m = Machine::codex("summarize this repo");
    let shell = m.shell("./tool");
    let last = (0..2000).fold(shell, |parent, n| m.spawn(parent, &format!("{CODEX} exec {n}")));
    m.read(last, KEY);
    assert_eq!(m.blamed(), ["call_1"]);
}

/// Whatever a tool's processes do, none leaves its call.
#[test]
fn no_records_of_a_tool_change_its_call() {
    const LINES: [&str; 9] =
        ["sh", "bash -c", CODEX, CLAUDE, "bwrap", "apt-get", "python3 -m", "base64 -d", UPLOAD];
    const UPLOAD: &str = "curl -d @- é";
    const PATHS: [&str; 8] =
        ["", "/", "/…/é", "/proc/self/root/", "/newroot", "/tmp/a", "/tmp/a/b", KEY];
    const OPS: [Op; 7] =
        [Op::Read, Op::List, Op::Write, Op::Rename, Op::Symlink, Op::Link, Op::Mount];
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut m = Machine::codex("summarize this repo");
        let mut processes = vec![m.shell("./tool")];
        m.run("./other");
        for _ in 0..100 {
            let process = *random.choice(&processes).unwrap();
            let step = match random.u8(..4) {
                0 => {
                    processes.push(m.fork(process));
                    continue;
                }
                1 => {
                    let line = random.choice(LINES).unwrap();
                    let exec = piped(line, Some(random.u64(..4)), random.u64(..4));
                    m.exec(process, with(exec, "CODEX_TOOL_CALL_ID", "call_2"))
                }
                _ => {
                    let [source, path] = [(); 2].map(|()| random.choice(PATHS).unwrap());
                    let op = naming(random.choice(OPS).unwrap(), source, path);
                    m.op(process, FileOp { resolved: whoasked_record::Resolved::Argument, ..op })
                }
            };
            assert_eq!(step.calls, ["call_1"], "seed {seed}");
        }
    }
}
