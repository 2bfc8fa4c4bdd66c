//! Finds the inodes of one guarded root, in one process's view of the files.

use std::{
    collections::VecDeque,
    fs::{self, File},
    os::fd::AsFd,
};

use foldhash::HashMap;
use rustix::fs::{FileType, ResolveFlags, Statx};
use whoasked_events::gate::{self, GUARDED, OPEN};
use whoasked_record::path::{absolute, file_name};

use super::{
    Guarded, Plan, Root,
    link::{Guard, Link, Mark, Order},
    marks::{self, Birth, InodeKey},
    names::Guards,
};
use crate::{
    inside::{View, link_to},
    procfs::{self, ProcessFolder},
};

const MAX_ENTRIES: usize = 20_000;
/// No file has this name, so a rule that covers it covers any.
const ANY_NAME: &str = "\u{1}";
/// On these, an open of the keeper's can fail or hang, and would take a stranger's with it.
const UNSAFE_FILE_SYSTEMS: [&str; 6] = ["fuse", "nfs", "cifs", "smb", "proc", "sysfs"];

/// A process's files, for the length of one survey.
pub struct Ground {
    view: View,
    /// By mount: its device, and its type if nothing on it may be marked.
    mounts: HashMap<u64, (u32, Option<String>)>,
}

/// Changes whenever a folder's entries do.
pub type Stamp = (InodeKey, (i64, u32));

#[derive(Default)]
pub struct Findings {
    /// The folders in which a change calls for another walk.
    pub stamps: Vec<(String, Option<Stamp>)>,
    /// With a path that leads to each.
    pub marks: HashMap<(InodeKey, Birth, Mark), String>,
    pub guards: Guards,
    pub faults: Vec<String>,
}

pub struct Walk<'a> {
    pub ground: &'a Ground,
    pub plan: &'a dyn Plan,
    pub link: &'a Link,
    pub sandbox: u32,
    pub salt: u64,
    /// What the last walk of this root marked.
    pub before: &'a Findings,
    pub found: Findings,
}

struct Node {
    path: String,
    file: File,
    stat: Statx,
}

impl Ground {
    pub fn of(folder: ProcessFolder) -> Option<Self> {
        let mountinfo = folder.read("mountinfo").ok()?;
        let mounts = procfs::mounts(&mountinfo).map(|it| {
            let is_unsafe = UNSAFE_FILE_SYSTEMS.iter().any(|kind| it.file_system.starts_with(kind));
            (it.id, (it.device, is_unsafe.then(|| it.file_system.into())))
        });
        Some(Self { mounts: mounts.collect(), view: View::of(folder).ok()? })
    }

    pub fn locate(&self, path: &str) -> Option<File> {
        self.view.locate(path, ResolveFlags::empty()).ok()
    }

    pub fn stamp(&self, path: &str) -> Option<Stamp> {
        self.node(path).map(|node| node.stamp())
    }

    pub fn list(&self, path: &str) -> Vec<String> {
        let entries = self.node(path).into_iter().flat_map(|node| node.entries());
        entries.take(MAX_ENTRIES).map(|(name, _)| name).collect()
    }

    fn node(&self, path: &str) -> Option<Node> {
        let file = self.locate(path)?;
        Some(Node { path: path.into(), stat: marks::inspect(file.as_fd()).ok()?, file })
    }
}

