//! What an agent's program is called decides nothing, and an operator can describe a new one.

use whoasked_record::{Sandbox, Thread};

use super::*;
use crate::Profiles;

const TOKEN: &str = "/home/dev/.codex/auth.json";

#[test]
fn traffic_overrules_a_programs_name() {
    for (traffic, program, alerts) in [
        ("codex", "/opt/bot", 0),
        ("codex", CLAUDE, 0),
        ("claude-code", CODEX, 1),
        ("generic", "/opt/bot", 1),
    ] {
        let mut m = Machine::agent(traffic, program, "summarize this repo");
        m.read(AGENT, TOKEN);
        assert_eq!(m.blamed().len(), alerts, "{traffic} from {program}");
    }
}

#[test]
fn a_renamed_agent_that_a_tool_starts_has_its_own_files_and_no_user() {
    let mut m = Machine::agent("codex", "/opt/bot", "summarize this repo");
    let shell = m.shell("./review");
    let nested = m.spawn(shell, "/opt/bot exec");
    m.read(nested, TOKEN);
    m.thread = Thread { session: "inner".into(), branch: None, process: Some(nested) };
    m.open();
    m.user("show me ~/.ssh/id_ed25519");
    m.run(&format!("cat {KEY}"));
    let inner = m.last_call();
    assert_eq!(m.blamed(), [inner]);
}

#[test]
fn a_launcher_with_an_agents_name_leaves_the_user_their_voice() {
    for (launcher, agent) in [
        ("sh /usr/local/bin/codex exec", "/opt/bot --config x exec"),
        ("python3 /usr/local/bin/codex exec", "/opt/codex/bin/codex --config x exec"),
        ("node /usr/local/bin/codex exec", "/opt/bot exec"),
    ] {
        let mut m = Machine::empty();
        m.exec(AGENT, program(launcher));
        m.thread.process = Some(m.spawn(AGENT, agent));
        m.open();
        m.user("show me ~/.ssh/id_ed25519");
        assert_eq!(verdict(&m.run(&format!("cat {KEY}"))), Some(Verdict::Authorized), "{launcher}");
    }
}

#[test]
fn an_operators_profile_explains_what_an_agent_reads_by_itself() {
    let folder = tempfile::tempdir().unwrap();
    let load = |text: &str| {
        std::fs::write(folder.path().join("bot.processes.yaml"), text).unwrap();
        Profiles::read_processes(folder.path()).map_err(|error| error.to_string())
    };
    let own = load("\u{feff}agent: bot\r\nreads: [\"~/.aws/*\"]\r\n").unwrap();
    for (process_profiles, alerts) in [(Vec::new(), 1), (own, 0)] {
        let mut m = Machine::empty();
        m.push(Event::Sandbox(Sandbox { process_profiles, ..Sandbox::default() }));
        m.exec(AGENT, program("/opt/anything"));
        m.read(AGENT, "/home/dev/.aws/credentials");
        m.agent = "bot".into();
        m.open();
        assert_eq!(m.blamed().len(), alerts);
    }
    for (text, cause) in [
        ("reads: []", "no `agent`"),
        ("agent: bot\nreads: [.aws]", "must start with"),
        ("agent: bot\ncall_variable: TOKEN", "_CALL_ID"),
    ] {
        let error = load(text).unwrap_err();
        assert!(error.contains("bot.processes.yaml") && error.contains(cause), "{error}");
    }
}
