//! Follows the model traffic on one connection.

use std::collections::{BTreeMap, VecDeque};

use whoasked_record::{Event, Gap, GapKind, ProcessId};
use whoasked_wire::{self as wire, Budget, Direction, Fault, Lease, Listener, limit::EXCHANGES};

use crate::{
    dialect::{Dialect, Drafts, Prompt},
    json::{Json, Object},
    key::{self, Key},
    limit,
    part::Part,
    process::{Process, Turn},
    profile::{Evidence, Profiles},
    session::Request,
};

/// Lives for one call into the connection.
pub(crate) struct Reader<'a> {
    pub(crate) process: &'a mut Process,
    pub(crate) status: &'a mut Status,
    pub(crate) profiles: &'a Profiles,
    pub(crate) budget: &'a Budget,
    pub(crate) direction: Direction,
    /// Counts the sandbox's model requests.
    pub(crate) clock: &'a mut u64,
    pub(crate) out: &'a mut Vec<Event>,
}

/// What a connection is known to carry.
pub(crate) struct Status {
    pub(crate) process: ProcessId,
    pub(crate) carried_model: bool,
    /// The host of its last request.
    host: Option<Key>,
    /// The open exchanges whose paths are a model API's.
    candidates: usize,
    /// Whether a gap has been recorded since the last request that was decoded.
    in_gap: bool,
}

impl Status {
    pub(crate) fn new(process: ProcessId) -> Self {
        Self { process, carried_model: false, host: None, candidates: 0, in_gap: false }
    }
}

/// One request and its reply, or one WebSocket.
pub(crate) struct Exchange {
    /// `None` once the body has shown that this is no model API.
    dialect: Option<Dialect>,
    headers: Vec<(String, String)>,
    is_socket: bool,
    model_in_path: Option<String>,
    /// A WebSocket answers the requests of each `stream_id` in order.
    lanes: BTreeMap<String, Lane>,
    _held: Lease,
}

struct Lane {
    waiting: VecDeque<Turn>,
    current: Option<Turn>,
    progress: Progress,
    drafts: Drafts,
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Idle,
    Begun,
    Created,
}

impl Listener for Reader<'_> {
    type Exchange = Exchange;

    fn open(&mut self, request: &wire::Request) -> Option<Exchange> {
        self.status.host = Some(Key::raw(request.host().unwrap_or_default()));
        let dialect = Dialect::of(request)?;
        let headers = self.profiles.keep(&request.headers);
        let mut held = self.budget.lease();
        let bytes = headers.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>();
        if let Err(fault) = held.grow(size_of::<Exchange>() + size_of::<Lane>() + bytes) {
            self.gap(fault);
            return None;
        }
        self.status.candidates += 1;
        let model =
            request.path().split_once("/models/").and_then(|(_, rest)| rest.split(':').next());
        Some(Exchange {
            dialect: Some(dialect),
            headers,
            is_socket: request.is_websocket(),
            model_in_path: model.map(key::name),
            lanes: BTreeMap::new(),
            _held: held,
        })
    }

    fn sent(&mut self, exchange: &mut Exchange, message: &[u8]) {
        if let Err(fault) = self.request(exchange, String::from_utf8_lossy(message).trim_start()) {
            self.gap(fault);
        }
    }

    fn received(&mut self, exchange: &mut Exchange, message: &[u8]) {
        if let Err(fault) = self.reply(exchange, String::from_utf8_lossy(message).trim_start()) {
            self.gap(fault);
        }
    }

    fn end(&mut self, exchange: Exchange) {
        self.status.candidates -= 1;
        exchange.lanes.into_values().for_each(|mut lane| self.finish(&mut lane));
    }

    fn fault(&mut self, fault: Fault) {
        let Status { carried_model, candidates, host, .. } = *self.status;
        let may_be_model = match (host, self.direction, fault) {
            (None, ..) | (.., Fault::UnseenRequest) => true,
            _ if carried_model || candidates > 0 => true,
            (_, Direction::Received, _) => false,
            // Telemetry and a model can share a host, and so a connection.
            (Some(host), Direction::Sent, Fault::Lost) => self.process.hosts.contains(&host),
            (_, Direction::Sent, _) => true,
        };
        if may_be_model {
            self.gap(fault);
        }
    }
}

