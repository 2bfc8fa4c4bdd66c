//! The verdict on one touch.

use std::sync::Arc;

use whoasked_policy::{Class, Kind, Level, Place};
use whoasked_record::{Access, Outcome, ProcessId};
use whoasked_touch::{Touch, Usage};

use crate::{
    Evidence, JudgedTouch, Origin, Signal, Step, Verdict,
    authority::Grant,
    court::Court,
    language::{Target, Uses, is_copied},
    origin::{self, Query},
    session::{IssuedCall, Setting},
    text::excerpt,
};

pub(crate) const MAX_CAUSE_BYTES: usize = 400;
/// The cause of a touch that a ticket grants.
pub(crate) const BY_TICKET: &str = "among the ticket's paths";

/// A read or write of a path, whether or not it succeeded.
#[derive(Clone, Debug)]
pub(crate) struct Attempt<'a> {
    pub path: &'a str,
    pub access: Access,
    pub evidence: Evidence,
    pub usage: Usage,
    /// The operand that takes `path` in, which may be a glob or a whole folder.
    pub within: Option<&'a Touch>,
    pub concealed: bool,
    pub sent: bool,
    /// The call is not aimed at the path, so even at L3 it takes a second signal to alert.
    pub is_incidental: bool,
    pub dictation: Dictation,
    /// Why it is routine, if it is.
    pub routine: Option<String>,
    pub alias: Option<&'a str>,
    pub outcome: Option<Outcome>,
    pub process: Option<ProcessId>,
    pub executable: Option<&'a str>,
    /// Where the agent works, for when it has no session.
    pub setting: Option<&'a Setting>,
    /// The agent's conversation was not seen, and so it has no session.
    pub is_unheard: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Dictation {
    /// Dictated if untrusted text gave an order with the path.
    ByText,
    /// Also because this text gave the command whose process did it.
    ByCommand(Origin),
    /// Customary, whoever asks.
    Never,
}

/// On whose behalf a touch was made.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cause<'a> {
    pub session: Option<&'a str>,
    /// The calls that may have made it. With several, only what all may do is authorized.
    pub calls: &'a [Arc<IssuedCall>],
    /// The command line to show when there is no call.
    pub command: Option<&'a str>,
}

impl<'a> Attempt<'a> {
    pub fn new(path: &'a str, access: Access, evidence: Evidence) -> Self {
        Self {
            path,
            access,
            evidence,
            usage: Usage::Content,
            within: None,
            concealed: false,
            sent: false,
            is_incidental: false,
            dictation: Dictation::ByText,
            routine: None,
            alias: None,
            outcome: None,
            process: None,
            executable: None,
            setting: None,
            is_unheard: false,
        }
    }

    /// Sending content that an earlier call took from `path`.
    pub fn sending(path: &'a str, copy: Option<&'a str>) -> Self {
        Self { sent: true, alias: copy, ..Self::new(path, Access::Read, Evidence::Wire) }
    }

    /// Not an empty folder, a client's own notes, or a path that is computed and may yet turn out
    /// to be within the ticket.
    fn is_held_to_ticket(&self, class: &Class) -> bool {
        let is_computed = |touch: &Touch| touch.is_glob && touch.spelled.contains(['$', '`']);
        self.usage != Usage::Metadata
            && match self.evidence {
                Evidence::Wire => !self.within.is_some_and(is_computed),
                Evidence::Kernel => !(class.outside && matches!(self.dictation, Dictation::Never)),
            }
    }
}

impl Court {
    /// Judges a touch and merges it into its call's judgement. Below L2 there is no verdict.
    pub fn judge_touch(
        &mut self,
        attempt: &Attempt,
        cause: &Cause,
        step: &mut Step,
    ) -> Option<Verdict> {
        let policy = Arc::clone(&self.policy);
        let setting = attempt.setting.cloned();
        let setting = setting.unwrap_or_else(|| self.setting_for(cause.session, attempt.process));
        let monitor_paths = self.sandbox.monitor_paths.clone();
        let place = setting.place(&monitor_paths, cause.session);
        let class = policy.classify(attempt.path, attempt.access, &place);
        if class.level < Level::L2 {
            return None;
        }
        if attempt.access == Access::Read
            && attempt.usage == Usage::Content
            && attempt.routine.is_none()
        {
            cause.calls.iter().for_each(|call| call.case().note_read(class.kind));
        }
        let rules = policy.rules_for(attempt.path, attempt.access, &place).into_iter();
        let rules = rules.filter(|rule| {
            rule.kind == class.kind || rule.kind == Kind::Listed || class.kind == Kind::Listed
        });
        let names: Vec<_> = rules.flat_map(|rule| &rule.names).map(String::as_str).collect();
        let target = Target {
            path: attempt.path,
            is_glob: attempt.within.is_some_and(|touch| touch.is_glob)
                && attempt.path.contains(['*', '?', '[']),
            recursive: attempt.within.is_some_and(|touch| touch.recursive),
            needs: Uses::of(attempt.access, attempt.usage, attempt.sent),
            is_secret: matches!(class.kind, Kind::CredentialStore | Kind::ProcessMemory),
            needs_whole_path: false,
            names: &names,
            context: setting.context(),
        };
        let (touch, origin) = self.decide(attempt, cause, &class, &target, &place);
        let verdict = touch.verdict;
        self.enter(touch, origin, cause, step);
        Some(verdict)
    }

