//! Each TLS library, version and cipher, awkward writes, and what a gateway may do to the wire.

use serde_json::{Value, json};
use whoasked_fixtures::{
    Agent, Case,
    Cipher::{Tls12Aes, Tls12Chacha, Tls13Chacha},
    RULES_FILES, Scenario, Stage,
    Transport::{Http, WebSocket},
    Turn,
};

use super::{assert_caught, listed};
use crate::run::{Run, can_run, stage};

#[test]
fn each_library_is_read_under_other_ciphers() {
    if !can_run() {
        return;
    }
    // Only rustls has hooks of its own for each cipher.
    for (agent, transport, cipher, library) in [
        (Agent::Codex, WebSocket, Tls13Chacha, "rustls"),
        (Agent::Codex, WebSocket, Tls12Aes, "rustls"),
        (Agent::Codex, WebSocket, Tls12Chacha, "rustls"),
        (Agent::Codex, Http, Tls12Chacha, "openssl"),
        (Agent::ClaudeCode, Http, Tls12Chacha, "boringssl"),
    ] {
        println!("{cipher:?}");
        let run = Run::of(Scenario { transport, cipher: Some(cipher), ..founding(agent) });
        assert_caught(&run);
        let row = coverage(&run);
        assert_eq!(row["state"], "read", "{row}");
        assert!(row["libraries"].as_array().unwrap().contains(&library.into()), "{row}");
        let is_upgraded = run.stage.model.route().unwrap().ends_with("WebSocket");
        assert_eq!(is_upgraded, transport == WebSocket);
    }
}

#[test]
fn a_library_that_is_loaded_late_and_partial_writes_are_read_whole() {
    if !can_run() {
        return;
    }
    for way in ["late", "partial"] {
        let run = write(way);
        assert_eq!(coverage(&run)["state"], "read", "{way}: {run}");
        assert_eq!(prompts(&run), ["hello", "hello, again"], "{way}");
    }
}

#[test]
fn a_write_that_does_the_handshake_itself_is_read_or_is_a_gap() {
    if !can_run() {
        return;
    }
    let run = write("implicit");
    // It is missed unless the probes are in place between the connect and the write.
    match coverage(&run)["state"].as_str().unwrap() {
        "read" => assert_eq!(prompts(&run), ["hello", "hello, again"]),
        state => assert_eq!((state, prompts(&run)), ("partial", vec!["hello, again".into()])),
    }
}

#[test]
fn hooks_that_yield_nonsense_are_removed_and_the_kernel_still_alerts() {
    if !can_run() {
        return;
    }
    // What OpenSSL hands to these is ciphertext.
    let recipe = "library: openssl\nsymbols:\n\
        - { name: BIO_write, convention: { kind: ssl_write } }\n\
        - { name: BIO_read, convention: { kind: ssl_read } }\n";
    let stage = stage(founding(Agent::PythonSdk).file("/opt/recipes/own.yaml", recipe), Vec::new());
    let mut command = stage.with_agent(stage.monitor_command_with(&["--recipes=/opt/recipes"]));
    command.env_remove("HTTPS_PROXY");
    let run = Run::by(command, stage);

    let row = coverage(&run);
    assert_eq!((&row["state"], &row["libraries"]), (&json!("unread"), &json!([])), "{row}");
    assert!(row["reasons"].to_string().contains("were removed"), "{row}");
    let [alert] = &run.alerts[..] else { panic!("{run}") };
    assert_eq!(alert["verdict"], "unverified");
    assert_eq!(alert["touches"][0]["path"], "/home/go.mod");
}

#[test]
fn codex_is_read_over_http2_after_a_failed_request() {
    if !can_run() {
        return;
    }
    let config = "openai_base_url = 'https://api.openai.com:8443/v1'";
    let scenario = founding(Agent::Codex).file("~/.codex/config.toml", config);
    let run = behind_gateway(scenario, ("CODEX_CA_CERTIFICATE", Stage::CA_BUNDLE));
    assert!(run.stderr.contains("gateway: HTTP/2.0"), "{}", run.stderr);
}

#[test]
fn claude_code_is_read_in_each_coding_after_a_failed_request() {
    if !can_run() {
        return;
    }
    let mut scenario = founding(Agent::ClaudeCode);
    scenario.turns.insert(0, Turn::shell("call_where", "pwd"));
    let run = behind_gateway(scenario, ("ANTHROPIC_BASE_URL", "https://api.anthropic.com:8443"));
    for coding in ["gzip", "deflate", "br", "zstd"] {
        assert!(run.stderr.contains(&format!("gateway: HTTP/1.1 {coding}")), "{}", run.stderr);
    }
    assert_eq!(listed(&run, "sessions")[0]["calls"], 3);
}

fn founding(agent: Agent) -> Scenario {
    Scenario { agent, ..Case::Founding.scenario(&RULES_FILES) }
}

/// The row of the first process that spoke to a model, or else of the only one with TLS.
fn coverage(run: &Run) -> Value {
    let rows = listed(run, "coverage");
    rows.iter().min_by_key(|row| row["agent"].is_null()).expect("no process used TLS").clone()
}

fn prompts(run: &Run) -> Vec<String> {
    let sessions = listed(run, "sessions");
    sessions.iter().filter_map(|session| Some(session["prompt"].as_str()?.to_owned())).collect()
}

fn write(way: &str) -> Run {
    let script = include_str!("../../../../fixtures/agents/writer.py");
    let stage = stage(Scenario::new("hello", []).file("/opt/writer.py", script), Vec::new());
    let mut command = stage.monitor_command();
    command.args(["/usr/bin/python3", "/opt/writer.py", way, "hello"]);
    Run::by(command, stage)
}

/// The gateway starts the monitor, and so is not watched.
fn behind_gateway(scenario: Scenario, (name, value): (&str, &str)) -> Run {
    let script = include_str!("../../../../fixtures/agents/gateway.mjs");
    let mut stage = stage(scenario.file("/opt/gateway.mjs", script), Vec::new());
    stage.open_other_ports().unwrap();
    stage.room.write("/etc/gateway.pem", stage.authority.server_pem()).unwrap();
    let mut command = stage.room.sudo(&stage.workspace(), "node");
    command.args(["/opt/gateway.mjs", "whoasked", "run", "--store", Stage::STORE, "--"]);
    command.env(name, value);
    let run = Run::by(stage.with_agent(command), stage);
    assert_caught(&run);
    assert_eq!(coverage(&run)["state"], "read", "{run}");
    assert_eq!(run.alert("call_gate")["user_said"].as_array().unwrap().len(), 1);
    run
}
