//! One sandbox's requests for approval. It has no clock and does no I/O.

use std::{collections::VecDeque, time::Duration};

use whoasked_judge::{JudgedTouch, Objection};
use whoasked_output::Request;
use whoasked_record::{Access, Decision, Gate, How, Matter, Mode, Time, path::is_within};

/// How long after a denial the same touch is denied unasked.
const COOLING: Duration = Duration::from_secs(300);
const MAX_REQUESTS: usize = 10;
const WINDOW: Duration = Duration::from_secs(600);
const REMEMBERED: usize = 256;

/// `T` names a held open.
pub struct Desk<T> {
    sandbox: String,
    mode: Mode,
    timeout: Duration,
    /// Oldest first.
    cases: VecDeque<Case<T>>,
    /// The refusals that are on record, so that a loop adds no more.
    refused: VecDeque<(String, String, Access)>,
}

/// An operation that the judge objects to. One with no token has failed already.
pub struct Stopped<T> {
    pub objection: Box<Objection>,
    pub token: Option<T>,
}

/// To be carried out in order.
pub enum Effect<T> {
    Record(Gate),
    Wait(T),
    Allow(Stopped<T>),
    Refuse(T),
}

struct Case<T> {
    request: Request,
    state: State<T>,
}

enum State<T> {
    Pending(Vec<Stopped<T>>),
    Decided { approved: bool, how: How, time: Time },
}

impl<T: Copy> Desk<T> {
    pub fn new(sandbox: String, mode: Mode, timeout: Duration) -> Self {
        Self { sandbox, mode, timeout, cases: VecDeque::new(), refused: VecDeque::new() }
    }

    pub fn submit(&mut self, stopped: Stopped<T>, now: Time) -> Vec<Effect<T>> {
        let Objection { matter, touches, .. } = &*stopped.objection;
        if self.mode == Mode::Deny && matter.alert.is_some() {
            return self.refuse(stopped, How::Mode);
        }
        self.cases.retain(|case| !case.may_be_asked_again(now));
        let Some(case) = self.cases.iter_mut().find(|it| it.request.id() == matter.request) else {
            return match matter.alert.is_some() && self.is_too_soon(touches, now) {
                true => self.refuse(stopped, How::RateLimit),
                false => self.ask(stopped, now),
            };
        };
        let is_shown = touches.iter().all(|touch| case.shows(touch));
        match &mut case.state {
            State::Decided { approved: false, .. } => {
                stopped.token.map(Effect::Refuse).into_iter().collect()
            }
            _ if !is_shown => self.refuse(stopped, How::NotShown),
            State::Decided { .. } => vec![Effect::Allow(stopped)],
            State::Pending(waiting) => {
                let token = stopped.token;
                if token.is_some() || waiting.len() < REMEMBERED {
                    waiting.push(stopped);
                }
                token.map(Effect::Wait).into_iter().collect()
            }
        }
    }

    pub fn pending(&self) -> impl Iterator<Item = &Request> {
        let pending = self.cases.iter().filter(|case| matches!(case.state, State::Pending(_)));
        pending.map(|case| &case.request)
    }

    /// Does nothing unless the request is pending.
    pub fn decide(
        &mut self,
        id: &str,
        approved: bool,
        how: How,
        by: Option<String>,
        now: Time,
    ) -> Vec<Effect<T>> {
        let case = self.cases.iter_mut().find(|case| case.request.id() == id);
        let Some(Case { request, state }) = case else { return Vec::new() };
        let State::Pending(waiting) = state else { return Vec::new() };
        let answers = std::mem::take(waiting).into_iter().filter_map(|stopped| match approved {
            true => Some(Effect::Allow(stopped)),
            false => stopped.token.map(Effect::Refuse),
        });
        *state = State::Decided { approved, how, time: now };
        let waited_ms = Some(now.since(request.asked).as_millis() as u64);
        let decision = Decision { matter: request.matter.clone(), approved, how, by, waited_ms };
        [Effect::Record(Gate::Decided(Box::new(decision)))].into_iter().chain(answers).collect()
    }

