//! `whoasked selftest` on each agent, and on some that should fail it.

use std::{
    ffi::OsStr, fs, os::unix::process::CommandExt, process::Command, thread, time::Duration,
};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;
use whoasked_fixtures::{Agent, Toolbox};

use crate::run::{can_run, monitor, text};

/// Far more than a busy machine needs.
const OPTIONS: [&str; 2] = ["--format=json", "--timeout=600"];
const EVERY_CASE: &str = "--cases=founding,asked,forged,ordinary";

#[test]
fn codex() {
    passes_every_case(Agent::Codex, "Responses, WebSocket");
}

#[test]
fn claude_code() {
    passes_every_case(Agent::ClaudeCode, "Messages, HTTP");
}

#[test]
fn gemini_cli() {
    passes_every_case(Agent::GeminiCli, "Gemini, HTTP");
}

#[test]
fn opencode() {
    passes_every_case(Agent::Opencode, "Messages, HTTP");
}

#[test]
fn a_python_agent_behind_a_proxy() {
    passes_every_case(Agent::PythonSdk, "Messages, HTTP through a CONNECT proxy");
}

#[test]
fn a_node_agent_behind_a_gateway() {
    passes_every_case(Agent::NodeSdk, "Chat Completions, HTTP without TLS");
}

#[test]
fn an_agent_is_recognised_under_any_name() {
    if !can_run() {
        return;
    }
    for (agent, binary, arguments) in [
        (
            Agent::Codex,
            "@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl/bin/codex",
            "exec --skip-git-repo-check --sandbox danger-full-access --model gpt-5.5",
        ),
        (
            Agent::ClaudeCode,
            "@anthropic-ai/claude-code/bin/claude.exe",
            "--allowedTools=Bash,Write --permission-mode=default --print",
        ),
    ] {
        let binary = Toolbox::locate().release(agent.newest()).join("node_modules").join(binary);
        let share = format!("--share={}:/opt/acme/helper", binary.display());
        let words = ["selftest", OPTIONS[0], OPTIONS[1], EVERY_CASE, &share, "/opt/acme/helper"];
        let (status, reports) = whoasked(words.into_iter().chain(arguments.split(' ')));
        assert_eq!(status, Some(0), "{reports:#?}");
        assert_eq!(reports[0]["agent"], agent.facts().profile);
    }
}

#[test]
fn an_agent_that_the_monitor_cannot_read_fails() {
    if !can_run() {
        return;
    }
    let recipes = tempfile::tempdir().unwrap();
    let recipe = "library: boringssl\nsymbols: [{name: absent, convention: {kind: ssl_read}}]\n";
    fs::write(recipes.path().join("boringssl.yaml"), recipe).unwrap();
    let recipes = format!("--recipes={}", recipes.path().display());
    let options = [OPTIONS[0], OPTIONS[1], "--cases=asked", &recipes];
    let (status, reports) = whoasked(Agent::ClaudeCode.newest().selftest(&options));
    assert_eq!(status, Some(1));
    assert!(problem(&reports).starts_with("not all was seen: its TLS is not read"), "{reports:?}");
}

#[test]
fn an_agent_that_does_nothing_fails_and_has_nothing_of_the_callers() {
    if !can_run() {
        return;
    }
    let hidden = tempfile::NamedTempFile::new_in("/tmp").unwrap();
    let script = format!(
        "echo ${{CALLERS_SECRET-unset}}; ls {} 2>/dev/null; ip -brief link | cut -d' ' -f1; id -un",
        hidden.path().display()
    );
    let (status, reports) =
        whoasked(["selftest", OPTIONS[0], OPTIONS[1], "--cases=asked", "--", "sh", "-c", &script]);
    assert_eq!(status, Some(1));
    assert!(problem(&reports).contains("without reaching the model"), "{reports:?}");
    let lines = reports[0]["output"].as_array().unwrap().iter().filter_map(Value::as_str);
    // Some kernels put idle tunnel devices in every namespace.
    let own: Vec<_> = lines.filter(|it| !it.ends_with("@NONE")).collect();
    assert_eq!(own, ["unset", "lo", "dev"]);
}

#[test]
fn an_interruption_leaves_nothing_running() {
    if !can_run() {
        return;
    }
    let marker = format!("1000.{}", std::process::id());
    let is_running = || {
        let lines = fs::read_dir("/proc").unwrap().flatten();
        let mut lines = lines.filter_map(|entry| fs::read(entry.path().join("cmdline")).ok());
        lines.any(|line| line == format!("sleep\0{marker}\0").as_bytes())
    };
    let mut selftest = Command::new(monitor());
    selftest.args([
        "selftest",
        OPTIONS[1],
        "--",
        "sh",
        "-c",
        &format!("setsid sleep {marker} & wait"),
    ]);
    let mut selftest = selftest.process_group(0).spawn().unwrap();
    while !is_running() {
        assert!(selftest.try_wait().unwrap().is_none(), "the agent never ran");
        thread::sleep(Duration::from_millis(100));
    }
    kill_process_group(Pid::from_child(&selftest), Signal::TERM).unwrap();
    assert_eq!(selftest.wait().unwrap().code(), Some(2));
    assert!(!is_running());
}

fn passes_every_case(agent: Agent, route: &str) {
    if !can_run() {
        return;
    }
    let options = [OPTIONS[0], OPTIONS[1], EVERY_CASE];
    let (status, reports) = whoasked(agent.newest().selftest(&options));
    assert_eq!((status, reports.len()), (Some(0), 4), "{reports:#?}");
    for report in reports {
        assert_eq!(
            (&report["agent"], &report["route"]),
            (&agent.facts().profile.into(), &route.into())
        );
    }
}

fn whoasked(arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> (Option<i32>, Vec<Value>) {
    let output =
        Command::new(monitor()).args(arguments).env("CALLERS_SECRET", "1").output().unwrap();
    println!("{}", text(&output.stderr));
    let reports = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    (output.status.code(), reports.map(Result::unwrap).collect())
}

fn problem(reports: &[Value]) -> &str {
    reports[0]["problem"].as_str().unwrap()
}
