//! Where the messages of one direction of HTTP/1.1 begin and end (RFC 9112).

use memchr::memmem;

use crate::{
    Budget, Fault, Headers, Request,
    budget::{Buffer, take, take_line},
    limit,
};

const BAD_HEAD: Fault = Fault::Malformed("HTTP/1.1 head");
const BAD_CHUNK: Fault = Fault::Malformed("HTTP/1.1 chunk");

/// Collects a head, up to its blank line.
pub(super) struct Head(Buffer);

impl Head {
    pub(super) fn new(budget: &Budget) -> Self {
        Self(budget.buffer(limit::HEAD))
    }

    /// Returns whether the head is now whole.
    pub(super) fn feed(&mut self, input: &mut &[u8]) -> Result<bool, Fault> {
        if self.0.is_empty() {
            *input = input.trim_ascii_start();
        }
        while read_line(&mut self.0, input)? {
            if self.0.ends_with(b"\n\r\n") || self.0.ends_with(b"\n\n") {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) fn request(&self) -> Result<Request, Fault> {
        let mut fields = [httparse::EMPTY_HEADER; limit::HEADERS.most];
        let mut head = httparse::Request::new(&mut fields);
        head.parse(&self.0).map_err(head_fault)?;
        Ok(Request {
            method: head.method.ok_or(BAD_HEAD)?.to_owned(),
            target: head.path.ok_or(BAD_HEAD)?.to_owned(),
            headers: headers(head.headers)?,
        })
    }

    pub(super) fn reply(&self) -> Result<(u16, Headers), Fault> {
        let mut fields = [httparse::EMPTY_HEADER; limit::HEADERS.most];
        let mut head = httparse::Response::new(&mut fields);
        httparse::ParserConfig::default()
            .allow_obsolete_multiline_headers_in_responses(true)
            .ignore_invalid_headers_in_responses(true)
            .parse_response(&mut head, &self.0)
            .map_err(head_fault)?;
        Ok((head.code.ok_or(BAD_HEAD)?, headers(head.headers)?))
    }
}

fn head_fault(error: httparse::Error) -> Fault {
    match error {
        httparse::Error::TooManyHeaders => Fault::Over(limit::HEADERS),
        _ => BAD_HEAD,
    }
}

fn headers(fields: &[httparse::Header<'_>]) -> Result<Headers, Fault> {
    let mut headers = Headers::default();
    fields.iter().try_for_each(|field| headers.push(field.name.as_bytes(), field.value))?;
    Ok(headers)
}

/// Adds `input` up to and including its first line feed, and returns whether there was one.
fn read_line(buffer: &mut Buffer, input: &mut &[u8]) -> Result<bool, Fault> {
    let line = take_line(input);
    buffer.push(line)?;
    Ok(line.ends_with(b"\n"))
}

pub(super) enum Body {
    Length(u64),
    Chunked(Chunk, Buffer),
    UntilClose,
}

#[derive(Clone, Copy)]
pub(super) enum Chunk {
    Size,
    Data(u64),
    DataEnd,
    Trailer,
}

impl Body {
    /// `None` when the headers do not say how long the body is.
    pub(super) fn declared(headers: &Headers, budget: &Budget) -> Result<Option<Self>, Fault> {
        if headers.lists("transfer-encoding", "chunked") {
            return Ok(Some(Self::Chunked(Chunk::Size, budget.buffer(limit::HEAD))));
        }
        let length = headers.list("content-length").next();
        length.map(|length| length.parse().map(Self::Length).map_err(|_| BAD_HEAD)).transpose()
    }

    /// Returns whether the body has ended.
    pub(super) fn feed(
        &mut self,
        input: &mut &[u8],
        mut sink: impl FnMut(&[u8]),
    ) -> Result<bool, Fault> {
        match self {
            Self::UntilClose => sink(take(input, u64::MAX)),
            Self::Length(left) => {
                let data = take(input, *left);
                *left -= data.len() as u64;
                sink(data);
                return Ok(*left == 0);
            }
            Self::Chunked(chunk, line) => {
                while !input.is_empty() {
                    if let Chunk::Data(size) = *chunk {
                        let data = take(input, size);
                        let left = size - data.len() as u64;
                        *chunk = if left == 0 { Chunk::DataEnd } else { Chunk::Data(left) };
                        sink(data);
                    } else if read_line(line, input)? {
                        let Some(next) = chunk.after(line.trim_ascii())? else { return Ok(true) };
                        *chunk = next;
                        line.clear();
                    }
                }
            }
        }
        Ok(false)
    }
}

impl Chunk {
    /// What follows `line`, or `None` at the end of the body.
    fn after(self, line: &[u8]) -> Result<Option<Self>, Fault> {
        match self {
            Self::Size => {
                let digits = line.split(|byte| *byte == b';').next().unwrap_or_default();
                let digits = str::from_utf8(digits.trim_ascii()).map_err(|_| BAD_CHUNK)?;
                let size = u64::from_str_radix(digits, 16).map_err(|_| BAD_CHUNK)?;
                Ok(Some(if size == 0 { Self::Trailer } else { Self::Data(size) }))
            }
            Self::DataEnd if line.is_empty() => Ok(Some(Self::Size)),
            Self::Trailer => Ok((!line.is_empty()).then_some(Self::Trailer)),
            Self::Data(_) | Self::DataEnd => Err(BAD_CHUNK),
        }
    }
}

/// Looks for the next request line after a loss. Text inside a JSON body cannot pass for one,
/// because JSON escapes line breaks.
#[derive(Default)]
pub(super) struct Search {
    /// The end of the current line.
    recent: Vec<u8>,
}

impl Search {
    const LONGEST_LINE: usize = 2048;
    const METHODS: [&[u8]; 8] =
        [b"POST", b"GET", b"PUT", b"PATCH", b"DELETE", b"HEAD", b"OPTIONS", b"CONNECT"];

    /// Consumes `input` to the end of a request line, which it returns, or all of it.
    pub(super) fn feed(&mut self, input: &mut &[u8]) -> Option<&[u8]> {
        while !input.is_empty() {
            if self.recent.ends_with(b"\n") {
                self.recent.clear();
            }
            let piece = take_line(input);
            self.recent.extend_from_slice(&piece[piece.len().saturating_sub(Self::LONGEST_LINE)..]);
            self.recent.drain(..self.recent.len().saturating_sub(Self::LONGEST_LINE));
            if let Some(start) = Self::request_start(&self.recent) {
                return Some(&self.recent[start..]);
            }
        }
        None
    }

    fn request_start(line: &[u8]) -> Option<usize> {
        let line = line.strip_suffix(b" HTTP/1.1\r\n")?;
        let before_target = &line[..memmem::rfind(line, b" ")?];
        Self::METHODS.iter().find_map(|method| before_target.strip_suffix(*method)).map(<[u8]>::len)
    }
}
