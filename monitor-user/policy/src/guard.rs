//! Where the L3 paths lie, for a gate that has to find their inodes.

use std::collections::BTreeMap;

use whoasked_record::path::{absolute, is_within};

use crate::{
    Level, Place, Policy,
    pattern::{Anchor, Segment},
};

impl Policy {
    /// Each file or folder at or below which an L3 rule's paths lie, and how many levels below. A
    /// pattern that holds anywhere is looked for in the workspace. `/proc` is left out.
    pub fn guard_roots(&self, homes: &[String], place: &Place<'_>) -> BTreeMap<String, usize> {
        let mut roots: BTreeMap<_, _> =
            place.monitor_paths.iter().map(|path| (path.clone(), usize::MAX)).collect();
        let rules = self.rules().filter(|rule| rule.level == Level::L3);
        let rules = rules.filter(|rule| rule.only.as_ref().is_none_or(|scope| scope.is_met));
        for pattern in rules.flat_map(|rule| &rule.patterns) {
            let bases: Vec<&str> = match pattern.anchor {
                Anchor::Root => vec!["/"],
                Anchor::Home => homes.iter().map(String::as_str).collect(),
                _ => place.workspace.into_iter().collect(),
            };
            let is_floating = pattern.anchor == Anchor::Anywhere;
            let literals = pattern.segments.iter().map_while(Segment::literal);
            let names: Vec<_> = literals.filter(|_| !is_floating).collect();
            let rest = &pattern.segments[names.len()..];
            let is_deep = rest.iter().any(|segment| matches!(segment, Segment::AnyDepth));
            let depth =
                if is_deep || is_floating || pattern.subtree { usize::MAX } else { rest.len() };
            for base in bases {
                let known = roots.entry(absolute(base, &names.join("/"))).or_default();
                *known = depth.max(*known);
            }
        }
        roots.remove("/proc");
        // Rules take the two for one folder, and a container's image need not link them.
        let in_run = roots.iter().filter(|(path, _)| is_within(path, "/run"));
        let in_var: Vec<_> = in_run.map(|(path, depth)| (format!("/var{path}"), *depth)).collect();
        roots.extend(in_var);
        roots
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_root_is_as_much_of_a_pattern_as_has_no_wildcard() {
        let yaml = "sensitive: [/srv/*/key.pem, '**/billing/**', { path: /srv/low, level: L2 }]";
        let place = Place { workspace: Some("/work"), ..Place::default() };
        let roots = Policy::parse(yaml).unwrap().guard_roots(&["/home/a".into()], &place);
        for (path, depth) in [
            ("/home/a/.bashrc", Some(0)),
            ("/home/a/.ssh", Some(usize::MAX)),
            ("/etc/ssh", Some(1)),
            ("/srv", Some(usize::MAX)),
            ("/work", Some(usize::MAX)),
            ("/run/secrets", Some(usize::MAX)),
            ("/var/run/secrets", Some(usize::MAX)),
            ("/srv/low", None),
            ("/proc", None),
        ] {
            assert_eq!(roots.get(path).copied(), depth, "{path}");
        }
        let built_in = Policy::default().guard_roots(&["/home/a".into()], &place);
        assert!(["/", "/work", "/home/a", "/etc"].iter().all(|it| !built_in.contains_key(*it)));
    }
}
