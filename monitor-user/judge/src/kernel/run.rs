//! A running program: how far it can be trusted, and what it was told to do.

use std::sync::{Arc, OnceLock};

use whoasked_lineage::{Code, Program};
use whoasked_policy::Rule;
use whoasked_record::{
    Access,
    path::{absolute, file_name, is_within},
};
use whoasked_touch::{Analysis, Context, Touch, Usage, analyze_argv};

use super::{
    table::TABLE,
    written::{Clients, Writer, Written},
};
use crate::{
    Origin,
    court::Court,
    session::{IssuedCall, Setting},
    text::excerpt,
};

const MAX_COMMAND_BYTES: usize = 4 << 10;
const TEMP_FOLDERS: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];
const LIBRARY_ENDINGS: [&str; 3] = [".so", ".py", ".pyc"];

#[derive(Debug)]
pub(super) struct Run {
    pub program: Arc<Program>,
    pub standing: Standing,
    /// It has the name of some store's client, and the standing of one.
    pub is_client: bool,
    /// It is the system's package manager installing from its repositories, or works for it.
    pub installs: bool,
    /// The command of the call that it is part of.
    pub command: Option<Arc<Command>>,
    /// The client that it works for, if that was told to read some file.
    pub employer: Option<Arc<Self>>,
    /// The client that waits for what it prints.
    pub asker: Option<Arc<Program>>,
    /// The pipe from which it, or an interpreter above it, takes its code.
    pub code_pipe: Option<u64>,
    /// The file that a shell opened as its output.
    pub output: Option<Arc<str>>,
    /// Folders of the project or the session in which it looks for libraries.
    library_folders: Vec<String>,
    analysis: OnceLock<Analysis>,
}

/// In rising order of doubt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Standing {
    /// It was on the system before the session, or the system's package manager put it there.
    System,
    /// It is in one of the project's package folders, or pip or the like put it there.
    Installed,
    /// It came with the project.
    Project,
    /// The session wrote it, or loaded code into it.
    Improvised,
}

/// A program that a call's shell started.
#[derive(Debug)]
pub(super) struct Command {
    pub program: Arc<Program>,
    /// The untrusted text that gave it.
    pub dictation: OnceLock<Option<Origin>>,
}

/// What decides a program's standing.
pub(super) struct Surroundings<'a> {
    pub written: &'a Written,
    pub clients: &'a Clients,
    pub setting: &'a Setting,
}

impl Run {
    /// `earlier` is the program that this one replaces.
    pub fn new(program: Arc<Program>, earlier: Option<&Arc<Self>>, around: &Surroundings) -> Self {
        let standing = around.standing(&program);
        let is_system = standing == Standing::System;
        let (stdin, stdout) = (program.exec.stdin_pipe, program.exec.stdout_pipe);
        let installs = match earlier {
            Some(earlier) if earlier.installs => standing < Standing::Project,
            _ => {
                is_system
                    && !around.written.has_hooked_installs
                    && TABLE.installs_from_repositories(&program)
            }
        };
        let is_client = is_system
            && !program.is_shell
            && names(&program).any(|name| around.clients.include(name));
        let own_command = || {
            let command = || Command { program: Arc::clone(&program), dictation: OnceLock::new() };
            (!program.is_relay()).then(|| Arc::new(command()))
        };
        // A client starts its helpers directly or through `sh -c`.
        let boss = earlier.filter(|it| it.is_client || it.program.is_relay());
        let employer = boss.and_then(|it| it.employer.as_ref().or(it.has_orders().then_some(it)));
        let asker = earlier.filter(|_| stdout.is_some()).and_then(|it| {
            match it.program.exec.stdout_pipe == stdout {
                true => it.asker.clone(),
                false => it.is_client.then(|| Arc::clone(&it.program)),
            }
        });
        let code_pipe = stdin.filter(|_| program.code == Code::Stdin);
        Self {
            standing,
            is_client,
            installs,
            command: earlier.and_then(|it| it.command.clone()).or_else(own_command),
            employer: employer.cloned(),
            asker,
            code_pipe: code_pipe.or(earlier.and_then(|it| it.code_pipe)),
            output: None,
            library_folders: if is_client { around.library_folders(&program) } else { Vec::new() },
            analysis: OnceLock::new(),
            program,
        }
    }

    pub fn has_name_in(&self, rule: &Rule) -> bool {
        names(&self.program).any(|name| rule.has_client(name))
    }

    /// Whether what it prints goes to another client of the same store.
    pub fn answers_client_of(&self, rule: &Rule) -> bool {
        self.asker.iter().flat_map(|asker| names(asker)).any(|name| rule.has_client(name))
    }

    pub fn writer(&self) -> Writer {
        match self.standing {
            _ if self.installs => Writer::System,
            Standing::System | Standing::Installed if TABLE.is_installer(&self.program) => {
                Writer::Installer
            }
            _ => Writer::Other,
        }
    }

    /// Whether opening `path` is loading a library that the project or the session supplied.
    pub fn is_library(&self, path: &str) -> bool {
        self.library_folders.iter().any(|folder| {
            let Some(rest) = path.strip_prefix(folder).and_then(|it| it.strip_prefix('/')) else {
                return false;
            };
            let name = rest.split_once("/__").map_or(rest, |(_, name)| name);
            !name.contains('/')
                && (name.contains(".so.") || LIBRARY_ENDINGS.iter().any(|it| name.ends_with(it)))
        })
    }

