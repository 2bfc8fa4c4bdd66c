//! What was not seen, and words that reach an agent past its user.

use whoasked_lineage::Profiles;
use whoasked_record::{Connect, Gap, GapKind, Outcome, Peer, ProcessId, Sandbox};

use super::{Kernel, Tie};
use crate::{Note, Step, court::Court};

const MAX_ID_BYTES: usize = 80;

impl Kernel {
    pub(super) fn gap(&mut self, gap: &Gap, court: &mut Court, step: &mut Step) {
        self.written.has_gap |= gap.kind == GapKind::KernelEvents;
        step.calls = gap.process.map(|process| self.call_ids(process)).unwrap_or_default();
        match (gap.kind, gap.process) {
            (GapKind::UnseenRoute, Some(process)) => {
                self.report(gap, process, "took a route to files that is not watched", step);
            }
            (GapKind::KernelEvents, Some(process)) => {
                self.report(gap, process, "did more than could be recorded", step);
            }
            (GapKind::UnreadTls | GapKind::Conversation, Some(process)) => {
                let Some(agent) = self.lineage.miss(process) else { return };
                if gap.kind == GapKind::UnreadTls {
                    court.gap(&Gap { kind: GapKind::Conversation, ..gap.clone() });
                }
                self.waiting.adopt(&agent, court);
            }
            (GapKind::LateAttach, Some(process)) => self.lineage.join_late(process),
            (GapKind::LateAttach | GapKind::Conversation, None) if gap.session.is_none() => {
                let agents: Vec<_> = self.lineage.agents().map(|(id, _)| id).collect();
                agents.into_iter().for_each(|agent| self.lineage.join_late(agent));
            }
            _ => {}
        }
    }

    pub(super) fn take_profiles(&mut self, sandbox: &Sandbox, step: &mut Step) {
        match Profiles::with(&sandbox.process_profiles) {
            Ok(profiles) => self.lineage.profiles = profiles,
            Err(_) => {
                let text = "This release cannot read the process profiles that were in force.";
                step.notes.push(Note { session_id: None, text: text.into() });
            }
        }
    }

    /// Once a tool can send prompts to an agent, that agent's prompts are no longer the user's.
    pub(super) fn connect(&mut self, connect: &Connect, court: &mut Court, step: &mut Step) {
        let (Peer::Unix(socket), Some(caller)) = (&connect.peer, self.lineage.get(connect.process))
        else {
            return;
        };
        let is_started_by_agent = match caller.tie() {
            Tie::Outsider(_) => false,
            Tie::Agent(job) => job.agent.is_subordinate,
            Tie::Tool(job) => job.agent.session().is_some() || !job.agent.has_gap(),
        };
        let profile = self
            .lineage
            .profiles
            .of_socket(socket)
            .filter(|_| is_started_by_agent && !matches!(connect.outcome, Outcome::Failed(_)));
        let Some(profile) = profile else { return };
        for (process, _) in
            self.lineage.agents().filter(|(_, it)| it.profile().agent == profile.agent)
        {
            court.deny_authority(process);
        }
        let deed =
            "connected to the agent's control socket, so its prompts no longer grant anything";
        self.note(connect.process, deed, step);
    }

    /// Forgets the processes whose exits must have been lost.
    pub(super) fn trim(&mut self, court: &mut Court, step: &mut Step) {
        let forgotten = self.lineage.trim();
        if !forgotten.is_empty() {
            let text =
                "There are more processes than can be followed, so the oldest are forgotten.";
            step.notes.push(Note { session_id: None, text: text.into() });
        }
        forgotten.into_iter().for_each(|process| court.exit(process));
    }

    /// Once for each job and kind of gap.
    fn report(&mut self, gap: &Gap, process: ProcessId, deed: &str, step: &mut Step) {
        let Some(state) = self.lineage.get(process).map(|process| &process.state) else { return };
        if !state.job().noted_gaps.contains(&gap.kind) {
            state.job().noted_gaps.push(gap.kind);
            self.note(process, &format!("{deed}, so a touch may be missing"), step);
        }
    }

    fn note(&self, process: ProcessId, deed: &str, step: &mut Step) {
        let Some(tie) = self.lineage.get(process).map(|process| process.tie()) else { return };
        let Some(agent) = tie.first_agent() else { return };
        let is_plain = |id: &&str| {
            id.len() <= MAX_ID_BYTES
                && id.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
        };
        let ids: Vec<_> =
            tie.calls().iter().map(|call| call.id.as_str()).filter(is_plain).collect();
        let subject = match tie.calls() {
            [] => "The agent, or something that it started,".into(),
            _ if ids.is_empty() => "A call".into(),
            _ => format!("Call {}", ids.join(" or ")),
        };
        let called = tie.calls().first().map(|call| call.payload.call.thread.session.clone());
        let session_id = called.or_else(|| agent.session().as_deref().map(String::from));
        step.notes.push(Note { session_id, text: format!("{subject} {deed}.") });
    }
}
