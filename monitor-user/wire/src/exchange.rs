//! The bodies of one wanted request and its reply, whatever framed them.

use crate::{
    Budget, Direction, Fault, Headers, Listener, aws::Messages, budget::Buffer,
    coding::Decompressor, limit, sse::Events,
};

/// A fault in one body ends that body alone.
pub(crate) struct Exchange<T> {
    pub(crate) state: T,
    bodies: [Option<Body>; 2],
}

impl<T> Exchange<T> {
    pub(crate) fn new(state: T) -> Self {
        Self { state, bodies: [None, None] }
    }

    pub(crate) fn begin(
        &mut self,
        direction: Direction,
        headers: &Headers,
        budget: &Budget,
        listener: &mut impl Listener<Exchange = T>,
    ) {
        let content = match direction {
            Direction::Sent => Content::Whole(budget.buffer(limit::MESSAGE)),
            Direction::Received if listener.wants_reply(&self.state) => {
                Content::Undecided(budget.clone())
            }
            Direction::Received => return,
        };
        match Decompressor::for_body(headers, budget) {
            Ok(coding) => self.bodies[direction as usize] = Some(Body { coding, content }),
            Err(fault) => listener.fault(fault),
        }
    }

    pub(crate) fn feed(
        &mut self,
        direction: Direction,
        bytes: &[u8],
        listener: &mut impl Listener<Exchange = T>,
    ) {
        let Some(Body { coding, content }) = &mut self.bodies[direction as usize] else { return };
        let mut sink = |message: &[u8]| deliver(listener, &mut self.state, direction, message);
        let fed = match coding {
            Some(coding) => coding.feed(bytes, |plain| content.feed(plain, &mut sink)).map(drop),
            None => content.feed(bytes, &mut sink),
        };
        if let Err(fault) = fed {
            self.abandon(direction);
            listener.fault(fault);
        }
    }

    pub(crate) fn finish(
        &mut self,
        direction: Direction,
        listener: &mut impl Listener<Exchange = T>,
    ) {
        let Some(body) = self.bodies[direction as usize].take() else { return };
        let mut sink = |message: &[u8]| deliver(listener, &mut self.state, direction, message);
        if let Err(fault) = body.content.finish(&mut sink) {
            listener.fault(fault);
        }
    }

    pub(crate) fn abandon(&mut self, direction: Direction) {
        self.bodies[direction as usize] = None;
    }
}

pub(crate) fn deliver<L: Listener>(
    listener: &mut L,
    state: &mut L::Exchange,
    direction: Direction,
    message: &[u8],
) {
    match direction {
        Direction::Sent => listener.sent(state, message),
        Direction::Received => listener.received(state, message),
    }
}

struct Body {
    coding: Option<Decompressor>,
    content: Content,
}

enum Content {
    /// Clients ignore a reply's `content-type` and servers omit it, so the first byte decides.
    Undecided(Budget),
    Whole(Buffer),
    Events(Events),
    Messages(Messages),
}

impl Content {
    fn feed(&mut self, bytes: &[u8], sink: &mut impl FnMut(&[u8])) -> Result<(), Fault> {
        match self {
            Self::Whole(buffer) => buffer.push(bytes),
            Self::Events(events) => events.feed(bytes, sink),
            Self::Messages(messages) => messages.feed(bytes, sink),
            Self::Undecided(budget) => {
                let blank_or_mark = b" \t\r\n\xef\xbb\xbf";
                let Some(start) = bytes.iter().position(|byte| !blank_or_mark.contains(byte))
                else {
                    return Ok(());
                };
                *self = match bytes[start] {
                    b'{' | b'[' => Self::Whole(budget.buffer(limit::MESSAGE)),
                    b':' | b'd' | b'e' | b'i' | b'r' => Self::Events(Events::new(budget)),
                    0 => Self::Messages(Messages::new(budget)),
                    _ => return Err(Fault::Unsupported("reply, neither JSON nor an event stream")),
                };
                self.feed(&bytes[start..], sink)
            }
        }
    }

    fn finish(self, sink: &mut impl FnMut(&[u8])) -> Result<(), Fault> {
        match self {
            Self::Whole(buffer) if !buffer.is_empty() => sink(&buffer),
            Self::Events(mut events) => events.finish(sink)?,
            Self::Whole(_) | Self::Messages(_) | Self::Undecided(_) => {}
        }
        Ok(())
    }
}
