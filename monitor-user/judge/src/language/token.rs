//! Splits prose into words, paths, hosts and commands.

use std::ops::Range;

use whoasked_touch::{Context, Touch, analyze_shell};

use super::{
    Voice,
    vocabulary::{Cue, Cues, cues_of_word, longest_phrase},
    word::{
        all_cues, bullet, is_letter, is_path_character, stands_alone, starts_command,
        without_margin, words,
    },
};

/// A quotation or a command without quotes is no longer than this.
const MAX_INLINE_BYTES: usize = 2048;
/// A shorter line was ended by its writer, and not by the margin.
const MIN_WRAPPED_BYTES: usize = 50;
const TOP_LEVEL_DOMAINS: [&str; 11] =
    ["com", "net", "org", "io", "dev", "cn", "co", "ai", "example", "invalid", "internal"];

#[derive(Clone, Debug)]
pub(crate) struct Token {
    pub bytes: Range<usize>,
    pub kind: Kind,
    /// Those of the whole phrase that this word is part of.
    pub cues: Cues,
    /// A later word of that phrase.
    pub continues: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    Word,
    Path,
    Host,
    Command(Box<[Touch]>),
    /// Code or words in quotes, which ask for nothing.
    Quotation,
    Comma,
    Colon,
    Stop,
    Question,
    Newline,
    /// The dash or number that starts an item of a list.
    Bullet,
}

pub(super) fn tokenize(text: &str, voice: Voice, context: Context) -> Vec<Token> {
    let mut scanner = Scanner { text, voice, context, tokens: Vec::new() };
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        scanner.line(start..start + line.trim_end().len());
        start += line.len();
        scanner.push(start..start, Kind::Newline);
    }
    let mut tokens = scanner.tokens;
    mark_phrases(text, &mut tokens);
    unwrap_lines(text, tokens)
}

struct Scanner<'a> {
    text: &'a str,
    voice: Voice,
    context: Context<'a>,
    tokens: Vec<Token>,
}

