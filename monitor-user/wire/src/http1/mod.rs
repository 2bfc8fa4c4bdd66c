//! HTTP/1.1: pairs each reply with its request, and finds its place again after a loss.

mod framing;

use std::{collections::VecDeque, mem};

use self::framing::{Body, Head, Search};
use crate::{
    Budget,
    Direction::{self, Received, Sent},
    Fault, Headers, Listener, Request,
    exchange::Exchange,
    limit,
};

pub(crate) struct Http1<T> {
    sent: Sending,
    received: Receiving,
    /// Oldest first. The request being sent is the last, and the reply being read is to the first.
    waiting: VecDeque<Waiting<T>>,
    budget: Budget,
}

/// What the connection carries from here on.
pub(crate) enum Switch<T> {
    /// CONNECT succeeded: a new connection starts inside this one.
    Tunnel,
    WebSocket(T),
    Unwanted,
}

enum Sending {
    Head(Head),
    Body(Body),
    Lost(Search),
}

enum Receiving {
    Head(Head),
    Body(Body),
    /// Until the next request, which a client sends only when it has the whole reply.
    Lost,
}

struct Waiting<T> {
    kind: Kind,
    exchange: Option<Box<Exchange<T>>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Head,
    Connect,
    WebSocket,
    Other,
}

impl<T> Http1<T> {
    pub(crate) fn new(budget: &Budget) -> Self {
        Self {
            sent: Sending::Head(Head::new(budget)),
            received: Receiving::Head(Head::new(budget)),
            waiting: VecDeque::new(),
            budget: budget.clone(),
        }
    }

    /// Consumes all of `input`, unless the protocol switches before its end.
    pub(crate) fn feed(
        &mut self,
        direction: Direction,
        input: &mut &[u8],
        listener: &mut impl Listener<Exchange = T>,
    ) -> Option<Switch<T>> {
        while !input.is_empty() {
            let step = match direction {
                Sent => self.send(input, listener).map(|()| None),
                Received => self.receive(input, listener),
            };
            match step {
                Ok(None) => {}
                Ok(switch) => return switch,
                Err(fault) => {
                    listener.fault(fault);
                    self.abandon(direction, listener);
                }
            }
        }
        None
    }

    pub(crate) fn abandon(
        &mut self,
        direction: Direction,
        listener: &mut impl Listener<Exchange = T>,
    ) {
        match direction {
            Sent => {
                self.sent = Sending::Lost(Search::default());
                if let Some(exchange) = exchange(self.waiting.back_mut()) {
                    exchange.abandon(Sent);
                }
            }
            Received => {
                self.received = Receiving::Lost;
                // A request that is still being sent stays, so that its body is read.
                let sending = usize::from(matches!(self.sent, Sending::Body(_)));
                while self.waiting.len() > sending {
                    self.end_oldest(listener);
                }
            }
        }
    }

    pub(crate) fn close(mut self, listener: &mut impl Listener<Exchange = T>) {
        if let Receiving::Body(Body::UntilClose) = self.received {
            self.finish_reply(listener);
        }
        self.end_all(listener);
    }

    fn send(
        &mut self,
        input: &mut &[u8],
        listener: &mut impl Listener<Exchange = T>,
    ) -> Result<(), Fault> {
        if let Sending::Lost(search) = &mut self.sent {
            let Some(mut line) = search.feed(input) else { return Ok(()) };
            let mut head = Head::new(&self.budget);
            head.feed(&mut line)?;
            self.sent = Sending::Head(head);
        }
        if let Sending::Head(head) = &mut self.sent
            && head.feed(input)?
        {
            let request = head.request()?;
            self.begin_request(&request, listener)?;
        }
        let Sending::Body(body) = &mut self.sent else { return Ok(()) };
        let mut exchange = exchange(self.waiting.back_mut());
        let ended = body.feed(input, |bytes| {
            exchange.iter_mut().for_each(|exchange| exchange.feed(Sent, bytes, listener));
        })?;
        if ended {
            exchange.iter_mut().for_each(|exchange| exchange.finish(Sent, listener));
            self.sent = Sending::Head(Head::new(&self.budget));
        }
        Ok(())
    }

