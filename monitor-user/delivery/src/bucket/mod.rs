//! Captures in an S3-compatible bucket.

mod address;
mod fetch;
mod transfer;
mod upload;

use std::{io::Read, path::Path, time::Duration};

pub use address::Address;
use anyhow::{Context, Result, anyhow, bail};
pub use fetch::Need;
use rusty_s3::{Credentials, S3Action, UrlStyle, actions::ListObjectsV2};
pub use upload::{Uploader, Uploads};
use ureq::{Agent, Body, SendBody, http::Response};

use crate::http;

/// How long a signature is good for. It allows for clocks that differ.
const SIGNED_FOR: Duration = Duration::from_secs(900);
/// A transfer is given time for this many bytes a second.
const SLOWEST: u64 = 64 << 10;
/// A segment ends with the line that takes it past its size, and a line is at most 256 MiB.
const LARGEST_OBJECT: u64 = 512 << 20;

/// Whether a `--store` names a bucket.
pub fn is_bucket(store: &Path) -> bool {
    store.to_str().is_some_and(|store| store.starts_with(address::SCHEME))
}

pub struct Bucket {
    address: Address,
    signer: rusty_s3::Bucket,
    credentials: Credentials,
    agent: Agent,
}

#[derive(Default)]
struct Listing {
    /// With their sizes.
    keys: Vec<(String, u64)>,
    folders: Vec<String>,
}

impl Bucket {
    /// `variable` reads the environment, which is the only source of keys. Nothing is sent yet.
    pub fn open(url: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let address = Address::parse(url)?;
        let get = |name| variable(name).map(|it| it.trim().to_owned()).filter(|it| !it.is_empty());
        let keys = get("AWS_ACCESS_KEY_ID").zip(get("AWS_SECRET_ACCESS_KEY"));
        let (key, secret) = keys.with_context(|| {
            format!("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY for {}", address.url())
        })?;
        let credentials = match get("AWS_SESSION_TOKEN") {
            Some(token) => Credentials::new_with_token(key, secret, token),
            None => Credentials::new(key, secret),
        };
        let region = get("AWS_REGION").or(get("AWS_DEFAULT_REGION")).unwrap_or("us-east-1".into());
        let (endpoint, style) = match get("AWS_ENDPOINT_URL_S3").or(get("AWS_ENDPOINT_URL")) {
            Some(endpoint) => (http::parse_url(&endpoint, "AWS_ENDPOINT_URL")?, UrlStyle::Path),
            None => {
                // Amazon's certificate does not cover a host name with more dots.
                let has_dots = address.bucket.contains('.');
                let url = format!("https://s3.{region}.amazonaws.com");
                let style = if has_dots { UrlStyle::Path } else { UrlStyle::VirtualHost };
                (http::parse_url(&url, "the endpoint for AWS_REGION")?, style)
            }
        };
        let signer = rusty_s3::Bucket::new(endpoint, style, address.bucket.clone(), region)
            .with_context(|| format!("{} cannot name a bucket", address.bucket))?;
        let agent = http::agent(get("AWS_CA_BUNDLE").as_deref().map(Path::new));
        Ok(Self { address, signer, credentials, agent: agent.context("AWS_CA_BUNDLE")? })
    }

    pub(crate) fn address(&self) -> &Address {
        &self.address
    }

    fn put(&self, key: &str, bytes: u64, from: impl Read) -> Result<()> {
        let url = self.signer.put_object(Some(&self.credentials), key).sign(SIGNED_FOR);
        let request = self.agent.put(url.as_str()).header("content-length", bytes);
        let request = request.config().timeout_global(Some(time_for(bytes))).build();
        let mut answer = checked(request.send(SendBody::from_reader(&mut from.take(bytes))))?;
        // Reading to the end frees the connection for the next request.
        _ = answer.read_to_vec();
        Ok(())
    }

    /// `bytes` is its size as listed. It may have grown since.
    fn get(&self, key: &str, bytes: u64) -> Result<impl Read + use<>> {
        let url = self.signer.get_object(Some(&self.credentials), key).sign(SIGNED_FOR);
        let time = time_for(bytes.clamp(2 << 20, LARGEST_OBJECT));
        let request = self.agent.get(url.as_str()).config().timeout_global(Some(time)).build();
        Ok(checked(request.call())?.into_with_config().limit(LARGEST_OBJECT).reader())
    }

    /// All the keys that start with `prefix`, or if `shallow` its own keys and folders.
    fn list(&self, prefix: &str, shallow: bool) -> Result<Listing> {
        let (mut listing, mut token) = (Listing::default(), None::<String>);
        loop {
            let mut list = self.signer.list_objects_v2(Some(&self.credentials));
            list.with_prefix(prefix);
            if shallow {
                list.with_delimiter("/");
            }
            if let Some(token) = &token {
                list.with_continuation_token(token.clone());
            }
            let mut answer = checked(self.agent.get(list.sign(SIGNED_FOR).as_str()).call())?;
            let page = ListObjectsV2::parse_response(&answer.read_to_string()?)
                .map_err(|_| anyhow!("the answer is no S3 listing; check AWS_ENDPOINT_URL"))?;
            listing.keys.extend(page.contents.into_iter().map(|it| (it.key, it.size.unwrap_or(0))));
            listing.folders.extend(page.common_prefixes.into_iter().map(|it| it.prefix));
            match page.next_continuation_token {
                None => return Ok(listing),
                next if next == token => bail!("the server repeats a page of its listing"),
                next => token = next,
            }
        }
    }
}

fn time_for(bytes: u64) -> Duration {
    http::TIMEOUT + Duration::from_secs(bytes / SLOWEST)
}

/// Of an error's body only the code is told. The rest repeats the key id and the signature.
fn checked(answer: Result<Response<Body>, ureq::Error>) -> Result<Body> {
    let (head, mut body) = answer.map_err(http::without_url)?.into_parts();
    if head.status.is_success() {
        return Ok(body);
    }
    let text = body.read_to_string().unwrap_or_default();
    let code = text.split_once("<Code>").map_or("", |(_, rest)| rest);
    let code: String = code.chars().take_while(char::is_ascii_alphanumeric).take(64).collect();
    let hint = match head.headers.get("x-amz-bucket-region").and_then(|it| it.to_str().ok()) {
        Some(region) => format!("; the bucket's AWS_REGION is {region:?}"),
        None => String::new(),
    };
    bail!("the server answered {}{hint}", format!("{} {code}", head.status).trim_end())
}
