//! WebSocket frames (RFC 6455) and permessage-deflate (RFC 7692).

use crate::{
    Budget, Direction, Fault, Listener,
    budget::{Buffer, take},
    coding::Decompressor,
    exchange::deliver,
    limit,
};

const MALFORMED: Fault = Fault::Malformed("WebSocket frame");
/// What a sender strips from the end of each compressed message.
const DEFLATE_TAIL: [u8; 4] = [0, 0, 0xff, 0xff];

pub(crate) struct WebSocket<T> {
    pub(crate) state: T,
    /// `None` after a fault: frames have no marker to find again, and each message may refer to
    /// those before it.
    readers: [Option<Reader>; 2],
}

impl<T> WebSocket<T> {
    pub(crate) fn new(state: T, budget: &Budget) -> Self {
        Self { state, readers: [(); 2].map(|()| Some(Reader::new(budget))) }
    }

    pub(crate) fn feed(
        &mut self,
        direction: Direction,
        bytes: &[u8],
        listener: &mut impl Listener<Exchange = T>,
    ) {
        let Some(reader) = &mut self.readers[direction as usize] else { return };
        let sink = |message: &[u8]| deliver(listener, &mut self.state, direction, message);
        if let Err(fault) = reader.feed(bytes, sink) {
            self.abandon(direction);
            listener.fault(fault);
        }
    }

    pub(crate) fn abandon(&mut self, direction: Direction) {
        self.readers[direction as usize] = None;
    }
}

struct Reader {
    header: Vec<u8>,
    frame: Option<Frame>,
    /// Whether the unfinished message is compressed, if there is one.
    compressed: Option<bool>,
    message: Buffer,
    /// Kept between messages. That also reads a sender without context takeover.
    inflater: Option<Decompressor>,
    budget: Budget,
}

impl Reader {
    fn new(budget: &Budget) -> Self {
        Self {
            header: Vec::new(),
            frame: None,
            compressed: None,
            message: budget.buffer(limit::MESSAGE),
            inflater: None,
            budget: budget.clone(),
        }
    }

    fn feed(&mut self, mut input: &[u8], mut sink: impl FnMut(&[u8])) -> Result<(), Fault> {
        loop {
            let Some(mut frame) = self.next_frame(&mut input)? else { return Ok(()) };
            let payload = take(&mut input, frame.left);
            frame.left -= payload.len() as u64;
            if !frame.is_control() {
                self.unmask(payload, &mut frame.mask)?;
            }
            if frame.left > 0 {
                self.frame = Some(frame);
                return Ok(());
            }
            if frame.last && !frame.is_control() {
                self.finish_message(&mut sink)?;
            }
        }
    }

    fn next_frame(&mut self, input: &mut &[u8]) -> Result<Option<Frame>, Fault> {
        if let Some(frame) = self.frame.take() {
            return Ok(Some(frame));
        }
        while let missing @ 1.. = Frame::header_length(&self.header) - self.header.len() {
            if input.is_empty() {
                return Ok(None);
            }
            self.header.extend_from_slice(take(input, missing as u64));
        }
        let frame = Frame::parse(&self.header)?;
        self.header.clear();
        match (frame.opcode, self.compressed) {
            (Frame::TEXT | Frame::BINARY, None) => self.compressed = Some(frame.compressed),
            (Frame::CONTINUATION, Some(_)) => {}
            _ if frame.is_control() && frame.left <= 125 => {}
            _ => return Err(MALFORMED),
        }
        limit::MESSAGE.check(usize::try_from(frame.left).unwrap_or(usize::MAX))?;
        Ok(Some(frame))
    }

    fn unmask(&mut self, payload: &[u8], mask: &mut [u8; 4]) -> Result<(), Fault> {
        let start = self.message.len();
        self.message.push(payload)?;
        if *mask != [0; 4] {
            let (words, rest) = self.message[start..].as_chunks_mut::<4>();
            for word in words {
                *word = (u32::from_ne_bytes(*word) ^ u32::from_ne_bytes(*mask)).to_ne_bytes();
            }
            rest.iter_mut().zip(*mask).for_each(|(byte, key)| *byte ^= key);
            mask.rotate_left(rest.len());
        }
        Ok(())
    }

    fn finish_message(&mut self, sink: &mut impl FnMut(&[u8])) -> Result<(), Fault> {
        if self.compressed.take() == Some(true) {
            let inflater = match &mut self.inflater {
                Some(inflater) => inflater,
                None => self.inflater.insert(Decompressor::raw_deflate(&self.budget)?),
            };
            let mut plain = self.budget.buffer(limit::MESSAGE);
            if !inflater.feed(&self.message, |bytes| plain.push(bytes))? {
                inflater.feed(&DEFLATE_TAIL, |bytes| plain.push(bytes))?;
            }
            self.message = plain;
        }
        sink(&self.message);
        self.message.clear();
        Ok(())
    }
}

struct Frame {
    opcode: u8,
    last: bool,
    compressed: bool,
    /// Turned so that its first byte applies to the next byte of payload.
    mask: [u8; 4],
    left: u64,
}

impl Frame {
    const CONTINUATION: u8 = 0;
    const TEXT: u8 = 1;
    const BINARY: u8 = 2;

    /// As far as the bytes so far tell.
    fn header_length(header: &[u8]) -> usize {
        let Some(second) = header.get(1) else { return 2 };
        2 + Self::extended_length(*second) + if second & 0x80 == 0 { 0 } else { 4 }
    }

    fn extended_length(second: u8) -> usize {
        match second & 0x7f {
            126 => 2,
            127 => 8,
            _ => 0,
        }
    }

    fn parse(header: &[u8]) -> Result<Self, Fault> {
        let [first, second, rest @ ..] = header else { return Err(MALFORMED) };
        if first & 0x30 != 0 {
            return Err(Fault::Unsupported("WebSocket extension"));
        }
        let (length, mask) = rest.split_at(Self::extended_length(*second));
        let left = match length {
            [] => u64::from(second & 0x7f),
            _ => length.iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte)),
        };
        Ok(Self {
            opcode: first & 0x0f,
            last: first & 0x80 != 0,
            compressed: first & 0x40 != 0,
            mask: mask.try_into().unwrap_or_default(),
            left,
        })
    }

    /// Close, ping or pong. These may come between the fragments of a message.
    fn is_control(&self) -> bool {
        (8..=10).contains(&self.opcode)
    }
}
