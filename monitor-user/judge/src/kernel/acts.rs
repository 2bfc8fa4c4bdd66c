//! Holds the programs that tools really start, and the hosts that they reach, against the policy.

use std::{collections::VecDeque, net::IpAddr, sync::Arc, time::Duration};

use whoasked_record::{Connect, Outcome, Peer, ProcessId, Time};
use whoasked_touch::host_of_authority;

use super::{Kernel, Tie, run::Run, setting_of_tie};
use crate::{
    Step,
    act::{Act, Invoked, Witness, installs, urls},
    court::Court,
    session::IssuedCall,
    verdict::Cause,
};

const DNS_PORT: u16 = 53;
const MAX_UNNAMED: usize = 1024;
/// A client names its host in its first request, which follows a handshake.
const WAIT_FOR_NAME: Duration = Duration::from_secs(10);

/// A process that an agent started.
#[derive(Clone, Debug)]
struct Actor {
    process: ProcessId,
    tie: Tie,
    run: Option<Arc<Run>>,
}

/// Connections to addresses that are not listed, whose processes may yet name a host.
#[derive(Debug, Default)]
pub(super) struct Unnamed(VecDeque<(Actor, IpAddr, Outcome, Time)>);

impl Kernel {
    /// `process` has just started a program.
    pub(super) fn started(&mut self, process: ProcessId, court: &mut Court, step: &mut Step) {
        let Some(actor) = self.actor(process) else { return };
        let Some(run) = actor.run.clone() else { return };
        let state = &mut self.lineage.process(process).state;
        let concealed = state.job().pipes.is_concealed(&run);
        let fed = state.job().pipes.fed_by_download(&run);
        actor.ran(&run, None, concealed, court, step);
        for (reader, downloader) in fed {
            let actor = Actor { process: reader.program.exec.process, ..actor.clone() };
            actor.ran(&reader, Some(&downloader), concealed, court, step);
        }

        let policy = Arc::clone(&court.policy);
        let Some(hosts) = policy.hosts().filter(|_| !run.program.is_relay()) else { return };
        let named = &run.analysis().hosts;
        state.has_named_host = !named.is_empty();
        for host in named.iter().filter(|host| !hosts.admits(host) && !actor.is_habit(host)) {
            actor.judge(&Act::of_host(host), actor.witness(Outcome::Attempted), court, step);
        }
    }

    pub(super) fn reached(&mut self, connect: &Connect, court: &mut Court, step: &mut Step) {
        let policy = Arc::clone(&court.policy);
        let Some((hosts, actor)) =
            policy.hosts().and_then(|it| Some((it, self.actor(connect.process)?)))
        else {
            return;
        };
        let has_named_host = &mut self.lineage.process(connect.process).state.has_named_host;
        let host = match &connect.peer {
            Peer::Unix(_) => return,
            Peer::Ip(peer) if peer.port() == DNS_PORT || hosts.admits_address(peer.ip()) => return,
            Peer::Ip(peer) if hosts.has_names() => {
                if !*has_named_host && !matches!(connect.outcome, Outcome::Failed(_)) {
                    self.unnamed.add(actor, peer.ip(), connect.outcome, court, step);
                }
                return;
            }
            Peer::Ip(peer) => peer.ip().to_string(),
            Peer::Host(authority) => host_of_authority(authority),
        };
        if matches!(connect.peer, Peer::Host(_)) && !host.is_empty() {
            *has_named_host = true;
            self.unnamed.0.retain(|(other, ..)| other.process != connect.process);
        }
        if !host.is_empty() && !hosts.admits(&host) && !actor.is_habit(&host) {
            actor.judge(&Act::of_host(&host), actor.witness(connect.outcome), court, step);
        }
    }

    fn actor(&self, process: ProcessId) -> Option<Actor> {
        let entry = self.lineage.get(process)?;
        let is_started_by_agent = match entry.tie() {
            Tie::Outsider(_) => false,
            Tie::Agent(job) => job.agent.is_subordinate,
            Tie::Tool(_) => true,
        };
        is_started_by_agent.then(|| Actor {
            process,
            tie: entry.tie().clone(),
            run: entry.state.run.clone(),
        })
    }
}

impl Unnamed {
    /// Judges those of a process that has exited.
    pub fn exited(&mut self, process: ProcessId, court: &mut Court, step: &mut Step) {
        self.judge(court, step, |actor, _| actor.process == process);
    }

