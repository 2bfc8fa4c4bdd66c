//! Makes a timeline from a sandbox's records and what the judge said of each.

use std::collections::{HashMap, HashSet};

use whoasked_judge::{Author, Judgement, OriginKind, Step, Verdict};
use whoasked_record::{
    Event, Exec, FileOp, Gate, Message, Op, ProcessId, Record, Sandbox, Session, Thread, Time,
};

use super::{
    Action, Activity, Call, Entry, KernelEvent, Part, Program, Strand, Timeline, command_line,
};
use crate::gate_text;

pub struct TimelineBuilder {
    timeline: Timeline,
    /// `None` takes in every session of the sandbox.
    session: Option<String>,
    /// What no call explains is shown with the session that spoke last.
    spoke_last: bool,
    /// Each call's entry, or `None` for another session's call.
    calls: HashMap<String, Option<usize>>,
    programs: HashMap<ProcessId, usize>,
    judgements: Judgements,
    now: (u64, Time),
}

/// The latest judgement of each id, until it is placed in the timeline.
#[derive(Default)]
struct Judgements {
    /// By session and call.
    by_call: HashMap<(String, String), Judgement>,
    /// The next one due is last.
    without_call: Vec<Judgement>,
    /// The records that hold a dictating text.
    origins: HashSet<u64>,
    /// By path, then by call.
    verdicts: HashMap<String, HashMap<Option<String>, Verdict>>,
}

impl TimelineBuilder {
    /// `judgements` are the sandbox's, oldest first.
    pub fn new(session: Option<&str>, judgements: Vec<Judgement>) -> Self {
        let ours = |judgement: &Judgement| {
            session.zip(judgement.session_id.as_deref()).is_none_or(|(ours, its)| ours == its)
        };
        let named = session.map(|id| Session {
            thread: Thread { session: id.to_owned(), ..Thread::default() },
            ..Session::default()
        });
        Self {
            timeline: Timeline { session: named, ..Timeline::default() },
            session: session.map(str::to_owned),
            spoke_last: true,
            calls: HashMap::new(),
            programs: HashMap::new(),
            judgements: Judgements::new(judgements.into_iter().filter(ours)),
            now: Default::default(),
        }
    }

    /// For a log whose first record is gone or is not read.
    pub fn set_sandbox(&mut self, sandbox: Sandbox) {
        self.timeline.sandbox = sandbox;
    }

    pub fn push(&mut self, number: u64, record: Record, step: Step) {
        self.now = (number, record.time);
        match record.event.thread().cloned() {
            Some(thread) => self.conversation(&thread, record.event, &step),
            None => self.observation(record.event, &step.calls),
        }
        for note in step.notes {
            if self.is_ours(note.session_id.as_deref()) {
                self.add(None, Strand::Note { text: note.text });
            }
        }
        while let Some(due) = self.judgements.without_call.pop_if(|next| next.record <= number) {
            self.add_judgement(due);
        }
    }

    pub fn finish(mut self) -> Timeline {
        // A verdict is shown even when the records that led to it are gone.
        let Judgements { by_call, without_call, .. } = std::mem::take(&mut self.judgements);
        let mut unplaced: Vec<_> = by_call.into_values().chain(without_call).collect();
        unplaced.sort_by(|a, b| (a.record, &a.id).cmp(&(b.record, &b.id)));
        for judgement in unplaced {
            self.now = (judgement.record, judgement.time);
            self.add_judgement(judgement);
        }
        self.timeline
    }

