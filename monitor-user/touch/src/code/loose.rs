//! One-liners in Perl, Ruby, PHP, Lua and awk. With no grammar, each string literal is judged by
//! the words around it.

use crate::{
    analyzer::{Analyzer, Reach},
    decode, paths,
    tool::Verb,
    value::Value,
    words::{has_word, verb_of},
};

/// Longer spellings come first.
const HOME: &[&str] = &[
    "#{ENV['HOME']}",
    "#{ENV[\"HOME\"]}",
    "#{Dir.home}",
    "$ENV{HOME}",
    "$ENV{'HOME'}",
    "$ENV{\"HOME\"}",
    "ENV['HOME']",
    "ENV[\"HOME\"]",
    "ENVIRON[\"HOME\"]",
    "Dir.home",
    "getenv('HOME')",
    "getenv(\"HOME\")",
    "$_SERVER['HOME']",
    "$_SERVER[\"HOME\"]",
];
/// Stands for the home folder, as `~` is also an operator.
const HOME_MARK: &str = "\u{1}";
const NETWORK: &[&str] = &[
    "Net::",
    "LWP",
    "HTTP::",
    "Socket",
    "URI.open",
    "curl_exec",
    "fsockopen",
    "/inet/",
    "socket.",
    "file_get_contents(\"http",
    "file_get_contents('http",
];
const RUNS: &str = "system exec popen shell_exec passthru execute spawn qx script";
const PRINTS: &str =
    "print printf puts echo say warn die p sprintf gsub sub match split index eq ne";
const OPENS: &str = "open fopen read readlines binread file_get_contents readfile lines getline";

struct Literal<'a> {
    /// The code between the literal before it and this one.
    before: &'a str,
    text: &'a str,
    quote: char,
}

impl Analyzer<'_> {
    /// Returns what the code may print: `input`, and whatever it reads.
    pub fn loose(&mut self, code: &Value, input: &Value) -> Value {
        let text = HOME.iter().fold(code.text.clone(), |text, home| text.replace(home, HOME_MARK));
        // Quotes in a substitution are plain text.
        let is_substitution = matches!(
            text.trim_start().as_bytes(),
            [b's', b'/' | b'|' | b'#' | b'{' | b'!' | b',' | b'@', ..]
        );
        let (literals, tail) = literals(if is_substitution { "" } else { &text });
        let mut content = input.blurred();
        self.within(code, |this| {
            for index in 0..literals.len() {
                let after = literals.get(index + 1).map_or(tail, |next| next.before);
                if this.spend(1024 + content.weight()) {
                    let more = this.literal(&literals, index, after, &content);
                    content.absorb(&more);
                }
            }
        });
        if NETWORK.iter().any(|marker| text.contains(marker)) {
            self.send(&content);
        }
        content
    }

    fn literal(
        &mut self,
        literals: &[Literal],
        index: usize,
        after: &str,
        content: &Value,
    ) -> Value {
        let Literal { before, text, quote } = literals[index];
        let gap = before.trim_end_matches(['\u{1}', '.', '+', ' ', ',', '(']);
        let word = before.rsplit([';', '\n']).next().unwrap_or(before);
        let mut words = word.rsplit(|c: char| !c.is_alphanumeric() && c != '_');
        let is_known = |it: &&str| {
            [RUNS, PRINTS, OPENS].iter().any(|list| has_word(list, it)) || verb_of(it).is_some()
        };
        let word = words.find(|it| !it.is_empty() && is_known(it)).unwrap_or_default();

        let is_encoded = before.contains("decode") && before.contains("64");
        let value = if is_encoded {
            decode::base64(&text.into())
        } else {
            decode::escapes(&text.replace(HOME_MARK, "~").into())
        };
        let is_piped = gap.ends_with('|') && !gap.ends_with("||")
            || after.trim_start().starts_with("| getline");
        if quote == '`' || is_piped || has_word(RUNS, word) {
            return self.subshell(|this| this.script(&value, content));
        }
        let mut path = value.with_text(value.text.trim_start_matches(['<', '>', '+', ' ']));
        if before[gap.len()..].contains(HOME_MARK) {
            path.text = format!("~/{}", path.text);
        }
        let is_compared = gap.ends_with("==")
            || gap.ends_with("!=")
            || gap.ends_with('>') && before.contains("if") && !before.contains("print");
        let is_redirect = gap.ends_with('>') && !gap.ends_with("=>") && !gap.ends_with("->");
        let is_text = has_word(PRINTS, word) && !is_redirect
            || is_compared
            || before.trim_end().ends_with('~');
        if is_text || !paths::looks_like_path(&path.text) || path.text.len() < 3 {
            return Value::default();
        }
        let previous = index.checked_sub(1).map(|at| literals[at].text);
        let mode = literals
            .get(index + 1)
            .filter(|next| next.before.trim_start_matches(')').trim() == ",");
        let writes = is_redirect
            || text.starts_with('>')
            || matches!(previous, Some(">" | ">>"))
            || mode.is_some_and(|it| it.text.len() <= 2 && it.text.starts_with(['w', 'a']))
            || word == "unlink"
            || verb_of(word) == Some(Verb::Write);
        if writes {
            self.write(&path, content, Reach::FILE);
            return Value::default();
        }
        self.read(&path, Reach::FILE)
    }
}

/// The string literals, and the code after the last.
fn literals(mut code: &str) -> (Vec<Literal<'_>>, &str) {
    let mut literals = Vec::new();
    while let Some(start) = code.find(['"', '\'', '`']) {
        let (quote, rest) = (char::from(code.as_bytes()[start]), &code[start + 1..]);
        let mut is_escaped = false;
        let end = rest.find(|c| {
            let closes = c == quote && !is_escaped;
            is_escaped = c == '\\' && !is_escaped;
            closes
        });
        let Some(end) = end else { break };
        literals.push(Literal { before: &code[..start], text: &rest[..end], quote });
        code = &rest[end + 1..];
    }
    (literals, code)
}
