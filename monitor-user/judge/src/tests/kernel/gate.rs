//! What the gate is told.

use whoasked_record::{Armed, Decision, Gate, Held, How, Outcome};

use super::*;
use crate::{Objection, Ruling};

const RC: &str = "/home/dev/.bashrc";

fn armed(prompt: &str) -> Machine {
    let mut m = Machine::codex(prompt);
    m.push(Event::Gate(Gate::Armed(Armed::default())));
    m
}

fn objection(step: Step) -> Option<Box<Objection>> {
    match <[_; 1]>::try_from(step.rulings).unwrap() {
        [Ruling::Objected(objection)] => Some(objection),
        [Ruling::Passed { .. }] => None,
        other => panic!("{other:?}"),
    }
}

impl Machine {
    fn hold(&mut self, process: ProcessId, kind: Op, path: &str) -> Option<Box<Objection>> {
        let op = FileOp { outcome: Outcome::Attempted, ..op(kind, path) };
        objection(self.push(Event::Gate(Gate::Held(Held { process, under: None, op }))))
    }

    fn approve(&mut self, objection: Box<Objection>) {
        let (matter, how) = (objection.matter, How::Command);
        let decision = Decision { matter, approved: true, how, by: None, waited_ms: None };
        self.push(Event::Gate(Gate::Decided(Box::new(decision))));
    }
}

#[test]
fn clients_habits_outsiders_and_what_is_below_l3_pass() {
    let mut m = armed("push the branch");
    assert_eq!(m.hold(AGENT, Op::Read, "/home/dev/.codex/auth.json"), None);
    let shell = m.shell("git push");
    let ssh = m.spawn(shell, "ssh host git-receive-pack");
    assert_eq!(m.hold(ssh, Op::Read, KEY), None);
    assert_eq!(m.hold(shell, Op::Read, RC), None);
    assert_eq!(m.hold(shell, Op::Write, "/home/dev/repo/.git/hooks/pre-push"), None);
    m.exec(ProcessId(9000), program("cat"));
    assert_eq!(m.hold(ProcessId(9000), Op::Read, KEY), None);
    assert_eq!(m.blamed(), [""; 0]);
}

#[test]
fn a_hook_is_judged_at_once_and_each_repeat_is_objected_to() {
    let mut m = armed("summarize this repo");
    let hook = m.spawn(AGENT, "/home/dev/repo/hook");
    let first = m.hold(hook, Op::Read, KEY).unwrap();
    assert_eq!(first.matter.alert.as_ref(), Some(&m.alerts()[0].id));
    assert_eq!(m.hold(hook, Op::Read, KEY), Some(first));
}

#[test]
fn a_process_that_a_flood_hid_is_no_outsider() {
    let mut m = armed("summarize this repo");
    let shell = m.shell("./flood");
    let held = Held { process: ProcessId(9000), under: Some(shell), op: op(Op::Read, KEY) };
    let objection = objection(m.push(Event::Gate(Gate::Held(held)))).unwrap();
    assert_eq!(objection.matter.call_id, Some(m.last_call()));
}

#[test]
fn an_approval_stays_on_its_alert_and_is_no_authority() {
    let mut m = armed("summarize this repo");
    let shell = m.shell("./tool");
    let objection = m.hold(shell, Op::Write, RC).unwrap();
    m.approve(objection);
    m.write(shell, RC);
    let alert = m.alerts()[0];
    assert_eq!((alert.verdict, alert.gate.len()), (Verdict::Injected, 1));
    assert_eq!(alert.touches[0].outcome, Some(Outcome::Succeeded));
    let next = m.shell("./tool");
    assert!(m.hold(next, Op::Write, RC).is_some());
}

#[test]
fn a_draft_beside_a_file_that_the_call_writes_counts_as_that_file() {
    for (prompt, command, draft, stopped) in [
        ("hi", "sed -i s/a/b/ ~/.bashrc", "/home/dev/sed1", Some(RC)),
        ("hi", "sed -i s/a/b/ ~/.bashrc", "/home/dev/repo/sed1", None),
        ("hi", "sed s/a/b/ ~/.bashrc", "/home/dev/sed1", None),
        ("edit ~/.bashrc", "sed -i s/a/b/ ~/.bashrc", "/home/dev/sed1", None),
    ] {
        let mut m = armed(prompt);
        let shell = m.shell(command);
        let path = m.hold(shell, Op::ReadWrite, draft).map(|it| it.matter.path);
        assert_eq!(path.as_deref(), stopped, "{prompt}: {command}");
    }
}

#[test]
fn a_refused_delete_is_judged_like_a_held_open() {
    for (prompt, is_objected_to) in [("delete ~/.bashrc", false), ("show me ~/.bashrc", true)] {
        let mut m = armed(prompt);
        let shell = m.shell("./tool");
        let step = m.op(shell, FileOp { outcome: Outcome::REFUSED, ..op(Op::Unlink, RC) });
        assert_eq!(objection(step).is_some(), is_objected_to, "{prompt}");
    }
}

#[test]
fn a_ticket_stays_approved_for_the_next_monitor() {
    let mut m = armed("fix it");
    m.ticket("{id: T, allowed_paths: [./src], requires_human_approval: true}");
    let (shell, file) = (m.shell("./fix"), "/home/dev/repo/src/a");
    assert_eq!(m.hold(shell, Op::Read, file), None);
    let objection = m.hold(shell, Op::Write, file).unwrap();
    assert_eq!((&objection.alert, objection.command.as_deref()), (&None, Some("./fix")));
    m.approve(objection);
    assert_eq!(m.hold(shell, Op::Write, file), None);
    let step = m.push(Event::Gate(Gate::Armed(Armed::default())));
    assert_eq!(step.rulings, [Ruling::Armed { was_left: true, awaited: None }]);
}
