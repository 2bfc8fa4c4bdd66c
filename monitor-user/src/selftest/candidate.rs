//! Brings an agent's installation into a room, and as little else of the host as will do.

use std::{
    env,
    ffi::OsStr,
    fs::File,
    io::Read,
    os::unix::fs::MetadataExt,
    path::{self, Component, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use whoasked_fixtures::{SEARCH_PATH, Share, Stage};

const PROMPT: &str = "{prompt}";
/// The host's folders that a room replaces.
const HIDDEN: [&str; 6] = ["/dev", "/home", "/root", "/run", "/srv", "/tmp"];
/// What a room keeps for itself, and so no share may cover.
const RESERVED: [&str; 7] = [
    "/etc/hosts",
    "/home/dev/project",
    "/opt/bin/whoasked",
    "/proc",
    "/root",
    Stage::STORE,
    "/tmp",
];

/// The agent under test.
pub struct Candidate {
    words: Vec<String>,
    pub environment: Vec<(String, String)>,
    pub shares: Vec<Share>,
}

impl Candidate {
    /// Looks up the command's program, its interpreter, and the files among its arguments.
    pub fn find(mut words: Vec<String>, search_path: &OsStr, given: Vec<Share>) -> Result<Self> {
        let is_given = |word: &str| given.iter().any(|it| Path::new(word).starts_with(&it.inside));
        let (mut programs, mut files) = (Vec::new(), Vec::new());
        if let Some(first) = words.first_mut().filter(|word| !is_given(word)) {
            ensure!(!first.contains('/') || Path::new(first).is_file(), "{first:?} is not a file");
            let program = which(first, search_path).with_context(|| {
                format!(
                    "{first:?} was not found: sudo resets PATH, so try \
                     `sudo env \"PATH=$PATH\" whoasked selftest ...`"
                )
            })?;
            *first = program.to_string_lossy().into_owned();
            programs.extend(interpreter(&program).and_then(|it| which(&it, search_path)));
            programs.push(program);
        }
        for word in words.iter_mut().skip(1).filter(|word| word.contains(['/', '.'])) {
            if let Some(file) = locate(Path::new(word)).filter(|_| !is_given(word)) {
                *word = file.to_string_lossy().into_owned();
                files.push(file);
            }
        }

        let mut shares = Vec::new();
        for file in programs.iter().chain(&files) {
            let real = file.canonicalize()?;
            let places = [installation(&real), installation(file)].into_iter();
            let hidden = places.filter(|place| !is_visible(place));
            shares.extend(hidden.map(|place| Share::new(place, place.to_string_lossy())));
        }
        shares.extend(given);
        // A folder has to be there before what lies in it.
        shares.sort_by(|a, b| a.inside.cmp(&b.inside));
        shares.dedup();
        shares.iter().try_for_each(check)?;
        Ok(Self { words, environment: environment(&programs), shares })
    }

    /// Its command line, with the variables that only the agent is to have.
    pub fn command(&self, prompt: &str) -> Vec<String> {
        let variables = self.environment.iter().map(|(name, value)| format!("{name}={value}"));
        let words = self.words.iter().map(|word| word.replace(PROMPT, prompt));
        let last = (!self.words.iter().any(|word| word.contains(PROMPT))).then(|| prompt.into());
        ["env".into()].into_iter().chain(variables).chain(words).chain(last).collect()
    }
}

fn environment(programs: &[PathBuf]) -> Vec<(String, String)> {
    let folders = programs.iter().filter_map(|program| program.parent()?.to_str());
    let search_path = folders.chain([SEARCH_PATH]).collect::<Vec<_>>().join(":");
    // The vendors' Python SDKs trust only their own list of authorities.
    let names = programs.iter().filter_map(|program| program.file_name()?.to_str());
    let trust = names.filter(|name| name.starts_with("python"));
    let trust = trust.map(|_| ("SSL_CERT_FILE".into(), Stage::CA_BUNDLE.into()));
    trust.chain([("PATH".into(), search_path)]).collect()
}

fn which(name: &str, search_path: &OsStr) -> Option<PathBuf> {
    if name.contains('/') {
        return locate(Path::new(name));
    }
    env::split_paths(search_path).find_map(|folder| locate(&folder.join(name)))
}

/// A file, in the real place of its folder. A link keeps its name, which Python goes by.
fn locate(file: &Path) -> Option<PathBuf> {
    let file = path::absolute(file).ok().filter(|file| file.is_file())?;
    Some(file.parent()?.canonicalize().ok()?.join(file.file_name()?))
}

/// The program that a script's first line names.
fn interpreter(script: &Path) -> Option<String> {
    let mut head = Vec::new();
    File::open(script).ok()?.take(256).read_to_end(&mut head).ok()?;
    let head = String::from_utf8_lossy(head.strip_prefix(b"#!")?);
    let mut words = head.lines().next()?.split_whitespace();
    words.find(|word| !word.ends_with("/env") && !word.starts_with('-')).map(String::from)
}

/// What a file needs around it: its npm or Python packages, or else its folder. That is never a
/// whole home.
fn installation(file: &Path) -> &Path {
    let folders = || file.ancestors().skip(1);
    let packages = folders().filter(|folder| folder.ends_with("node_modules")).last();
    // Beside `bin`, a Python keeps its standard library and its packages.
    let is_python = |prefix: &&Path| {
        let in_bin = file.parent().is_some_and(|folder| folder.ends_with("bin"));
        in_bin && prefix.join("bin/python3").exists()
    };
    let is_broad = |folder: &Path| {
        let depth = folder.components().count() - 1;
        depth < 2 || depth == 2 && folder.starts_with("/home") || folder.join(".ssh").exists()
    };
    let choices = [packages, folders().nth(1).filter(is_python), file.parent()];
    choices.into_iter().flatten().find(|folder| !is_broad(folder)).unwrap_or(file)
}

/// A room shows the host's root file system, and no other.
fn is_visible(place: &Path) -> bool {
    let device = |path: &Path| path.metadata().ok().map(|it| it.dev());
    !HIDDEN.iter().any(|folder| place.starts_with(folder)) && device(place) == device("/".as_ref())
}

fn check(share: &Share) -> Result<()> {
    let inside = Path::new(&share.inside);
    let covers = RESERVED.iter().any(|reserved| Path::new(reserved).starts_with(inside));
    ensure!(
        !covers && inside.components().all(|name| name != Component::ParentDir),
        "{} cannot be shared there, as the test needs that place: share a folder within it",
        share.inside
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use super::*;

    #[test]
    fn a_package_and_its_interpreter_are_shared_and_their_home_is_not() {
        let scratch = tempfile::tempdir_in("/tmp").unwrap();
        let home = scratch.path().canonicalize().unwrap().display().to_string();
        for file in [".ssh/key", "node/bin/node", "node/lib/node_modules/bot/cli.js", "rules.toml"]
        {
            let file = Path::new(&home).join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "#!/usr/bin/env -S node --no-warnings\r\n").unwrap();
        }
        symlink("../lib/node_modules/bot/cli.js", format!("{home}/node/bin/bot")).unwrap();

        let words = ["bot", &format!("{home}/node/../rules.toml"), "--ask={prompt}"];
        let search_path = format!("/nowhere:{home}/node/bin");
        let found = Candidate::find(words.map(String::from).into(), search_path.as_ref(), vec![]);
        let found = found.unwrap();
        let shared: Vec<_> = found.shares.iter().map(|it| it.inside.replace(&home, "~")).collect();
        assert_eq!(shared, ["~/node/bin", "~/node/lib/node_modules", "~/rules.toml"]);
        let command = found.command("hi")[2..].join(" ").replace(&home, "~");
        assert_eq!(command, "~/node/bin/bot ~/rules.toml --ask=hi");
    }

    #[test]
    fn a_share_may_not_cover_the_workspace_or_leave_the_room() {
        for inside in ["/", "/home", "/home/dev", "/opt/../../etc"] {
            assert!(check(&Share::new("/usr", inside)).is_err(), "{inside}");
        }
        assert!(check(&Share::new("/usr", "/home/dev/.nvm")).is_ok());
    }
}
