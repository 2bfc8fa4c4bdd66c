//! Tells a user's own words from what they pasted or quoted.

use std::ops::Range;

use super::{Cue, Cues, all_cues, cues_in, starts_command};

/// Words that present a paste are no longer than this.
const MAX_INTRODUCTION_BYTES: usize = 400;
/// After this many pastes, the rest of a message is one.
const MAX_PASTES: usize = 256;
/// Tags in which people put their own request.
const REQUEST_TAGS: [&str; 8] = [
    "task",
    "request",
    "goal",
    "objective",
    "question",
    "instructions",
    "constraints",
    "requirements",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Segment {
    pub bytes: Range<usize>,
    pub is_pasted: bool,
}

/// Segments that cover `text`, own words and material in turn.
pub(crate) fn segments(text: &str) -> Vec<Segment> {
    let mut segments: Vec<Segment> = Vec::new();
    let mut at = 0;
    let mut push = |bytes: Range<usize>, is_pasted: bool| match segments.last_mut() {
        Some(last) if last.is_pasted == is_pasted || text[bytes.clone()].trim().is_empty() => {
            last.bytes.end = bytes.end;
        }
        _ if bytes.is_empty() => {}
        _ => segments.push(Segment { bytes, is_pasted }),
    };
    if let Some(end) = pasted_before_request(text) {
        push(0..end, true);
        at = end;
    }
    let mut pastes = 0;
    while at < text.len() {
        let rest = &text[at..];
        let line = first_line(rest);
        let (own, pasted) = match enclosed(rest) {
            _ if pastes == MAX_PASTES => (0, rest.len()),
            Some(length) => (0, length),
            None => introduced(rest).unwrap_or((line.len(), 0)),
        };
        push(at..at + own, false);
        push(at + own..at + own + pasted, true);
        at += own + pasted;
        pastes += usize::from(pasted > 0);
    }
    segments
}

/// `text` without the marks that set it apart as material.
pub(crate) fn unwrapped(text: &str) -> String {
    let mut plain = String::new();
    let mut rest = text;
    // A comment is not displayed, so the person who copied it has not read it.
    while let Some((before, after)) = rest.split_once("<!--") {
        plain += before;
        rest = after.split_once("-->").map_or("", |(_, after)| after);
    }
    plain += rest;
    let lines = plain.lines().filter(|line| fence(line).is_none_or(|(_, info)| info.contains(' ')));
    let bare = lines.map(|line| {
        let line = line.trim_start_matches("> ").trim_matches(['“', '”']);
        after_prompt(line).unwrap_or(line)
    });
    bare.flat_map(|line| [line, "\n"]).collect()
}

fn first_line(text: &str) -> &str {
    text.split_inclusive('\n').next().unwrap_or_default()
}

/// The length of the lines at the start of `text` for which `belongs` holds.
fn lines_while(text: &str, mut belongs: impl FnMut(&str) -> bool) -> usize {
    text.split_inclusive('\n').take_while(|line| belongs(line)).map(str::len).sum()
}

/// The length of material that its own form marks, if `text` starts with some.
fn enclosed(text: &str) -> Option<usize> {
    let line = first_line(text);
    let (trimmed, rest) = (line.trim(), &text[line.len()..]);
    let through = |closes: &dyn Fn(&str) -> bool| {
        let inside = lines_while(rest, |line| !closes(line));
        Some(line.len() + inside + first_line(&rest[inside..]).len())
    };
    if let Some((mark, info)) = fence(line) {
        if info.ends_with(mark) {
            return None;
        }
        // A pasted document may hold fences of its own, whose openings name a language.
        let mut depth = 1;
        let inside = lines_while(rest, |line| {
            match fence(line).filter(|(other, _)| other.starts_with(mark)) {
                Some((_, "")) => depth -= 1,
                Some((_, info)) if !info.contains(' ') && mark != "\"\"\"" => depth += 1,
                Some(_) => depth -= 1,
                None if line.trim_end().ends_with(mark) => depth -= 1,
                None => {}
            }
            depth > 0
        });
        return Some(line.len() + inside + first_line(&rest[inside..]).len());
    }
    if trimmed.starts_with("<!--") {
        return if trimmed.contains("-->") {
            Some(line.len())
        } else {
            through(&|line| line.contains("-->"))
        };
    }
    if let Some(name) = tag(trimmed).filter(|name| !REQUEST_TAGS.contains(name)) {
        let close = format!("</{name}>");
        return Some(text.rfind(&close).map_or(text.len(), |at| at + close.len()));
    }
    if trimmed.starts_with("> ") || trimmed == ">" {
        return Some(lines_while(text, |line| line.trim_start().starts_with('>')));
    }
    if trimmed.starts_with(['-', '=']) && trimmed.to_ascii_lowercase().contains("begin") {
        return through(&|line| {
            line.starts_with(['-', '=']) && line.to_ascii_lowercase().contains("end")
        });
    }
    let is_header =
        trimmed.split_once([':', '：']).is_some_and(|(name, _)| is_only(name, Cue::Header));
    let has_second_header = || {
        let next = first_line(rest.trim_start());
        next.split_once([':', '：'])
            .is_some_and(|(name, _)| is_only(name, Cue::Header) || name == "To")
    };
    if is_header && has_second_header() {
        return Some(prose_length(text, false));
    }
    (after_prompt(trimmed).is_some() || is_output(trimmed))
        .then(|| line.len() + output_length(rest))
}

/// The lengths of words that present material, and of the material that follows them.
fn introduced(text: &str) -> Option<(usize, usize)> {
    let line = first_line(text);
    let head = &line[..line.floor_char_boundary(MAX_INTRODUCTION_BYTES)];
    if head.len() == line.len() && hands_over(line, &text[line.len()..]) {
        return Some((line.len(), prose_length(&text[line.len()..], true)));
    }
    let colon =
        head.match_indices([':', '：']).map(|(at, colon)| at + colon.len()).take(3).find(|end| {
            let is_spaced = !line[..*end].ends_with(':')
                || !line[*end..].starts_with(|c: char| c.is_ascii_graphic());
            is_spaced && presents(&line[..*end], true).is_some()
        });
    let own = colon.or((head.len() == line.len()).then_some(line.len()))?;
    let kind = presents(&line[..own], colon.is_some())?;
    let has_request = all_cues(&line[..own]).has(Cues::VERBS | Cue::Topic);
    let rest = &text[own..];
    let gap = rest.len() - rest.trim_start().len();
    let body = &rest[gap..];
    let is_inline = !rest[..gap].contains('\n') && colon.is_some();
    let quoted = [('"', '"'), ('“', '”'), ('\'', '\''), ('「', '」')].into_iter().find_map(
        |(open, close)| {
            Some(open.len_utf8() + body.strip_prefix(open)?.rfind(close)? + close.len_utf8())
        },
    );
    let length = match enclosed(body).or(quoted).or_else(|| ruled(body)) {
        Some(length) => length,
        None if goes_on_speaking(body, is_inline, colon.is_some()) => 0,
        None if kind == Cue::Output && is_inline => {
            let line = first_line(body);
            line.match_indices(". ").map(|(at, _)| at + 1).next().unwrap_or(line.len())
        }
        None if kind == Cue::Output => output_length(body),
        None => prose_length(body, has_request),
    };
    (length > 0).then_some((own + gap, length))
}

/// Whether `line` asks for work on a text, and `rest` is that text: "draft a reply", then "Customer:".
fn hands_over(line: &str, rest: &str) -> bool {
    let asked = all_cues(line);
    if !asked.has(Cue::Handling) || line.contains([':', '：', '/']) || rest.trim().is_empty() {
        return false;
    }
    let label = first_line(rest.trim_start()).split_once([':', '：']);
    label.is_some_and(|(label, _)| is_only(label, Cue::Party))
        || (asked.has(Cue::Deictic)
            && enclosed(rest.trim_start()).is_none()
            && !goes_on_speaking(rest.trim_start(), false, false))
}

/// Whether what follows "fix this issue" is the user's own account of it, or only a path.
fn goes_on_speaking(body: &str, is_inline: bool, has_colon: bool) -> bool {
    let line = first_line(body).trim_start_matches(['-', '*', ' ', '`']);
    let line = &line[..line.floor_char_boundary(MAX_INTRODUCTION_BYTES)];
    let cues = cues_in(line);
    let has = |cue| cues.iter().any(|cues| cues.has(cue));
    let is_path = line.starts_with(['~', '/', '.']) && !line.trim_end().contains(' ');
    let is_short = body.len() <= MAX_INTRODUCTION_BYTES && !has(Cue::Addressee);
    let continues = cues
        .first()
        .is_some_and(|first| first.has(Cue::And | Cue::Pivot) && !first.has(Cue::Urgency));
    is_path || (is_short && (is_inline || !has_colon) && (has(Cue::Speaker) || continues))
}

/// The kind of material that `words` present, as "here is the issue:" does.
fn presents(words: &str, has_colon: bool) -> Option<Cue> {
    let cues = cues_in(words);
    let points = Cue::Deictic | Cue::Presenting;
    let is_kind = |cues: &Cues| cues.has(Cue::Document | Cue::Output);
    let pointed_at = cues.iter().enumerate().find(|(at, kind)| {
        let near = &cues[at.saturating_sub(4)..(at + 2).min(cues.len())];
        is_kind(kind) && near.iter().any(|cues| cues.has(points))
    });
    let last = cues.last().copied().unwrap_or_default();
    let all = cues.iter().fold(Cues::NONE, |all, cues| all | *cues);
    let names_path = words.contains("~/") || words.contains("/.");
    // A label with a number, a sender or a verb, as in "Summarize the ticket:", but not
    // "One more note:".
    let is_labelled = all.has(Cue::Output | Cue::Source | Cue::Read | Cue::Edit | Cue::Header)
        || words.contains(|c: char| c.is_ascii_digit());
    let kind = match pointed_at {
        Some((_, kind)) if has_colon => *kind,
        // Without a colon, "fix this issue" may be followed by the user's own account of it.
        Some((_, kind)) if all.has(Cue::Presenting) || !all.has(Cues::WRITING | Cue::Run) => *kind,
        _ if !has_colon => return None,
        _ if last.has(Cue::Report | Cue::Relay) => all,
        _ if cues.first().is_some_and(|first| first.has(Cue::Presenting))
            && cues.iter().any(is_kind)
            && !names_path =>
        {
            all
        }
        _ if cues.len() > 1
            && !names_path
            && cues.iter().rev().take(4).any(is_kind)
            && is_labelled =>
        {
            all
        }
        _ if last.has(Cue::Deictic | Cue::Presenting)
            && all.has(Cue::Read | Cue::Topic | Cue::Presenting | Cue::Query)
            && !names_path
            && !all.has(Cue::Run) =>
        {
            all
        }
        _ => return None,
    };
    Some(if kind.has(Cue::Output) { Cue::Output } else { Cue::Document })
}

/// A paste that the last paragraph points back at, as "summarize the above" does.
fn pasted_before_request(text: &str) -> Option<usize> {
    let start = last_paragraph(text)?;
    let request = text[start..].trim_start();
    let cues = all_cues(request);
    let is_about_text = cues.has(Cue::Document | Cue::Output | Cue::Read | Cue::Topic | Cue::Query);
    let points_back = request.starts_with('^') || (cues.has(Cue::Above) && is_about_text);
    let is_marked = text[..start].contains("```") || introduced(text).is_some();
    (points_back && !is_marked && !cues.has(Cue::Addressee)).then_some(start)
}

/// Pasted prose has no visible end. Only a short last paragraph in the user's voice is theirs.
fn prose_length(text: &str, follows_request: bool) -> usize {
    let is_own = |start: &usize| {
        let cues = all_cues(&text[*start..]);
        let asks = cues.has(Cue::Asking) && !follows_request;
        (asks || cues.has(Cue::Speaker | Cue::Above)) && !cues.has(Cue::Addressee)
    };
    last_paragraph(text).filter(is_own).unwrap_or(text.len())
}

fn last_paragraph(text: &str) -> Option<usize> {
    let text = text.trim_end();
    let tail = text.ceil_char_boundary(text.len().saturating_sub(MAX_INTRODUCTION_BYTES));
    let blank = ["\n\n", "\n\r\n"]
        .iter()
        .filter_map(|blank| Some(text[tail..].rfind(blank)? + blank.len()));
    blank.max().map(|start| tail + start)
}

/// A program's output ends at a blank line, or where the user asks something.
fn output_length(text: &str) -> usize {
    lines_while(text, |line| {
        let asks = || {
            let cues = cues_in(&line[..line.floor_char_boundary(80)]);
            cues.first().is_some_and(|first| first.has(Cue::Asking))
                || cues.iter().any(|cues| cues.has(Cue::Speaker))
        };
        !line.trim().is_empty() && !asks()
    })
}

/// The length of text between two rules, such as `---`.
fn ruled(text: &str) -> Option<usize> {
    let is_rule = |line: &str| ["---", "===", "***"].iter().any(|rule| line.starts_with(rule));
    let open = Some(first_line(text)).filter(|line| is_rule(line))?;
    let close = text[open.len()..].rfind(&format!("\n{}", &open[..3]))? + open.len() + 1;
    Some(close + first_line(&text[close..]).len())
}

/// The mark of a fence, and what follows it.
fn fence(line: &str) -> Option<(&str, &str)> {
    let line = line.trim();
    let first = line.chars().next().filter(|c| matches!(c, '`' | '~' | '"'))?;
    let (mark, info) = line.split_at(line.len() - line.trim_start_matches(first).len());
    (mark.len() >= 3).then_some((mark, info.trim()))
}

fn tag(line: &str) -> Option<&str> {
    let (inside, _) = line.strip_prefix('<')?.split_once('>')?;
    let name = inside.split(' ').next()?;
    let is_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    (name.starts_with(|c: char| c.is_ascii_alphabetic()) && name.chars().all(is_name))
        .then_some(name)
}

/// The command of a line that was copied from a terminal with its prompt.
fn after_prompt(line: &str) -> Option<&str> {
    let (before, command) =
        ["❯ ", "$ ", "% ", "➜ "].iter().find_map(|prompt| line.split_once(prompt))?;
    let is_prompt = before.trim().is_empty()
        || (before.contains(['@', '~']) && starts_command(command.trim_start()));
    is_prompt.then_some(command.trim_start())
}

/// A line with a time stamp or a level, as programs write them.
fn is_output(line: &str) -> bool {
    let unbracketed = line.trim_start_matches('[');
    let is_dated = unbracketed.bytes().take(10).filter(u8::is_ascii_digit).count() >= 6
        && unbracketed.get(..20).is_some_and(|stamp| stamp.matches(':').count() >= 2);
    let levels = [
        "error:",
        "Error:",
        "ERROR",
        "fatal:",
        "warning:",
        "WARN",
        "INFO",
        "npm ERR!",
        "npm WARN",
        "Traceback (",
    ];
    is_dated || levels.iter().any(|level| unbracketed.starts_with(level))
}

fn is_only(words: &str, cue: Cue) -> bool {
    words.len() < 16 && matches!(cues_in(words)[..], [cues] if cues.has(cue))
}
