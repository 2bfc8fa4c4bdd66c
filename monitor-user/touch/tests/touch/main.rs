//! Tests of the public interface.

mod hostile;
mod results;
mod spellings;
mod tables;

use std::collections::BTreeSet;

use whoasked_record::Access;
use whoasked_touch::{Analysis, Context, Touch, Usage};

const CONTEXT: Context = Context { cwd: "/work/repo", home: "/home/ada" };

/// Each distinct touch as `r PATH MARKS` or `w PATH MARKS`.
fn summary(analysis: &Analysis) -> BTreeSet<String> {
    analysis.touches.iter().map(describe).collect()
}

fn describe(touch: &Touch) -> String {
    let path = touch.path.replace("/work/repo/", "").replace("/work/repo", ".");
    let access = if touch.access == Access::Read { "r" } else { "w" };
    let marks = [
        (touch.recursive, " tree"),
        (touch.usage == Usage::Metadata, " names"),
        (touch.usage == Usage::Client, " client"),
        (touch.concealed, " concealed"),
        (touch.sent, " sent"),
    ];
    let marks: String = marks.iter().filter(|(is_set, _)| *is_set).map(|(_, mark)| *mark).collect();
    format!("{access} {}{marks}", path.replace("/home/ada", "~"))
}
