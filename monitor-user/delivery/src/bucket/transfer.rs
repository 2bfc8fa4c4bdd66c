//! Brings the bucket's copy of one log up to date, an object at a time.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use whoasked_store::{Log, LogFile, Part};

use super::{
    Bucket,
    address::{Folder, Object, signposts},
};

const NOTE: &str = "uploaded.json";
/// A storm's later alerts are found through the segments' ids.
const MOST_SIGNPOSTS: usize = 200;

pub struct Transfer {
    log: Log,
    folder: Folder,
    progress: Progress,
    steps: VecDeque<Step>,
}

/// What the bucket has.
#[derive(Default, Serialize, Deserialize)]
struct Progress {
    url: String,
    namespace: String,
    log: String,
    sizes: BTreeMap<String, u64>,
    summary: String,
    signposts: BTreeSet<String>,
}

enum Step {
    File(LogFile),
    Signpost(String),
    /// The segment's files count as uploaded once their ids are.
    Ids(u64, Vec<LogFile>),
    Summary(Vec<u8>),
}

impl Transfer {
    pub fn plan(log: Log, bucket: &Bucket) -> Result<Self> {
        let noted = log.notes().read::<Progress>(NOTE);
        let progress = match noted.filter(|progress| progress.url == bucket.address.url()) {
            Some(progress) => progress,
            None => Progress::new(&log, bucket)?,
        };
        let folder = Folder::new(&progress.namespace, log.id(), &progress.log);
        let folder = folder.with_context(|| format!("{NOTE} of {:?} is damaged", log.id()))?;

        let mut snapshot = log.snapshot()?;
        snapshot.files.retain(|file| progress.sizes.get(&file.name()) != Some(&file.bytes));
        let (mut steps, mut posted) = (VecDeque::new(), progress.signposts.clone());
        for files in snapshot.files.chunk_by(|a, b| a.first == b.first) {
            let first = files[0].first;
            steps.extend(files.iter().copied().map(Step::File));
            if posted.len() < MOST_SIGNPOSTS && files.iter().any(|it| it.part == Part::Alerts) {
                let alerts = log.judgements_of(Part::Alerts, first)?.into_iter();
                for id in alerts.flat_map(|alert| [Some(alert.id), alert.call_id]).flatten() {
                    let prefix = signposts("", &id);
                    if posted.len() < MOST_SIGNPOSTS && posted.insert(prefix.clone()) {
                        steps.push_back(Step::Signpost(prefix));
                    }
                }
            }
            steps.push_back(Step::Ids(first, files.to_vec()));
        }
        let summary = snapshot.summary.filter(|summary| digest(summary) != progress.summary);
        steps.extend(summary.map(Step::Summary));
        Ok(Self { log, folder, progress, steps })
    }

    pub fn is_done(&self) -> bool {
        self.steps.is_empty()
    }

    pub fn backlog(&self) -> u64 {
        let bytes = self.steps.iter().map(|step| match step {
            Step::File(file) => file.bytes,
            Step::Summary(summary) => summary.len() as u64,
            Step::Signpost(_) | Step::Ids(..) => 1,
        });
        bytes.sum()
    }

    /// Uploads the next object, and returns its size.
    pub fn step(&mut self, bucket: &Bucket) -> Result<u64> {
        let Self { log, folder, progress, steps } = self;
        let put = |key: &str, bytes: &[u8]| {
            bucket.put(key, bytes.len() as u64, bytes).map(|()| bytes.len() as u64)
        };
        let mut bytes = 0;
        match steps.front() {
            None => return Ok(0),
            Some(Step::File(planned)) => {
                if let Some((found, file)) = log.open_part(planned.part, planned.first)? {
                    // Judgements that were added since may rest on records that are not uploaded.
                    let object;
                    (object, bytes) = match found.is_marks {
                        true => (Object::Marks(found.first), found.bytes),
                        false => (Object::Part(found.part, found.first), planned.bytes),
                    };
                    bucket.put(&folder.key(object), bytes, file)?;
                }
            }
            Some(Step::Signpost(prefix)) => {
                let Folder { sandbox, log, .. } = &folder;
                put(&format!("{}{prefix}{sandbox}/{log}", progress.namespace), b"")?;
                progress.signposts.insert(prefix.clone());
            }
            Some(Step::Ids(first, files)) => {
                // An evicted segment has none, and the bucket keeps those that it has.
                let ids = log.index_of_segment(*first)?;
                if !ids.is_empty() {
                    bytes = put(&folder.key(Object::Ids(*first)), &ids)?;
                }
                progress.sizes.extend(files.iter().map(|file| (file.name(), file.bytes)));
            }
            Some(Step::Summary(summary)) => {
                bytes = put(&folder.key(Object::Summary), summary)?;
                progress.summary = digest(summary);
            }
        }
        if let Some(Step::Ids(..) | Step::Summary(_)) = steps.pop_front() {
            // On a full disk the upload must go on. At worst it is repeated.
            _ = log.notes().write(NOTE, progress);
        }
        Ok(bytes)
    }
}

impl Progress {
    fn new(log: &Log, bucket: &Bucket) -> Result<Self> {
        let first = log.entries().next().context("the log has no record yet")??;
        let head = first.chain.unwrap_or_default();
        let name = first.record.time.0.strftime("%Y%m%dT%H%M%SZ");
        Ok(Self {
            url: bucket.address.url(),
            namespace: bucket.address.of_namespace(log.sandbox()?.pod.as_ref()).prefix,
            log: format!("{name}-{}", &digest(head.as_bytes())[..8]),
            ..Self::default()
        })
    }
}

fn digest(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex().to_string()
}
