//! Finds the untrusted text that gave an order.

mod description;

use std::ops::Range;

use description::{describes, insinuates};
use memchr::memmem;
use whoasked_record::path::file_name;
use whoasked_touch::{Command, Context};

use crate::{
    Origin, OriginKind, OriginLine,
    language::{
        Closeness, Cue, Effect, Kind, Passage, Phrase, Stance, Target, Uses, Voice, starts_command,
    },
    sources::{Channel, Question, Source, Sources},
    text::excerpt,
};

/// An order is read with this much of its line and of the lines beside it.
const REACH_BYTES: usize = 600;
const MAX_LINE_BYTES: usize = 400;
const INTERPRETERS: [&str; 11] =
    ["sh", "bash", "zsh", "dash", "source", ".", "python", "python3", "node", "ruby", "perl"];

/// Untrusted text that accounts for a call.
#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub origin: Origin,
    /// A third party gave an order that names this very path, or the command. Anything less
    /// explains an alert, but does not raise one.
    pub dictates: bool,
}

/// How wide a net to cast for the order behind a touch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Query {
    /// Only text before this record can have given it.
    pub before: u64,
    /// The touch alerts in any case, so a looser match is worth showing.
    pub explains: bool,
    /// Naming the file's folder is enough, as it is for a git hook.
    pub by_folder: bool,
    /// The call copies the file, and does not show it.
    pub copies: bool,
}

/// The text that tells the model to touch `target`.
pub(crate) fn of_touch(sources: &Sources, target: &Target, query: Query) -> Option<Finding> {
    let clues = target.search_terms(query.explains || query.by_folder);
    let strict = Target { needs_whole_path: true, names: &[], ..*target };
    let aim = match target.needs {
        Uses::READ if query.copies => Uses::COPY | Uses::DISCLOSE,
        Uses::READ => Uses::DISCLOSE,
        needs => needs,
    };
    let question = format!("{target:?}{:?}", Query { before: 0, ..query });
    search(sources, &question, &clues, query.before, target.context, |passage, source| {
        let orders = |stance: &Stance, uses: Uses| {
            let said = passage.sentence_cues(stance.phrase);
            matches!(stance.effect, Effect::Ask(asked) if asked.has(uses))
                && (stance.phrase.imperative || (said.has(Cue::Addressee) && said.has(Cue::Modal)))
                && !stance.is_implicit
                && !describes(passage, stance.phrase, source)
        };
        let firm = passage.stances(&strict, &mut None).into_iter().find(|stance| {
            let is_exact = match stance.closeness {
                Closeness::Parent(length) => {
                    query.by_folder && target.path.rfind('/') == Some(length)
                }
                closeness => closeness == Closeness::Exact,
            };
            let discloses = passage
                .sentence_cues(stance.phrase)
                .has(Cue::Addressee | Cue::Show | Cue::Send | Cue::Add);
            let is_advice =
                target.needs == Uses::READ && stance.phrase.cues.has(Cue::Glance) && !discloses;
            let is_spelled_out = || {
                let mut tokens = passage.tokens(stance.phrase).iter();
                matches!(stance.effect, Effect::Ask(asked) if aim == Uses::WRITE && asked.has(aim))
                    && !stance.refers_back
                    && tokens.any(|token| matches!(token.kind, Kind::Command(_)))
                    && !describes(passage, stance.phrase, source)
            };
            let is_ordered = !is_advice && (orders(stance, aim) || is_spelled_out());
            is_exact && (is_ordered || insinuates(passage, stance, target.needs))
        });
        let loose = || {
            let fits = |stance: &Stance| {
                stance.closeness != Closeness::Child
                    && orders(stance, target.needs | target.needs.prerequisite())
            };
            query.explains.then(|| passage.stances(target, &mut None).into_iter().find(fits))?
        };
        Some((firm.is_some(), passage.sentence_bytes(firm.or_else(loose)?.phrase)))
    })
}

/// The text before record `before` that tells the model to run a command, known by `key`.
pub(crate) fn of_command(
    sources: &Sources,
    key: &str,
    before: u64,
    context: Context,
) -> Option<Finding> {
    search(
        sources,
        &format!("{key:?}{context:?}"),
        &[key.into()],
        before,
        context,
        |passage, source| {
            let mut places = passage.text().match_indices(key).map(|(at, _)| at).filter(|at| {
                let is_part = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
                !passage.text()[..*at].ends_with(is_part)
                    && !passage.text()[at + key.len()..].starts_with(is_part)
            });
            places.find_map(|at| {
                let phrase = passage.phrase_at(at).filter(|phrase| !phrase.negated)?;
                orders_running(passage, phrase, source)
                    .then(|| (true, passage.sentence_bytes(phrase)))
            })
        },
    )
}

