//! This test executable links rustls, and is its own specimen.

use std::collections::BTreeSet;
use std::fs;

use memchr::memmem;
use tempfile::TempDir;
use whoasked_fingerprints::Convention::{RustlsDecrypt12, RustlsDecrypt13, RustlsEncrypt};

use crate::{Binary, examine_bytes, functions};

#[test]
fn every_cipher_is_hooked_with_and_without_unwind_tables() {
    for flags in [&[][..], &["-R", ".eh_frame", "-R", ".eh_frame_hdr"]] {
        let binary = specimen(flags);
        let hooked = binary.hooked();
        for (name, convention) in &hooked {
            let expected = match (name.contains("7encrypt"), name.contains("tls13")) {
                (true, _) => RustlsEncrypt,
                (false, true) => RustlsDecrypt13,
                (false, false) => RustlsDecrypt12,
            };
            assert_eq!(*convention, expected, "{name}");
        }

        let ciphers: BTreeSet<_> =
            (functions(&binary.full, &binary.full).into_iter().map(|(name, _)| name))
                .filter(|name| name.contains("rustls") && name.contains("ring"))
                .filter(|name| name.contains("crypter$GT$7") && !name.contains("closure"))
                .collect();
        assert_eq!(ciphers.len(), 6);
        assert_eq!(hooked.into_iter().map(|(name, _)| name).collect::<BTreeSet<_>>(), ciphers);
    }
}

#[test]
fn an_unknown_provider_is_refused() {
    let mut bytes = fs::read(&specimen(&[]).stripped).unwrap();
    let places: Vec<_> = memmem::find_iter(&bytes, b"/crypto/ring/").collect();
    places.into_iter().for_each(|place| bytes[place + 8] = b'k');

    let findings = examine_bytes(&bytes).unwrap();
    assert_eq!(findings.hooks, []);
    assert_eq!(findings.refusals[0].library, "rustls");
    assert!(findings.refusals[0].reason.ends_with("its version or provider is not supported"));
}

fn specimen(strip_flags: &[&str]) -> Binary {
    #[allow(deprecated, reason = "ring builds much faster than aws-lc, and nothing connects")]
    let provider = rustls::crypto::ring::default_provider();
    let config = rustls::ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(rustls::RootCertStore::empty())
        .with_no_client_auth();
    // Using a connection keeps the linker from dropping the record layer.
    rustls::ClientConnection::new(config.into(), "localhost".try_into().unwrap()).unwrap();
    Binary::strip(std::env::current_exe().unwrap(), TempDir::new().unwrap(), strip_flags)
}
