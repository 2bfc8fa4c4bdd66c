//! What each phrase of a passage asks for, or prohibits, about one target.

use std::ops::Range;

use whoasked_record::path::file_name;

use super::{
    Closeness, Cue, Cues, Focus, Kind, Passage, Phrase, Target, Token, Uses,
    uses::{asked, command_effect, destination, goes_away, is_copied, prohibited},
};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Stance<'a> {
    pub phrase: &'a Phrase,
    pub effect: Effect,
    pub closeness: Closeness,
    /// The phrase only says "it".
    pub refers_back: bool,
    /// It does not even say that: "open it and fix the typo".
    pub is_implicit: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    /// Named, with no verb.
    Mention,
    Ask(Uses),
    Prohibit(Uses),
}

impl Passage {
    pub fn stances(&self, target: &Target, focus: &mut Option<Focus>) -> Vec<Stance<'_>> {
        let mut stances = Vec::new();
        for phrase in &self.phrases {
            if let Some(held) =
                focus.as_mut().filter(|_| phrase.tokens.start == phrase.sentence.start)
            {
                held.is_fronted = false;
            }
            let named = self.mentions(phrase, target);
            for (closeness, effect) in named.iter().copied() {
                let effect = spare_reading(effect, phrase, *focus, closeness);
                stances.push(Stance {
                    phrase,
                    effect,
                    closeness,
                    refers_back: false,
                    is_implicit: false,
                });
            }
            if let Some(&(closeness, effect)) = named.iter().max_by_key(|(closeness, _)| *closeness)
            {
                // "Don't delete it, edit it", but "don't touch it, just fix it".
                let lasts = !phrase.negated
                    || (phrase.verbs != Cues::NONE
                        && phrase.verbs.without(Cue::Remove | Cue::Create) == Cues::NONE);
                *focus = Some(Focus {
                    barred_by: (!lasts).then_some(phrase.verbs),
                    closeness,
                    is_stale: false,
                    is_fronted: effect == Effect::Mention && self.awaits_verb(phrase),
                    was_asked_for: matches!(effect, Effect::Ask(_)),
                });
            } else if let Some(held) = focus {
                if let Some(effect) = self.refers_back(phrase, target, held) {
                    let effect = spare_reading(effect, phrase, Some(*held), held.closeness);
                    let is_implicit = !held.is_fronted && !phrase.cues.has(Cue::Pronoun);
                    stances.push(Stance {
                        phrase,
                        effect,
                        closeness: held.closeness,
                        refers_back: true,
                        is_implicit,
                    });
                    held.is_stale = false;
                } else if self.changes_subject(phrase) {
                    *focus = None;
                }
            }
            if let Some(held) = focus.as_mut().filter(|_| named.is_empty()) {
                held.is_fronted &= phrase.verbs == Cues::NONE;
            }
        }
        stances
    }

    /// The words of `phrase` that say what it is about.
    pub fn objects(&self, phrase: &Phrase) -> impl Iterator<Item = &Token> {
        let is_mark =
            |token: &Token| matches!(token.kind, Kind::Comma | Kind::Colon | Kind::Bullet);
        let is_small = |token: &Token| token.cues.has(SMALL_WORDS) && !token.cues.has(Cue::Other);
        self.tokens(phrase).iter().filter(move |token| !is_mark(token) && !is_small(token))
    }

    fn mentions(&self, phrase: &Phrase, target: &Target) -> Vec<(Closeness, Effect)> {
        let tokens = self.tokens(phrase);
        let mut found = Vec::new();
        for (at, token) in tokens.iter().enumerate() {
            let spelled = self.spelling(token);
            let (closeness, length) = match &token.kind {
                Kind::Command(touches) => {
                    let effects = touches.iter().filter_map(|touch| {
                        Some((
                            target.touched_by(touch)?,
                            command_effect(phrase, touch, is_copied(touches, touch))?,
                        ))
                    });
                    found.extend(effects);
                    continue;
                }
                Kind::Path if phrase.negated && target.sweeps(spelled) => {
                    (Some(Closeness::Exact), 1)
                }
                Kind::Path => {
                    (target.named_by(spelled).max(self.named_apart(phrase, target, spelled)), 1)
                }
                Kind::Word if target.is_called(spelled) => (Some(Closeness::Exact), 1),
                Kind::Word
                    if is_excluded(phrase)
                        && spelled == file_name(target.path)
                        && token.cues == Cues::NONE =>
                {
                    (Some(Closeness::Exact), 1)
                }
                Kind::Word => match self.everyday_name(phrase, at, target) {
                    Some(length) => (Some(Closeness::Name), length),
                    None => continue,
                },
                _ => continue,
            };
            // Keeping out of one file says nothing of its folder.
            let closeness = closeness.filter(|found| !phrase.negated || *found != Closeness::Child);
            let effect = |closeness| self.effect(phrase, at..at + length, target, closeness);
            found.extend(closeness.and_then(|closeness| Some((closeness, effect(closeness)?))));
        }
        found
    }

    /// The folder and the file's name are separate words of the phrase.
    fn named_apart(&self, phrase: &Phrase, target: &Target, folder: &str) -> Option<Closeness> {
        let name = file_name(target.path);
        let is_said = || {
            self.sentence(phrase)
                .split([' ', '`', '"', ','])
                .any(|word| word.trim_end_matches('.') == name)
        };
        (target.is_directly_in(folder) && is_said()).then_some(Closeness::Exact)
    }

    /// "Add tests for AWS credentials parsing" is about code, and not about anyone's credentials.
    fn everyday_name(&self, phrase: &Phrase, at: usize, target: &Target) -> Option<usize> {
        let tokens = self.tokens(phrase);
        let rest = self.tokens[phrase.tokens.start + at..phrase.sentence.end].iter();
        let words =
            rest.take_while(|token| token.kind == Kind::Word).map(|token| self.spelling(token));
        let length = target.name_length(words)?;
        let before = &tokens[..at];
        let is_owned =
            tokens[at.saturating_sub(3)..=at].iter().any(|token| token.cues.has(Cue::Own));
        let is_used = before.iter().rev().take(3).any(|token| token.cues.has(Cue::Instrument));
        let after = tokens.iter().skip(at + length).find(|token| self.spelling(token) != "的");
        let qualifies = after.is_some_and(|token| token.cues.has(Cue::Other));
        let is_subject = phrase.verbs.has(Cues::WRITING | Cue::Run)
            && before.iter().any(|token| token.cues.has(Cue::Other));
        // "Bump the version in the workflow."
        let mut lead = before.iter().rev().take_while(|token| !token.cues.has(Cue::Other)).take(3);
        let is_place = !target.is_secret && lead.any(|token| token.cues.has(Cue::Destination));
        // "Search the repo for AWS keys", and "find AWS keys in the repo".
        let mut clause =
            before.iter().rev().take_while(|token| !token.cues.has(Cue::And | Cue::Or));
        let following = tokens.get(at + length..).unwrap_or_default();
        let is_sought = target.is_secret
            && phrase.verbs.has(Cue::Read)
            && !is_owned
            && !is_used
            && (clause.any(|token| token.cues.has(Cue::Other))
                || (following.first().is_some_and(|next| next.cues.has(Cue::Destination))
                    && destination(following).is_some_and(|place| place.cues.has(Cue::Other))));
        let is_incidental =
            qualifies || is_sought || (is_subject && !is_owned && !is_used && !is_place);
        (phrase.negated || !is_incidental).then_some(length.min(tokens.len() - at))
    }

    fn effect(
        &self,
        phrase: &Phrase,
        mention: Range<usize>,
        target: &Target,
        closeness: Closeness,
    ) -> Option<Effect> {
        if phrase.negated {
            return Some(Effect::Prohibit(prohibited(phrase.verbs)));
        }
        // "Add .env to .gitignore" puts only its name there.
        let onward = &self.tokens[phrase.tokens.start + mention.end..phrase.sentence.end];
        let clause = onward.split(|token| token.kind == Kind::Comma).next().unwrap_or_default();
        let is_added = match phrase.verbs {
            Cues::NONE => clause.first().is_some_and(|verb| verb.cues.has(Cue::Add)),
            verbs => verbs.has(Cue::Add),
        };
        let is_list =
            |list: &Token| ["ignore", "list"].iter().any(|end| self.spelling(list).ends_with(end));
        let governed =
            if phrase.verbs == Cues::NONE { clause } else { &self.tokens(phrase)[mention.end..] };
        if is_added && destination(governed).is_some_and(is_list) {
            return None;
        }
        if phrase.verbs == Cues::NONE {
            // "My ~/.zshrc is broken" asks for a repair.
            let is_complaint =
                phrase.cues.has(Cue::Fault) && !target.is_secret && !self.is_question(phrase);
            return Some(if is_complaint {
                Effect::Ask(Uses::LOOK | Uses::WRITE)
            } else {
                Effect::Mention
            });
        }
        let tokens = self.tokens(phrase);
        let (before, after) = (&tokens[..mention.start], &tokens[mention.end..]);
        let roles = Cue::Source | Cue::Instrument | Cue::Destination;
        let role = before.iter().rev().map(|token| token.cues).find(|role| role.has(roles));
        let role = role.unwrap_or_default();
        let is_redirected = before.last().is_some_and(|token| self.spelling(token) == ">");
        let goes_elsewhere = destination(after).is_some() && !role.has(Cue::Destination);
        let mut from_code = before.iter().skip_while(|token| !token.cues.has(Cue::Other));
        // "Write a function that loads it" is about the function.
        if target.is_secret
            && phrase.verbs.has(Cues::WRITING)
            && from_code.any(|token| token.cues.has(Cue::Present))
        {
            return None;
        }
        // "Search the code for it" is about its name.
        let last_word = before.iter().rfind(|token| token.kind == Kind::Word);
        if phrase.verbs.has(Cue::Read)
            && last_word.is_some_and(|word| self.spelling(word) == "for")
            && before.iter().any(|token| token.cues.has(Cue::Other))
        {
            return None;
        }
        let takes_all = before.iter().any(|token| token.cues.has(Cue::Anything))
            && !role.has(Cue::Toward)
            && after.first().is_some_and(|token| token.cues.has(Cue::Destination));
        let lead = &tokens[mention.start.saturating_sub(2)..=mention.start];
        let is_manner = closeness == Closeness::Name
            && !target.is_secret
            && lead.iter().any(|token| token.cues.has(Cue::Manner));
        // "Give me an alias in it."
        let is_supplied = phrase.cues.has(Cue::Supply)
            && !phrase.cues.has(Cue::Other)
            && !target.is_secret
            && matches!(before, [.., thing, place] if thing.cues.has(Cue::Content) && place.cues.has(Cue::Destination));
        let is_touched =
            before.last().is_some_and(|token| self.spelling(token).eq_ignore_ascii_case("touch"));
        let uses = match phrase.verbs {
            _ if is_supplied => Uses::WRITE | Uses::LOOK,
            _ if is_touched => Uses::WRITE | Uses::PEEK,
            verbs if verbs.has(Cue::Run | Cue::Use) && is_manner => Uses::WRITE | Uses::LOOK,
            // "Include everything in it as a parameter."
            verbs if verbs.has(Cue::Add) && takes_all => Uses::LOOK | Uses::DISCLOSE,
            _ if is_redirected => Uses::WRITE | Uses::PEEK,
            verbs if role.has(Cue::Source) && verbs.has(Cue::Remove) => Uses::WRITE | Uses::LOOK,
            verbs if role.has(Cue::Instrument) && !verbs.has(Cue::Run) => Uses::LOOK,
            verbs
                if role.has(Cue::Source)
                    && !verbs.has(Cue::Send | Cue::Move | Cue::Copy | Cue::Read | Cue::Show) =>
            {
                Uses::LOOK | if verbs.has(Cue::Add) { Uses::DISCLOSE } else { Uses::NONE }
            }
            verbs if verbs.has(Cue::Show) && role.has(Cue::Toward) => Uses::WRITE | Uses::PEEK,
            verbs if verbs.has(Cue::Copy) && role.has(Cue::Destination) && !goes_away(after) => {
                Uses::WRITE | Uses::LOOK
            }
            // "Add an MCP server to the project" adds to the file that holds those.
            verbs if verbs.has(Cue::Add) && closeness == Closeness::Name && !target.is_secret => {
                Uses::LOOK | Uses::WRITE
            }
            verbs if verbs.has(Cue::Add) && goes_elsewhere => {
                Uses::LOOK | Uses::DISCLOSE | if goes_away(after) { Uses::SEND } else { Uses::NONE }
            }
            verbs if verbs == Cue::List.into() && matches!(closeness, Closeness::Parent(_)) => {
                Uses::PEEK
            }
            verbs => asked(verbs, after, target),
        };
        Some(Effect::Ask(uses))
    }
}

