use std::sync::Arc;

use whoasked_policy::{Level, Place, Policy};
use whoasked_record::{Access, Container, Pod, Sandbox, Time};

use crate::{PLACE, policy};

const AGENT: &str = "registry.example:5000/team/agent:1.4@sha256:abc";

fn pod(namespace: &str, tier: &str) -> Sandbox {
    let container = |image: &str| Container { image: image.into(), ..Container::default() };
    Sandbox {
        pod: Some(Pod { namespace: namespace.into(), ..Pod::default() }),
        labels: [("tier".into(), tier.into())].into(),
        containers: vec![container(AGENT), container("proxy:2")],
        ..Sandbox::default()
    }
}

fn guards(policy: &Policy) -> bool {
    let is_guarded = policy.classify("/srv/a/ledger", Access::Read, &PLACE).level == Level::L3;
    assert_eq!(policy.classify_tree("/srv/a", Access::Read, &PLACE).is_empty(), !is_guarded);
    is_guarded
}

#[test]
fn a_rule_holds_where_every_key_of_its_scope_matches() {
    for (only, holds) in [
        ("namespace: team-a", true),
        ("namespace: [other, team-*]", true),
        ("namespace: team", false),
        ("labels: 'tier in (web, deploy)'", true),
        ("namespace: team-a, labels: tier=web", false),
        ("image: 'registry.example:5000/team/agent'", true),
        ("image: '*/agent:1.*'", true),
        ("image: '*/agent:2.*'", false),
        ("image: registry.example", false),
    ] {
        let yaml = format!("sensitive: [{{ path: /srv/a/ledger, only: {{ {only} }} }}]");
        let policy = Arc::new(policy(&yaml));
        assert_eq!(guards(&policy.within(&pod("team-a", "deploy"))), holds, "{only}");
        assert!(!guards(&policy) && !guards(&policy.within(&Sandbox::default())), "{only}");
    }
}

#[test]
fn a_scope_follows_the_pods_labels() {
    let policy =
        Arc::new(policy("sensitive: [{ path: /srv/a/ledger, only: { labels: tier=web } }]"));
    let on_web = policy.within(&pod("a", "web"));
    assert!(guards(&on_web) && !guards(&on_web.within(&pod("a", "deploy"))));
    assert_eq!(on_web.text(), policy.text());
}

#[test]
fn an_exception_for_a_sidecars_image_is_none_for_the_agent() {
    let policy = Arc::new(policy("allow: [{ path: /key, reason: TLS, only: { image: proxy } }]"));
    let policy = policy.within(&pod("a", "web"));
    let allows = |image| {
        let place = Place { image, ..PLACE };
        policy.allows("/key", Access::Read, None, Time::default(), &place).is_some()
    };
    assert_eq!([Some("proxy:2"), Some(AGENT), None].map(allows), [true, false, false]);
}

#[test]
fn a_scope_left_blank_does_not_widen_an_exception() {
    let blanks = ["", "{}", "{ namespace: [], image: a }", "{ namespace: '' }", "{ labels: '' }"];
    let typos = ["{ namespaces: a }", "{ namespace: 'a, b' }", "{ labels: { a: b } }"];
    let nulls = ["{ namespace: a, labels: }", "{ namespace: a, labels: null }", "{ image: }"];
    for only in blanks.iter().chain(&typos).chain(&nulls) {
        let yaml = format!("allow:\n  - path: /key\n    reason: TLS\n    only: {only}\n");
        assert!(Policy::parse(yaml).is_err(), "{only}");
    }
}
