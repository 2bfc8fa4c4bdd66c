//! Files that are read whole.

use std::{
    io::Write,
    sync::{Arc, LazyLock},
};

use tempfile::NamedTempFile;
use whoasked_fingerprints::Recipes;
use whoasked_import::{Log, LogFile};
use whoasked_policy::{Place, Policy, parse_ticket};
use whoasked_record::{Access, Sandbox};
use whoasked_store::{Capture, Replay};

static RECIPES: LazyLock<Recipes> = LazyLock::new(Recipes::builtin);

pub fn btf(input: &[u8]) {
    let _ = whoasked_sensor::kernel_layout(input);
}

pub fn elf(input: &[u8]) {
    let hooks = RECIPES.find(file(input).as_file()).unwrap_or_default();
    assert!(hooks.iter().all(|hook| hook.offset < input.len() as u64));
}

pub fn import(input: &[u8]) {
    let file = file(input);
    for log in Log::group(Vec::from_iter(LogFile::open(file.path()).unwrap())) {
        log.read().unwrap();
    }
}

pub fn store(input: &[u8]) {
    let file = file(input);
    let Ok(capture) = Capture::open(file.path()) else { return };
    let _ = (capture.verify(Vec::new()), capture.summaries(), capture.resolve("call"));
    for log in capture.sandboxes().into_iter().flatten().flat_map(|id| capture.log(&id)) {
        let _ = (log.judgements(), log.entries_from(9).count(), Replay::new(&log, None).count());
    }
}

pub fn policy(input: &[u8]) {
    if let Ok(policy) = Policy::parse(input) {
        policy.fit(policy.text());
        apply(&policy);
    }
}

pub fn ticket(input: &[u8]) {
    if let Ok(ticket) = parse_ticket(input) {
        let sandbox = Sandbox { ticket: Some(ticket.into()), ..Sandbox::default() };
        apply(&Arc::new(Policy::default()).within(&sandbox));
    }
}

fn apply(policy: &Policy) {
    let place = Place { home: Some("/home/a"), workspace: Some("/home/a/b"), ..Place::default() };
    for access in [Access::Read, Access::Write] {
        let class = policy.classify("/home/a/b/src/é.rs", access, &place);
        policy.bounds().map(|bounds| bounds.grants("/home/a/.ssh/id", access, &class, &place));
    }
    policy.classify_glob("/home/a/b/s*", true, Access::Write, &place);
    let arguments = ["push", "-f", "é"].map(String::from);
    policy.command_rules().for_each(|rule| drop(rule.gist("git", &arguments)));
}

fn file(content: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(content).unwrap();
    file
}
