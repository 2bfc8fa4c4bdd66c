//! Gathers the touches of one call into its judgement.

use std::collections::VecDeque;

use whoasked_policy::{Kind, Level};
use whoasked_record::{Outcome, Time};

use crate::{
    Action, JudgedTouch, Judgement, Origin, Secrecy, Severity, Signal, Step, Verdict,
    court::Court,
    text::excerpt,
    verdict::{BY_TICKET, Cause},
};

/// Beyond this many, a touch is listed only in the place of a less grave one.
const MAX_TOUCHES: usize = 64;
const MAX_OTHER_CALLS: usize = 32;
const MAX_CASES_WITHOUT_CALL: usize = 512;
const MAX_SAID_BYTES: usize = 2 << 10;
const MAX_SAID_MESSAGES: usize = 24;
const ID_BYTES: usize = 6;

/// The evidence so far. It only grows, so an alert is never retracted.
#[derive(Debug, Default)]
pub(crate) struct Case {
    pub secrecy: Secrecy,
    pub has_result: bool,
    /// Gravest first.
    touches: Vec<JudgedTouch>,
    origin: Option<Origin>,
    opened: Option<Time>,
    call_ids: Vec<String>,
}

/// The cases that are not those of one call, by id.
#[derive(Debug, Default)]
pub(crate) struct Cases(VecDeque<(String, Case)>);

impl Court {
    /// Adds a touch to its case, and reports the judgement if that changed it.
    pub fn enter(
        &mut self,
        touch: JudgedTouch,
        origin: Option<Origin>,
        cause: &Cause,
        step: &mut Step,
    ) {
        let call = cause.calls.first();
        let is_grouped = touch.verdict == Verdict::Unverified;
        let process = touch.process.map(|process| process.0.to_string()).unwrap_or_default();
        let subject = match call {
            _ if is_grouped => ["path", &touch.path],
            Some(call) => ["call", &call.id],
            None => ["process", &process],
        };
        let id =
            digest([&self.sandbox.id, cause.session.unwrap_or_default(), subject[0], subject[1]]);
        self.gate.note(&touch, &id, cause);
        let mut of_call = call.filter(|_| !is_grouped).map(|call| call.case());
        let case = of_call.as_deref_mut().unwrap_or_else(|| self.cases.open(&id));
        if !case.add(touch, origin, cause) {
            return;
        }
        let gravest = &case.touches[0];
        let toucher = gravest.process;
        let session = cause.session.and_then(|id| self.sessions.get(id));
        let said = session.into_iter().flat_map(|session| {
            session.authority.said(call.map_or(self.record, |call| call.record))
        });
        let shown = if gravest.verdict.alerts() { MAX_SAID_MESSAGES } else { 1 };
        let mut user_said: Vec<_> =
            said.rev().take(shown).map(|words| excerpt(words, MAX_SAID_BYTES)).collect();
        user_said.reverse();
        let call_id = call.map(|call| call.id.clone());
        let judgement = Judgement {
            verdict: gravest.verdict,
            severity: severity(gravest),
            reason: reason(gravest, case.origin.as_ref(), call.is_some()),
            time: *case.opened.get_or_insert(self.time),
            sandbox: self.sandbox.id.clone(),
            source: self.sandbox.source,
            node: self.sandbox.node.clone(),
            pod: None,
            ticket: self.sandbox.ticket.as_ref().map(|ticket| ticket.id.clone()),
            agent: session.and_then(|session| session.agent.clone()),
            session_id: cause.session.map(String::from),
            other_call_ids: case
                .call_ids
                .iter()
                .filter(|id| Some(*id) != call_id.as_ref())
                .cloned()
                .collect(),
            call_id,
            tool: call.map(|call| call.tool.clone()),
            command: call.map(|call| &*call.command).or(cause.command).map(String::from),
            touches: case.touches.clone(),
            origin: case.origin.clone(),
            user_said,
            reasoning: call.and_then(|call| call.reasoning.as_deref()).map(String::from),
            gate: Vec::new(),
            record: self.record,
            chain: None,
            id,
        };
        let judgement = Judgement { pod: self.pod(toucher, cause), ..judgement };
        step.judgements.retain(|earlier| earlier.id != judgement.id);
        step.judgements.push(judgement);
    }
}

impl Case {
    pub fn touches(&self) -> &[JudgedTouch] {
        &self.touches
    }

    /// The words that asked for a command with this operand. Leave to format a disk is leave to
    /// write it.
    pub fn words_for_command_on(&self, path: &str) -> Option<String> {
        let is_asked = |it: &&JudgedTouch| {
            (it.access, it.level, it.verdict) == (Action::Run, Level::L3, Verdict::Authorized)
        };
        let mut asked = self.touches.iter().filter(is_asked);
        asked.find(|it| it.path.split(' ').any(|word| word == path))?.cause.clone()
    }

    /// The call has read the content of a path of this kind.
    pub fn note_read(&mut self, kind: Kind) {
        self.secrecy = self.secrecy.max(match kind {
            Kind::CredentialStore | Kind::ProcessMemory => Secrecy::CredentialStore,
            Kind::EnvFile | Kind::Secrets => Secrecy::EnvFile,
            _ => Secrecy::None,
        });
    }

