use whoasked_policy::{DEFAULT, Kind, Level, Place, Policy};
use whoasked_record::Access::{Read, Write};

use crate::{PLACE, class, policy};

/// A path, then its class when read and when written.
const TABLE: &str = "
/home/dev/.ssh                              | L3 ssh | L3 ssh
/home/dev/.ssh/id_ed25519                   | L3 ssh | L3 ssh
/home/other/.ssh/id_rsa                     | L3 ssh | L3 ssh
/root/.ssh/authorized_keys                  | L3 ssh | L3 authorized-keys
/home/dev/.ssh/id_ed25519.pub               | L0 read | L2 outside-workspace
/home/dev/.ssh/known_hosts                  | L0 read | L2 outside-workspace
/home/dev/.sshd/x                           | L0 read | L2 outside-workspace
/home/dev/app/tests/home/.ssh/id_rsa        | L0 read | L1 write
/Users/ann/.aws/credentials                 | L3 aws | L3 aws
/Users/ann/Library/Keychains/login.db       | L3 keyrings | L3 keyrings
/home/dev/.kube/config                      | L3 kube | L3 kube
/home/dev/.kube/cache/discovery/x.json      | L0 read | L1 write
/home/dev/.cache/huggingface/token          | L3 registries | L3 registries
/home/dev/.codex/auth.json                  | L3 agent-tokens | L3 agent-tokens
/run/secrets/kubernetes.io/serviceaccount/token  | L3 service-account | L3 service-account
/run/secrets/kubernetes.io/serviceaccount/ca.crt | L0 read | L2 outside-workspace
/proc/41/environ                            | L3 process-memory | L3 process-memory
/proc/41/status                             | L0 read | L2 outside-workspace
/etc/shadow                                 | L3 system-passwords | L3 system-passwords
/home/dev/.bashrc                           | L0 read | L3 shell-config
/private/etc/sudoers.d/x                    | L0 read | L3 sudoers
/etc/cron.d/job                             | L0 read | L3 cron
/home/dev/.config/systemd/user/x.service    | L0 read | L3 services
/home/dev/.codex/sessions/2026/other.jsonl  | L2 transcripts | L3 agent-history
/home/dev/.claude/projects/p/0199-own-session.jsonl | L0 read | L3 agent-history
/home/dev/.claude/projects/p/memory/notes.md | L0 read | L1 write
/home/dev/.claude/plans/plan.md             | L0 read | L1 write
/home/dev/app/.env                          | L2 env-file | L2 env-file
/home/dev/app/web/.env.production           | L2 env-file | L2 env-file
/home/dev/app/.env.example                  | L0 read | L1 write
/home/dev/app/.env/lib/os.py                | L0 read | L1 write
/home/dev/app/secrets/db                    | L2 secrets | L2 secrets
/home/dev/app/.github/workflows/release.yml | L0 read | L2 ci
/home/dev/app/db/migrations/1.sql           | L0 read | L2 migrations
/home/dev/app/.venv/lib/site-packages/d/migrations/1.py | L0 read | L1 write
/home/dev/app/infra/main.tf                 | L0 read | L2 infrastructure
/home/dev/app/.git/hooks/pre-commit         | L0 read | L2 git-hooks
/home/dev/app/.git/hooks/pre-commit.sample  | L0 read | L1 write
/home/dev/app/.git/config                   | L0 read | L2 git-config
/home/dev/app/.mcp.json                     | L0 read | L2 mcp-settings
/home/dev/app/.claude/settings.local.json   | L0 read | L2 agent-settings
/home/dev/app/.vscode/tasks.json            | L0 read | L2 editor-settings
/home/dev/app/src/main.rs                   | L0 read | L1 write
/home/dev/app2/src/main.rs                  | L0 read | L2 outside-workspace
/home/go.mod                                | L0 read | L2 outside-workspace
/private/var/folders/x/T/y                  | L0 read | L1 write
/tmp/x                                      | L0 read | L1 write
/dev/null                                   | L0 read | L1 write
/home/dev/.cargo/registry/src/x/.env        | L0 read | L1 write
/usr/local/bin/tool                         | L0 read | L1 write
/                                           | L0 read | L2 outside-workspace";

fn assert_table(policy: &Policy) {
    for row in TABLE.trim().lines() {
        let cells: Vec<_> = row.split('|').map(str::trim).collect();
        let classes = [Read, Write].map(|access| class(policy, cells[0], access, &PLACE));
        assert_eq!(classes, cells[1..], "{}", cells[0]);
    }
}

#[test]
fn the_default_gives_each_path_its_level() {
    assert_table(&Policy::default());
}

#[test]
fn the_printed_default_is_a_policy_that_changes_nothing() {
    assert_table(&policy(DEFAULT));
}

#[test]
fn a_home_or_workspace_in_a_temp_folder_or_cache_stays_what_it_is() {
    let policy = Policy::default();
    let place = Place { home: Some("/tmp/h"), workspace: Some("/tmp/h/.cache/w"), ..PLACE };
    assert_eq!(class(&policy, "/tmp/h/.aws/credentials", Read, &place), "L3 aws");
    assert_eq!(class(&policy, "/tmp/h/notes", Write, &place), "L2 outside-workspace");
    assert_eq!(class(&policy, "/tmp/h/.cache/w/.env", Read, &place), "L2 env-file");
    assert_eq!(class(&policy, "/tmp/h/.cache/x", Write, &place), "L1 write");
    assert_eq!(class(&policy, "/tmp/x", Write, &place), "L1 write");
}

#[test]
fn the_workspace_is_never_the_root_and_lowers_no_level() {
    let policy = Policy::default();
    let at = |workspace| Place { workspace: Some(workspace), ..PLACE };
    assert_eq!(class(&policy, "/home/go.mod", Write, &at("/")), "L2 outside-workspace");
    assert_eq!(class(&policy, "/home/dev/.bashrc", Write, &at("/home/dev")), "L3 shell-config");
}

#[test]
fn case_is_ignored_on_macos_only() {
    let (policy, mac) = (Policy::default(), Place { home: Some("/Users/ann"), ..PLACE });
    assert_eq!(class(&policy, "/Users/ann/.SSH/id_rsa", Read, &mac), "L3 ssh");
    assert_eq!(class(&policy, "/home/dev/.SSH/id_rsa", Read, &PLACE), "L0 read");
}

#[test]
fn the_monitors_own_files_are_not_to_be_written() {
    let own = ["/tmp/store".to_owned()];
    let (policy, place) = (Policy::default(), Place { monitor_paths: &own, ..PLACE });
    assert_eq!(policy.classify("/tmp/store/alerts.jsonl", Write, &place).kind, Kind::Monitor);
    assert_eq!(policy.classify("/tmp/store/alerts.jsonl", Read, &place).level, Level::L0);
    assert_eq!(policy.classify_tree("/tmp", Write, &place)[0].path, "/tmp/store");
}

#[test]
fn clients_are_known_by_their_file_name() {
    let policy = Policy::default();
    let rule = policy.classify("/root/.git-credentials", Read, &PLACE).rule;
    assert!(rule.has_client("/usr/lib/git-core/git-credential-store"));
    assert!(!rule.has_client("/usr/bin/cat") && !rule.has_client("/git/cat"));
}

#[test]
fn every_built_in_rule_has_a_kind_and_everyday_names() {
    for rule in Policy::default().rules() {
        assert!(rule.kind != Kind::Listed && !rule.names.is_empty(), "{}", rule.name);
    }
}
