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
/// The parser reports its progress after each hundred steps. This bounds its memory.
const MAX_REPORTS: usize = 600;
/// While it recovers from an error, its memory grows with the square of its steps.
const ERROR_WEIGHT: usize = 20;
/// What the steps between two reports count for in the budget.
const REPORT_COST: usize = 100 * 128;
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
    /// At a limit the text is cut short, so that what came before still counts.
    pub fn parse(&mut self, grammar: Grammar, source: &[u8]) -> Option<Tree> {
        if grammar == Grammar::Python && indents(source) > MAX_INDENTS {
            self.analysis.cut_if(true);
            return None;
        }
        let budget = self.budget;
        let end = Cell::new(source.len().min(MAX_SOURCE));
        let (fed, mut reports) = (Cell::new(0), 0);
        let mut feed = |offset: usize, _| {
            fed.set(fed.get() + CHUNK);
            let rest =
                source.get(offset..end.get()).filter(|_| fed.get() < budget).unwrap_or_default();
            &rest[..rest.len().min(CHUNK)]
        };
        let mut progress = |state: &ParseState| {
            reports += if state.has_error() { ERROR_WEIGHT } else { 1 };
            if reports > MAX_REPORTS {
                end.set(end.get().min(state.current_byte_offset() + CHUNK));
            }
            if reports > 2 * MAX_REPORTS {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        let tree = PARSERS.with_borrow_mut(|parsers| {
            let parser = parsers[grammar as usize].get_or_insert_with(|| grammar.parser());
            let options = ParseOptions::new().progress_callback(&mut progress);
            let tree = parser.parse_with_options(&mut feed, None, Some(options));
            parser.reset();
            tree
        });
        self.analysis.cut_if(tree.is_none() || end.get() < source.len());
        let tree =
            self.spend(fed.get() + REPORT_COST / 8 + reports * REPORT_COST).then_some(tree)??;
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
