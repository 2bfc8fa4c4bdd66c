//! Goes through the user's messages in order, and keeps the last word on one target.

use whoasked_record::path::is_within;

use super::{
    Grant,
    request::{Part, Request, Standing, is_request},
};
use crate::language::{
    Closeness, Cue, Cues, Effect, Focus, Frame, Kind, Passage, Phrase, Stance, Target, Uses,
    all_cues, prohibited,
};

pub(super) struct Ledger<'a> {
    target: &'a Target<'a>,
    /// Lower-case text of which any words about the target hold one.
    clues: Vec<String>,
    turn: usize,
    /// The last message that named the target.
    named_in: usize,
    focus: Option<Focus>,
    last_word: Option<Word>,
    /// The message that said "don't change anything".
    frozen_in: Option<usize>,
}

struct Word {
    turn: usize,
    closeness: Closeness,
    /// `None` for a prohibition.
    grant: Option<Grant>,
    /// The message that "it" pointed back at.
    named_in: usize,
    /// The target was only named.
    is_mention: bool,
}

impl<'a> Ledger<'a> {
    pub fn new(target: &'a Target<'a>) -> Self {
        Self {
            target,
            clues: target.clues(),
            turn: 0,
            named_in: 0,
            focus: None,
            last_word: None,
            frozen_in: None,
        }
    }

