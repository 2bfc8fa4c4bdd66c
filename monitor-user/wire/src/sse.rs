//! Server-sent events. Only `data` is kept: every model API repeats the event's name in it.

use crate::{Budget, Fault, budget::Buffer, limit};

pub(crate) struct Events {
    line: Buffer,
    data: Buffer,
    after_cr: bool,
}

impl Events {
    pub(crate) fn new(budget: &Budget) -> Self {
        let (line, data) = (budget.buffer(limit::MESSAGE), budget.buffer(limit::MESSAGE));
        Self { line, data, after_cr: false }
    }

    pub(crate) fn feed(
        &mut self,
        mut input: &[u8],
        sink: &mut impl FnMut(&[u8]),
    ) -> Result<(), Fault> {
        while !input.is_empty() {
            if std::mem::take(&mut self.after_cr) {
                input = input.strip_prefix(b"\n").unwrap_or(input);
            }
            let Some(end) = memchr::memchr2(b'\r', b'\n', input) else {
                return self.line.push(input);
            };
            self.after_cr = input[end] == b'\r';
            if self.line.is_empty() {
                Self::read_line(&input[..end], &mut self.data, sink)?;
            } else {
                self.line.push(&input[..end])?;
                Self::read_line(&self.line, &mut self.data, sink)?;
                self.line.clear();
            }
            input = &input[end + 1..];
        }
        Ok(())
    }

    /// The standard drops a last event that lacks its blank line, but some clients act on it.
    pub(crate) fn finish(&mut self, sink: &mut impl FnMut(&[u8])) -> Result<(), Fault> {
        self.feed(b"\r\r", sink)
    }

    fn read_line(
        line: &[u8],
        data: &mut Buffer,
        sink: &mut impl FnMut(&[u8]),
    ) -> Result<(), Fault> {
        if let Some(value) = line.strip_prefix(b"data:") {
            data.push(value.strip_prefix(b" ").unwrap_or(value))?;
            return data.push(b"\n");
        }
        if line.is_empty()
            && let Some(event) = data.strip_suffix(b"\n")
        {
            sink(event);
            data.clear();
        }
        Ok(())
    }
}
