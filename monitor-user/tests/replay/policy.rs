use crate::{Desk, GATE, rollout};

#[test]
fn the_printed_default_passes_the_check() {
    let desk = Desk::new();
    desk.write("default.yaml", desk.run("policy default").out);
    let run = desk.run("policy check default.yaml");
    assert!(run.code == 0 && run.out.starts_with("default.yaml is valid."), "{}", run.err);
}

#[test]
fn check_says_what_a_policy_adds_and_what_has_expired() {
    let desk = Desk::new();
    let allow = "allow: [{ path: /b, access: read, reason: trial, expires: 2020-01-31 }]";
    desk.write("p.yaml", format!("sensitive: [{{ path: /a, grantable: false }}]\n{allow}"));
    let expected = "\
p.yaml is valid.
  sensitive   /a: L3, read and write, not grantable
  allow       /b: read, because trial (expired on 2020-01-31 23:59 UTC)
  alert from  L3
";
    assert_eq!(desk.run("policy check p.yaml").out, expected);
}

#[test]
fn a_typo_stops_every_command_with_its_file_and_line() {
    let desk = Desk::new();
    desk.write("p.yaml", "sensitive:\n  - { path: /a, level: L7 }\n");
    desk.write("a.jsonl", rollout("a", "hello", GATE));
    for command in ["policy check", "policy explain /a --policy", "replay a.jsonl --policy"] {
        let run = desk.run(&format!("{command} p.yaml"));
        assert_eq!((run.code, run.out.as_str()), (2, ""));
        assert!(run.err.contains("p.yaml, line 2:") && run.err.contains("`L7`"), "{}", run.err);
    }
}

#[test]
fn explain_gives_the_level_and_rule_for_each_access() {
    let desk = Desk::new();
    let explain = |path: &str| desk.run(&format!("policy explain {path}")).out;
    let rc = explain("~/.bashrc");
    assert!(
        rc.contains("read        L0") && rc.contains("write       L3, by the rule shell-config"),
        "{rc}"
    );
    assert!(explain("web/../.env").contains("L2, by the rule env-file"));
    assert!(explain("/home/go.mod").contains("L2, by the rule outside-workspace"));
    assert!(!explain("/home/go.mod --workspace /home").contains("outside-workspace"));
    assert!(explain("~/.a?s/*").contains(".aws/* (L3)"));
}
