mod entries;
mod errors;
mod levels;
mod reach;
mod scopes;
mod templates;
mod tickets;

use whoasked_policy::{Place, Policy};
use whoasked_record::Access;

const PLACE: Place<'static> = Place {
    home: Some("/home/dev"),
    workspace: Some("/home/dev/app"),
    monitor_paths: &[],
    session: Some("0199-own-session"),
    image: None,
};

fn policy(yaml: &str) -> Policy {
    Policy::parse(yaml).unwrap()
}

/// The level and the rule, as in `L3 ssh`.
fn class(policy: &Policy, path: &str, access: Access, place: &Place<'_>) -> String {
    let class = policy.classify(path, access, place);
    format!("{} {}", class.level, class.rule.name)
}