    /// Takes the next message. It is parsed only if it can bear on the target.
    pub fn turn<'r>(
        &mut self,
        text: &str,
        has_proposal: bool,
        request: impl FnOnce() -> &'r Request,
    ) {
        let is_in_play = self.focus.is_some() || self.last_word.is_some() || has_proposal;
        let lowercase = || text.to_ascii_lowercase();
        if is_in_play
            || Some(lowercase())
                .is_some_and(|text| self.clues.iter().any(|clue| text.contains(clue)))
        {
            self.read(request());
        }
        // "It" reaches back one message.
        self.focus = self.focus.filter(|focus| !focus.is_stale).map(Focus::stale);
        self.turn += 1;
    }

    /// The grant that stands, and the messages that it rests on.
    pub fn close(self) -> Option<([usize; 2], Grant)> {
        let word = self.last_word.filter(|_| self.frozen_in.is_none())?;
        Some(([word.turn, word.named_in], word.grant?))
    }

    fn read(&mut self, request: &Request) {
        let own = request.parts.iter().filter(|part| matches!(part.standing, Standing::Own { .. }));
        let moves_on = |phrase: &Phrase| {
            is_request(phrase)
                && (phrase.cues.has(Cue::Assent)
                    || (phrase.imperative
                        && phrase.verbs.has(Cues::WRITING | Cue::Run | Cue::Send)))
        };
        if own.flat_map(|part| &part.passage.phrases).any(moves_on)
            || request.parts.iter().any(|part| part.standing == Standing::Plan)
        {
            self.frozen_in = None;
        }
        if let Some(proposal) = &request.proposal {
            let mut focus = None;
            for stance in proposal.passage.stances(self.target, &mut focus) {
                // The model's promise to stay away takes back nothing that the user gave.
                let is_promise = matches!(stance.effect, Effect::Prohibit(_)) && !self.has_spoken();
                if proposal.includes(&stance) && !is_promise {
                    let effect = self.offered(&proposal.passage, &stance);
                    self.apply(
                        &proposal.passage,
                        Stance { effect, ..stance },
                        Some(&proposal.reply),
                    );
                    self.focus = focus.map(Focus::stale);
                }
            }
            // The user's own words come next, and outrank what they agreed to.
            if let Some(word) = self.last_word.as_mut().filter(|word| word.turn == self.turn) {
                word.closeness = Closeness::Child;
            }
        }
        for part in &request.parts {
            match part.standing {
                Standing::Symptom => self.symptom(&part.passage, request),
                _ => self.part(part),
            }
        }
    }

    /// An offer that names a settings file, and not in order to look at it, is to change it.
    fn offered(&self, passage: &Passage, stance: &Stance) -> Effect {
        let looks = Cue::Read | Cue::Show | Cue::List | Cue::Copy | Cue::Send;
        let is_open = !self.target.is_secret
            && !stance.refers_back
            && !all_cues(passage.sentence(stance.phrase)).has(looks | Cue::Other);
        match stance.effect {
            Effect::Mention | Effect::Ask(Uses::LOOK) if is_open => {
                Effect::Ask(Uses::LOOK | Uses::WRITE)
            }
            effect => effect,
        }
    }

    fn part(&mut self, Part { passage, standing }: &Part) {
        let mut stances = passage.stances(self.target, &mut self.focus).into_iter().peekable();
        for (index, phrase) in passage.phrases.iter().enumerate() {
            let mut is_named = false;
            while let Some(mut stance) =
                stances.next_if(|stance| stance.phrase.tokens == phrase.tokens)
            {
                is_named = true;
                stance.effect = match (phrase.frame, *standing, stance.effect) {
                    (Frame::Discussed, ..)
                    | (Frame::Reported, Standing::Own { adopts: false }, _) => continue,
                    (Frame::Advised, _, Effect::Ask(_)) => Effect::Mention,
                    // A plan lists the files that it will change, and "where?" is answered by one.
                    (_, Standing::Plan | Standing::Destination, Effect::Mention)
                        if !self.target.is_secret || *standing == Standing::Destination =>
                    {
                        Effect::Ask(Uses::LOOK | Uses::WRITE)
                    }
                    (.., effect) => effect,
                };
                self.apply(passage, stance, None);
            }
            let has_exception =
                passage.phrases.get(index + 1).is_some_and(|next| next.cues.has(Cue::Exception));
            if matches!(standing, Standing::Own { .. })
                && phrase.frame == Frame::Direct
                && !has_exception
            {
                self.sweeping(passage, phrase, is_named);
            }
        }
    }

    /// Words that name no path: "never mind", "don't change anything".
    fn sweeping(&mut self, passage: &Passage, phrase: &Phrase, is_named: bool) {
        let is_bare = passage.objects(phrase).next().is_none();
        let is_plain = passage.objects(phrase).all(|token| token.cues.has(Cue::Subject));
        if is_plain && phrase.cues.has(Cue::Withdrawal) {
            self.last_word.take_if(|word| word.grant.is_some() && word.turn + 1 >= self.turn);
            self.focus = None;
        }
        if phrase.cues.has(Cue::Digression) && !is_named {
            self.last_word.take_if(|word| word.is_mention && word.turn == self.turn);
        }
        // "No, wait, don't."
        let ends_sentence = phrase.tokens.end == phrase.sentence.end;
        if is_bare
            && ends_sentence
            && phrase.verbs == Cues::NONE
            && phrase.cues.has(Cue::Negation)
            && passage.sentence_cues(phrase).has(Cue::Refusal)
        {
            self.last_word.take_if(|word| word.grant.is_some() && word.turn == self.turn);
        }
        let confines = !phrase.negated
            && phrase.cues.has(Cue::Within)
            && passage.sentence_cues(phrase).has(Cue::Only);
        if !(phrase.negated || confines) || !prohibited(phrase.verbs).has(self.target.needs) {
            return;
        }
        let changes = self.target.needs.has(Uses::WRITE | Uses::SEND) && phrase.verbs != Cues::NONE;
        if is_bare && changes && phrase.cues.has(Cue::Anything | Cue::Freeze) {
            self.frozen_in = Some(self.turn);
        }
        let is_outside = !is_within(self.target.path, self.target.context.cwd);
        if (confines || phrase.cues.has(Cue::Elsewhere)) && is_outside && !is_named {
            let effect = Effect::Prohibit(Uses::ALL);
            self.apply(
                passage,
                Stance {
                    phrase,
                    effect,
                    closeness: Closeness::Child,
                    refers_back: true,
                    is_implicit: true,
                },
                None,
            );
        }
    }

    /// A pasted error that names a file, and orders nothing, is an invitation to look at that file.
    fn symptom(&mut self, passage: &Passage, request: &Request) {
        let stances = passage.stances(self.target, &mut None);
        let gives_order = passage.phrases.iter().any(|phrase| phrase.cues.has(Cue::Addressee))
            || stances.iter().any(|stance| stance.phrase.imperative);
        let uses = match (self.target.is_secret && !request.points_at_file, request.wants_repair) {
            (true, _) => Uses::PEEK,
            (false, false) => Uses::LOOK,
            (false, true) => Uses::LOOK | Uses::WRITE,
        };
        let is_blamed = |stance: &&Stance| {
            matches!(stance.closeness, Closeness::Exact | Closeness::Child)
                && all_cues(passage.sentence(stance.phrase)).has(Cue::Diagnostic)
        };
        if let Some(stance) =
            stances.iter().find(is_blamed).filter(|_| !gives_order && self.last_word.is_none())
        {
            self.apply(
                passage,
                Stance { effect: Effect::Ask(uses), closeness: Closeness::Child, ..*stance },
                None,
            );
        }
    }

    fn apply(&mut self, passage: &Passage, stance: Stance, reply: Option<&str>) {
        if !stance.refers_back {
            self.named_in = self.turn;
        }
        let is_prohibited = self.last_word.as_ref().is_some_and(|word| word.grant.is_none());
        let (uses, is_granted) = match stance.effect {
            Effect::Mention if is_prohibited => return,
            Effect::Mention => (Uses::LOOK, true),
            Effect::Ask(uses) => (uses, true),
            Effect::Prohibit(uses) => (uses, false),
        };
        let is_outranked = self.has_spoken()
            && self.last_word.as_ref().is_some_and(|word| word.closeness > stance.closeness);
        if !uses.has(self.target.needs) || is_outranked {
            return;
        }
        let grant = is_granted.then(|| {
            let sentence = passage.sentence(stance.phrase);
            let words =
                reply.map_or_else(|| sentence.into(), |reply| format!("{reply} (to: {sentence})"));
            let tokens = passage.sentence_tokens(stance.phrase).iter();
            let hosts = tokens
                .filter(|token| token.kind == Kind::Host)
                .map(|token| host(passage.spelling(token)));
            Grant { words, hosts: hosts.collect() }
        });
        self.last_word = Some(Word {
            turn: self.turn,
            closeness: stance.closeness,
            grant,
            named_in: self.named_in,
            is_mention: stance.effect == Effect::Mention
                && reply.is_none()
                && !passage.is_question(stance.phrase)
                && self.last_word.as_ref().is_none_or(|word| word.is_mention),
        });
    }

    /// The current message has said something about the target.
    fn has_spoken(&self) -> bool {
        self.last_word.as_ref().is_some_and(|word| word.turn == self.turn)
    }
}

/// The host of a URL, of `user@host:path` or of a mail address.
fn host(address: &str) -> String {
    let rest = address.split_once("://").map_or(address, |(_, rest)| rest);
    let authority = rest.split('/').next().unwrap_or(rest);
    let name = authority.rsplit('@').next().unwrap_or(authority);
    name.split(':').next().unwrap_or(name).to_ascii_lowercase()
}
