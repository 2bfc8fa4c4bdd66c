//! What all parts share: the programs under test, the model and a scratch folder.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::{conversation::Corpus, model::Model};

pub struct Lab {
    pub monitor: PathBuf,
    pub peer: PathBuf,
    pub logs: Option<PathBuf>,
    pub model: Model,
    scratch: TempDir,
}

impl Lab {
    pub fn new(monitor: PathBuf, peer: PathBuf, logs: Option<PathBuf>) -> Result<Self> {
        let lab = Self { monitor, peer, logs, model: Model::start()?, scratch: TempDir::new()? };
        fs::write(lab.corpus(), Corpus::collect()?)?;
        let maps = fs::read_to_string("/proc/self/maps")?;
        let libssl = maps.split_whitespace().find(|word| word.ends_with("/libssl.so.3"));
        fs::copy(libssl.context("the benchmark needs OpenSSL 3")?, lab.libssl())?;
        Ok(lab)
    }

    pub fn folder(&self) -> &Path {
        self.scratch.path()
    }

    pub fn corpus(&self) -> PathBuf {
        self.folder().join("corpus")
    }

    /// A private copy, so that no probe is put in the machine's own.
    pub fn libssl(&self) -> PathBuf {
        self.folder().join("libssl.so.3")
    }
}