    fn begin_request(
        &mut self,
        request: &Request,
        listener: &mut impl Listener<Exchange = T>,
    ) -> Result<(), Fault> {
        let body = Body::declared(&request.headers, &self.budget)?;
        if let Err(fault) = limit::EXCHANGES.check(self.waiting.len() + 1) {
            listener.fault(fault);
            self.received = Receiving::Lost;
        }
        if let Receiving::Lost = self.received {
            self.end_all(listener);
            self.received = Receiving::Head(Head::new(&self.budget));
        }
        let kind = match request.method.as_str() {
            "HEAD" => Kind::Head,
            "CONNECT" => Kind::Connect,
            _ if request.is_websocket() => Kind::WebSocket,
            _ => Kind::Other,
        };
        let mut exchange = listener.open(request).map(|state| Box::new(Exchange::new(state)));
        if let Some(exchange) = &mut exchange {
            exchange.begin(Sent, &request.headers, &self.budget, listener);
        }
        self.waiting.push_back(Waiting { kind, exchange });
        self.sent = Sending::Body(body.unwrap_or(Body::Length(0)));
        Ok(())
    }

    fn receive(
        &mut self,
        input: &mut &[u8],
        listener: &mut impl Listener<Exchange = T>,
    ) -> Result<Option<Switch<T>>, Fault> {
        if let Receiving::Lost = self.received {
            *input = &[];
        }
        if let Receiving::Head(head) = &mut self.received
            && head.feed(input)?
        {
            let (status, headers) = mem::replace(head, Head::new(&self.budget)).reply()?;
            if let Some(switch) = self.begin_reply(status, &headers, listener)? {
                self.end_all(listener);
                return Ok(Some(switch));
            }
        }
        let Receiving::Body(body) = &mut self.received else { return Ok(None) };
        let mut exchange = exchange(self.waiting.front_mut());
        let ended = body.feed(input, |bytes| {
            exchange.iter_mut().for_each(|exchange| exchange.feed(Received, bytes, listener));
        })?;
        if ended {
            self.finish_reply(listener);
        }
        Ok(None)
    }

    fn begin_reply(
        &mut self,
        status: u16,
        headers: &Headers,
        listener: &mut impl Listener<Exchange = T>,
    ) -> Result<Option<Switch<T>>, Fault> {
        if self.waiting.is_empty() {
            if headers.lists("content-type", "text/event-stream") {
                listener.fault(Fault::UnseenRequest);
            }
            self.waiting.push_back(Waiting { kind: Kind::Other, exchange: None });
        }
        let Waiting { kind, exchange } = &mut self.waiting[0];
        let body = match (status, *kind) {
            (101, kind) => {
                return Ok(Some(match exchange.take() {
                    Some(exchange) if kind == Kind::WebSocket => Switch::WebSocket(exchange.state),
                    Some(exchange) => {
                        listener.fault(Fault::Unsupported("protocol upgrade"));
                        listener.end(exchange.state);
                        Switch::Unwanted
                    }
                    None => Switch::Unwanted,
                }));
            }
            (100..200, _) => return Ok(None),
            (200..300, Kind::Connect) => return Ok(Some(Switch::Tunnel)),
            (204 | 304, _) | (_, Kind::Head) => Body::Length(0),
            _ => Body::declared(headers, &self.budget)?.unwrap_or(Body::UntilClose),
        };
        if let (200..300, Some(exchange)) = (status, exchange) {
            exchange.begin(Received, headers, &self.budget, listener);
        }
        self.received = Receiving::Body(body);
        Ok(None)
    }

    fn finish_reply(&mut self, listener: &mut impl Listener<Exchange = T>) {
        if let Some(exchange) = exchange(self.waiting.front_mut()) {
            exchange.finish(Received, listener);
        }
        self.end_oldest(listener);
        self.received = Receiving::Head(Head::new(&self.budget));
    }

    fn end_oldest(&mut self, listener: &mut impl Listener<Exchange = T>) {
        if let Some(exchange) = self.waiting.pop_front().and_then(|waiting| waiting.exchange) {
            listener.end(exchange.state);
        }
    }

    fn end_all(&mut self, listener: &mut impl Listener<Exchange = T>) {
        while !self.waiting.is_empty() {
            self.end_oldest(listener);
        }
    }
}

fn exchange<T>(waiting: Option<&mut Waiting<T>>) -> Option<&mut Exchange<T>> {
    waiting?.exchange.as_deref_mut()
}
