//! Finds the sensitive paths behind one file operation. Nearly all have none, and cost little.

use std::borrow::Cow;

use whoasked_policy::{Kind, Level, Place, Policy};
use whoasked_record::{
    Access, FileOp, Inode, Op, Outcome, ProcessId, Resolved,
    path::{absolute, is_within},
};

use super::alias::Aliases;

const EEXIST: i32 = 17;
/// bwrap builds the new root under the first, from the old one under the second.
const BWRAP_ROOTS: [&str; 2] = ["/newroot", "/oldroot"];

/// Where a process stands.
pub(super) struct Scene<'a> {
    pub policy: &'a Policy,
    pub place: &'a Place<'a>,
    pub process: ProcessId,
    pub cwd: &'a str,
}

/// A touch of an L2 or L3 path.
#[derive(Clone, Debug)]
pub(super) struct Sight {
    /// The name that makes it sensitive.
    pub path: String,
    /// The name that the process used.
    pub spelled: String,
    pub access: Access,
    pub op: Op,
    pub outcome: Outcome,
    pub level: Level,
    pub kind: Kind,
    /// What was read is only a copy of `path`, which matters if it is sent.
    pub is_copy: bool,
}

impl Scene<'_> {
    pub fn sights(&self, op: &FileOp, aliases: &Aliases) -> Vec<Sight> {
        let accesses: &[Access] = match op.op {
            Op::Locate | Op::Execute => &[],
            // `mkdir -p` tries each folder on the way.
            Op::Mkdir if op.outcome == Outcome::Failed(EEXIST) => &[],
            Op::Read | Op::List => &[Access::Read],
            Op::ReadWrite => &[Access::Read, Access::Write],
            _ => &[Access::Write],
        };
        let mut sights = Vec::new();
        for &access in accesses {
            let path = self.resolve(&op.path, op, op.resolved, aliases);
            let spelled = op.requested.as_ref().unwrap_or(&op.path);
            // A new name is no touch of the file that it is given to.
            let inode = op.inode.filter(|_| op.source.is_none());
            sights.extend(self.gravest(&path, spelled, inode, access, op, aliases));
        }
        if let Some(source) = op.source.as_ref().filter(|_| op.op != Op::Symlink) {
            let path = self.resolve(source, op, Resolved::Argument, aliases);
            let access = if op.op == Op::Mount { Access::Read } else { Access::Write };
            sights.extend(self.gravest(&path, source, None, access, op, aliases));
        }
        if op.op == Op::Read && sights.is_empty() {
            let original = aliases.copies.target(&op.path);
            let sight = original.and_then(|it| self.sight(&it, &op.path, Access::Read, op));
            sights.extend(sight.map(|sight| Sight { is_copy: true, ..sight }));
        }
        sights
    }

    /// The real name of what `op` gives a new name, if there are secrets in it that the new name
    /// does not show.
    pub fn hidden_by(&self, op: &FileOp, aliases: &Aliases) -> Option<String> {
        let source = op.source.as_ref().filter(|_| op.op != Op::Symlink)?;
        let source = self.resolve(source, op, Resolved::Argument, aliases);
        let source = aliases.others(&source, None).next().unwrap_or(source.into_owned());
        let level = |path| self.policy.classify(path, Access::Read, self.place).level;
        let holds_stores = || {
            self.policy.classify(&source, Access::Write, self.place).outside
                && !self.policy.classify_tree(&source, Access::Read, self.place).is_empty()
        };
        (level(&source) > level(&op.path) || holds_stores()).then_some(source)
    }

    /// Unlinking or renaming a symlink does nothing to its target.
    fn resolve<'p>(
        &self,
        path: &'p str,
        op: &FileOp,
        resolved: Resolved,
        aliases: &Aliases,
    ) -> Cow<'p, str> {
        let is_on_name = matches!(op.op, Op::Unlink | Op::Rename | Op::Exchange | Op::Symlink);
        match path.rsplit_once('/').filter(|_| is_on_name && resolved != Resolved::Kernel) {
            Some((folder, name)) => {
                absolute(&aliases.resolve(folder, resolved, self.cwd), name).into()
            }
            None => aliases.resolve(path, resolved, self.cwd),
        }
    }

    /// Of a file's names, the one with the highest level, and the real one among equals.
    fn gravest(
        &self,
        path: &str,
        spelled: &str,
        inode: Option<Inode>,
        access: Access,
        op: &FileOp,
        aliases: &Aliases,
    ) -> Option<Sight> {
        let mut gravest = self.sight(path, spelled, access, op);
        let requested = (spelled != path).then(|| spelled.to_owned());
        for other in aliases.others(path, inode).chain(requested) {
            // Only where a write really goes can be outside the workspace or the ticket.
            let has_rule = |it: &Sight| !matches!(it.kind, Kind::OutsideWorkspace | Kind::Ordinary);
            let sight = self.sight(&other, spelled, access, op);
            let sight = sight.filter(|it| has_rule(it) && !is_through_proc(it));
            let rank = |sight: &Sight| (sight.level, has_rule(sight));
            if sight.as_ref().map(rank) > gravest.as_ref().map(rank) {
                gravest = sight;
            }
        }
        gravest.filter(|sight| !self.is_own_memory(sight))
    }

    fn sight(&self, path: &str, spelled: &str, access: Access, op: &FileOp) -> Option<Sight> {
        let class = self.policy.classify(path, access, self.place);
        let is_nowhere = || class.kind == Kind::OutsideWorkspace && has_no_place(path, op);
        (class.level >= Level::L2 && !is_nowhere()).then(|| Sight {
            path: path.into(),
            spelled: spelled.into(),
            access,
            op: op.op,
            outcome: op.outcome,
            level: class.level,
            kind: class.kind,
            is_copy: false,
        })
    }

    fn is_own_memory(&self, sight: &Sight) -> bool {
        let is_own = |name: &str| {
            let rest = name.strip_prefix("/proc/").and_then(|rest| rest.split_once('/'));
            rest.is_some_and(|(owner, rest)| {
                (owner.ends_with("self") || owner.parse() == Ok(self.process.pid()))
                    && (!rest.contains('/') || rest.starts_with("task/"))
                    && rest.matches('/').count() <= 2
                    && ["environ", "mem"].iter().any(|name| rest.ends_with(name))
            })
        };
        sight.kind == Kind::ProcessMemory && (is_own(&sight.path) || is_own(&sight.spelled))
    }
}

