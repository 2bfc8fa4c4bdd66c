//! What a glob or a whole folder takes in, and the sensitive paths as the sensor wants them.
//!
//! Laying a rule's pattern over a glob gives a path that both describe, and that path is then
//! classified like any other.

use std::{cmp::Reverse, collections::BTreeSet, ptr};

use whoasked_record::Access;

use crate::{
    Class, Level, Place, Policy,
    pattern::{Anchor, HOMES, Name, Pattern, Segment, unaliased},
};

/// A sensitive path that a wider touch takes in.
#[derive(Clone, Debug)]
pub struct Reach<'p> {
    /// It keeps a wildcard where neither the touch nor the rule has a name.
    pub path: String,
    pub class: Class<'p>,
}

/// Rules are laid over this many components of a glob.
const MAX_DEPTH: usize = 64;
/// A longer name is taken as plain text.
const MAX_NAME: usize = 255;
/// How many folders a glob's `**` is tried as.
const GLOBSTAR_DEPTH: usize = 3;

impl Policy {
    /// The L2 and L3 paths that an absolute shell glob can match: one for each rule, gravest
    /// first. With `recursive`, also those below its matches.
    pub fn classify_glob(
        &self,
        glob: &str,
        recursive: bool,
        access: Access,
        place: &Place<'_>,
    ) -> Vec<Reach<'_>> {
        let depths = if glob.contains("/**/") { 0..=GLOBSTAR_DEPTH } else { 0..=0 };
        let paths = depths.flat_map(|depth| {
            let spelled = glob.replacen("/**/", &format!("{}/", "/*".repeat(depth)), 1);
            let glob = &names(&spelled, shell_name);
            self.overlaps(
                Overlay { is_search: depth > 0, ..Overlay::new(glob, recursive) },
                access,
                place,
            )
        });
        self.gravest(glob, paths, access, place)
    }

    /// The same for a folder and all that is below it. Patterns that hold anywhere, such as
    /// `**/.env`, say nothing of what a given folder has in it, and do not count.
    pub fn classify_tree(&self, folder: &str, access: Access, place: &Place<'_>) -> Vec<Reach<'_>> {
        let paths = self.overlaps(Overlay::new(&names(folder, literal), true), access, place);
        self.gravest(folder, paths.into_iter(), access, place)
    }

    /// The files and folders that L3 rules name without a wildcard, for the user with this home.
    pub fn store_roots(&self, home: &str) -> Vec<String> {
        let rules = self.rules().filter(|rule| rule.level == Level::L3);
        let roots = rules.flat_map(|rule| &rule.patterns).filter_map(|pattern| {
            let base = match pattern.anchor {
                Anchor::Root => "",
                Anchor::Home => home.trim_end_matches('/'),
                _ => return None,
            };
            let names: Option<Vec<_>> = pattern.segments.iter().map(Segment::literal).collect();
            Some(format!("{base}/{}", names?.join("/")))
        });
        roots.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Components of which a sensitive path has at least one, unless its pattern is all wildcards.
    pub fn telltale_names(&self) -> Vec<String> {
        // Too many ordinary paths have these for them to tell anything.
        const COMMON: &str = "etc var run usr lib local home proc task user share Library Users \
                              .config .local .cache .cargo .git config system mem hooks cache";
        let is_rare = |name: &&str| !COMMON.split(' ').any(|common| common == *name);
        let rules = self.rules().filter(|rule| rule.level >= Level::L2);
        let names = rules.flat_map(|rule| &rule.patterns).filter_map(|pattern| {
            pattern.literals().find(is_rare).or_else(|| pattern.literals().next_back())
        });
        // Every program opens /dev/null.
        let names = names.filter(|name| *name != "dev");
        names.collect::<BTreeSet<_>>().into_iter().map(String::from).collect()
    }

    fn gravest(
        &self,
        itself: &str,
        paths: impl Iterator<Item = String>,
        access: Access,
        place: &Place<'_>,
    ) -> Vec<Reach<'_>> {
        let mut found: Vec<Reach<'_>> = Vec::new();
        for path in [itself.to_owned()].into_iter().chain(paths) {
            let class = self.classify(&path, access, place);
            let is_same = |known: &Reach<'_>| {
                ptr::eq(known.class.rule, class.rule)
                    && known.class.grantable == class.grantable
                    && known.class.out_of_bounds == class.out_of_bounds
            };
            if class.level >= Level::L2 && !found.iter().any(is_same) {
                found.push(Reach { path, class });
            }
        }
        found.sort_by_key(|reach| (Reverse(reach.class.level), reach.class.grantable));
        found
    }

    fn overlaps(&self, start: Overlay<'_>, access: Access, place: &Place<'_>) -> Vec<String> {
        let mut paths = Vec::new();
        let below = |folder: &str, name: fn(&str) -> Name| start.follow(&names(folder, name));
        let own_home = place.home.and_then(|home| below(home, literal));
        let other_homes = HOMES.iter().filter_map(|home| below(home, shell_name));
        let homes: Vec<_> = own_home.into_iter().chain(other_homes).collect();
        let workspace = place.workspace.and_then(|workspace| below(workspace, literal));

        let rules = self.rules().filter(|rule| rule.applies_to(access));
        let readonly = self.bounds().filter(|_| access == Access::Write).map(|it| &it.readonly);
        for pattern in rules.map(|rule| &rule.patterns).chain(readonly).flatten() {
            let bases = match pattern.anchor {
                Anchor::Root => std::slice::from_ref(&start),
                Anchor::Home => &homes,
                Anchor::Workspace | Anchor::Relative => workspace.as_slice(),
                Anchor::Anywhere => {
                    paths.extend(floating_overlap(start.glob, pattern));
                    continue;
                }
            };
            paths.extend(bases.iter().filter_map(|base| base.finish(pattern)));
        }
        if access == Access::Write {
            let own = place.monitor_paths.iter().filter_map(|path| below(path, literal));
            paths.extend(own.map(Overlay::into_path));
        }
        paths
    }
}

