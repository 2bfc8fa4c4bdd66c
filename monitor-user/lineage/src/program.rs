//! What an `execve` really runs. A process chooses its own `argv[0]`, so that never counts.

use whoasked_record::{
    Exec,
    path::{absolute, file_name},
};

struct Interpreter {
    names: &'static str,
    /// Letters of the short options after which the code itself follows, and the long ones.
    inline: (&'static str, &'static str),
    /// Options whose value is the next argument.
    valued: &'static str,
    /// Starts of the options that load more code.
    loading: &'static str,
}

const SHELL: Interpreter = Interpreter {
    names: "sh dash bash zsh ksh ash fish",
    inline: ("c", ""),
    valued: "-o -O +o +O --rcfile --init-file",
    loading: "--rcfile --init-file",
};
const INTERPRETERS: [Interpreter; 5] = [
    SHELL,
    Interpreter { names: "python pypy", inline: ("c", ""), valued: "-W -X", loading: "" },
    Interpreter {
        names: "node nodejs",
        inline: ("ep", "--eval --print"),
        valued: "-r --require --import --loader --experimental-loader --input-type",
        loading: "-r --require --import --loader --experimental-loader --inspect",
    },
    Interpreter { names: "perl", inline: ("eE", ""), valued: "-I", loading: "-M -m -I -d" },
    Interpreter { names: "ruby php", inline: ("e", ""), valued: "-I -r -d", loading: "-r -I -d" },
];
const SCRIPT_ENDINGS: [&str; 6] = [".js", ".cjs", ".mjs", ".py", ".rb", "-cli"];

#[derive(Debug)]
pub struct Program {
    pub exec: Exec,
    pub code: Code,
    pub is_shell: bool,
    /// An option made the interpreter load other code first.
    pub loads_code: bool,
    first_argument: usize,
}

/// Where the instructions come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Code {
    Executable,
    /// At this absolute path.
    Script(String),
    /// As in `python -m pip`.
    Module(String),
    /// As in `sh -c`.
    Inline,
    Stdin,
}

impl Program {
    pub fn new(exec: Exec) -> Self {
        let interpreter = Interpreter::at(&exec.executable);
        let mut program = Self {
            exec,
            code: Code::Executable,
            is_shell: interpreter.is_some_and(|it| it.names == SHELL.names),
            loads_code: false,
            first_argument: 1,
        };
        if let Some(interpreter) = interpreter {
            program.interpret(interpreter);
        }
        program
    }

    /// The script, or else the executable.
    pub fn path(&self) -> &str {
        match &self.code {
            Code::Script(path) => path,
            _ => &self.exec.executable,
        }
    }

    /// What people call it: `npm` for `node /usr/lib/node_modules/npm/bin/npm-cli.js`.
    pub fn name(&self) -> &str {
        match &self.code {
            Code::Module(name) => name,
            _ => Self::name_at(self.path()),
        }
    }

    pub fn name_at(path: &str) -> &str {
        let shorten = |name, ending| str::strip_suffix(name, ending).unwrap_or(name);
        let name = SCRIPT_ENDINGS.into_iter().fold(file_name(path), shorten);
        // As in `pip3.12`.
        name.split_once("3.").map_or(name, |(stem, _)| &name[..stem.len() + 1])
    }

    /// The npm package that the script is part of.
    pub fn package(&self) -> Option<&str> {
        let (_, rest) = self.path().rsplit_once("/node_modules/")?;
        rest.split('/').next().filter(|name| !name.starts_with(['.', '@']))
    }

    /// Those that follow the script or module, if there is one.
    pub fn arguments(&self) -> &[String] {
        self.exec.argv.get(self.first_argument..).unwrap_or_default()
    }

    /// A shell or prompt that only runs what it is given.
    pub fn is_relay(&self) -> bool {
        self.code == Code::Stdin || (self.is_shell && self.code == Code::Inline)
    }

    /// Whether `other` lies in this program's folder or in a sibling of that folder.
    pub(crate) fn is_beside(&self, other: &Self) -> bool {
        self.path().rsplitn(3, '/').nth(2) == other.path().rsplitn(3, '/').nth(2)
    }

