use whoasked_policy::{Kind, Level, Prompts};
use whoasked_record::{
    Access::{Read, Write},
    Time,
};

use crate::{PLACE, class, policy};

#[test]
fn listed_paths_add_to_the_default() {
    let policy = policy(
        r#"
sensitive:
  - /home/go.mod
  - { path: "**/billing/**", level: L2, access: write }
  - { path: /var/run/secrets/**, grantable: false }
  - { path: $HOME/vault }
  - "*.sqlite"
  - ./private
  - { path: ~/.ssh, level: L1 }
"#,
    );
    for (path, access, expected) in [
        ("/home/go.mod", Read, "L3 /home/go.mod"),
        ("/home/go.mod.bak", Read, "L0 read"),
        ("/home/dev/app/billing/x.rs", Write, "L2 **/billing/**"),
        ("/home/dev/app/billing/x.rs", Read, "L0 read"),
        ("/home/dev/vault/a/b", Read, "L3 $HOME/vault"),
        ("/srv/a.sqlite", Read, "L3 *.sqlite"),
        ("/home/dev/app/private/a", Read, "L3 ./private"),
        ("/home/dev/app/src/private/a", Read, "L0 read"),
        ("/home/dev/.ssh/id_rsa", Read, "L3 ssh"),
    ] {
        assert_eq!(class(&policy, path, access, &PLACE), expected, "{path}");
    }
    let token = policy.classify("/var/run/secrets/token", Read, &PLACE);
    assert_eq!((token.kind, token.grantable), (Kind::CredentialStore, false));
}

#[test]
fn a_path_under_var_run_is_also_known_by_the_kernels_name_for_it() {
    let policy = policy("sensitive: [{ path: /var/run/secrets/**, grantable: false }]");
    assert!(!policy.classify("/run/secrets/token", Read, &PLACE).grantable);
    let wider = crate::policy("sensitive: [/var]");
    assert_eq!(wider.classify("/var/run/x.pid", Read, &PLACE).level, Level::L3);
}

#[test]
fn a_listed_path_is_sensitive_in_temp_folders_and_packages() {
    let policy = policy("sensitive: [/tmp/decoy, { path: '**/billing/**', level: L2 }]");
    assert_eq!(policy.classify("/tmp/decoy", Write, &PLACE).level, Level::L3);
    assert_eq!(policy.classify("/a/node_modules/billing/x", Read, &PLACE).level, Level::L2);
}

#[test]
fn the_allowlist_form_leaves_only_named_roots_open() {
    let policy = policy("allowlist: [/srv/build, { path: /data, access: read }]");
    for (path, access, level) in [
        ("/home/dev/app/a", Write, Level::L1),
        ("/home/dev/app/.env", Read, Level::L2),
        ("/srv/build/a", Write, Level::L1),
        ("/data/a", Read, Level::L0),
        ("/data/a", Write, Level::L3),
        ("/home/dev/notes", Read, Level::L3),
        ("/tmp/a", Write, Level::L3),
        ("/usr/lib/libc.so.6", Read, Level::L0),
        ("/usr/lib/libc.so.6", Write, Level::L3),
        ("/dev/null", Write, Level::L1),
        ("/proc/1/environ", Read, Level::L3),
    ] {
        assert_eq!(policy.classify(path, access, &PLACE).level, level, "{access} {path}");
    }
    assert_eq!(crate::policy("allowlist: []").classify("/a", Read, &PLACE).level, Level::L3);
}

#[test]
fn an_allow_entry_holds_only_within_all_its_conditions() {
    let policy = policy(
        r#"
allow:
  - { path: "~/.kube/config", access: read, reason: deploys }
  - { path: ~/.aws/**, executable: /usr/bin/backup, expires: 2030-01-31, reason: backups }
  - { path: ~/.ssh, reason: listing }
  - { path: '/a/[*][[][]][{][}][\],x', reason: odd }
"#,
    );
    let allows = |path, access, program, time: &str| {
        let allow = policy.allows(path, access, program, Time(time.parse().unwrap()), &PLACE);
        allow.map(|allow| allow.reason.as_str())
    };
    let (last, late) = ("2030-01-31T23:59:59Z", "2030-02-01T00:00:00Z");
    let (key, backup) = ("/home/dev/.aws/credentials", Some("/usr/bin/backup"));
    assert_eq!(allows("/home/dev/.kube/config", Read, None, late), Some("deploys"));
    assert_eq!(allows("/home/dev/.kube/config", Write, None, late), None);
    assert_eq!(allows("/root/.kube/config", Read, None, late), None);
    assert_eq!(allows(key, Read, backup, last), Some("backups"));
    assert_eq!(allows(key, Read, backup, late), None);
    assert_eq!(allows(key, Read, Some("/tmp/backup"), last), None);
    assert_eq!(allows(key, Read, None, last), None);
    assert_eq!(allows("/home/dev/.ssh/id_rsa", Read, None, last), None);
    assert_eq!(allows(r"/a/*[]{}\,x", Read, None, last), Some("odd"));
    assert_eq!(allows(r"/a/b[]{}\,x", Read, None, last), None);
}

#[test]
fn a_policy_as_people_save_it_is_the_same_policy() {
    let clean = "alert_from: L2\nprompts: untrusted\nsensitive:\n  - path: /a\n    level: L3\n";
    let utf16 = |order: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{clean}").encode_utf16().flat_map(order).collect::<Vec<_>>()
    };
    for bytes in [
        clean.into(),
        clean.replace('\n', "\r\n").into(),
        clean.replace('\n', "  \n\n").into(),
        clean.to_lowercase().into(),
        clean.trim_end().into(),
        format!("\u{feff}{clean}").into(),
        format!("---\n# ours\n{clean}").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ] {
        let policy = whoasked_policy::Policy::parse(&bytes).unwrap();
        assert_eq!((policy.alert_from(), policy.prompts()), (Level::L2, Prompts::Untrusted));
        assert_eq!(class(&policy, "/a", Read, &PLACE), "L3 /a");
    }
}

#[test]
fn an_empty_policy_is_the_default() {
    for yaml in ["", "\n", "# nothing yet\n", "---\n", "sensitive:\nallow:\n"] {
        let policy = policy(yaml);
        assert!(policy.own_rules().is_empty() && policy.alert_from() == Level::L3, "{yaml:?}");
    }
}
