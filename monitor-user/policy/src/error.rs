use std::{
    io,
    path::{Path, PathBuf},
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read the policy {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("policy{}, line {line}: {message}", spaced(.path.as_deref()))]
    Invalid { path: Option<PathBuf>, line: usize, message: String },
}

impl Error {
    pub(crate) fn yaml(error: &serde_norway::Error, text: &str) -> Self {
        let (line, column) = error.location().map_or((1, 1), |at| (at.line(), at.column()));
        let mut message = error.to_string();
        message = message.replacen(&format!(" at line {line} column {column}"), "", 1);
        if message.contains("alias") || message.contains("anchor") {
            message.push_str("; put a path that starts with `*` in quotes");
        }
        if message.contains("more than one document") {
            return Self::at(second_document(text), "a policy is one YAML document: remove `---`");
        }
        Self::at(line, message)
    }

    pub(crate) fn encoding(decoded: &str) -> Self {
        let line = decoded.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER));
        Self::at(line.unwrap_or(0) + 1, "this is not Unicode text: save the file as UTF-8")
    }

    pub(crate) fn in_file(self, file: &Path) -> Self {
        match self {
            Self::Invalid { line, message, .. } => {
                Self::Invalid { path: Some(file.into()), line, message }
            }
            other => other,
        }
    }

    fn at(line: usize, message: impl Into<String>) -> Self {
        Self::Invalid { path: None, line, message: message.into() }
    }
}

fn spaced(path: Option<&Path>) -> String {
    path.map(|path| format!(" {}", path.display())).unwrap_or_default()
}

fn second_document(text: &str) -> usize {
    let separators = (1..).zip(text.lines()).filter(|(_, line)| line.starts_with("---"));
    separators.last().map_or(1, |(number, _)| number)
}