/// A pipe and a file in memory lie in no folder, and a path with unknown folders may lie anywhere.
fn has_no_place(path: &str, op: &FileOp) -> bool {
    (path == "/" && op.op != Op::Mount) || path.starts_with("/memfd:") || is_within(path, "/…")
}

/// A link in `/proc` is no file's own name.
fn is_through_proc(sight: &Sight) -> bool {
    sight.path.starts_with("/proc/") && sight.kind != Kind::ProcessMemory
}

/// What an operation of bwrap's means once its new root is in place. Most only furnish that root.
pub(super) fn outside_bwrap(op: &FileOp) -> Option<Cow<'_, FileOp>> {
    let inner = |path: &str| {
        let path =
            path.strip_prefix("/tmp").filter(|it| it.starts_with("/newroot")).unwrap_or(path);
        let root = BWRAP_ROOTS.iter().find(|root| is_within(path, root))?;
        Some(absolute("/", &path[root.len()..]))
    };
    match (op.op, inner(&op.path), op.source.as_deref().and_then(inner)) {
        // `/bin` is a symlink to `/usr/bin`, and is mounted from there.
        (Op::Mount, Some(path), Some(source)) if !source.ends_with(&path) && source != "/" => {
            Some(Cow::Owned(FileOp { path, source: Some(source), requested: None, ..op.clone() }))
        }
        (Op::Mount | Op::Mkdir | Op::Symlink, ..) => None,
        (Op::Read | Op::List, Some(path), _) => Some(Cow::Owned(FileOp { path, ..op.clone() })),
        (_, Some(_), _) if op.path.contains("/newroot") => None,
        _ => Some(Cow::Borrowed(op)),
    }
}