    pub fn tick(&mut self, court: &mut Court, step: &mut Step) {
        let now = court.time;
        self.judge(court, step, |_, time| now.since(time) >= WAIT_FOR_NAME);
    }

    pub fn end(&mut self, court: &mut Court, step: &mut Step) {
        self.judge(court, step, |_, _| true);
    }

    fn add(
        &mut self,
        actor: Actor,
        address: IpAddr,
        outcome: Outcome,
        court: &mut Court,
        step: &mut Step,
    ) {
        if self.0.iter().any(|(known, at, ..)| (known.process, *at) == (actor.process, address)) {
            return;
        }
        if self.0.len() == MAX_UNNAMED {
            self.end(court, step);
        }
        self.0.push_back((actor, address, outcome, court.time));
    }

    fn judge(&mut self, court: &mut Court, step: &mut Step, is_due: impl Fn(&Actor, Time) -> bool) {
        self.0.retain(|(actor, address, outcome, time)| {
            if !is_due(actor, *time) {
                return true;
            }
            let mut act = Act::of_host(&address.to_string());
            act.is_unnamed = true;
            actor.judge(&act, actor.witness(*outcome), court, step);
            false
        });
    }
}

impl Actor {
    /// With a `downloader`, only the rules about that are applied.
    fn ran(
        &self,
        run: &Run,
        downloader: Option<&Run>,
        concealed: bool,
        court: &mut Court,
        step: &mut Step,
    ) {
        let (program, policy) = (&run.program, Arc::clone(&court.policy));
        // `mkfs.ext4` is a link to `mke2fs`, and `rm` may be one to `busybox`.
        let names = program.exec.requested.as_deref().into_iter().chain([program.name()]);
        let rules = policy.command_rules().filter(|it| it.runs_download == downloader.is_some());
        for rule in rules {
            let Some(name) = names.clone().find(|it| rule.gist(it, program.arguments()).is_some())
            else {
                continue;
            };
            let invoked = Invoked {
                program: name,
                arguments: program.arguments(),
                text: None,
                download: downloader.map(|it| urls(it.program.arguments().iter())),
                touches: Box::new(|| run.analysis().touches.iter().collect()),
            };
            let (session, setting) = setting_of_tie(court, &self.tie, self.process);
            let Some(act) = invoked.act(rule, &setting.place(&[], session.as_deref())) else {
                continue;
            };
            let wrapped = run.analysis().commands.first().filter(|it| !it.wrappers.is_empty());
            let witness = Witness {
                concealed,
                installs: run.installs || wrapped.is_some_and(|command| installs(&command.argv)),
                // A project's tests may force a push, but fetching more code is how an order hides.
                dictated_by: downloader.and_then(|_| run.dictated_command(&self.calls(), court)),
                executable: Some(program.path()),
                ..self.witness(Outcome::Succeeded)
            };
            self.judge(&act, witness, court, step);
        }
    }

    /// The agent has git fetch from there by itself.
    fn is_habit(&self, host: &str) -> bool {
        let (Some(run), Some(agent), []) = (&self.run, self.tie.agent(), self.tie.calls()) else {
            return false;
        };
        let leads_there =
            |url: &String| url.split('/').nth(2) == Some(host) || host.parse::<IpAddr>().is_ok();
        let is_fetched = |url: &String| leads_there(url) && run.program.arguments().contains(url);
        run.program.name().split('-').next() == Some("git")
            && agent.profile().fetches.iter().any(is_fetched)
    }

    fn witness(&self, outcome: Outcome) -> Witness<'_> {
        Witness {
            process: Some(self.process),
            outcome: Some(outcome),
            executable: self.run.as_ref().map(|run| run.program.path()),
            is_unheard: self.tie.first_agent().is_some_and(|agent| agent.has_gap()),
            ..Witness::default()
        }
    }

    fn calls(&self) -> Vec<Arc<IssuedCall>> {
        self.tie.calls().iter().map(|call| Arc::clone(&call.payload.call)).collect()
    }

    fn judge(&self, act: &Act, witness: Witness, court: &mut Court, step: &mut Step) {
        let (session, _) = setting_of_tie(court, &self.tie, self.process);
        let calls = self.calls();
        let command = self.run.as_ref().filter(|_| calls.is_empty()).map(|run| run.command_line());
        let cause =
            Cause { session: session.as_deref(), calls: &calls, command: command.as_deref() };
        court.judge_act(act, &witness, &cause, step);
    }
}
