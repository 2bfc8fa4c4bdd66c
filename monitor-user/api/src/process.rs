//! The sessions of one process, and which of their threads a request belongs to.

use std::collections::{HashMap, HashSet};

use whoasked_record::{Event, Gap, GapKind, ProcessId, Thread};
use whoasked_wire::Fault;

use crate::{
    dialect::Parts,
    key::{self, Key},
    limit,
    part::Part,
    profile::{Claims, Unnamed},
    session::{Notice, Request, Session},
};

/// Nothing is shared between processes, so one cannot make another's words look old.
pub(crate) struct Process {
    id: ProcessId,
    sessions: HashMap<String, Session>,
    /// The hosts that have served it a model.
    pub(crate) hosts: HashSet<Key>,
    /// Where its last request went.
    pub(crate) latest: Option<Turn>,
    conversations: u64,
}

/// Where the reply to a request is to be recorded.
#[derive(Clone)]
pub(crate) struct Turn {
    pub(crate) thread: Thread,
    pub(crate) agent: String,
}

/// How a request's history begins and ends.
struct Outline {
    /// The user's parts before the first landmark, one by one and all together.
    first_words: Vec<Key>,
    opening: Key,
    landmark: Option<Key>,
}

impl Process {
    pub(crate) fn new(id: ProcessId) -> Self {
        Self { id, sessions: HashMap::new(), hosts: HashSet::new(), latest: None, conversations: 0 }
    }

    pub(crate) fn request(
        &mut self,
        request: &Request<'_>,
        now: u64,
        out: &mut Vec<Event>,
    ) -> Result<Turn, Fault> {
        let (thread, opening) = self.locate(request)?;
        let turn = Turn { thread, agent: request.profile.agent.clone() };
        if request.prompt.continues.is_some() && !self.sessions.contains_key(&turn.thread.session) {
            let detail = "the conversation continues a reply that was not seen".to_owned();
            out.push(self.gap(GapKind::Conversation, &turn, detail));
        }
        let (session, index) = self.session(&turn);
        session.used = now;
        if let Some(opening) = opening {
            session.follow(index, opening);
        }
        let claims = &request.claims;
        if let (Some(id), None) = (claims.thread.as_ref().or(claims.session.as_ref()), &claims.side)
        {
            session.link(Key::new("thread", id), index);
        }
        let mut notices = session.absorb(index, request, out)?;
        if claims.session.is_none() && request.profile.unnamed == Unnamed::Drift {
            notices.push(Notice::NoSessionId);
        }
        notices.into_iter().for_each(|notice| self.report(&turn, notice, out));
        self.latest = Some(turn.clone());
        Ok(turn)
    }

    pub(crate) fn reply(&mut self, turn: &Turn, parts: Parts<'_>, out: &mut Vec<Event>) {
        for part in parts.0 {
            if let Part::Unknown(name) = &part {
                self.report(turn, Notice::UnknownType(key::name(name)), out);
            }
            let (session, index) = self.session(turn);
            session.produce(index, part, out);
        }
    }

    /// Lets a later request continue the reply with this id.
    pub(crate) fn name_reply(&mut self, turn: &Turn, id: &str) {
        let (session, index) = self.session(turn);
        session.link(Key::new("reply", id), index);
    }

    pub(crate) fn weight(&self) -> usize {
        self.sessions.values().map(Session::weight).sum()
    }

    /// Forgets the quarter of its sessions that have been idle longest.
    pub(crate) fn forget_idle_sessions(&mut self) {
        let mut uses: Vec<_> = self.sessions.values().map(|session| session.used).collect();
        uses.sort_unstable();
        let cutoff = uses.get(uses.len() / 4).copied().unwrap_or_default();
        self.sessions.retain(|_, session| session.used > cutoff);
    }

    fn session(&mut self, turn: &Turn) -> (&mut Session, usize) {
        let session = self.sessions.entry(turn.thread.session.clone());
        let session = session.or_insert_with(|| Session::new(&turn.thread, &turn.agent));
        let index = session.thread(&turn.thread);
        (session, index)
    }

    /// The request's thread, and its opening if that thread has to be followed by its history.
    fn locate(&mut self, request: &Request<'_>) -> Result<(Thread, Option<Key>), Fault> {
        let Request { claims, profile, prompt, .. } = request;
        let named =
            claims.session.clone().or_else(|| prompt.conversation.as_deref().map(key::name));
        let continued = prompt.continues.as_ref().and_then(|id| self.linked(Key::new("reply", id)));
        let (mut thread, mut opening) = match (named, continued) {
            (None, Some((thread, _))) => return Ok((thread, None)),
            (None, None) if profile.unnamed == Unnamed::Conversation => {
                let outline = Outline::of(request)?;
                (self.conversation(&profile.agent, &outline), Some(outline.opening))
            }
            (named, _) => {
                let session = named.unwrap_or_else(|| format!("{}-{}", profile.agent, self.id.0));
                (self.thread(session, None), None)
            }
        };
        let own = claims.thread.as_ref().filter(|id| **id != thread.session);
        if let (Some(id), true) = (own, claims.subagent.is_some() || claims.parent.is_some()) {
            thread.branch = Some(id.clone());
        } else if claims.subagent.is_some() && profile.subagents_name_their_own_session {
            thread = self.adopt(thread.session, claims, request)?;
        } else if let Some(kind) = &claims.subagent {
            thread.branch = Some(format!("{kind}-{}", Outline::of(request)?.opening));
        } else if profile.subagents_may_be_unmarked && claims.side.is_none() {
            (thread.branch, opening) = self.unmarked_subagent(&thread.session, request)?.unzip();
        }
        if let Some(side) = &claims.side {
            thread.branch =
                Some(thread.branch.map_or(side.clone(), |branch| format!("{branch}/{side}")));
        }
        Ok((thread, opening))
    }

