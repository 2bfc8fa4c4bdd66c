//! Turns one sandbox's ring events into observations.

use std::time::Duration;

use foldhash::HashMap;
use whoasked_events::{self as shared, Bytes, Header, telltale};
use whoasked_record::{
    Connect, Coverage, Event, Exec, Exit, Gap, GapKind, Inode, Outcome, ProcessId, Time,
};

use crate::{
    Observation, Observer, Sandbox,
    adopt::Adopted,
    connections::Connections,
    event::{self, RingEvent},
    paths::Texts,
    prober::{self, Request},
    programs::Table,
    sensor::StoreRoots,
    syscalls::UNSEEN_ROUTES,
};

const TICK: Duration = Duration::from_secs(1);
/// What waits for an explanation gets a few ticks after the sandbox falls quiet.
const TICKS_AFTER_ACTIVITY: u32 = 10;

/// What all sandboxes share.
pub struct Services {
    pub prober: prober::Handle,
    pub telltales: Table<u64, u8>,
    pub muted: Table<u64, u8>,
    pub store_roots: StoreRoots,
}

pub struct Watch {
    outlet: Outlet,
    adopted: Vec<Adopted>,
    connections: Connections,
    /// By process, the arguments of an exec whose event comes next.
    arguments: HashMap<ProcessId, Vec<u8>>,
    /// The gaps that are on record for each process, so that each is there once.
    gaps: HashMap<ProcessId, Vec<String>>,
    telltales: Vec<u64>,
    counters: shared::Sandbox,
    shed_on_record: u64,
    last_tick: Time,
    ticks_due: u32,
}

/// Keeps observations in order, and their times from running backwards.
struct Outlet {
    sandbox: Sandbox,
    time: Time,
}

impl Watch {
    pub fn new(sandbox: Sandbox, adopted: Vec<Adopted>) -> Self {
        let time = Time::now();
        Self {
            outlet: Outlet { sandbox, time },
            adopted,
            connections: Connections::default(),
            arguments: HashMap::default(),
            gaps: HashMap::default(),
            telltales: Vec::new(),
            counters: shared::Sandbox::default(),
            shed_on_record: 0,
            last_tick: time,
            ticks_due: 0,
        }
    }

    pub fn handle(
        &mut self,
        header: &Header,
        event: RingEvent<'_>,
        services: &mut Services,
        time: Time,
        observer: &mut impl Observer,
    ) {
        let process = ProcessId(header.process);
        self.outlet.reach(time);
        self.ticks_due = TICKS_AFTER_ACTIVITY;
        match event {
            RingEvent::Fork(fork) => {
                let fork =
                    self.outlet.sandbox.forked(header, ProcessId(fork.parent), fork.indirect != 0);
                self.outlet.record(Event::Fork(fork), observer);
            }
            RingEvent::Arguments(chunk, bytes) => {
                let arguments = self.arguments.entry(process).or_default();
                arguments.truncate(chunk.offset as usize);
                arguments.extend(bytes);
            }
            RingEvent::Exec(texts) => self.executed(texts, services, observer),
            RingEvent::Exit { status } => {
                self.forget(process, services, observer);
                self.outlet.record(Event::Exit(Exit { process, status }), observer);
                self.outlet.sandbox.exited(process);
            }
            RingEvent::File(texts) => self.touched(texts, observer),
            RingEvent::Connect(connect) => self.connected(connect, services, observer),
            RingEvent::Handshake { socket } => {
                self.connections.handshake(socket, process, &mut self.outlet.to(observer));
            }
            RingEvent::Bind { stream, socket } => {
                self.connections.bind(stream, socket, &mut self.outlet.to(observer));
            }
            RingEvent::Close(close) => {
                let sizes = Some((close.sent, close.received));
                self.connections.closed(close.socket, sizes, &mut self.outlet.to(observer));
            }
            RingEvent::Plaintext(chunk, bytes) => {
                self.connections.plaintext(chunk, bytes, &mut self.outlet.to(observer));
                for process in self.connections.misread.drain(..) {
                    services.prober.send(Request::Detach { sandbox: header.sandbox, process });
                }
                for connection in self.outlet.sandbox.muted.drain(..) {
                    let _ = services.muted.insert(Connections::socket_of(connection), 1, 0);
                }
            }
            RingEvent::Mapped if !self.connections.is_client(process) => {}
            RingEvent::Mapped => {
                services.prober.send(Request::Probe { header: *header, held: None });
            }
            RingEvent::LeaderExit => {
                let detail = "its main thread ended, which stops the probes on its TLS";
                self.gap(GapKind::Conversation, process, detail.into(), observer);
            }
            RingEvent::ForgottenCall => {
                let detail = "the plaintext of one of its TLS calls was missed";
                self.gap(GapKind::Conversation, process, detail.into(), observer);
            }
            RingEvent::Unseen { route } => {
                let route = UNSEEN_ROUTES.get(route).unwrap_or(&"a route");
                let detail =
                    format!("it used {route}, which the probes do not follow on this kernel");
                self.gap(GapKind::UnseenRoute, process, detail, observer);
            }
        }
    }

