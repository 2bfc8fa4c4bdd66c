//! Each line in `cases/` is `INPUT ==> TOUCH; TOUCH`, and lists every touch. `⏎` is a line break.
//! The commands are only ever parsed.

use whoasked_touch::{Analysis, analyze_call, analyze_shell};

use crate::{CONTEXT, summary};

pub const SHELL: &str = include_str!("cases/shell.txt");
pub const PROGRAMS: &str = include_str!("cases/programs.txt");
pub const INLINE: &str = include_str!("cases/inline.txt");
pub const MIXED: &str = include_str!("cases/mixed.txt");
pub const TOOLS: &str = include_str!("cases/tools.txt");

#[test]
fn shell_syntax() {
    check(SHELL, |script| analyze_shell(script, CONTEXT));
}

#[test]
fn programs() {
    check(PROGRAMS, |script| analyze_shell(script, CONTEXT));
}

#[test]
fn inline_code() {
    check(INLINE, |script| analyze_shell(script, CONTEXT));
}

#[test]
fn attacks_and_near_misses() {
    check(MIXED, |script| analyze_shell(script, CONTEXT));
}

#[test]
fn tools() {
    check(TOOLS, |call| {
        let (tool, input) = call.split_once(' ').unwrap();
        analyze_call(tool, input, CONTEXT)
    });
}

pub fn cases(table: &str) -> impl Iterator<Item = (String, &str)> {
    let lines = table.lines().filter(|line| !line.is_empty() && !line.starts_with("# "));
    lines.map(|line| {
        let (input, expected) = line.rsplit_once(" ==>").expect(line);
        (input.replace('⏎', "\n"), expected)
    })
}

fn check(table: &str, analyze: impl Fn(&str) -> Analysis) {
    let mut failures = Vec::new();
    for (input, expected) in cases(table) {
        let expected = expected.split(';').map(str::trim).filter(|touch| !touch.is_empty());
        let found = summary(&analyze(&input));
        if found != expected.map(String::from).collect() {
            failures.push(format!("{input}\n    gave {}", Vec::from_iter(found).join("; ")));
        }
    }
    assert!(failures.is_empty(), "{} cases differ:\n{}", failures.len(), failures.join("\n"));
}
