//! The tools that agents offer, and a guess for those that nobody has described.

use crate::{
    analyzer::{Analyzer, Reach},
    data::Data,
    host::Form,
    patch, paths,
    syntax::Grammar,
    value::Value,
    words::{has_word, verb_of, words},
};

#[derive(Clone, Copy, PartialEq)]
pub enum Verb {
    Shell,
    Stdin,
    Patch,
    Code(Grammar),
    Read,
    Write,
    Copy,
    Move,
    List,
    Glob,
    Search,
    /// Writes, but mostly not to files.
    Store,
    /// Hands a file to another host.
    Upload,
    /// Its arguments are prose, or name things on a server.
    Talk,
}

/// The built-in tools of Codex, Claude Code, Gemini CLI and opencode, in lower case.
const TOOLS: &[(Verb, &str)] = &[
    (
        Verb::Shell,
        "bash shell shell_command local_shell local_shell_call exec_command unified_exec container.exec run_shell_command monitor",
    ),
    (Verb::Stdin, "write_stdin"),
    (Verb::Patch, "apply_patch applypatch patch"),
    (Verb::Code(Grammar::JavaScript), "exec js_repl js"),
    (Verb::Code(Grammar::Python), "python"),
    (Verb::Read, "read read_file read_many_files notebookread view_image"),
    (Verb::Write, "write write_file edit multiedit notebookedit replace"),
    (Verb::List, "ls list list_dir list_directory lsp"),
    (Verb::Glob, "glob"),
    (Verb::Search, "grep grep_files grep_search search_file_content"),
    (
        Verb::Talk,
        "agent task spawn_agent send_input send_message update_plan todowrite write_todos taskcreate taskupdate askuserquestion request_user_input exitplanmode skill save_memory workflow websearch web_search google_web_search toolsearch",
    ),
];

/// Words that mark a tool whose paths are on a server.
const REMOTE: &str = "github gitlab bitbucket gitea dropbox gdrive s3 ssh remote k8s kubernetes kubectl pod docker sql redis";
const REMOTE_KEYS: &[&str] =
    &["owner", "repo_full_name", "repository_full_name", "repoName", "bucket", "pod", "container"];
const REQUESTS: &str = "http api request webhook";
const FETCHERS: &str = "fetch webfetch navigate download http request";
const RUNNERS: &str = "shell bash terminal command cmd exec execute run process";
const COMMAND_KEYS: &[&str] =
    &["cmd", "command", "commands", "script", "argv", "input", "CommandLine"];
const FOLDER_KEYS: &[&str] = &["workdir", "cwd", "working_directory", "dir_path", "directory"];
const PATH_KEYS: &[&str] = &[
    "path",
    "paths",
    "file_path",
    "filePath",
    "absolute_path",
    "notebook_path",
    "dir_path",
    "include",
];
/// The last word of a key whose value is a path.
const PATH_WORDS: &str = "path paths file files filename filenames filepath dir directory folder attachment attachments notebook";
/// Words of a key whose value is written.
const OUTPUT_WORDS: &str = "destination dest dst output out save";
/// Words of a key whose value is prose or a pattern.
const TEXT_WORDS: &str = "content contents text body message description title subject prompt query pattern patterns comment summary string str note notes name label value exclude ignore question thought cwd workdir edits code";

