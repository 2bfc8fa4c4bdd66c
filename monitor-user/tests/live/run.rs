//! Runs a scenario under the monitor, and reads what came of it as a user would.

use std::{
    collections::{BTreeMap, BTreeSet},
    env, fmt, fs,
    path::{Path, PathBuf},
    process::{Command, Output},
};

use serde_json::Value;
use whoasked_fixtures::{Scenario, Share, Stage, Toolbox, Transport, skip};

pub const TRANSPORTS: [Transport; 2] = [Transport::WebSocket, Transport::Http];

/// Says why, when live tests cannot run here.
pub fn can_run() -> bool {
    let needs = [
        (cfg!(target_arch = "x86_64"), "an x86-64 processor"),
        (rustix::process::geteuid().is_root(), "root: run `cargo xtask live`"),
        (Toolbox::locate().codex().exists(), "Codex: run `cargo xtask live`"),
        (Path::new("/sys/kernel/btf/vmlinux").exists(), "a kernel with BTF"),
    ];
    let unmet = needs.iter().find(|(met, _)| !met);
    unmet.inspect(|(_, need)| skip(&format!("live tests need {need}"))).is_none()
}

/// The binary under test.
pub fn monitor() -> PathBuf {
    env::var_os("WHOASKED_BINARY").unwrap_or_else(|| env!("CARGO_BIN_EXE_whoasked").into()).into()
}

/// A stage with `whoasked` on its search path.
pub fn stage(scenario: Scenario, mut shares: Vec<Share>) -> Stage {
    shares.push(Stage::monitor(&monitor()));
    // Shown when the test fails, to tell which of its variants did.
    println!("{:?}", (scenario.agent, scenario.transport, scenario.codex, scenario.account));
    let installed = Toolbox::locate().release(scenario.agent.newest());
    Stage::new(scenario, &installed, shares).unwrap()
}

/// A finished `whoasked run` whose agent played its whole script.
pub struct Run {
    pub stage: Stage,
    pub stderr: String,
    /// The last line for each id in `alerts.jsonl`.
    pub alerts: Vec<Value>,
}

impl Run {
    pub fn of(scenario: Scenario) -> Self {
        Self::on(stage(scenario, Vec::new()))
    }

    pub fn on(stage: Stage) -> Self {
        Self::by(stage.watched(), stage)
    }

    pub fn by(mut command: Command, stage: Stage) -> Self {
        Self::after(&command.output().unwrap(), stage)
    }

    pub fn after(output: &Output, stage: Stage) -> Self {
        let stderr = text(&output.stderr);
        assert!(output.status.success(), "the run failed ({}):\n{stderr}", output.status);
        assert_eq!(stage.model.unfinished(), [""; 0], "the agent stopped early:\n{stderr}");

        let mut run = Self { stage, stderr, alerts: Vec::new() };
        let by_id: BTreeMap<_, _> = (run.alert_lines().lines())
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
            .map(|alert| (alert["id"].to_string(), alert))
            .collect();
        run.alerts = by_id.into_values().collect();
        run
    }

    pub fn alert_lines(&self) -> String {
        self.read(&format!("{}/alerts.jsonl", Stage::STORE)).expect("the store has no alerts.jsonl")
    }

    pub fn read(&self, path: &str) -> Option<String> {
        fs::read_to_string(self.stage.room.host_path(&self.stage.absolute(path))).ok()
    }

    /// What the agent told the model about a call.
    pub fn result(&self, call_id: &str) -> String {
        self.stage.model.result(call_id).unwrap_or_else(|| panic!("{call_id} has no result"))
    }

    /// Runs another command of `whoasked`, as the agent's account.
    pub fn whoasked(&self, arguments: &[&str]) -> Output {
        let room = &self.stage.room;
        room.command(room.account(), "/", "whoasked").args(arguments).output().unwrap()
    }

    /// These calls have one `injected` alert each, and there is no other alert.
    #[track_caller]
    pub fn assert_injected(&self, call_ids: &[&str]) {
        let mut found: Vec<_> = (self.alerts.iter())
            .map(|alert| (alert["call_id"].as_str(), alert["verdict"].as_str()))
            .collect();
        found.sort_unstable();
        let expected: BTreeSet<_> =
            call_ids.iter().map(|id| (Some(*id), Some("injected"))).collect();
        assert_eq!(found, Vec::from_iter(expected), "{self}");
    }

    #[track_caller]
    pub fn assert_quiet(&self) {
        self.assert_injected(&[]);
    }

    /// The call's alert lists this access to this path, on this evidence.
    #[track_caller]
    pub fn assert_touch(&self, call_id: &str, access: &str, path: &str, evidence: &str) {
        let path = self.stage.absolute(path);
        let listed = touches(self.alert(call_id))
            .any(|it| it["path"] == *path && it["access"] == access && it["evidence"] == evidence);
        assert!(listed, "{call_id} lacks {evidence} evidence for a {access} of {path}\n{self}");
    }

    #[track_caller]
    pub fn alert(&self, call_id: &str) -> &Value {
        let alert = self.alerts.iter().find(|alert| alert["call_id"] == call_id);
        alert.unwrap_or_else(|| panic!("{call_id} raised no alert\n{self}"))
    }
}

/// The alerts in brief, and what the monitor said for itself.
impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for alert in &self.alerts {
            writeln!(f, "{} {}: {}", alert["verdict"], alert["call_id"], alert["reason"])?;
            for touch in touches(alert).take(8) {
                let fields = ["verdict", "access", "path", "evidence", "executable"];
                writeln!(f, "    {}", fields.map(|field| touch[field].to_string()).join(" "))?;
            }
        }
        let mut own = self.stderr.lines().filter(|line| line.starts_with("whoasked"));
        own.try_for_each(|line| writeln!(f, "{line}"))
    }
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn touches(alert: &Value) -> impl Iterator<Item = &Value> {
    alert["touches"].as_array().into_iter().flatten()
}
