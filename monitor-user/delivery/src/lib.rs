//! Sends alerts to their sinks, and keeps captures in a bucket.
//!
//! Each sink and the bucket has a thread of its own, so none waits for another and capture waits
//! for none. The store is the only durable queue: delivery notes how far it has come.

mod args;
mod bucket;
mod delivery;
mod http;
mod notice;
mod outbox;
mod reviewer;
mod sinks;
mod worker;

pub use args::Args;
pub use bucket::{Bucket, Need, is_bucket};
pub use delivery::{Delivery, SinkStatistics, Statistics};
pub use reviewer::Reviewer;
pub use sinks::PostEvent;
