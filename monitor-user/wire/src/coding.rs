//! Content codings, undone as the bytes arrive so that a compressed event is seen at once.

use brotli_decompressor::{BrotliDecompressStream, BrotliResult, BrotliState, StandardAlloc};
use flate2::{Decompress, FlushDecompress, Status};
use zstd::stream::raw::{self, DParameter, Operation};

use crate::{Budget, Fault, Headers, Lease};

/// 16 MiB: the largest window of standard brotli, and twice what RFC 9659 allows zstd in HTTP.
const WINDOW_LOG: u32 = 24;
const DEFLATE_WINDOW_LOG: u32 = 15;
/// Roughly the tables of a decompressor, besides its window.
const STATE_BYTES: usize = 64 << 10;
const CORRUPT: Fault = Fault::Malformed("compressed data");

pub(crate) struct Decompressor {
    codec: Codec,
    budget: Budget,
    lease: Lease,
}

impl Decompressor {
    /// `None` when the body is not compressed.
    pub(crate) fn for_body(headers: &Headers, budget: &Budget) -> Result<Option<Self>, Fault> {
        let mut codings = headers.list("content-encoding").map(str::to_ascii_lowercase);
        let codec = match (codings.next().as_deref(), codings.next()) {
            (None | Some("identity"), None) => return Ok(None),
            (Some("gzip" | "x-gzip"), None) => Codec::Gzip(Decompress::new_gzip(15)),
            (Some("deflate"), None) => Codec::ZlibOrRaw,
            (Some("br"), None) => {
                let heap = StandardAlloc::default();
                Codec::Brotli(Box::new(BrotliState::new_strict(heap, heap, heap)))
            }
            (Some("zstd"), None) => {
                let mut decoder = raw::Decoder::new().map_err(|_| CORRUPT)?;
                decoder.set_parameter(DParameter::WindowLogMax(WINDOW_LOG)).map_err(|_| CORRUPT)?;
                Codec::Zstd(decoder)
            }
            _ => return Err(Fault::Unsupported("content coding")),
        };
        Self::new(codec, budget).map(Some)
    }

    pub(crate) fn raw_deflate(budget: &Budget) -> Result<Self, Fault> {
        Self::new(Codec::Deflate(Decompress::new(false)), budget)
    }

    fn new(codec: Codec, budget: &Budget) -> Result<Self, Fault> {
        let mut lease = budget.lease();
        lease.grow(STATE_BYTES)?;
        Ok(Self { codec, budget: budget.clone(), lease })
    }

    /// Returns whether the compressed stream ended with `input`.
    pub(crate) fn feed(
        &mut self,
        mut input: &[u8],
        mut sink: impl FnMut(&[u8]) -> Result<(), Fault>,
    ) -> Result<bool, Fault> {
        let mut output = [0; 8 << 10];
        loop {
            let step = self.codec.step(input, &mut output);
            self.budget.expand(step.written)?;
            let unused_window = STATE_BYTES + self.codec.window() - self.lease.bytes();
            self.lease.grow(step.written.min(unused_window))?;
            sink(&output[..step.written])?;
            input = &input[step.read..];
            let stuck = step.read == 0 && step.written == 0 && !input.is_empty();
            match step.state {
                State::Corrupt => return Err(CORRUPT),
                _ if stuck => return Err(CORRUPT),
                State::Ended if input.is_empty() => return Ok(true),
                State::Going if input.is_empty() && step.written < output.len() => {
                    return Ok(false);
                }
                State::Ended | State::Going => {}
            }
        }
    }
}

enum Codec {
    Gzip(Decompress),
    Deflate(Decompress),
    /// HTTP's `deflate` means zlib, yet some servers send it bare and clients accept both.
    ZlibOrRaw,
    Brotli(Box<BrotliState<StandardAlloc, StandardAlloc, StandardAlloc>>),
    Zstd(raw::Decoder<'static>),
}

struct Step {
    read: usize,
    written: usize,
    state: State,
}

enum State {
    Going,
    Ended,
    Corrupt,
}

impl Codec {
    fn window(&self) -> usize {
        match self {
            Self::Brotli(_) | Self::Zstd(_) => 1 << WINDOW_LOG,
            Self::Gzip(_) | Self::Deflate(_) | Self::ZlibOrRaw => 1 << DEFLATE_WINDOW_LOG,
        }
    }

    fn step(&mut self, input: &[u8], output: &mut [u8]) -> Step {
        match self {
            Self::ZlibOrRaw => {
                let Some(first) = input.first() else {
                    return Step { read: 0, written: 0, state: State::Going };
                };
                *self = Self::Deflate(Decompress::new(first & 0x0f == 8));
                self.step(input, output)
            }
            Self::Gzip(inflater) => inflate(inflater, input, output, || Decompress::new_gzip(15)),
            Self::Deflate(inflater) => inflate(inflater, input, output, || Decompress::new(false)),
            Self::Brotli(state) => {
                let (mut read, mut written) = (0, 0);
                let state = match BrotliDecompressStream(
                    &mut input.len(),
                    &mut read,
                    input,
                    &mut output.len(),
                    &mut written,
                    output,
                    &mut 0,
                    state,
                ) {
                    BrotliResult::ResultSuccess => State::Ended,
                    BrotliResult::NeedsMoreInput | BrotliResult::NeedsMoreOutput => State::Going,
                    BrotliResult::ResultFailure => State::Corrupt,
                };
                Step { read, written, state }
            }
            Self::Zstd(decoder) => match decoder.run_on_buffers(input, output) {
                Ok(raw::Status { bytes_read: read, bytes_written: written, remaining }) => {
                    let state = if remaining == 0 { State::Ended } else { State::Going };
                    Step { read, written, state }
                }
                Err(_) => Step { read: 0, written: 0, state: State::Corrupt },
            },
        }
    }
}

/// `next` starts the stream that may follow this one, such as another gzip member.
fn inflate(
    inflater: &mut Decompress,
    input: &[u8],
    output: &mut [u8],
    next: fn() -> Decompress,
) -> Step {
    let before = (inflater.total_in(), inflater.total_out());
    let status = inflater.decompress(input, output, FlushDecompress::None);
    let read = (inflater.total_in() - before.0) as usize;
    let written = (inflater.total_out() - before.1) as usize;
    let state = match status {
        Ok(Status::Ok | Status::BufError) => State::Going,
        Ok(Status::StreamEnd) => {
            *inflater = next();
            State::Ended
        }
        Err(_) => State::Corrupt,
    };
    Step { read, written, state }
}