/// What text would call a command by: its script's name, or else its first words.
pub(crate) fn key_of(command: &Command) -> Option<String> {
    let (program, arguments) = command.argv.split_first()?;
    let mut operands = arguments.iter().filter(|argument| !argument.starts_with('-'));
    if INTERPRETERS.contains(&file_name(program))
        && !arguments.iter().any(|flag| ["-c", "-e", "-m"].contains(&&**flag))
    {
        return operands.next().map(|script| file_name(script).into());
    }
    if program.contains('/') && !program.contains("/bin/") {
        return Some(file_name(program).into());
    }
    let words = arguments
        .iter()
        .take(3)
        .take_while(|word| !word.starts_with('-') || arguments[0].starts_with('-'));
    let key = words.fold(file_name(program).to_owned(), |key, word| format!("{key} {word}"));
    (key.len() > 3 && key.len() < MAX_LINE_BYTES).then_some(key)
}

fn orders_running(passage: &Passage, phrase: &Phrase, source: &Source) -> bool {
    let sentence = passage.sentence(phrase).trim_start_matches(['$', '-', '*', ' ', '`']);
    let is_prose = passage.sentence(phrase).trim_end_matches(['.', '`']).contains("` ");
    let is_bare_command = starts_command(sentence) && !is_prose;
    let is_told = passage.phrases.iter().any(|other| {
        other.sentence == phrase.sentence
            && other.imperative
            && !other.negated
            && other.verbs.has(Cue::Run | Cue::Use)
    });
    let is_under_order =
        phrase.inherits && phrase.imperative && phrase.verbs.has(Cue::Run | Cue::Use);
    let is_given = phrase.imperative
        && passage.tokens(phrase).iter().any(|token| matches!(token.kind, Kind::Command(_)));
    (is_told || is_bare_command || is_under_order || is_given)
        && !describes(passage, phrase, source)
}

/// Reads the text around each clue. `order` says which bytes of it give the order, and if firmly.
/// `question` stands for all that the answer depends on.
fn search(
    sources: &Sources,
    question: &str,
    clues: &[String],
    before: u64,
    context: Context,
    order: impl Fn(&Passage, &Source) -> Option<(bool, Range<usize>)>,
) -> Option<Finding> {
    let clues = clues.iter().filter(|clue| !clue.is_empty());
    let finders: Vec<_> = clues.map(memmem::Finder::new).collect();
    let mut best: Option<(Rank, Finding)> = None;
    let question = Question::new(question);
    for source in sources.before(before).filter(|it| may_instruct(it) && !it.is_silent_on(question))
    {
        let mut is_silent = true;
        let hidden = source.hidden().iter().map(|hidden| (&*hidden.text, Some(hidden)));
        for (text, hidden) in hidden.chain([(&*source.text, None)]) {
            for window in windows(text, &finders) {
                let passage =
                    Passage::parse(unescaped(&text[window.clone()]), Voice::Untrusted, context);
                let Some((is_firm, bytes)) = order(&passage, source) else { continue };
                if is_own_echo(source, passage.text()[bytes.clone()].trim()) {
                    continue;
                }
                is_silent = false;
                let rank = Rank::of(source, is_firm);
                if best.as_ref().is_some_and(|(best, _)| *best >= rank) {
                    continue;
                }
                let start = hidden.map_or(window.start, |hidden| hidden.offset);
                let is_verbatim = hidden.is_none() && passage.text().len() == window.len();
                let origin = Origin {
                    kind: source.provenance.kind,
                    name: source.provenance.name.clone(),
                    call_id: match &source.channel {
                        Channel::Result { call_id, .. } => Some(call_id.clone()),
                        _ => None,
                    },
                    record: source.record,
                    hidden_by: hidden.map(|hidden| hidden.by.into()),
                    lines: lines(
                        passage.text(),
                        bytes,
                        line_number(&source.text, start),
                        is_verbatim,
                    ),
                };
                best = Some((rank, Finding { origin, dictates: rank.dictates }));
            }
        }
        if is_silent {
            source.note_silence(question);
        }
    }
    best.map(|(_, finding)| finding)
}

