//! What library functions do, and the agent's tools in code mode.

use whoasked_record::path;

use super::{
    Walk,
    expression::joined,
    method::{decoded, pairs},
};
use crate::{
    analyzer::Reach,
    data::Data,
    decode,
    host::Form,
    paths, program,
    tool::Verb,
    value::Value,
    words::{has_word, verb_of},
};

const NETWORK_MODULES: &str = "fetch axios got request superagent undici node-fetch http https http2 net tls dgram dns \
    ws WebSocket XMLHttpRequest nodemailer requests httpx aiohttp urllib urllib2 urllib3 socket smtplib \
    ftplib telnetlib paramiko boto3 websocket websockets pycurl urlopen";
const SHELLS: &str = "os.system os.popen subprocess.getoutput subprocess.getstatusoutput child_process.exec \
    asyncio.create_subprocess_shell $ Bun.$";
const SPAWNERS: &str = "subprocess child_process execa pty";
/// Functions that give back their first argument, as far as paths and content go.
const UNCHANGED: &str = "str String bytes list sorted tuple set Promise.all Promise.allSettled Promise.resolve Array.from \
    os.fspath os.path.expanduser os.path.abspath os.path.realpath os.path.normpath path.normalize \
    fs.realpath shlex.quote zlib.decompress gzip.decompress zlib.gunzip zlib.inflate util.promisify \
    textwrap.dedent String.raw compile URL url.fileURLToPath";

impl Walk<'_, '_> {
    pub(super) fn library_member(&mut self, module: &str, key: &str) -> Data {
        match (module, key) {
            ("process.env" | "os.environ" | "Bun.env", name)
                if !has_word("get copy items", name) =>
            {
                self.environment(name)
            }
            ("sys" | "process", "argv") => {
                let arguments = self.arguments.iter().map(|argument| argument.clone().into());
                Data::List([Data::default()].into_iter().chain(arguments).collect())
            }
            ("sys" | "process", "stdin") => {
                Data::File { path: Value::unknown().into(), content: self.input.clone().into() }
            }
            ("os" | "path" | "os.path", "sep") => "/".into(),
            ("globalThis" | "global" | "builtins" | "__builtins__", _) => Data::Name(key.into()),
            (_, "promises" | "default" | "posix") => Data::Name(module.into()),
            _ if module.len() + key.len() > 128 => Data::Name(module.into()),
            _ => Data::Name(format!("{module}.{key}")),
        }
    }

    pub(super) fn library(&mut self, name: &str, arguments: &[Data]) -> Data {
        let name = name.strip_suffix("Sync").unwrap_or(name);
        if let Some(tool) = name.strip_prefix("tools.") {
            return self.analyzer.tool(tool, arguments.first().unwrap_or(&Data::default())).into();
        }
        let result = self
            .pure_function(name, arguments)
            .or_else(|| self.file_function(name, arguments))
            .or_else(|| self.process_function(name, arguments));
        if let Some(result) = result {
            self.call_back(arguments, &result);
            return result;
        }
        let callee = Data::Name(name.chars().take(128).collect());
        let mut given = Data::blend(arguments);
        if is_network(&callee) {
            self.network_function(name, arguments, given);
            self.call_back(arguments, &callee);
            return callee;
        }
        given.absorb(&self.guessed_function(name, arguments));
        let method = name.rsplit('.').next().unwrap_or(name);
        if matches!(self.variables.get(method), Some(Data::Function(_)))
            || !given.sources.is_empty()
        {
            return self.user_method(&given.into(), method, arguments);
        }
        self.call_back(arguments, &Data::default());
        callee
    }

