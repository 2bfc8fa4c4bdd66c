//! Shows alerts and sessions to people.
//!
//! Captured text reaches a screen or a page only through [`visible`], or as [`json`].

mod advice;
mod alert;
pub mod coverage;
mod escape;
mod filter;
mod fit;
mod gate;
mod line;
pub mod listing;
mod report;
mod review;
mod subject;
mod terminal;
pub mod timeline;
mod words;

pub use advice::store_option;
pub use alert::{AlertScreen, alert_line};
pub use escape::visible;
pub use filter::Filter;
pub use gate::{Request, UNENFORCED, enforced, gate_text};
pub use line::{Line, Tone};
pub use report::report;
pub use review::{Assessment, Confidence, Opinion, Review};
pub use subject::{Judged, LookupError, Subject};
pub use terminal::Terminal;
pub use whoasked_store::json;
pub use words::{count, name};
