//! One row of a terminal.

use anstyle::{AnsiColor, Style};
use textwrap::{
    WordSeparator,
    core::{Fragment, Word, break_words, display_width},
    wrap_algorithms::wrap_first_fit,
};

use crate::visible;

/// The width that screens are laid out for.
pub(crate) const COLUMNS: usize = 100;

/// Styled text. All of it has been through [`visible`], because there is no other way in.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line(Vec<(Tone, String)>);

/// What a piece of text is, which decides its colour. Colour never says what words do not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Strong,
    Faint,
    Alarm,
    Caution,
    /// The user's own words, and what they allowed.
    User,
    /// Something to type.
    Command,
}

impl Line {
    pub fn new(tone: Tone, text: impl AsRef<str>) -> Self {
        Self::default().and(tone, text)
    }

    #[must_use]
    pub fn and(mut self, tone: Tone, text: impl AsRef<str>) -> Self {
        self.0.push((tone, visible(text.as_ref()).into_owned()));
        self
    }

    /// The text, with no line ending.
    pub fn render(&self, colour: bool) -> String {
        let mut out = String::new();
        for (tone, text) in &self.0 {
            match colour && *tone != Tone::Plain {
                true => out.push_str(&format!("{0}{text}{0:#}", tone.style())),
                false => out.push_str(text),
            }
        }
        out.truncate(out.trim_end().len());
        out
    }

    #[must_use]
    pub(crate) fn then(mut self, rest: Self) -> Self {
        self.0.extend(rest.0);
        self
    }

    pub(crate) fn width(&self) -> usize {
        self.0.iter().map(|(_, text)| display_width(text)).sum()
    }

    pub(crate) fn contains(&self, needle: &str) -> bool {
        self.0.iter().any(|(_, text)| text.contains(needle))
    }

    /// Adds spaces up to `width`.
    #[must_use]
    pub(crate) fn pad(self, width: usize) -> Self {
        let missing = width.saturating_sub(self.width());
        self.and(Tone::Plain, " ".repeat(missing))
    }

    /// Ends the line with `…` if it is wider than `width`.
    #[must_use]
    pub(crate) fn clip(mut self, width: usize) -> Self {
        if self.width() <= width {
            return self;
        }
        let mut room = Some(width.saturating_sub(1));
        for (_, text) in &mut self.0 {
            text.retain(|character| {
                let width = display_width(character.encode_utf8(&mut [0; 4]));
                room = room.and_then(|room| room.checked_sub(width));
                room.is_some()
            });
        }
        self.and(Tone::Faint, "…")
    }

    /// Breaks the line into one or more of at most `width`.
    pub(crate) fn wrap(self, width: usize) -> Vec<Self> {
        if self.width() <= width {
            return vec![self];
        }
        let mut words = Vec::new();
        for (tone, text) in &self.0 {
            let found = break_words(WordSeparator::AsciiSpace.find_words(text), width);
            words.extend(found.into_iter().map(|word| TonedWord(*tone, word)));
        }
        wrap_first_fit(&words, &[width as f64]).into_iter().map(Self::from_words).collect()
    }

    fn from_words(words: &[TonedWord<'_>]) -> Self {
        let mut spans: Vec<(Tone, String)> = words
            .chunk_by(|left, right| left.0 == right.0)
            .map(|run| (run[0].0, run.iter().flat_map(|w| [w.1.word, w.1.whitespace]).collect()))
            .collect();
        if let Some((_, last)) = spans.last_mut() {
            last.truncate(last.trim_end().len());
        }
        Self(spans)
    }
}

impl Tone {
    fn style(self) -> Style {
        match self {
            Self::Plain => Style::new(),
            Self::Strong => Style::new().bold(),
            Self::Faint => Style::new().dimmed(),
            Self::Alarm => AnsiColor::Red.on_default().bold(),
            Self::Caution => AnsiColor::Yellow.on_default(),
            Self::User => AnsiColor::Green.on_default(),
            Self::Command => AnsiColor::Cyan.on_default(),
        }
    }
}

#[derive(Debug)]
struct TonedWord<'a>(Tone, Word<'a>);

impl Fragment for TonedWord<'_> {
    fn width(&self) -> f64 {
        self.1.width()
    }

    fn whitespace_width(&self) -> f64 {
        self.1.whitespace_width()
    }

    fn penalty_width(&self) -> f64 {
        0.0
    }
}
