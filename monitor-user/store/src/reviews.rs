//! Second opinions on alerts. They lie beside the evidence, and no verdict or chain covers them.

use std::path::Path;

use serde::{Serialize, de::DeserializeOwned};

use crate::{Owner, Result, dir::Dir, format::line, layout::SANDBOXES};

const REVIEWS: &str = "reviews";

/// Takes the place of an earlier one. Returns false if `store` is no store's own folder.
pub fn attach_review(store: &Path, alert_id: &str, review: &impl Serialize) -> Result<bool> {
    let Some(name) = file_name(alert_id).filter(|_| store.join(SANDBOXES).is_dir()) else {
        return Ok(false);
    };
    let reviews = Dir::create(store, Owner::current())?.create_child(REVIEWS)?;
    reviews.replace(&name, &line(review)).map(|()| true)
}

/// `None` for one that is missing or damaged.
pub fn read_review<T: DeserializeOwned>(store: &Path, alert_id: &str) -> Option<T> {
    let reviews = Dir::open(store, Owner::current()).ok()?.child(REVIEWS).ok()?;
    serde_json::from_slice(&reviews.read(&file_name(alert_id)?).ok()?).ok()
}

/// The id comes from a file that others may have written.
fn file_name(alert_id: &str) -> Option<String> {
    alert_id.bytes().all(|byte| byte.is_ascii_hexdigit()).then(|| format!("{alert_id}.json"))
}
