//! Small files in which those who send a store's content elsewhere keep their progress.

use std::{path::Path, sync::Arc};

use serde::{Serialize, de::DeserializeOwned};

use crate::{Owner, Result, dir::Dir, format::line};

const OUTBOX: &str = "outbox";

#[derive(Clone, Debug)]
pub struct Notes(pub(crate) Arc<Dir>);

impl Notes {
    pub fn of_store(store: &Path) -> Result<Self> {
        Ok(Self(Arc::new(Dir::create(store, Owner::current())?.create_child(OUTBOX)?)))
    }

    /// `None` for a note that is missing or damaged.
    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&self.0.read(name).ok()?).ok()
    }

    pub fn write(&self, name: &str, note: &impl Serialize) -> Result<()> {
        self.0.replace(name, &line(note))
    }

    pub fn keep_only(&self, is_kept: impl Fn(&str) -> bool) -> Result<()> {
        let names = self.0.names()?;
        names.iter().filter(|name| !is_kept(name)).try_for_each(|name| self.0.remove(name))
    }
}
