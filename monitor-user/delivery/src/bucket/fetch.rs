//! Copies what a command needs from a bucket into a temporary store.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Read},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use whoasked_store::{Assembly, Capture, Error, Part, search};

use super::{
    Bucket,
    address::{Folder, Object, holds_signposts, signposts},
};

const CONNECTIONS: usize = 8;
const TRIES: u32 = 3;
/// An id that is in more logs than this is too short to choose by.
const MOST_CANDIDATES: usize = 20;

#[derive(Clone, Copy, Debug)]
pub enum Need<'a> {
    Alerts,
    /// Summaries and judgements, but no records.
    Listings,
    /// The logs that hold this id or prefix, among the sandboxes that start with `sandbox`.
    Id {
        id: &'a str,
        sandbox: Option<&'a str>,
    },
    Everything,
}

/// The objects of each log, with their sizes.
type Logs = BTreeMap<Folder, Vec<(Object, u64)>>;

impl Bucket {
    pub fn fetch(&self, need: Need<'_>) -> Result<Capture> {
        self.assemble(need).with_context(|| self.address.url())
    }

    fn assemble(&self, need: Need<'_>) -> Result<Capture> {
        let prefixes = match need {
            Need::Id { id, sandbox } => self.find(id, sandbox.unwrap_or_default())?,
            _ => vec![self.address.prefix.clone()],
        };
        let logs = self.logs(&prefixes)?;
        let (assembly, names) = (Assembly::new()?, local_names(&logs));
        names.values().try_for_each(|name| assembly.begin(name))?;
        let copy = |folder: &Folder, object, bytes| {
            let Some(name) = names.get(folder) else { return Ok(()) };
            let from = self.get(&folder.key(object), bytes)?;
            match object {
                Object::Part(part, first) => assembly.add_part(name, part, first, from)?,
                Object::Summary => assembly.add_summary(name, from)?,
                Object::Marks(_) => assembly.add_marks(name, &read(from)?)?,
                Object::Ids(_) => {}
            }
            Ok(())
        };

        // What vouches for records is copied before they are listed, as a node may be uploading.
        for_each_object(&logs, copy, |object| match object {
            Object::Part(Part::Alerts, _) => true,
            Object::Part(Part::Verdicts, _) | Object::Summary => !matches!(need, Need::Alerts),
            _ => false,
        })?;
        let needs_records = |folder: &Folder| match need {
            Need::Alerts => false,
            Need::Listings => !logs[folder].iter().any(|(object, _)| *object == Object::Summary),
            Need::Id { .. } | Need::Everything => true,
        };
        let mut whole = match logs.keys().any(needs_records) {
            true => self.logs(&prefixes)?,
            false => Logs::new(),
        };
        whole.retain(|folder, _| logs.contains_key(folder) && needs_records(folder));
        for_each_object(&whole, copy, |object| matches!(object, Object::Part(Part::Log, _)))?;
        for (folder, objects) in &whole {
            let mut marks = objects.iter().filter(|(it, _)| matches!(it, Object::Marks(_)));
            marks.try_for_each(|(object, bytes)| retry(|| copy(folder, *object, *bytes)))?;
        }

        for (folder, name) in &names {
            if !needs_records(folder) {
                // A folder counts as a log only if it has a segment.
                assembly.add_part(name, Part::Log, 0, io::empty())?;
            }
            if *name != folder.sandbox {
                assembly.relabel(name)?;
            }
        }
        Ok(assembly.finish()?)
    }

    /// The prefixes of the logs that hold an id.
    fn find(&self, id: &str, sandbox: &str) -> Result<Vec<String>> {
        let in_scope = |folder: &Folder| long_name(folder).starts_with(sandbox);
        let mut found = self.follow_signposts(id)?;
        found.retain(in_scope);
        if found.is_empty() {
            let mut logs = self.logs(std::slice::from_ref(&self.address.prefix))?;
            logs.retain(|folder, _| in_scope(folder));
            found = self.search_ids(&logs, id)?;
        }
        ensure!(!found.is_empty(), Error::UnknownId { id: id.to_owned() });
        ensure!(
            found.len() <= MOST_CANDIDATES,
            "{id:?} is in {} sandboxes; give more of it, or name one, such as {:?}",
            found.len(),
            found[0].sandbox
        );
        Ok(found.into_iter().map(|folder| folder.prefix).collect())
    }