impl Walk<'_> {
    pub fn run(mut self, root: &Root) -> Findings {
        let parent = absolute(&root.path, "..");
        let mut above = std::iter::successors(Some(parent.clone()), |path| {
            (path != "/").then(|| absolute(path, ".."))
        });
        let Some(folder) = above.find_map(|path| self.ground.node(&path)) else {
            return self.found;
        };
        self.found.stamps.push((folder.path.clone(), Some(folder.stamp())));
        if folder.path != parent {
            return self.found;
        }
        let node = self.ground.node(&root.path);
        if let Some(guard) = self.guard(&root.path) {
            self.entry(&folder, &root.path, guard, node.as_ref().is_some_and(Node::is_folder));
        }
        match node {
            Some(node) if node.is_folder() => self.tree(root),
            Some(node) => self.file(&node),
            None => {}
        }
        self.found
    }

    /// Guards a name, whether or not a file has it yet.
    fn entry(&mut self, folder: &Node, path: &str, guard: Guard, is_folder: bool) {
        let Some((real, key)) = self.identify(folder) else { return };
        self.found.guards.entries.insert(gate::entry(key, file_name(path)), GUARDED);
        if !is_folder {
            let (sandbox, name) = (self.sandbox, absolute(&real, file_name(path)));
            self.link.order(&Order::Name { sandbox, real: name, guard }, None);
            self.mark(folder, Mark::Folder { real, all: None });
        }
    }

    /// Breadth first, and through no symlink to a folder, which could lead to the whole disk.
    fn tree(&mut self, root: &Root) {
        let (mut queue, mut entries) = (VecDeque::from([(root.path.clone(), root.depth)]), 0);
        while let Some((path, depth)) = queue.pop_front() {
            let Some(folder) = self.ground.node(&path).filter(|_| depth > 0) else { continue };
            self.found.stamps.push((path.clone(), Some(folder.stamp())));
            let all = self.plan.guards(&absolute(&path, ANY_NAME));
            let key = all.and_then(|guarded| self.whole_folder(&folder, guarded));
            for (name, is_folder) in folder.entries() {
                entries += usize::from(is_folder || root.has_files);
                if entries > MAX_ENTRIES {
                    let path = &root.path;
                    let fault = format!("only the first {MAX_ENTRIES} files of {path} are guarded");
                    return self.found.faults.push(fault);
                }
                let path = absolute(&path, &name);
                if is_folder {
                    queue.push_back((path, depth - 1));
                } else if root.has_files {
                    self.child(&folder, key, &path);
                }
            }
        }
    }

    fn whole_folder(&mut self, folder: &Node, guarded: Guarded) -> Option<u64> {
        let (real, key) = self.identify(folder)?;
        self.found.guards.entries.insert(key, GUARDED);
        let all = Some(Guard { name: folder.path.clone(), guarded });
        self.mark(folder, Mark::Folder { real, all });
        Some(key)
    }

    /// `key` is the folder's, if all of it is guarded.
    fn child(&mut self, folder: &Node, key: Option<u64>, path: &str) {
        let Some(guard) = self.guard(path) else {
            let exception = key.map(|key| (gate::entry(key, file_name(path)), OPEN));
            return self.found.guards.entries.extend(exception);
        };
        if key.is_none() {
            self.entry(folder, path, guard, false);
        }
        self.ground.node(path).inspect(|node| self.file(node));
    }

    /// The mark on the inode follows the file through hard links, renames and mounts.
    fn file(&mut self, node: &Node) {
        let is_regular =
            FileType::from_raw_mode(node.stat.stx_mode.into()) == FileType::RegularFile;
        let Some(guard) = self.guard(&node.path).filter(|_| is_regular) else { return };
        self.mark(node, Mark::File(guard.clone()));
        // Behind a symlink, the file is replaced in another folder.
        let real = self.ground.view.name_of(&node.file).unwrap_or_default();
        let own = self.found.guards.folders.last().map(|it| absolute(&it.0, file_name(&node.path)));
        if own.is_some_and(|own| own != real)
            && let Some(folder) =
                self.ground.node(&absolute(&real, "..")).filter(|_| !real.is_empty())
        {
            self.found.stamps.push((folder.path.clone(), Some(folder.stamp())));
            self.entry(&folder, &real, guard, false);
        }
    }

    fn mark(&mut self, node: &Node, mark: Mark) {
        if let Some((_, Some(kind))) = self.ground.mounts.get(&node.stat.stx_mnt_id) {
            let fault = format!("opens on {kind} are not held, such as those of {}", node.path);
            let is_first = self.found.faults.is_empty() && matches!(mark, Mark::File(_));
            return self.found.faults.extend(is_first.then_some(fault));
        }
        let known = (marks::key_of(&node.stat), marks::birth_of(&node.stat), mark);
        if !self.before.marks.contains_key(&known) && !self.found.marks.contains_key(&known) {
            let order = Order::Mark { sandbox: self.sandbox, mark: known.2.clone() };
            self.link.order(&order, Some(node.file.as_fd()));
        }
        self.found.marks.insert(known, node.path.clone());
    }

    /// A folder's real path, and its key in the kernel's table.
    fn identify(&mut self, folder: &Node) -> Option<(String, u64)> {
        let real = self.ground.view.name_of(&folder.file).filter(|_| folder.is_folder())?;
        let Statx { stx_mnt_id, stx_dev_major, stx_dev_minor, stx_ino, .. } = folder.stat;
        // A mount above the process's root is not in its list.
        let device = self.ground.mounts.get(&stx_mnt_id).map(|mount| mount.0);
        let device = device.unwrap_or(procfs::device(stx_dev_major, stx_dev_minor));
        let key = gate::folder(self.salt, device, stx_ino);
        let folders = &mut self.found.guards.folders;
        if folders.last().is_none_or(|last| last.1 != key) {
            folders.extend([(folder.path.clone(), key), (real.clone(), key)]);
        }
        Some((real, key))
    }

    fn guard(&self, path: &str) -> Option<Guard> {
        self.plan.guards(path).map(|guarded| Guard { name: path.into(), guarded })
    }
}

impl Node {
    fn is_folder(&self) -> bool {
        FileType::from_raw_mode(self.stat.stx_mode.into()) == FileType::Directory
    }

    fn stamp(&self) -> Stamp {
        (marks::key_of(&self.stat), (self.stat.stx_ctime.tv_sec, self.stat.stx_ctime.tv_nsec))
    }

    /// Each name, and whether it is that of a folder.
    fn entries(&self) -> impl Iterator<Item = (String, bool)> + use<> {
        let entries = fs::read_dir(link_to(&self.file)).into_iter().flatten().flatten();
        entries.filter_map(|entry| {
            Some((entry.file_name().into_string().ok()?, entry.file_type().ok()?.is_dir()))
        })
    }
}
