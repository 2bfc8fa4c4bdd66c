//! HTTP/2: follows the wanted streams among those that are interleaved.

mod frames;

use std::collections::BTreeMap;

use self::frames::{Frames, Piece};
use crate::{
    Budget,
    Direction::{self, Received, Sent},
    Fault, Headers, Listener, Request,
    exchange::Exchange,
    limit,
};

pub(crate) const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

pub(crate) struct Http2<T> {
    /// `None` after a fault: headers refer to a table that all earlier headers built.
    frames: [Option<Frames>; 2],
    streams: Streams<T>,
}

impl<T> Http2<T> {
    /// Starts after the preface.
    pub(crate) fn new(budget: &Budget) -> Self {
        Self {
            frames: [(); 2].map(|()| Some(Frames::new(budget))),
            streams: Streams { wanted: BTreeMap::new(), newest: 0, budget: budget.clone() },
        }
    }

    pub(crate) fn feed(
        &mut self,
        direction: Direction,
        bytes: &[u8],
        listener: &mut impl Listener<Exchange = T>,
    ) {
        let replies_unread = self.frames[Received as usize].is_none();
        let Some(frames) = &mut self.frames[direction as usize] else { return };
        let fed = frames.feed(bytes, |id, piece| {
            let whole = matches!(piece, Piece::End);
            self.streams.read(direction, id, piece, listener);
            if whole && replies_unread && self.streams.wanted.contains_key(&id) {
                listener.fault(Fault::Lost);
                self.streams.end(id, listener);
            }
        });
        if let Err(fault) = fed {
            listener.fault(fault);
            self.abandon(direction, listener);
        }
    }

    pub(crate) fn abandon(
        &mut self,
        direction: Direction,
        listener: &mut impl Listener<Exchange = T>,
    ) {
        self.frames[direction as usize] = None;
        match direction {
            Sent => self.streams.wanted.values_mut().for_each(|exchange| exchange.abandon(Sent)),
            Received => self.streams.end_all(listener),
        }
    }

    pub(crate) fn close(mut self, listener: &mut impl Listener<Exchange = T>) {
        self.streams.end_all(listener);
    }
}

struct Streams<T> {
    wanted: BTreeMap<u32, Box<Exchange<T>>>,
    /// The highest id that the client has used.
    newest: u32,
    budget: Budget,
}

impl<T> Streams<T> {
    fn read(
        &mut self,
        direction: Direction,
        id: u32,
        piece: Piece<'_>,
        listener: &mut impl Listener<Exchange = T>,
    ) {
        match (piece, direction, self.wanted.get_mut(&id)) {
            (Piece::Headers(Err(fault)), ..) => listener.fault(fault),
            (Piece::Headers(Ok(headers)), Sent, _) if id > self.newest => {
                self.newest = id;
                self.open(id, headers, listener);
            }
            (Piece::Headers(Ok(headers)), Received, Some(exchange)) => {
                if headers.get(":status").is_some_and(|status| status.starts_with('2')) {
                    exchange.begin(Received, &headers, &self.budget, listener);
                }
            }
            (Piece::Headers(Ok(headers)), Received, None) => {
                if id > self.newest && headers.lists("content-type", "text/event-stream") {
                    listener.fault(Fault::UnseenRequest);
                }
            }
            (Piece::Data(bytes), _, Some(exchange)) => exchange.feed(direction, bytes, listener),
            (Piece::End, _, Some(exchange)) => {
                exchange.finish(direction, listener);
                if direction == Received {
                    self.end(id, listener);
                }
            }
            (Piece::Reset, ..) => self.end(id, listener),
            (Piece::Headers(_) | Piece::Data(_) | Piece::End, ..) => {}
        }
    }

    fn open(&mut self, id: u32, headers: Headers, listener: &mut impl Listener<Exchange = T>) {
        let [method, target] =
            [":method", ":path"].map(|name| headers.get(name).unwrap_or_default().to_owned());
        let request = Request { method, target, headers };
        let Some(state) = listener.open(&request) else { return };
        let readable = match request.is_websocket() {
            true => Err(Fault::Unsupported("WebSocket over HTTP/2")),
            false => limit::EXCHANGES.check(self.wanted.len() + 1),
        };
        if let Err(fault) = readable {
            listener.fault(fault);
            return listener.end(state);
        }
        let mut exchange = Box::new(Exchange::new(state));
        exchange.begin(Sent, &request.headers, &self.budget, listener);
        self.wanted.insert(id, exchange);
    }

    fn end(&mut self, id: u32, listener: &mut impl Listener<Exchange = T>) {
        if let Some(exchange) = self.wanted.remove(&id) {
            listener.end(exchange.state);
        }
    }

    fn end_all(&mut self, listener: &mut impl Listener<Exchange = T>) {
        while let Some((_, exchange)) = self.wanted.pop_first() {
            listener.end(exchange.state);
        }
    }
}