    pub fn probed(
        &mut self,
        coverage: Coverage,
        is_late: bool,
        time: Time,
        observer: &mut impl Observer,
    ) {
        self.outlet.reach(time);
        self.connections.probed(coverage, is_late, &mut self.outlet.to(observer));
    }

    /// Puts on record the processes that were adopted, before anything that they go on to do.
    pub fn introduce(&mut self, services: &mut Services, observer: &mut impl Observer) {
        for Adopted { header, parent, exec, has_sockets } in std::mem::take(&mut self.adopted) {
            let process = exec.process;
            if let Some(parent) = parent {
                let fork = self.outlet.sandbox.forked(&header, parent, false);
                self.outlet.record(Event::Fork(fork), observer);
            }
            self.record_exec(&header, exec, services, observer);
            let detail = "it was running before the monitor attached";
            self.gap(GapKind::LateAttach, process, detail.into(), observer);
            if has_sockets {
                self.connections.adopted(process);
                services.prober.send(Request::Probe { header, held: None });
            }
        }
    }

    pub fn sandbox(&mut self) -> &mut Sandbox {
        &mut self.outlet.sandbox
    }

    pub fn lost(&mut self, chunk: &Bytes, time: Time, observer: &mut impl Observer) {
        self.outlet.reach(time);
        self.connections.lost(chunk, &mut self.outlet.to(observer));
    }

    /// Takes the kernel's counters. Returns the ones before.
    pub fn count(
        &mut self,
        counters: shared::Sandbox,
        observer: &mut impl Observer,
    ) -> shared::Sandbox {
        let before = std::mem::replace(&mut self.counters, counters);
        // While a flood lasts, once a tick is enough.
        if before.shed == self.shed_on_record {
            self.record_shed(observer);
        }
        before
    }

    /// The kernel does not say whose event it was.
    pub fn skipped(&mut self, observer: &mut impl Observer) {
        let detail = "the kernel skipped a probe, perhaps for this sandbox".into();
        self.outlet.record(
            Event::Gap(Gap { kind: GapKind::KernelEvents, detail, ..Gap::default() }),
            observer,
        );
    }

    /// The ring has been read up to `time`.
    pub fn pause(&mut self, time: Time, observer: &mut impl Observer) {
        self.outlet.finish_files(observer);
        self.outlet.sandbox.drop_view();
        if self.ticks_due > 0 && time.since(self.last_tick) >= TICK {
            (self.last_tick, self.ticks_due) = (time, self.ticks_due - 1);
            self.outlet.reach(time);
            self.record_shed(observer);
            self.outlet.record(Event::Tick, observer);
        }
    }

    pub fn end(mut self, services: &mut Services, time: Time, observer: &mut impl Observer) {
        self.outlet.reach(time);
        for process in self.connections.clients() {
            self.forget(process, services, observer);
        }
        self.record_shed(observer);
        self.outlet.finish_files(observer);
        for telltale in &self.telltales {
            let _ = services.telltales.remove(telltale);
        }
    }

    fn executed(
        &mut self,
        texts: Texts<'_>,
        services: &mut Services,
        observer: &mut impl Observer,
    ) {
        let process = ProcessId(texts.head.header.process);
        let arguments = self.arguments.remove(&process).unwrap_or_default();
        self.forget(process, services, observer);
        let exec = texts.exec(&arguments);
        if self.outlet.sandbox.is_worth_a_preview(exec.inode) {
            services.prober.send(Request::Preview { header: texts.head.header });
        }
        self.record_exec(&texts.head.header, exec, services, observer);
        if arguments.len() < texts.head.argv_bytes as usize {
            self.gap(
                GapKind::KernelEvents,
                process,
                "its arguments are cut short".into(),
                observer,
            );
        }
    }

