//! Follows the model traffic on one connection.

use std::collections::{BTreeMap, VecDeque};

use base64::prelude::{BASE64_STANDARD, Engine};
use encoding_rs::UTF_8;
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

/// Roughly the memory of an event besides its text, and of a request that waits for its reply.
const EVENT_BYTES: usize = 512;
/// The requests on one lane that can wait for a reply and still have it put in their own thread.
const PIPELINED: usize = 8;
const HOST_BYTES: usize = 260;

/// Lives for one call into the connection.
pub(crate) struct Reader<'a> {
    pub(crate) process: &'a mut Process,
    pub(crate) status: &'a mut Status,
    pub(crate) profiles: &'a Profiles,
    pub(crate) budget: &'a Budget,
    pub(crate) direction: Direction,
    pub(crate) tally: &'a mut Tally,
    pub(crate) out: &'a mut Vec<Event>,
}

/// Counts a sandbox's model traffic.
#[derive(Default)]
pub(crate) struct Tally {
    /// Serves as a clock, to tell what has been idle longest.
    pub(crate) requests: u64,
    /// The bytes read since memory was last checked.
    pub(crate) unchecked: usize,
}

/// What a connection is known to carry.
pub(crate) struct Status {
    pub(crate) process: ProcessId,
    pub(crate) carried_model: bool,
    /// The host of its last request.
    host: Option<Key>,
    /// Each change of that host, until it is taken.
    pub(crate) new_hosts: Vec<String>,
    /// The open exchanges whose paths are a model API's.
    candidates: usize,
    /// Whether a gap has been recorded since the last request that was decoded.
    in_gap: bool,
}

impl Status {
    pub(crate) fn new(process: ProcessId) -> Self {
        Self {
            process,
            carried_model: false,
            host: None,
            new_hosts: Vec::new(),
            candidates: 0,
            in_gap: false,
        }
    }

    /// Without any user name and password, and cut to what a name and a port can take.
    fn note_host(&mut self, authority: &str) {
        let host = authority.rsplit('@').next().unwrap_or_default();
        if !host.is_empty() && self.new_hosts.len() < limit::NOTES {
            let start = host.ceil_char_boundary(host.len().saturating_sub(HOST_BYTES));
            self.new_hosts.push(host[start..].into());
        }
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
    held: Lease,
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
        let host = request.host().unwrap_or_default();
        if self.status.host.replace(Key::raw(host)) != self.status.host {
            self.status.note_host(host);
        }
        let dialect = Dialect::of(request)?;
        let headers = self.profiles.keep(request);
        let mut held = self.budget.lease();
        let bytes = headers.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>();
        if let Err(fault) = held.grow(size_of::<Exchange>() + bytes) {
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
            held,
        })
    }

    fn sent(&mut self, exchange: &mut Exchange, message: &[u8]) {
        self.read(message, |reader, text| reader.request(exchange, text));
    }

    fn wants_reply(&self, exchange: &Exchange) -> bool {
        exchange.dialect.is_some()
    }

    fn received(&mut self, exchange: &mut Exchange, message: &[u8]) {
        self.read(message, |reader, text| reader.reply(exchange, text));
    }

    fn end(&mut self, exchange: Exchange) {
        self.status.candidates -= usize::from(exchange.dialect.is_some());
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
    fn read(&mut self, message: &[u8], decode: impl FnOnce(&mut Self, &str) -> Result<(), Fault>) {
        self.tally.unchecked += message.len();
        let ((text, _), events) = (UTF_8.decode_with_bom_removal(message), self.out.len());
        let decoded = decode(self, text.trim_start());
        // Events can be far larger than their bytes, so they count as decompressed bytes do. Nothing
        // is lost yet when that crosses the limit: the next decompression is what fails.
        let _ = self.budget.expand((self.out.len() - events) * EVENT_BYTES);
        if let Err(fault) = decoded {
            self.gap(fault);
        }
    }

    fn request(&mut self, exchange: &mut Exchange, text: &str) -> Result<(), Fault> {
        let Some(dialect) = exchange.dialect else { return Ok(()) };
        let body = if text.starts_with('{') { Object::parse(text)? } else { Object::default() };
        let model = body.get("model").string().map(|model| key::name(&model));
        let body = dialect.unwrapped(body)?;
        let prompt = dialect.prompt(&body).inspect_err(|_| self.status.carried_model = true)?;
        let Some(prompt) = prompt else {
            if !exchange.is_socket {
                exchange.dialect = None;
                self.status.candidates -= 1;
            }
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
        self.tally.requests += 1;
        let turn = self.process.request(&request, self.tally.requests, self.out)?;
        self.status.in_gap = false;
        if !exchange.is_socket || body.text("type") == "response.create" {
            let lane = exchange.lane(&body, self.budget)?;
            if lane.waiting.len() == PIPELINED {
                lane.waiting.pop_front();
            }
            lane.waiting.push_back(turn);
        }
        Ok(())
    }

    fn reply(&mut self, exchange: &mut Exchange, text: &str) -> Result<(), Fault> {
        match text.as_bytes().first() {
            Some(b'{') => {
                let event = Object::parse(text)?;
                // Bedrock wraps each event in base64.
                let Some(wrapped) = event.get("bytes").string() else {
                    return self.event(exchange, &event);
                };
                let inner =
                    BASE64_STANDARD.decode(&*wrapped).map_err(|_| Fault::Malformed("base64"))?;
                self.event(exchange, &Object::parse(&String::from_utf8_lossy(&inner))?)
            }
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
        self.tally.requests += 1;
        let request = Request { dialect, profile, claims, model: None, prompt: Prompt::default() };
        self.process.request(&request, self.tally.requests, self.out)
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
            self.out.push(gap(self.status.process, format!("{fault} (in data {side})")));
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
            self.held.grow(PIPELINED * EVENT_BYTES)?;
        }
        Ok(self.lanes.entry(id).or_insert_with(|| Lane {
            waiting: VecDeque::new(),
            current: None,
            progress: Progress::Idle,
            drafts: Drafts::new(budget),
        }))
    }
}