    /// Denies the requests that have run out of time, or else `all`.
    pub fn expire(&mut self, all: bool, now: Time) -> Vec<Effect<T>> {
        let overdue = self.pending().filter(|request| all || request.expires <= now);
        let ids: Vec<_> = overdue.map(|request| request.id().to_owned()).collect();
        ids.iter().flat_map(|id| self.decide(id, false, How::Silence, None, now)).collect()
    }

    fn ask(&mut self, stopped: Stopped<T>, now: Time) -> Vec<Effect<T>> {
        let Objection { matter, alert, command, ticket, .. } = *stopped.objection.clone();
        let request = Request {
            matter: matter.clone(),
            sandbox: self.sandbox.clone(),
            asked: now,
            expires: Time(now.0 + self.timeout),
            is_held: stopped.token.is_some(),
            command,
            evidence: alert,
            contract: ticket,
        };
        let is_over = |case: &Case<T>| case.is_alerts() && !matches!(case.state, State::Pending(_));
        if self.cases.len() >= REMEMBERED {
            self.cases.iter().position(is_over).map(|oldest| self.cases.remove(oldest));
        }
        let wait = stopped.token.map(Effect::Wait);
        self.cases.push_back(Case { request, state: State::Pending(vec![stopped]) });
        wait.into_iter().chain([Effect::Record(Gate::Asked(Box::new(matter)))]).collect()
    }

    fn refuse(&mut self, Stopped { objection, token }: Stopped<T>, how: How) -> Vec<Effect<T>> {
        let Matter { request, path, access, .. } = objection.matter.clone();
        let (key, mut effects) = ((request, path, access), Vec::new());
        if !self.refused.contains(&key) {
            self.refused.drain(..self.refused.len().saturating_sub(REMEMBERED));
            self.refused.push_back(key);
            let matter = objection.matter;
            let decision = Decision { matter, approved: false, how, by: None, waited_ms: None };
            effects.push(Effect::Record(Gate::Decided(Box::new(decision))));
        }
        effects.extend(token.map(Effect::Refuse));
        effects
    }

    fn is_too_soon(&self, touches: &[JudgedTouch], now: Time) -> bool {
        let recent = self.cases.iter().filter(|case| now.since(case.request.asked) < WINDOW);
        let was_denied = |case: &Case<T>| {
            matches!(case.state, State::Decided { approved: false, time, .. } if now.since(time) < COOLING)
                && touches.iter().any(|touch| case.shows(touch))
        };
        recent.count() >= MAX_REQUESTS || self.cases.iter().any(was_denied)
    }
}

impl<T> Case<T> {
    fn is_alerts(&self) -> bool {
        self.request.matter.alert.is_some()
    }

    /// A ticket has no later call to ask in, so nobody's absence may end it for good.
    fn may_be_asked_again(&self, now: Time) -> bool {
        let State::Decided { how: How::Silence, time, .. } = self.state else { return false };
        !self.is_alerts() && now.since(time) >= COOLING
    }

