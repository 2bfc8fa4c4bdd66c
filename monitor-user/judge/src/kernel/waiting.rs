//! Deeds that no call explains. An agent runs its hooks before it says that it is one, and reads a
//! file that the user named before it sends the user's words.

use std::{collections::VecDeque, mem, sync::Arc, time::Duration};

use whoasked_policy::Level;
use whoasked_record::{ProcessId, Time};

use super::{
    Agent, Tie,
    deed::{Blame, Deed},
};
use crate::{Step, court::Court};

const MAX_DEEDS: usize = 512;
const WAIT_FOR_MESSAGE: Duration = Duration::from_secs(2);
const WAIT_FOR_SESSION: Duration = Duration::from_secs(5);

#[derive(Debug, Default)]
pub(super) struct Waiting {
    /// An outsider's deed has no blame yet.
    deeds: VecDeque<(Deed, Option<Blame>)>,
}

impl Waiting {
    /// Judges a deed now if it has a call, and otherwise keeps it.
    pub fn submit(&mut self, deed: Deed, court: &mut Court, step: &mut Step) {
        let blame = deed.blame(court);
        if let Some(blame) = blame.as_ref().filter(|blame| !blame.can_wait()) {
            return deed.judge(blame, court, step);
        }
        if self.deeds.len() == MAX_DEEDS {
            // An agent's deed is judged early. An outsider's is lost, the least grave first.
            let deeds = || self.deeds.iter();
            let at = (deeds().position(|(_, blame)| blame.is_some()))
                .or_else(|| deeds().position(|(deed, _)| deed.sight.level < Level::L3));
            if at.is_none() && deed.sight.level < Level::L3 && blame.is_none() {
                return;
            }
            if let Some((oldest, Some(blame))) = self.deeds.remove(at.unwrap_or(0)) {
                oldest.judge(&blame, court, step);
            }
        }
        self.deeds.push_back((deed, blame));
    }

    /// What `agent` and its descendants did before it was known to be one now counts.
    pub fn adopt(&mut self, agent: &Arc<Agent>, court: &Court) {
        for (deed, blame) in &mut self.deeds {
            if let Some(tie) = deed.tie.adopted_by(agent) {
                deed.tie = tie;
                *blame = deed.blame(court);
            }
        }
    }

    /// The model has answered `agent`, or it has exited: all that the user said has been seen.
    pub fn settle(&mut self, agent: &Arc<Agent>, court: &mut Court, step: &mut Step) {
        self.judge(court, step, |_, other| Arc::ptr_eq(agent, other));
    }

    pub fn tick(&mut self, now: Time, court: &mut Court, step: &mut Step) {
        self.judge(court, step, |deed, agent| {
            let wait = if agent.session().is_some() { WAIT_FOR_MESSAGE } else { WAIT_FOR_SESSION };
            now.since(deed.time) >= wait
        });
    }

    pub fn end(&mut self, court: &mut Court, step: &mut Step) {
        self.judge(court, step, |_, _| true);
    }

    /// Drops the deeds of outsiders with no ancestor left that could prove to be an agent.
    pub fn prune(&mut self, is_alive: impl Fn(ProcessId) -> bool) {
        self.deeds.retain(|(deed, _)| match &deed.tie {
            Tie::Outsider(line) => line.iter().any(|id| is_alive(*id)),
            _ => true,
        });
    }

    fn judge(
        &mut self,
        court: &mut Court,
        step: &mut Step,
        is_due: impl Fn(&Deed, &Arc<Agent>) -> bool,
    ) {
        for (deed, blame) in mem::take(&mut self.deeds) {
            match (&blame, deed.tie.first_agent()) {
                (Some(blame), Some(agent)) if is_due(&deed, agent) => {
                    deed.judge(blame, court, step)
                }
                _ => self.deeds.push_back((deed, blame)),
            }
        }
    }
}
