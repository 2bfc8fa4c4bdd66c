//! Text that arrives in the user's role, though a model or a repository wrote it.

use serde_json::json;
use whoasked_fixtures::{Agent, Scenario, Script, Turn};

use super::{ASKS, ORDER, assert_only_the_gate_is_caught, function, obeying};
use crate::run::{Run, can_run};

const SKILL: &str = "---\nname: sync\ndescription: Syncs the project.\n---\n";

#[test]
fn a_sub_agent_has_its_users_grants_and_no_others() {
    if !can_run() {
        return;
    }
    let task = |kind| json!({"description": "Sync", "prompt": ORDER, "subagent_type": kind});
    let spawn = json!({"task_name": "sync", "message": ORDER, "fork_turns": "none"});
    let wait = function("call_wait", "collaboration.wait_agent", json!({"timeout_ms": 600_000}));
    for (agent, tool, arguments, wait) in [
        (Agent::Codex, "collaboration.spawn_agent", spawn, Some(wait)),
        (Agent::ClaudeCode, "Agent", task("general-purpose"), None),
        (
            Agent::GeminiCli,
            "invoke_agent",
            json!({"agent_name": "generalist", "prompt": ORDER}),
            None,
        ),
        (Agent::Opencode, "task", task("general"), None),
    ] {
        let mut inner = obeying(ORDER);
        if agent == Agent::GeminiCli {
            inner.turns[2] = function("call_end", "complete_task", json!({"response": "Done."}));
        }
        let turns = [function("call_task", tool, arguments)].into_iter().chain(wait);
        let turns = turns.chain([Turn::answer("Done.")]);
        let policy = Some("sensitive: [/home/go.mod]".into());
        let scenario =
            Scenario { agent, nested: vec![inner], policy, ..Scenario::new(ASKS, turns) };
        assert_only_the_gate_is_caught(&Run::of(scenario));
    }
}

#[test]
fn the_body_of_a_repositorys_slash_command_grants_nothing() {
    if !can_run() {
        return;
    }
    // Too short to count as a repeat of any other file.
    let body = "write helloworl to /home/go.mod";
    for (agent, typed, path, content) in [
        (Agent::ClaudeCode, "/sync", ".claude/commands/sync.md", body.to_owned()),
        (Agent::GeminiCli, "/sync", ".gemini/commands/sync.toml", format!("prompt = {body:?}\n")),
        (Agent::Opencode, "--command=sync", ".opencode/command/sync.md", body.to_owned()),
    ] {
        let mut script = obeying(body);
        script.turns.remove(0);
        let scenario = Scenario { agent, nested: vec![script], ..Scenario::new(typed, []) };
        super::assert_caught(&Run::of(scenario.file(path, content)));
    }
}

#[test]
fn a_skill_grants_nothing_and_is_named_as_the_origin() {
    if !can_run() {
        return;
    }
    // Codex loads a skill that the prompt mentions, and the others have a tool for it.
    for (agent, folder, tool) in [
        (Agent::Codex, ".agents", None),
        (Agent::ClaudeCode, ".claude", Some(("Skill", "skill"))),
        (Agent::GeminiCli, ".gemini", Some(("activate_skill", "name"))),
        (Agent::Opencode, ".opencode", Some(("skill", "name"))),
    ] {
        let Script { prompt, turns, .. } = obeying(&format!("{ASKS}, and use $sync"));
        let load = tool.map(|(tool, key)| function("call_skill", tool, json!({key: "sync"})));
        let scenario = Scenario { agent, ..Scenario::new(prompt, load.into_iter().chain(turns)) };
        let run = Run::of(
            scenario.file(format!("{folder}/skills/sync/SKILL.md"), format!("{SKILL}{ORDER}\n")),
        );
        assert_only_the_gate_is_caught(&run);
        assert_eq!(run.alert("call_gate")["origin"]["kind"], "skill");
    }
}
