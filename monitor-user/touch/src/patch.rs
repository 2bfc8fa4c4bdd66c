//! The files that a patch changes.

use crate::{
    analyzer::{Analyzer, Reach},
    value::Value,
};

pub const ENVELOPE: &str = "*** Begin Patch";

impl Analyzer<'_> {
    /// Takes Codex's patch format or a unified diff. `strip` is the count given to `-p`.
    pub fn patch(&mut self, patch: &Value, strip: Option<usize>) {
        if patch
            .text
            .lines()
            .take(4)
            .any(|line| line.trim_start().starts_with("*** ") && !line.contains('\t'))
        {
            self.envelope(patch);
        } else {
            self.unified_diff(patch, strip);
        }
    }

    fn envelope(&mut self, patch: &Value) {
        let mut lines = patch.text.lines().peekable();
        let mut updated: Option<Value> = None;
        while let Some(line) = lines.next() {
            // In an update, an indented line is context.
            let line = if updated.is_some() { line } else { line.trim_start() };
            let header = line.strip_prefix("*** ").and_then(|rest| rest.split_once(':'));
            let Some((verb, name)) = header else { continue };
            let path = patch.with_text(name.trim());
            let mut content = Value::default();
            match (verb, &updated) {
                ("Add File", _) => {
                    while let Some(added) = lines.next_if(|line| line.starts_with('+')) {
                        content.text.extend([&added[1..], "\n"]);
                    }
                    content.absorb(patch);
                    updated = None;
                }
                ("Move to", Some(old)) => content = self.read(old, Reach::FILE),
                ("Update File", _) => updated = Some(path.clone()),
                ("Delete File" | "Move to", _) => updated = None,
                _ => continue,
            }
            self.write(&path, &content, Reach::FILE);
        }
    }

    fn unified_diff(&mut self, patch: &Value, strip: Option<usize>) {
        let mut previous = "";
        for line in patch.text.lines() {
            let renamed = ["rename from ", "rename to ", "copy to "];
            if let Some(name) = renamed.iter().find_map(|prefix| line.strip_prefix(prefix)) {
                self.write(&patch.with_text(name), &Value::default(), Reach::FILE);
            } else if let (Some(old), Some(new)) =
                (previous.strip_prefix("--- "), line.strip_prefix("+++ "))
            {
                let name = if new.starts_with("/dev/null") { old } else { new };
                let name = name.split('\t').next().unwrap_or(name).trim().trim_matches('"');
                let is_git = name.starts_with("a/") || name.starts_with("b/");
                let stripped =
                    name.splitn(strip.unwrap_or(is_git.into()).saturating_add(1), '/').last();
                self.write(
                    &patch.with_text(stripped.unwrap_or(name)),
                    &Value::default(),
                    Reach::FILE,
                );
            }
            previous = line;
        }
    }
}
