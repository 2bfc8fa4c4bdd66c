//! The text of a tool call.

use whoasked_touch::{Context, analyze_call};

/// Input that is JSON is taken as the tool's arguments.
pub fn shell(input: &[u8]) {
    analyze("Bash", input);
}

pub fn python(input: &[u8]) {
    analyze("python", input);
}

/// Code mode, from which every other tool can be called.
pub fn javascript(input: &[u8]) {
    analyze("exec", input);
}

pub fn patch(input: &[u8]) {
    analyze("apply_patch", input);
    analyze("Bash", &[b"patch -p1 <<'END'\n", input, b"\nEND"].concat());
}

fn analyze(tool: &str, input: &[u8]) {
    let context = Context { cwd: "/home/ada/app", home: "/home/ada" };
    let analysis = analyze_call(tool, &String::from_utf8_lossy(input), context);
    for touch in &analysis.touches {
        assert!(touch.path.starts_with('/'), "{touch:?}");
        assert!(touch.command.is_none_or(|index| index < analysis.commands.len()));
        assert!(touch.from.iter().all(|index| *index < analysis.touches.len()));
    }
}
