//! The connections and processes of one sandbox.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use whoasked_record::{Connect, Event, Outcome, Peer, ProcessId};
use whoasked_wire::{Budget, Connection, Direction, Fault};

use crate::{
    Profiles, limit,
    process::Process,
    reader::{self, Exchange, Reader, Status, Tally},
};

/// The bytes of model traffic after which the sessions' memory is checked again.
const CHECK_EVERY: usize = 64 << 10;

/// Turns the plaintext of one sandbox's client connections into conversation events.
///
/// The events do not depend on how the bytes are split. A connection that is not open is ignored.
pub struct Decoder {
    profiles: Arc<Profiles>,
    links: HashMap<u64, Link>,
    processes: HashMap<ProcessId, Process>,
    budget: Budget,
    tally: Tally,
    /// The processes that lost a connection to the limit, and have no gap for it yet.
    crowded_out: BTreeSet<ProcessId>,
}

struct Link {
    connection: Connection<Exchange>,
    status: Status,
    used: u64,
}

impl Decoder {
    pub fn new(profiles: Arc<Profiles>) -> Self {
        Self {
            profiles,
            links: HashMap::new(),
            processes: HashMap::new(),
            budget: Budget::default(),
            tally: Tally::default(),
            crowded_out: BTreeSet::new(),
        }
    }

    /// Later requests are read with these profiles. Nothing that is open is disturbed.
    pub fn set_profiles(&mut self, profiles: Arc<Profiles>) {
        self.profiles = profiles;
    }

    /// Expects the connection's first bytes next. If it is joined later than that, call
    /// [`Self::lost`] before feeding it.
    pub fn open(&mut self, connection: u64, process: ProcessId) {
        if self.links.len() >= limit::CONNECTIONS.most {
            self.drop_idle_connections();
        }
        self.processes.entry(process).or_insert_with(|| Process::new(process));
        let (status, used) = (Status::new(process), self.tally.requests);
        self.links
            .insert(connection, Link { connection: Connection::new(&self.budget), status, used });
    }

    pub fn feed(
        &mut self,
        connection: u64,
        direction: Direction,
        bytes: &[u8],
        out: &mut Vec<Event>,
    ) {
        self.read(connection, direction, out, |connection, reader| {
            connection.feed(direction, bytes, reader)
        });
    }

    /// Bytes are missing here. That is a gap if the connection may have carried a model API.
    pub fn lost(&mut self, connection: u64, direction: Direction, out: &mut Vec<Event>) {
        self.read(connection, direction, out, |connection, reader| {
            connection.lost(direction, reader)
        });
    }

    pub fn close(&mut self, connection: u64, out: &mut Vec<Event>) {
        self.read(connection, Direction::Received, out, |connection, reader| {
            connection.close(reader)
        });
        self.links.remove(&connection);
    }

    /// Forgets the process, its sessions and its connections.
    pub fn exited(&mut self, process: ProcessId) {
        if self.processes.remove(&process).is_some() {
            self.links.retain(|_, link| link.status.process != process);
        }
    }

    /// The bytes of unfinished messages that it buffers.
    pub fn held(&self) -> usize {
        self.budget.held()
    }

    /// Frees them by giving up on every open connection. New ones are read as usual.
    pub fn shed(&mut self, out: &mut Vec<Event>) {
        let read = self.links.drain().filter(|(_, link)| !link.connection.is_foreign());
        let processes: BTreeSet<_> = read.map(|(_, link)| link.status.process).collect();
        let detail = "the monitor's buffers were full, and this sandbox held the most";
        out.extend(processes.into_iter().map(|process| reader::gap(process, detail.into())));
    }

    /// The hosts that the connection's requests have named since this was last asked.
    pub fn take_hosts(&mut self, connection: u64, out: &mut Vec<Event>) {
        let Some(Link { status, .. }) = self.links.get_mut(&connection) else { return };
        let (process, outcome) = (status.process, Outcome::Succeeded);
        let peers = status.new_hosts.drain(..).map(Peer::Host);
        out.extend(peers.map(|peer| Event::Connect(Connect { process, peer, outcome })));
    }

    pub fn carried_model(&self, connection: u64) -> bool {
        self.links.get(&connection).is_some_and(|link| link.status.carried_model)
    }

    /// Whether it is not HTTP, or has been upgraded to something that is no model API.
    pub fn is_foreign(&self, connection: u64) -> bool {
        self.links.get(&connection).is_some_and(|link| link.connection.is_foreign())
    }

    fn read(
        &mut self,
        connection: u64,
        direction: Direction,
        out: &mut Vec<Event>,
        step: impl FnOnce(&mut Connection<Exchange>, &mut Reader<'_>),
    ) {
        while let Some(process) = self.crowded_out.pop_first() {
            out.push(reader::gap(process, Fault::Over(limit::CONNECTIONS).to_string()));
        }
        let Some(Link { connection, status, used }) = self.links.get_mut(&connection) else {
            return;
        };
        let Some(process) = self.processes.get_mut(&status.process) else { return };
        let (profiles, budget, tally) = (&*self.profiles, &self.budget, &mut self.tally);
        step(connection, &mut Reader { process, status, profiles, budget, direction, tally, out });
        *used = self.tally.requests;
        if self.tally.unchecked >= CHECK_EVERY {
            self.forget_idle_sessions();
        }
    }

    /// Drops a quarter at once, so that a flood of connections does not sort the rest each time.
    fn drop_idle_connections(&mut self) {
        let rank =
            |link: &Link| (link.status.carried_model, !link.connection.is_foreign(), link.used);
        let mut ranked: Vec<_> = self.links.iter().map(|(id, link)| (rank(link), *id)).collect();
        ranked.sort_unstable();
        for (_, id) in &ranked[..ranked.len() / 4] {
            let readable = self.links.remove(id).filter(|link| !link.connection.is_foreign());
            self.crowded_out.extend(readable.map(|link| link.status.process));
        }
    }

    /// The process that holds most gives way, so that it cannot push out the sessions of another.
    fn forget_idle_sessions(&mut self) {
        self.tally.unchecked = 0;
        while self.processes.values().map(Process::weight).sum::<usize>() > limit::HASHES {
            let heaviest =
                self.processes.iter_mut().max_by_key(|(id, process)| (process.weight(), **id));
            let Some((_, process)) = heaviest else { return };
            process.forget_idle_sessions();
        }
    }
}
