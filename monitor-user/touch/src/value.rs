//! Text that is only partly known, and where it came from.

/// Stands for any run of text that is not known until the call runs.
pub const UNKNOWN: char = char::REPLACEMENT_CHARACTER;

/// A word, a variable, a stream or a file's content.
#[derive(Clone, Debug, Default)]
pub struct Value {
    pub text: String,
    /// The read touches whose content is in here, in rising order.
    pub sources: Vec<usize>,
    /// Wildcards in the text stand for file names.
    pub is_glob: bool,
    pub concealed: bool,
    /// Some of it was downloaded.
    pub is_fetched: bool,
    /// The source text, when expansion changed it.
    pub spelled: Option<Box<str>>,
}

impl Value {
    pub fn unknown() -> Self {
        String::from(UNKNOWN).into()
    }

    pub fn glob(text: impl Into<String>) -> Self {
        Self { is_glob: true, ..text.into().into() }
    }

    pub fn join<'a>(values: impl IntoIterator<Item = &'a Self>, separator: &str) -> Self {
        let mut joined = Self::default();
        for (index, value) in values.into_iter().enumerate() {
            if index > 0 {
                joined.text.push_str(separator);
            }
            joined.push(value);
        }
        joined
    }

    pub fn is_known(&self) -> bool {
        !self.text.contains(UNKNOWN)
    }

    /// Other text with the same history.
    pub fn with_text(&self, text: impl Into<String>) -> Self {
        Self { text: text.into(), sources: self.sources.clone(), spelled: None, ..*self }
    }

    /// Something unknown that was computed from this.
    pub fn blurred(&self) -> Self {
        Self { is_glob: false, ..self.with_text(UNKNOWN) }
    }

    /// The result of decoding this.
    pub fn decoded(&self, text: impl Into<String>) -> Self {
        Self { concealed: true, ..self.with_text(text) }
    }

    /// The path of `name` in this folder.
    pub fn child(&self, name: &Self) -> Self {
        let mut child = self.with_text(format!("{}/", self.text));
        child.push(name);
        child
    }

    pub fn push(&mut self, other: &Self) {
        self.text.push_str(&other.text);
        self.is_glob |= other.is_glob;
        self.concealed |= other.concealed;
        self.spelled = None;
        self.absorb(other);
    }

    /// Concatenates. Nobody splits a name in two except to hide it.
    pub fn glue(&mut self, other: &Self) {
        self.concealed |= splits_name(&self.text, &other.text);
        self.push(other);
    }

    /// Replaces up to `count` times. A change in the middle of a name hides it too.
    pub fn replaced(&self, old: &str, new: &Self, count: usize) -> Self {
        let mut result = self.with_text(self.text.replacen(old, &new.text, count));
        result.concealed |= self.text.match_indices(old).take(count).any(|(at, _)| {
            let (before, after) = (&self.text[..at], &self.text[at + old.len()..]);
            splits_name(before, old)
                || splits_name(old, after)
                || new.text.is_empty() && splits_name(before, after)
        });
        result.absorb(new);
        result
    }

    /// Takes on the other's sources.
    pub fn absorb(&mut self, other: &Self) {
        self.is_fetched |= other.is_fetched;
        let Some(first) = other.sources.first() else { return };
        let stays_sorted = self.sources.last().is_none_or(|last| last < first);
        self.sources.extend(&other.sources);
        if !stays_sorted {
            self.sources.sort();
            self.sources.dedup();
        }
    }

    pub fn words(&self) -> impl Iterator<Item = Self> {
        let words = self.text.split(|c: char| c.is_whitespace() || c == '\0');
        words.filter(|word| !word.is_empty()).take(MAX_WORDS).map(|word| self.with_text(word))
    }

    /// For a report: unknown parts become `*`.
    pub fn shown(&self) -> String {
        self.text.replace(UNKNOWN, "*")
    }

    /// Roughly the bytes that a copy takes.
    pub fn weight(&self) -> usize {
        size_of::<Self>() + self.text.len() + size_of_val(self.sources.as_slice())
    }
}

/// The most words that one word or stream expands to.
pub const MAX_WORDS: usize = 1024;

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

fn splits_name(left: &str, right: &str) -> bool {
    left.ends_with(|c: char| c.is_ascii_alphabetic())
        && right.starts_with(|c: char| c.is_ascii_alphabetic())
}
