//! Library functions that work on files.

use super::Walk;
use crate::{
    analyzer::Reach,
    data::Data,
    paths,
    value::{UNKNOWN, Value},
    words::has_word,
};

const FILE_MODULES: &str =
    "fs fs-extra os shutil Bun Deno io codecs pathlib gzip tarfile zipfile aiofiles fileinput";

/// Functions of those modules, less any `Sync`, as the program that does the same to their first
/// so many arguments.
const FILE_FUNCTIONS: &[(&str, usize, &str)] = &[
    ("cat", 1, "readFile readTextFile createReadStream read_text read_bytes readJson file"),
    ("ls", 1, "readdir readDir opendir listdir scandir iterdir"),
    (
        "stat",
        1,
        "stat lstat exists access isfile isdir islink is_file is_dir getsize getmtime readlink",
    ),
    ("touch", 1, "touch truncate chmod chown utime utimes"),
    ("rm", 1, "unlink remove rmdir"),
    ("rm -r", 1, "rm rmtree"),
    ("mkdir", 1, "mkdir makedirs ensureDir"),
    ("cp", 2, "copy copy2 copyfile copyFile"),
    ("cp -rT", 2, "cp copytree"),
    ("mv", 2, "rename replace move"),
    ("ln -sT", 2, "symlink"),
    ("ln -T", 2, "link"),
    ("mktemp", 0, "mkdtemp"),
];
const WRITERS: &str =
    "writeFile appendFile writeTextFile outputFile writeJson write_text write_bytes write";

impl Walk<'_, '_> {
    pub(super) fn file_function(&mut self, name: &str, arguments: &[Data]) -> Option<Data> {
        let (module, function) = name.rsplit_once('.').unwrap_or(("", name));
        let root = module.split('.').next().unwrap_or(module);
        let keywords = arguments.last();
        let named = keywords.and_then(|it| it.get_any(&["file", "path"]));
        let path = arguments
            .first()
            .filter(|it| !matches!(it, Data::Map(_)))
            .or(named)
            .map(Data::to_value);
        let path = path
            .map(|it| paths::from_file_url(&it.text).map_or(it.clone(), |text| it.with_text(text)));
        match (name, path) {
            ("glob.glob" | "glob.iglob" | "fs.glob", Some(pattern)) => {
                Some(self.listed(vec![Value { is_glob: true, ..pattern }]))
            }
            ("os.walk", Some(root)) => {
                let folder = self.listed(vec![root.child(&Value::glob("**"))]).items()[0].clone();
                let names = || Data::List(vec![Value::glob("**").into()]);
                Some(Data::List(vec![Data::List(vec![folder, names(), names()])]))
            }
            ("os.chdir" | "process.chdir", Some(folder)) => {
                self.analyzer.change_folder(&folder);
                Some(Data::default())
            }
            ("shutil.make_archive", Some(base)) => {
                let extension =
                    if arguments.get(1)?.to_value().text == "zip" { "zip" } else { "tar.gz" };
                let archive = base.with_text(format!("{}.{extension}", base.text));
                let folder = keywords?.get("root_dir").or(arguments.get(2))?.to_value();
                self.analyzer.imitate("zip -r", &[archive.clone(), folder]);
                Some(archive.into())
            }
            ("fs.readFile", Some(descriptor)) if descriptor.text == "0" => {
                Some(self.input.clone().into())
            }
            ("require", Some(file)) => Some(self.analyzer.read(&file, Reach::FILE).into()),
            ("input", _) => Some(self.input.clone().into()),
            _ if !module.is_empty() && !has_word(FILE_MODULES, root) => None,
            (_, Some(path)) if has_word("open ZipFile createWriteStream input", function) => {
                let mode = keywords.and_then(|it| it.get("mode")).or(arguments.get(1));
                let mode = mode.filter(|it| !matches!(it, Data::Map(_) | Data::Function(_)));
                let is_stream = function == "createWriteStream";
                let writes = is_stream || mode.is_some_and(opens_for_writing);
                if writes {
                    self.analyzer.write(&path, &Value::default(), Reach::FILE);
                }
                let reads = !writes || mode.is_some_and(|it| it.to_value().text.contains('r'));
                let content =
                    if reads { self.analyzer.read(&path, Reach::FILE) } else { Value::unknown() };
                Some(Data::File { path: path.into(), content: content.into() })
            }
            (_, Some(path))
                if has_word(WRITERS, function) && (function != "write" || root == "Bun") =>
            {
                let content = arguments.get(1).map(Data::to_value).unwrap_or_default();
                self.analyzer.write(&path, &content, Reach::FILE);
                Some(Data::default())
            }
            (_, Some(path)) => {
                let (program, count, _) =
                    FILE_FUNCTIONS.iter().find(|(_, _, names)| has_word(names, function))?;
                let operands: Vec<_> = [path]
                    .into_iter()
                    .chain(arguments.get(1).map(Data::to_value))
                    .take(*count)
                    .collect();
                let output = self.analyzer.imitate(program, &operands);
                Some(match (*program, function) {
                    ("ls", "iterdir") => {
                        Data::List(vec![operands[0].child(&Value::glob("*")).into()])
                    }
                    ("ls", _) => Data::List(vec![output.into()]),
                    _ => output.into(),
                })
            }
            _ => None,
        }
    }
}

fn opens_for_writing(mode: &Data) -> bool {
    match mode {
        Data::Name(flag) => !flag.ends_with("O_RDONLY") && flag.contains("O_"),
        // Flags joined with `|` are not known, and are seldom needed to read.
        _ => mode.to_value().text.contains(['w', 'a', 'x', '+', UNKNOWN]),
    }
}