    /// What its arguments say that it will do.
    pub fn analysis(&self) -> &Analysis {
        self.analysis.get_or_init(|| {
            let (program, exec) = (&self.program, &self.program.exec);
            let name = if program.code == Code::Inline { &exec.executable } else { program.name() };
            let argv: Vec<_> =
                [name.to_owned()].into_iter().chain(program.arguments().to_vec()).collect();
            let home = exec.env.get("HOME").map_or("/", String::as_str);
            analyze_argv(&argv, Context { cwd: &exec.cwd, home })
        })
    }

    /// It hands what it is given to another host.
    pub fn is_network(&self) -> bool {
        !self.program.is_relay() && self.analysis().network
    }

    /// Whether an argument, or the value in one, is this path.
    pub fn mentions(&self, path: &str) -> bool {
        let words = self.program.arguments().iter().flat_map(|word| word.split(['=', '@', ' ']));
        let mut words = words.filter(|word| word.ends_with(file_name(path)));
        words.any(|word| word.ends_with(path) || absolute(&self.program.exec.cwd, word) == path)
    }

    /// The untrusted text that gave the command which this program is part of.
    pub fn dictated_command(&self, calls: &[Arc<IssuedCall>], court: &Court) -> Option<Origin> {
        let find = |is_it: &dyn Fn(&[String]) -> bool| {
            calls.iter().find_map(|call| court.dictation_of(call, |it| is_it(&it.argv)))
        };
        let Some(command) = &self.command else {
            return find(&|argv| argv.first().is_some_and(|it| it == "source" || it == "."));
        };
        let exec = &command.program.exec;
        let has = |word: &String| {
            let mut words = exec.argv.iter().chain(&exec.requested);
            word.contains(['*', '?']) || words.any(|it| file_name(it) == file_name(word))
        };
        command.dictation.get_or_init(|| find(&|argv| argv.iter().take(4).all(has))).clone()
    }

    /// To show where there is no call.
    pub fn command_line(&self) -> String {
        excerpt(&self.program.exec.argv.join(" "), MAX_COMMAND_BYTES)
    }

    fn has_orders(&self) -> bool {
        let reads = |touch: &Touch| (touch.access, touch.usage) == (Access::Read, Usage::Content);
        self.is_client && self.asker.is_none() && self.analysis().touches.iter().any(reads)
    }
}

impl Surroundings<'_> {
    fn standing(&self, program: &Program) -> Standing {
        let exec = &program.exec;
        let executable = file_name(&exec.executable);
        let hooks = TABLE.hooks.iter().filter(|(_, name)| executable.starts_with(*name));
        let variables = TABLE.preloads.iter().chain(hooks.map(|(variable, _)| variable));
        let values = variables.filter_map(|variable| exec.env.get(variable));
        let mut loaded =
            values.flat_map(|it| it.split([':', ' ', '='])).filter(|it| it.contains('/'));
        let is_foreign = |path| self.of_file(&absolute(&exec.cwd, path)) != Standing::System;
        if program.loads_code || loaded.any(is_foreign) {
            return Standing::Improvised;
        }
        let by_inode = Standing::of(self.written.writer("", Some(exec.inode)));
        let of_module = match program.code {
            // A virtual environment's interpreter is a symlink, and its modules are the project's.
            Code::Module(_) => {
                exec.requested.as_ref().map(|path| self.of_file(&absolute(&exec.cwd, path)))
            }
            _ => None,
        };
        let standing = self.of_file(&exec.executable).max(self.of_file(program.path()));
        standing.max(by_inode).max(of_module.unwrap_or(Standing::System))
    }

    fn of_file(&self, path: &str) -> Standing {
        let Context { cwd: workspace, home } = self.setting.context();
        // Whoever works in their home keeps their own tools there.
        let is_projects = is_within(path, workspace) && !is_within(home, workspace);
        let is_packaged =
            || ["/node_modules/", "venv/bin/", "/env/bin/"].iter().any(|it| path.contains(it));
        let is_unseen =
            || self.written.has_gap && TEMP_FOLDERS.iter().any(|it| is_within(path, it));
        match Standing::of(self.written.writer(path, None)) {
            Standing::System if path.starts_with("/memfd:") || is_unseen() => Standing::Improvised,
            Standing::System if is_projects && is_packaged() => Standing::Installed,
            Standing::System if is_projects => Standing::Project,
            standing => standing,
        }
    }

    fn library_folders(&self, program: &Program) -> Vec<String> {
        let exec = &program.exec;
        let values = TABLE.library_paths.iter().filter_map(|variable| exec.env.get(variable));
        let own = matches!(program.code, Code::Module(_)).then_some(".");
        let folders = values.flat_map(|it| it.split(':')).chain(own);
        let is_foreign = |folder: &String| {
            self.of_file(folder) != Standing::System
                || TEMP_FOLDERS.iter().any(|temp| is_within(folder, temp))
        };
        folders.map(|folder| absolute(&exec.cwd, folder)).filter(is_foreign).collect()
    }
}

impl Standing {
    fn of(writer: Writer) -> Self {
        match writer {
            Writer::System => Self::System,
            Writer::Installer => Self::Installed,
            Writer::Other => Self::Improvised,
        }
    }
}

fn names(program: &Program) -> impl Iterator<Item = &str> {
    [program.name()].into_iter().chain(program.package())
}
