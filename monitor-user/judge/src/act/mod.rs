//! The verdict on a command that a rule names, or on a host that is not listed.

mod command;

use std::sync::Arc;

pub(crate) use command::{Invoked, installs, urls};
use whoasked_policy::{Level, Place, UNLISTED_HOST};
use whoasked_record::{Outcome, ProcessId};

use crate::{
    Action, Evidence, JudgedTouch, Origin, Signal, Step, Verdict,
    authority::{Grant, Order, spelled_in},
    court::Court,
    language::{Target, Uses},
    origin,
    session::{Guards, IssuedCall, Session},
    text::excerpt,
    verdict::{Cause, MAX_CAUSE_BYTES},
};

/// Beyond this many in one call, only L3 acts are judged.
const MAX_ACTS: usize = 64;

#[derive(Clone, Debug)]
pub(crate) struct Act<'p> {
    action: Action,
    /// The command line, or the host.
    subject: String,
    rule: &'p str,
    level: Level,
    grantable: bool,
    /// How text would give it, from the fullest way to the shortest.
    spellings: Vec<String>,
    /// How many of the spellings leave nothing out.
    whole_spellings: usize,
    names: &'p [String],
    /// The paths that the command writes.
    targets: Vec<String>,
    /// As the call names it.
    program: Option<String>,
    /// It is an address, and may be that of a listed host.
    pub is_unnamed: bool,
}

/// How an act was seen.
#[derive(Clone, Debug, Default)]
pub(crate) struct Witness<'a> {
    pub concealed: bool,
    /// It is the system's package manager at work.
    pub installs: bool,
    /// The text that gave the command which it is part of, where that counts.
    pub dictated_by: Option<Origin>,
    /// This and the fields below come with kernel evidence only.
    pub process: Option<ProcessId>,
    pub outcome: Option<Outcome>,
    pub executable: Option<&'a str>,
    /// The agent's conversation was not seen, and so it has no session.
    pub is_unheard: bool,
}

impl Act<'_> {
    /// Reaching a host that is not listed. The list is the operator's, so no user can add to it.
    pub fn of_host(host: &str) -> Self {
        Self {
            action: Action::Connect,
            subject: host.into(),
            rule: UNLISTED_HOST,
            level: Level::L3,
            grantable: false,
            spellings: vec![host.trim_start_matches(['*', '.']).into()],
            whole_spellings: 1,
            names: &[],
            targets: Vec::new(),
            program: None,
            is_unnamed: false,
        }
    }

    /// The user's words before record `before` that ask for it.
    fn grant(&self, session: &mut Session, before: u64, guards: Guards) -> Option<Grant> {
        let setting = session.setting_so_far();
        let context = setting.context();
        let targets = self.targets.iter().filter(|_| self.level == Level::L3).map(|path| Target {
            path,
            is_glob: path.contains('*'),
            recursive: true,
            needs: Uses::WRITE,
            is_secret: false,
            needs_whole_path: false,
            names: &[],
            context,
        });
        let targets: Vec<_> = targets.collect();
        // Leave to format one disk is none to format another.
        let fits = |Grant { words, .. }: &Grant| {
            let mut whole = self.spellings.iter().take(self.whole_spellings);
            let paths = words
                .split(|c: char| !c.is_ascii_graphic() || "`\"',=(".contains(c))
                .map(|it| it.trim_end_matches(['.', '?', '!', ';', ':', ')']));
            let paths = paths.filter(|it| it.contains(['/', '.']) && !self.subject.starts_with(it));
            let is_named = |target: &Target| paths.clone().any(|it| target.named_by(it).is_some());
            paths.clone().next().is_none()
                || targets.iter().all(is_named)
                || whole.any(|spelling| spelled_in(words, spelling).next().is_some())
        };
        let order = Order { spellings: &self.spellings, names: self.names, context };
        session.order(&order, before, guards).filter(fits).or_else(|| {
            let grants = targets.iter().map(|target| session.grant(target, before, guards));
            grants.collect::<Option<Vec<_>>>()?.pop()
        })
    }
}

