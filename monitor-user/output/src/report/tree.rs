//! The process tree, flattened so that no depth of nesting can exhaust a stack.

use whoasked_judge::Verdict;

use crate::timeline::{Program, Strand, Timeline};

/// Deeper programs are indented no further.
const DEEPEST: usize = 16;
const LONGEST_COMMAND: usize = 400;

pub(super) struct Node<'a> {
    pub program: &'a Program,
    pub depth: usize,
    /// The call that started it, where that is not its parent's call too.
    pub call: Option<(usize, &'a str)>,
    /// The verdict of the gravest alert on its touches.
    pub verdict: Option<Verdict>,
}

impl Node<'_> {
    pub fn command_line(&self) -> String {
        let line = &self.program.command_line;
        let (head, rest) = line.split_at(line.floor_char_boundary(LONGEST_COMMAND));
        format!("{head}{}", if rest.is_empty() { "" } else { "…" })
    }
}

/// The timeline's programs and their ancestors, each followed by what it started.
pub(super) fn process_tree(timeline: &Timeline) -> Vec<Node<'_>> {
    let programs = &timeline.programs;
    let mut children = vec![Vec::new(); programs.len()];
    let mut stack = Vec::new();
    for (index, program) in programs.iter().enumerate().rev() {
        if program.entry.is_none() && children[index].is_empty() {
            continue;
        }
        match program.parent {
            Some(parent) => children[parent].push(index),
            None => stack.push((index, 0)),
        }
    }

    let touches = timeline.alerts().flat_map(|alert| &alert.touches);
    let mut touches: Vec<_> = touches.filter(|touch| touch.verdict.alerts()).collect();
    touches.sort_by_key(|touch| touch.verdict);
    let verdicts: std::collections::HashMap<_, _> =
        touches.iter().map(|it| ((it.process, it.executable.as_deref()), it.verdict)).collect();

    let mut nodes = Vec::new();
    while let Some((index, depth)) = stack.pop() {
        let program = &programs[index];
        let inherited = program.parent.and_then(|parent| programs[parent].entry);
        let call =
            program.entry.filter(|entry| Some(*entry) != inherited).and_then(
                |entry| match &timeline.entries[entry].strand {
                    Strand::Call(call) => Some((entry, call.call_id.as_str())),
                    _ => None,
                },
            );
        let verdict = verdicts.get(&(Some(program.process), Some(&program.executable))).copied();
        nodes.push(Node { program, depth, call, verdict });
        stack.extend(children[index].iter().map(|&child| (child, DEEPEST.min(depth + 1))));
    }
    nodes
}
