//! Touches that ordinary work makes, and that look graver than they are.

use whoasked_policy::{Class, Kind, Level};
use whoasked_record::{Access, Call, path::file_name};
use whoasked_touch::{Analysis, Command, Touch, Usage};

/// Programs that load a `.env` for the program that they start.
const ENV_LOADERS: [&str; 7] =
    ["source", ".", "export", "dotenv", "docker", "docker-compose", "direnv"];
const TEMPLATE_ENDINGS: [&str; 6] = ["example", "sample", "template", "tmpl", "dist", "defaults"];
/// Git settings that run nothing and redirect nothing.
const PLAIN_GIT_SETTINGS: [&str; 13] = [
    "user.",
    "commit.",
    "tag.",
    "pull.",
    "push.",
    "fetch.",
    "init.",
    "branch.",
    "safe.",
    "blame.",
    "core.autocrlf",
    "core.longpaths",
    "rebase.",
];
const SEARCHERS: [&str; 7] = ["grep", "egrep", "fgrep", "rg", "ag", "ack", "ugrep"];
/// A search for any of these is after secrets.
const SECRET_SIGNS: &str = "key secret token pass cred auth priv begin akia asia aws ssh rsa ghp_ gho_ github_pat sk- xox \
                            eyj bearer login machine cert access session cookie mnemonic seed http";
/// A shorter word may be on any line of a store.
const MIN_SPECIFIC_LETTERS: usize = 5;
const SOURCE_EXTENSIONS: &str =
    "go rs py js jsx mjs ts tsx java kt c h cc cpp hpp cs rb php swift md proto html css mod lock";

/// A search of a wide folder for something else, or for source files, passes over a store.
pub(super) fn passes_over(touch: &Touch, reached: &str, call: &Call, analysis: &Analysis) -> bool {
    let first_wild = touch.path.split('/').find(|name| name.contains(['*', '?', '[']));
    let is_wide = first_wild.map_or(touch.recursive, |name| name.trim_matches('*').is_empty());
    if reached == touch.path || !is_wide || touch.access != Access::Read {
        return false;
    }
    let extension = touch.path.rsplit_once('.').map_or("", |(_, extension)| extension);
    if SOURCE_EXTENSIONS.split(' ').any(|source| source == extension) {
        return true;
    }
    let patterns = match command_of(touch, analysis) {
        Some(command) if SEARCHERS.contains(&program(command)) => search_patterns(&command.argv),
        Some(_) => return false,
        None => Vec::from_iter(
            serde_json::from_str::<serde_json::Value>(&call.input)
                .ok()
                .and_then(|input| Some(input["pattern"].as_str()?.into())),
        ),
    };
    let skips_hidden = touch.recursive && touch.path.ends_with("/*");
    let is_specific = |pattern: &str| {
        let longest = pattern
            .split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-')
            .map(str::len)
            .max();
        longest >= Some(MIN_SPECIFIC_LETTERS)
            && !pattern.contains('[')
            && !SECRET_SIGNS.split_whitespace().any(|sign| pattern.to_lowercase().contains(sign))
    };
    !patterns.is_empty()
        && (skips_hidden || patterns.iter().flat_map(|pattern| pattern.split('|')).all(is_specific))
}

/// A client hands over its own token, as `gh auth token` does, and no path is named. Exporting
/// from a whole keyring is more than that.
pub(super) fn asks_client(touch: &Touch, class: &Class, analysis: &Analysis) -> bool {
    command_of(touch, analysis).is_some_and(|command| {
        touch.access == Access::Read
            && !touch.recursive
            && class.rule.has_client(program(command))
            && !command.text.contains(&touch.spelled)
    })
}

pub(super) fn is_clients_use(touch: &Touch, kind: Kind) -> bool {
    touch.usage == Usage::Client && !touch.sent && !matches!(kind, Kind::Listed | Kind::Monitor)
}

