//! Puts a sandbox's plaintext in order by connection, and notices what is missing from it.

use foldhash::HashMap;
use whoasked_events::{Bytes, UNTRACKED};
use whoasked_record::{Coverage, Event, Gap, GapKind, Peer, ProcessId, Traffic};

use crate::{
    Direction, Observation,
    event::direction,
    opening::{Finding, Opening},
};

/// What a stream may write before it has written its socket once.
const MAX_UNBOUND_BYTES: usize = 16 << 20;
/// More than a client's side of a handshake, so it held data.
const HANDSHAKE_BYTES: u64 = 8 << 10;
/// Sockets' ids are even, and what TLS carries on a socket is the next number.
const INSIDE_TLS: u64 = 1;

type Emit<'a> = &'a mut dyn FnMut(Observation<'_>);

#[derive(Default)]
pub struct Connections {
    sockets: HashMap<u64, Socket>,
    /// By stream, the chunks that wait to learn their socket.
    unbound: HashMap<u64, Vec<(Bytes, Vec<u8>)>>,
    unbound_bytes: usize,
    clients: HashMap<ProcessId, Client>,
    /// The processes whose probes yield nonsense, and are still to be removed.
    pub misread: Vec<ProcessId>,
}

struct Socket {
    process: ProcessId,
    peer: Option<Peer>,
    /// The connection that its bytes now belong to, once there are any.
    connection: Option<u64>,
    is_tls: bool,
    opening: Opening,
    /// In each direction: the stream, and the offset that must come next.
    next: [(u64, u64); 2],
}

/// A process that has connected.
#[derive(Default)]
struct Client {
    sockets: Vec<u64>,
    coverage: Option<Coverage>,
    speaks_tls: bool,
    /// Its probes have yielded HTTP, so anything else that they yield is another protocol.
    is_proven: bool,
    is_probed_late: bool,
    is_reported_unread: bool,
}

impl Connections {
    pub fn socket_of(connection: u64) -> u64 {
        connection & !INSIDE_TLS
    }

    pub fn is_client(&self, process: ProcessId) -> bool {
        self.clients.contains_key(&process)
    }

    pub fn clients(&self) -> Vec<ProcessId> {
        self.clients.keys().copied().collect()
    }

    pub fn connected(&mut self, id: u64, process: ProcessId, peer: Option<Peer>) {
        let next = [(0, 0); 2];
        let opening = Opening::to(peer.as_ref());
        let socket = Socket { process, peer, connection: None, is_tls: false, opening, next };
        self.sockets.insert(id, socket);
        self.clients.entry(process).or_default().sockets.push(id);
    }

    /// The process had sockets before it was watched.
    pub fn adopted(&mut self, process: ProcessId) {
        self.clients.entry(process).or_default();
    }

    pub fn handshake(&mut self, id: u64, process: ProcessId, emit: Emit) {
        if let Some(socket) = self.sockets.get_mut(&id) {
            socket.is_tls = true;
            // What came before was an exchange with a proxy.
            if let Some(connection) = socket.connection.take_if(|connection| *connection == id) {
                emit(Observation::Closed { connection, traffic: None });
            }
        }
        let client = self.clients.entry(process).or_default();
        if !std::mem::replace(&mut client.speaks_tls, true) {
            client.report(emit);
        }
    }

    /// `is_late` says that the hold ended first, so plaintext may have gone unseen.
    pub fn probed(&mut self, coverage: Coverage, is_late: bool, emit: Emit) {
        let Some(client) = self.clients.get_mut(&coverage.process) else { return };
        client.is_probed_late |= is_late;
        if client.coverage.replace(coverage) != client.coverage || is_late {
            client.report(emit);
        }
    }

    pub fn plaintext(&mut self, chunk: &Bytes, bytes: &[u8], emit: Emit) {
        if chunk.socket == 0 {
            return self.keep_unbound(chunk, bytes, emit);
        }
        let Some(connection) = self.advance(chunk, emit) else { return };
        let (direction, process) = (direction(chunk), ProcessId(chunk.header.process));
        let socket = self.sockets.get_mut(&chunk.socket).filter(|_| connection != chunk.socket);
        match socket.and_then(|socket| socket.opening.see(direction, bytes)) {
            Some(Finding::MissedWrite) => {
                emit(Observation::Lost { connection, direction: Direction::Sent });
            }
            Some(Finding::Nonsense) => self.distrust(process, emit),
            Some(Finding::Http) => {
                self.clients.entry(process).and_modify(|client| client.is_proven = true);
            }
            None => {}
        }
        emit(Observation::Plaintext { connection, direction, bytes });
    }

    pub fn bind(&mut self, stream: u64, socket: u64, emit: Emit) {
        for (chunk, bytes) in self.unbound.remove(&stream).unwrap_or_default() {
            self.unbound_bytes -= bytes.len();
            if socket != UNTRACKED {
                self.plaintext(&Bytes { socket, ..chunk }, &bytes, emit);
            }
        }
    }

    /// The kernel had no room for `chunk`. A later one may have shown that already.
    pub fn lost(&mut self, chunk: &Bytes, emit: Emit) {
        let direction = direction(chunk);
        let Some(socket) = self.sockets.get(&chunk.socket) else {
            return emit(gap(
                GapKind::Conversation,
                chunk,
                "plaintext was lost: the ring was full",
            ));
        };
        let (stream, next) = socket.next[direction as usize];
        // Ids rise with time.
        let is_known = stream > chunk.stream || stream == chunk.stream && next > chunk.offset;
        if !is_known && let Some(connection) = self.advance(chunk, emit) {
            emit(Observation::Lost { connection, direction });
        }
    }

    /// `sizes` are the bytes sent and received on the wire.
    pub fn closed(&mut self, id: u64, sizes: Option<(u64, u64)>, emit: Emit) {
        let Some(socket) = self.sockets.remove(&id) else { return };
        let Socket { process, peer, connection, is_tls, next, .. } = socket;
        let (sent, received) = sizes.unwrap_or((next[1].1, next[0].1));
        if let Some(client) = self.clients.get_mut(&process) {
            client.sockets.retain(|socket| *socket != id);
            if is_tls && connection.is_none() && sent > HANDSHAKE_BYTES {
                client.report_unread(process, "it used a TLS library that is not probed", emit);
            }
            let [(_, seen_received), (_, seen_sent)] = next;
            if is_tls && seen_sent == 0 && seen_received > 0 && sent > 0 {
                client.report_unread(process, "it began to write before it had its probes", emit);
            }
        }
        let traffic = is_tls.then_some(Traffic { process, peer, sent, received });
        match (connection, traffic) {
            (Some(connection), traffic) => emit(Observation::Closed { connection, traffic }),
            (None, Some(traffic)) => emit(Observation::Event(Event::Traffic(traffic))),
            (None, None) => {}
        }
    }

    /// The process has ended or runs another program. Returns whether it had ever connected.
    pub fn forget(&mut self, process: ProcessId, emit: Emit) -> bool {
        let Some(client) = self.clients.get_mut(&process) else { return false };
        if client.speaks_tls && client.coverage.is_none() {
            client.report_unread(process, "it ended before it had its probes", emit);
        }
        for id in std::mem::take(&mut client.sockets) {
            self.closed(id, None, emit);
        }
        // These were encrypted and never sent.
        for (_, chunks) in self.unbound.extract_if(|_, it| it[0].0.header.process == process.0) {
            self.unbound_bytes -= chunks.iter().map(|(_, bytes)| bytes.len()).sum::<usize>();
        }
        self.clients.remove(&process);
        true
    }

    fn distrust(&mut self, process: ProcessId, emit: Emit) {
        let Some(client) = self.clients.get_mut(&process) else { return };
        let reason = Some("its hooks gave bytes that are not HTTP, and were removed".into());
        let coverage = Some(Coverage { process, libraries: Vec::new(), reason });
        if !client.is_proven && client.coverage != coverage {
            client.coverage = coverage;
            client.report(emit);
            self.misread.push(process);
        }
    }

    /// Opens the chunk's connection if need be, and reports any bytes missing before the chunk.
    fn advance(&mut self, chunk: &Bytes, emit: Emit) -> Option<u64> {
        let direction = direction(chunk);
        let is_inside_tls = chunk.stream != chunk.socket;
        let connection = chunk.socket | if is_inside_tls { INSIDE_TLS } else { 0 };
        let process = ProcessId(chunk.header.process);
        // It is older than the watch, or the process that connected has handed it on and gone.
        let is_joined = !self.sockets.contains_key(&chunk.socket);
        if is_joined {
            self.connected(chunk.socket, process, None);
        }
        let socket = self.sockets.get_mut(&chunk.socket)?;
        if socket.connection != Some(connection) {
            if let Some(connection) = socket.connection.replace(connection) {
                emit(Observation::Closed { connection, traffic: None });
            }
            emit(Observation::Opened { connection, process });
        }

        let (stream, next) = &mut socket.next[direction as usize];
        // New keys start a new stream on the same connection.
        if is_joined {
            socket.opening.lose();
            emit(Observation::Lost { connection, direction: Direction::Sent });
            emit(Observation::Lost { connection, direction: Direction::Received });
        } else if chunk.offset != if *stream == chunk.stream { *next } else { 0 } {
            socket.opening.lose();
            emit(Observation::Lost { connection, direction });
        }
        (*stream, *next) = (chunk.stream, chunk.offset + chunk.length);
        Some(connection)
    }

    fn keep_unbound(&mut self, chunk: &Bytes, bytes: &[u8], emit: Emit) {
        if self.unbound_bytes + bytes.len() > MAX_UNBOUND_BYTES {
            (self.unbound, self.unbound_bytes) = Default::default();
            emit(gap(GapKind::Conversation, chunk, "TLS plaintext could not be tied to a socket"));
        }
        self.unbound_bytes += bytes.len();
        self.unbound.entry(chunk.stream).or_default().push((*chunk, bytes.into()));
    }
}

impl Client {
    fn report(&mut self, emit: Emit) {
        let Some(coverage) = self.coverage.clone().filter(|_| self.speaks_tls) else { return };
        emit(Observation::Event(Event::Coverage(coverage.clone())));
        // Nothing says which of its libraries the model's traffic uses.
        if coverage.libraries.is_empty() || coverage.reason.is_some() {
            let reason = coverage.reason.as_deref().unwrap_or("no TLS hook point was found in it");
            self.report_unread(coverage.process, reason, emit);
        } else if self.is_probed_late {
            self.report_unread(coverage.process, "the monitor stalled, and probed it late", emit);
        }
    }

    fn report_unread(&mut self, process: ProcessId, reason: &str, emit: Emit) {
        if !std::mem::replace(&mut self.is_reported_unread, true) {
            let detail = format!("its TLS is not read: {reason}");
            let gap =
                Gap { kind: GapKind::UnreadTls, process: Some(process), session: None, detail };
            emit(Observation::Event(Event::Gap(gap)));
        }
    }
}

fn gap(kind: GapKind, chunk: &Bytes, detail: &str) -> Observation<'static> {
    let process = Some(ProcessId(chunk.header.process));
    Observation::Event(Event::Gap(Gap { kind, process, session: None, detail: detail.into() }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_library_that_cannot_be_hooked_is_a_gap_although_another_is() {
        for (reason, expected) in [(None, 0), (Some("rustls: no function fits".into()), 1)] {
            let (mut connections, process, mut gaps) = (Connections::default(), ProcessId(1), 0);
            let mut count = |observation: Observation<'_>| {
                gaps += usize::from(matches!(observation, Observation::Event(Event::Gap(_))));
            };
            connections.connected(2, process, None);
            connections.handshake(2, process, &mut count);
            let coverage = Coverage { process, libraries: vec!["openssl".into()], reason };
            connections.probed(coverage, false, &mut count);
            assert_eq!(gaps, expected);
        }
    }
}
