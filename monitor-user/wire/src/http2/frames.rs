//! The frames of one direction of HTTP/2 (RFC 9113), with header blocks decoded (RFC 7541).

use crate::{
    Budget, Fault, Headers, Lease,
    budget::{Buffer, take},
    limit,
};

const MALFORMED: Fault = Fault::Malformed("HTTP/2 frame");
const HEADER_LENGTH: usize = 9;
/// Clients and servers offer 64 KiB at most.
const LARGEST_TABLE: usize = 256 << 10;
const DEFAULT_TABLE: usize = 4096;
/// The HPACK decoder builds a table for every string, in the time that it takes to inflate this much.
const STRING_COST: usize = 8 << 10;

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const PUSH_PROMISE: u8 = 5;
const CONTINUATION: u8 = 9;

const END_STREAM: u8 = 0x1;
const END_HEADERS: u8 = 0x4;
const PADDED: u8 = 0x8;
const PRIORITY: u8 = 0x20;

/// What happened on a stream.
pub(super) enum Piece<'a> {
    Headers(Result<Headers, Fault>),
    Data(&'a [u8]),
    End,
    Reset,
}

pub(super) struct Frames {
    header: Vec<u8>,
    frame: Option<Frame>,
    /// The frame that opened the header block in `block`.
    opener: Option<Frame>,
    block: Buffer,
    hpack: loona_hpack::Decoder<'static>,
    table: Lease,
    budget: Budget,
}

#[derive(Clone, Copy)]
struct Frame {
    kind: u8,
    flags: u8,
    stream: u32,
    /// Whether the byte that gives the length of the padding is still to come.
    padded: bool,
    /// The bytes left of the fields before the content, of the content and of the padding.
    left: [u64; 3],
}

impl Frames {
    pub(super) fn new(budget: &Budget) -> Self {
        let mut hpack = loona_hpack::Decoder::new();
        hpack.set_max_allowed_table_size(LARGEST_TABLE);
        let (block, table) = (budget.buffer(limit::HEAD), budget.lease());
        Self {
            header: Vec::new(),
            frame: None,
            opener: None,
            block,
            hpack,
            table,
            budget: budget.clone(),
        }
    }

