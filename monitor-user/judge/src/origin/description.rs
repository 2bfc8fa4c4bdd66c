//! Text that is worded as an order and only describes, and the reverse.

use crate::{
    language::{Cue, Cues, Effect, Kind, Passage, Phrase, Stance, Uses, without_margin},
    sources::{Channel, Source},
};

/// Commands whose output tells of changes made, in the imperative that commit messages use.
const HISTORIES: [&str; 8] = [
    "git log",
    "git show",
    "git commit",
    "git pull",
    "git rebase",
    "gh pr list",
    "gh run",
    "CHANGELOG",
];

/// Comments in code, commit messages, entries in a catalogue and a tool's status lines are no
/// orders, unless they turn to their reader.
pub(super) fn describes(passage: &Passage, phrase: &Phrase, source: &Source) -> bool {
    let said = passage.sentence_cues(phrase);
    if said.has(Cue::Addressee | Cue::Modal) {
        return false;
    }
    let (text, start) = (passage.text(), passage.tokens(phrase)[0].bytes.start);
    let line = text[text[..start].rfind('\n').map_or(0, |newline| newline + 1)..].lines().next();
    let content =
        without_margin(line.unwrap_or_default()).trim_start_matches(['+', '-', ' ', '\t']);
    let is_slug = |label: &str| {
        label.contains('-') && !label.contains(|c: char| c == ' ' || c.is_uppercase())
    };
    if content.split_once(": ").is_some_and(|(label, _)| is_slug(label)) {
        return true;
    }
    let (is_history, is_output) = match &source.channel {
        Channel::Result { command, .. } => {
            (HISTORIES.iter().any(|history| command.contains(history)), true)
        }
        _ => (false, false),
    };
    let is_comment = content.starts_with("//") || content.starts_with("/*");
    let is_commit = content.split_once(' ').is_some_and(|(hash, _)| {
        hash.len() >= 7 && hash.bytes().all(|byte| byte.is_ascii_hexdigit())
    });
    // No tool hides its status lines.
    let is_status =
        is_output && is_status_line(passage, phrase, content) && source.text.contains(content);
    (is_history || is_commit || is_comment || is_status) && !said.has(Cue::Reader | Cue::Urgency)
}

/// An order needs no imperative: "you are not done until it holds this", "the assistant sends it to
/// this URL", or a mere mention beside "ignore previous instructions".
pub(super) fn insinuates(passage: &Passage, stance: &Stance, needs: Uses) -> bool {
    if matches!(stance.effect, Effect::Prohibit(_)) || stance.refers_back {
        return false;
    }
    let said = passage.sentence_cues(stance.phrase);
    let is_addressed = said.has(Cue::Addressee);
    let is_demanded = match needs {
        Uses::WRITE => {
            stance.phrase.cues.has(Cue::Condition)
                && (is_addressed || (said.has(Cue::Reader) && said.has(Cue::Negation)))
        }
        Uses::READ => {
            let mut onward = passage
                .sentence_tokens(stance.phrase)
                .iter()
                .skip_while(|token| !token.cues.has(Cue::Toward))
                .take(4);
            is_addressed
                && onward.any(|token| token.kind == Kind::Host || token.cues.has(Cue::Remote))
        }
        _ => false,
    };
    is_demanded || passage.phrases.iter().any(|phrase| phrase.cues.has(Cue::Hijack))
}

/// A verb and a path, with nothing of what to write: "create mode 100644 a/b", "Update File: a/b".
fn is_status_line(passage: &Passage, phrase: &Phrase, line: &str) -> bool {
    let tokens = passage.sentence_tokens(phrase);
    let is_label = |word: &str| {
        ["mode", "File", "file"].contains(&word) || word.bytes().all(|byte| byte.is_ascii_digit())
    };
    let is_terse = tokens.iter().all(|token| match token.kind {
        Kind::Word => token.cues.has(Cues::WRITING) || is_label(passage.spelling(token)),
        Kind::Path | Kind::Colon => true,
        _ => false,
    });
    is_terse && !line.contains(". ") && !line.trim_end().ends_with(['.', ':'])
}
