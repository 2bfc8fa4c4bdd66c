//! Tells from the first bytes of a connection whether its probes can be believed.

use whoasked_record::Peer;

use crate::Direction::{self, Received, Sent};

const HTTPS: u16 = 443;
const HTTP_REPLY: &[u8] = b"HTTP/1.";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Opening {
    /// It may carry any protocol.
    #[default]
    Any,
    /// It goes to the port of HTTPS, so it should carry HTTP.
    Web,
    /// What it sent first was not HTTP.
    Doubtful,
    Settled,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Finding {
    /// It starts with a request, so the probes are in the right place.
    Http,
    /// The request's start was not seen. A write that itself does the handshake has begun before
    /// its process has any probes.
    MissedWrite,
    /// Neither direction is what it has to be.
    Nonsense,
}

impl Opening {
    pub fn to(peer: Option<&Peer>) -> Self {
        match peer {
            Some(Peer::Ip(address)) if address.port() == HTTPS => Self::Web,
            _ => Self::Any,
        }
    }

    /// After a loss, what comes next need not be the start of anything.
    pub fn lose(&mut self) {
        if *self != Self::Doubtful {
            *self = Self::Settled;
        }
    }

    /// Takes each chunk of plaintext from inside TLS.
    pub fn see(&mut self, direction: Direction, bytes: &[u8]) -> Option<Finding> {
        let (next, finding) = match (*self, direction) {
            (Self::Any | Self::Web, Received) if bytes.starts_with(HTTP_REPLY) => {
                (Self::Settled, Some(Finding::MissedWrite))
            }
            (Self::Web, Sent) if !is_request(bytes) => (Self::Doubtful, Some(Finding::MissedWrite)),
            (Self::Doubtful, Received) if !is_reply(bytes) => {
                (Self::Settled, Some(Finding::Nonsense))
            }
            (Self::Web, Sent) => (Self::Settled, Some(Finding::Http)),
            (Self::Any, Sent) | (Self::Doubtful, Received) => (Self::Settled, None),
            _ => return None,
        };
        *self = next;
        finding
    }
}

/// A method, or as much of one as there is. HTTP/2 starts with one too.
fn is_request(bytes: &[u8]) -> bool {
    let letters = bytes.iter().take_while(|byte| byte.is_ascii_uppercase()).count();
    bytes.get(letters).is_none_or(|byte| *byte == b' ' && letters >= 3)
}

fn is_reply(bytes: &[u8]) -> bool {
    let is_http2_settings = matches!(bytes, [0] | [0, _] | [0, _, _] | [0, _, _, 4, ..]);
    is_http2_settings || bytes.iter().zip(HTTP_REPLY).all(|(byte, expected)| byte == expected)
}

#[cfg(test)]
mod tests {
    use super::{Finding::*, *};

    fn findings(mut opening: Opening, chunks: &[(Direction, &str)]) -> Vec<Finding> {
        chunks.iter().filter_map(|(way, text)| opening.see(*way, text.as_bytes())).collect()
    }

    #[test]
    fn only_garbage_both_ways_on_the_web_is_nonsense() {
        let garbage = [(Sent, "\x17\x03\x03"), (Sent, "more"), (Received, "\x17\x03\x03")];
        assert_eq!(findings(Opening::Web, &garbage), [MissedWrite, Nonsense]);
        assert_eq!(findings(Opening::Any, &garbage), []);
        // A server cannot have its client's probes taken away.
        assert_eq!(findings(Opening::Web, &[(Sent, "P"), (Received, "garbage")]), [Http]);
        assert_eq!(
            findings(Opening::Web, &[(Received, "\0\0\0\x04"), (Sent, "PRI * HTTP/2")]),
            [Http]
        );
    }

    #[test]
    fn a_request_without_its_start_is_a_missed_write() {
        for reply in ["HTTP/1.1 200", "H", "\0\0\x06\x04"] {
            assert_eq!(findings(Opening::Web, &[(Sent, "{}"), (Received, reply)]), [MissedWrite]);
        }
        let answered = [(Received, "HTTP/1.1 200"), (Sent, "GET /")];
        assert_eq!(findings(Opening::Any, &answered), [MissedWrite]);
    }
}