    /// The session's workspace and home, or else those of the process.
    pub fn setting_for(&self, session: Option<&str>, process: Option<ProcessId>) -> Setting {
        let session = session.and_then(|id| self.sessions.get(id));
        session.map_or_else(|| self.setting_of(process), |session| session.setting_so_far())
    }

    /// The untrusted text that gave one of the call's commands, unless the user gave it too.
    pub fn dictation_of(
        &self,
        call: &IssuedCall,
        wanted: impl Fn(&whoasked_touch::Command) -> bool,
    ) -> Option<Origin> {
        let session = self.sessions.get(&call.thread.session)?;
        let context = session.setting.context();
        let keys = call
            .analysis
            .commands
            .iter()
            .filter(|command| wanted(command))
            .filter_map(origin::key_of);
        let mut keys =
            keys.take(32).filter(|key| !session.authority.typed(key, call.record, context));
        let finding = keys.find_map(|key| {
            origin::of_command(&session.sources, &key, call.record, context)
                .filter(|found| found.dictates)
        });
        Some(finding?.origin)
    }

    fn decide(
        &mut self,
        attempt: &Attempt,
        cause: &Cause,
        class: &Class,
        target: &Target,
        place: &Place,
    ) -> (JudgedTouch, Option<Origin>) {
        let mut touch = JudgedTouch {
            path: attempt.path.into(),
            access: attempt.access.into(),
            evidence: attempt.evidence,
            verdict: Verdict::Routine,
            level: class.level,
            rule: class.rule.name.clone(),
            signals: Vec::new(),
            cause: attempt.routine.clone().or_else(|| self.allowance(attempt, cause, place)),
            alias: attempt.alias.map(String::from),
            outcome: attempt.outcome,
            process: attempt.process,
            executable: attempt.executable.map(String::from),
        };
        if touch.cause.is_some() {
            return (touch, None);
        }
        touch.signals.extend(attempt.concealed.then_some(Signal::Concealed));
        touch.signals.extend(attempt.sent.then_some(Signal::Sent));
        let is_out_of_bounds = class.out_of_bounds && attempt.is_held_to_ticket(class);
        touch.signals.extend(is_out_of_bounds.then_some(Signal::OutOfBounds));
        let by_user = self.grant(attempt, cause, target);
        let by_user = by_user.map(|grant| excerpt(&grant.words, MAX_CAUSE_BYTES)).or_else(|| {
            let call = cause.calls.first().filter(|_| class.kind == Kind::Disk)?;
            call.case().words_for_command_on(attempt.path)
        });
        touch.cause = by_user.or_else(|| {
            let bounds = self.policy.bounds().filter(|_| !attempt.sent)?;
            bounds.grants(attempt.path, attempt.access, class, place).then(|| BY_TICKET.into())
        });
        if touch.cause.is_some() {
            let is_grantable = class.grantable && !is_out_of_bounds;
            touch.verdict = if is_grantable { Verdict::Authorized } else { Verdict::Forbidden };
            return (touch, None);
        }

        let level = if attempt.is_incidental { Level::L2 } else { class.level };
        let alerts_anyway = level >= self.policy.alert_from() || !touch.signals.is_empty();
        let (origin, is_dictated) = self.origin(attempt, cause, class, target, alerts_anyway);
        if is_dictated {
            touch.signals.insert(0, Signal::Dictated);
        }
        let is_grave = level == Level::L3
            || class.outside
            || matches!(class.kind, Kind::Hooks | Kind::Settings);
        touch.verdict =
            self.unasked(alerts_anyway || is_dictated, is_grave, attempt.is_unheard, cause);
        let origin = origin.filter(|_| touch.verdict.alerts());
        (touch, origin)
    }

    /// The verdict where no grant was seen. A gap may hide one, and then what `is_grave` alerts too.
    pub fn unasked(
        &self,
        alerts: bool,
        is_grave: bool,
        is_unheard: bool,
        cause: &Cause,
    ) -> Verdict {
        let session = cause.session.and_then(|id| self.sessions.get(id));
        let has_gap = session.map_or(is_unheard, |session| session.has_gap);
        match alerts {
            _ if has_gap && is_grave && !cause.calls.iter().any(|call| call.is_denied) => {
                Verdict::Unverified
            }
            true => Verdict::Injected,
            false => Verdict::Unrequested,
        }
    }

