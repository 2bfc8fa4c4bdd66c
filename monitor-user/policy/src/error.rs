use std::{
    fmt, io,
    path::{Path, PathBuf},
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read the {document} {}: {cause}", path.display())]
    Read { document: Document, path: PathBuf, cause: io::Error },
    #[error("{document}{}, line {line}: {message}", spaced(.path.as_deref()))]
    Invalid { document: Document, path: Option<PathBuf>, line: usize, message: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Document {
    Policy,
    Ticket,
}

impl fmt::Display for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Policy => "policy",
            Self::Ticket => "ticket",
        })
    }
}

impl Error {
    pub(crate) fn yaml(error: &serde_norway::Error, text: &str, document: Document) -> Self {
        let (line, column) = error.location().map_or((1, 1), |at| (at.line(), at.column()));
        let mut message = error.to_string();
        message = message.replacen(&format!(" at line {line} column {column}"), "", 1);
        if message.contains("alias") || message.contains("anchor") {
            message.push_str("; put a path that starts with `*` in quotes");
        }
        if message.contains("more than one document") {
            let message = format!("a {document} is one YAML document: remove `---`");
            return Self::at(document, second_document(text), message);
        }
        Self::at(document, line, message)
    }

    pub(crate) fn encoding(decoded: &str, document: Document) -> Self {
        let line = decoded.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER));
        Self::at(
            document,
            line.unwrap_or(0) + 1,
            "this is not Unicode text: save the file as UTF-8",
        )
    }

    pub(crate) fn in_file(self, file: &Path) -> Self {
        match self {
            Self::Invalid { document, line, message, .. } => {
                Self::Invalid { document, path: Some(file.into()), line, message }
            }
            other => other,
        }
    }

    pub(crate) fn at(document: Document, line: usize, message: impl Into<String>) -> Self {
        Self::Invalid { document, path: None, line, message: message.into() }
    }
}

fn spaced(path: Option<&Path>) -> String {
    path.map(|path| format!(" {}", path.display())).unwrap_or_default()
}

fn second_document(text: &str) -> usize {
    let separators = (1..).zip(text.lines()).filter(|(_, line)| line.starts_with("---"));
    separators.last().map_or(1, |(number, _)| number)
}