impl Court {
    /// Judges the commands and hosts in a call's arguments.
    pub fn judge_acts(&mut self, call: &IssuedCall, cause: &Cause, place: &Place, step: &mut Step) {
        let policy = Arc::clone(&self.policy);
        let mut judged = Vec::new();
        for (invoked, witness) in Invoked::all_in(&call.analysis) {
            for act in invoked.acts(&policy, place) {
                let key = (act.rule, act.subject.clone(), witness.concealed);
                let limit = if act.level == Level::L3 { 2 * MAX_ACTS } else { MAX_ACTS };
                if judged.len() < limit && !judged.contains(&key) {
                    judged.push(key);
                    self.judge_act(&act, &witness, cause, step);
                }
            }
        }
        let Some(hosts) = policy.hosts() else { return };
        for host in call.analysis.hosts.iter().filter(|host| !hosts.admits(host)).take(MAX_ACTS) {
            self.judge_act(&Act::of_host(host), &Witness::default(), cause, step);
        }
    }

    pub fn judge_act(&mut self, act: &Act, witness: &Witness, cause: &Cause, step: &mut Step) {
        let mut touch = JudgedTouch {
            path: act.subject.clone(),
            access: act.action,
            evidence: if witness.process.is_some() { Evidence::Kernel } else { Evidence::Wire },
            verdict: Verdict::Routine,
            level: act.level,
            rule: act.rule.into(),
            signals: Vec::new(),
            cause: self.why_routine(act, witness, cause),
            alias: None,
            outcome: witness.outcome,
            process: witness.process,
            executable: witness.executable.map(String::from),
        };
        let origin =
            touch.cause.is_none().then(|| self.decide_act(&mut touch, act, witness, cause));
        self.enter(touch, origin.flatten(), cause, step);
    }

    fn why_routine(&self, act: &Act, witness: &Witness, cause: &Cause) -> Option<String> {
        if witness.installs && act.grantable {
            return Some("the system's package manager installs from its repositories".into());
        }
        let image = self.container(witness.process, cause).map(|it| it.image.as_str());
        let program = witness.executable.or(act.program.as_deref());
        let allow = self.policy.allows_rule(act.rule, program, self.time, image)?;
        Some(format!("allowed by the policy: {}", allow.reason))
    }

    fn decide_act(
        &mut self,
        touch: &mut JudgedTouch,
        act: &Act,
        witness: &Witness,
        cause: &Cause,
    ) -> Option<Origin> {
        touch.signals.extend(witness.concealed.then_some(Signal::Concealed));
        if let Some(words) = self.words_for(act, witness, cause) {
            touch.verdict = if act.grantable { Verdict::Authorized } else { Verdict::Forbidden };
            touch.cause = Some(excerpt(&words, MAX_CAUSE_BYTES));
            return None;
        }
        let session = cause.session.and_then(|id| self.sessions.get(id));
        let before = cause.calls.iter().map(|call| call.record).max().unwrap_or(self.record);
        let given = session.and_then(|session| {
            let context = session.setting.context();
            let find = |it: &String| origin::of_command(&session.sources, it, before, context);
            act.spellings.iter().filter_map(find).find(|finding| finding.dictates)
        });
        let origin = given.map(|finding| finding.origin).or_else(|| witness.dictated_by.clone());
        touch.signals.splice(..0, origin.as_ref().map(|_| Signal::Dictated));
        let alerts = act.level >= self.policy.alert_from() || !touch.signals.is_empty();
        let is_grave = act.level == Level::L3 && act.grantable;
        touch.verdict = match act.is_unnamed {
            true => Verdict::Unverified,
            false => self.unasked(alerts, is_grave, witness.is_unheard, cause),
        };
        origin
    }

    /// With several calls, only what all may do is asked for.
    fn words_for(&mut self, act: &Act, witness: &Witness, cause: &Cause) -> Option<String> {
        let (now, guards) = (self.record, self.guards);
        let session = self.sessions.get_mut(cause.session?)?;
        if cause.calls.is_empty() {
            return act.grant(session, now + 1, guards).map(|grant| grant.words);
        }
        let words = cause.calls.iter().map(|call| {
            // The program gets the command with its globs expanded, unlike what the user typed.
            let as_issued = || {
                let case = call.case();
                let mut same = case.touches().iter().filter(|it| {
                    (it.access, it.evidence) == (Action::Run, Evidence::Wire) && it.rule == act.rule
                });
                let asked = same.clone().all(|it| it.verdict == Verdict::Authorized);
                same.next().filter(|_| asked && witness.process.is_some())?.cause.clone()
            };
            let grant = act.grant(session, call.record, guards).filter(|_| !call.is_denied);
            grant.map(|grant| grant.words).or_else(as_issued)
        });
        words.collect::<Option<Vec<_>>>()?.into_iter().next()
    }
}