    /// An alert's ids take one request for each namespace, however much the bucket holds.
    fn follow_signposts(&self, id: &str) -> Result<Vec<Folder>> {
        let mut namespaces = retry(|| self.list(&self.address.prefix, true))?.folders;
        if namespaces.iter().any(|folder| holds_signposts(folder)) {
            namespaces.push(self.address.prefix.clone());
        }
        let found = in_parallel(&namespaces, |namespace| {
            let prefix = signposts(namespace, id);
            let keys = self.list(&prefix, false)?.keys;
            let folders = keys.iter().filter_map(|(key, _)| {
                let (sandbox, log) = key.strip_prefix(&prefix)?.split_once('/')?;
                Folder::new(namespace, sandbox, log)
            });
            Ok(folders.collect::<Vec<_>>())
        })?;
        Ok(found.concat())
    }

    /// As in a store, an id that matches in full hides those that only start with it.
    fn search_ids(&self, logs: &Logs, id: &str) -> Result<Vec<Folder>> {
        let named = logs.keys().filter(|it| it.sandbox == id || long_name(it) == id);
        let named: Vec<_> = named.cloned().collect();
        if !named.is_empty() {
            return Ok(named);
        }
        let read_ids = |folder: &Folder, object, bytes| {
            let hits = search(&read(self.get(&folder.key(object), bytes)?)?, id);
            Ok(hits.first().map(|hit| (hit.id == id, folder.clone())))
        };
        let found = for_each_object(logs, read_ids, |it| matches!(it, Object::Ids(_)))?;
        let found: BTreeSet<_> = found.into_iter().flatten().collect();
        let has_exact = found.iter().any(|(is_exact, _)| *is_exact);
        let best = found.into_iter().filter(|(is_exact, _)| *is_exact == has_exact);
        Ok(best.map(|(_, folder)| folder).collect())
    }

    fn logs(&self, prefixes: &[String]) -> Result<Logs> {
        let mut logs = Logs::new();
        for listing in in_parallel(prefixes, |prefix| self.list(prefix, false))? {
            for (key, bytes) in listing.keys {
                if let Some((folder, object)) = Folder::of_key(&key) {
                    logs.entry(folder).or_default().push((object, bytes));
                }
            }
        }
        // A mistyped prefix must not pass for a fleet with no alerts.
        ensure!(!logs.is_empty(), "there is no capture under this prefix");
        Ok(logs)
    }
}

/// A sandbox's latest log goes by the sandbox's id, and an earlier one by its long name.
fn local_names(logs: &Logs) -> BTreeMap<Folder, String> {
    let mut taken = BTreeSet::new();
    let names = logs.keys().rev().filter_map(|folder| {
        let mut names = [folder.sandbox.clone(), long_name(folder)].into_iter();
        Some((folder.clone(), names.find(|name| taken.insert(name.clone()))?))
    });
    names.collect()
}

fn long_name(folder: &Folder) -> String {
    format!("{}.{}", folder.sandbox, folder.log)
}

fn for_each_object<T: Send>(
    logs: &Logs,
    work: impl Fn(&Folder, Object, u64) -> Result<T> + Sync,
    is_wanted: impl Fn(Object) -> bool,
) -> Result<Vec<T>> {
    let all = logs.iter().flat_map(|(folder, objects)| objects.iter().map(move |it| (folder, *it)));
    let wanted: Vec<_> = all.filter(|(_, (object, _))| is_wanted(*object)).collect();
    in_parallel(&wanted, |(folder, (object, bytes))| work(folder, *object, *bytes))
}

/// The results come in no order. The first item that keeps failing stops the rest.
fn in_parallel<I: Sync, T: Send>(
    items: &[I],
    work: impl Fn(&I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let drain = || {
        let mut results = Vec::new();
        while let Some(item) = items.get(next.fetch_add(1, Relaxed)) {
            results.push(retry(|| work(item)).inspect_err(|_| next.store(items.len(), Relaxed))?);
        }
        anyhow::Ok(results)
    };
    thread::scope(|scope| {
        let threads: Vec<_> = items.iter().take(CONNECTIONS).map(|_| scope.spawn(drain)).collect();
        let mut results = Vec::new();
        for thread in threads {
            results.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(results)
    })
}

/// S3 answers a small share of good requests with an error.
fn retry<T>(work: impl Fn() -> Result<T>) -> Result<T> {
    for tried in 1..TRIES {
        match work() {
            Ok(done) => return Ok(done),
            Err(_) => thread::sleep(Duration::from_millis(100) * tried),
        }
    }
    work()
}

fn read(mut from: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    from.read_to_end(&mut bytes).map(|_| bytes)
}