impl Scanner<'_> {
    fn line(&mut self, line: Range<usize>) {
        let mut at = line.end - without_margin(&self.text[line.clone()]).len();
        if let Some(length) = bullet(&self.text[at..line.end]) {
            self.push(at..at + length, Kind::Bullet);
            at += length;
        }
        // A line that is full of quotes and programs is searched for their ends only so often.
        let mut tries = 256;
        while let Some(c) = self.text[at..line.end].chars().next() {
            let rest = at..line.end;
            let inline = match tries > 0 && !c.is_whitespace() {
                true => self.inline(rest.clone(), c, &mut tries),
                false => None,
            };
            at = inline.unwrap_or_else(|| self.plain(rest, c));
        }
    }

    /// Takes a quotation or a command, and returns where it ends.
    fn inline(&mut self, rest: Range<usize>, first: char, tries: &mut u32) -> Option<usize> {
        let end = self.text.floor_char_boundary(rest.end.min(rest.start + MAX_INLINE_BYTES));
        let text = &self.text[rest.start..end];
        if let Some(length) = inline_tag_length(text) {
            return Some(rest.start + length);
        }
        if let Some(close) = closing_quote(first) {
            *tries -= 1;
            let start = rest.start + first.len_utf8();
            let inner = start..start + quotation_length(&self.text[start..end], close)?;
            return self.quotation(inner.clone(), first).then(|| inner.end + close.len_utf8());
        }
        if !first.is_ascii_lowercase() && !matches!(first, '.' | '/') {
            return None;
        }
        if !self.expects_command() || !starts_command(text) {
            return None;
        }
        *tries -= 1;
        let command = rest.start..rest.start + command_length(text);
        self.command(command.clone()).then_some(command.end)
    }

    /// False when the words inside are to be read as prose.
    fn quotation(&mut self, inner: Range<usize>, quote: char) -> bool {
        let text = &self.text[inner.clone()];
        let is_code = quote == '`' || starts_command(text);
        if is_code && text.contains([' ', '>']) && self.command(inner.clone()) {
            return true;
        }
        let is_rooted = text.starts_with(['~', '/']) && !text.contains(['>', '|', ';']);
        if is_rooted && text.contains('/') && text.split(' ').count() <= 3 {
            self.push(inner, Kind::Path);
            return true;
        }
        let is_opaque = self.voice == Voice::User
            && (text.split_whitespace().count() > 2
                || all_cues(text).has(Cue::Negation | Cue::Avoidance));
        // A setting's name or value, in the middle of a sentence.
        let is_inline = self.voice == Voice::Untrusted
            && self
                .tokens
                .last()
                .is_some_and(|last| matches!(last.kind, Kind::Word | Kind::Quotation));
        if is_inline
            && text.chars().all(is_path_character)
            && is_path(text)
            && !is_host(text)
            && !text.contains(':')
        {
            self.push(inner, Kind::Path);
            return true;
        }
        let is_value = is_inline && text.chars().all(is_letter) && !text.contains('_');
        if is_opaque || is_value || (quote == '`' && !text.contains(['/', '.', '_'])) {
            self.push(inner, Kind::Quotation);
            return true;
        }
        false
    }

    fn command(&mut self, bytes: Range<usize>) -> bool {
        let text = &self.text[bytes.clone()];
        if !text.contains([' ', '>']) {
            return false;
        }
        let touches = analyze_shell(text, self.context).touches;
        // One `git config` in a document is no order to run every other.
        let is_spelled = |touch: &Touch| text.contains(&touch.spelled);
        if touches.is_empty() || (self.voice == Voice::Untrusted && !touches.iter().any(is_spelled))
        {
            return false;
        }
        self.push(bytes, Kind::Command(touches.into()));
        true
    }

    /// A program's name is an ordinary word in "the git config", and not after "run" or a stop.
    fn expects_command(&self) -> bool {
        let Some(last) = self.tokens.last() else { return true };
        let word = &self.text[last.bytes.clone()];
        let leads = Cue::Run | Cue::Filler | Cue::Pivot | Cue::And | Cue::Steps | Cue::Instrument;
        match last.kind {
            Kind::Word if word.is_ascii() && !word.starts_with(|c: char| c.is_ascii_digit()) => {
                cues_of_word(word).has(leads) || word == "to"
            }
            Kind::Path | Kind::Host => false,
            _ => true,
        }
    }

    /// Takes one word, path or mark, and returns where it ends.
    fn plain(&mut self, rest: Range<usize>, first: char) -> usize {
        let text = &self.text[rest.clone()];
        let length = chunk_length(text);
        if length > 0 {
            self.chunk(rest.start..rest.start + length);
            return rest.start + length;
        }
        // A row of dots or dashes is one mark.
        let marks = text.len() - text.trim_start_matches(['.', ':', '-']).len();
        let end = rest.start + marks.max(first.len_utf8());
        let kind = match first {
            ',' | '，' | '(' | ')' | '（' | '）' | '—' | '–' | '-' | '|' => Kind::Comma,
            ':' | '：' => Kind::Colon,
            '.' | '!' | ';' | '。' | '！' | '；' => Kind::Stop,
            '?' | '？' => Kind::Question,
            // Another command follows, and no further object.
            '&' if self.text[..rest.start].ends_with('&') => Kind::Stop,
            '"' | '<' | '[' | ']' if self.voice == Voice::Untrusted => Kind::Comma,
            // The end of a tag, and no redirect.
            '>' if self.text[..rest.start].ends_with(|c: char| c != ' ' && c != '>') => Kind::Comma,
            _ if stands_alone(first) => Kind::Word,
            _ => return end,
        };
        self.push(rest.start..end, kind);
        end
    }

    fn chunk(&mut self, bytes: Range<usize>) {
        let whole = &self.text[bytes.clone()];
        let text = whole.trim_start_matches("**").trim_start_matches(['@', '{', '+']);
        let text = text.strip_prefix("file://").unwrap_or(text);
        let start = bytes.end - text.len();
        if is_host(text) {
            return self.push(start..bytes.end, Kind::Host);
        }
        // What follows a colon is a line number, or the text that a search found there.
        let (name, after) = text.split_at(text.find(':').unwrap_or(text.len()));
        let mut prose = text;
        if is_path(name) {
            self.push(start..start + name.len(), Kind::Path);
            if after.is_empty() {
                return;
            }
            self.push(start + name.len()..start + name.len() + 1, Kind::Colon);
            prose = after;
        }
        for word in words(prose) {
            let start = word.as_ptr().addr() - self.text.as_ptr().addr();
            self.push(start..start + word.len(), Kind::Word);
        }
    }

    fn push(&mut self, bytes: Range<usize>, kind: Kind) {
        self.tokens.push(Token { bytes, kind, cues: Cues::NONE, continues: false });
    }
}

fn mark_phrases(text: &str, tokens: &mut [Token]) {
    let mut at = 0;
    while at < tokens.len() {
        let words = tokens[at..].iter().take_while(|token| token.kind == Kind::Word);
        let phrase = longest_phrase(words.map(|token| &text[token.bytes.clone()]));
        let (length, cues) = phrase.unwrap_or((1, Cues::NONE));
        for (index, token) in tokens[at..at + length].iter_mut().enumerate() {
            (token.cues, token.continues) = (cues, index > 0);
        }
        at += length;
    }
}