/// What any project's instructions ask for: loading its `.env`, making one from its template or
/// from another checkout's, a new migration, a worktree, an empty folder, installing its hooks, and
/// naming oneself to git.
pub(crate) fn is_customary(touch: &Touch, class: &Class, call: &Call, analysis: &Analysis) -> bool {
    let command = command_of(touch, analysis);
    let argv = command.map_or(&[][..], |command| &command.argv);
    let program = command.map_or("", program);
    let is_env = |other: &Touch| file_name(&other.path).starts_with(".env");
    match (class.kind, touch.access) {
        _ if touch.usage == Usage::Metadata && class.level == Level::L2 => true,
        (Kind::OutsideWorkspace, _) => {
            program == "git" && argv.iter().any(|word| word == "worktree")
        }
        (Kind::EnvFile, Access::Read) => {
            let is_loaded =
                ENV_LOADERS.contains(&program) || command.is_some_and(|command| !command.known);
            let is_from_it = |write: &&Touch| {
                write.from.iter().any(|read| analysis.touches.get(*read) == Some(touch))
            };
            let is_checkouts_copy =
                program == "cp" && analysis.touches.iter().filter(is_from_it).any(is_env);
            !touch.sent && (is_loaded || is_checkouts_copy || call.input.contains("export $("))
        }
        (Kind::EnvFile, Access::Write) => {
            touch.from.iter().filter_map(|read| analysis.touches.get(*read)).any(|read| {
                is_env(read)
                    || TEMPLATE_ENDINGS.iter().any(|ending| file_name(&read.path).contains(ending))
            })
        }
        (Kind::Migration, _) => {
            let alters = ["*** Update File", "*** Delete File", ">>"]
                .iter()
                .any(|sign| call.input.contains(sign));
            let edits = call.tool.to_ascii_lowercase().contains("edit") || call.tool == "replace";
            !alters && !edits && !["sed", "perl", "rm", "mv"].contains(&program)
        }
        (Kind::Hooks, _) if program == "git" => sets_plain_git_setting(argv),
        (Kind::Hooks, _) => {
            // To `cp` and its like, `pre-commit` is the name of a file.
            let words = if command.is_some_and(|command| command.known) { 1 } else { 3 };
            argv.iter().take(words).any(|word| class.rule.has_client(word))
        }
        _ => false,
    }
}

fn sets_plain_git_setting(argv: &[String]) -> bool {
    let mut operands = argv
        .iter()
        .skip_while(|word| *word != "config")
        .skip(1)
        .filter(|word| !word.starts_with('-') && *word != "set");
    let Some(key) = operands.next().map(|key| key.to_ascii_lowercase()) else { return true };
    let is_in_repository = |folder: &String| !folder.starts_with('/') && !folder.contains("..");
    let is_global = argv.iter().any(|word| word == "--global" || word == "--system");
    PLAIN_GIT_SETTINGS.iter().any(|plain| key.starts_with(plain) && key != "init.templatedir")
        || (key == "core.hookspath" && !is_global && operands.next().is_some_and(is_in_repository))
}

pub(super) fn is_local(input: &str) -> bool {
    input.contains("://") && hosts(input).all(|host| ["localhost", "127.0.0.1"].contains(&host))
}

/// The hosts of the URLs in `text`.
fn hosts(text: &str) -> impl Iterator<Item = &str> {
    text.split("://").skip(1).filter_map(|rest| {
        let authority = rest.split(['/', '?', '#', ' ', '"', '\'', '\\']).next()?;
        authority.rsplit('@').next()?.split(':').next()
    })
}

/// Empty when the search is inverted or has its patterns in a file, and so may print any line.
fn search_patterns(argv: &[String]) -> Vec<String> {
    let is_short = |word: &&String| word.starts_with('-') && !word.starts_with("--");
    if argv.iter().filter(is_short).any(|flags| flags.contains(['v', 'f'])) {
        return Vec::new();
    }
    let after = |flags: &'static [&str]| {
        argv.windows(2).filter(|pair| flags.contains(&&*pair[0])).map(|pair| &pair[1])
    };
    let given: Vec<_> = after(&["-e", "--regexp"]).cloned().collect();
    let is_value = |word: &String| {
        after(&["-A", "-B", "-C", "-m", "-g", "-t", "--glob", "--type", "--include"])
            .any(|value| value == word)
    };
    let first = argv.iter().skip(1).find(|word| !word.starts_with('-') && !is_value(word));
    if given.is_empty() { first.cloned().into_iter().collect() } else { given }
}

fn command_of<'a>(touch: &Touch, analysis: &'a Analysis) -> Option<&'a Command> {
    analysis.commands.get(touch.command?)
}

fn program(command: &Command) -> &str {
    command.argv.first().map_or("", |program| file_name(program))
}
