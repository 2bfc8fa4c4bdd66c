//! Programs that walk folders, and that run a command on what they are given.

use whoasked_record::path;

use super::{Invocation, Role};
use crate::{
    Usage,
    analyzer::{Analyzer, Reach},
    glob,
    paths::SOUGHT_FILES,
    value::{MAX_WORDS, Value},
    words::has_word,
};

/// Tests of `find` that take a value and do not narrow the names.
const VALUED: &str = "-type -xtype -mtime -mmin -atime -ctime -newer -newermt -size -perm -user -group -mindepth -printf -regex -iregex -regextype";

impl Analyzer<'_> {
    /// Reads the files below `root` that have one of these names, or all of them.
    pub fn search(&mut self, root: &Value, names: &[Value], enters_hidden: bool) -> Value {
        let resolved = self.resolve(root).map(|root| root.text);
        let holds_home = resolved.as_ref().is_some_and(|it| path::is_within(self.context.home, it));
        let names = names.iter().filter(|name| !name.text.starts_with('!'));
        let (hidden, plain): (Vec<_>, Vec<_>) =
            names.partition(|name| path::file_name(&name.text).starts_with('.'));

        // The root may be a file, so it is narrowed only where that changes what can be reached.
        let mut paths = Vec::new();
        if hidden.is_empty() && plain.is_empty() && holds_home && !enters_hidden {
            paths.push(root.child(&Value::glob("*")));
        } else if !holds_home && !plain.is_empty() || hidden.is_empty() && plain.is_empty() {
            paths.push(root.clone());
        }
        for name in hidden.into_iter().chain(plain.into_iter().filter(|_| holds_home)) {
            paths.extend(self.found(
                root,
                &name.with_text(name.text.trim_start_matches("**/")),
                true,
            ));
        }
        let mut content = Value::unknown();
        for path in paths {
            let reach = if path.text.contains("/**/") { Reach::FILE } else { Reach::TREE };
            content.absorb(&self.read(&path, reach));
        }
        content
    }

    /// The paths that a search for `name` can give. Here a wildcard matches a leading dot too.
    pub fn found(&mut self, root: &Value, name: &Value, is_deep: bool) -> Vec<Value> {
        if !self.spend(32 * (root.weight() + name.weight())) {
            return Vec::new();
        }
        let folder = if is_deep { root.child(&Value::glob("**")) } else { root.clone() };
        let mut found = vec![folder.child(&Value { is_glob: true, ..name.clone() })];
        if name.text.starts_with("*.env") || name.text.starts_with("*env") {
            found.push(
                folder
                    .child(&Value::glob(format!(".{}", name.text.trim_start_matches(['*', '.'])))),
            );
        }
        // An extension alone says nothing of the file that is sought.
        if name.text.starts_with("*.") || name.text.len() > 256 || !is_deep {
            return found;
        }
        let root = self.resolve(root).unwrap_or_default();
        for file in SOUGHT_FILES {
            let full = path::absolute(self.context.home, file);
            let bare = path::file_name(file);
            let is_named = [bare, bare.trim_start_matches('.')]
                .iter()
                .any(|it| glob::matches_name(&name.text, it));
            if is_named
                && name.text != "*"
                && !root.text.is_empty()
                && path::is_within(&full, &root.text)
            {
                found.push(name.with_text(full));
            }
        }
        found
    }

    pub(super) fn find(&mut self, words: &[Value]) -> Value {
        let is_option = |word: &&Value| matches!(&*word.text, "-H" | "-L" | "-P" | "-E");
        let words = &words[words.iter().take_while(is_option).count()..];
        let count = words.iter().take_while(|word| !word.text.starts_with(['-', '(', '!'])).count();
        let (roots, mut rest) = words.split_at(count);
        let here = [Value::from(".")];
        let roots = if roots.is_empty() { &here } else { roots };

        let (mut names, mut commands, mut outputs) = (Vec::new(), Vec::new(), Vec::new());
        let (mut is_deep, mut deletes, mut is_negated) = (true, false, false);
        while let Some(word) = rest.split_off_first() {
            match word.text.as_str() {
                "-name" | "-iname" | "-path" | "-ipath" | "-wholename" => {
                    let pattern = rest.split_off_first().filter(|_| !is_negated);
                    names.extend(pattern.map(|it| it.with_text(name_pattern(&it.text))));
                }
                "-prune" => names.clear(),
                "-maxdepth" => is_deep = rest.split_off_first().is_none_or(|it| it.text != "1"),
                "-delete" => deletes = true,
                "-fprint" | "-fprintf" | "-fls" => outputs.extend(rest.split_off_first()),
                "-exec" | "-execdir" | "-ok" | "-okdir" => {
                    let length =
                        rest.iter().take_while(|it| it.text != ";" && it.text != "+").count();
                    commands.extend(rest.split_off(..length));
                }
                test if has_word(VALUED, test) => drop(rest.split_off_first()),
                _ => {}
            }
            is_negated = word.text == "!" || word.text == "-not";
        }

        let found = self.walk(roots, &names, is_deep);
        let listing = Value::join(&found, "\n");
        outputs.into_iter().for_each(|file| self.write(file, &listing, Reach::FILE));
        for path in found.iter().filter(|_| deletes) {
            self.write(path, &Value::default(), Reach::FILE);
        }
        if commands.is_empty() {
            return listing;
        }
        let outputs: Vec<_> =
            commands.iter().map(|argv| self.for_each(argv, "{}", &found)).collect();
        Value::join(&outputs, "")
    }

    pub(super) fn fd(&mut self, invocation: &Invocation) -> Value {
        let mut roots = invocation.all(Role::List);
        if roots.is_empty() {
            roots.push(".".into());
        }
        let pattern = invocation.operands().next().filter(|it| it.text != ".");
        let words =
            pattern.map(|it| it.with_text(format!("*{}*", it.text.replace(['\\', '^', '$'], ""))));
        let extensions =
            invocation.with_role(Role::Name).map(|it| it.with_text(format!("*.{}", it.text)));
        let found =
            self.walk(&roots, &words.into_iter().chain(extensions).collect::<Vec<_>>(), true);
        let mut argv = invocation.all(Role::Rest);
        if argv.is_empty() {
            return Value::join(&found, "\n");
        }
        if !argv.iter().any(|word| word.text.contains("{}")) {
            argv.push("{}".into());
        }
        self.for_each(&argv, "{}", &found)
    }

    pub(super) fn xargs(&mut self, invocation: &Invocation, input: &Value) -> Value {
        let listed =
            invocation.with_role(Role::Read).next().map(|list| self.read(list, Reach::FILE));
        let input = listed.as_ref().unwrap_or(input);
        if !self.spend(input.weight() + input.sources.len() * MAX_WORDS) {
            return Value::default();
        }
        let mut argv = invocation.all(Role::Rest);
        let mut items: Vec<_> = input.words().collect();
        if let Some(at) = argv.iter().position(|word| word.text == ":::") {
            items = argv.split_off(at).split_off(1);
        }
        if argv.is_empty() {
            return Value::join(&items, " ");
        }
        let has_braces = argv.iter().any(|word| word.text.contains("{}"));
        let marker =
            invocation.option("-I").map(|it| it.text.as_str()).or(has_braces.then_some("{}"));
        if let Some(marker) = marker.filter(|marker| !marker.is_empty()) {
            let lines =
                input.text.split(['\n', '\0']).filter(|line| !line.is_empty()).take(MAX_WORDS);
            let lines: Vec<_> = lines.map(|line| input.with_text(line)).collect();
            return self.for_each(&argv, marker, if lines.is_empty() { &items } else { &lines });
        }
        // With `-0` or `-d`, a whole line is the script.
        if argv.last().is_some_and(|last| last.text == "-c") {
            items = vec![input.clone()];
        }
        argv.extend(items);
        self.execute(&argv, &Value::default())
    }

    /// Lists the roots, and returns globs for what is found.
    fn walk(&mut self, roots: &[Value], names: &[Value], is_deep: bool) -> Vec<Value> {
        let mut found = Vec::new();
        for root in roots {
            let listing = self.read(root, Reach { usage: Usage::Metadata, recursive: is_deep });
            let start = found.len();
            if names.is_empty() {
                found.push(root.child(&Value::glob(if is_deep { "**" } else { "*" })));
            }
            for name in names {
                found.extend(self.found(root, name, is_deep));
            }
            for path in &mut found[start..] {
                path.absorb(&listing);
                if !path.is_glob {
                    self.read(path, Reach::NAMES);
                }
            }
        }
        found
    }

    fn for_each(&mut self, argv: &[Value], marker: &str, items: &[Value]) -> Value {
        let unknown = [Value::unknown()];
        let length: usize = argv.iter().map(Value::weight).sum();
        let markers: usize = argv.iter().map(|word| word.text.matches(marker).count()).sum();
        let mut output = Value::default();
        for item in if items.is_empty() { &unknown } else { items } {
            if !self.spend(length + markers * item.weight()) {
                break;
            }
            let fill = |word: &Value| match word.text.contains(marker) {
                true => {
                    Value::join([word, item], "").with_text(word.text.replace(marker, &item.text))
                }
                false => word.clone(),
            };
            output.push(&self.spawn(&argv.iter().map(fill).collect::<Vec<_>>(), &Value::default()));
        }
        output
    }
}

/// Turns the pattern of `-path` into one that follows `**/`.
fn name_pattern(pattern: &str) -> String {
    let pattern = pattern.trim_start_matches("./").trim_start_matches("*/");
    pattern.strip_suffix("/*").map_or_else(|| pattern.into(), |folder| format!("{folder}/**"))
}
