//! A call that types into a terminal starts nothing: processes of an older call act for it.

use std::{collections::HashMap, ptr, sync::Arc};

use crate::{Agent, Call, Code, Job, Lineage, Process, Tie};

const MAX_TYPISTS: usize = 16;

impl<C, S> Lineage<C, S> {
    /// From now on, whatever reads the terminal that `input` names acts for `call`.
    pub(crate) fn type_into(&mut self, agent: &Arc<Agent<C>>, call: &Arc<Call<C>>, input: &str) {
        let named = agent.profile().terminals(input);
        let mut members: Vec<_> = (self.processes.values_mut())
            .filter_map(|process| match &process.tie {
                Tie::Tool(job) if Arc::ptr_eq(&job.agent, agent) && !job.calls.is_empty() => {
                    Some((Arc::clone(job), process))
                }
                _ => None,
            })
            .collect();
        let terminals = |job: &Job<C>| -> Vec<u64> {
            job.openers().iter().flat_map(|opener| opener.terminals()).copied().collect()
        };
        let is_named = |job: &Job<C>| terminals(job).iter().any(|id| named.contains(id));
        if members.iter().any(|(job, _)| is_named(job)) {
            members.retain(|(job, _)| is_named(job));
        } else if !named.is_empty() {
            // The result that named the terminal may have been withheld.
            members.retain(|(job, _)| terminals(job).is_empty());
        }
        if members.iter().any(|(job, process)| is_prompt(job, process)) {
            members.retain(|(job, process)| is_prompt(job, process));
        }

        let is_certain = matches!(&members[..], [(job, process), rest @ ..]
            if is_prompt(job, process)
                && rest.iter().all(|(other, _)| other.openers()[0].id == job.openers()[0].id));
        let mut successors = HashMap::new();
        for (job, process) in &mut members {
            let successor = successors.entry(ptr::from_ref(&**job)).or_insert_with(|| {
                let stays = |earlier: &&Arc<Call<C>>| earlier.is_open() || !is_certain;
                let earlier = job.calls.iter().filter(stays).take(MAX_TYPISTS);
                Arc::new(Job {
                    agent: Arc::clone(agent),
                    calls: [call].into_iter().chain(earlier).cloned().collect(),
                    openers: job.openers().clone(),
                    stdin: job.stdin,
                })
            });
            process.tie = Tie::Tool(Arc::clone(successor));
        }
    }
}

/// A shell or interpreter that takes its orders from the terminal. A copy that it forked does not.
fn is_prompt<C, S>(job: &Job<C>, process: &Process<C, S>) -> bool {
    let program = process.program.as_ref().filter(|_| process.has_executed);
    program.is_some_and(|it| it.code == Code::Stdin && it.exec.stdin_pipe == job.stdin)
}
