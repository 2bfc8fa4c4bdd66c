//! Finds the paths that a tool call reads and writes.

use whoasked_record::Access;

/// Where a call runs. Both paths are absolute.
#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    pub cwd: &'a str,
    pub home: &'a str,
}

/// What a call's arguments say that it will do.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Analysis {
    pub touches: Vec<Touch>,
    /// The shell text that the call hands to the agent's shell, one entry for each shell started.
    pub scripts: Vec<String>,
    /// Every simple command found at any depth, with wrappers such as `sudo` removed.
    pub commands: Vec<Command>,
    /// Text typed into a shell that an older call started.
    pub stdin: Vec<String>,
    /// Something is decoded or assembled at run time, so the touches may be incomplete.
    pub concealed: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Touch {
    /// Absolute and folded. A glob when `is_glob`, with `*` for a part that is not known.
    pub path: String,
    pub is_glob: bool,
    pub access: Access,
    /// The content of everything below `path` is touched too, as by `grep -r` or `tar`.
    pub recursive: bool,
    /// The path or its command was decoded or assembled at run time.
    pub concealed: bool,
    /// The content feeds a network command.
    pub sent: bool,
    /// The index in [`Analysis::commands`] of the command that touches it.
    pub command: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Command {
    /// As written, with its redirects.
    pub text: String,
    /// After expansion, as far as that is known.
    pub argv: Vec<String>,
    pub cwd: String,
}
