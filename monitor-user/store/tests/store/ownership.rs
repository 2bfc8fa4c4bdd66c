//! Files are private, and a writer that is root cannot be led out of the store.

use std::{
    fs,
    os::unix::fs::{MetadataExt, lchown, symlink},
};

use rustix::fs::{CWD, Mode, mkfifoat};
use tempfile::tempdir;
use whoasked_store::*;

use crate::support::*;

const PROMPT: &str = "summarize this repo";
const CALLER: Owner = Owner { uid: 54_321, gid: 54_322 };

fn is_root() -> bool {
    Owner::current().uid == 0
}

#[test]
fn every_file_is_private_to_the_caller() {
    let owner = if is_root() { CALLER } else { Owner::current() };
    let home = tempdir().unwrap();
    let path = home.path().join(".local/state/whoasked");
    for sandbox in ["first", "second"] {
        let store = Store::open(&path, Options { owner, ..Options::default() }).unwrap();
        Agent::start(&store, sandbox, PROMPT).steal("call_a");
    }
    log(&path, "first").export(&home.path().join("export.jsonl"), owner).unwrap();

    for path in tree(home.path()) {
        let found = path.metadata().unwrap();
        let mode = if found.is_dir() { 0o700 } else { 0o600 };
        let wanted = (mode, owner.uid, owner.gid);
        assert_eq!((found.mode() & 0o777, found.uid(), found.gid()), wanted, "{path:?}");
    }
}

#[test]
fn nothing_planted_in_the_store_is_followed_or_stops_it() {
    let dir = tempdir().unwrap();
    let (path, outside) = (dir.path().join("store"), dir.path().join("outside"));
    let target = outside.join("file");
    fs::create_dir(&outside).unwrap();
    fs::write(&target, "kept\ntorn").unwrap();
    fs::create_dir_all(path.join("sandboxes")).unwrap();
    symlink(&outside, path.join("sandboxes/folder")).unwrap();
    for name in ["lock", ".lock.new", "index.jsonl"] {
        symlink(&target, path.join(name)).unwrap();
    }
    fs::hard_link(&target, path.join("alerts.jsonl")).unwrap();
    mkfifoat(CWD, path.join("evicted.jsonl"), Mode::RWXU).unwrap();

    let store = open(&path);
    let mut agent = Agent::start(&store, "files", PROMPT);
    fs::create_dir(path.join("sandboxes/files")).unwrap();
    for name in ["log-000000000000.jsonl", "alerts-000000000000.jsonl", ".summary.json.new"] {
        symlink(&target, path.join("sandboxes/files").join(name)).unwrap();
    }
    for alert in [agent.steal("call_a"), Agent::start(&store, "folder", PROMPT).steal("call_b")] {
        assert!(alert_lines(&path).contains(&alert_line(&alert)));
        assert_eq!(log(&path, &alert.sandbox).verify(Vec::new()).unwrap().anchored, 1);
    }
    drop(agent);
    symlink(&target, dir.path().join("export")).unwrap();
    assert!(log(&path, "files").export(&dir.path().join("export"), Owner::current()).is_err());

    assert_eq!(fs::read_to_string(&target).unwrap(), "kept\ntorn");
    assert_eq!(tree(&outside), [target]);
}

#[test]
fn root_follows_a_link_in_the_callers_home_only_to_the_callers_own_folder() {
    if !is_root() {
        return eprintln!("skipped: only root has more rights than the caller");
    }
    let dir = tempdir().unwrap();
    let [home, roots, callers] = ["home", "roots", "callers"].map(|name| dir.path().join(name));
    for (folder, uid) in [(&home, CALLER.uid), (&roots, 0), (&callers, CALLER.uid)] {
        fs::create_dir(folder).unwrap();
        lchown(folder, Some(uid), None).unwrap();
    }
    symlink(&roots, home.join("planted")).unwrap();
    symlink(&callers, home.join("own")).unwrap();

    let open = |path| Store::open(home.join(path), Options { owner: CALLER, ..Options::default() });
    assert!(open("planted").is_err() && open("planted/whoasked").is_err());
    assert!(tree(&roots).is_empty());
    assert!(open("own/whoasked").is_ok() && callers.join("whoasked/alerts.jsonl").exists());
}
