//! Finds each pod's cgroup, as soon as it is made.

use std::{
    collections::HashMap,
    fs::{self, DirEntry},
    os::{fd::OwnedFd, unix::fs::DirEntryExt},
    path::{Path, PathBuf},
    sync::mpsc::Sender,
    thread,
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    fs::inotify::{self, CreateFlags, WatchFlags},
};

use crate::{Error, Update};

/// A kubelet may have a cgroup root of its own, as in `kubelet.slice/kubelet-kubepods.slice`.
const MAX_DEPTH: usize = 2;
/// In case a change was not announced.
const RESCAN: Timespec = Timespec { tv_sec: 5, tv_nsec: 0 };

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodCgroup {
    pub path: PathBuf,
    /// Tells a cgroup from a later one of the same name.
    pub id: u64,
}

/// Sends the pods' cgroups below `root`: now, and then whenever they change.
pub fn follow_cgroups(root: &Path, updates: Sender<Update>) -> Result<(), Error> {
    let kubepods = find_kubepods(root)?;
    let notifier = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)
        .map_err(|errno| Error::Read { path: kubepods.clone(), cause: errno.into() })?;
    let mut known = scan(&kubepods, &notifier);
    let mut is_heard = updates.send(Update::Cgroups(known.clone())).is_ok();
    thread::spawn(move || {
        while is_heard {
            let _ = poll(&mut [PollFd::new(&notifier, PollFlags::IN)], Some(&RESCAN));
            while rustix::io::read(&notifier, &mut [0; 4096]).is_ok() {}
            let found = scan(&kubepods, &notifier);
            if found != known {
                known = found;
                is_heard = updates.send(Update::Cgroups(known.clone())).is_ok();
            }
        }
    });
    Ok(())
}

/// The shallowest one, so that the pods of a cluster nested in a container are left alone.
fn find_kubepods(root: &Path) -> Result<PathBuf, Error> {
    let unified = [root.to_owned(), root.join("unified")];
    let unified = unified.into_iter().find(|folder| folder.join("cgroup.controllers").exists());
    let unified = unified.ok_or_else(|| Error::NoCgroups(root.into()))?;
    let mut level = vec![unified.clone()];
    for _ in 0..=MAX_DEPTH {
        let is_kubepods = |folder: &&PathBuf| {
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            name == "kubepods" || name.ends_with("kubepods.slice")
        };
        if let Some(found) = level.iter().find(is_kubepods) {
            return Ok(found.clone());
        }
        level = level.iter().flat_map(|folder| children(folder)).map(|it| it.path()).collect();
    }
    Err(Error::NoPods(unified))
}

/// Guaranteed pods lie in `kubepods` itself, and the others in a cgroup for their class.
fn scan(kubepods: &Path, notifier: &OwnedFd) -> HashMap<String, PodCgroup> {
    let mut pods = HashMap::new();
    let mut folders = vec![kubepods.to_owned()];
    while let Some(folder) = folders.pop() {
        // Before the listing, so that nothing is made unseen between the two.
        let _ = inotify::add_watch(notifier, &folder, WatchFlags::CREATE | WatchFlags::DELETE);
        for child in children(&folder) {
            match pod_uid(&child.file_name().to_string_lossy()) {
                Some(uid) => {
                    drop(pods.insert(uid, PodCgroup { path: child.path(), id: child.ino() }))
                }
                None if folder == kubepods => folders.push(child.path()),
                None => {}
            }
        }
    }
    pods
}

fn children(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
}

/// From `podUID` under the cgroupfs driver, or `kubepods-CLASS-podUID.slice` under systemd's.
fn pod_uid(name: &str) -> Option<String> {
    let name = name.strip_suffix(".slice").and_then(|it| it.rsplit('-').next()).unwrap_or(name);
    let uid = name.strip_prefix("pod")?.replace('_', "-");
    (uid.len() >= 32 && uid.chars().all(|c| c.is_ascii_hexdigit() || c == '-')).then_some(uid)
}

#[cfg(test)]
mod tests {
    use std::{sync::mpsc, time::Duration};

    use super::*;

    const UID: &str = "0b5c1f6e-7a52-4c0e-9d57-3f1e2a9c8b41";

    fn hierarchy(unified: &str, folders: &[&str]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        let unified = root.path().join(unified);
        folders.iter().for_each(|folder| fs::create_dir_all(unified.join(folder)).unwrap());
        fs::write(unified.join("cgroup.controllers"), "").unwrap();
        root
    }

    fn next(updates: &mpsc::Receiver<Update>) -> HashMap<String, PodCgroup> {
        match updates.recv_timeout(Duration::from_secs(60)).unwrap() {
            Update::Cgroups(cgroups) => cgroups,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn pods_are_found_under_both_drivers_in_both_layouts() {
        let escaped = UID.replace('-', "_");
        let slice = "kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-besteffort";
        let pods = [
            format!("kubepods/pod{UID}"),
            format!("kubepods/burstable/pod{UID}"),
            format!("kubepods.slice/kubepods-pod{escaped}.slice"),
            format!(
                "kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{escaped}.slice"
            ),
            format!("{slice}.slice/kubelet-kubepods-besteffort-pod{escaped}.slice"),
        ];
        for (pod, unified) in pods.iter().flat_map(|pod| [(pod, ""), (pod, "unified")]) {
            // A pod that may make cgroups can name one after another pod.
            let forged = format!("{pod}/pod{}", UID.replace('0', "1"));
            let root = hierarchy(unified, &[&forged, "system.slice/podman.service"]);
            let (sender, updates) = mpsc::channel();
            follow_cgroups(root.path(), sender).unwrap();
            let found: Vec<_> =
                next(&updates).into_iter().map(|(uid, it)| (uid, it.path)).collect();
            assert_eq!(found, [(UID.into(), root.path().join(unified).join(pod))]);
        }
    }

    #[test]
    fn a_pod_in_a_new_class_is_announced_and_so_is_its_end() {
        let root = hierarchy("", &["kubepods"]);
        let (sender, updates) = mpsc::channel();
        follow_cgroups(root.path(), sender).unwrap();
        assert!(next(&updates).is_empty());
        let pod = root.path().join(format!("kubepods/besteffort/pod{UID}"));
        fs::create_dir_all(&pod).unwrap();
        assert_eq!(next(&updates)[UID].path, pod);
        fs::remove_dir(&pod).unwrap();
        assert!(next(&updates).is_empty());
    }

    #[test]
    fn a_root_that_is_not_the_nodes_is_refused() {
        let nested = hierarchy("", &["docker/0123/kubelet/kubepods"]);
        assert!(matches!(find_kubepods(nested.path()), Err(Error::NoPods(_))));
        assert!(matches!(find_kubepods(&nested.path().join("docker")), Err(Error::NoCgroups(_))));
    }

    #[test]
    fn only_a_pods_name_gives_a_uid() {
        let hash = "8c1f0e6b2d4a49f7a3b5c7d9e1f20436";
        assert_eq!(pod_uid(&format!("kubepods-pod{hash}.slice")).unwrap(), hash);
        for name in ["pod", "podruntime", "kubepods-burstable.slice", &format!("crio-{hash}.scope")]
        {
            assert_eq!(pod_uid(name), None, "{name}");
        }
    }
}
