//! Programs whose arguments decide which settings file they change.

use whoasked_record::path;

use super::{Flag, Invocation};
use crate::{
    Usage,
    analyzer::{Analyzer, Reach},
    value::Value,
};

impl Analyzer<'_> {
    pub(super) fn git_config(&mut self, invocation: &Invocation) -> Value {
        let file = match invocation.option("-f") {
            Some(file) => file.clone(),
            None if invocation.has_option("--global") => {
                self.expand_text("${GIT_CONFIG_GLOBAL:-~/.gitconfig}")
            }
            None if invocation.has_option("--system") => "/etc/gitconfig".into(),
            None => ".git/config".into(),
        };
        let operands: Vec<_> = invocation.operands().map(|word| word.text.as_str()).collect();
        let changes = match operands[..] {
            ["get" | "list", ..] => false,
            ["edit"] | [_, _, ..] => !invocation.has(Flag::Inspects),
            _ => invocation.has(Flag::Edits),
        };
        if changes {
            self.write(&file, &Value::default(), Reach::FILE);
            return Value::default();
        }
        // Git prints any file in its format that it is pointed at.
        let reach = if invocation.has_option("-f") { Reach::FILE } else { Reach::CLIENT };
        self.read(&file, reach)
    }

    pub(super) fn systemctl(&mut self, invocation: &Invocation) -> Value {
        let is_user = invocation.has_option("--user");
        let folder =
            Value::from(if is_user { "~/.config/systemd/user" } else { "/etc/systemd/system" });
        for unit in invocation.operands() {
            let name = unit.with_text(path::file_name(&unit.text));
            self.write(&folder.child(&name), &Value::default(), Reach::FILE);
        }
        Value::unknown()
    }

    pub(super) fn claude_mcp(&mut self, invocation: &Invocation) -> Value {
        let is_shared = invocation.option("-s").is_some_and(|scope| scope.text == "project");
        let file = if is_shared { ".mcp.json" } else { "~/.claude.json" };
        self.write(&file.into(), &Value::default(), Reach::FILE);
        Value::unknown()
    }

    /// A mode such as `-x` looks like an option.
    pub(super) fn chmod(&mut self, invocation: &Invocation, words: &[Value]) -> Value {
        let is_mode = |word: &Value| {
            word.text
                .strip_prefix('-')
                .is_some_and(|rest| rest.starts_with(|c| "rwxsia".contains(c)))
        };
        let has_mode = !words.iter().any(is_mode) && !invocation.has(Flag::Shifted);
        let reach = Reach { usage: Usage::Content, recursive: invocation.has(Flag::Recursive) };
        for path in invocation.operands().skip(has_mode.into()) {
            self.write(path, &Value::default(), reach);
        }
        Value::default()
    }
}
