//! Says for each process that spoke TLS, or to a model, whether it was read.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;
use whoasked_record::{Event, Gap, GapKind, ProcessId};
use whoasked_store::{Log, Result};

use crate::{
    Line,
    Tone::{Caution, Faint, Plain, User},
    listing, name,
};

const LONGEST_PROGRAM: usize = 48;
const MAX_REASONS: usize = 8;

#[derive(Debug, Default, Serialize)]
pub struct Row {
    pub sandbox: String,
    pub pid: u32,
    /// The script or the executable.
    pub program: Option<String>,
    pub state: State,
    /// The profile that its model traffic fitted.
    pub agent: Option<String>,
    /// The TLS libraries that were probed in it.
    pub libraries: Vec<String>,
    /// Why something was not read, or a library was not probed.
    pub reasons: Vec<String>,
    #[serde(skip)]
    has_gap: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Read,
    /// Some of its conversation is missing, or no longer fits its profile.
    Partial,
    Unread,
    /// Its TLS was read, and held no model API.
    #[default]
    Idle,
}

/// In the order in which the processes started. Each program that a process ran has its own row.
pub fn rows(log: &Log) -> Result<Vec<Row>> {
    let mut tally = Tally { sandbox: log.id().into(), ..Tally::default() };
    for entry in log.entries() {
        tally.take(entry?.record.event);
    }
    let rows = tally.rows.into_values().map(|row| {
        let state = match (row.agent.is_some(), row.has_gap) {
            (true, false) => State::Read,
            (true, true) => State::Partial,
            (false, true) => State::Unread,
            (false, false) => State::Idle,
        };
        Row { state, ..row }
    });
    Ok(rows.collect())
}

pub fn table(rows: &[Row]) -> Vec<Line> {
    let header = ["SANDBOX", "PID", "PROGRAM", "STATE", "AGENT", "HOOKS", "WHY"];
    listing::table(header, rows.iter().map(Row::cells))
}

#[derive(Default)]
struct Tally {
    sandbox: String,
    live: HashMap<ProcessId, Process>,
    rows: BTreeMap<(ProcessId, u32), Row>,
}

#[derive(Clone, Default)]
struct Process {
    program: Option<String>,
    execs: u32,
    /// It matters only once the process has shown that it uses TLS or a model.
    late: Option<String>,
}

impl Tally {
    fn take(&mut self, event: Event) {
        match event {
            Event::Fork(fork) => {
                let program = self.live.get(&fork.parent).filter(|_| !fork.indirect);
                let program = program.and_then(|parent| parent.program.clone());
                self.live.entry(fork.process).or_insert(Process { program, ..Process::default() });
            }
            Event::Exec(exec) => {
                let process = self.live.entry(exec.process).or_default();
                process.program = Some(exec.requested.unwrap_or(exec.executable));
                process.execs += 1;
            }
            Event::Exit(exit) => drop(self.live.remove(&exit.process)),
            Event::Coverage(coverage) => {
                let row = self.row(coverage.process);
                row.libraries = coverage.libraries;
                coverage.reason.into_iter().for_each(|reason| row.explain(reason));
            }
            Event::Session(session) => {
                if let Some(process) = session.thread.process {
                    self.row(process).agent.get_or_insert(session.agent);
                }
            }
            Event::Gap(Gap { kind, process: Some(process), detail, .. }) => match kind {
                GapKind::LateAttach => self.live.entry(process).or_default().late = Some(detail),
                GapKind::Conversation | GapKind::UnreadTls | GapKind::Drift => {
                    self.row(process).miss(detail);
                }
                _ => {}
            },
            _ => {}
        }
    }

    fn row(&mut self, id: ProcessId) -> &mut Row {
        let Process { program, execs, late } = self.live.get(&id).cloned().unwrap_or_default();
        let new =
            || Row { sandbox: self.sandbox.clone(), pid: id.pid(), program, ..Row::default() };
        let row = self.rows.entry((id, execs)).or_insert_with(new);
        late.into_iter().for_each(|detail| row.miss(detail));
        row
    }
}

impl Row {
    fn miss(&mut self, reason: String) {
        self.has_gap = true;
        self.explain(reason);
    }

    /// A gap often quotes the reason that came before it.
    fn explain(&mut self, reason: String) {
        self.reasons.retain(|known| !reason.contains(known));
        if self.reasons.len() < MAX_REASONS {
            self.reasons.push(reason);
        }
    }

    fn cells(&self) -> [Line; 7] {
        let tone = match self.state {
            State::Read => User,
            State::Partial | State::Unread => Caution,
            State::Idle => Faint,
        };
        let text = |text: &str| Line::new(Plain, if text.is_empty() { "-" } else { text });
        let program = self.program.as_deref().and_then(|path| path.rsplit('/').next());
        [
            Line::new(Faint, &self.sandbox),
            text(&self.pid.to_string()),
            text(program.unwrap_or_default()).clip(LONGEST_PROGRAM),
            Line::new(tone, name(self.state)),
            text(self.agent.as_deref().unwrap_or_default()),
            text(&self.libraries.join(", ")),
            text(&self.reasons.join("; ")),
        ]
    }
}
