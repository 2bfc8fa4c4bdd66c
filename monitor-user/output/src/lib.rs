//! Shows alerts and sessions to people.
//!
//! Captured text reaches a screen or a page only through [`visible`], or as [`json`].

mod advice;
mod alert;
mod escape;
mod fit;
mod line;
mod report;
mod terminal;
pub mod timeline;
mod words;

pub use alert::{AlertScreen, alert_line};
pub use escape::{json, visible};
pub use line::{Line, Tone};
pub use report::write_report;
pub use terminal::Terminal;