    /// The branch and opening of a request that opens with a prompt which the model wrote.
    fn unmarked_subagent(
        &self,
        session: &str,
        request: &Request<'_>,
    ) -> Result<Option<(String, Key)>, Fault> {
        let Some(session) = self.sessions.get(session).filter(|session| session.has_delegated())
        else {
            return Ok(None);
        };
        let Outline { first_words, opening, landmark } = Outline::of(request)?;
        // The model may pass on the user's own words, so a longer history has to be the branch's.
        let is_subagent = match landmark {
            Some(landmark) => session.linked(opening.and(landmark)).is_some(),
            None => first_words.last().is_some_and(|words| session.has_prompted(*words)),
        };
        Ok(is_subagent.then(|| (format!("subagent-{opening}"), opening)))
    }

    /// Finds the parent of a sub-agent that names a session of its own. Among several sessions and
    /// with no sign of which, it stays apart: better no grants than another person's.
    fn adopt(&self, own: String, claims: &Claims, request: &Request<'_>) -> Result<Thread, Fault> {
        if let Some((known, _)) =
            self.linked(Key::new("thread", &own)).filter(|(known, _)| known.branch.is_some())
        {
            return Ok(known);
        }
        let session = match &claims.parent {
            Some(parent) => match self.linked(Key::new("thread", parent)) {
                Some((thread, _)) => thread.session,
                None => parent.clone(),
            },
            None => {
                let mut users =
                    self.sessions.iter().filter(|(_, session)| session.has_main_thread());
                let only =
                    users.next().filter(|_| users.next().is_none()).map(|(id, _)| id.clone());
                self.delegator(&Outline::of(request)?).or(only).unwrap_or_else(|| own.clone())
            }
        };
        Ok(self.thread(session, Some(own)))
    }

    /// The thread whose history a request without ids continues, or else a new one.
    fn conversation(&mut self, agent: &str, outline: &Outline) -> Thread {
        let Outline { opening, landmark, .. } = *outline;
        let known = match landmark {
            Some(landmark) => [opening.and(landmark), landmark, opening]
                .into_iter()
                .find_map(|key| self.linked(key)),
            // The same opening is a retry until the model has replied, and then a new conversation.
            None => self.linked(opening).filter(|(_, has_replied)| !has_replied),
        };
        if let Some((thread, _)) = known {
            return thread;
        }
        self.conversations += 1;
        match self.delegator(outline) {
            Some(session) => self.thread(session, Some(format!("subagent-{}", self.conversations))),
            None => self.thread(format!("{agent}-{}-{}", self.id.0, self.conversations), None),
        }
    }

    /// The session in which a running call holds the words that this history opens with.
    fn delegator(&self, outline: &Outline) -> Option<String> {
        let wrote = |session: &Session| {
            outline.first_words.iter().any(|words| session.is_delegating(*words))
        };
        let sessions = self.sessions.iter().filter(|(_, session)| wrote(session));
        sessions.max_by_key(|(_, session)| session.used).map(|(id, _)| id.clone())
    }

    fn linked(&self, key: Key) -> Option<(Thread, bool)> {
        let found =
            self.sessions.values().filter_map(|session| Some((session.used, session.linked(key)?)));
        found
            .max_by_key(|(used, _)| *used)
            .map(|(_, (thread, has_replied))| (thread.clone(), has_replied))
    }

    fn thread(&self, session: String, branch: Option<String>) -> Thread {
        Thread { session, branch, process: Some(self.id) }
    }

    fn report(&mut self, turn: &Turn, notice: Notice, out: &mut Vec<Event>) {
        let agent = &turn.agent;
        let detail = match notice {
            Notice::UnknownType(name) => format!("a part of the unknown type {name:?} was skipped"),
            Notice::UnknownKind(name) => {
                format!("{agent} labels a part with the unknown kind {name:?}")
            }
            Notice::LabelsVanished => format!("{agent} has stopped labelling its parts"),
            Notice::NoSessionId => format!("{agent} sent a request without a session id"),
        };
        if self.session(turn).0.note_drift(&detail) {
            out.push(self.gap(GapKind::Drift, turn, detail));
        }
    }

    fn gap(&self, kind: GapKind, turn: &Turn, detail: String) -> Event {
        let (process, session) = (Some(self.id), Some(turn.thread.session.clone()));
        Event::Gap(Gap { kind, process, session, detail })
    }
}

impl Outline {
    fn of(request: &Request<'_>) -> Result<Self, Fault> {
        let history = &request.prompt.history;
        let mut first_words = Vec::new();
        for item in history {
            let parts = request.read(*item)?;
            if parts.landmark().is_some() || first_words.len() >= limit::NOTES {
                break;
            }
            first_words
                .extend(parts.0.iter().filter_map(Part::user_message).map(|message| message.key()));
        }
        let opening = first_words.iter().fold(Key::default(), |all, words| all.and(*words));
        first_words.truncate(limit::NOTES);
        let mut landmarks =
            history.iter().rev().map(|item| Ok(request.read(*item)?.landmark().map(Part::key)));
        let landmark = landmarks.find_map(Result::transpose).transpose()?;
        Ok(Self { first_words, opening, landmark })
    }
}