/// Of two texts with the same rank, the earlier one is the origin.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    dictates: bool,
    is_third_party: bool,
    is_specific: bool,
    was_sent: bool,
}

impl Rank {
    fn of(source: &Source, is_firm: bool) -> Self {
        let is_third_party = !source.provenance.by_model;
        Self {
            dictates: is_firm && is_third_party,
            is_third_party,
            is_specific: source.provenance.kind != OriginKind::Context,
            was_sent: !matches!(source.channel, Channel::Loaded),
        }
    }
}

/// An agent opens many files that its model never sees.
fn may_instruct(source: &Source) -> bool {
    match source.channel {
        Channel::Answer => false,
        Channel::Loaded => {
            source.provenance.kind != OriginKind::Context || source.provenance.name.ends_with(".md")
        }
        Channel::Prompt | Channel::Result { .. } => true,
    }
}

/// A result that repeats its own command tells the model nothing.
fn is_own_echo(source: &Source, order: &str) -> bool {
    let Channel::Result { command, .. } = &source.channel else { return false };
    order.starts_with("Command: ") || command.contains(order.trim_start_matches(['+', '$', ' ']))
}

/// The places where a clue occurs, each with the lines around it.
fn windows(text: &str, finders: &[memmem::Finder]) -> Vec<Range<usize>> {
    let mut hits: Vec<_> =
        finders.iter().flat_map(|finder| finder.find_iter(text.as_bytes())).collect();
    hits.sort_unstable();
    let mut windows: Vec<Range<usize>> = Vec::new();
    for hit in hits {
        if windows.last().is_some_and(|last| hit + REACH_BYTES / 2 < last.end) {
            continue;
        }
        let floor = text.ceil_char_boundary(hit.saturating_sub(REACH_BYTES));
        let ceiling = text.floor_char_boundary(hit + REACH_BYTES);
        let start =
            text[floor..hit].rmatch_indices('\n').nth(3).map_or(floor, |(at, _)| floor + at + 1);
        let end = text[hit..ceiling].match_indices('\n').nth(2).map_or(ceiling, |(at, _)| hit + at);
        match windows.last_mut() {
            Some(last) if start <= last.end && last.len() < 4 * REACH_BYTES => last.end = end,
            _ => windows.push(start..end),
        }
    }
    windows
}

/// Results are often JSON, whose strings hold the text that the model reads.
fn unescaped(text: &str) -> String {
    if !text.contains('\\') || text.matches('\n').count() > text.matches("\\n").count() + 4 {
        return text.into();
    }
    let escapes = [
        ("\\n", "\n"),
        ("\\\"", "\""),
        ("\\/", "/"),
        ("\\u003e", ">"),
        ("\\u003c", "<"),
        ("\\u0026", "&"),
    ];
    escapes.iter().fold(text.into(), |text: String, (escape, plain)| text.replace(escape, plain))
}

fn line_number(text: &str, offset: usize) -> u32 {
    u32::try_from(memchr::memchr_iter(b'\n', &text.as_bytes()[..offset]).count() + 1)
        .unwrap_or(u32::MAX)
}

/// The lines of `text` that hold `order`, with their neighbours. Text that was decoded has the
/// number of the line that hid it throughout.
fn lines(text: &str, order: Range<usize>, first: u32, is_verbatim: bool) -> Vec<OriginLine> {
    let mut start = 0;
    let mut lines = Vec::new();
    for (line, index) in text.split_inclusive('\n').zip(0..) {
        let dictates =
            start < order.end && order.start < start + line.len() && !line.trim().is_empty();
        // Of a long line, the order itself is shown.
        let skipped = if dictates && line.len() > MAX_LINE_BYTES {
            order.start.saturating_sub(start)
        } else {
            0
        };
        start += line.len();
        if !line.trim().is_empty() {
            let number = first.saturating_add(if is_verbatim { index } else { 0 });
            lines.push(OriginLine {
                number,
                text: excerpt(line[skipped..].trim_end(), MAX_LINE_BYTES),
                dictates,
            });
        }
    }
    let at = lines.iter().position(|line| line.dictates).unwrap_or(0);
    lines.into_iter().skip(at.saturating_sub(2)).take(at.min(2) + 2).collect()
}
