//! Follows a shell script. Every branch is taken, and a loop runs once for each known item.

mod command;
mod mask;
mod parameter;
mod scope;
mod word;

use std::{collections::HashMap, mem};

pub use scope::Scope;
use tree_sitter::Node;

use crate::{
    analyzer::Analyzer,
    syntax::{self, Grammar, children},
    value::Value,
};

/// The text that a syntax tree refers to.
struct Source<'a> {
    text: &'a str,
    documents: HashMap<usize, mask::Document>,
}

impl Source<'_> {
    fn of(&self, node: Node) -> &str {
        syntax::text(self.text, node)
    }
}

/// One command of a list or pipeline.
#[derive(Default)]
struct Step<'t> {
    compound: Option<Node<'t>>,
    /// Assignments, words and redirects, in order.
    parts: Vec<Node<'t>>,
    /// It reads the output of the step before it.
    is_piped: bool,
}

impl Analyzer<'_> {
    /// Runs a script in the current shell, and returns its output.
    pub fn script(&mut self, script: &Value, input: &Value) -> Value {
        self.within(script, |this| {
            let mask::Masked { bytes, documents } = mask::mask(&script.text, false);
            let Some(tree) = this.parse(Grammar::Bash, &bytes) else { return Value::unknown() };
            let output =
                this.block(&Source { text: &script.text, documents }, &[tree.root_node()], input);
            this.write_descriptor("1", &output);
            output
        })
    }

    /// Undoes what `work` changes in the shell's folder and variables.
    pub fn subshell<T: Default>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        if !self.spend(self.scope.weight()) {
            return T::default();
        }
        let outer = self.scope.clone();
        let result = work(self);
        self.scope = outer;
        result
    }

    fn block(&mut self, source: &Source, nodes: &[Node], input: &Value) -> Value {
        let mut output = Value::default();
        let mut last = Value::default();
        for step in steps(source, nodes) {
            let piped = mem::take(&mut last);
            if !step.is_piped {
                output.push(&piped);
            }
            let input = if step.is_piped { &piped } else { input };
            last = self.nested(|this| this.step(source, &step, input));
            if !self.spend(input.weight() + last.weight() + step.parts.len() * 64) {
                break;
            }
        }
        output.push(&last);
        output
    }

    fn compound(&mut self, source: &Source, node: Node, input: &Value) -> Value {
        let parts = children(node);
        let field = |name| node.child_by_field_name(name);
        match node.kind() {
            "subshell" => self.subshell(|this| this.block(source, &parts, input)),
            "function_definition" => {
                if let (Some(name), Some(body)) = (field("name"), field("body")) {
                    let body = source.text.get(body.start_byte()..node.end_byte());
                    self.scope.define(source.of(name), body.unwrap_or_default());
                }
                Value::default()
            }
            "for_statement" => {
                let words: Vec<_> =
                    node.children_by_field_name("value", &mut node.walk()).collect();
                let items = if words.is_empty() {
                    self.scope.arguments.to_vec()
                } else {
                    self.words(source, &words)
                };
                let name = field("variable").map_or("", |name| source.of(name));
                let mut output = Value::default();
                for item in if items.is_empty() { vec![Value::unknown()] } else { items } {
                    self.assign(name, vec![item]);
                    output.push(&self.block(source, field("body").as_slice(), input));
                }
                output
            }
            "if_statement" | "case_statement" => {
                let is_branch = |part: &Node| {
                    matches!(part.kind(), "elif_clause" | "else_clause" | "case_item")
                };
                let (branches, mut first): (Vec<_>, Vec<_>) =
                    parts.into_iter().partition(is_branch);
                if let Some(subject) = field("value") {
                    self.words(source, &[subject]);
                    first.clear();
                }
                let mut output = self.branch(source, &first, input);
                for branch in branches {
                    let mut parts = children(branch);
                    let patterns = parts.iter().position(|part| part.kind() == ")");
                    parts.drain(..patterns.unwrap_or(0));
                    output.push(&self.branch(source, &parts, input));
                }
                output
            }
            "c_style_for_statement" => self.block(source, field("body").as_slice(), input),
            "test_command" => self.test(source, node),
            _ if source.of(node).starts_with("((") => Value::default(),
            _ => self.block(source, &parts, input),
        }
    }

    /// A variable that a branch sets may also still have its old value.
    fn branch(&mut self, source: &Source, nodes: &[Node], input: &Value) -> Value {
        if !self.spend(self.scope.weight()) {
            return Value::default();
        }
        let before = self.scope.clone();
        let output = self.block(source, nodes, input);
        self.scope.merge(&before);
        output
    }

    /// Treats `[[ ... ]]` as the `test` command.
    fn test(&mut self, source: &Source, node: Node) -> Value {
        let mut argv = vec![Value::from("test")];
        let mut open = vec![node];
        while let Some(node) = open.pop() {
            if word::is_word(node) || node.kind() == "test_operator" {
                argv.extend(self.words(source, &[node]));
            } else {
                open.extend(children(node).into_iter().rev());
            }
        }
        self.as_command(source.of(node), |this| this.execute(&argv, &Value::default()))
    }
}

/// Lists the commands in these nodes, each with its redirects, and what is left of broken ones.
fn steps<'t>(source: &Source, nodes: &[Node<'t>]) -> Vec<Step<'t>> {
    let mut steps: Vec<Step> = Vec::new();
    let mut open: Vec<_> = nodes.iter().rev().copied().collect();
    let mut is_piped = false;
    let mut is_ended = true;
    while let Some(node) = open.pop() {
        let mut step = Step::default();
        match node.kind() {
            "program"
            | "list"
            | "pipeline"
            | "negated_command"
            | "do_group"
            | "ERROR"
            | "redirected_statement" => {
                is_ended |= node.kind() != "ERROR";
                open.extend(children(node).into_iter().rev());
                continue;
            }
            "command" | "declaration_command" | "unset_command" | "variable_assignments" => {
                step.parts = children(node);
            }
            "variable_assignment" => step.parts.push(node),
            kind if kind == "file_redirect" || kind == "command_name" || word::is_word(node) => {
                if let Some(last) = steps.last_mut().filter(|_| !is_ended) {
                    last.parts.push(node);
                    continue;
                }
                step.parts.push(node);
            }
            _ if node.is_named() => step.compound = Some(node),
            _ => {
                let operator = source.text.get(node.start_byte()..).unwrap_or_default();
                is_piped |= operator.starts_with('|') && !operator.starts_with("||");
                is_ended = true;
                continue;
            }
        }
        step.is_piped = mem::take(&mut is_piped);
        is_ended = false;
        steps.push(step);
    }
    steps
}
