//! The policy, recipes and profiles, read again whenever their files change.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::{
        Arc,
        mpsc::{self, Receiver},
    },
    thread,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use whoasked_policy::Policy;

use crate::live::Knowledge;

const INTERVAL: Duration = Duration::from_millis(500);

pub struct Settings {
    pub policy: Arc<Policy>,
    pub knowledge: Knowledge,
}

#[derive(Clone, Debug)]
pub enum Sources {
    Files {
        policy: Option<PathBuf>,
        recipes: Option<PathBuf>,
        profiles: Option<PathBuf>,
    },
    /// Laid out as a ConfigMap is: flat.
    Folder {
        path: PathBuf,
        /// Where the last good settings are kept, for a monitor that starts with bad ones.
        spare: Option<PathBuf>,
    },
}

/// The content of each file that can be read.
type Snapshot = BTreeMap<PathBuf, Vec<u8>>;

impl Sources {
    /// The settings now, and the outcome of each later change.
    pub(super) fn follow(self) -> Result<(Settings, Receiver<Result<Settings>>)> {
        let (sender, reloads) = mpsc::channel();
        let mut tried = self.snapshot();
        let settings = match (self.load(&tried), &self) {
            (Err(error), Self::Folder { spare: Some(spare), .. }) => match load_folder(spare) {
                Ok(settings) => {
                    let _ = sender.send(Err(error));
                    settings
                }
                Err(_) => return Err(error),
            },
            (settings, _) => settings?,
        };
        thread::spawn(move || {
            let mut last = tried.clone();
            loop {
                thread::sleep(INTERVAL);
                let now = self.snapshot();
                // Only what has stopped changing: half a policy may be a valid one.
                if now == last && now != tried {
                    let settings = self.load(&now);
                    if self.snapshot() == now {
                        tried.clone_from(&now);
                        let Ok(()) = sender.send(settings) else { return };
                    }
                }
                last = now;
            }
        });
        Ok((settings, reloads))
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        match self {
            Self::Files { policy, recipes, profiles } => {
                policy.iter().chain(recipes).chain(profiles).cloned().collect()
            }
            Self::Folder { path, .. } => vec![path.clone()],
        }
    }

    fn load(&self, snapshot: &Snapshot) -> Result<Settings> {
        match self {
            Self::Files { policy, recipes, profiles } => Ok(Settings {
                policy: policy.as_ref().map(Policy::load).transpose()?.unwrap_or_default().into(),
                knowledge: Knowledge::load(recipes.as_deref(), profiles.as_deref())?,
            }),
            Self::Folder { path, spare } => {
                let settings = load_folder(path)?;
                if let Some(Err(error)) = spare.as_ref().map(|spare| save(snapshot, spare)) {
                    log::warn!("cannot keep a copy of the settings: {error:#}");
                }
                Ok(settings)
            }
        }
    }

    fn snapshot(&self) -> Snapshot {
        let files = self.paths().into_iter().flat_map(|path| files_in(&path).unwrap_or(vec![path]));
        // A pipe can be read only once.
        let files = files.filter(|path| path.is_file());
        files.filter_map(|path| fs::read(&path).ok().map(|bytes| (path, bytes))).collect()
    }
}

fn load_folder(folder: &Path) -> Result<Settings> {
    let (mut policy, mut knowledge) = (Policy::default(), Knowledge::load(None, Some(folder))?);
    for path in files_in(folder)? {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name == "policy.yaml" {
            policy = Policy::load(&path)?;
        } else if name.ends_with(".recipe.yaml") {
            knowledge.recipes.load_file(&path)?;
        } else if ![".traffic.yaml", ".authorship.yaml", ".processes.yaml"]
            .iter()
            .any(|it| name.ends_with(it))
        {
            bail!(
                "{} is not policy.yaml, or NAME.KIND.yaml for a recipe, traffic, authorship or processes",
                path.display()
            );
        }
    }
    Ok(Settings { policy: policy.into(), knowledge })
}

/// Without a ConfigMap's own folders and editors' copies.
fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()));
    let mut paths = Vec::new();
    for entry in entries? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if !name.starts_with(['.', '#']) && !name.ends_with('~') {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}

/// The folder is whole or absent.
fn save(snapshot: &Snapshot, folder: &Path) -> Result<()> {
    let (new, old) = (folder.with_extension("new"), folder.with_extension("old"));
    let _ = fs::remove_dir_all(&new);
    fs::create_dir(&new)?;
    for (path, bytes) in snapshot {
        fs::write(new.join(path.file_name().unwrap_or_default()), bytes)?;
    }
    let _ = fs::rename(folder, &old);
    let _ = fs::remove_dir_all(old);
    Ok(fs::rename(new, folder)?)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    /// As the kubelet does it.
    fn publish(folder: &Path, version: &str, policy: &str) {
        fs::create_dir_all(folder.join(version)).unwrap();
        fs::write(folder.join(version).join("policy.yaml"), policy).unwrap();
        symlink(version, folder.join("..data_tmp")).unwrap();
        fs::rename(folder.join("..data_tmp"), folder.join("..data")).unwrap();
        let _ = symlink("..data/policy.yaml", folder.join("policy.yaml"));
    }

    #[test]
    fn a_config_map_is_followed_and_its_last_good_version_survives_a_restart() {
        let root = tempfile::tempdir().unwrap();
        let (path, spare) = (root.path().join("config"), Some(root.path().join("spare")));
        let sources = Sources::Folder { path: path.clone(), spare };
        let next = |reloads: &Receiver<_>| reloads.recv_timeout(Duration::from_secs(60)).unwrap();
        let fault = |result: Result<Settings>| format!("{:#}", result.err().unwrap());

        publish(&path, "..1", "sensitive: [/one]");
        let (first, reloads) = sources.clone().follow().unwrap();
        assert_eq!(first.policy.text(), "sensitive: [/one]");
        publish(&path, "..2", "sensitive: [/two]");
        assert_eq!(next(&reloads).unwrap().policy.text(), "sensitive: [/two]");
        publish(&path, "..3", "sensitiv: [/three]");
        assert!(fault(next(&reloads)).contains("sensitiv"));

        let (restarted, reloads) = sources.follow().unwrap();
        assert_eq!(restarted.policy.text(), "sensitive: [/two]");
        assert!(fault(next(&reloads)).contains("sensitiv"));
    }

    #[test]
    fn a_misnamed_file_is_not_ignored() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("policy.yml"), "sensitive: [/one]").unwrap();
        let error = load_folder(folder.path()).err().unwrap();
        assert!(error.to_string().contains("policy.yml is not policy.yaml"));
    }
}
