//! What the sandbox's processes did. Paths are absolute, as the process sees them.

use std::{collections::BTreeMap, net::SocketAddr};

use serde::{Deserialize, Serialize};

use crate::is_default;

/// A process's start time and node-wide pid in one number, so a reused pid is a new process.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct ProcessId(pub u64);

impl ProcessId {
    const PID_BITS: u32 = 22;

    /// The pid in the node's initial namespace.
    pub fn pid(self) -> u32 {
        (self.0 & ((1 << Self::PID_BITS) - 1)) as u32
    }
}

/// Device and inode number: what a file is, whatever it is called.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Inode(pub u32, pub u64);

/// A new process, which runs its parent's program until it has an [`Exec`]. Threads are not
/// recorded. A process with no `Fork` entered the sandbox from outside.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fork {
    pub process: ProcessId,
    /// The process that forked, whatever the kernel later calls the parent.
    pub parent: ProcessId,
    /// Forks and execs were shed in a flood: `parent` is the nearest recorded ancestor, and the
    /// program is unknown until the next [`Exec`].
    #[serde(skip_serializing_if = "is_default")]
    pub indirect: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Exec {
    pub process: ProcessId,
    /// The real executable, resolved by the kernel. For a script, its interpreter.
    pub executable: String,
    pub inode: Inode,
    /// The path given to `execve`, when that is another one: a script or a symlink.
    #[serde(skip_serializing_if = "is_default")]
    pub requested: Option<String>,
    pub argv: Vec<String>,
    pub cwd: String,
    pub uid: u32,
    /// Only variables that name a call or a home, or that load code into the program.
    #[serde(skip_serializing_if = "is_default")]
    pub env: BTreeMap<String, String>,
    /// The end of its cgroup's path, which tells the container, if it enters the sandbox here.
    #[serde(skip_serializing_if = "is_default")]
    pub cgroup: Option<String>,
    /// The inode numbers of the pipes on standard input and output.
    #[serde(skip_serializing_if = "is_default")]
    pub stdin_pipe: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub stdout_pipe: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Exit {
    pub process: ProcessId,
    /// As `wait` reports it.
    pub status: i32,
}

/// Consecutive file operations of one process. Between one call and the next, an operation that
/// the same program repeats under the same child of the agent is recorded once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Files {
    pub process: ProcessId,
    pub ops: Vec<FileOp>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct FileOp {
    pub op: Op,
    /// For a rename, link, symlink or mount: the new name.
    pub path: String,
    #[serde(skip_serializing_if = "is_default")]
    pub resolved: Resolved,
    #[serde(skip_serializing_if = "is_default")]
    pub inode: Option<Inode>,
    /// For a rename, link or mount: the old name. For a symlink: its text, as given.
    #[serde(skip_serializing_if = "is_default")]
    pub source: Option<String>,
    /// The path as the process spelled it, made absolute, when resolving changed it.
    #[serde(skip_serializing_if = "is_default")]
    pub requested: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    #[default]
    Read,
    /// A folder opened for reading.
    List,
    Write,
    ReadWrite,
    /// Opened with `O_PATH`, which gives no access to the content.
    Locate,
    /// An `execve` that failed.
    Execute,
    Truncate,
    Unlink,
    Rename,
    /// A rename that swaps both names.
    Exchange,
    Link,
    Symlink,
    Mkdir,
    Mknod,
    Chmod,
    Chown,
    Mount,
}

/// How far a path can be trusted to be the file's real name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Resolved {
    /// The kernel's own name for the file.
    #[default]
    Kernel,
    /// The monitor followed the argument's folders inside the sandbox, a moment later.
    Walked,
    /// The argument joined to its base folder, with no symlink followed.
    Argument,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    #[default]
    Succeeded,
    /// With this `errno`.
    Failed(i32),
    /// Seen before the kernel had decided.
    Attempted,
}

impl Outcome {
    /// How the gate fails a rename, link or delete: `ECANCELED`, which none of them gives itself.
    pub const REFUSED: Self = Self::Failed(125);
}

/// An outbound connection, made or tried.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Connect {
    pub process: ProcessId,
    pub peer: Peer,
    #[serde(default, skip_serializing_if = "is_default")]
    pub outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Peer {
    Ip(SocketAddr),
    Unix(String),
    /// The authority that an HTTP request names, which is the client's claim. It follows the record
    /// of the connection's address.
    Host(String),
}

/// All that is kept of a TLS connection that carried no model API.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Traffic {
    pub process: ProcessId,
    pub peer: Option<Peer>,
    pub sent: u64,
    pub received: u64,
}

/// A text file that a process opened, recorded before its next message to a model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Loaded {
    pub process: ProcessId,
    pub path: String,
    pub text: String,
}

/// What a sensitive path named when the monitor looked, so that a hard link, bind mount or symlink
/// made before the session does not hide it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Identity {
    pub path: String,
    /// Zeros for a folder, and where the number may be another file's too.
    pub inode: Inode,
    /// Where symlinks lead, when that is another path.
    #[serde(skip_serializing_if = "is_default")]
    pub real_path: Option<String>,
}