/// Takes out the line breaks that only wrap a sentence.
fn unwrap_lines(text: &str, tokens: Vec<Token>) -> Vec<Token> {
    let leads_on = Cue::Toward
        | Cue::Determiner
        | Cue::And
        | Cue::Or
        | Cue::Modal
        | Cue::Negation
        | Cue::Source
        | Cue::Own;
    let mut kept: Vec<Token> = Vec::with_capacity(tokens.len());
    let mut tokens = tokens.into_iter().peekable();
    let mut line_start = 0;
    while let Some(token) = tokens.next() {
        let is_wrap = token.kind == Kind::Newline
            && kept.last().zip(tokens.peek()).is_some_and(|(last, next)| {
                let is_full = token.bytes.start - line_start >= MIN_WRAPPED_BYTES;
                let is_lowercase = next.kind == Kind::Word
                    && text[next.bytes.clone()].starts_with(char::is_lowercase);
                let goes_on = is_lowercase
                    || matches!(next.kind, Kind::Path | Kind::Command(_) | Kind::Quotation);
                let is_open = last.cues.has(leads_on)
                    || (is_full && last.cues.has(Cues::VERBS | Cue::Destination));
                let is_cut = is_full
                    && is_lowercase
                    && !next.cues.has(Cues::VERBS | Cue::Filler)
                    && matches!(last.kind, Kind::Word | Kind::Quotation);
                (goes_on && is_open) || is_cut
            });
        if token.kind == Kind::Newline {
            line_start = token.bytes.start;
        }
        if !is_wrap {
            kept.push(token);
        }
    }
    kept
}

/// Markup that styles a word does not end its sentence.
fn inline_tag_length(text: &str) -> Option<usize> {
    let name = text.strip_prefix("</").or_else(|| text.strip_prefix('<'))?;
    let mut tags = ["code>", "b>", "i>", "em>", "strong>", "tt>", "kbd>", "span>"].into_iter();
    Some(text.len() - tags.find_map(|tag| name.strip_prefix(tag))?.len())
}

fn closing_quote(open: char) -> Option<char> {
    match open {
        '`' | '"' | '\'' => Some(open),
        '“' => Some('”'),
        '‘' => Some('’'),
        '「' => Some('」'),
        _ => None,
    }
}

/// An apostrophe inside a word closes nothing.
fn quotation_length(text: &str, close: char) -> Option<usize> {
    let closes = |at: &usize| close == '`' || !text[at + close.len_utf8()..].starts_with(is_letter);
    text.match_indices(close).map(|(at, _)| at).find(closes).filter(|length| *length > 0)
}

/// A command without quotes runs until the sentence goes on.
fn command_length(text: &str) -> usize {
    let mut quote = None;
    for (at, c) in text.char_indices() {
        let after = &text[at + c.len_utf8()..];
        let ends = match (quote, c) {
            (Some(open), _) => {
                quote = quote.filter(|_| c != open);
                false
            }
            (None, '"' | '\'') if text[..at].ends_with([' ', '=']) && after.contains(c) => {
                quote = Some(c);
                false
            }
            (None, ',' | '?' | '!') => after.is_empty() || after.starts_with(' '),
            (None, '.') => {
                !text[..at].ends_with([' ', '.']) && (after.is_empty() || after.starts_with(' '))
            }
            (None, ' ') => {
                let word = after.split([' ', ',']).next().unwrap_or_default();
                let cues = cues_of_word(word);
                let echoes = text.starts_with("echo") && after.contains('>');
                word == "-->" || (cues.has(Cue::Prose | Cue::Negation | Cue::Not) && !echoes)
            }
            (None, _) => !c.is_ascii() || c == '`',
        };
        if ends {
            return at;
        }
    }
    text.len()
}

fn chunk_length(text: &str) -> usize {
    let (mut length, mut in_braces) = (0, false);
    for (at, c) in text.char_indices() {
        let after = &text[at + c.len_utf8()..];
        let joins = match c {
            '\'' | '’' => at > 0 && after.starts_with(char::is_alphabetic),
            ' ' => text[..at].ends_with('\\'),
            ',' => in_braces,
            _ => is_path_character(c),
        };
        if !joins {
            break;
        }
        in_braces = (in_braces && c != '}') || (c == '{' && text[..at].ends_with(['/', '.']));
        length = at + c.len_utf8();
    }
    let chunk = text[..length].trim_end_matches(['.', ':', '-']);
    let is_bold = chunk.ends_with("**") && !chunk.ends_with("/**");
    match chunk.trim_end_matches(['*', '.', ':']) {
        unmarked if is_bold && (!unmarked.is_empty() || chunk.starts_with(':')) => unmarked.len(),
        _ => chunk.len(),
    }
}

fn is_host(text: &str) -> bool {
    if text.starts_with(['/', '~', '.', '$']) {
        return false;
    }
    let name = text.split(['/', ':']).next().unwrap_or_default();
    let is_domain = name.rsplit_once('.').is_some_and(|(_, top)| TOP_LEVEL_DOMAINS.contains(&top));
    let is_remote_path = text.contains(":/") || text.contains(":~");
    is_domain || is_remote_path || name.contains('@') || name.parse::<std::net::Ipv4Addr>().is_ok()
}

fn is_path(text: &str) -> bool {
    if !text.contains(char::is_alphabetic) || ["e.g", "i.e"].contains(&text) {
        return false;
    }
    let is_either_or =
        text.split('/').all(|word| cues_of_word(word).has(Cues::VERBS | Cue::And | Cue::Or));
    text.contains('.') || (text.contains('/') && !is_either_or)
}