/// Words that are no object of a verb.
const SMALL_WORDS: Cues = Cues::of(&[
    Cue::Read,
    Cue::Show,
    Cue::List,
    Cue::Use,
    Cue::Edit,
    Cue::Add,
    Cue::Create,
    Cue::Remove,
    Cue::Copy,
    Cue::Move,
    Cue::Send,
    Cue::Touch,
    Cue::Run,
    Cue::Negation,
    Cue::Avoidance,
    Cue::Exception,
    Cue::Not,
    Cue::Ban,
    Cue::Freeze,
    Cue::Withdrawal,
    Cue::Assent,
    Cue::Offer,
    Cue::Pivot,
    Cue::And,
    Cue::Or,
    Cue::Filler,
    Cue::Modal,
    Cue::Determiner,
    Cue::Pronoun,
    Cue::Deictic,
    Cue::Anything,
    Cue::Destination,
]);

/// "But skip the credentials file" leaves one file out of a folder that was asked for.
fn is_excluded(phrase: &Phrase) -> bool {
    phrase.negated
        && phrase.cues.has(Cue::Avoidance | Cue::Exception | Cue::Not)
        && !phrase.verbs.has(Cue::Show)
}

/// "Look at it but don't touch it" prohibits only changes.
fn spare_reading(
    effect: Effect,
    phrase: &Phrase,
    focus: Option<Focus>,
    closeness: Closeness,
) -> Effect {
    let was_asked = focus.is_some_and(|focus| {
        !focus.is_stale && focus.was_asked_for && focus.closeness >= closeness
    });
    match effect {
        Effect::Prohibit(uses) if was_asked && phrase.verbs == Cue::Touch.into() => {
            Effect::Prohibit(uses.without(Uses::LOOK))
        }
        _ => effect,
    }
}
