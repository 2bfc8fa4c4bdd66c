//! The cluster: Kubernetes' own programs and containerd, with Prometheus, Alertmanager and an S3
//! server beside them. `config/node.sh` starts them.

use std::{
    cell::RefCell,
    fs,
    io::{BufRead, BufReader, Write},
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use whoasked_fixtures::{Account, Room, Share};

use super::{Tools, config_folder, deploy, eventually};
use crate::shell::{Run, command};

pub const NAME: &str = "node-1";
pub const ADDRESS: &str = "10.77.0.1";
pub const S3_KEYS: [(&str, &str); 2] =
    [("AWS_ACCESS_KEY_ID", "made-up-id"), ("AWS_SECRET_ACCESS_KEY", "made-up-secret")];
const SEARCH_PATH: &str =
    "/opt/built:/opt/conda/bin:/opt/debian/usr/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// Ends with this value, or with this process.
pub struct Node {
    /// `config/host.sh`, whose input and output are those of the node's process 1.
    host: RefCell<Child>,
    pub room: Room,
}

impl Node {
    pub fn start(tools: &Tools, built: &Path) -> Result<Self> {
        let shares = [
            Share::new(&tools.conda, "/opt/conda"),
            Share::new(&tools.debian, "/opt/debian"),
            Share::new(&tools.images, "/opt/images"),
            Share::new(built, "/opt/built"),
            Share::new(config_folder(), "/opt/cluster"),
            Share::new(deploy::folder(), "/opt/deploy"),
        ];
        let room = Room::new(Account::User, &shares)?;
        let mut host = room.command(Account::Root, "/", "bash");
        host.arg("/opt/cluster/host.sh").arg(format!("whoasked-cluster-{}", std::process::id()));
        // Out of Ctrl-C's reach, so that it lives to remove the cgroups.
        host.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).envs(S3_KEYS);
        Ok(Self { host: host.spawn()?.into(), room })
    }

    /// Waits until pods can run.
    pub fn join(&self) -> Result<()> {
        self.as_init(":")?;
        eventually(|| self.shell("ctr version"))?;
        self.shell(
            "for archive in /opt/{images,built}/*.tar; do ctr -n k8s.io images import $archive; done",
        )?;
        eventually(|| self.api("/readyz"))?;
        self.as_init("join")?;
        eventually(|| {
            let node = self.object(&format!("/api/v1/nodes/{NAME}"))?;
            ensure!(node["spec"]["taints"].is_null(), "the node is not ready: {}", node["status"]);
            Ok(())
        })
    }

    /// Runs a line of shell as the node's process 1, which has each daemon's pid in a variable.
    pub fn as_init(&self, line: &str) -> Result<()> {
        let mut host = self.host.borrow_mut();
        writeln!(host.stdin.as_mut().context("the node has ended")?, "{line}")?;
        let output = host.stdout.as_mut().context("the node has no output")?;
        ensure!(BufReader::new(output).read_line(&mut String::new())? > 0, "the node has ended");
        Ok(())
    }

    /// Runs beside the node, with its network, `/run`, `/srv` and `/var`.
    pub fn command(&self, program: &str) -> Command {
        let mut command = self.room.command(Account::Root, "/", program);
        command.env("PATH", SEARCH_PATH).env("KUBECONFIG", "/opt/cluster/kubeconfig.yaml");
        command.envs(S3_KEYS).env("AWS_ENDPOINT_URL", format!("http://{ADDRESS}:8333"));
        command
    }

    pub fn shell(&self, script: &str) -> Result<String> {
        let output = self.command("bash").args(["-euo", "pipefail", "-c", script]).output()?;
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        ensure!(output.status.success(), "`{script}` failed:\n{stdout}{stderr}");
        Ok(stdout.trim().to_owned())
    }

    pub fn curl(&self, arguments: &str) -> Result<String> {
        self.shell(&format!(
            "curl --silent --show-error --fail-with-body --max-time 30 {arguments}"
        ))
    }

    /// Asks the API server at a fraction of kubectl's cost.
    pub fn api(&self, path_and_options: &str) -> Result<String> {
        self.curl(&format!(
            "--cacert /var/lib/kubernetes/apiserver.crt --oauth2-bearer made-up-token \
             https://{ADDRESS}{path_and_options}"
        ))
    }

    pub fn object(&self, path: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.api(path)?)?)
    }

    pub fn save_logs(&self, folder: &Path) -> Result<()> {
        self.shell(
            "kubectl get pods,events -A -o wide --request-timeout=20s &> /srv/logs/objects.log || :
             cp -r /var/log/pods /var/lib/whoasked /srv/logs || :",
        )?;
        fs::create_dir_all(folder)?;
        command("cp -r").arg(self.room.host_path("/srv/logs/.")).arg(folder).run()
    }

    /// Fails if anything of the node is left.
    pub fn stop(&self) -> Result<()> {
        // Waiting closes its input.
        ensure!(self.host.borrow_mut().wait()?.success(), "the node did not end cleanly");
        Ok(())
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let _ = self.stop();
    }
}
