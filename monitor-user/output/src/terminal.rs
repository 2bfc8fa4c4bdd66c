//! Standard output or error, whether a terminal, a file or a pipe.

use std::io::{self, Write};

use anstream::{AutoStream, ColorChoice};
use serde::Serialize;

use crate::{Line, json};

/// Uses colour only on a terminal and without `NO_COLOR`. A reader that has gone away, as `head`
/// does, is no error: later output is dropped.
pub struct Terminal {
    stream: Box<dyn Write + Send>,
    colour: bool,
    closed: bool,
}

impl Terminal {
    pub fn stdout() -> Self {
        Self::new(io::stdout(), AutoStream::choice(&io::stdout()) != ColorChoice::Never)
    }

    pub fn stderr() -> Self {
        Self::new(io::stderr(), AutoStream::choice(&io::stderr()) != ColorChoice::Never)
    }

    pub fn new(stream: impl Write + Send + 'static, colour: bool) -> Self {
        Self { stream: Box::new(stream), colour, closed: false }
    }

    /// Prints the lines in one write, so that other output does not land among them.
    pub fn print(&mut self, lines: &[Line]) -> io::Result<()> {
        let text: String = lines.iter().map(|line| line.render(self.colour) + "\n").collect();
        self.write(text.as_bytes())
    }

    /// Prints one line of [`json`].
    pub fn print_json(&mut self, value: &impl Serialize) -> io::Result<()> {
        self.write((json(value)? + "\n").as_bytes())
    }

    /// Prints bytes that hold no captured text, or only escaped text.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let written = self.stream.write_all(bytes).and_then(|()| self.stream.flush());
        self.closed |= matches!(&written, Err(error) if error.kind() == io::ErrorKind::BrokenPipe);
        if self.closed { Ok(()) } else { written }
    }

    pub fn is_closed(&self) -> bool {
        self.closed
    }
}
