//! What is read of a pod, and whether it is one to watch.

use std::collections::BTreeMap;

use serde::Deserialize;
use whoasked_policy::{Selector, parse_ticket};
use whoasked_record::{self as record, Container, Sandbox, Ticket};

/// Parts of the names of runtime handlers under which the node's kernel does not run the pod.
const SEALED_RUNTIMES: [(&str, &str); 4] =
    [("runsc", "gvisor"), ("gvisor", "gvisor"), ("kata", "kata"), ("firecracker", "firecracker")];

/// Which pods to watch, and what to record of them.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Every namespace when there are none.
    pub namespaces: Vec<String>,
    pub selector: Selector,
    /// The keys of the labels that alerts carry.
    pub labels: Vec<String>,
    /// The namespace and name of the monitor's own pod, which is never watched.
    pub own_pod: Option<(String, String)>,
}

impl Selection {
    pub(crate) fn selects(&self, pod: &Pod) -> bool {
        let Metadata { namespace, name, labels, .. } = &pod.metadata;
        (self.namespaces.is_empty() || self.namespaces.contains(namespace))
            && self.selector.matches(labels)
            && self.own_pod.as_ref().is_none_or(|own| (&own.0, &own.1) != (namespace, name))
    }

    pub(crate) fn describe(&self, pod: &Pod) -> Sandbox {
        let Metadata { namespace, name, uid, labels, .. } = &pod.metadata;
        let mut chosen = labels.clone();
        chosen.retain(|key, _| self.labels.contains(key));
        let containers = pod.containers();
        // With several, the judge says which one an alert is about.
        let Container { name: container, image, .. } = match &containers[..] {
            [only] => only.clone(),
            _ => Container::default(),
        };
        Sandbox {
            // A name may be longer than a sandbox's id.
            id: format!("{namespace}_{name:.90}_{uid}"),
            subject: format!("pod {namespace}/{name}"),
            node: Some(pod.spec.node_name.clone()),
            pod: Some(record::Pod {
                namespace: namespace.clone(),
                name: name.clone(),
                uid: uid.clone(),
                container,
                image,
                labels: chosen,
            }),
            labels: labels.clone(),
            containers,
            ticket: pod.ticket().map(Box::new),
            ..Sandbox::default()
        }
    }
}

/// Nothing else of a pod is kept: its environment and other annotations may hold secrets.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub(crate) metadata: Metadata,
    pub(crate) spec: Spec,
    status: Status,
    /// That of its runtime class.
    #[serde(skip)]
    pub(crate) handler: Option<String>,
}

impl Pod {
    /// The uid in the name of its cgroup. A static pod has another one in the API server.
    pub(crate) fn local_uid(&self) -> &str {
        let Metadata { uid, annotations, .. } = &self.metadata;
        // Anyone can write the annotation, so it must not name an ordinary pod, whose uid has dashes.
        annotations.mirror.as_ref().filter(|hash| !hash.contains('-')).unwrap_or(uid)
    }

    /// One that cannot be read must not lift the bounds that it was meant to set, so it allows
    /// nothing, and its title says why.
    fn ticket(&self) -> Option<Ticket> {
        let Metadata { namespace, name, annotations, .. } = &self.metadata;
        Some(parse_ticket(annotations.ticket.as_ref()?).unwrap_or_else(|error| {
            let title = error.to_string();
            log::warn!("pod {namespace}/{name} may write nothing: {}", title.escape_debug());
            Ticket { id: "invalid".into(), title, risk_level: "L0".into(), ..Ticket::default() }
        }))
    }

    pub(crate) fn has_finished(&self) -> bool {
        matches!(self.status.phase.as_str(), "Succeeded" | "Failed")
    }

    /// The runtime that hides the pod from the probes, if one does.
    pub(crate) fn sealed_by(&self) -> Option<&'static str> {
        let handler = self.handler.as_ref()?;
        SEALED_RUNTIMES.iter().find(|(part, _)| handler.contains(part)).map(|(_, name)| *name)
    }

    fn containers(&self) -> Vec<Container> {
        let Self { spec, status, .. } = self;
        let statuses = [
            &status.container_statuses,
            &status.init_container_statuses,
            &status.ephemeral_container_statuses,
        ];
        let ids = |name: &str| {
            let status = statuses.into_iter().flatten().find(|status| status.run.name == name)?;
            let runs = [Some(&status.run), status.last_state.terminated.as_ref()];
            // As in `containerd://ID` and `cri-o://ID`.
            let ids = runs.into_iter().filter_map(|run| run?.id.split_once("://"));
            Some(ids.map(|(_, id)| id.to_owned()).collect())
        };
        let declared = [&spec.containers, &spec.init_containers, &spec.ephemeral_containers];
        let container = |Declared { name, image }: &Declared| Container {
            name: name.clone(),
            image: image.clone(),
            ids: ids(name).unwrap_or_default(),
        };
        declared.into_iter().flatten().map(container).collect()
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Metadata {
    namespace: String,
    name: String,
    uid: String,
    pub resource_version: String,
    labels: BTreeMap<String, String>,
    annotations: Annotations,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct Annotations {
    #[serde(rename = "kubernetes.io/config.mirror")]
    mirror: Option<String>,
    #[serde(rename = "whoasked.io/ticket")]
    ticket: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Spec {
    node_name: String,
    pub runtime_class_name: Option<String>,
    #[serde(deserialize_with = "null_as_empty")]
    containers: Vec<Declared>,
    init_containers: Vec<Declared>,
    ephemeral_containers: Vec<Declared>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Declared {
    name: String,
    image: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: String,
    container_statuses: Vec<ContainerStatus>,
    init_container_statuses: Vec<ContainerStatus>,
    ephemeral_container_statuses: Vec<ContainerStatus>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    #[serde(flatten)]
    run: Run,
    last_state: LastState,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct LastState {
    terminated: Option<Run>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Run {
    name: String,
    #[serde(rename = "containerID")]
    id: String,
}

/// A bookmark is a pod whose `containers` is null.
fn null_as_empty<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Vec<Declared>, D::Error> {
    Option::deserialize(input).map(Option::unwrap_or_default)
}
