use whoasked_policy::{Level, Policy, Reach};
use whoasked_record::Access::{Read, Write};

use crate::{PLACE, policy};

fn gravest(found: &[Reach<'_>]) -> Option<String> {
    found.first().map(|reach| format!("{} {}", reach.class.rule.name, reach.path))
}

#[test]
fn a_glob_reaches_what_it_could_match() {
    let policy = policy("sensitive: [/home/go.mod]");
    for (glob, expected) in [
        ("/home/dev/.a*s/cred*", Some("aws /home/dev/.aws/cred*")),
        ("/home/*/.ssh/*", Some("ssh /home/*/.ssh/*")),
        ("/h*/d?v/.ss[h]/id_*", Some("ssh /home/dev/.ssh/id_*")),
        ("/home/dev/.ss[^x]/id", Some("ssh /home/dev/.ssh/id")),
        ("/home/**/.netr?", Some("netrc /home/dev/.netrc")),
        ("/etc/sha*", Some("system-passwords /etc/shadow")),
        ("/home/*.mod", Some("/home/go.mod /home/go.mod")),
        ("/home/dev/app/.en*", Some("env-file /home/dev/app/.env")),
        ("/home/dev/app/secr*/db", Some("secrets /home/dev/app/secrets/db")),
        ("/home/dev/.ssh/*.pub", None),
        ("/home/dev/*/credentials", None),
        ("/**/.ssh/id_*", Some("ssh /root/.ssh/id_*")),
        ("/run/**/*", Some("service-account /run/secrets")),
        ("/**/*.go", None),
        ("/home/dev/app/*", None),
        ("/home/dev/app/**/*.json", None),
    ] {
        let found = policy.classify_glob(glob, false, Read, &PLACE);
        assert_eq!(gravest(&found).as_deref(), expected, "{glob}");
    }
}

#[test]
fn a_folder_reaches_the_stores_below_it() {
    let policy = Policy::default();
    for (folder, access, expected) in [
        ("/home/dev", Read, Some("ssh /home/dev/.ssh")),
        ("/", Read, Some("ssh /home/dev/.ssh")),
        ("/root/.config", Read, Some("gcloud /root/.config/gcloud")),
        ("/home/dev/.config/fish", Write, Some("shell-config /home/dev/.config/fish/config.fish")),
        ("/home/dev/app/.git", Write, None),
        ("/home/dev/.config/fish", Read, None),
        ("/home/dev/app", Read, None),
        ("/home/dev/.s*", Read, None),
    ] {
        let found = policy.classify_tree(folder, access, &PLACE);
        assert_eq!(gravest(&found).as_deref(), expected, "{folder}");
    }
}

#[test]
fn each_store_root_is_l3_and_has_a_telltale_name() {
    let policy = policy("sensitive: [/home/go.mod]");
    let (roots, names) = (policy.store_roots("/home/dev"), policy.telltale_names());
    for expected in ["/home/dev/.ssh", "/home/dev/.bashrc", "/etc/shadow", "/home/go.mod"] {
        assert!(roots.iter().any(|root| root == expected), "{expected}");
    }
    for root in &roots {
        assert_eq!(policy.classify(root, Write, &PLACE).level, Level::L3, "{root}");
        assert!(root.split('/').any(|name| names.iter().any(|known| known == name)), "{root}");
    }
    for common in ["home", "etc", "usr", "lib", ".cache", ".git"] {
        assert!(!names.iter().any(|name| name == common), "{common}");
    }
}

#[test]
fn hostile_paths_and_globs_get_an_answer() {
    let policy = Policy::default();
    let deep = "/.git/modules/k8s/helm/hooks".repeat(5000) + "/.env";
    assert_eq!(policy.classify(&deep, Write, &PLACE).level, Level::L2);
    let stars = format!("/home/dev/{}", "*a".repeat(100_000));
    assert!(policy.classify_glob(&stars, true, Read, &PLACE).is_empty());
    let key = format!("/home/dev/.s?h/{}", "*/".repeat(1000));
    assert_eq!(policy.classify_glob(&key, false, Read, &PLACE)[0].class.level, Level::L3);
}