    fn conversation(&mut self, thread: &Thread, event: Event, step: &Step) {
        self.spoke_last = self.is_ours(Some(&thread.session));
        if !self.spoke_last {
            if let Event::Call(call) = event {
                self.calls.insert(call.call_id, None);
            }
            return;
        }
        let strand = match event {
            Event::Session(session) => {
                let is_first = self.timeline.agent().is_none();
                if self.session.is_some() && (is_first || thread.branch.is_none()) {
                    self.timeline.session = Some(session);
                }
                return;
            }
            Event::Message(message) => return self.message(&message, step),
            Event::Reasoning(reasoning) => Strand::Reasoning { text: reasoning.text },
            Event::Call(call) => {
                self.calls.insert(call.call_id.clone(), Some(self.timeline.entries.len()));
                let key = (thread.session.clone(), call.call_id.clone());
                Strand::Call(Call {
                    judgement: self.judgements.by_call.remove(&key).map(Box::new),
                    call_id: call.call_id,
                    tool: call.tool,
                    input: call.input,
                    kernel: Activity::default(),
                })
            }
            Event::Result(result) => Strand::Result {
                call_id: result.call_id,
                text: result.text,
                withheld: result.withheld,
            },
            Event::Answer(answer) => Strand::Answer { text: answer.text },
            Event::Tool(tool) => Strand::Untrusted {
                kind: OriginKind::McpDescription,
                name: tool.name,
                text: tool.description,
            },
            _ => return,
        };
        self.add(thread.branch.clone(), strand);
    }

    fn message(&mut self, message: &Message, step: &Step) {
        for span in &step.authorship {
            let text = message.text.get(span.bytes.clone()).unwrap_or_default().to_owned();
            let strand = match span.author.clone() {
                _ if text.trim().is_empty() => continue,
                Author::User => Strand::User { text },
                Author::Untrusted { kind, name } => Strand::Untrusted { kind, name, text },
            };
            self.add(message.thread.branch.clone(), strand);
        }
    }

    fn observation(&mut self, event: Event, calls: &[String]) {
        match event {
            Event::Sandbox(sandbox) => self.set_sandbox(sandbox),
            Event::Fork(fork) => {
                if let Some(&program) = self.programs.get(&fork.parent) {
                    self.programs.insert(fork.process, program);
                }
            }
            Event::Exec(exec) => self.exec(exec, calls),
            Event::Exit(exit) => {
                self.programs.remove(&exit.process);
                if exit.status != 0 {
                    self.act(exit.process, Action::Exit { status: exit.status }, calls);
                }
            }
            Event::Files(files) => {
                for file in files.ops {
                    self.act(files.process, Action::File(file), calls);
                }
            }
            Event::Connect(connect) => {
                let action = Action::Connect { peer: connect.peer, outcome: connect.outcome };
                self.act(connect.process, action, calls);
            }
            Event::Traffic(whoasked_record::Traffic { process, peer, sent, received }) => {
                self.act(process, Action::Traffic { peer, sent, received }, calls);
            }
            Event::Gate(gate) => {
                let session = match &gate {
                    Gate::Asked(matter) => matter.session.as_deref(),
                    Gate::Decided(decision) => decision.matter.session.as_deref(),
                    _ => None,
                };
                if let Some(text) = gate_text(&gate).filter(|_| self.is_ours(session)) {
                    self.add(None, Strand::Gate { text, gate });
                }
            }
            Event::Gap(gap) if self.is_ours(gap.session.as_deref()) => {
                self.add(None, Strand::Gap { kind: gap.kind, detail: gap.detail });
            }
            _ => {}
        }
    }

    fn exec(&mut self, exec: Exec, calls: &[String]) {
        let Exec { process, executable, argv, .. } = exec;
        let program = Program {
            process,
            parent: self.programs.insert(process, self.timeline.programs.len()),
            command_line: command_line(&executable, &argv),
            executable: executable.clone(),
            entry: self.act(process, Action::Exec { executable, argv }, calls),
        };
        self.timeline.programs.push(program);
    }

