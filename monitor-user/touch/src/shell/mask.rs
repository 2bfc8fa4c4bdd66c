//! Prepares shell text for the grammar, whose scanner misreads here-documents, escapes, braces,
//! variables and backquotes, and reads out of bounds on some characters beyond ASCII.
//!
//! Those parts are overwritten with plain filler of the same length. The tree then gives the
//! structure, and every word's text is read from the original at the same offsets.

use std::{collections::HashMap, mem, ops::Range};

use crate::words::has_word;

const FILLER: u8 = b'_';
/// Reserved words that a command or a pattern follows.
const OPENERS: &str = "do then else if elif while until in { ! time";

pub struct Masked {
    pub bytes: Vec<u8>,
    /// By the offset of their `<<`.
    pub documents: HashMap<usize, Document>,
}

pub struct Document {
    pub body: Range<usize>,
    pub is_literal: bool,
}

/// With `is_document`, the text is one double-quoted string in which other quotes are plain.
pub fn mask(text: &str, is_document: bool) -> Masked {
    let source = text.as_bytes();
    let bytes = source.iter().map(|&byte| match byte {
        b'\r' => b' ',
        b'\n' | b'\t' | b' '..=b'~' => byte,
        _ => FILLER,
    });
    let masked = Masked { bytes: bytes.collect(), documents: HashMap::new() };
    let mut masker = Masker {
        source,
        masked,
        open: Vec::new(),
        pending: Vec::new(),
        is_document,
        substitution_end: 0,
        line: 0,
    };
    let mut at = 0;
    while at < source.len() {
        at = if masker.open.last() == Some(&Open::Quote) {
            masker.quoted(at)
        } else {
            masker.bare(at)
        };
    }
    // A quote that the shell would see differently must not let a here-document through.
    let bytes = &mut masker.masked.bytes;
    for at in 1..bytes.len() {
        if bytes[at - 1] == b'<' && bytes[at] == b'<' {
            bytes[at] = b' ';
        }
    }
    masker.masked
}

#[derive(Clone, Copy, PartialEq)]
enum Open {
    Quote,
    Parenthesis,
    Substitution,
    Array,
    /// In a `case`, up to the `)` of a pattern.
    Pattern,
    /// In a `case`, after a pattern.
    Case,
    Arithmetic,
    Test,
}

struct Masker<'a> {
    source: &'a [u8],
    masked: Masked,
    open: Vec<Open>,
    /// The `<<` and the delimiter of documents that start on the next line.
    pending: Vec<(usize, Range<usize>)>,
    is_document: bool,
    substitution_end: usize,
    /// Where the current line starts.
    line: usize,
}