impl Reader<'_> {
    fn request(&mut self, exchange: &mut Exchange, text: &str) -> Result<(), Fault> {
        let Some(dialect) = exchange.dialect else { return Ok(()) };
        let body = if text.starts_with('{') { Object::parse(text)? } else { Object::default() };
        let model = body.get("model").string().map(|model| key::name(&model));
        let body = dialect.unwrapped(body)?;
        let Some(prompt) = dialect.prompt(&body)? else {
            exchange.dialect = exchange.dialect.filter(|_| exchange.is_socket);
            return Ok(());
        };
        self.status.carried_model = true;
        if self.process.hosts.len() < limit::NOTES {
            self.process.hosts.extend(self.status.host);
        }

        let (headers, stale) = (&exchange.headers[..], exchange.is_socket);
        let last = prompt.history.last().map(|item| dialect.item(*item, None)).transpose()?;
        let words =
            last.iter().flat_map(|parts| &parts.0).filter_map(Part::user_message).next_back();
        let evidence =
            Evidence { headers, body: &body, prompt: words.map(|words| words.text.as_ref()) };
        let profile = self.profiles.recognise(&evidence);
        let claims = profile.claims(&evidence, stale);
        drop(last);

        let model = model.or_else(|| exchange.model_in_path.clone());
        let request = Request { dialect, profile, claims, model, prompt };
        *self.clock += 1;
        let turn = self.process.request(&request, *self.clock, self.out)?;
        self.status.in_gap = false;
        if !exchange.is_socket || body.text("type") == "response.create" {
            let lane = exchange.lane(&body, self.budget)?;
            EXCHANGES.check(lane.waiting.len() + 1)?;
            lane.waiting.push_back(turn);
        }
        Ok(())
    }

    fn reply(&mut self, exchange: &mut Exchange, text: &str) -> Result<(), Fault> {
        match text.as_bytes().first() {
            Some(b'{') => self.event(exchange, &Object::parse(text)?),
            Some(b'[') if text.trim_end() != "[DONE]" => {
                let events = Json::parse(text)?.items()?;
                events.into_iter().try_for_each(|event| self.event(exchange, &event.object()?))
            }
            _ => Ok(()),
        }
    }

    fn event(&mut self, exchange: &mut Exchange, event: &Object<'_>) -> Result<(), Fault> {
        let Some(dialect) = exchange.dialect else { return Ok(()) };
        let kind = event.text("type");
        let is_first = kind == "response.created";
        let is_last = matches!(
            kind.as_ref(),
            "response.completed" | "response.incomplete" | "response.failed" | "error"
        );
        let lane = exchange.lane(event, self.budget)?;
        if is_first && lane.progress == Progress::Created {
            self.finish(lane);
        }
        if lane.progress == Progress::Idle
            && let Some(turn) = lane.waiting.pop_front()
        {
            (lane.current, lane.progress) = (Some(turn), Progress::Begun);
        }
        if is_first {
            lane.progress = Progress::Created;
        }

        let parts = dialect.reply(event, &mut lane.drafts)?;
        if lane.current.is_none() && !parts.0.is_empty() {
            let turn = self.turn_without_request(dialect, exchange)?;
            exchange.lane(event, self.budget)?.current = Some(turn);
        }
        let lane = exchange.lane(event, self.budget)?;
        let Some(turn) = &lane.current else { return Ok(()) };
        self.process.reply(turn, parts, self.out);
        if dialect == Dialect::Responses && (is_first || is_last || kind.is_empty()) {
            let id = event.get("response").object()?.get("id").or(event.get("id"));
            self.process.name_reply(turn, &id.text());
        }
        if is_last {
            self.finish(lane);
        }
        Ok(())
    }

    /// The request's body was lost, but the agent will still run the calls in its reply.
    fn turn_without_request(
        &mut self,
        dialect: Dialect,
        exchange: &Exchange,
    ) -> Result<Turn, Fault> {
        let evidence =
            Evidence { headers: &exchange.headers, body: &Object::default(), prompt: None };
        let profile = self.profiles.recognise(&evidence);
        let mut claims = profile.claims(&evidence, true);
        claims.side = None;
        if let (None, Some(latest)) = (&claims.session, &self.process.latest) {
            return Ok(latest.clone());
        }
        *self.clock += 1;
        let request = Request { dialect, profile, claims, model: None, prompt: Prompt::default() };
        self.process.request(&request, *self.clock, self.out)
    }

    fn finish(&mut self, lane: &mut Lane) {
        lane.progress = Progress::Idle;
        let parts = lane.drafts.abandon();
        if let Some(turn) = &lane.current {
            self.process.reply(turn, parts, self.out);
        }
    }

    fn gap(&mut self, fault: Fault) {
        if !std::mem::replace(&mut self.status.in_gap, true) {
            let side = if self.direction == Direction::Sent { "sent" } else { "received" };
            self.out.push(gap(self.status.process, format!("{fault} in what the process {side}")));
        }
    }
}

/// It names no session, because a connection may serve any of the process's.
pub(crate) fn gap(process: ProcessId, detail: String) -> Event {
    Event::Gap(Gap { kind: GapKind::Conversation, process: Some(process), session: None, detail })
}

impl Exchange {
    fn lane(&mut self, message: &Object<'_>, budget: &Budget) -> Result<&mut Lane, Fault> {
        let id = if self.is_socket { key::name(&message.text("stream_id")) } else { String::new() };
        if !self.lanes.contains_key(&id) {
            EXCHANGES.check(self.lanes.len() + 1)?;
        }
        Ok(self.lanes.entry(id).or_insert_with(|| Lane {
            waiting: VecDeque::new(),
            current: None,
            progress: Progress::Idle,
            drafts: Drafts::new(budget),
        }))
    }
}