    /// Files an action under each of its calls, and returns the first entry that shows it.
    fn act(&mut self, process: ProcessId, action: Action, calls: &[String]) -> Option<usize> {
        let known: Vec<_> = calls.iter().filter_map(|id| self.calls.get(id).copied()).collect();
        let entries: Vec<_> = match known.is_empty() {
            true => self.spoke_last.then(|| self.unattributed_entry()).into_iter().collect(),
            false => known.into_iter().flatten().collect(),
        };
        for &entry in &entries {
            let (call_id, activity) = match &mut self.timeline.entries[entry].strand {
                Strand::Call(call) => (Some(&call.call_id), &mut call.kernel),
                Strand::Kernel(activity) => (None, activity),
                _ => continue,
            };
            let verdict = match &action {
                Action::File(file) => self.judgements.verdict(file, call_id),
                _ => None,
            };
            if verdict.is_none() && is_read(&action) {
                activity.ordinary_reads += 1;
                continue;
            }
            let ((record, time), pid, action) = (self.now, process.pid(), action.clone());
            activity.events.push(KernelEvent { record, time, pid, action, verdict });
        }
        entries.first().copied()
    }

    fn unattributed_entry(&mut self) -> usize {
        if !matches!(self.timeline.entries.last(), Some(Entry { strand: Strand::Kernel(_), .. })) {
            self.add(None, Strand::Kernel(Activity::default()));
        }
        self.timeline.entries.len() - 1
    }

    fn add(&mut self, branch: Option<String>, strand: Strand) {
        let (record, time) = self.now;
        let strand = match strand {
            Strand::Untrusted {
                kind: OriginKind::Context | OriginKind::McpDescription,
                name,
                text,
            } if !self.judgements.origins.contains(&record) => {
                if let Some(last) = self.timeline.entries.last_mut()
                    && let Strand::Context { parts } = &mut last.strand
                    && last.branch == branch
                {
                    return parts.push(Part { name, text });
                }
                Strand::Context { parts: vec![Part { name, text }] }
            }
            other => other,
        };
        self.timeline.entries.push(Entry { record, time, branch, strand });
    }

    fn add_judgement(&mut self, judgement: Judgement) {
        // The agent's own housekeeping is marked on its kernel events, and needs no entry.
        if judgement.verdict != Verdict::Routine {
            self.add(None, Strand::Judgement(Box::new(judgement)));
        }
    }

    fn is_ours(&self, session: Option<&str>) -> bool {
        self.session.as_deref().zip(session).is_none_or(|(ours, its)| ours == its)
    }
}

impl Judgements {
    fn new(judgements: impl Iterator<Item = Judgement>) -> Self {
        let latest: HashMap<_, _> = judgements.map(|found| (found.id.clone(), found)).collect();
        let mut latest: Vec<_> = latest.into_values().collect();
        latest.sort_by(|a, b| (b.record, &b.id).cmp(&(a.record, &a.id)));

        let mut all = Self::default();
        for judgement in latest {
            all.origins.extend(judgement.origin.as_ref().map(|origin| origin.record));
            for touch in &judgement.touches {
                let by_call = all.verdicts.entry(touch.path.clone()).or_default();
                let others = judgement.other_call_ids.iter().cloned().map(Some);
                for call_id in others.chain([judgement.call_id.clone()]) {
                    let verdict = by_call.entry(call_id).or_insert(touch.verdict);
                    *verdict = touch.verdict.max(*verdict);
                }
            }
            let key = judgement.session_id.clone().zip(judgement.call_id.clone());
            match key.filter(|key| !all.by_call.contains_key(key)) {
                Some(key) => _ = all.by_call.insert(key, judgement),
                None => all.without_call.push(judgement),
            }
        }
        all
    }

    fn verdict(&self, file: &FileOp, call_id: Option<&String>) -> Option<Verdict> {
        let names = [Some(&file.path), file.source.as_ref(), file.requested.as_ref()];
        let by_call = names.into_iter().flatten().filter_map(|name| self.verdicts.get(name));
        by_call.filter_map(|verdicts| verdicts.get(&call_id.cloned())).max().copied()
    }
}

fn is_read(action: &Action) -> bool {
    matches!(
        action,
        Action::File(FileOp { op: Op::Read | Op::List | Op::Locate | Op::Execute, .. })
    )
}
