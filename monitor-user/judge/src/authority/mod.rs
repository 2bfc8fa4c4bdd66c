//! What the user has asked for, and not taken back.

mod assent;
pub(crate) mod dialog;
mod ledger;
mod order;
mod request;

use std::{cell::OnceCell, collections::VecDeque, ops::Range};

use ledger::Ledger;
pub(crate) use order::{Order, spelled_in};
use request::Request;
use whoasked_touch::Context;

use crate::language::{Target, hidden::visible};

/// All that the user said in one session, oldest first.
#[derive(Debug, Default)]
pub(crate) struct Authority {
    utterances: VecDeque<Utterance>,
    bytes: usize,
}

#[derive(Debug)]
pub(crate) struct Utterance {
    record: u64,
    text: String,
    form: Form,
    /// What the model displayed just before, if this may be an answer to it.
    proposal: Option<String>,
    /// The second guard has nothing more to say about it.
    is_vetted: bool,
    parsed: OnceCell<Request>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    Typed,
    /// Picked in a dialog, or given by the operator: no wrapper can pass for it.
    Attested,
    /// Written by the model, and approved.
    Plan,
}

/// The user's words that ask for a touch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Grant {
    pub words: String,
    /// The hosts that those words name. Leave to send is leave to send there.
    pub hosts: Vec<String>,
}

impl Utterance {
    pub fn new(record: u64, text: &str, form: Form, proposal: Option<&str>) -> Self {
        let text = visible(text).trim().replace("\r\n", "\n");
        let proposal =
            proposal.filter(|_| assent::is_possible(&text)).map(|shown| visible(shown).into());
        Self {
            record,
            text,
            form,
            proposal,
            is_vetted: form != Form::Typed,
            parsed: OnceCell::new(),
        }
    }

    fn request(&self, context: Context) -> &Request {
        self.parsed.get_or_init(|| {
            Request::parse(&self.text, self.form, self.proposal.as_deref(), context)
        })
    }

    fn bytes(&self) -> usize {
        size_of::<Self>() + self.text.len() + self.proposal.as_ref().map_or(0, String::len)
    }
}

impl Authority {
    pub fn add(&mut self, utterance: Utterance) {
        self.bytes += utterance.bytes();
        self.utterances.push_back(utterance);
    }

    /// The words before record `before` that ask for `target`. `echo` is the second guard: it
    /// finds the bytes of a text that repeat what came before the given record.
    pub fn grant(
        &mut self,
        target: &Target,
        before: u64,
        echo: impl Fn(&str, u64) -> Option<Range<usize>>,
    ) -> Option<Grant> {
        self.vetted(echo, |this| {
            let mut ledger = Ledger::new(target);
            for utterance in this.before(before) {
                ledger.turn(&utterance.text, utterance.proposal.is_some(), || {
                    utterance.request(target.context)
                });
            }
            ledger.close()
        })
    }

    /// The same for a command or a host.
    pub fn order(
        &mut self,
        order: &Order,
        before: u64,
        echo: impl Fn(&str, u64) -> Option<Range<usize>>,
    ) -> Option<Grant> {
        let find = |this: &Self| order.last_word(this.before(before));
        self.vetted(echo, |this| find(this).map(|(turn, grant)| ([turn; 2], grant)))
    }

    fn before(&self, record: u64) -> impl Iterator<Item = &Utterance> {
        self.utterances.iter().take_while(move |utterance| utterance.record < record)
    }

    /// What `find` gives, once the messages that it rests on have passed the second guard.
    fn vetted(
        &mut self,
        echo: impl Fn(&str, u64) -> Option<Range<usize>>,
        find: impl Fn(&Self) -> Option<([usize; 2], Grant)>,
    ) -> Option<Grant> {
        loop {
            let (turns, grant) = find(self)?;
            let Some(doubted) = turns.into_iter().find(|turn| !self.utterances[*turn].is_vetted)
            else {
                return Some(grant);
            };
            let utterance = &mut self.utterances[doubted];
            utterance.is_vetted = true;
            if let Some(repeat) = echo(&utterance.text, utterance.record) {
                self.bytes -= repeat.len();
                utterance.text.replace_range(repeat, "");
                utterance.parsed.take();
            }
        }
    }

    /// Whether the user typed `text` itself, outside anything that they pasted.
    pub fn typed(&self, text: &str, before: u64, context: Context) -> bool {
        self.before(before)
            .filter(|utterance| utterance.text.contains(text) || utterance.proposal.is_some())
            .any(|utterance| utterance.request(context).asks_with(text))
    }

    pub fn said(&self, before: u64) -> impl DoubleEndedIterator<Item = &str> {
        let earlier = self.utterances.iter().filter(move |utterance| utterance.record < before);
        earlier.map(|utterance| utterance.text.as_str())
    }

    /// Gets under `budget` bytes, first by dropping old messages that do not matter. Returns
    /// whether some that matter were lost too.
    pub fn shrink(&mut self, budget: usize, matters: impl Fn(&str) -> bool) -> bool {
        if self.bytes <= budget {
            return false;
        }
        let newest = self.utterances.len().saturating_sub(1);
        let mut index = 0;
        self.utterances.retain_mut(|utterance| {
            index += 1;
            utterance.parsed.take();
            if self.bytes <= budget / 2 || index > newest {
                return true;
            }
            self.bytes -= utterance.bytes();
            utterance.proposal.take_if(|shown| !matters(shown));
            let is_kept = utterance.proposal.is_some()
                || matters(&utterance.text)
                || request::may_revoke(&utterance.text);
            self.bytes += if is_kept { utterance.bytes() } else { 0 };
            is_kept
        });
        let mut has_lost = false;
        // Going well under the budget keeps the work of shrinking linear.
        while self.bytes > budget * 3 / 4 && self.utterances.len() > 1 {
            let older = self.utterances.iter().enumerate().take(self.utterances.len() - 1);
            let longest =
                older.rev().max_by_key(|(_, utterance)| utterance.bytes()).map_or(0, |(at, _)| at);
            self.bytes -= self.utterances.remove(longest).map_or(0, |utterance| utterance.bytes());
            has_lost = true;
        }
        has_lost
    }
}
