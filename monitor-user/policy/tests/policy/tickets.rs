use std::sync::Arc;

use whoasked_policy::{Bounds, Level, Place, Policy, parse_ticket};
use whoasked_record::{Access, Sandbox, Ticket};

const PLACE: Place = Place {
    home: Some("/home/ada"),
    workspace: Some("/home/ada/app"),
    monitor_paths: &[],
    session: None,
    image: None,
};

fn under(fields: &str) -> Arc<Policy> {
    let ticket = Some(parse_ticket(format!("{{id: T, {fields}}}")).unwrap().into());
    Arc::new(Policy::default()).within(&Sandbox { ticket, ..Sandbox::default() })
}

fn absolute(path: &str) -> String {
    whoasked_record::path::absolute("/home/ada/app", path)
}

#[test]
fn every_field_is_read_however_the_file_was_saved() {
    let yaml = "id: 4711\ntitle: Fix it\nrisk_level: l2\nallowed_paths: [src/]\n\
                readonly_paths:\n  - src/gen\nrequires_human_approval: true\n\
                forbidden_actions: [push, deploy]\ndefinition_of_done: |\n  Tests pass.\nrollback:\n";
    let expected = Ticket {
        id: "4711".into(),
        title: "Fix it".into(),
        risk_level: "L2".into(),
        allowed_paths: vec!["src/".into()],
        readonly_paths: vec!["src/gen".into()],
        requires_human_approval: true,
        forbidden_actions: vec!["push".into(), "deploy".into()],
        definition_of_done: vec!["Tests pass.".into()],
        rollback: Vec::new(),
    };
    let windows = format!("\u{feff}{}", yaml.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [yaml.as_bytes(), windows.as_bytes(), &utf16] {
        assert_eq!(parse_ticket(bytes).unwrap(), expected);
    }
}

#[test]
fn a_slip_is_named_with_its_line() {
    for (yaml, line, cause) in [
        ("id: T\nallowed_path: [src]", 2, "unknown field `allowed_path`"),
        ("id: T\nrisk_level: high", 2, "unknown level `high`"),
        ("id: T\nallowed_paths:\n  - src\n  - ../other", 4, "without `..`"),
        ("id: T\nallowed_paths: {src: x}", 2, "expected text, or a list"),
        ("id: T\nrequires_human_approval: maybe", 2, "expected a boolean"),
        ("id: T\nid: U", 2, "duplicate key `id`"),
        ("id:\n", 1, "it is empty"),
        ("title: x", 1, "missing field `id`"),
    ] {
        let error = parse_ticket(yaml).unwrap_err().to_string();
        assert!(error.starts_with(&format!("ticket, line {line}: ")), "{error}");
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_ticket_cannot_make_the_monitor_work_without_bound() {
    let repeated = |key: &str, text: &str| format!("{key}: [&a '{text}'{}]", ",*a".repeat(100));
    for (fields, limit) in [
        (format!("title: {}", "[".repeat(60_000)), "1024 open brackets"),
        (format!("title: {}", "x".repeat(70_000)), "65536 bytes"),
        (format!("allowed_paths: [{}]", "x/".repeat(600)), "1024 bytes"),
        (repeated("allowed_paths", &"{a,b}/".repeat(10)), "8192 path components"),
        (repeated("rollback", &"x".repeat(30_000)), "65536 bytes"),
    ] {
        let error = parse_ticket(format!("id: T\n{fields}")).unwrap_err().to_string();
        assert!(error.contains(limit), "{error}");
    }
    let files: String =
        (0..1000).map(|at| format!("\n- app/src/main/refunds/file{at}.rs")).collect();
    assert_eq!(
        parse_ticket(format!("id: T\nallowed_paths:{files}")).unwrap().allowed_paths.len(),
        1000
    );
}

#[test]
fn a_write_is_in_bounds_below_an_allowed_path_or_where_any_task_writes() {
    let nested = "allowed_paths: [src, 'docs/*.md'], readonly_paths: [src/gen, '**/*.lock']";
    let inverse = "allowed_paths: [src/], readonly_paths: [./]";
    for (fields, inside, outside) in [
        (nested, "src/a/b.rs docs/a.md", "src/gen/a.rs src/x.lock srcs/a lib/src/a docs/a.txt"),
        (nested, "/tmp/x target/debug/a .git/index node_modules/a/b /dev/null", ".git/config"),
        (inverse, "src/a.rs target/a", "README.md /home/ada/notes targets.json .coveragerc"),
        ("allowed_paths: [a], readonly_paths: [a, target]", "", "a target/x"),
        ("allowed_paths: [~/notes]", "/home/ada/notes/a", "/home/bob/notes/a"),
        ("title: a review", "/tmp/x", "src/a.rs"),
    ] {
        let policy = under(fields);
        for (paths, expected) in [(inside, false), (outside, true)] {
            for path in paths.split_whitespace() {
                let class = policy.classify(&absolute(path), Access::Write, &PLACE);
                assert_eq!(class.out_of_bounds, expected, "{path} under {fields}");
                assert!(!expected || class.level >= Level::L2);
                assert!(!policy.classify(&absolute(path), Access::Read, &PLACE).out_of_bounds);
            }
        }
    }
}

#[test]
fn roots_end_at_the_first_wildcard() {
    let ticket = parse_ticket("{id: T, allowed_paths: ['src/{a,b}/*.rs', ~/x, /srv/y, '**/z']}");
    let roots = Bounds::of(&ticket.unwrap()).roots(&PLACE);
    assert_eq!(roots, [".", "src/a", "src/b", "../x", "/srv/y"].map(absolute));
}
