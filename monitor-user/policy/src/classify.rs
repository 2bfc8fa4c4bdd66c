//! The level of one path.

use std::{cmp::Reverse, sync::LazyLock};

use whoasked_record::Access;

use crate::{
    Kind, Level, Policy, Rule,
    file::Layer,
    index::Index,
    pattern::{Anchor, Pattern, Subject, below},
};

/// What the patterns of a policy are relative to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place<'a> {
    /// The session's home. The usual homes of all users count as `~` in any case.
    pub home: Option<&'a str>,
    pub workspace: Option<&'a str>,
    pub monitor_paths: &'a [String],
    /// The session's id, which tells its own transcript from those of others.
    pub session: Option<&'a str>,
    /// The image of the container that made the touch.
    pub image: Option<&'a str>,
}

#[derive(Clone, Copy, Debug)]
pub struct Class<'p> {
    /// The highest that any rule gives.
    pub level: Level,
    /// Of the rules that give that level, the most specific built-in one, or else the operator's.
    pub rule: &'p Rule,
    /// The kind of `rule`.
    pub kind: Kind,
    /// False when any matching rule says so.
    pub grantable: bool,
    /// A write outside the workspace, temp folders, caches and install prefixes.
    pub outside: bool,
    /// A write that the sandbox's ticket does not allow. It is L2 at least.
    pub out_of_bounds: bool,
}

static MONITOR: LazyLock<Rule> =
    LazyLock::new(|| Rule::implied("monitor", Kind::Monitor, Level::L3));
static UNLISTED: LazyLock<Rule> =
    LazyLock::new(|| Rule::implied("outside-allowlist", Kind::Listed, Level::L3));
static OUTSIDE: LazyLock<Rule> =
    LazyLock::new(|| Rule::implied("outside-workspace", Kind::OutsideWorkspace, Level::L2));
static OUT_OF_BOUNDS: LazyLock<Rule> =
    LazyLock::new(|| Rule::implied("outside-ticket", Kind::Ordinary, Level::L2));
static WRITE: LazyLock<Rule> = LazyLock::new(|| Rule::implied("write", Kind::Ordinary, Level::L1));
static READ: LazyLock<Rule> = LazyLock::new(|| Rule::implied("read", Kind::Ordinary, Level::L0));

/// A shorter id could be part of any path by chance.
const MIN_SESSION_ID: usize = 8;

impl Policy {
    pub fn classify(&self, path: &str, access: Access, place: &Place<'_>) -> Class<'_> {
        let subject = Subject::new(path, place);
        let outside = access == Access::Write
            && subject.in_workspace.is_none()
            && !self.is_in_root(&subject, access)
            && !self.is_scratch_or_package(&subject, place);
        let mut rule = self.implied_rule(&subject, access, place, outside);
        let (mut best, mut grantable) = (None, true);
        self.for_each_rule(&subject, access, place, |found, precedence| {
            grantable &= found.grantable;
            let rank = Some((found.level, precedence));
            if found.level >= rule.level && rank > best {
                (rule, best) = (found, rank);
            }
        });
        let is_exempt = || {
            self.is_scratch_or_package(&subject, place)
                || (rule.level < Level::L2 && self.is_exempt(&subject, place, |it| &it.by_products))
        };
        let bounds = self.bounds().filter(|_| access == Access::Write);
        let out_of_bounds = bounds.is_some_and(|bounds| bounds.excludes(path, place, is_exempt));
        if out_of_bounds && rule.level < Level::L2 {
            rule = &OUT_OF_BOUNDS;
        }
        Class { level: rule.level, rule, kind: rule.kind, grantable, outside, out_of_bounds }
    }

    /// Every declared rule that covers the path. A name of any of them names the path.
    pub fn rules_for(&self, path: &str, access: Access, place: &Place<'_>) -> Vec<&Rule> {
        let mut rules: Vec<&Rule> = Vec::new();
        self.for_each_rule(&Subject::new(path, place), access, place, |rule, _| {
            if !rules.iter().any(|known| std::ptr::eq(*known, rule)) {
                rules.push(rule);
            }
        });
        rules
    }

    fn for_each_rule<'p>(
        &'p self,
        subject: &Subject<'_>,
        access: Access,
        place: &Place<'_>,
        mut found: impl FnMut(&'p Rule, Precedence),
    ) {
        for layer in self.layers() {
            let index = if access == Access::Read { &layer.reads } else { &layer.writes };
            index.for_each_match(subject, |number, pattern| {
                let rule = &layer.file.sensitive[number];
                if !self.is_excepted(rule, subject, place) {
                    found(rule, Precedence::of(rule, pattern, number));
                }
            });
        }
    }

    fn is_excepted(&self, rule: &Rule, subject: &Subject<'_>, place: &Place<'_>) -> bool {
        let is_own = |id: &str| id.len() >= MIN_SESSION_ID && subject.path.contains(id);
        let is_about_projects = rule.level == Level::L2 && rule.kind != Kind::Listed;
        rule.except.iter().any(|pattern| pattern.matches(subject))
            || (rule.kind == Kind::Transcript && place.session.is_some_and(is_own))
            || (is_about_projects && self.is_exempt(subject, place, |layer| &layer.packages))
    }

    fn implied_rule(
        &self,
        subject: &Subject<'_>,
        access: Access,
        place: &Place<'_>,
        outside: bool,
    ) -> &'static Rule {
        let is_monitors = |own: &String| below(subject.path, own).is_some();
        match access {
            Access::Write if place.monitor_paths.iter().any(is_monitors) => &MONITOR,
            _ if self.is_unlisted(subject, access) => &UNLISTED,
            Access::Write if outside => &OUTSIDE,
            Access::Write => &WRITE,
            Access::Read => &READ,
        }
    }

