use std::sync::Arc;

use whoasked::pipeline::Pipeline;
use whoasked_record::{Event, Record, Sandbox, Ticket, Time};
use whoasked_store::{Capture, Options, Store};

use crate::{Desk, rollout};

#[test]
fn a_ticket_is_tried_on_a_log_and_on_a_capture_and_a_capture_keeps_its_own() {
    let desk = Desk::new();
    desk.write("a.jsonl", rollout("a", "fix the parser", "echo x > Makefile"));
    desk.write("narrow.yaml", "id: T-1\nallowed_paths: [src/]");
    desk.write("wide.yaml", "id: T-2\nallowed_paths: [src/, Makefile]");
    assert_eq!(desk.run("replay a.jsonl").code, 0);

    let run = desk.run("replay a.jsonl --ticket narrow.yaml --store s --format json");
    assert_eq!((run.code, &run.alerts()[0]["ticket"]), (1, &"T-1".into()));
    assert_eq!(desk.run("replay s --format json").out, run.out);
    let run = desk.run("replay s --ticket wide.yaml");
    assert!(run.code == 0 && run.out.contains("injected      -> not sensitive"), "{}", run.out);
}

#[test]
fn a_bad_ticket_stops_every_command_before_anything_runs() {
    let desk = Desk::new();
    desk.write("t.yaml", "id: T-1\nrisk_level: L7\n");
    for command in
        ["replay a.jsonl @", "policy explain x @", "run @ -- true", "watch --cgroup none @"]
    {
        let run = desk.run(&command.replace('@', "--ticket t.yaml"));
        assert!(run.code == 2 && run.err.contains("ticket t.yaml, line 2:"), "{}", run.err);
    }
}

#[test]
fn explain_says_what_a_ticket_makes_of_a_path() {
    let desk = Desk::new();
    desk.write("t.yaml", "id: T-1\nallowed_paths: [.github/]");
    let explain = |path: &str| desk.run(&format!("policy explain {path} --ticket t.yaml")).out;
    assert!(explain("Makefile").contains("outside the ticket"));
    assert!(explain(".github/workflows/ci.yml").contains("the ticket is authority"));
}

#[test]
fn a_ticket_is_read_once_even_by_a_restarted_monitor() {
    let desk = Desk::new();
    let store = Store::open(desk.path("s"), Options::default()).unwrap();
    let described = |id: &str| {
        let ticket = Some(Ticket { id: id.into(), ..Ticket::default() }.into());
        let event = Event::Sandbox(Sandbox { id: "pod".into(), ticket, ..Sandbox::default() });
        Record { time: Time::now(), event }
    };
    let mut pipeline = Pipeline::new(Arc::default(), Some(&store), described("first")).unwrap();
    assert_eq!(pipeline.push_step(described("first")).notes, []);
    assert_eq!(pipeline.push_step(described("patched")).notes.len(), 1);
    drop(pipeline);
    Pipeline::new(Arc::default(), Some(&store), described("patched")).unwrap().finish();

    let log = Capture::open(desk.path("s")).unwrap().log("pod").unwrap();
    let tickets = log.entries().filter_map(|entry| match entry.unwrap().record.event {
        Event::Sandbox(sandbox) => Some(sandbox.ticket.unwrap().id),
        _ => None,
    });
    assert_eq!(tickets.collect::<Vec<_>>(), ["first"; 4]);
    assert_eq!(log.sandbox().unwrap().ticket.unwrap().id, "first");
}