    fn record_exec(
        &mut self,
        header: &Header,
        exec: Exec,
        services: &mut Services,
        observer: &mut impl Observer,
    ) {
        let process = exec.process;
        let stores = self.outlet.sandbox.executed(header, &exec).map(&services.store_roots);
        self.outlet.record(Event::Exec(exec), observer);

        let Some(stores) = stores else { return };
        let Some(identities) = self.outlet.sandbox.identify(process, stores) else {
            let detail = "its files did not answer, so older links to its stores are not known";
            return self.gap(GapKind::KernelEvents, process, detail.into(), observer);
        };
        for identity in identities {
            let Inode(device, inode) = identity.inode;
            let telltale = telltale::of_inode(device, inode);
            if inode != 0 && services.telltales.insert(telltale, 1, 0).is_ok() {
                self.telltales.push(telltale);
            }
            self.outlet.record(Event::Identity(identity), observer);
        }
    }

    fn touched(&mut self, texts: Texts<'_>, observer: &mut impl Observer) {
        let process = ProcessId(texts.head.header.process);
        let Outlet { sandbox, time } = &mut self.outlet;
        if let Some(files) = texts.operation().and_then(|it| sandbox.touched(process, it)) {
            observer(sandbox, *time, Observation::Event(files));
        }
        if texts.is_obscured() {
            let detail = "it used a path that was too long to record, or that could not be read";
            self.gap(GapKind::KernelEvents, process, detail.into(), observer);
        }
    }

    fn connected(
        &mut self,
        connect: &shared::Connect,
        services: &Services,
        observer: &mut impl Observer,
    ) {
        let (process, peer) = (ProcessId(connect.header.process), event::peer(connect));
        if connect.held != 0 {
            let held = Some((connect.held, connect.descriptor));
            services.prober.send(Request::Probe { header: connect.header, held });
        }
        if connect.socket == shared::UNTRACKED {
            let most = shared::MAX_SOCKETS;
            let detail = format!("a connection is not read: over {most} are open in its sandbox");
            self.gap(GapKind::Conversation, process, detail, observer);
        } else if connect.socket != 0 {
            self.connections.connected(connect.socket, process, peer.clone());
        }
        let outcome = match connect.result.saturating_neg() {
            0 => Outcome::Succeeded,
            libc::EINPROGRESS | libc::EINTR => Outcome::Attempted,
            errno => Outcome::Failed(errno),
        };
        if let Some(peer) = peer {
            self.outlet.record(Event::Connect(Connect { process, peer, outcome }), observer);
        }
    }

    fn forget(&mut self, process: ProcessId, services: &Services, observer: &mut impl Observer) {
        self.arguments.remove(&process);
        self.gaps.remove(&process);
        if self.connections.forget(process, &mut self.outlet.to(observer)) {
            services
                .prober
                .send(Request::Forget { sandbox: self.outlet.sandbox.number(), process });
        }
    }

    fn gap(
        &mut self,
        kind: GapKind,
        process: ProcessId,
        detail: String,
        observer: &mut impl Observer,
    ) {
        let known = self.gaps.entry(process).or_default();
        if !known.contains(&detail) {
            known.push(detail.clone());
            let gap = Gap { kind, process: Some(process), session: None, detail };
            self.outlet.record(Event::Gap(gap), observer);
        }
    }

    fn record_shed(&mut self, observer: &mut impl Observer) {
        let shed = self.counters.shed.saturating_sub(self.shed_on_record);
        self.shed_on_record = self.counters.shed;
        if shed > 0 {
            let detail = format!("{shed} file and process events were shed in a flood");
            let gap = Gap { kind: GapKind::KernelEvents, detail, ..Gap::default() };
            self.outlet.record(Event::Gap(gap), observer);
        }
    }
}

impl Outlet {
    fn reach(&mut self, time: Time) {
        self.time = self.time.max(time);
    }

    fn to<'a>(&'a mut self, observer: &'a mut impl Observer) -> impl FnMut(Observation<'_>) + 'a {
        move |observation| {
            self.finish_files(observer);
            observer(&mut self.sandbox, self.time, observation);
        }
    }

    fn record(&mut self, event: Event, observer: &mut impl Observer) {
        self.to(observer)(Observation::Event(event));
    }

    fn finish_files(&mut self, observer: &mut impl Observer) {
        if let Some(files) = self.sandbox.finish_files() {
            observer(&mut self.sandbox, self.time, Observation::Event(files));
        }
    }
}
