//! Reads whole lines from a file that a writer may be appending to.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    path::PathBuf,
};

use serde::de::{DeserializeOwned, IgnoredAny};

use crate::{Error, Result, error::At, format::MAX_LINE};

pub struct Lines {
    reader: BufReader<File>,
    path: PathBuf,
    line: Vec<u8>,
    number: u64,
    /// `line` holds the start of a line that has not been written in full.
    torn: bool,
}

impl Lines {
    pub fn new(file: File, path: PathBuf) -> Self {
        let reader = BufReader::with_capacity(64 << 10, file);
        Self { reader, path, line: Vec::new(), number: 0, torn: false }
    }

    /// Moves to the next line. After `false`, a later call finds what was appended meanwhile.
    pub fn advance(&mut self) -> Result<bool> {
        loop {
            if !self.torn {
                self.line.clear();
            }
            let room = (MAX_LINE - self.line.len()) as u64;
            let read = (&mut self.reader).take(room).read_until(b'\n', &mut self.line);
            if read.at(&self.path)? == 0 {
                return Ok(false);
            }
            let ended = self.line.ends_with(b"\n");
            if !ended && self.line.len() == MAX_LINE {
                self.torn = false;
                self.number += 1;
                return Err(self.damaged("the line is longer than 256 MiB"));
            }
            // An editor may drop the last newline of a file that is whole.
            self.torn = !ended && serde_json::from_slice::<IgnoredAny>(self.current()).is_err();
            if self.torn {
                return Ok(false);
            }
            self.number += 1;
            if !self.current().is_empty() {
                return Ok(true);
            }
        }
    }

    /// The line without its ending, or the byte order mark that an editor may add.
    pub fn current(&self) -> &[u8] {
        self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line).trim_ascii_end()
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(self.current()).map_err(|error| {
            self.damaged(error.to_string().escape_debug().take(200).collect::<String>())
        })
    }

    pub fn is_torn(&self) -> bool {
        self.torn
    }

    pub fn file(&self) -> &File {
        self.reader.get_ref()
    }

    pub fn damaged(&self, problem: impl Into<String>) -> Error {
        Error::Damaged { path: self.path.clone(), line: self.number, problem: problem.into() }
    }
}
