//! The process that holds the gate.
//!
//! An open that fanotify holds waits for good, whoever makes it. So the group has one owner, which
//! does little: it lets strangers through, passes the rest to the monitor, and stops waiting for a
//! monitor that is silent. If it stops turning itself, a timer of the kernel's kills it, and the
//! kernel lets everything through.

use std::{
    collections::VecDeque,
    io,
    os::fd::{AsFd, OwnedFd},
    sync::Arc,
    time::{Duration, Instant},
};

use foldhash::HashMap;
use nix::{
    sys::{
        fanotify::{Fanotify, FanotifyEvent, FanotifyResponse, Response},
        signal::{SigEvent, SigevNotify, Signal},
        timer::{Expiration, Timer, TimerSetTimeFlags},
    },
    time::ClockId,
};
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    process::{Resource, Rlimit, getppid, getrlimit, setrlimit, setsid},
};
use whoasked_record::{Held, ProcessId};

use super::{
    PATIENCE,
    link::{Link, Mark, Order, Report},
    marks::{self, Marks, Opening},
    roll::Roll,
};
use crate::{Error, sensor::boot_nanos};

const TURN: Timespec = Timespec { tv_sec: 0, tv_nsec: 250_000_000 };
const ORDERS_PER_TURN: usize = 32;
/// Each waiting open takes a descriptor, and without one the kernel would refuse a stranger's.
const MAX_WAITING_PER_SANDBOX: usize = 256;
const SPARE_DESCRIPTORS: u64 = 256;

struct Keeper {
    link: Link,
    group: Fanotify,
    roll: Roll,
    paces_programs: bool,
    /// The monitor's pid. It can be inside the scope that it watches.
    monitor: u32,
    wards: HashMap<u32, Ward>,
    waiting: HashMap<u64, Waiter>,
    max_waiting: usize,
    next_token: u64,
    outbox: VecDeque<Report>,
    last_beat: Instant,
    is_open: bool,
}

#[derive(Default)]
struct Ward {
    marks: Marks,
    will: String,
    /// The guarded opens that went unjudged in this stall: how many, and the first.
    unjudged: (usize, Option<String>),
    has_fault: bool,
}

struct Waiter {
    event: FanotifyEvent,
    sandbox: u32,
    path: Option<String>,
    is_objected_to: bool,
}

/// Runs the keeper, on the line that is its standard input, until the monitor has gone. Returns
/// the wills of the sandboxes that the monitor had not released.
pub fn keep() -> Result<Vec<String>, Error> {
    // Out of reach of the terminal, which stops and interrupts the monitor.
    let _ = setsid();
    let _ = rustix::process::nice(-10);
    let limit = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: limit, maximum: limit })
        .map_err(io::Error::from)?;

    let link = Link(Arc::new(io::stdin().as_fd().try_clone_to_owned()?));
    let Ok(Some((Order::Begin { paces_programs }, Some(table)))) = link.receive() else {
        return Err(io::Error::other("only the monitor starts the keeper").into());
    };
    let mut keeper = Keeper {
        link,
        group: marks::group()?,
        roll: Roll::from_descriptor(table)?,
        paces_programs,
        monitor: getppid().map_or(0, |pid| pid.as_raw_pid() as u32),
        wards: HashMap::default(),
        waiting: HashMap::default(),
        max_waiting: limit.unwrap_or(u64::MAX).saturating_sub(SPARE_DESCRIPTORS) as usize,
        next_token: 0,
        outbox: [Report::Ready].into(),
        last_beat: Instant::now(),
        is_open: false,
    };
    keeper.turn_until_orphaned().map_err(io::Error::from)?;
    keeper.let_go();
    Ok(keeper.wards.into_values().map(|ward| ward.will).collect())
}

impl Keeper {
    fn turn_until_orphaned(&mut self) -> nix::Result<()> {
        let death =
            SigEvent::new(SigevNotify::SigevSignal { signal: Signal::SIGKILL, si_value: 0 });
        let mut fuse = Timer::new(ClockId::CLOCK_MONOTONIC, death)?;
        let mut wind =
            || fuse.set(Expiration::OneShot(PATIENCE.into()), TimerSetTimeFlags::empty());
        loop {
            wind()?;
            while self.outbox.pop_front_if(|report| self.link.offer(report)).is_some() {}
            let room = if self.outbox.is_empty() { PollFlags::empty() } else { PollFlags::OUT };
            let link = PollFd::new(&self.link.0, PollFlags::IN | room);
            let _ = poll(&mut [link, PollFd::new(&self.group, PollFlags::IN)], Some(&TURN));

            for _ in 0..ORDERS_PER_TURN {
                match self.link.receive() {
                    Ok(Some((order, file))) => self.obey(order, file),
                    Ok(None) => break,
                    Err(_) => return Ok(()),
                }
            }
            if !self.is_open && self.last_beat.elapsed() > PATIENCE {
                self.is_open = true;
                self.let_go();
                self.outbox.retain(|report| !matches!(report, Report::Question { .. }));
                self.outbox.push_back(Report::Opened);
            }
            for event in self.group.read_events().unwrap_or_default() {
                wind()?;
                self.hold(event);
            }
        }
    }

