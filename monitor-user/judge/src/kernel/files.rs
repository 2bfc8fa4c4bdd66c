//! Takes a process's file operations.

use std::{borrow::Cow, sync::Arc};

use whoasked_policy::{Kind, Level};
use whoasked_record::{Access, FileOp, Files, Op, Outcome, ProcessId, path::is_within};
use whoasked_touch::Usage;

use super::{
    Kernel, Tie,
    deed::Deed,
    pipes::Outlet,
    run::{Run, Standing},
    setting_of_tie,
    sight::{Scene, Sight, outside_bwrap},
    written::Writer,
};
use crate::{Step, court::Court};

impl Kernel {
    pub(super) fn files(&mut self, files: &Files, court: &mut Court, step: &mut Step) {
        let process = self.lineage.process(files.process);
        let (tie, run) = (process.tie().clone(), process.state.run.clone());
        let (session, setting) = setting_of_tie(court, &tie, files.process);
        let (policy, monitor_paths) = (Arc::clone(&court.policy), Arc::clone(&self.monitor_paths));
        let scene = Scene {
            policy: &policy,
            place: &setting.place(&monitor_paths, session.as_deref()),
            process: files.process,
            cwd: run.as_ref().map_or("/", |run| &run.program.exec.cwd),
        };
        let is_bwrap = run.as_ref().is_some_and(|run| {
            run.standing <= Standing::Installed && run.program.name().contains("bwrap")
        });
        for op in &files.ops {
            let op = if is_bwrap { outside_bwrap(op) } else { Some(Cow::Borrowed(op)) };
            let Some(op) = op.as_deref() else { continue };
            if let Some(run) = &run {
                self.observe(op, run, files.process);
            }
            // Its mounts are private, so they change what a name means and no file.
            let is_touch = !is_bwrap || op.op != Op::Mount;
            for sight in scene.sights(op, &self.aliases).into_iter().filter(|_| is_touch) {
                op.inode.inspect(|inode| self.aliases.check(&op.path, *inode));
                self.take(sight, files.process, court, step);
            }
            if !matches!(op.op, Op::Read | Op::List | Op::Locate | Op::Execute) {
                self.aliases.note(op, scene.hidden_by(op, &self.aliases).as_deref());
                self.note_write(op, &tie, run.as_deref());
            }
        }
        if let Tie::Agent(job) = &tie
            && job.calls.is_empty()
        {
            let paths = || files.ops.iter().map(|op| op.requested.as_ref().unwrap_or(&op.path));
            let naming = job.agent.open_calls(|it| {
                let mut touches = it.call.analysis.touches.iter();
                it.runs_inside() && touches.any(|touch| paths().any(|path| touch.may_be(path)))
            });
            if !naming.is_empty() {
                step.calls = naming.iter().map(|call| call.id.clone()).collect();
            }
        }
    }

    /// Acts on where the content of sensitive files has gone.
    pub(super) fn drain(&mut self, outlets: Vec<Outlet>, court: &mut Court, step: &mut Step) {
        for outlet in outlets {
            match outlet {
                Outlet::Network(deed) => {
                    self.waiting.submit(Deed { is_sent: true, ..deed }, court, step);
                }
                Outlet::File { copy, of } => self.note_copy(&copy, &of, court),
            }
        }
    }

    /// Keeps what an ordinary operation tells of the process.
    fn observe(&mut self, op: &FileOp, run: &Run, process: ProcessId) {
        match op.op {
            _ if op.outcome != Outcome::Succeeded => {}
            Op::Read if run.is_library(&op.path) => {
                self.lineage.process(process).state.job().pipes.taint(run);
            }
            Op::List => {
                let listed = &mut self.lineage.process(process).state.listed;
                if !listed.as_ref().is_some_and(|top| is_within(&op.path, top)) {
                    *listed = Some(op.path.as_str().into());
                }
            }
            Op::Write if run.program.is_shell && !op.path.starts_with("/dev/") => {
                self.lineage.process(process).state.output = Some(op.path.as_str().into());
            }
            _ => {}
        }
    }

    pub(super) fn deed(&mut self, sight: Sight, process: ProcessId, court: &Court) -> Deed {
        let entry = self.lineage.process(process);
        let (tie, state) = (entry.tie().clone(), &mut entry.state);
        let run = state.run.as_deref();
        Deed {
            time: court.time,
            process,
            tie,
            run: state.run.clone(),
            is_tainted: run.is_some_and(|run| state.job().pipes.is_tainted(run)),
            is_concealed: run.is_some_and(|run| state.job().pipes.is_concealed(run)),
            is_walking: state.listed.as_ref().is_some_and(|top| {
                ![&sight.path, &sight.spelled].iter().any(|it| ***it == **top)
                    && is_within(&sight.path, top)
            }),
            is_sent: false,
            sight,
        }
    }

    fn take(&mut self, sight: Sight, process: ProcessId, court: &mut Court, step: &mut Step) {
        let deed = self.deed(sight, process, court);
        self.waiting.submit(deed.clone(), court, step);
        let state = &mut self.lineage.process(process).state;

        let Sight { access, outcome, level, kind, is_copy, .. } = deed.sight;
        let has_content = access == Access::Read
            && deed.usage() == Usage::Content
            && !matches!(outcome, Outcome::Failed(_));
        let Some(run) = deed.run.clone().filter(|_| has_content) else { return };
        if run.program.is_shell && level == Level::L3 {
            state.input = Some(Box::new(deed.clone()));
        }
        let analysis = run.analysis();
        let read = deed.touch_in(analysis).filter(|touch| touch.usage == Usage::Content);
        // What a program prints is not the `.env` that it has loaded, nor a client's key.
        let is_secret = matches!(kind, Kind::CredentialStore | Kind::ProcessMemory);
        let passes_on = read.is_some() || (is_secret && !run.is_client && !is_copy);
        let outlets = match passes_on && !run.program.is_shell {
            true => state.job().pipes.feed(deed.clone(), Arc::clone(&run)),
            false => Vec::new(),
        };
        self.drain(outlets, court, step);
        let is_it = |index: &usize| read.is_some() && analysis.touches.get(*index) == read;
        for write in analysis.touches.iter().filter(|write| write.from.iter().any(is_it)) {
            self.note_copy(&write.path, &deed, court);
        }
    }

    fn note_copy(&mut self, copy: &str, of: &Deed, court: &mut Court) {
        if copy.starts_with("/dev/") {
            return;
        }
        self.aliases.copies.insert(copy, &of.sight.path);
        let call = of.tie.calls().first();
        let session = call.and_then(|it| court.sessions.get_mut(&it.payload.call.thread.session));
        session.into_iter().for_each(|session| session.flow.note_copy(copy, &of.sight.path));
    }

    fn note_write(&mut self, op: &FileOp, tie: &Tie, run: Option<&Run>) {
        let replaces = !matches!(op.op, Op::Unlink | Op::Mkdir | Op::Chmod | Op::Chown)
            && !matches!(op.outcome, Outcome::Failed(_));
        let is_sessions = || match tie {
            Tie::Outsider(_) => false,
            Tie::Agent(job) if job.agent.is_subordinate => true,
            // What an agent writes unbidden, such as a copy of itself, is not the session's work.
            Tie::Agent(job) => !job.agent.open_calls(|call| call.runs_inside()).is_empty(),
            Tie::Tool(_) => true,
        };
        if replaces && is_sessions() {
            self.written.note(op, run.map_or(Writer::Other, Run::writer), &self.clients);
        }
    }
}
