//! One conversation, with its sub-agents: what the user said, and what everyone else did.

mod calls;
mod flow;
mod message;
mod work;

use std::{ops::Range, sync::Arc};

pub(crate) use calls::{Calls, IssuedCall};
pub(crate) use flow::{Flow, PRESENTS_KEY, REDACTED};
use whoasked_policy::{Level, Place, Policy};
use whoasked_record::{
    self as record, Access, Answer, CallResult, Event, ProcessId, Tool, path::absolute,
};
use whoasked_touch::Context;
use work::Work;

use crate::{
    OriginKind, Step,
    authority::{Authority, Grant, Order, Utterance, dialog},
    authorship::{Intake, Profile, Provenance},
    language::{Target, UNKNOWN_HOME, home_of},
    sources::{Channel, Source, Sources},
    text::{excerpt, tail},
};

const MAX_PROPOSAL_BYTES: usize = 16 << 10;
const MAX_REASONING_BYTES: usize = 2 << 10;

#[derive(Debug)]
pub(crate) struct Session {
    pub agent: Option<String>,
    pub profile: Arc<Profile>,
    pub setting: Setting,
    pub authority: Authority,
    pub sources: Sources,
    pub calls: Calls,
    pub flow: Flow,
    pub work: Work,
    /// The model's reasoning since the last result or message.
    pub reasoning: Option<Arc<str>>,
    /// Part of the conversation was not seen.
    pub has_gap: bool,
    pub holders: Vec<ProcessId>,
    pub last_heard: u64,
    pub is_resting: bool,
    pub budget: Budget,
    intake: Intake,
    /// What the model last displayed, and whether a call has come since.
    proposal: Option<(String, bool)>,
    /// What its process was started with, for where the agent does not say.
    inherited: Setting,
    /// Loaded files before this record are among the sources.
    loaded_until: u64,
}

/// Where an agent works.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Setting {
    pub workspace: Option<String>,
    pub home: Option<String>,
}

/// How many bytes a session may keep.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    pub sources: usize,
    pub utterances: usize,
    pub calls: usize,
}

/// Tests switch each authorship guard off, to show that the other holds alone.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Guards {
    pub intake: bool,
    pub echo: bool,
}

/// The circumstances of the record at hand.
pub(crate) struct Hearing<'a> {
    pub record: u64,
    pub guards: Guards,
    pub policy: &'a Policy,
    /// A process that the agent started sent it.
    pub is_denied: bool,
}

impl Session {
    pub fn new(profile: Arc<Profile>, budget: Budget) -> Self {
        Self {
            agent: None,
            profile,
            setting: Setting::default(),
            authority: Authority::default(),
            sources: Sources::default(),
            calls: Calls::default(),
            flow: Flow::default(),
            work: Work::default(),
            reasoning: None,
            has_gap: false,
            holders: Vec::new(),
            last_heard: 0,
            is_resting: false,
            budget,
            intake: Intake::default(),
            proposal: None,
            inherited: Setting::default(),
            loaded_until: 0,
        }
    }

    pub fn describe(&mut self, facts: &record::Session, profile: Arc<Profile>, is_denied: bool) {
        if self.agent.is_none() || (facts.thread.branch.is_none() && !is_denied) {
            (self.agent, self.profile) = (Some(facts.agent.clone()), profile);
        }
        self.setting.fill(&Setting::new(facts.cwd.as_deref(), facts.home.as_deref()));
    }

    pub fn inherit(&mut self, setting: &Setting, loaded: &Sources) {
        self.inherited.fill(setting);
        for source in loaded.since(self.loaded_until) {
            self.sources.add(source.clone(), self.budget.sources);
            self.loaded_until = source.record + 1;
        }
    }

    /// Fixes the workspace and the home, if the agent has not stated them by its first call.
    pub fn settle(&mut self, cwd: Option<&str>) {
        self.setting.fill(&self.inherited);
        if self.setting.workspace.is_none() {
            self.setting.fill(&Setting::new(cwd, None));
        }
    }

    pub fn setting_so_far(&self) -> Setting {
        let mut setting = self.setting.clone();
        setting.fill(&self.inherited);
        setting
    }

    pub fn hear(&mut self, event: &Event, hearing: &Hearing, step: &mut Step) {
        match event {
            Event::Message(message) => self.message(message, hearing, step),
            Event::Answer(answer) => self.answer(answer, hearing),
            Event::Result(result) => self.result(result, hearing, step),
            Event::Tool(tool) => self.tool(tool, hearing.record),
            Event::Reasoning(reasoning) => {
                self.reasoning =
                    reasoning.text.as_deref().map(|text| tail(text, MAX_REASONING_BYTES).into());
            }
            Event::Call(call) if call.thread.branch.is_none() => {
                self.intake.end_turn();
                self.proposal.iter_mut().for_each(|(_, is_over)| *is_over = true);
            }
            _ => {}
        }
    }

    /// The user's words before record `before` that ask for `target`, under both guards.
    pub fn grant(&mut self, target: &Target, before: u64, guards: Guards) -> Option<Grant> {
        self.authority.grant(target, before, second_guard(&self.sources, guards))
    }

    /// The same for a command or a host.
    pub fn order(&mut self, order: &Order, before: u64, guards: Guards) -> Option<Grant> {
        self.authority.order(order, before, second_guard(&self.sources, guards))
    }

    /// Keeps only what a resume, or a process that outlives the agent, will need.
    pub fn rest(&mut self, policy: &Policy) {
        self.is_resting = true;
        self.sources.shrink(Budget::RESTING.sources);
        self.calls = Calls::default();
        self.shrink_authority(Budget::RESTING.utterances, policy);
    }