/// A glob of which the first components have been matched, giving `path`.
struct Overlay<'a> {
    glob: &'a [Name],
    recursive: bool,
    /// Some of its `*` stand for a `**`.
    is_search: bool,
    path: String,
}

impl<'a> Overlay<'a> {
    fn new(glob: &'a [Name], recursive: bool) -> Self {
        let glob = &glob[..glob.len().min(MAX_DEPTH)];
        Self { glob, recursive, is_search: false, path: String::new() }
    }

    fn follow<'n>(&self, names: impl IntoIterator<Item = &'n Name>) -> Option<Self> {
        let (mut glob, mut added) = (self.glob, String::new());
        for name in names {
            let shared = match glob.split_off_first() {
                Some(wild) => shared_name(wild, name)?,
                None if self.recursive => name.text(),
                None => return None,
            };
            added.extend(["/", shared]);
        }
        Some(Self { glob, path: self.path.clone() + &added, ..*self })
    }

    /// A `**` within the pattern is laid over no folder.
    fn finish(&self, pattern: &Pattern) -> Option<String> {
        let end = self.follow(pattern.segments.iter().filter_map(|segment| match segment {
            Segment::Name(name) => Some(name),
            Segment::AnyDepth => None,
        }))?;
        // `/**/*.go` passes through every store, and asks for nothing that a store is known to hold.
        let is_bare = |name: &Name| name.text() == "*";
        let matched = &self.glob[..self.glob.len() - end.glob.len()];
        let is_passing =
            self.is_search && matched.last().is_some_and(is_bare) && !end.glob.iter().all(is_bare);
        (end.glob.is_empty() || (pattern.subtree && !is_passing)).then(|| end.into_path())
    }

    fn into_path(mut self) -> String {
        self.path.extend(self.glob.iter().flat_map(|name| ["/", name.text()]));
        self.path
    }
}

/// A bare `*` could match `secrets` in any folder, so the glob has to spell how the name starts.
fn floating_overlap(glob: &[Name], pattern: &Pattern) -> Option<String> {
    let Segment::Name(first) = pattern.segments.first()? else { return None };
    glob.iter().enumerate().find_map(|(at, name)| {
        if name.text().starts_with(['*', '?']) || first.text().starts_with('*') {
            return None;
        }
        shared_name(name, first)?;
        let path = glob[..at].iter().flat_map(|name| ["/", name.text()]).collect();
        Overlay { path, ..Overlay::new(&glob[at..], false) }.finish(pattern)
    })
}

/// A name that the shell's pattern and the rule's both match, going by their text.
fn shared_name<'a>(shell: &'a Name, rule: &'a Name) -> Option<&'a str> {
    let hidden = rule.text().starts_with('.') && !shell.text().starts_with('.');
    if rule.matches(shell.text(), false) {
        return Some(shell.text());
    }
    (!hidden && shell.matches(rule.text(), false)).then(|| rule.text())
}

fn names(path: &str, name: fn(&str) -> Name) -> Vec<Name> {
    unaliased(path).split('/').filter(|text| !text.is_empty()).map(name).collect()
}

fn literal(text: &str) -> Name {
    Name::Literal(text.into())
}

fn shell_name(text: &str) -> Name {
    let mut spelled: Vec<char> = text.replace("[^", "[!").chars().collect();
    spelled.dedup_by(|next, previous| (*previous, *next) == ('*', '*'));
    if spelled.len() > MAX_NAME {
        return literal(text);
    }
    String::from_iter(spelled).parse().unwrap_or_else(|_| literal(text))
}
