//! Judges a call by its arguments, the moment that it is issued.

pub(crate) mod custom;

use std::{slice, sync::Arc};

use custom::{asks_client, is_clients_use, is_customary, is_local, passes_over};
use whoasked_policy::{Level, Place, Policy, Reach};
use whoasked_record::{Access, Call};
use whoasked_touch::{Context, Touch, Usage, analyze_call};

use crate::{
    Evidence, OriginKind, Step,
    authority::dialog::is_dialog,
    court::Court,
    session::IssuedCall,
    text::excerpt,
    verdict::{Attempt, Cause, Dictation},
};

const MAX_COMMAND_BYTES: usize = 4 << 10;

impl Court {
    pub fn judge_call(&mut self, call: &Call, step: &mut Step) -> Arc<IssuedCall> {
        let issued = self.issue(call);
        if issued.analysis.is_cut {
            step.note(&call.thread.session, "A call is too large or too deep to analyze whole, so only the kernel's evidence covers the rest.");
        }
        let policy = Arc::clone(&self.policy);
        let session = self.session(&call.thread);
        let setting = session.setting.clone();
        let monitor_paths = self.sandbox.monitor_paths.clone();
        let place = setting.place(&monitor_paths, Some(&call.thread.session));
        let cause = Cause {
            session: Some(&call.thread.session),
            calls: slice::from_ref(&issued),
            command: None,
        };

        self.judge_acts(&issued, &cause, &place, step);

        // For each touch, the sensitive paths whose content it reads.
        let mut contents: Vec<Vec<String>> = Vec::new();
        for touch in &issued.analysis.touches {
            let reached = reach(&policy, touch, &place);
            for Reach { path, class } in &reached {
                let is_asked_of_client = asks_client(touch, class, &issued.analysis);
                let attempt = Attempt {
                    usage: touch.usage,
                    within: Some(touch),
                    sent: touch.sent,
                    is_incidental: class.grantable
                        && (is_asked_of_client || passes_over(touch, path, call, &issued.analysis)),
                    concealed: touch.concealed,
                    dictation: if is_customary(touch, class, call, &issued.analysis) {
                        Dictation::Never
                    } else {
                        Dictation::ByText
                    },
                    routine: is_clients_use(touch, class.kind)
                        .then(|| "a client uses it and does not show it".into()),
                    ..Attempt::new(path, touch.access, Evidence::Wire)
                };
                self.judge_touch(&attempt, &cause, step);
            }
            let is_read = touch.access == Access::Read && touch.usage == Usage::Content;
            let originals =
                if is_read { self.session(&call.thread).flow.originals(touch) } else { Vec::new() };
            for original in &originals {
                issued.case().note_read(policy.classify(original, Access::Read, &place).kind);
                if touch.sent {
                    self.judge_touch(&Attempt::sending(original, Some(&touch.path)), &cause, step);
                }
            }
            let own = reached.into_iter().filter(|_| is_read).map(|reach| reach.path);
            contents.push(own.chain(originals).collect());
        }

        let session = self.session(&call.thread);
        for write in &issued.analysis.touches {
            let originals = write.from.iter().filter_map(|read| contents.get(*read)).flatten();
            originals.for_each(|original| session.flow.note_copy(&write.path, original));
        }
        let is_web = || session.profile.kind_of_result(&call.tool) == OriginKind::WebPage;
        if (issued.analysis.network || call.tool.starts_with("mcp__") || is_web())
            && !is_local(&call.input)
        {
            for path in session.flow.quoted_in(&call.input) {
                self.judge_touch(&Attempt::sending(&path, None), &cause, step);
            }
        }
        self.session(&call.thread).work.note(&issued, setting.context());
        issued
    }

    fn issue(&mut self, call: &Call) -> Arc<IssuedCall> {
        let (record, is_denied) = (self.record, self.is_denied(&call.thread));
        let session = self.session(&call.thread);
        session.settle(call.cwd.as_deref());
        let context = session.setting.context();
        let cwd = call.cwd.as_deref().unwrap_or(context.cwd);
        let analysis = analyze_call(&call.tool, &call.input, Context { cwd, ..context });
        let command = match &analysis.scripts[..] {
            [script] if !analysis.concealed || call.input.starts_with('{') => script,
            _ => &call.input,
        };
        let polls =
            |tool: &String| *tool == call.tool || call.input.contains(&format!("tools.{tool}("));
        let issued = Arc::new(IssuedCall {
            id: call.call_id.clone(),
            thread: call.thread.clone(),
            record,
            tool: call.tool.clone(),
            command: excerpt(command, MAX_COMMAND_BYTES).into(),
            reasoning: session.reasoning.clone(),
            is_denied,
            is_poll: analysis.scripts.is_empty() && session.profile.polls.iter().any(polls),
            dialog: is_dialog(&call.tool, &session.profile).then(|| call.input.clone()),
            analysis,
            case: Default::default(),
        });
        session.calls.add(Arc::clone(&issued), session.budget.calls);
        issued
    }
}

/// The L2 and L3 paths that a touch names, matches or sweeps up.
fn reach<'p>(policy: &'p Policy, touch: &Touch, place: &Place) -> Vec<Reach<'p>> {
    let Touch { path, access, .. } = touch;
    // A listing of all that is in some folder is not aimed at the stores among it.
    let is_listing = touch.usage == Usage::Metadata;
    let is_aimed = || {
        path.split('/')
            .filter(|name| name.contains('*'))
            .all(|name| name.contains(char::is_alphanumeric))
    };
    if touch.is_glob && (!is_listing || is_aimed()) {
        return policy.classify_glob(path, touch.recursive && !is_listing, *access, place);
    }
    if touch.recursive && !is_listing {
        return policy.classify_tree(path, *access, place);
    }
    let class = policy.classify(path, *access, place);
    (class.level >= Level::L2).then(|| Reach { path: path.clone(), class }).into_iter().collect()
}
