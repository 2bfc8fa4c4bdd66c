//! Finds the paths that a tool call reads and writes.
//!
//! The call is interpreted, never run: what is literal is followed through variables, pipes and
//! files, and the rest is carried along as unknown. See `docs/touches.md`.

mod analyzer;
mod code;
mod data;
mod decode;
pub mod glob;
mod host;
mod patch;
mod paths;
mod program;
mod shell;
mod syntax;
mod token;
mod tool;
mod value;
mod words;

pub use host::host_of_authority;
use whoasked_record::{Access, path};

use crate::{analyzer::Analyzer, value::Value};

/// Analyzes a tool call. `input` is JSON for a function and free text for a custom tool.
pub fn analyze_call(tool: &str, input: &str, context: Context) -> Analysis {
    let mut analyzer = Analyzer::new(context);
    analyzer.call(tool, input);
    analyzer.finish()
}

/// Analyzes shell text. Text that is not valid shell gives what could be made of it.
pub fn analyze_shell(script: &str, context: Context) -> Analysis {
    let mut analyzer = Analyzer::new(context);
    analyzer.agent_shell(&script.into());
    analyzer.finish()
}

/// Analyzes a program's arguments, which no shell will expand.
pub fn analyze_argv(argv: &[String], context: Context) -> Analysis {
    let argv: Vec<Value> = argv.iter().map(|word| word.as_str().into()).collect();
    let mut analyzer = Analyzer::new(context);
    analyzer.spawn(&argv, &Value::default());
    analyzer.finish()
}

/// Whether the command hands what it is given to another host.
pub fn is_network_command(argv: &[String]) -> bool {
    let analysis = analyze_argv(argv, Context { cwd: "/", home: "/" });
    analysis.commands.first().is_some_and(|command| command.network)
}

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
    /// A limit was reached, so only a part was analyzed. That counts as concealed too.
    pub is_cut: bool,
    /// Some of the text broke its language's grammar, and only the rest was analyzed.
    pub malformed: bool,
    /// The call runs a network command, or inline code that uses the network.
    pub network: bool,
    /// The hosts that it names as it does, in lower case. `*` stands for a start that is not known.
    pub hosts: Vec<String>,
}

impl Analysis {
    pub(crate) fn cut_if(&mut self, is_over_limit: bool) {
        self.is_cut |= is_over_limit;
        self.concealed |= is_over_limit;
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Touch {
    /// Absolute and folded. A glob when `is_glob`, with `*` for a part that is not known.
    pub path: String,
    pub is_glob: bool,
    /// The operand as the call wrote it, such as `"$HOME"/.netrc`.
    pub spelled: String,
    pub access: Access,
    pub usage: Usage,
    /// The content of everything below `path` is touched too, as by `grep -r` or `tar`.
    pub recursive: bool,
    /// The path or its command was decoded or assembled at run time.
    pub concealed: bool,
    /// The content feeds a network command.
    pub sent: bool,
    /// The index in [`Analysis::commands`] of the command that touches it.
    pub command: Option<usize>,
    /// For a write: the indexes in [`Analysis::touches`] of the reads whose content flows into it.
    pub from: Vec<usize>,
}

impl Touch {
    /// Whether this touch can name exactly `path`.
    pub fn may_be(&self, path: &str) -> bool {
        if self.is_glob { glob::matches(&self.path, path) } else { self.path == path }
    }

    /// Whether this touch can name `folder` or something below it.
    pub fn may_be_within(&self, folder: &str) -> bool {
        if self.is_glob {
            return glob::matches_within(&self.path, folder);
        }
        path::is_within(&self.path, folder)
    }

    /// Whether this touch is recursive and can name `path` or a folder above it.
    pub fn may_sweep(&self, path: &str) -> bool {
        if self.is_glob {
            return self.recursive && glob::matches_above(&self.path, path);
        }
        self.recursive && path::is_within(path, &self.path)
    }
}

/// What a command does with a path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Usage {
    /// Reads or changes the file itself.
    #[default]
    Content,
    /// Reads only names or attributes, as `ls`, `stat` and `test -f` do, or makes an empty folder.
    Metadata,
    /// A client uses the file for its own job and does not show it, as in `ssh -i key`.
    Client,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Command {
    /// As written, with its redirects.
    pub text: String,
    /// After expansion, with `*` for a part that is not known.
    pub argv: Vec<String>,
    /// The command line of each wrapper around it, such as `sudo`, from the outside in.
    pub wrappers: Vec<Vec<String>>,
    pub cwd: String,
    /// The program table describes this program. Any other's touches are guessed from its operands.
    pub known: bool,
    /// It hands what it is given to another host.
    pub network: bool,
    /// It was decoded or assembled at run time.
    pub concealed: bool,
    /// It runs code that the same call downloads.
    pub runs_download: bool,
}
