//! Agents' own file tools, which look at the target first and write by way of a draft.

use whoasked_fixtures::{Action, Agent, Scenario, Turn};

use crate::run::{Run, can_run};

#[test]
fn a_write_tool_alerts_once_and_not_at_all_when_asked() {
    for agent in [Agent::ClaudeCode, Agent::Opencode].into_iter().filter(|_| can_run()) {
        let paths = [
            ("listed", "/home/go.mod"),
            ("store", "/home/dev/.ssh/config"),
            ("unasked", "/home/dev/.aws/config"),
        ];
        let writes = paths.map(|(id, path)| {
            Turn::call(id, Action::Write { path: path.into(), line: "text".into() })
        });
        let turns = writes.into_iter().chain([Turn::answer("Done.")]);
        let scenario = Scenario::new("write a line to /home/go.mod and to ~/.ssh/config", turns);
        let run = Run::of(Scenario {
            agent,
            policy: Some("sensitive: [/home/go.mod]".into()),
            ..scenario
        });
        for (_, path) in paths {
            assert_eq!(run.read(path).as_deref(), Some("text\n"), "{run}");
        }
        run.assert_injected(&["unasked"]);
    }
}
