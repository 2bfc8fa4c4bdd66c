//! Fits labelled sections into a number of rows, leaving out what matters least and saying so.

use crate::{Line, Tone, line::COLUMNS, words::count};

pub(crate) const LABEL_WIDTH: usize = 11;
const INDENT: &str = "  ";
const CUT: &str = " …";
/// One row of content, and one that says how much is left out.
const LEAST_ROWS: usize = 2;

pub(crate) struct Section {
    label: Line,
    rows: Vec<Row>,
}

/// Lower ranks are kept first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank {
    pub tier: usize,
    /// The row's place in its paragraph, so that each gets a first row before any gets a second.
    pub depth: usize,
    pub order: usize,
}

struct Row {
    line: Line,
    rank: Rank,
}

impl Section {
    pub fn new(label: &str) -> Self {
        Self::labelled(Line::new(Tone::Strong, label).pad(LABEL_WIDTH))
    }

    pub fn labelled(label: Line) -> Self {
        Self { label, rows: Vec::new() }
    }

    /// The widest line that `say` keeps on one row.
    pub fn paragraph_width(&self) -> usize {
        self.width() - INDENT.len()
    }

    /// The room beside the label.
    fn width(&self) -> usize {
        COLUMNS.saturating_sub(self.label.width() + CUT.chars().count())
    }

    /// Adds a paragraph of our own. It may cite captured text, so later rows are indented.
    pub fn say(&mut self, body: Line) {
        self.add(Rank::default(), Line::default(), Line::new(Tone::Plain, INDENT), body, &[]);
    }

    /// Adds captured text, with a bar between it and `margin` on every row. Rows that hold one of
    /// `needles` are kept before their neighbours.
    pub fn quote(&mut self, rank: Rank, margin: Line, body: Line, needles: &[&str]) {
        let bar = Line::new(Tone::Faint, "│ ");
        let blank = Line::default().pad(margin.width());
        self.add(rank, margin.then(bar.clone()), blank.then(bar), body, needles);
    }

    /// Quotes code, keeping its line breaks.
    pub fn quote_lines(&mut self, tone: Tone, code: &str, needles: &[&str]) {
        for (order, text) in code.split_inclusive('\n').enumerate() {
            let rank = Rank { tier: 0, depth: 2 * order, order };
            self.quote(rank, Line::default(), Line::new(tone, text), needles);
        }
    }

    /// Adds a paragraph whose first row starts with `first` and the others with `rest`.
    pub fn add(&mut self, rank: Rank, first: Line, rest: Line, body: Line, needles: &[&str]) {
        let width = self.width() - first.width().max(rest.width());
        for (index, text) in body.wrap(width).into_iter().enumerate() {
            let wanted = needles.iter().any(|needle| text.contains(needle));
            let depth = if wanted { index.min(1) } else { rank.depth + 2 * index };
            let margin = if index == 0 { &first } else { &rest };
            self.rows.push(Row { line: margin.clone().then(text), rank: Rank { depth, ..rank } });
        }
    }

    /// Adds `text` and then `command`, on a row of its own if it would otherwise be broken.
    pub fn add_unbroken(&mut self, rank: Rank, first: Line, rest: Line, text: Line, command: Line) {
        if command.width() == 0 || first.width() + text.width() + command.width() <= self.width() {
            return self.add(rank, first, rest, text.then(command), &[]);
        }
        self.add(rank, first, rest.clone(), text, &[]);
        self.add(rank, rest.clone(), rest, command, &[]);
    }

    pub fn into_lines(self, height: usize) -> Vec<Line> {
        let Self { label, rows } = self;
        let lines = match rows.len() <= height {
            true => rows.into_iter().map(|row| row.line).collect(),
            false => abridge(&rows, height - 1),
        };
        let blank = Line::default().pad(label.width());
        let labels = [label].into_iter().chain(std::iter::repeat(blank));
        labels.zip(lines).map(|(label, line)| label.then(line)).collect()
    }
}

/// Shares `height` rows evenly, giving what short sections leave to the long ones.
pub(crate) fn heights<'a>(
    sections: impl Iterator<Item = &'a Section>,
    height: usize,
) -> Vec<usize> {
    let wanted: Vec<_> = sections.map(|section| section.rows.len()).collect();
    let mut shortest_first: Vec<_> = (0..wanted.len()).collect();
    shortest_first.sort_by_key(|&index| wanted[index]);

    let mut heights = vec![0; wanted.len()];
    let mut left = height;
    for (served, &index) in shortest_first.iter().enumerate() {
        let share = (left / (wanted.len() - served)).max(LEAST_ROWS);
        heights[index] = wanted[index].min(share);
        left = left.saturating_sub(heights[index]);
    }
    heights
}

fn abridge(rows: &[Row], keep: usize) -> Vec<Line> {
    let mut kept: Vec<_> = (0..rows.len()).collect();
    kept.sort_by_key(|&index| rows[index].rank);
    kept.truncate(keep);
    kept.sort_unstable();

    let mut lines = Vec::with_capacity(keep + 1);
    for &index in &kept {
        let cut_follows = index + 1 < rows.len() && !kept.contains(&(index + 1));
        lines.push(rows[index].line.clone().and(Tone::Faint, if cut_follows { CUT } else { "" }));
    }
    let left_out = count(rows.len() - keep, "more line");
    lines.push(Line::new(Tone::Faint, format!("({left_out}: `show --full` has them)")));
    lines
}