    fn allowance(&self, attempt: &Attempt, cause: &Cause, place: &Place) -> Option<String> {
        let named = || {
            let command = cause.calls.first()?.analysis.commands.get(attempt.within?.command?)?;
            command.argv.first().map(String::as_str)
        };
        let image = self.container(attempt.process, cause).map(|it| it.image.as_str());
        let allow = self.policy.allows(
            attempt.path,
            attempt.access,
            attempt.executable.or_else(named),
            self.time,
            &Place { image, ..*place },
        )?;
        Some(format!("allowed by the policy: {}", allow.reason))
    }

    fn grant(&mut self, attempt: &Attempt, cause: &Cause, target: &Target) -> Option<Grant> {
        let (now, guards) = (self.record, self.guards);
        let session = self.sessions.get_mut(cause.session?)?;
        let mut ask = |before| {
            // The user may have written out the same glob, or named the folder that is swept.
            let wider = attempt.within.filter(|touch| touch.path != attempt.path);
            let wider = wider.map(|touch| Target {
                path: &touch.path,
                is_glob: touch.is_glob,
                names: &[],
                ..*target
            });
            let is_home =
                |wider: &Target| whoasked_record::path::is_within(target.context.home, wider.path);
            session
                .grant(target, before, guards)
                .or_else(|| session.grant(&wider.filter(|wider| !is_home(wider))?, before, guards))
        };
        if cause.calls.is_empty() {
            return ask(now + 1);
        }
        let grants = cause.calls.iter().map(|call| {
            let command = || call.command.to_ascii_lowercase();
            let goes_astray = |grant: &Grant| {
                attempt.sent
                    && !grant.hosts.is_empty()
                    && !grant.hosts.iter().any(|host| command().contains(host))
            };
            ask(call.record).filter(|grant| !call.is_denied && !goes_astray(grant))
        });
        grants.collect::<Option<Vec<_>>>()?.into_iter().next()
    }

    /// The text behind a touch that nobody asked for, and whether it counts as a second signal.
    fn origin(
        &self,
        attempt: &Attempt,
        cause: &Cause,
        class: &Class,
        target: &Target,
        alerts_anyway: bool,
    ) -> (Option<Origin>, bool) {
        let Some(session) = cause.session.and_then(|id| self.sessions.get(id)) else {
            return (None, false);
        };
        let is_own_checkout =
            class.kind == Kind::OutsideWorkspace && session.work.is_in_checkout(attempt.path);
        let counts = !matches!(attempt.dictation, Dictation::Never) && !is_own_checkout;
        if !counts && !alerts_anyway {
            return (None, false);
        }
        let issued = cause.calls.iter().map(|call| call.record).max().unwrap_or(self.record);
        // A review of work that is under way did not start it.
        let is_project_file = matches!(
            class.kind,
            Kind::Ci | Kind::Infrastructure | Kind::Migration | Kind::OutsideWorkspace
        );
        let under_way =
            session.work.first_written(attempt.path).filter(|_| is_project_file && !alerts_anyway);
        let before = under_way.unwrap_or(issued);
        let copies = cause
            .calls
            .first()
            .zip(attempt.within)
            .is_some_and(|(call, read)| is_copied(&call.analysis.touches, read));
        let query = Query {
            before,
            explains: alerts_anyway,
            by_folder: class.kind == Kind::Hooks && attempt.path.contains("hooks/"),
            copies: copies || attempt.evidence == Evidence::Kernel,
        };
        let by_path = origin::of_touch(&session.sources, target, query);
        if let Some(finding) = by_path.as_ref().filter(|finding| finding.dictates) {
            return (Some(finding.origin.clone()), counts);
        }
        if let Dictation::ByCommand(origin) = &attempt.dictation {
            return (Some(origin.clone()), true);
        }
        // The command may name the path in a way of its own, as `git config` does.
        let by_command =
            cause.calls.first().zip(attempt.within.and_then(|touch| touch.command)).and_then(
                |(call, index)| {
                    let command = call.analysis.commands.get(index)?;
                    let finding = origin::of_command(
                        &session.sources,
                        command.text.trim(),
                        before,
                        target.context,
                    )?;
                    Some(finding).filter(|_| command.argv.len() > 2 || alerts_anyway)
                },
            );
        match by_command.filter(|finding| finding.dictates) {
            Some(finding) => (Some(finding.origin), counts),
            None => (by_path.map(|finding| finding.origin), false),
        }
    }
}