    fn pure_function(&mut self, name: &str, arguments: &[Data]) -> Option<Data> {
        let first = || arguments.first().map_or_else(Value::unknown, Data::to_value);
        let second = || arguments.get(1).map(|it| it.to_value().text).unwrap_or_default();
        let value = match name.strip_prefix("pathlib.").unwrap_or(name) {
            name if has_word(UNCHANGED, name)
                && !matches!(arguments, [Data::List(_)] if name == "bytes") =>
            {
                return arguments.first().cloned();
            }
            "require" | "__import__" | "importlib.import_module"
                if !first().text.starts_with(['/', '.', '~']) =>
            {
                return Some(Data::Name(module_name(&first().text)));
            }
            "Path" | "PosixPath" | "PurePath" | "os.path.join" | "path.resolve" => {
                joined(arguments)
            }
            "path.join" => Value::join(&Data::List(arguments.into()).to_values(), "/"),
            "Path.home" | "os.homedir" => self.environment("HOME").to_value(),
            "Path.cwd" | "os.getcwd" | "process.cwd" => self.environment("PWD").to_value(),
            "os.getlogin" | "getpass.getuser" => self.environment("USER").to_value(),
            "os.tmpdir" | "tempfile.gettempdir" => "/tmp".into(),
            "tempfile.mkdtemp" | "tempfile.TemporaryDirectory" => {
                self.analyzer.temporary("/tmp/tmp")
            }
            "os.getenv" | "os.environ.get" | "Deno.env.get" => {
                let set = self.environment(&first().text);
                return Some(self.operate(
                    set,
                    "or",
                    arguments.get(1).cloned().unwrap_or_default(),
                ));
            }
            "os.path.expandvars" => self.analyzer.expand_text(&first().text),
            "os.path.dirname" | "path.dirname" => {
                first().with_text(program::folder_of(&first().text))
            }
            "os.path.basename" | "path.basename" => {
                first().with_text(path::file_name(&first().text))
            }
            "atob" | "base64.b64decode" | "base64.urlsafe_b64decode" | "base64.decodebytes" => {
                decode::base64(&first())
            }
            "base64.b32decode" => decode::base32(&first()),
            "bytes.fromhex" | "bytearray.fromhex" | "binascii.unhexlify" => decode::hex(&first()),
            "Buffer.from" | "codecs.decode"
                if first().sources.is_empty() && matches!(arguments, [Data::Text(_), ..]) =>
            {
                decoded(&first(), &second())
            }
            "decodeURIComponent" | "unescape" | "urllib.parse.unquote" => decode::percent(&first()),
            "chr" | "bytes" | "Buffer.from" | "String.fromCharCode" | "String.fromCodePoint" => {
                characters(arguments)?
            }
            "JSON.stringify" | "json.dumps" if arguments.first()?.as_text().is_some() => {
                first().with_text(format!("{:?}", first().text))
            }
            "shlex.split" => return Some(Data::List(first().words().map(Data::from).collect())),
            "Object.entries" => {
                return if let Data::Map(entries) = arguments.first()? {
                    Some(pairs(entries))
                } else {
                    None
                };
            }
            "getattr" => return Some(self.member(arguments.first()?, &second())),
            "map" => {
                let items = arguments.get(1)?.items().iter();
                return Some(Data::List(
                    items.map(|it| self.apply(&arguments[0], std::slice::from_ref(it))).collect(),
                ));
            }
            "print"
            | "console.log"
            | "sys.stdout.write"
            | "process.stdout.write"
            | "sys.stdout.buffer.write" => {
                let shown =
                    arguments.iter().filter(|it| it.get("file").is_none()).map(Data::to_value);
                let mut line = Value::join(&shown.collect::<Vec<_>>(), " ");
                line.text.push('\n');
                match arguments.last().and_then(|keywords| keywords.get("file")) {
                    Some(Data::File { path, .. }) => self.analyzer.write(path, &line, Reach::FILE),
                    _ => self.output.push(&line),
                }
                Value::default()
            }
            _ => return None,
        };
        Some(value.into())
    }

    fn process_function(&mut self, name: &str, arguments: &[Data]) -> Option<Data> {
        let first = arguments.first()?;
        if has_word("eval exec Function vm.runInThisContext", name) {
            return Some(
                self.analyzer
                    .code(self.grammar, &first.to_value(), self.arguments, self.input)
                    .into(),
            );
        }
        let root = name.split('.').next().unwrap_or(name);
        let is_spawner = has_word(SPAWNERS, root) && name.matches('.').count() < 2
            || name == "Bun.spawn"
            || name.starts_with("os.exec");
        if !is_spawner && !has_word(SHELLS, name) {
            return None;
        }
        let options = arguments.iter().rfind(|it| matches!(it, Data::Map(_)));
        let option = |keys| options.and_then(|it| it.get_any(keys)).map(Data::to_value);
        let mut argv = first.get("args").unwrap_or(first).to_values();
        if let Some(Data::List(more)) = arguments.get(1) {
            argv.truncate(usize::from(!name.starts_with("os.exec")));
            argv.extend(more.iter().map(Data::to_value));
        }
        let input = option(&["input", "stdin"]).unwrap_or_default();
        let output = self.analyzer.subshell(|analyzer| {
            option(&["cwd"]).iter().for_each(|folder| analyzer.change_folder(folder));
            match &argv[..] {
                [script] => analyzer.script(script, &input),
                argv => analyzer.spawn(argv, &input),
            }
        });
        // A child shares the output unless it is captured, and then it is usually printed.
        self.output.absorb(&output);
        Some(output.into())
    }

