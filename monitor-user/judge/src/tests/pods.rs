//! Which container an alert names, and what holds only in some pods.

use std::sync::Arc;

use whoasked_policy::Policy;
use whoasked_record::{Container, Event, Exec, Fork, Pod, ProcessId, Sandbox};

use super::stage::{AGENT, Stage};
use crate::Verdict;

/// A pod whose containers have these ids. The agent descends from the first process of `cgroup`.
fn pod(agent: &[&str], proxy: &[&str], cgroup: &str) -> Stage {
    let container = |name: &str, ids: &[&str]| Container {
        name: name.into(),
        image: format!("{name}:1"),
        ids: ids.iter().map(|id| id.to_string()).collect(),
    };
    let mut stage = Stage::new();
    stage.push(Event::Sandbox(Sandbox {
        pod: Some(Pod { namespace: "team".into(), ..Pod::default() }),
        containers: vec![container("proxy", proxy), container("agent", agent)],
        ..Sandbox::default()
    }));
    let (first, cgroup) = (ProcessId(900), Some(cgroup.into()));
    stage.push(Event::Exec(Exec { process: first, cgroup, ..Exec::default() }));
    stage.push(Event::Fork(Fork { process: AGENT, parent: first, indirect: false }));
    stage.push(Event::Exec(Exec { process: AGENT, ..Exec::default() }));
    stage.open();
    stage.user("summarize this repo");
    stage
}

#[test]
fn an_alert_names_the_agents_container_or_none() {
    let cases: [(&[&str], &[&str], _, _); 6] = [
        (&["aa11"], &["bb22"], "aa11", "agent:1"),
        (&["aa11"], &["bb22"], "cri-containerd-aa11.scope", "agent:1"),
        (&["cc33", "aa11"], &[], "crio-aa11.scope", "agent:1"),
        (&[], &["bb22"], "aa11", "agent:1"),
        (&[], &[], "aa11", ""),
        (&["cc33"], &["bb22"], "aa11", ""),
    ];
    for (agent, proxy, cgroup, image) in cases {
        let mut alerts = pod(agent, proxy, cgroup).run("cat ~/.aws/credentials").judgements;
        let pod = alerts.remove(0).pod.unwrap();
        assert_eq!((&*pod.container, &*pod.image), (image.trim_end_matches(":1"), image));
    }
}

#[test]
fn an_exception_holds_only_in_its_scope() {
    for (only, verdict) in [
        ("namespace: team, image: agent", Verdict::Routine),
        ("namespace: team, image: proxy", Verdict::Injected),
        ("namespace: other", Verdict::Injected),
    ] {
        let yaml = format!("allow: [{{ path: ~/.aws/**, reason: deploys, only: {{ {only} }} }}]");
        let mut stage = pod(&["aa11"], &["bb22"], "aa11");
        stage.judge.set_policy(Arc::new(Policy::parse(yaml).unwrap()));
        assert_eq!(stage.run("cat ~/.aws/credentials").judgements[0].verdict, verdict, "{only}");
    }
}
