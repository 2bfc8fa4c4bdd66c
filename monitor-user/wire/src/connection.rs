//! One connection: works out its protocol, and follows it through tunnels and upgrades.

use std::mem;

use memchr::memmem;

use crate::{
    Budget,
    Direction::{self, Received, Sent},
    Fault, Listener,
    budget::{Buffer, take, take_line},
    http1::{Http1, Switch},
    http2::{self, Http2},
    limit,
    websocket::WebSocket,
};

const TLS_RECORD: usize = 16 << 10;

/// `T` is the listener's [`Listener::Exchange`].
pub struct Connection<T> {
    protocol: Protocol<T>,
    budget: Budget,
}

enum Protocol<T> {
    Opening(Opening),
    Http1(Box<Http1<T>>),
    Http2(Box<Http2<T>>),
    WebSocket(Box<WebSocket<T>>),
    Foreign,
}

impl<T> Connection<T> {
    /// Expects the connection's first bytes. If it is joined later, call [`Self::lost`] first.
    pub fn new(budget: &Budget) -> Self {
        Self { protocol: Protocol::Opening(Opening::new(budget)), budget: budget.clone() }
    }

    pub fn feed(
        &mut self,
        direction: Direction,
        bytes: &[u8],
        listener: &mut impl Listener<Exchange = T>,
    ) {
        for record in bytes.chunks(TLS_RECORD) {
            self.budget.pay(record.len());
            self.read(direction, record, listener);
        }
    }

    /// Bytes are missing here. HTTP/1.1 resumes at the next request; HTTP/2 and WebSocket go on in
    /// the other direction only.
    pub fn lost(&mut self, direction: Direction, listener: &mut impl Listener<Exchange = T>) {
        if !self.is_foreign() {
            listener.fault(Fault::Lost);
        }
        match &mut self.protocol {
            Protocol::Opening(_) => self.join_late(listener),
            Protocol::Http1(http) => http.abandon(direction, listener),
            Protocol::Http2(http) => http.abandon(direction, listener),
            Protocol::WebSocket(socket) => socket.abandon(direction),
            Protocol::Foreign => {}
        }
    }

    /// Ends every exchange. Whatever is fed afterwards is ignored.
    pub fn close(&mut self, listener: &mut impl Listener<Exchange = T>) {
        match mem::replace(&mut self.protocol, Protocol::Foreign) {
            Protocol::Http1(http) => http.close(listener),
            Protocol::Http2(http) => http.close(listener),
            Protocol::WebSocket(socket) => listener.end(socket.state),
            Protocol::Opening(_) | Protocol::Foreign => {}
        }
    }

    /// Whether it is not HTTP, or has become something else that the listener does not want.
    pub fn is_foreign(&self) -> bool {
        matches!(self.protocol, Protocol::Foreign)
    }

    fn read(
        &mut self,
        direction: Direction,
        mut bytes: &[u8],
        listener: &mut impl Listener<Exchange = T>,
    ) {
        while !bytes.is_empty() {
            match &mut self.protocol {
                Protocol::Opening(_) => self.open(direction, &mut bytes, listener),
                Protocol::Http1(http) => {
                    let Some(switch) = http.feed(direction, &mut bytes, listener) else { return };
                    self.protocol = match switch {
                        Switch::Tunnel => Protocol::Opening(Opening::new(&self.budget)),
                        Switch::WebSocket(state) => {
                            Protocol::WebSocket(Box::new(WebSocket::new(state, &self.budget)))
                        }
                        Switch::Unwanted => Protocol::Foreign,
                    };
                }
                Protocol::Http2(http) => return http.feed(direction, bytes, listener),
                Protocol::WebSocket(socket) => return socket.feed(direction, bytes, listener),
                Protocol::Foreign => return,
            }
        }
    }

    fn open(
        &mut self,
        direction: Direction,
        input: &mut &[u8],
        listener: &mut impl Listener<Exchange = T>,
    ) {
        let Protocol::Opening(opening) = &mut self.protocol else { return };
        if let Err(fault) = opening.read(direction, input) {
            listener.fault(fault);
            return self.join_late(listener);
        }
        let Some(protocol) = opening.protocol(&self.budget) else { return };
        let Protocol::Opening(opening) = mem::replace(&mut self.protocol, protocol) else { return };
        match self.protocol {
            Protocol::Http2(_) => self.read(Received, &opening.received, listener),
            _ => self.read(Sent, &opening.sent, listener),
        }
    }

    fn join_late(&mut self, listener: &mut impl Listener<Exchange = T>) {
        let mut http = Box::new(Http1::new(&self.budget));
        http.abandon(Sent, listener);
        http.abandon(Received, listener);
        self.protocol = Protocol::Http1(http);
    }
}

/// The bytes that came before the protocol was clear.
struct Opening {
    sent: Buffer,
    /// An HTTP/2 server may speak first.
    received: Buffer,
}

impl Opening {
    /// More than any method that is registered.
    const LONGEST_METHOD: usize = 20;

    fn new(budget: &Budget) -> Self {
        Self { sent: budget.buffer(limit::HEAD), received: budget.buffer(limit::HEAD) }
    }

    /// Reads no further than the next byte that can settle the protocol.
    fn read(&mut self, direction: Direction, input: &mut &[u8]) -> Result<(), Fault> {
        match direction {
            Received => self.received.push(take(input, u64::MAX)),
            Sent if self.sent.len() < http2::PREFACE.len() => self.sent.push(take(input, 1)),
            Sent => self.sent.push(take_line(input)),
        }
    }

    /// `None` while it is too early to tell.
    fn protocol<T>(&self, budget: &Budget) -> Option<Protocol<T>> {
        if *self.sent == *http2::PREFACE {
            return Some(Protocol::Http2(Box::new(Http2::new(budget))));
        }
        if http2::PREFACE.starts_with(&self.sent) {
            return None;
        }
        let method = self.sent.iter().take_while(|byte| byte.is_ascii_uppercase()).count();
        match self.sent.get(method) {
            None if method <= Self::LONGEST_METHOD => None,
            Some(b' ') if !self.sent.ends_with(b"\n") => None,
            Some(b' ') if memmem::find(&self.sent, b" HTTP/1.").is_some() => {
                Some(Protocol::Http1(Box::new(Http1::new(budget))))
            }
            _ => Some(Protocol::Foreign),
        }
    }
}
