//! Turns the texts that the probes gathered into file operations and execs.

use std::{borrow::Cow, collections::BTreeMap};

use whoasked_events::{Paths, mark, op, text};
use whoasked_record::{Exec, FileOp, Inode, Op, Outcome, ProcessId, Resolved, path::absolute};

/// The variables that name a home or a call, or that load code into a program.
const KEPT_VARIABLES: [&str; 18] = [
    "HOME",
    "CODEX_HOME",
    "CLAUDE_CONFIG_DIR",
    "CODEX_THREAD_ID",
    "LD_PRELOAD",
    "LD_AUDIT",
    "LD_LIBRARY_PATH",
    "BASH_ENV",
    "ENV",
    "NODE_OPTIONS",
    "PYTHONPATH",
    "PYTHONSTARTUP",
    "PERL5OPT",
    "RUBYOPT",
    "GIT_SSH",
    "GIT_SSH_COMMAND",
    "GIT_ASKPASS",
    "SSH_ASKPASS",
];

/// Stands for folders whose names could not be learned.
pub const UNKNOWN_FOLDER: &str = "/…";

#[derive(Clone, Copy)]
pub struct Texts<'a> {
    pub head: &'a Paths,
    pub text: &'a [u8],
}

/// A file operation, with the arguments that symlinks may yet change. `..` is not folded in them.
pub struct Operation {
    pub op: FileOp,
    pub spelled: Option<String>,
    pub spelled_source: Option<String>,
}

impl Texts<'_> {
    pub fn operation(self) -> Option<Operation> {
        let op = self.op()?;
        // `/dev/stderr` and its like can lead to a pipe or a socket, which has no name.
        if self.bytes(text::RESOLVED).first() == Some(&0) {
            return None;
        }
        let outcome = match self.head.result {
            _ if self.has(mark::ATTEMPTED) => Outcome::Attempted,
            0.. => Outcome::Succeeded,
            negated => Outcome::Failed(negated.saturating_neg()),
        };
        let spelled_source = match op {
            Op::Mount if !self.is_bind() => None,
            Op::Rename | Op::Exchange | Op::Link | Op::Mount => Some(self.spelled(text::SOURCE)),
            _ => None,
        };
        let source = match op {
            Op::Symlink => Some(self.string(text::SOURCE).into_owned()),
            _ => spelled_source.as_deref().map(|source| absolute("/", source)),
        };
        let mut op = FileOp { op, outcome, source, ..FileOp::default() };

        let has_argument = !self.bytes(text::ARGUMENT).is_empty();
        let spelled = self.spelled(text::ARGUMENT);
        if self.has(mark::RESOLVED) {
            op.path = self.resolved();
            op.inode = self.inode();
            op.requested =
                has_argument.then(|| absolute("/", &spelled)).filter(|path| *path != op.path);
            return Some(Operation { op, spelled: None, spelled_source: None });
        }
        op.path = absolute("/", &spelled);
        if has_argument {
            op.resolved = Resolved::Argument;
        } else if outcome != Outcome::Succeeded && op.op != Op::Chmod && op.op != Op::Chown {
            // An empty or unreadable path names nothing.
            return None;
        }
        Some(Operation { op, spelled: has_argument.then_some(spelled), spelled_source })
    }

    /// `arguments` holds the argument strings, and then the environment.
    pub fn exec(self, arguments: &[u8]) -> Exec {
        let (argv, env) = arguments.split_at((self.head.argv_bytes as usize).min(arguments.len()));
        let (executable, cwd) = (self.resolved(), absolute("/", &self.walked(text::BASE)));
        let requested = Some(self.string(text::ARGUMENT)).filter(|path| !path.is_empty());
        let pipe = |inode| Some(inode).filter(|inode| *inode != 0);
        Exec {
            process: ProcessId(self.head.header.process),
            requested: requested.map(|it| absolute(&cwd, &it)).filter(|it| *it != executable),
            executable,
            inode: self.inode().unwrap_or_default(),
            argv: strings(argv).map(Cow::into_owned).collect(),
            cwd,
            uid: self.head.uid,
            env: kept_variables(env),
            cgroup: Some(self.walked(text::SOURCE)).filter(|path| !path.is_empty()),
            stdin_pipe: pipe(self.head.stdin_pipe),
            stdout_pipe: pipe(self.head.stdout_pipe),
        }
    }

    /// Whether the path is not wholly known, although the operation took effect.
    pub fn is_obscured(self) -> bool {
        let lacks_name = self.has(mark::UNREADABLE) && !self.has(mark::RESOLVED);
        self.has(mark::CUT) || lacks_name && self.head.result >= 0
    }

    fn op(self) -> Option<Op> {
        const PROPAGATION: u64 = libc::MS_SHARED | libc::MS_PRIVATE | libc::MS_SLAVE;
        Some(match self.head.op as u8 {
            op::OPEN => {
                access(self.head.flags as i32, self.head.mode & libc::S_IFMT == libc::S_IFDIR)
            }
            op::CREATE => Op::Write,
            op::EXECUTE => Op::Execute,
            op::TRUNCATE => Op::Truncate,
            op::UNLINK => Op::Unlink,
            op::RENAME if self.head.flags & libc::RENAME_EXCHANGE != 0 => Op::Exchange,
            op::RENAME => Op::Rename,
            op::LINK => Op::Link,
            op::SYMLINK => Op::Symlink,
            op::MKDIR => Op::Mkdir,
            op::MKNOD => Op::Mknod,
            op::CHMOD => Op::Chmod,
            op::CHOWN => Op::Chown,
            // These put nothing new at the path.
            op::MOUNT if u64::from(self.head.flags) & (PROPAGATION | libc::MS_REMOUNT) != 0 => {
                None?
            }
            op::MOUNT => Op::Mount,
            _ => None?,
        })
    }

    /// Other mounts have a device or a label for a source, and no path.
    fn is_bind(self) -> bool {
        u64::from(self.head.flags) & (libc::MS_BIND | libc::MS_MOVE) != 0
            || self.bytes(text::SOURCE).first().is_none_or(|first| *first == b'/')
    }

    fn resolved(self) -> String {
        Some(self.walked(text::RESOLVED)).filter(|path| !path.is_empty()).unwrap_or("/".into())
    }

    /// An argument, after its base folder if it is relative.
    fn spelled(self, number: usize) -> String {
        let argument = self.string(number);
        let base = self.walked(number + 1);
        match argument.strip_prefix("/proc/self/fd/") {
            Some(rest) if !base.is_empty() => base + rest.trim_start_matches(char::is_numeric),
            _ if argument.starts_with('/') => argument.into_owned(),
            _ => format!("{base}/{argument}"),
        }
    }

    fn walked(self, number: usize) -> String {
        let names = self.bytes(number);
        let mut path = String::with_capacity(names.len());
        // A walk that leaves the process's root ends at a file system's own root, named `/`.
        let is_detached = names.ends_with(b"/\0");
        if is_detached || self.has(mark::CUT) && names.len() >= libc::PATH_MAX as usize {
            path.push_str(UNKNOWN_FOLDER);
        }
        for name in names.rsplit(|byte| *byte == 0).filter(|name| !matches!(**name, [] | [b'/'])) {
            path.extend(["/", &String::from_utf8_lossy(name)]);
        }
        path
    }

    fn inode(self) -> Option<Inode> {
        (self.head.inode != 0).then_some(Inode(self.head.device, self.head.inode))
    }

    fn has(self, mark: u32) -> bool {
        self.head.marks & mark != 0
    }

    fn string(&self, number: usize) -> Cow<'_, str> {
        String::from_utf8_lossy(self.bytes(number))
    }

    fn bytes(&self, number: usize) -> &[u8] {
        let start = number.checked_sub(1).map_or(0, |before| self.head.ends[before]);
        self.text.get(start.into()..self.head.ends[number].into()).unwrap_or_default()
    }
}