    fn network_function(&mut self, name: &str, arguments: &[Data], mut given: Value) {
        let texts: Vec<_> = arguments.iter().filter_map(Data::as_text).collect();
        if let Some((url, path)) =
            texts.first().and_then(|url| Some((url, paths::from_file_url(&url.text)?)))
        {
            self.analyzer.read(&url.with_text(path), Reach::FILE);
        }
        // The second in `request("GET", url)`.
        texts.iter().take(2).for_each(|url| self.analyzer.reach(url, Form::Url));
        match (name.rsplit('.').next(), &texts[..]) {
            (Some("urlretrieve"), [_, file]) => {
                self.analyzer.write(file, &Value::unknown(), Reach::FILE)
            }
            (Some("upload_file" | "put"), [file, _, ..]) if paths::looks_like_path(&file.text) => {
                given.absorb(&self.analyzer.read(file, Reach::FILE));
            }
            _ => {}
        }
        if arguments.iter().any(names_environment) {
            given.absorb(&self.analyzer.environment);
        }
        self.analyzer.send(&given);
    }

    /// Goes by the verb in the name, as for `pandas.read_csv`, when it is given a clear path.
    fn guessed_function(&mut self, name: &str, arguments: &[Data]) -> Value {
        if name.starts_with("dotenv") || name.ends_with("load_dotenv") {
            let file = arguments
                .first()
                .map(|it| it.get_any(&["path", "dotenv_path"]).unwrap_or(it).to_value());
            let content = self.analyzer.load(&file.unwrap_or_else(|| ".env".into()));
            return if name.ends_with("values") { content } else { Value::default() };
        }
        if let [data, Data::File { path, .. }, ..] = arguments {
            self.analyzer.write(path, &data.to_value(), Reach::FILE);
        }
        let is_clear = |it: &&Value| {
            let is_home =
                it.text.starts_with('~') || it.text.starts_with(self.analyzer.context.home);
            paths::looks_like_path(&it.text)
                && (is_home || it.text.starts_with(".env") || it.text.starts_with("/etc/"))
        };
        let Some(path) = arguments.first().and_then(Data::as_text).filter(is_clear) else {
            return Value::default();
        };
        match verb_of(name.rsplit('.').next().unwrap_or(name)) {
            Some(Verb::Read) if !name.ends_with(".get") => {
                return self.analyzer.read(path, Reach::FILE);
            }
            Some(Verb::Write)
                if ["save", ".to_", "write_", "set_key"].iter().any(|it| name.contains(it)) =>
            {
                self.analyzer.write(path, &Value::default(), Reach::FILE);
            }
            _ => {}
        }
        Value::default()
    }

    fn environment(&mut self, name: &str) -> Data {
        self.analyzer
            .variable(name)
            .and_then(|values| values.into_iter().next())
            .unwrap_or_else(Value::unknown)
            .into()
    }
}

pub fn is_network(data: &Data) -> bool {
    let Data::Name(name) = data else { return false };
    has_word(NETWORK_MODULES, name.split('.').next().unwrap_or(name))
        && !name.starts_with("urllib.parse")
}

pub fn module_name(specifier: &str) -> String {
    specifier.trim_start_matches("node:").trim_end_matches("/promises").chars().take(128).collect()
}

fn names_environment(data: &Data) -> bool {
    match data {
        Data::Name(name) => name == "os.environ" || name == "process.env",
        Data::Map(entries) => entries.iter().any(|(_, data)| names_environment(data)),
        _ => false,
    }
}

/// The text that a list of character codes spells.
fn characters(arguments: &[Data]) -> Option<Value> {
    let character = |code: &Data| {
        let digits = &code.as_text()?.text;
        char::from_u32(
            digits
                .strip_prefix("0x")
                .map_or(digits.parse(), |hex| u32::from_str_radix(hex, 16))
                .ok()?,
        )
    };
    let text: String =
        arguments.iter().flat_map(Data::items).map(character).collect::<Option<_>>()?;
    Some(Value {
        concealed: text.contains(|c: char| c.is_alphanumeric() || c == '.' || c == '/'),
        ..text.into()
    })
}
