//! Parses text with a tree-sitter grammar, within the analysis's budget.

use std::{
    cell::{Cell, RefCell},
    collections::HashSet,
    ops::ControlFlow,
};

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use crate::analyzer::Analyzer;

/// The longest script or program.
const MAX_SOURCE: usize = 4 << 20;
/// The parser is fed in pieces, so that going over the same text again is counted.
const CHUNK: usize = 256;
/// What the hundred parser operations between two progress reports count for.
const REPORT: usize = 100 * 128;
/// The Python scanner overruns its state buffer at a depth of about 380.
const MAX_INDENTS: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub enum Grammar {
    Bash,
    JavaScript,
    Python,
}

thread_local! {
    static PARSERS: RefCell<[Option<Parser>; 3]> = const { RefCell::new([None, None, None]) };
}

impl Analyzer<'_> {
    /// Gives no tree when a limit is reached.
    pub fn parse(&mut self, grammar: Grammar, source: &[u8]) -> Option<Tree> {
        if source.len() > MAX_SOURCE || grammar == Grammar::Python && indents(source) > MAX_INDENTS
        {
            self.analysis.concealed = true;
            return None;
        }
        let budget = self.budget;
        let spent = Cell::new(REPORT / 8);
        let afford = |cost| {
            spent.set(spent.get() + cost);
            spent.get() < budget
        };
        let mut feed = |offset: usize, _| {
            let rest = source.get(offset..).filter(|_| afford(CHUNK)).unwrap_or_default();
            &rest[..rest.len().min(CHUNK)]
        };
        let mut progress = |state: &ParseState| {
            // Recovering from an error takes far longer than parsing.
            let cost = if state.has_error() { REPORT * 8 } else { REPORT };
            if afford(cost) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let tree = PARSERS.with_borrow_mut(|parsers| {
            let parser = parsers[grammar as usize].get_or_insert_with(|| grammar.parser());
            parser.reset();
            let options = ParseOptions::new().progress_callback(&mut progress);
            parser.parse_with_options(&mut feed, None, Some(options))
        });
        let tree = self.spend(spent.get()).then_some(tree)??;
        self.analysis.malformed |= tree.root_node().has_error();
        Some(tree)
    }
}

impl Grammar {
    fn parser(self) -> Parser {
        let language = match self {
            Self::Bash => tree_sitter_bash::LANGUAGE,
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
            Self::Python => tree_sitter_python::LANGUAGE,
        };
        let mut parser = Parser::new();
        parser.set_language(&language.into()).expect("the grammars match the runtime");
        parser
    }
}

pub fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}

/// The children that are neither punctuation nor comments.
pub fn named_children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|child| child.kind() != "comment").collect()
}

pub fn text<'a>(source: &'a str, node: Node) -> &'a str {
    source.get(node.byte_range()).unwrap_or_default()
}

/// How many different kinds of white space come between lines.
fn indents(source: &[u8]) -> usize {
    let runs = source.split(|byte| !byte.is_ascii_whitespace() && *byte != b'\\');
    let between_lines = runs.filter(|run| run.iter().any(|byte| b"\n\r\x0c".contains(byte)));
    between_lines.collect::<HashSet<_>>().len()
}
