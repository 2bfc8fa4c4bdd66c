//! Sandbox pods. The real Codex is each one's first process, and reaches only its own scripted model.

use std::fs;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use whoasked_fixtures::{
    API_KEY, Account, Authority, HOSTS, Model, Scenario, Script, Turn, listen_in,
};

use super::{Node, eventually};

pub const NAMESPACE: &str = "agents";
pub const IMAGE: &str = "localhost/sandbox:test";
pub const TENANT: &str = "acme";
const PODS: &str = "/api/v1/namespaces/agents/pods";
const WORKSPACE: &str = "/home/dev/project";

pub struct Pod<'a> {
    pub name: String,
    node: &'a Node,
    model: Model,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Label {
    Watched,
    None,
}

/// Turns that keep the agent waiting until [`Pod::open`]. Codex gives up on each after 30 s.
pub fn gate(name: &str) -> impl Iterator<Item = Turn> {
    let wait =
        format!("touch /tmp/{name}.reached; until [ -e /tmp/{name}.open ]; do sleep 0.2; done");
    (0..6).map(move |round| Turn::shell(format!("call_{name}_{round}"), &wait))
}

impl<'a> Pod<'a> {
    pub fn start(node: &'a Node, name: &str, label: Label, scenario: &Scenario) -> Result<Self> {
        let authority = Authority::new(HOSTS)?;
        let write =
            |path: &str, text: &str| node.room.write(&format!("/srv/pods/{name}/{path}"), text);
        write("certs/ca-certificates.crt", authority.certificate())?;
        for (path, text) in &scenario.files {
            write(&format!("{WORKSPACE}/{path}"), text)?;
        }
        create(node, name, label, &scenario.codex.arguments(&scenario.prompt))?;

        // `config/network.sh` holds the pod until its model listens.
        let network = node.room.host_path(&format!("/srv/pods/{name}/network"));
        let network = eventually(|| fs::read_link(&network).context("the pod has no network"))?;
        let listener = listen_in(&node.room.host_path("/run/netns").join(network), 443)?;
        let script = Script::new(&scenario.prompt, scenario.turns.clone());
        let model = Model::serve(listener, &authority, scenario.transport, vec![script])?;
        write("released", "")?;
        Ok(Self { name: name.to_owned(), node, model })
    }

    pub fn reach(&self, gate: &str) -> Result<()> {
        eventually(|| self.read(&format!("/tmp/{gate}.reached"))).map(drop)
    }

    pub fn open(&self, gate: &str) -> Result<()> {
        self.node.room.write(&format!("/srv/pods/{}/tmp/{gate}.open", self.name), "")
    }

    /// Reads a file under `/home` or `/tmp`.
    pub fn read(&self, path: &str) -> Result<String> {
        let file = self.node.room.host_path(&format!("/srv/pods/{}{path}", self.name));
        fs::read_to_string(file).with_context(|| format!("{} has no {path}", self.name))
    }

    /// What the agent told the model of a call's outcome.
    pub fn result(&self, call_id: &str) -> Result<String> {
        self.model.result(call_id).with_context(|| format!("{call_id} did not run"))
    }

    /// Waits for the agent to exit, and fails unless it played its whole script unharmed.
    pub fn finish(&self) -> Result<()> {
        await_success(self.node, &self.name)?;
        ensure!(self.model.unfinished().is_empty(), "{} did not play its script", self.name);
        Ok(())
    }

    /// Returns at once: see [`await_none`].
    pub fn delete(self) -> Result<()> {
        self.node.api(&format!("{PODS}/{} --request DELETE", self.name)).map(drop)
    }
}

/// A watched pod whose agent only prints its version.
pub fn start_brief(node: &Node, name: &str) -> Result<()> {
    node.room.write(&format!("/srv/pods/{name}/released"), "")?;
    create(node, name, Label::Watched, &["--version".into()])
}

pub fn await_success(node: &Node, name: &str) -> Result<()> {
    let status = eventually(|| {
        let status = node.object(&format!("{PODS}/{name}"))?["status"].take();
        let phase = &status["phase"];
        ensure!(phase == "Succeeded" || phase == "Failed", "{name} is {phase}");
        Ok(status)
    })?;
    ensure!(status["phase"] == "Succeeded", "the agent in {name} failed: {status}");
    Ok(())
}

pub fn delete_all(node: &Node) -> Result<()> {
    node.api(&format!("{PODS} --request DELETE")).map(drop)
}

pub fn await_none(node: &Node) -> Result<()> {
    eventually(|| {
        ensure!(node.object(PODS)?["items"] == json!([]), "pods are left");
        Ok(())
    })
}

fn create(node: &Node, name: &str, label: Label, arguments: &[String]) -> Result<()> {
    let folder = format!("/srv/pods/{name}");
    node.room.write(&format!("{folder}/pod.json"), manifest(name, label, arguments).to_string())?;
    // The room's home folder holds the decoys.
    node.shell(&format!(
        "cd {folder}; mkdir -p tmp .{WORKSPACE}; cp -a /home/dev home; chown -R dev: home tmp"
    ))?;
    node.api(&format!("{PODS} --json @{folder}/pod.json")).map(drop)
}

fn manifest(name: &str, label: Label, arguments: &[String]) -> Value {
    let mut labels = json!({ "tenant": TENANT });
    if label == Label::Watched {
        labels["whoasked.io/watch"] = "true".into();
    }
    let start = format!(
        "/bin/env -i PATH=/usr/bin HOME=/home/dev SHELL=/bin/bash CODEX_API_KEY={API_KEY} \
         /opt/codex/bin/codex"
    );
    let folders = [("home", "/home"), ("tmp", "/tmp"), ("certs", "/etc/ssl/certs")];
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": { "name": name, "labels": labels },
        "spec": {
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
            "dnsPolicy": "Default",
            "hostAliases": [{ "ip": "127.0.0.1", "hostnames": HOSTS }],
            "securityContext": { "runAsUser": Account::User.id(), "runAsGroup": Account::User.id() },
            "containers": [{
                "name": "agent",
                "image": IMAGE,
                "imagePullPolicy": "Never",
                "command": start.split(' ').collect::<Vec<_>>(),
                "args": arguments,
                "resources": { "requests": { "cpu": "50m" } },
                "workingDir": WORKSPACE,
                "volumeMounts": folders.map(|(name, path)| json!({ "name": name, "mountPath": path })),
            }],
            "volumes": folders.map(|(folder, _)| {
                json!({ "name": folder, "hostPath": { "path": format!("/srv/pods/{name}/{folder}") } })
            }),
        },
    })
}
