use super::*;

#[test]
fn a_script_is_held_to_the_ticket_and_its_by_products_are_not() {
    let mut machine = Machine::codex("fix the parser");
    machine.ticket("{id: T-1, allowed_paths: [src/a.rs]}");
    let shell = machine.shell("./fix.sh");
    let script = machine.spawn(shell, "/home/dev/repo/fix.sh");
    for path in ["src/a.rs", "src/sedAb3xYz", "target/debug/app", ".git/index"] {
        assert_eq!(verdict(&machine.write(script, &format!("/home/dev/repo/{path}"))), None);
    }
    let link = Some("/home/dev/repo/link".into());
    machine.op(script, FileOp { requested: link, ..op(Op::Write, "/home/dev/repo/src/a.rs") });
    machine.op(script, op(Op::Mkdir, "/home/dev/repo/src"));
    assert_eq!(machine.alerts(), [] as [&Judgement; 0]);

    let inside = Some("/home/dev/repo/src/a.rs".into());
    machine.op(script, FileOp { requested: inside, ..op(Op::Write, "/home/dev/repo/Makefile") });
    let [alert] = machine.alerts()[..] else { panic!("{:?}", machine.alerts()) };
    assert_eq!((alert.ticket.as_deref(), alert.call_id.as_deref()), (Some("T-1"), Some("call_1")));
    assert_eq!(alert.touches[0].rule, "outside-ticket");
}

#[test]
fn only_an_agents_writes_of_allowed_paths_wait_for_approval() {
    let mut machine = Machine::codex("fix the parser");
    let (tool, outsider) = (machine.shell("make"), machine.spawn(ProcessId(900), "vi"));
    let source = "/home/dev/repo/src/a.rs";
    machine.ticket("{id: T-1, allowed_paths: [src]}");
    assert!(machine.judge.ticket_holds(tool, source).is_none());

    machine.ticket("{id: T-1, allowed_paths: [src], requires_human_approval: true}");
    let holds = |process, path| machine.judge.ticket_holds(process, path).is_some();
    assert!(holds(tool, source) && holds(AGENT, source));
    assert!(!holds(outsider, source) && !holds(tool, "/home/dev/repo/README.md"));
}