/// What an open with these flags is for.
pub fn access(flags: i32, is_folder: bool) -> Op {
    match flags & libc::O_ACCMODE {
        _ if flags & libc::O_PATH != 0 => Op::Locate,
        libc::O_WRONLY => Op::Write,
        libc::O_RDONLY if is_folder || flags & libc::O_DIRECTORY != 0 => Op::List,
        libc::O_RDONLY if flags & (libc::O_CREAT | libc::O_TRUNC) == 0 => Op::Read,
        _ => Op::ReadWrite,
    }
}

fn strings(bytes: &[u8]) -> impl Iterator<Item = Cow<'_, str>> {
    let strings = bytes.split_inclusive(|byte| *byte == 0);
    strings.map(|string| String::from_utf8_lossy(string.strip_suffix(&[0]).unwrap_or(string)))
}

pub fn kept_variables(env: &[u8]) -> BTreeMap<String, String> {
    let mut kept = BTreeMap::new();
    for variable in strings(env) {
        if let Some((name, value)) = variable.split_once('=')
            && (KEPT_VARIABLES.contains(&name) || name.ends_with("_CALL_ID"))
        {
            // Of two with one name, `getenv` gives the first.
            kept.entry(name.into()).or_insert_with(|| value.into());
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_texts<T>(mut head: Paths, texts: [&[u8]; 5], read: impl Fn(Texts) -> T) -> T {
        for number in 0..text::COUNT {
            head.ends[number] = texts[..=number].concat().len() as u16;
        }
        read(Texts { head: &head, text: &texts.concat() })
    }

    #[test]
    fn a_failed_open_is_its_argument_under_its_base() {
        let head = Paths { result: -2, flags: libc::O_WRONLY as u32, ..Paths::default() };
        let op = with_texts(head, [b"", b"../.ssh/id", b"repo\0me\0", b"", b""], |texts| {
            texts.operation().unwrap().op
        });
        assert_eq!((op.op, &*op.path), (Op::Write, "/me/.ssh/id"));
        assert_eq!((op.resolved, op.outcome), (Resolved::Argument, Outcome::Failed(2)));
    }

    #[test]
    fn any_texts_give_an_absolute_path() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..5000 {
            let texts = [(); 5].map(|()| {
                let length = random.usize(..12);
                (0..length).map(|_| b"\0/.a\xff"[random.usize(..5)]).collect::<Vec<_>>()
            });
            let (op, marks, flags) = (random.u16(..14), random.u32(..32), random.u32(..));
            let head = Paths { op, marks, flags, argv_bytes: random.u32(..9), ..Paths::default() };
            with_texts(head, texts.each_ref().map(Vec::as_slice), |event| {
                assert!(event.operation().is_none_or(|it| it.op.path.starts_with('/')));
                assert!(event.exec(&texts[0]).executable.starts_with('/'));
            });
        }
    }
}
