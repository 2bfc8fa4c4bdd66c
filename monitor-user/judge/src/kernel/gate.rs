//! Judges an operation that the gate has stopped.

use std::sync::Arc;

use whoasked_policy::Level;
use whoasked_record::{Access, FileOp, Fork, Held, Op, ProcessId, path::absolute};

use super::{Issued, Kernel, Tie, setting_of_tie, sight::Scene};
use crate::{Step, court::Court, session::IssuedCall};

impl Kernel {
    /// A flood must not make a tool pass for an outsider.
    pub fn place_unrecorded(&mut self, held: &Held) {
        if let Some(parent) = held.under {
            let fork = Fork { process: held.process, parent, indirect: true };
            self.lineage.fork(&fork, |parent| parent.for_child(true));
        }
    }

    /// Judges its L3 touches at once. They cannot wait for a later message: the agent may be the
    /// one that is held.
    pub fn judge_at_gate(
        &mut self,
        process: ProcessId,
        op: &FileOp,
        court: &mut Court,
        step: &mut Step,
    ) {
        let Some(entry) = self.lineage.get(process) else { return };
        let (session, setting) = setting_of_tie(court, entry.tie(), process);
        let scene = Scene {
            policy: &court.policy,
            place: &setting.place(&self.monitor_paths, session.as_deref()),
            process,
            cwd: entry.state.run.as_ref().map_or("/", |run| &run.program.exec.cwd),
        };
        for sight in scene.sights(op, &self.aliases).into_iter().filter(|it| it.level == Level::L3)
        {
            let mut deed = self.deed(sight, process, court);
            let Some(blame) = deed.blame(court) else { continue };
            // The pipe that will carry the content away may not exist yet, but the call shows it.
            let mut touches = blame.calls.iter().filter_map(|call| deed.touch_in(&call.analysis));
            deed.is_sent = touches.any(|touch| touch.sent);
            deed.judge(&blame, court, step);
        }
    }

    /// An editor replaces a file by renaming a draft over it, which fanotify cannot stop. So a write
    /// beside an L3 path that the call's text writes is taken for a write of that path.
    pub fn drafted_by(&self, process: ProcessId, op: &FileOp, court: &Court) -> Option<FileOp> {
        let tie = self.lineage.get(process)?.tie();
        let (session, setting) = setting_of_tie(court, tie, process);
        let place = setting.place(&self.monitor_paths, session.as_deref());
        let is_grave = |path| court.policy.classify(path, Access::Write, &place).level == Level::L3;
        if !matches!(op.op, Op::Write | Op::ReadWrite) || is_grave(&op.path) {
            return None;
        }
        let calls = match tie {
            Tie::Agent(job) if job.calls.is_empty() => job.agent.open_calls(Issued::runs_inside),
            tie => tie.calls().to_vec(),
        };
        let folder = absolute(&op.path, "..");
        let target =
            calls.iter().flat_map(|call| &call.payload.call.analysis.touches).find(|it| {
                it.access == Access::Write
                    && absolute(&it.path, "..") == folder
                    && is_grave(&it.path)
            })?;
        let requested = Some(op.path.clone());
        Some(FileOp { op: Op::Write, path: target.path.clone(), requested, ..op.clone() })
    }

    /// Whether the process is exempt from the gate, and whether it is an agent.
    pub fn standing_at_gate(&self, id: ProcessId) -> (bool, bool) {
        let Some(process) = self.lineage.get(id) else { return (true, false) };
        let installs = process.state.run.as_ref().is_some_and(|run| run.installs);
        let is_agent = process.tie().agent().is_some_and(|agent| agent.process == id);
        (installs || matches!(process.tie(), Tie::Outsider(_)), is_agent)
    }

    /// The call that started the process, or else the last that its agent is still working on.
    pub fn likely_call(&self, process: ProcessId) -> Option<Arc<IssuedCall>> {
        let tie = self.lineage.get(process)?.tie();
        let open = || tie.agent()?.open_calls(|_| true).pop();
        tie.calls().first().cloned().or_else(open).map(|call| Arc::clone(&call.payload.call))
    }
}
