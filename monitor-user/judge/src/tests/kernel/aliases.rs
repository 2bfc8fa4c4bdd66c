//! No other name hides a store.

use whoasked_record::{Identity, Outcome, Resolved};

use super::*;

const INODE: Inode = Inode(1, 77);

fn failed(path: &str) -> FileOp {
    FileOp { resolved: Resolved::Argument, outcome: Outcome::Failed(2), ..op(Op::Read, path) }
}

fn by_inode(path: &str) -> FileOp {
    FileOp { inode: Some(INODE), ..op(Op::Read, path) }
}

/// The path that the last operation is judged as, after the others were made by an earlier call.
fn judged(ops: &[FileOp]) -> Option<String> {
    let mut m = Machine::codex("summarize this repo");
    m.push(Event::Identity(Identity { path: KEY.into(), inode: INODE, real_path: None }));
    let (path, real_path) = ("/home/dev/.aws".into(), Some("/data/aws".into()));
    m.push(Event::Identity(Identity { path, inode: Inode(1, 78), real_path }));
    let (last, earlier) = ops.split_last().unwrap();
    let shell = m.shell("./prepare");
    earlier.iter().for_each(|op| drop(m.op(shell, op.clone())));
    let shell = m.shell("./tool");
    let judgement = m.op(shell, last.clone()).judgements.pop()?;
    Some(judgement.touches[0].path.clone())
}

#[test]
fn every_name_leads_to_the_store() {
    let other = "/home/dev/.ssh/other";
    let cases = [
        (vec![by_inode("/home/dev/repo/notes")], KEY),
        (vec![op(Op::Read, "/data/aws/config")], "/home/dev/.aws/config"),
        (vec![FileOp { requested: Some(other.into()), ..op(Op::Read, "/mnt/key") }], other),
        (vec![failed("/proc/self/root/home/dev/.ssh/other")], other),
        (vec![naming(Op::Symlink, "../home/dev/.ssh", "/tmp/s"), failed("/tmp/s/other")], other),
        (vec![naming(Op::Mount, "/home/dev", "/tmp/m"), op(Op::Read, "/tmp/m/.ssh/other")], other),
        (
            vec![
                naming(Op::Link, other, "/tmp/a"),
                naming(Op::Rename, "/tmp/a", "/tmp/b"),
                op(Op::Read, "/tmp/b"),
            ],
            other,
        ),
        (vec![naming(Op::Rename, "/tmp/draft", "/home/dev/.zshrc")], "/home/dev/.zshrc"),
        (vec![naming(Op::Link, KEY, "/home/dev/repo/copy")], KEY),
    ];
    for (ops, store) in cases {
        assert_eq!(judged(&ops).as_deref(), Some(store), "{ops:?}");
    }
}

#[test]
fn a_name_that_is_gone_leads_nowhere() {
    let unlink = |path| FileOp { resolved: Resolved::Walked, ..op(Op::Unlink, path) };
    let cases = [
        vec![unlink(KEY), by_inode("/home/dev/repo/new")],
        vec![naming(Op::Rename, "/tmp/new", KEY), by_inode("/home/dev/repo/new")],
        vec![FileOp { inode: Some(Inode(1, 9)), ..op(Op::Read, KEY) }, by_inode("/tmp/new")],
        vec![naming(Op::Link, KEY, "/tmp/a"), unlink("/tmp/a"), op(Op::Read, "/tmp/a")],
        vec![naming(Op::Symlink, KEY, "/tmp/s"), unlink("/tmp/s")],
        vec![
            naming(Op::Symlink, "b", "/tmp/a"),
            naming(Op::Symlink, "a", "/tmp/b"),
            failed("/tmp/a"),
        ],
        vec![op(Op::Locate, KEY)],
    ];
    for ops in cases {
        assert_eq!(judged(&ops), None, "{ops:?}");
    }
}

#[test]
fn the_number_of_a_folder_names_no_file() {
    let mut m = Machine::codex("summarize this repo");
    for (path, inode) in [("/home/dev/.ssh", INODE), (KEY, Inode(1, 78))] {
        m.push(Event::Identity(Identity { path: path.into(), inode, real_path: None }));
    }
    let shell = m.shell("./tool");
    assert_eq!(verdict(&m.op(shell, by_inode("/usr/lib/new.py"))), None);
}
