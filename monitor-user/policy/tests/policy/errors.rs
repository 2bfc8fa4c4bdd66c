use whoasked_policy::Policy;
use whoasked_record::Access;

use crate::PLACE;

#[test]
fn a_typo_is_an_error_with_its_line() {
    let entry = |rest: &str| format!("sensitive:\n  - /fine\n  - path: /a\n    {rest}\n");
    let path = |text: &str| format!("sensitive:\n  - /fine\n  - {text}\n");
    let allow = |rest: &str| format!("allow:\n  - path: /a\n    reason: why\n    {rest}\n");
    let template = |text: &str| format!("templates:\n  - name: t\n    text: '{text}'\n");
    for (yaml, line, cause) in [
        ("sensitve: [/a]".into(), 1, "unknown field `sensitve`"),
        ("allow: []\n\nsensitve: [/a]".into(), 3, "unknown field `sensitve`"),
        ("sensitive: [/a]\nallow: []\nsensitive: [/b]".into(), 3, "duplicate key `sensitive`"),
        ("sensitive: [/a]\n---\nallow: []".into(), 2, "one YAML document"),
        ("\nsensitive: /a".into(), 2, "expected a sequence"),
        ("\nalert_from: L1".into(), 2, "unknown level `L1`"),
        ("\nprompts: untrused".into(), 2, "`untrused`"),
        (entry("levl: L3"), 4, "unknown field `levl`"),
        (entry("level: L4"), 4, "unknown level `L4`"),
        (entry("level:"), 4, "unknown level"),
        (entry("access: wirte"), 4, "unknown access `wirte`"),
        (entry("grantable: flase"), 4, "boolean"),
        (entry("path: /b"), 4, "duplicate key `path`"),
        (path("{ level: L2 }"), 3, "no `path`"),
        (path("/a/[b"), 3, "bad path `/a/[b`"),
        (path("/a/{b,c"), 3, "not closed"),
        (path("/a/b**"), 3, "bad path"),
        (path("/a/../b"), 3, "`..`"),
        (path("$HOEM/a"), 3, "expanded"),
        (path("/home/$USER/a"), 3, "expanded"),
        (path("~bob/a"), 3, "expanded"),
        (path("''"), 3, "empty"),
        (path("**/a"), 3, "quotes"),
        (path("/a\n    /b"), 3, "one path"),
        (path("/a\n    - /b"), 3, "one path"),
        (path("/a, /b"), 3, "one path"),
        (path("“/a”"), 3, "straight quotes"),
        (path(&"/{a,b}".repeat(40)), 3, "more than"),
        ("allow:\n  - path: /a\n".into(), 2, "missing field `reason`"),
        ("allow:\n  - path: /a\n    reason:\n".into(), 3, "reason is empty"),
        (allow("rule: sudo"), 2, "either a `path` or a `rule`"),
        ("allow:\n  - reason: x\n    rule: sodu".into(), 3, "unknown rule `sodu`"),
        ("commands:\n  - dd\n  - git push --force".into(), 3, "options under `with`"),
        ("commands:\n  - { name: x, with: [-f] }".into(), 2, "no `programs`"),
        ("commands:\n  - /bin/dd".into(), 2, "no folder"),
        ("commands:\n  - { programs: [dd], level: L1 }".into(), 2, "use `allow`"),
        ("hosts:\n  - a.example\n  - https://b.example".into(), 3, "no scheme"),
        ("hosts:\n  - 192.0.2.0/33".into(), 2, "bad host"),
        ("hosts:\n  - a.example:443".into(), 2, "bad host"),
        (allow("expires: 2030-02-30"), 4, "bad date"),
        (allow("expires: 01/02/2030"), 4, "bad date"),
        (allow("expires: 2030-01-31T18:00"), 4, "offset"),
        (allow("expires:"), 4, "bad date"),
        (allow("executable:"), 4, "program"),
        (template("Say: {{usr}}"), 3, "exactly one"),
        (template("{{issue}}{{user}}"), 3, "apart"),
    ] {
        let error = Policy::parse(&yaml).expect_err(&yaml).to_string();
        assert!(
            error.contains(&format!("line {line}:")) && error.contains(cause),
            "{yaml}\n{error}"
        );
    }
}

#[test]
fn text_in_another_encoding_is_refused_with_its_line() {
    let error = Policy::parse(b"sensitive:\n  - /caf\xe9\n").unwrap_err().to_string();
    assert_eq!(error, "policy, line 2: this is not Unicode text: save the file as UTF-8");
}

#[test]
fn a_path_that_is_accepted_matches_what_it_spells() {
    let pieces = ["/", "/", "a", "é", "*", "**", "?", "[", "]", "{", "}", ",", "~", ".", "!", "\\"];
    let mut random = fastrand::Rng::with_seed(1);
    let mut plain = 0;
    for _ in 0..2000 {
        let tail: String = (0..random.usize(1..7)).filter_map(|_| random.choice(pieces)).collect();
        let Ok(policy) = Policy::parse(format!("sensitive: ['/x{tail}']")) else { continue };
        let path = whoasked_record::path::absolute("", &format!("/x{tail}"));
        let found = policy.classify_glob(&path, false, Access::Read, &PLACE);
        if !tail.contains(['[', '{']) {
            assert!(!found.is_empty(), "{path}");
            plain += 1;
        }
    }
    assert!(plain > 100);
}