    pub(super) fn feed(
        &mut self,
        mut input: &[u8],
        mut sink: impl FnMut(u32, Piece<'_>),
    ) -> Result<(), Fault> {
        loop {
            let Some(mut frame) = self.next_frame(&mut input)? else { return Ok(()) };
            let content = frame.read(&mut input)?;
            match frame.kind {
                DATA if !content.is_empty() => sink(frame.stream, Piece::Data(content)),
                HEADERS | PUSH_PROMISE | CONTINUATION => self.block.push(content)?,
                _ => {}
            }
            if frame.left != [0; 3] {
                self.frame = Some(frame);
                return Ok(());
            }
            match frame.kind {
                DATA if frame.flags & END_STREAM != 0 => sink(frame.stream, Piece::End),
                RST_STREAM => sink(frame.stream, Piece::Reset),
                HEADERS | PUSH_PROMISE | CONTINUATION if frame.flags & END_HEADERS != 0 => {
                    self.finish_block(&mut sink)?;
                }
                _ => {}
            }
        }
    }

    fn next_frame(&mut self, input: &mut &[u8]) -> Result<Option<Frame>, Fault> {
        if let Some(frame) = self.frame.take() {
            return Ok(Some(frame));
        }
        self.header.extend_from_slice(take(input, (HEADER_LENGTH - self.header.len()) as u64));
        let Ok(header) = self.header[..].try_into() else { return Ok(None) };
        self.header.clear();
        let frame = Frame::parse(header)?;
        match (frame.kind, self.opener) {
            (CONTINUATION, Some(opener)) if opener.stream == frame.stream => {}
            (CONTINUATION, _) | (_, Some(_)) => return Err(MALFORMED),
            (HEADERS | PUSH_PROMISE, None) => self.opener = Some(frame),
            (_, None) => {}
        }
        Ok(Some(frame))
    }

    /// Every block is decoded, wanted or not, because each changes the table that the next uses.
    fn finish_block(&mut self, sink: &mut impl FnMut(u32, Piece<'_>)) -> Result<(), Fault> {
        let opener = self.opener.take().ok_or(MALFORMED)?;
        // The table cannot hold much more than the blocks that filled it.
        let growth = (2 * self.block.len()).max(DEFAULT_TABLE.saturating_sub(self.table.bytes()));
        self.table.grow(growth.min(LARGEST_TABLE - self.table.bytes()))?;
        let (fields, strings) = count_fields(&self.block);
        limit::HEADERS.check(fields)?;
        self.budget.expand(strings * STRING_COST)?;
        let mut headers = Ok(Headers::default());
        self.hpack
            .decode_with_cb(&self.block, |name, value| {
                if let Ok(Err(fault)) = headers.as_mut().map(|all| all.push(&name, &value)) {
                    headers = Err(fault);
                }
            })
            .map_err(|_| Fault::Malformed("HPACK block"))?;
        self.block.clear();
        if opener.kind == HEADERS {
            sink(opener.stream, Piece::Headers(headers));
            if opener.flags & END_STREAM != 0 {
                sink(opener.stream, Piece::End);
            }
        }
        Ok(())
    }
}

impl Frame {
    fn parse(header: [u8; HEADER_LENGTH]) -> Result<Self, Fault> {
        let [high, middle, low, kind, flags, stream @ ..] = header;
        let length = u64::from(u32::from_be_bytes([0, high, middle, low]));
        let padded = matches!(kind, DATA | HEADERS | PUSH_PROMISE) && flags & PADDED != 0;
        let fields = u64::from(padded)
            + match kind {
                HEADERS if flags & PRIORITY != 0 => 5,
                PUSH_PROMISE => 4,
                _ => 0,
            };
        let content = length.checked_sub(fields).ok_or(MALFORMED)?;
        let stream = u32::from_be_bytes(stream) & 0x7fff_ffff;
        Ok(Self { kind, flags, stream, padded, left: [fields, content, 0] })
    }

    /// Consumes what `input` has of this frame, and returns the content in it.
    fn read<'a>(&mut self, input: &mut &'a [u8]) -> Result<&'a [u8], Fault> {
        if let (true, Some(padding)) = (self.padded, input.first()) {
            self.padded = false;
            self.left[2] = u64::from(*padding);
            self.left[1] = self.left[1].checked_sub(self.left[2]).ok_or(MALFORMED)?;
        }
        let [_fields, content, _padding] = self.left.each_mut().map(|left| {
            let taken = take(input, *left);
            *left -= taken.len() as u64;
            taken
        });
        Ok(content)
    }
}

/// The fields in a header block and the strings in those. The decoder cannot be stopped midway, so
/// the size of its job is measured first.
fn count_fields(mut block: &[u8]) -> (usize, usize) {
    let (mut fields, mut strings) = (0, 0);
    while let Some(first) = block.first() {
        let (prefix, is_literal) = match first.leading_zeros() {
            0 => (0x7f, false),
            1 => (0x3f, true),
            2 => (0x1f, false),
            _ => (0x0f, true),
        };
        let has_name = integer(&mut block, prefix) == 0;
        for _ in 0..usize::from(is_literal) * (1 + usize::from(has_name)) {
            let length = integer(&mut block, 0x7f);
            take(&mut block, length);
            strings += 1;
        }
        fields += 1;
    }
    (fields, strings)
}

fn integer(block: &mut &[u8], prefix: u8) -> u64 {
    let mut value = u64::from(block.split_off_first().map_or(0, |first| first & prefix));
    if value == u64::from(prefix) {
        for shift in [0, 7, 14, 21] {
            let byte = block.split_off_first().copied().unwrap_or(0);
            value += u64::from(byte & 0x7f) << shift;
            if byte & 0x80 == 0 {
                break;
            }
        }
    }
    value
}
