//! The HTTP client. URLs hold secrets, so no error from here quotes one.

use std::{fs, path::Path, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use ureq::{
    Agent, Error,
    tls::{PemItem, RootCerts, TlsConfig, parse_pem},
};
use url::Url;

pub const TIMEOUT: Duration = Duration::from_secs(10);

/// Trusts the certificates in `ca`, or else the public roots. It follows no redirect, which would
/// hand an alert or a signature to another server.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, and is far lighter to build")]
pub fn agent(ca: Option<&Path>) -> Result<Agent> {
    let roots = ca.map(|path| roots(path).with_context(|| path.display().to_string()));
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .root_certs(roots.transpose()?.unwrap_or(RootCerts::WebPki));
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .user_agent(concat!("whoasked/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .max_redirects(0)
        .max_idle_connections_per_host(8)
        .timeout_connect(Some(TIMEOUT))
        .timeout_global(Some(TIMEOUT));
    Ok(config.build().into())
}

/// `name` is the option or variable that gave it.
pub fn parse_url(text: &str, name: &str) -> Result<Url> {
    let url = Url::parse(text).with_context(|| format!("{name} is not a URL"))?;
    ensure!(
        ["http", "https"].contains(&url.scheme()),
        "{name} must start with https:// or http://"
    );
    Ok(url)
}

pub fn without_url(error: Error) -> anyhow::Error {
    match error {
        Error::BadUri(_) | Error::RequireHttpsOnly(_) | Error::Http(_) => {
            anyhow!("the URL cannot be used")
        }
        Error::Io(error) => anyhow!("{error}"),
        other => anyhow!("{other}"),
    }
}

fn roots(path: &Path) -> Result<RootCerts> {
    let mut certificates = Vec::new();
    for item in parse_pem(&fs::read(path)?) {
        if let PemItem::Certificate(certificate) = item? {
            certificates.push(certificate);
        }
    }
    ensure!(!certificates.is_empty(), "there is no PEM certificate in it");
    Ok(RootCerts::new_with_certs(&certificates))
}