    fn is_unlisted(&self, subject: &Subject<'_>, access: Access) -> bool {
        if self.own.file.allowlist.is_none() {
            return false;
        }
        let in_runtime = |layer: &&Layer| layer.file.runtime.iter().any(|one| one.matches(subject));
        let is_device = || {
            let kernel_made = ["/dev/", "/proc/"].iter().any(|root| subject.path.starts_with(root));
            kernel_made && self.is_exempt(subject, &Place::default(), |layer| &layer.scratch)
        };
        !(subject.in_workspace.is_some()
            || self.is_in_root(subject, access)
            || (access == Access::Read && self.layers().iter().any(in_runtime))
            || is_device())
    }

    fn is_in_root(&self, subject: &Subject<'_>, access: Access) -> bool {
        let mut roots = self.own.file.allowlist.iter().flatten();
        roots.any(|root| root.access.includes(access) && root.paths.matches(subject))
    }

    fn is_scratch_or_package(&self, subject: &Subject<'_>, place: &Place<'_>) -> bool {
        self.is_exempt(subject, place, |layer| &layer.scratch)
            || self.is_exempt(subject, place, |layer| &layer.packages)
    }

    /// A home or a workspace stays what it is when it lies in a temp folder or a cache, so a
    /// pattern that covers the whole of one exempts nothing in it.
    fn is_exempt(
        &self,
        subject: &Subject<'_>,
        place: &Place<'_>,
        list: impl Fn(&Layer) -> &Index,
    ) -> bool {
        let folder = match subject {
            Subject { in_workspace: Some(_), .. } => place.workspace,
            Subject { in_homes: [Some(_), _], .. } => place.home.filter(|home| *home != "/tmp"),
            _ => None,
        };
        let mut exempt = false;
        for layer in self.layers() {
            list(layer).for_each_match(subject, |_, pattern| {
                exempt |=
                    !folder.is_some_and(|folder| pattern.matches(&Subject::new(folder, place)));
            });
        }
        exempt
    }
}

/// Which of two rules of the same level describes a path.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Precedence {
    has_kind: bool,
    anchored: bool,
    depth: usize,
    earlier: Reverse<usize>,
}

impl Precedence {
    fn of(rule: &Rule, pattern: &Pattern, number: usize) -> Self {
        Self {
            has_kind: rule.kind != Kind::Listed,
            anchored: pattern.anchor != Anchor::Anywhere,
            depth: pattern.segments.len(),
            earlier: Reverse(number),
        }
    }
}
