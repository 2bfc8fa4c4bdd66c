use std::{fs, io, os::unix::fs::MetadataExt, path::Path};

pub const MARKER: &str = "REDACTED_";

/// Keys the digests. It is never stored, so a stolen capture gives no way to test a guess.
#[derive(Clone)]
pub struct Key([u8; 32]);

impl Key {
    pub fn random() -> io::Result<Self> {
        let mut key = [0; 32];
        getrandom::fill(&mut key).map_err(|error| io::Error::other(error.to_string()))?;
        Ok(Self(key))
    }

    /// The same each time for one file, so that replaying an agent's log twice prints the same. It
    /// comes from the file's inode, which only someone with the file, and so the secrets, can see.
    pub fn of_file(path: impl AsRef<Path>) -> io::Result<Self> {
        let file = fs::metadata(path)?;
        let born = file.created().or_else(|_| file.modified())?;
        Ok(Self::from_seed(format!("{} {} {born:?}", file.dev(), file.ino()).as_bytes()))
    }

    pub fn from_seed(seed: &[u8]) -> Self {
        Self(blake3::derive_key("whoasked redaction key", seed))
    }

    pub(crate) fn digest(&self, secret: &str) -> String {
        blake3::keyed_hash(&self.0, secret.as_bytes()).to_hex()[..32].to_owned()
    }

    pub(crate) fn marker(&self, secret: &str) -> String {
        [MARKER, &self.digest(secret)[..8]].concat()
    }

    pub(crate) fn sized_marker(&self, secret: &str) -> String {
        format!("{} ({} bytes)", self.marker(secret), secret.len())
    }
}
