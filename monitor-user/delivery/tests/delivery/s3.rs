//! As much of S3 as delivery uses, for the bucket `evidence`. It checks no signature.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use url::Url;
use whoasked_delivery::{Bucket, Need};
use whoasked_store::Capture;

use crate::server::Server;

/// Small, so that every listing has several pages.
const PAGE: usize = 3;
const DENIED: &str = "<Error><Code>AccessDenied</Code><Key>made-up-id</Key></Error>";

type Objects = BTreeMap<String, Vec<u8>>;

pub struct S3 {
    pub server: Server,
    pub objects: Arc<Mutex<Objects>>,
    pub refuses: Arc<AtomicBool>,
}

impl S3 {
    pub fn start() -> Self {
        let (objects, refuses) = (Arc::<Mutex<Objects>>::default(), Arc::<AtomicBool>::default());
        let (kept, is_refusing) = (objects.clone(), refuses.clone());
        let server = Server::start(false, move |request| {
            if is_refusing.load(SeqCst) {
                return (403, DENIED.into());
            }
            let url = Url::parse(&format!("http://s3{}", request.target)).unwrap();
            let key = url.path().strip_prefix("/evidence/").unwrap();
            let mut objects = kept.lock().unwrap();
            match (request.method.as_str(), key) {
                ("PUT", _) => {
                    objects.insert(key.into(), request.body.clone());
                    (200, Vec::new())
                }
                (_, "") => (200, list(&objects, &url).into()),
                _ => objects.get(key).map_or((404, Vec::new()), |body| (200, body.clone())),
            }
        });
        Self { server, objects, refuses }
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        match name {
            "AWS_ENDPOINT_URL" => Some(self.server.url.clone()),
            "AWS_ACCESS_KEY_ID" => Some("made-up-id\n".into()),
            "AWS_SECRET_ACCESS_KEY" => Some("made-up-secret".into()),
            _ => None,
        }
    }

    pub fn fetch(&self, url: &str, need: Need<'_>) -> anyhow::Result<Capture> {
        Bucket::open(url, |name| self.variable(name))?.fetch(need)
    }

    pub fn keys(&self) -> Vec<String> {
        self.objects.lock().unwrap().keys().cloned().collect()
    }

    /// The keys that were read or written since the last call.
    pub fn take_touched(&self, method: &str) -> Vec<String> {
        let requests = self.server.take_requests().into_iter().filter(|it| it.method == method);
        let keys =
            requests.map(|it| it.target["/evidence/".len()..it.target.find('?').unwrap()].into());
        keys.filter(|key: &String| !key.is_empty()).collect()
    }
}

fn list(objects: &Objects, url: &Url) -> String {
    let query: HashMap<_, _> = url.query_pairs().collect();
    let prefix = query.get("prefix").map_or("", |it| it);
    let names = objects.keys().filter_map(|key| {
        let slash = key.strip_prefix(prefix)?.find('/').filter(|_| query.contains_key("delimiter"));
        Some(slash.map_or(key.as_str(), |slash| &key[..=prefix.len() + slash]))
    });
    let after = query.get("continuation-token").map_or("", |it| it);
    let names: Vec<_> = BTreeSet::from_iter(names).into_iter().filter(|it| *it > after).collect();
    let mut xml = String::new();
    for name in names.iter().take(PAGE) {
        xml += &match objects.get(*name).map(Vec::len) {
            Some(size) => format!("<Contents><Key>{name}</Key><Size>{size}</Size></Contents>"),
            None => format!("<CommonPrefixes><Prefix>{name}</Prefix></CommonPrefixes>"),
        };
    }
    if names.len() > PAGE {
        xml += &format!("<NextContinuationToken>{}</NextContinuationToken>", names[PAGE - 1]);
    }
    let namespace = "http://s3.amazonaws.com/doc/2006-03-01/";
    format!("<ListBucketResult xmlns=\"{namespace}\">{xml}</ListBucketResult>")
}