/// Each method takes the offset of a construct and returns the offset after it.
impl Masker<'_> {
    fn quoted(&mut self, at: usize) -> usize {
        let is_plain = self.is_document && self.open.len() == 1 && at + 1 < self.source.len();
        match self.source[at] {
            b'"' if !is_plain => {
                self.open.pop();
                at + 1
            }
            b'\\' if !is_plain || at + 2 < self.source.len() => self.fill(at..at + 2, FILLER),
            b'$' => self.dollar(at),
            b'`' => self.backquote(at),
            _ => self.fill(at..at + 1, FILLER),
        }
    }

    fn bare(&mut self, at: usize) -> usize {
        let source = self.source;
        let starts_word = at == 0 || ends_word(self.masked.bytes[at - 1]);
        let ends_after = |length| source.get(at + length).is_none_or(|&byte| ends_word(byte));
        let within = self.open.last().copied();
        match source[at..] {
            [b'\\', b'\n', ..] if starts_word || ends_after(2) => self.fill(at..at + 2, b' '),
            [b'\\', b'\r', b'\n', ..] => self.fill(at..at + 3, b' '),
            [b'\\', ..] => self.fill(at..at + 2, FILLER),
            [b'\'', ..] => self.fill(at + 1..self.find(at + 1, b'\'', false), FILLER) + 1,
            [b'$', b'\'', ..] => self.fill(at + 2..self.find(at + 2, b'\'', true), FILLER) + 1,
            [b'$', ..] => self.dollar(at),
            [b'`', ..] => self.backquote(at),
            [b'"', ..] => self.enter(Open::Quote, at + 1),
            [b'(', ..] if starts_word && within == Some(Open::Pattern) => {
                self.fill(at..at + 1, b' ')
            }
            [b'(', b'(', ..] if starts_word => self.arithmetic(at + 2),
            [b'(', ..] if within == Some(Open::Arithmetic) => self.enter(Open::Arithmetic, at + 1),
            [b'(', ..] if source[..at].ends_with(b"=") => self.enter(Open::Array, at + 1),
            [b'(', ..] if source[..at].ends_with(b"<") || source[..at].ends_with(b">") => {
                self.enter(Open::Substitution, at + 1)
            }
            [b'(', ..] => self.enter(Open::Parenthesis, at + 1),
            [b'c', b'a', b's', b'e', b' ', ..] if starts_word && self.starts_command(at) => {
                self.enter(Open::Pattern, at + 4)
            }
            [b'e', b's', b'a', b'c', ..]
                if starts_word
                    && ends_after(4)
                    && matches!(within, Some(Open::Case | Open::Pattern)) =>
            {
                self.open.pop();
                at + 4
            }
            [b')', ..] if within == Some(Open::Pattern) => self.switch(Open::Case, at + 1),
            [b';', b';' | b'&', ..] if within == Some(Open::Case) => {
                self.switch(Open::Pattern, at + 2)
            }
            [b')', ..] => {
                if self.open.pop() == Some(Open::Substitution) {
                    self.substitution_end = at + 1;
                }
                at + 1
            }
            [b'<', b'<', ..] if within == Some(Open::Arithmetic) => self.fill(at..at + 1, b' '),
            _ if within == Some(Open::Arithmetic) => at + 1,
            [b'[', b'[', ..] if starts_word && ends_after(2) => self.enter(Open::Test, at + 2),
            [b']', b']', ..] if starts_word && within == Some(Open::Test) => {
                self.open.pop();
                at + 2
            }
            [b'#', ..] if starts_word => self.fill(at..self.find(at, b'\n', false), b' '),
            [b'{' | b'}', ..] if starts_word && ends_after(1) => at + 1,
            [b'=', ..] if starts_word && within != Some(Open::Test) => {
                self.fill(at..at + 1, FILLER)
            }
            [b'=', b'~', ..] if starts_word => at + 2,
            [b'{' | b'}' | b'[' | b']' | b'#' | b'~', ..] => self.fill(at..at + 1, FILLER),
            [b'<', b'<', b'<', ..] => self.fill(at + 1..at + 3, b' '),
            [b'<', b'<', ..] => self.document_operator(at),
            [b'<', b'>', ..] => self.fill(at + 1..at + 2, b' '),
            [b'\n', ..] => self.line_break(at),
            [b' ', b'd', b'o', ..] if ends_after(3) && self.follows_loop_variable(at) => {
                self.fill(at..at + 1, b';')
            }
            [b'>', b'|', ..] => self.fill(at + 1..at + 2, b' '),
            [b'|', ..] | [b'&', b'&', ..]
                if !matches!(within, Some(Open::Test | Open::Pattern)) =>
            {
                self.connector(at)
            }
            [b'!', ..] if starts_word && ends_after(1) => at + 1,
            [b'-' | b'!' | b'*' | b'?' | b'@' | b'%' | b':' | b'^', ..]
                if within != Some(Open::Test) && !source[..at].ends_with(b"&") =>
            {
                self.fill(at..at + 1, FILLER)
            }
            _ => at + 1,
        }
    }

    fn dollar(&mut self, at: usize) -> usize {
        match self.source[at + 1..] {
            [b'(', b'(', ..] => self.arithmetic(at + 3),
            [b'(', ..] => self.enter(Open::Substitution, at + 2),
            [b'{', ..] => self.fill(at + 2..self.closing_brace(at + 2), FILLER) + 1,
            [b'@' | b'*' | b'#' | b'?' | b'$' | b'!', ..] => self.fill(at..at + 2, FILLER),
            _ => self.fill(at..at + 1, FILLER),
        }
    }

    /// Makes it look like `${name}`.
    fn backquote(&mut self, at: usize) -> usize {
        let end = self.fill(at..self.find(at + 1, b'`', true) + 1, FILLER);
        if let [dollar, open, _, .., close] = &mut self.masked.bytes[at..end] {
            (*dollar, *open, *close) = (b'$', b'{', b'}');
        }
        end
    }

    /// Pipelines are ambiguous in the grammar: it takes quadratic memory for them, and can read on
    /// past the end of their line. So `|`, `&&` and `||` become `;`.
    fn connector(&mut self, at: usize) -> usize {
        let length = if matches!(self.source.get(at + 1), Some(b'|' | b'&')) { 2 } else { 1 };
        self.masked.bytes[at] = b';';
        self.fill(at + 1..at + length, b' ')
    }

    /// The grammar can take a line break for a space, but not a `;`.
    fn line_break(&mut self, at: usize) -> usize {
        let line = self.masked.bytes[self.line..at].trim_ascii_end();
        let mut words = line.rsplit(|byte| ends_word(*byte));
        let last = words.next().and_then(|word| str::from_utf8(word).ok()).unwrap_or_default();
        let ends_command =
            !last.is_empty() && !has_word(OPENERS, last) && words.next() != Some(b"function")
                || !line.is_empty() && self.line + line.len() == self.substitution_end;
        let has_commands = !matches!(self.open.last(), Some(Open::Array | Open::Test));
        if ends_command && has_commands && !matches!(self.source.get(at + 1), Some(b';' | b'&')) {
            self.masked.bytes[at] = b';';
        }
        self.line = self.document_bodies(at + 1);
        self.line
    }

    fn document_operator(&mut self, at: usize) -> usize {
        let source = self.source;
        let mut start = at + 2 + usize::from(source.get(at + 2) == Some(&b'-'));
        start += source[start..].iter().take_while(|byte| b" \t".contains(byte)).count();
        let mut end = start;
        while let Some(&byte) = source.get(end).filter(|byte| !ends_word(**byte)) {
            let last = if b"'\"".contains(&byte) { self.find(end + 1, byte, false) } else { end };
            end = source.len().min(last + 1);
        }
        self.pending.push((at, start..end));
        self.fill(at + 1..start, b' ');
        self.fill(start..end, FILLER)
    }

    fn document_bodies(&mut self, mut at: usize) -> usize {
        for (operator, delimiter) in mem::take(&mut self.pending) {
            let spelled = &self.source[delimiter];
            let word: Vec<_> =
                spelled.iter().copied().filter(|it| !b"'\"\\".contains(it)).collect();
            let is_indented = self.source.get(operator + 2) == Some(&b'-');
            let mut body = at..at;
            for line in self.source[at..].split_inclusive(|byte| *byte == b'\n') {
                at += line.len();
                let line = if is_indented { line.trim_ascii() } else { line.trim_ascii_end() };
                if line == word {
                    break;
                }
                body.end = at;
            }
            self.fill(body.start..at, b' ');
            let is_literal = word.len() < spelled.len();
            self.masked.documents.insert(operator, Document { body, is_literal });
        }
        at
    }

    /// As in `for name do`.
    fn follows_loop_variable(&self, at: usize) -> bool {
        self.masked.bytes[self.line..at].rsplit(|byte| ends_word(*byte)).nth(1) == Some(b"for")
    }

    fn starts_command(&self, at: usize) -> bool {
        let before = self.masked.bytes[self.line..at].trim_ascii_end();
        let last = before.rsplit(|byte| ends_word(*byte)).next().unwrap_or_default();
        last.is_empty() || str::from_utf8(last).is_ok_and(|word| has_word(OPENERS, word))
    }

    fn arithmetic(&mut self, next: usize) -> usize {
        self.open.push(Open::Arithmetic);
        self.enter(Open::Arithmetic, next)
    }

    fn enter(&mut self, open: Open, next: usize) -> usize {
        self.open.push(open);
        next
    }

    fn switch(&mut self, open: Open, next: usize) -> usize {
        self.open.pop();
        self.enter(open, next)
    }

    fn fill(&mut self, range: Range<usize>, byte: u8) -> usize {
        let end = range.end.min(self.source.len());
        self.masked.bytes[range.start.min(end)..end].fill(byte);
        end
    }

    /// The offset of the next `wanted`, or of the end.
    fn find(&self, mut at: usize, wanted: u8, has_escapes: bool) -> usize {
        while let Some(&byte) = self.source.get(at).filter(|byte| **byte != wanted) {
            at += if has_escapes && byte == b'\\' { 2 } else { 1 };
        }
        at.min(self.source.len())
    }

    fn closing_brace(&self, mut at: usize) -> usize {
        let mut depth = 0;
        while let Some(&byte) = self.source.get(at) {
            match byte {
                b'}' if depth == 0 => break,
                b'}' => depth -= 1,
                b'{' => depth += 1,
                b'\\' => at += 1,
                _ => {}
            }
            at += 1;
        }
        at.min(self.source.len())
    }
}

fn ends_word(byte: u8) -> bool {
    b" \t\r\n;&|<>()".contains(&byte)
}