    fn interpret(&mut self, interpreter: &Interpreter) {
        let Exec { argv, cwd, requested, .. } = &self.exec;
        if let Some(script) = requested.as_ref().filter(|path| Interpreter::at(path).is_none()) {
            let at = argv.iter().take(3).position(|word| file_name(word) == file_name(script));
            self.first_argument = at.map_or(1, |at| at + 1);
            self.code = Code::Script(absolute(cwd, script));
            return;
        }
        self.code = Code::Stdin;
        let mut words = argv.iter().enumerate().skip(1);
        while let Some((at, word)) = words.next() {
            let letters = word.strip_prefix('-').filter(|rest| !rest.starts_with('-'));
            let mut loading = interpreter.loading.split_whitespace();
            if loading.any(|option| word.starts_with(option)) {
                self.loads_code = true;
            } else if letters.is_some_and(|it| it.contains(|c| interpreter.inline.0.contains(c)))
                || has_word(interpreter.inline.1, word)
            {
                self.code = Code::Inline;
                return;
            } else if word == "-" || (self.is_shell && word == "-s") {
                return;
            } else if !self.is_shell && letters.is_some_and(|it| it.ends_with('m')) {
                let Some((at, module)) = words.next() else { return };
                (self.code, self.first_argument) = (Code::Module(module.clone()), at + 1);
                return;
            } else if !word.starts_with(['-', '+']) {
                (self.code, self.first_argument) = (Code::Script(absolute(cwd, word)), at + 1);
                return;
            }
            if has_word(interpreter.valued, word) {
                words.next();
            }
        }
    }
}

impl Interpreter {
    fn at(path: &str) -> Option<&'static Self> {
        let name = file_name(path).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        INTERPRETERS.iter().find(|interpreter| has_word(interpreter.names, name))
    }
}

fn has_word(words: &str, word: &str) -> bool {
    words.split_whitespace().any(|known| known == word)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn program(executable: &str, requested: Option<&str>, argv: &str) -> Program {
        Program::new(Exec {
            executable: executable.into(),
            requested: requested.map(String::from),
            argv: argv.split_whitespace().map(String::from).collect(),
            cwd: "/repo".into(),
            ..Exec::default()
        })
    }

    #[test]
    fn the_name_is_that_of_what_runs() {
        for (executable, requested, argv, name, arguments) in [
            ("/bin/cat", Some("/tmp/ssh"), "ssh key", "cat", "key"),
            ("/bin/node", None, "node --no-warnings /lib/npm/bin/npm-cli.js ci", "npm", "ci"),
            ("/bin/python3.12", Some("/bin/python3"), "python3 -Im pip list", "pip", "list"),
            ("/bin/python3.12", Some("/bin/pip3.12"), "python3 /bin/pip3.12 list", "pip3", "list"),
            ("/bin/dash", Some("./gate.sh"), "/bin/sh -e ./gate.sh now", "gate.sh", "now"),
            ("/bin/bash", None, "bash -o pipefail -lc aws", "bash", "-o pipefail -lc aws"),
            ("/bin/bash", None, "", "bash", ""),
        ] {
            let program = program(executable, requested, argv);
            assert_eq!((program.name(), &*program.arguments().join(" ")), (name, arguments));
        }
    }

    #[test]
    fn code_comes_from_a_script_an_argument_or_standard_input() {
        assert_eq!(program("/bin/sh", None, "sh x/y").code, Code::Script("/repo/x/y".into()));
        assert_eq!(program("/bin/sh", None, "sh -s word").code, Code::Stdin);
        assert_eq!(program("/bin/python3", None, "python3 - word").code, Code::Stdin);
        assert_eq!(program("/bin/node", None, "node --eval 1").code, Code::Inline);
        let preloaded = program("/bin/node", None, "node -r ./hook.js /bin/npm");
        assert_eq!((preloaded.name(), preloaded.loads_code), ("npm", true));
    }
}
