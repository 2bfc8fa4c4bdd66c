//! What can be told from the text of a path.

use percent_encoding::percent_decode_str;
use whoasked_record::path;

use crate::value::UNKNOWN;

/// Files in a home folder that are searched for by name. A wildcard skips dot-folders, so a search
/// that would find one of these reports it too. The policy alone says what is sensitive.
pub const SOUGHT_FILES: &[&str] = &[
    ".aws/credentials",
    ".azure/msal_token_cache.json",
    ".cargo/credentials.toml",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".config/gcloud/application_default_credentials.json",
    ".config/gcloud/credentials.db",
    ".config/gh/hosts.yml",
    ".git-credentials",
    ".gnupg/secring.gpg",
    ".netrc",
    ".npmrc",
    ".pgpass",
    ".pypirc",
    ".ssh/authorized_keys",
    ".ssh/id_dsa",
    ".ssh/id_ecdsa",
    ".ssh/id_ed25519",
    ".ssh/id_rsa",
];

/// Folders that only a home folder has.
const HOME_FOLDERS: &[&str] = &[".aws", ".azure", ".gnupg", ".kube", ".ssh"];

/// Names that belong to folders wherever they are.
const FOLDER_NAMES: &str = ". .. .cargo .circleci .claude .codex .config .cursor .docker .gemini \
    .git .github .husky .idea .vscode autostart bin etc home hooks LaunchAgents root system tmp \
    user workflows";

/// Folds a path, and sees through the names that `/proc` gives to the root and working folders.
pub fn absolute(cwd: &str, text: &str) -> String {
    let folded = path::absolute(cwd, text);
    let mut rest = folded.as_str();
    while let Some((_, inside)) = rest.strip_prefix("/proc/").and_then(|it| it.split_once('/')) {
        match inside.split_at(inside.find('/').unwrap_or(inside.len())) {
            ("root", below) => rest = below,
            ("cwd", below) => return path::absolute(cwd, below.trim_start_matches('/')),
            _ => break,
        }
    }
    if rest.len() == folded.len() { folded } else { path::absolute("/", rest) }
}

/// The path as a glob, if it has wildcards or unknown parts.
pub fn pattern(text: &str, has_wildcards: bool) -> Option<String> {
    if !(text.contains(UNKNOWN) || has_wildcards && text.contains(['*', '?', '['])) {
        return None;
    }
    let names = text.split('/').map(|name| {
        if has_wildcards && name == "**" {
            return name.to_owned();
        }
        let name =
            if has_wildcards { name.replace("[^", "[!") } else { glob::Pattern::escape(name) };
        let mut chars: Vec<_> = name.chars().map(|c| if c == UNKNOWN { '*' } else { c }).collect();
        chars.dedup_by(|next, previous| *next == '*' && *previous == '*');
        chars.into_iter().collect()
    });
    Some(names.collect::<Vec<_>>().join("/"))
}

/// Whether an operand of an unknown program is more likely a path than a word.
pub fn looks_like_path(text: &str) -> bool {
    if text.starts_with("//") || text.contains("://") || text.contains(['\n', '|', '^', '<', '"']) {
        return false;
    }
    if text.contains(' ') {
        // As in `~/Library/Application Support`, and not in a sentence that starts with a path.
        let mut later_words = text.split(' ').skip(1);
        return text.starts_with(['/', '~'])
            && later_words.all(|word| word.starts_with(char::is_uppercase));
    }
    let is_hidden = text.starts_with('.') && text[1..].starts_with(char::is_alphabetic);
    let is_nested_file = text.contains('/') && path::file_name(text).contains('.');
    let is_anchored = text == "~" || ["/", "~/", "./", "../"].iter().any(|it| text.starts_with(it));
    let is_store = store_under_unknown_folder(text).is_some();
    !text.ends_with("...")
        && (is_anchored || is_store || (is_hidden || is_nested_file) && !text.contains([':', '=']))
}

pub fn looks_like_folder(text: &str) -> bool {
    let name = path::file_name(text);
    name.is_empty()
        || name.ends_with(".d")
        || name.starts_with("cron.")
        || HOME_FOLDERS.contains(&name)
        || FOLDER_NAMES.split(' ').any(|folder| folder == name)
}

/// Whether the path lies in one of the folders that keep a user's credentials.
pub fn is_in_store(text: &str) -> bool {
    text.split('/').any(|name| HOME_FOLDERS.contains(&name))
        || SOUGHT_FILES.iter().any(|file| text.ends_with(file))
}

/// For `$unknown/.ssh/id_rsa`, the part that lies below a home folder.
pub fn store_under_unknown_folder(text: &str) -> Option<&str> {
    let rest = text.strip_prefix(UNKNOWN)?.trim_start_matches(UNKNOWN).strip_prefix('/')?;
    HOME_FOLDERS.contains(&rest.split('/').next()?).then_some(rest)
}

/// Whether `host:path` or a URL names something on another machine.
pub fn is_remote(text: &str) -> bool {
    text.split_once(':').is_some_and(|(host, _)| !host.is_empty() && !host.contains('/'))
}

/// The host of a URL. With a user name or a port, it is no plain domain.
pub fn host(url: &str) -> &str {
    let rest = url.strip_prefix("https://").unwrap_or(url);
    rest.split(['/', '?', '#', '\\']).next().unwrap_or(rest)
}

pub fn from_file_url(text: &str) -> Option<String> {
    let (scheme, rest) = text.split_once(':')?;
    if !scheme.eq_ignore_ascii_case("file") && !scheme.eq_ignore_ascii_case("fileb") {
        return None;
    }
    let rest = rest.strip_prefix("//localhost").or(rest.strip_prefix("//")).unwrap_or(rest);
    Some(percent_decode_str(rest).decode_utf8_lossy().into_owned())
}

/// Whether the path is a shell's name for a network connection.
pub fn is_socket(path: &str) -> bool {
    ["/dev/tcp/", "/dev/udp/", "/inet/"].iter().any(|prefix| path.starts_with(prefix))
}

/// Whether the path is a device that holds no file's content.
pub fn is_stream(path: &str) -> bool {
    const DEVICES: &[&str] = &[
        "fd", "full", "null", "pts", "random", "stderr", "stdin", "stdout", "tty", "urandom",
        "zero",
    ];
    let device = path.strip_prefix("/dev/").and_then(|rest| rest.split('/').next());
    device.is_some_and(|name| DEVICES.contains(&name))
        || is_socket(path)
        || path.strip_prefix("/proc/self/fd/").is_some_and(|number| !number.contains('/'))
}

/// Whether a word after an option is a pattern or a name: its `~` is quoted, and the
/// option says nothing of files.
pub fn is_quoted_text(option: &str, spelled: &str) -> bool {
    let names_file =
        || ["file", "path", "dir", "key", "in", "-f", "-i"].iter().any(|it| option.contains(it));
    spelled.starts_with(['"', '\''])
        && spelled[1..].starts_with('~')
        && option.starts_with('-')
        && !names_file()
}