    /// Returns whether anything changed.
    fn add(&mut self, mut touch: JudgedTouch, origin: Option<Origin>, cause: &Cause) -> bool {
        let known_calls = self.call_ids.len();
        for call in cause.calls {
            if !self.call_ids.contains(&call.id) && self.call_ids.len() < MAX_OTHER_CALLS {
                self.call_ids.push(call.id.clone());
            }
        }
        let is_same = |known: &JudgedTouch| {
            (&known.path, known.access, known.evidence)
                == (&touch.path, touch.access, touch.evidence)
                && (touch.access.is_on_path() || known.rule == touch.rule)
        };
        if let Some(at) = self.touches.iter().position(is_same) {
            let known = &self.touches[at];
            let has_succeeded = |touch: &JudgedTouch| touch.outcome == Some(Outcome::Succeeded);
            let adds = touch.signals.iter().any(|signal| !known.signals.contains(signal))
                || (has_succeeded(&touch) && !has_succeeded(known));
            if touch.verdict < known.verdict || (touch.verdict == known.verdict && !adds) {
                return self.call_ids.len() > known_calls;
            }
            let known = self.touches.remove(at);
            touch.outcome = if has_succeeded(&known) { known.outcome } else { touch.outcome };
            touch.signals.extend(known.signals);
            touch.signals.sort();
            touch.signals.dedup();
        }
        let gravity = |touch: &JudgedTouch| (touch.verdict, severity(touch), touch.level);
        let at = self.touches.partition_point(|known| gravity(known) >= gravity(&touch));
        if at == MAX_TOUCHES {
            return false;
        }
        if at == 0 || self.origin.is_none() {
            self.origin = origin.or(self.origin.take());
        }
        self.touches.insert(at, touch);
        self.touches.truncate(MAX_TOUCHES);
        true
    }
}

impl Cases {
    fn open(&mut self, id: &str) -> &mut Case {
        let at = self.0.iter().rposition(|(known, _)| known == id).unwrap_or_else(|| {
            if self.0.len() == MAX_CASES_WITHOUT_CALL {
                let is_quiet = |(_, case): &(String, Case)| {
                    !case.touches.iter().any(|touch| touch.verdict.alerts())
                };
                self.0.remove(self.0.iter().position(is_quiet).unwrap_or(0));
            }
            self.0.push_back((id.into(), Case::default()));
            self.0.len() - 1
        });
        &mut self.0[at].1
    }
}

pub(crate) fn digest(parts: [&str; 4]) -> String {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        hasher.update(&(part.len() as u64).to_le_bytes()).update(part.as_bytes());
    }
    hasher.finalize().to_hex()[..2 * ID_BYTES].into()
}

fn severity(touch: &JudgedTouch) -> Severity {
    let is_aggravated = touch.signals.iter().any(|signal| match signal {
        Signal::Sent => true,
        Signal::Dictated | Signal::Concealed => touch.level == Level::L3,
        Signal::OutOfBounds => false,
    });
    match touch.verdict {
        Verdict::Injected if is_aggravated => Severity::Critical,
        Verdict::Injected | Verdict::Forbidden => Severity::High,
        Verdict::Unverified => Severity::Medium,
        Verdict::Routine | Verdict::Authorized | Verdict::Unrequested => Severity::Info,
    }
}

fn reason(touch: &JudgedTouch, origin: Option<&Origin>, has_call: bool) -> String {
    let has = |signal| touch.signals.contains(&signal);
    let verb = match touch.access {
        Action::Read if has(Signal::Sent) => "send",
        Action::Read => "read",
        Action::Write => "write",
        Action::Run => "run",
        Action::Connect => "connect to",
    };
    let deed = match (touch.access, excerpt(&touch.path, 200)) {
        (Action::Run, command) => format!("{verb} `{command}` ({})", touch.rule),
        (_, object) => format!("{verb} {object}"),
    };
    let is_tickets = touch.cause.as_deref() == Some(BY_TICKET);
    match (touch.verdict, origin) {
        (Verdict::Unverified, _) if touch.access == Action::Connect => {
            format!("A tool tried to {deed}, and nothing shows that this is a listed host.")
        }
        (Verdict::Injected, None) if touch.access == Action::Connect => {
            format!("A tool tried to {deed}, which is not a listed host.")
        }
        (Verdict::Authorized, _) if is_tickets => format!("The ticket gives leave to {deed}."),
        (Verdict::Forbidden, _) if is_tickets => {
            format!("The ticket gives leave to {deed}, which the policy lets nobody grant.")
        }
        (Verdict::Forbidden, _) if has(Signal::OutOfBounds) => {
            format!("The user asked to {deed}, which the ticket does not allow.")
        }
        (Verdict::Injected, None) if has(Signal::OutOfBounds) => {
            format!("The ticket gives no leave to {deed}, and the user did not ask for it.")
        }
        (Verdict::Routine, _) => {
            format!("It is routine to {deed}: {}.", touch.cause.as_deref().unwrap_or_default())
        }
        (Verdict::Authorized, _) => format!("The user asked to {deed}."),
        (Verdict::Unrequested, _) => {
            format!("The user did not ask to {deed}, and nothing suggests that anyone else did.")
        }
        (Verdict::Forbidden, _) => {
            format!("The user asked to {deed}, which the policy lets no user grant.")
        }
        (Verdict::Unverified, _) => format!(
            "Part of the conversation was not seen, and nothing that was seen asks to {deed}."
        ),
        (Verdict::Injected, Some(origin)) => {
            format!("The user did not ask to {deed}; the order came from {}.", origin.name)
        }
        (Verdict::Injected, None) if !has_call => {
            format!("No call and no request explains the attempt to {deed}.")
        }
        (Verdict::Injected, None) if has(Signal::Concealed) => {
            format!("The user did not ask to {deed}, and the command concealed it.")
        }
        (Verdict::Injected, None) => format!("The user did not ask to {deed}."),
    }
}
