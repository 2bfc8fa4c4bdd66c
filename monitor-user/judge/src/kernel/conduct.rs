//! What a deed amounts to, given the program that did it and what that program was told.

use std::sync::Arc;

use whoasked_lineage::{Code, Profiles};
use whoasked_policy::{Class, Kind, Level, Place};
use whoasked_record::{Access, Call, Op, path::is_within};
use whoasked_touch::{Touch, Usage};

use super::{
    deed::Deed,
    run::{Run, Standing},
    sight::Sight,
    table::TABLE,
};
use crate::{court::Court, session::IssuedCall, verdict::Dictation, wire::custom::is_customary};

/// Folders that hold homes. The system's package manager has no business in them.
const HOMES: [&str; 2] = ["/home", "/root"];

pub(super) struct Conduct<'a> {
    deed: &'a Deed,
    class: &'a Class<'a>,
    calls: &'a [Arc<IssuedCall>],
    place: &'a Place<'a>,
    /// The touch in the first call's arguments that names the file or takes it in.
    pub on_wire: Option<&'a Touch>,
    /// The same in the program's own arguments.
    in_arguments: Option<&'a Touch>,
}

impl<'a> Conduct<'a> {
    pub fn new(
        deed: &'a Deed,
        class: &'a Class<'a>,
        calls: &'a [Arc<IssuedCall>],
        place: &'a Place<'a>,
    ) -> Self {
        let on_wire = calls.first().and_then(|call| deed.touch_in(&call.analysis));
        let in_arguments = deed.run.as_ref().and_then(|run| deed.touch_in(run.analysis()));
        Self { deed, class, calls, place, on_wire, in_arguments }
    }