    fn obey(&mut self, order: Order, file: Option<OwnedFd>) {
        match (order, file) {
            (Order::Beat, _) => self.beat(),
            (Order::Admit { sandbox, will }, _) => {
                self.wards.entry(sandbox).or_default().will = will
            }
            (Order::Forget { sandbox }, _) => drop(self.wards.remove(&sandbox)),
            (Order::Mark { sandbox, mark }, Some(file)) => self.mark(sandbox, &file, mark),
            (Order::Unmark { sandbox }, Some(file)) => self.unmark(sandbox, &file),
            (Order::Name { sandbox, real, guard }, _) => {
                self.wards.entry(sandbox).and_modify(|ward| ward.marks.name(real, guard));
            }
            (Order::Wait { token }, _) => {
                self.waiting.entry(token).and_modify(|waiter| waiter.is_objected_to = true);
            }
            (Order::Answer { token, allows }, _) => {
                self.waiting.remove(&token).inspect(|waiter| self.answer(&waiter.event, allows));
            }
            _ => {}
        }
    }

    fn beat(&mut self) {
        let silence = std::mem::replace(&mut self.last_beat, Instant::now()).elapsed();
        if !std::mem::take(&mut self.is_open) {
            return;
        }
        for (sandbox, ward) in &mut self.wards {
            let detail = describe_stall(silence, std::mem::take(&mut ward.unjudged));
            self.outbox.push_back(Report::Lapse { sandbox: *sandbox, detail });
        }
    }

    fn mark(&mut self, sandbox: u32, file: &OwnedFd, mark: Mark) {
        let Some(ward) = self.wards.get_mut(&sandbox) else { return };
        let name = match &mark {
            Mark::File(guard) => guard.name.clone(),
            Mark::Folder { real, .. } => real.clone(),
        };
        if let Err(cause) = ward.marks.add(&self.group, file.as_fd(), mark)
            && !std::mem::replace(&mut ward.has_fault, true)
        {
            let detail = format!("{name} is not guarded, and others may not be: {cause}");
            self.outbox.push_back(Report::Lapse { sandbox, detail });
        }
    }

    fn unmark(&mut self, sandbox: u32, file: &OwnedFd) {
        let Ok(key) = marks::inspect(file.as_fd()).map(|stat| marks::key_of(&stat)) else { return };
        self.wards.entry(sandbox).and_modify(|ward| ward.marks.remove(key));
        if !self.wards.values().any(|ward| ward.marks.has(key)) {
            marks::unmark(&self.group, file.as_fd());
        }
    }

    fn hold(&mut self, event: FanotifyEvent) {
        let Some((sandbox, held)) = self.question(&event) else { return self.answer(&event, true) };
        let path = held.as_ref().map(|held| held.op.path.clone());
        let others = self.waiting.values().filter(|waiter| waiter.sandbox == sandbox);
        let is_full =
            others.count() >= MAX_WAITING_PER_SANDBOX || self.waiting.len() >= self.max_waiting;
        let waiter = Waiter { event, sandbox, path, is_objected_to: false };
        if self.is_open {
            return self.release(waiter);
        }
        if is_full {
            // A crowd must not be a way past the gate.
            return self.answer(&waiter.event, held.is_none());
        }
        self.next_token += 1;
        self.waiting.insert(self.next_token, waiter);
        let (token, time) = (self.next_token, boot_nanos());
        self.outbox.push_back(Report::Question { token, sandbox, time, held });
    }

    fn question(&self, event: &FanotifyEvent) -> Option<(u32, Option<Held>)> {
        // The scope check.
        let thread = u32::try_from(event.pid()).ok().filter(|thread| *thread != 0)?;
        let process = self.roll.of_thread(thread).filter(|it| it.pid != self.monitor)?;
        let held = match self.wards.get(&process.sandbox)?.marks.opening(event.fd()?, thread) {
            Opening::Guarded(op) => {
                let under = Some(ProcessId(process.unrecorded_under)).filter(|it| it.0 != 0);
                Some(Held { process: ProcessId(process.id), under, op })
            }
            Opening::Loader if self.paces_programs => None,
            Opening::Loader | Opening::Ordinary => return None,
        };
        Some((process.sandbox, held))
    }

    fn let_go(&mut self) {
        std::mem::take(&mut self.waiting).into_values().for_each(|waiter| self.release(waiter));
    }

    /// What already waits for a person is refused: silence is a denial.
    fn release(&mut self, Waiter { event, sandbox, path, is_objected_to }: Waiter) {
        self.answer(&event, !is_objected_to);
        if let Some((ward, path)) = self.wards.get_mut(&sandbox).zip(path)
            && !is_objected_to
        {
            ward.unjudged.0 += 1;
            ward.unjudged.1.get_or_insert(path);
        }
    }

    fn answer(&self, event: &FanotifyEvent, allows: bool) {
        let response = if allows { Response::FAN_ALLOW } else { Response::FAN_DENY };
        // It fails if the opener has been killed meanwhile.
        let _ = event.fd().map(|it| self.group.write_response(FanotifyResponse::new(it, response)));
    }
}

fn describe_stall(silence: Duration, (count, first): (usize, Option<String>)) -> String {
    let stall = format!("the monitor stalled for {} s, so the gate opened", silence.as_secs());
    match first {
        Some(first) => format!("{stall}: {count} guarded opens passed, the first of {first}"),
        None => format!("{stall}: no guarded file was opened"),
    }
}
