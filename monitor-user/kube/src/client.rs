//! Requests to the API server, as the monitor's service account.

use std::{
    env, fs,
    io::{BufReader, Read},
    path::{Path, PathBuf},
    time::Duration,
};

use serde::Deserialize;
use serde_json::json;
use ureq::{
    Agent, Body, RequestBuilder,
    http::Response,
    tls::{PemItem, RootCerts, TlsConfig, parse_pem},
};
use whoasked_record::Time;

use crate::Error;

pub(crate) const TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone, Debug)]
pub struct Client {
    agent: Agent,
    server: String,
    token: PathBuf,
    pub(crate) node: String,
}

impl Client {
    /// Finds the server as every pod does. `account` holds `token` and `ca.crt`.
    pub fn in_cluster(account: &Path, node: &str) -> Result<Self, Error> {
        let variable = |name| env::var(name).map_err(|_| Error::NotInPod(name));
        let host = variable("KUBERNETES_SERVICE_HOST")?;
        let host = if host.contains(':') { format!("[{host}]") } else { host };
        let server = format!("https://{host}:{}", variable("KUBERNETES_SERVICE_PORT")?);

        let path = account.join("ca.crt");
        let pem = read(&path)?;
        let roots = parse_pem(pem.as_bytes()).filter_map(|item| match item {
            Ok(PemItem::Certificate(certificate)) => Some(certificate),
            _ => None,
        });
        let roots: Vec<_> = roots.collect();
        if roots.is_empty() {
            return Err(Error::NoCertificate(path));
        }
        #[allow(deprecated, reason = "ring has no post-quantum keys, but is far lighter to build")]
        let provider = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(provider.into())
            .root_certs(RootCerts::new_with_certs(&roots))
            .build();
        Ok(Self::new(server, tls, account.join("token"), node))
    }

    pub(crate) fn new(server: String, tls: TlsConfig, token: PathBuf, node: &str) -> Self {
        let config = Agent::config_builder()
            .tls_config(tls)
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_connect(Some(TIMEOUT))
            .user_agent(concat!("whoasked/", env!("CARGO_PKG_VERSION")));
        Self { agent: config.build().into(), server, token, node: node.into() }
    }

    /// Puts a warning on the pod. The same `reason` and `message` twice make one Event.
    pub fn post_event(
        &self,
        pod: &whoasked_record::Pod,
        reason: &str,
        message: &str,
    ) -> Result<(), Error> {
        let digest = blake3::hash([&pod.uid, reason, message].join("\n").as_bytes());
        let now = format!("{:.0}", Time::now().0);
        let event = json!({
            "metadata": { "name": format!("whoasked.{}", &digest.to_hex()[..24]) },
            "involvedObject": {
                "apiVersion": "v1",
                "kind": "Pod",
                "namespace": pod.namespace,
                "name": pod.name,
                "uid": pod.uid,
            },
            "type": "Warning",
            "reason": reason,
            "message": message,
            "source": { "component": "whoasked", "host": self.node },
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        });
        let url = format!("{}/api/v1/namespaces/{}/events", self.server, pod.namespace);
        let request = self.prepare(self.agent.post(url), TIMEOUT)?.content_type("application/json");
        match accepted(request.send(event.to_string())?) {
            // It is there already, or its namespace is gone or going: no retry would help.
            Ok(_) | Err(Error::Refused { code: 404 | 409, .. }) => Ok(()),
            Err(Error::Refused { message, .. }) if message.contains("being terminated") => Ok(()),
            Err(error) => Err(error),
        }
    }

    pub(crate) fn get(
        &self,
        path: &str,
        query: &[(&str, &str)],
        timeout: Duration,
    ) -> Result<impl Read + use<>, Error> {
        let request = self.agent.get(format!("{}{path}", self.server));
        let request = self.prepare(request, timeout)?.query_pairs(query.iter().copied());
        Ok(BufReader::new(accepted(request.call()?)?.into_reader()))
    }

    fn prepare<B>(
        &self,
        request: RequestBuilder<B>,
        timeout: Duration,
    ) -> Result<RequestBuilder<B>, Error> {
        // Read each time, as the kubelet replaces it.
        let bearer = format!("Bearer {}", read(&self.token)?.trim());
        Ok(request.header("authorization", bearer).config().timeout_global(Some(timeout)).build())
    }
}

/// How the API server words a failure.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Status {
    pub code: u16,
    pub message: String,
}

fn accepted(response: Response<Body>) -> Result<Body, Error> {
    let (head, mut body) = response.into_parts();
    if head.status.is_success() {
        return Ok(body);
    }
    let status: Status = serde_json::from_slice(&body.read_to_vec()?).unwrap_or_default();
    Err(Error::Refused { code: head.status.as_u16(), message: status.message })
}

fn read(path: &Path) -> Result<String, Error> {
    fs::read_to_string(path).map_err(|cause| Error::Read { path: path.into(), cause })
}