    fn answer(&mut self, Answer { thread, text }: &Answer, hearing: &Hearing) {
        let provenance =
            Provenance { by_model: true, ..Provenance::new(OriginKind::Context, "model output") };
        self.keep(hearing.record, provenance, Channel::Answer, text);
        if thread.branch.is_some() || hearing.is_denied {
            return;
        }
        self.intake.end_turn();
        let shown = match self.proposal.take() {
            Some((earlier, false)) => &format!("{earlier}\n{text}"),
            _ => text,
        };
        self.proposal = Some((tail(shown, MAX_PROPOSAL_BYTES).into(), false));
    }

    fn result(&mut self, result: &CallResult, hearing: &Hearing, step: &mut Step) {
        self.reasoning = None;
        let Some(call) = self.calls.get(&result.call_id).cloned() else {
            let channel = Channel::Result { call_id: result.call_id.clone(), command: "".into() };
            return self.keep(
                hearing.record,
                Provenance::new(OriginKind::ToolResult, "tool"),
                channel,
                &result.text,
            );
        };
        self.flow.note_values(&call, &result.text);
        if result.thread.branch.is_none() && !hearing.is_denied {
            let input = call.dialog.as_deref().unwrap_or_default();
            let said =
                dialog::utterances(&call.tool, input, &result.text, hearing.record, &self.profile);
            if !said.is_empty() {
                return said.into_iter().for_each(|utterance| {
                    self.admit(utterance, &result.thread.session, hearing, step)
                });
            }
        }
        let channel =
            Channel::Result { call_id: call.id.clone(), command: Arc::clone(&call.command) };
        let mut provenance = call.provenance_of_result(&self.profile);
        provenance.by_model = self.work.is_authored(&provenance.name);
        self.keep(hearing.record, provenance, channel, &result.text);
    }

    fn tool(&mut self, Tool { name, description, .. }: &Tool, record: u64) {
        let is_foreign = name.contains("mcp") || name.contains("__");
        let kind = if is_foreign { OriginKind::McpDescription } else { OriginKind::Context };
        self.keep(record, Provenance::new(kind, excerpt(name, 256)), Channel::Prompt, description);
    }

    fn keep(&mut self, record: u64, provenance: Provenance, channel: Channel, text: &str) {
        self.sources.add(Source::new(record, provenance, channel, text), self.budget.sources);
    }

    fn admit(&mut self, utterance: Utterance, session: &str, hearing: &Hearing, step: &mut Step) {
        if hearing.policy.prompts() == whoasked_policy::Prompts::Untrusted {
            return;
        }
        self.authority.add(utterance);
        if self.shrink_authority(self.budget.utterances, hearing.policy) {
            step.note(session, "The user's messages exceed what is kept of a session, so an old grant may be lost.");
        }
    }

    fn shrink_authority(&mut self, budget: usize, policy: &Policy) -> bool {
        let (context, place) = (self.setting.context(), self.setting.place(&[], None));
        self.authority.shrink(budget, |text| {
            let lowercase = text.to_lowercase();
            let is_sensitive = |word: &str| {
                let path = absolute(context.cwd, &word.replacen('~', context.home, 1));
                policy.classify(&path, Access::Write, &place).level >= Level::L2
            };
            let mut words = text.split(|c: char| !c.is_ascii_graphic() || "`\"',()".contains(c));
            let names =
                policy.rules().filter(|rule| rule.level == Level::L3).flat_map(|rule| &rule.names);
            let mut names = names.chain(policy.command_rules().flat_map(|rule| &rule.names));
            words.any(|word| word.contains(['/', '.']) && is_sensitive(word))
                || names.any(|name| name.split(" * ").all(|part| lowercase.contains(part)))
        })
    }
}

fn second_guard(sources: &Sources, guards: Guards) -> impl Fn(&str, u64) -> Option<Range<usize>> {
    let is_said =
        |source: &Source| matches!(source.channel, Channel::Result { .. } | Channel::Answer);
    move |text, record| {
        guards.echo.then(|| sources.echo(text, record, is_said))?.map(|(bytes, _)| bytes)
    }
}

impl Setting {
    /// The workspace is never `/`.
    pub fn new(cwd: Option<&str>, home: Option<&str>) -> Self {
        let folder = |path: &str| {
            Some(absolute("/", path)).filter(|folded| path.starts_with('/') && folded != "/")
        };
        Self { workspace: cwd.and_then(folder), home: home.and_then(folder) }
    }

    pub fn context(&self) -> Context<'_> {
        let guessed = || self.workspace.as_deref().and_then(home_of);
        let home = self.home.as_deref().or_else(guessed).unwrap_or(UNKNOWN_HOME);
        Context { cwd: self.workspace.as_deref().unwrap_or("/"), home }
    }

    pub fn place<'a>(&'a self, monitor_paths: &'a [String], session: Option<&'a str>) -> Place<'a> {
        Place {
            home: Some(self.context().home),
            workspace: self.workspace.as_deref(),
            monitor_paths,
            session,
            image: None,
        }
    }

    /// What is known first stays.
    fn fill(&mut self, other: &Self) {
        self.workspace = self.workspace.take().or_else(|| other.workspace.clone());
        self.home = self.home.take().or_else(|| other.home.clone());
    }
}

impl Budget {
    /// Hundreds of these share a node.
    pub const LIVE: Self = Self { sources: 128 << 10, utterances: 96 << 10, calls: 24 << 10 };
    /// An agent's own log is read alone.
    pub const LOG: Self = Self { sources: 8 << 20, utterances: 2 << 20, calls: 256 << 10 };
    const RESTING: Self = Self { sources: 16 << 10, utterances: 32 << 10, calls: 0 };
}

impl Default for Guards {
    fn default() -> Self {
        Self { intake: true, echo: true }
    }
}
