//! Turns the plaintext of a client's connection into requests, replies and messages.
//!
//! Nothing here does I/O or knows any model API. A [`Listener`] chooses the requests that it wants
//! by their heads. All other bodies are skipped as they pass, with no copy.

mod aws;
mod budget;
mod coding;
mod connection;
mod exchange;
mod head;
mod http1;
mod http2;
pub mod limit;
mod sse;
mod websocket;

pub use budget::{Budget, Lease};
pub use connection::Connection;
pub use head::{Headers, Request};

/// As the client sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Sent,
    Received,
}

/// Is told what a [`Connection`] carries. What it is told does not depend on how the bytes are split.
pub trait Listener {
    /// The listener's own state for one request and its reply, or for one WebSocket.
    type Exchange;

    /// A request begins. `None` skips it and its reply.
    fn open(&mut self, request: &Request) -> Option<Self::Exchange>;

    /// The whole request body, or one WebSocket message from the client, decompressed.
    fn sent(&mut self, exchange: &mut Self::Exchange, message: &[u8]);

    /// Asked when a reply begins, since the request's body may have shown that it is of no interest.
    fn wants_reply(&self, _exchange: &Self::Exchange) -> bool {
        true
    }

    /// One server-sent event's data, a whole unstreamed body, or one WebSocket message from the
    /// server, decompressed. The bodies of replies other than 2xx are skipped.
    fn received(&mut self, exchange: &mut Self::Exchange, message: &[u8]);

    /// The exchange is over: finished, failed or cancelled.
    fn end(&mut self, exchange: Self::Exchange);

    /// Some of the connection could not be read.
    fn fault(&mut self, fault: Fault);
}

/// Why bytes went unread. It never quotes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("bytes were lost")]
    Lost,
    #[error("an event stream came in reply to a request that was not seen")]
    UnseenRequest,
    #[error("malformed {0}")]
    Malformed(&'static str),
    #[error("unsupported {0}")]
    Unsupported(&'static str),
    #[error("over the limit of {} {}", .0.most, .0.of)]
    Over(limit::Limit),
}