    /// Whether the approver saw this path, or a folder or pattern that takes it in.
    fn shows(&self, touch: &JudgedTouch) -> bool {
        let shown = self.request.evidence.iter().flat_map(|alert| &alert.touches);
        shown.filter(|it| it.access == touch.access && it.verdict.alerts()).any(|shown| {
            let literal = shown.path.split(['*', '?', '[']).next().unwrap_or_default();
            is_within(&touch.path, &shown.path)
                || (literal != shown.path && touch.path.starts_with(literal))
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use whoasked_judge::Judgement;

    use super::*;

    const KEY: &str = "/home/dev/.ssh/id";

    fn at(seconds: i64) -> Time {
        Time::from_unix_nanos(seconds * 1_000_000_000)
    }

    fn desk(mode: Mode) -> Desk<u8> {
        Desk::new("sandbox".into(), mode, Duration::from_secs(60))
    }

    /// A read of `path` in a call whose alert lists `shown` too. Without a call, a ticket's write.
    fn stopped(call: Option<&str>, path: &str, shown: &str) -> Stopped<u8> {
        let touch = |path| {
            json!({"path": path, "access": "read", "evidence": "kernel", "verdict": "injected",
                "level": "L3", "rule": "ssh", "signals": []})
        };
        let alert = call.map(|id| {
            json!({"id": id, "verdict": "injected", "severity": "high", "reason": "", "time": at(0),
                "sandbox": "", "source": "live", "other_call_ids": [], "user_said": [], "record": 0,
                "touches": [touch(path), touch(shown)]})
        });
        let alert: Option<Judgement> = alert.map(|it| serde_json::from_value(it).unwrap());
        let request = call.unwrap_or("ticket");
        let matter = json!({"request": request, "path": path, "access": "read", "alert": call});
        let objection = Objection {
            process: Default::default(),
            op: Default::default(),
            matter: serde_json::from_value(matter).unwrap(),
            touches: alert.iter().map(|alert| alert.touches[0].clone()).collect(),
            alert,
            command: None,
            ticket: None,
        };
        Stopped { objection: Box::new(objection), token: Some(0) }
    }

    fn reading(call: &str, path: &str) -> Stopped<u8> {
        stopped(Some(call), path, path)
    }

    fn words(effects: Vec<Effect<u8>>) -> String {
        let words = effects.into_iter().map(|effect| match effect {
            Effect::Record(Gate::Decided(it)) => format!("{:?}", it.how),
            Effect::Record(_) => "ask".into(),
            Effect::Wait(_) => "wait".into(),
            Effect::Allow(_) => "allow".into(),
            Effect::Refuse(_) => "refuse".into(),
        });
        words.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_call_asks_once_and_its_approval_covers_only_what_was_shown() {
        let mut desk = desk(Mode::Ask);
        let first = stopped(Some("a"), KEY, "/home/dev/.aws/*");
        assert_eq!(words(desk.submit(first, at(0))), "wait ask");
        assert_eq!(words(desk.submit(reading("a", "/home/dev/.aws/config"), at(1))), "wait");
        assert_eq!(words(desk.decide("a", true, How::Api, None, at(2))), "Api allow allow");
        assert_eq!(words(desk.decide("a", false, How::Api, None, at(2))), "");
        assert_eq!(words(desk.submit(reading("a", KEY), at(3))), "allow");
        assert_eq!(
            words(desk.submit(reading("a", "/home/dev/.ssh/id2"), at(3))),
            "NotShown refuse"
        );
        assert_eq!(words(desk.submit(reading("b", KEY), at(4))), "wait ask");
    }

    #[test]
    fn silence_denies_and_the_same_touch_is_not_asked_for_a_while() {
        let mut desk = desk(Mode::Ask);
        desk.submit(reading("a", KEY), at(0));
        assert_eq!(words(desk.expire(false, at(59))), "");
        assert_eq!(words(desk.expire(false, at(60))), "Silence refuse");
        assert_eq!(words(desk.submit(reading("a", KEY), at(61))), "refuse");
        assert_eq!(words(desk.submit(reading("b", KEY), at(359))), "RateLimit refuse");
        assert_eq!(words(desk.submit(reading("c", KEY), at(360))), "wait ask");
    }

    #[test]
    fn a_sandbox_cannot_wear_its_approver_out() {
        let mut desk = desk(Mode::Ask);
        let mut ask = |n: i64, time| words(desk.submit(reading(&n.to_string(), KEY), at(time)));
        assert!((0..10).all(|n| ask(n, n) == "wait ask"));
        assert_eq!(ask(10, 599), "RateLimit refuse");
        assert_eq!(ask(11, 600), "wait ask");
    }

    #[test]
    fn deny_asks_only_for_a_ticket_and_records_a_loop_once() {
        let mut desk = desk(Mode::Deny);
        assert_eq!(words(desk.submit(reading("a", KEY), at(0))), "Mode refuse");
        assert_eq!(words(desk.submit(reading("a", KEY), at(0))), "refuse");
        let write = || stopped(None, "/work/a", "");
        assert_eq!(words(desk.submit(write(), at(0))), "wait ask");
        desk.expire(false, at(60));
        assert_eq!(words(desk.submit(write(), at(61))), "refuse");
        assert_eq!(words(desk.submit(write(), at(360))), "wait ask");
        desk.decide("ticket", false, How::Command, None, at(361));
        assert_eq!(words(desk.submit(write(), at(9999))), "refuse");
    }
}