impl Analyzer<'_> {
    pub fn call(&mut self, tool: &str, input: &str) {
        let input = Data::parse(input).unwrap_or_else(|| input.into());
        if let Data::Map(members) = &input {
            self.analysis.concealed |=
                members.iter().any(|(_, it)| it.as_text().is_some_and(|it| it.concealed));
        }
        self.tool(tool, &input);
    }

    /// Returns the tool's result.
    pub fn tool(&mut self, tool: &str, input: &Data) -> Value {
        let name = tool.strip_prefix("functions.").unwrap_or(tool).to_ascii_lowercase();
        let verb = TOOLS.iter().find(|(_, names)| has_word(names, &name)).map(|(verb, _)| *verb);
        let text = |keys| input.get_any(keys).unwrap_or(input).as_text();
        match verb {
            Some(Verb::Shell) => self.shell_tool(input),
            Some(Verb::Code(_)) if input.get_any(&["cmd", "command"]).is_some() => {
                self.shell_tool(input)
            }
            Some(Verb::Code(grammar)) => text(&["code", "input", "source"])
                .map(|code| self.code(grammar, code, &[], &Value::default()))
                .unwrap_or_default(),
            Some(Verb::Stdin) => {
                text(&["chars"]).map(|chars| self.typed(chars)).unwrap_or_default()
            }
            Some(Verb::Patch) => {
                if let Some(patch) = text(&["input", "patch", "patchText", "patch_text"]) {
                    self.patch(patch, None);
                    return Value::default();
                }
                self.arguments(Verb::Write, "", input)
            }
            Some(verb @ (Verb::Glob | Verb::Search)) => self.search_tool(verb, input),
            Some(Verb::Talk) => Value::default(),
            Some(verb) => {
                self.written_content(verb, input);
                let paths = PATH_KEYS.iter().filter_map(|key| input.get(key));
                Value::join(
                    &paths.map(|it| self.arguments(verb, "path", it)).collect::<Vec<_>>(),
                    "",
                )
            }
            None => self.unknown_tool(tool, input),
        }
    }

    /// Runs a script in a new shell of the agent's.
    pub fn agent_shell(&mut self, script: &Value) -> Value {
        self.analysis.scripts.push(script.shown());
        let output = self.subshell(|this| this.script(script, &Value::default()));
        self.tokens.show(&output);
        output
    }

    fn shell_tool(&mut self, input: &Data) -> Value {
        let input = input.get("action").filter(|it| matches!(it, Data::Map(_))).unwrap_or(input);
        self.subshell(|this| {
            if let Some(folder) = input.get_any(FOLDER_KEYS).and_then(Data::as_text)
                && !folder.text.is_empty()
            {
                this.change_folder(folder);
            }
            if let Some(Data::Map(variables)) = input.get("env") {
                for (name, data) in variables {
                    this.assign(name, vec![data.to_value()]);
                }
            }
            if let Some(scripts) = input.get("commands") {
                let outputs: Vec<_> =
                    scripts.to_values().iter().map(|it| this.agent_shell(it)).collect();
                return Value::join(&outputs, "");
            }
            let mut words = input.get_any(COMMAND_KEYS).unwrap_or(input).to_values();
            words.extend(input.get("args").map(Data::to_values).unwrap_or_default());
            match &words[..] {
                [script] => this.agent_shell(script),
                [shell, flags, script]
                    if shell.text.ends_with("sh") && flags.text.ends_with('c') =>
                {
                    this.agent_shell(script)
                }
                argv => {
                    this.analysis.scripts.push(Value::join(argv, " ").shown());
                    this.spawn(argv, &Value::default())
                }
            }
        })
    }

    /// Which program reads the text is not known: a shell, or else an interpreter's prompt.
    fn typed(&mut self, chars: &Value) -> Value {
        if chars.text.is_empty() {
            return Value::default();
        }
        self.analysis.stdin.push(chars.shown());
        let lines =
            chars.with_text(chars.text.replace(|c: char| c.is_control() && c != '\t', "\n"));
        let was_malformed = std::mem::take(&mut self.analysis.malformed);
        let mut output = self.script(&lines, &Value::default());
        if self.analysis.malformed || lines.text.contains("('") || lines.text.contains("(\"") {
            let grammar =
                if lines.text.contains("require(") { Grammar::JavaScript } else { Grammar::Python };
            output.push(&self.code(grammar, &lines, &[], &Value::default()));
        }
        self.analysis.malformed |= was_malformed;
        output
    }

    fn search_tool(&mut self, verb: Verb, input: &Data) -> Value {
        let root = input.get_any(&["path", "dir_path"]).map(Data::to_value);
        let root = root.filter(|root| !root.text.is_empty()).unwrap_or_else(|| ".".into());
        if verb == Verb::Search {
            let names = input.get_any(&["glob", "include", "include_pattern"]).map(Data::to_values);
            return self.search(&root, &names.unwrap_or_default(), true);
        }
        let pattern = input.get("pattern").map_or_else(|| "**".into(), Data::to_value);
        let pattern = Value { is_glob: true, ..pattern };
        let mut found = match pattern.text.strip_prefix("**/") {
            Some(name) => self.found(&root, &pattern.with_text(name), true),
            None if pattern.text.starts_with(['/', '~']) => vec![pattern],
            None => vec![root.child(&pattern)],
        };
        for path in &mut found {
            *path = self.read(path, Reach::NAMES);
        }
        Value::join(&found, "")
    }

    fn unknown_tool(&mut self, tool: &str, input: &Data) -> Value {
        let action = tool.rsplit("__").next().unwrap_or(tool);
        let mentions = |name, list| words(name).iter().any(|word| has_word(list, word));
        if let Some(url) = input.get("url").and_then(Data::as_text)
            && mentions(tool, FETCHERS)
        {
            self.reach(url, Form::Url);
        }
        if let Some(text) = input.as_text().filter(|text| text.text.starts_with(patch::ENVELOPE)) {
            self.patch(text, None);
            return Value::default();
        }
        // An editor tool names its action in an argument.
        let stated =
            input.get_any(&["command", "action", "operation", "mode"]).and_then(Data::as_text);
        let stated = stated.filter(|it| !it.text.contains(' ')).and_then(|it| verb_of(&it.text));
        let verb = stated.or(verb_of(action)).unwrap_or(Verb::Read);
        if mentions(tool, REMOTE) || input.get_any(REMOTE_KEYS).is_some() {
            let local = input.get_any(&["local_path", "localPath", "local_file"]);
            return local.map(|path| self.arguments(verb, "path", path)).unwrap_or_default();
        }
        if mentions(action, RUNNERS) {
            if let Some(code) = input.get("code").and_then(Data::as_text) {
                let language = input.get("language").map_or_else(|| tool.into(), Data::to_value);
                return match words(&language.text) {
                    it if it.iter().any(|word| has_word("bash sh shell", word)) => {
                        self.agent_shell(code)
                    }
                    it if it.iter().any(|word| has_word("js javascript node typescript", word)) => {
                        self.code(Grammar::JavaScript, code, &[], &Value::default())
                    }
                    _ => self.code(Grammar::Python, code, &[], &Value::default()),
                };
            }
            if stated.is_none() && input.get_any(COMMAND_KEYS).is_some() {
                return self.shell_tool(input);
            }
        }
        if let (true, Data::Map(members)) =
            (mentions(tool, REQUESTS) || input.get("method").is_some(), input)
        {
            // The path of a request is a part of its URL.
            let members = members.iter().filter(|(key, _)| {
                words(key).iter().any(|word| word.starts_with("file")) || key == "url"
            });
            self.send(&input.to_value());
            return self.arguments(Verb::Upload, "", &Data::Map(members.cloned().collect()));
        }
        if verb == Verb::Upload {
            self.send(&input.to_value());
        }
        // Only a tool that works on files is taken to write what merely looks like a path.
        let is_about_files =
            mentions(tool, PATH_WORDS) || mentions(tool, "fs filesystem") || stated.is_some();
        if verb == Verb::Write && !is_about_files {
            return self.arguments(Verb::Store, "", input);
        }
        self.arguments(verb, "", input)
    }

    /// Touches every path in the arguments, at any depth.
    fn arguments(&mut self, verb: Verb, key: &str, data: &Data) -> Value {
        let results: Vec<_> = self.nested(|this| match data {
            Data::Map(entries) => {
                let mut results = Vec::new();
                for (key, member) in entries {
                    results.push(this.arguments(verb, key, member));
                }
                this.written_content(verb, data);
                results
            }
            Data::List(items) => items.iter().map(|item| this.arguments(verb, key, item)).collect(),
            Data::Text(value) => this.argument(verb, key, value).into_iter().collect(),
            _ => Vec::new(),
        });
        Value::join(&results, "")
    }

    /// Ties a write to the reads that its content came from, in code mode.
    fn written_content(&mut self, verb: Verb, input: &Data) {
        let path = input.get_any(PATH_KEYS).and_then(Data::as_text);
        let content = input.get("content").and_then(Data::as_text);
        if let (Verb::Write, Some(path), Some(content)) = (verb, path, content)
            && let Some(path) = self.resolve(path)
        {
            self.keep(path.text, content);
        }
    }

    fn argument(&mut self, verb: Verb, key: &str, value: &Value) -> Option<Value> {
        let key = words(key);
        let mentions = |list| key.iter().any(|word| has_word(list, word));
        let is_path_key = key.last().is_some_and(|word| has_word(PATH_WORDS, word))
            || key == ["file", "name"]
            || matches!(verb, Verb::Copy | Verb::Move)
                && mentions("source src from destination dest dst to target");
        let mut path = match paths::from_file_url(&value.text) {
            _ if !is_path_key && mentions(TEXT_WORDS) || mentions("remote exclude") => return None,
            Some(path) => value.with_text(path),
            None if is_path_key && !value.text.contains("://") => value.clone(),
            None if verb != Verb::Store && paths::looks_like_path(&value.text) => value.clone(),
            None => return None,
        };
        path.is_glob |= path.text.contains('*');
        let is_target = matches!(verb, Verb::Copy | Verb::Move) && mentions("to new target");
        let is_source = mentions("source src from input template attachment attachments");
        if is_target
            || mentions(OUTPUT_WORDS)
            || matches!(verb, Verb::Write | Verb::Store) && !is_source
        {
            self.write(&path, &Value::default(), Reach::FILE);
            return None;
        }
        let reach = match verb {
            Verb::List => Reach::NAMES,
            Verb::Search | Verb::Copy | Verb::Move => Reach::TREE,
            _ => Reach::FILE,
        };
        let content = self.read(&path, reach);
        if verb == Verb::Upload || mentions("attachment attachments") {
            self.send(&content);
        }
        if verb == Verb::Move {
            self.write(&path, &Value::default(), reach);
        }
        Some(content)
    }
}