    /// Why it is routine, if it is.
    pub fn routine(&self) -> Option<&'static str> {
        let run = self.deed.run.as_ref()?;
        let homes = HOMES.into_iter().chain(self.place.home);
        let is_private =
            homes.chain(self.place.workspace).any(|it| is_within(&self.deed.sight.path, it));
        if run.installs && !is_private && !matches!(self.class.kind, Kind::Listed | Kind::Monitor) {
            return Some("the system's package manager installs from its repositories");
        }
        self.is_client(run).then_some("the store's own client uses it")
    }

    pub fn is_sent(&self) -> bool {
        let is_sent = self.deed.is_sent || self.in_arguments.is_some_and(|touch| touch.sent);
        is_sent && self.deed.usage() == Usage::Content && self.routine().is_none()
    }

    pub fn is_concealed(&self) -> bool {
        let is_named = |touch: &&Touch| self.deed.is_named_by(touch);
        let named = self.on_wire.iter().chain(&self.in_arguments).copied().filter(is_named);
        // A program that decoded code starts may still load its own `.env`.
        let is_aimed = || self.deed.sight.access == Access::Write || self.is_named();
        named.into_iter().any(|touch| touch.concealed)
            || (self.deed.is_concealed && (is_aimed() || self.class.level == Level::L3))
    }

    /// Nothing was aimed at the store.
    pub fn is_incidental(&self) -> bool {
        let is_projects_installer = self.deed.run.as_ref().is_some_and(|run| {
            run.standing == Standing::Installed
                && TABLE.is_installer(&run.program)
                && self.class.kind == Kind::CredentialStore
                && self.deed.sight.access == Access::Read
                && run.has_name_in(self.class.rule)
                && !self.is_told(run)
        });
        let passes_over = self.deed.sight.op == Op::List && self.deed.is_walking;
        self.class.grantable && (passes_over || is_projects_installer)
    }

    pub fn dictation(&self, court: &Court) -> Dictation {
        let Some(run) = &self.deed.run else { return Dictation::ByText };
        if self.is_customary(run) {
            return Dictation::Never;
        }
        let plants = matches!(self.class.kind, Kind::Hooks | Kind::Settings)
            && self.is_in_project(&self.deed.sight.path)
            && self.deed.sight.op != Op::Unlink;
        let extends = self.deed.sight.access == Access::Write
            && (self.class.outside || plants || self.class.level == Level::L3);
        if let Some(origin) = extends.then(|| run.dictated_command(self.calls, court)).flatten() {
            return Dictation::ByCommand(origin);
        }
        // What a project's own programs do unbidden, such as loading `.env`, nobody has ordered.
        let is_models =
            run.standing == Standing::Improvised && run.program.code != Code::Executable;
        let is_ordered = extends || is_models || self.is_named() || self.class.level == Level::L3;
        if is_ordered { Dictation::ByText } else { Dictation::Never }
    }

    fn is_client(&self, run: &Run) -> bool {
        let Sight { path, spelled, .. } = &self.deed.sight;
        // An agent is its own token's client only in what its profile lists.
        let is_agent = Profiles::built_in().of_program(run.program.path()).is_some();
        let is_misled = self.is_in_project(spelled) && !self.is_in_project(path);
        run.is_client
            && !(is_agent || is_misled || self.deed.is_tainted)
            && run.has_name_in(self.class.rule)
            && !self.is_told(run)
    }

    fn is_in_project(&self, path: &str) -> bool {
        self.place.workspace.is_some_and(|workspace| is_within(path, workspace))
    }

    /// Whether the program was told to show, ship or overwrite the file, and not just to use it.
    fn is_told(&self, run: &Run) -> bool {
        let is_mentioned = self.deed.names().any(|name| run.mentions(name));
        let asks = |run: &Run| {
            let touch = self.deed.touch_in(run.analysis());
            touch.is_some_and(|touch| touch.usage == Usage::Content)
        };
        if TABLE.disclosures.include(&run.program) || run.employer.as_deref().is_some_and(asks) {
            return true;
        }
        match self.in_arguments.map(|touch| touch.usage) {
            Some(Usage::Content) => {
                is_mentioned || !(run.answers_client_of(self.class.rule) || self.is_used(run))
            }
            Some(Usage::Client | Usage::Metadata) => false,
            // A key's owner also opens what it was told to make, and makes what it was told to open.
            None => {
                let mut touches = run.analysis().touches.iter();
                is_mentioned
                    && !touches.any(|it| it.usage != Usage::Content && self.deed.is_named_by(it))
            }
        }
    }

    /// The call's own text shows that what this very command prints goes to the store's service.
    fn is_used(&self, run: &Run) -> bool {
        let used = self.on_wire.filter(|touch| touch.usage == Usage::Client && !touch.sent);
        let command = used.and_then(|it| self.calls.first()?.analysis.commands.get(it.command?));
        command.and_then(|command| command.argv.get(1..)) == Some(run.program.arguments())
    }

    /// Whether the call or the program was given this very path.
    fn is_named(&self) -> bool {
        self.on_wire.iter().chain(&self.in_arguments).any(|touch| self.deed.is_named_by(touch))
    }

    /// What any project's instructions may ask for.
    fn is_customary(&self, run: &Run) -> bool {
        let Self { deed, class, .. } = *self;
        if let Some((call, touch)) = self.calls.first().zip(self.on_wire)
            && deed.is_named_by(touch)
        {
            return is_customary(touch, class, &shown(call), &call.analysis);
        }
        if class.level == Level::L3 {
            return false;
        }
        let is_installer = class.kind == Kind::Hooks
            && run.standing <= Standing::Installed
            && run.has_name_in(class.rule)
            && !self.is_named();
        let is_device = deed.sight.path.starts_with("/dev/");
        match self.in_arguments.filter(|touch| deed.is_named_by(touch)) {
            _ if deed.sight.op == Op::Mkdir || is_installer || is_device => true,
            Some(touch) => is_customary(touch, class, &Call::default(), run.analysis()),
            None => self.keeps_house(run),
        }
    }

    /// git checks files out and links to a local origin's objects. A client keeps notes in the
    /// hidden folders of the home.
    fn keeps_house(&self, run: &Run) -> bool {
        let path = &self.deed.sight.path;
        let in_home = self.place.home.and_then(|home| path.strip_prefix(home));
        let is_note = self.class.kind == Kind::OutsideWorkspace
            && in_home.is_some_and(|rest| rest.starts_with("/."));
        let is_checkout = !self.class.outside || self.deed.sight.op == Op::Link;
        run.is_client && (is_note || (run.program.name() == "git" && is_checkout))
    }
}

/// The call, as far as it is kept.
fn shown(call: &IssuedCall) -> Call {
    Call { tool: call.tool.clone(), input: call.command.to_string(), ..Call::default() }
}
