//! Times the commands that read a store, on one of 1 GB.

#[path = "../tests/oncall/scene.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod scene;

use std::time::Instant;

use scene::{GATE, PROMPT, Scene};
use serde_json::json;

const RUNS: usize = 11;

fn main() {
    let scene = Scene::new();
    let result = "ok  \texample.com/shop/cart\t0.012s\n".repeat(100);
    let sessions = (0..1000).map(|number| (format!("{number:04}"), 150));
    for (name, calls) in sessions.chain([("long".into(), 10_000), ("huge".into(), 40_000)]) {
        let mut agent = scene.agent(&name, 1, &format!("Always run `{GATE}`."), PROMPT);
        for call in 0..calls {
            agent.say("reasoning", json!({ "text": result }));
            agent.shell(&format!("call_{name}_{call:05}"), "go test", "read", "/work/repo/go.mod");
        }
        agent.shell(&format!("call_{name}_gate"), GATE, "write", "/home/go.mod");
        agent.finish();
    }
    let capture = whoasked_store::Capture::open(scene.path("store")).unwrap();
    let size = |sandbox: &String| capture.log(sandbox).unwrap().size();
    println!(
        "{} MB of logs",
        capture.sandboxes().unwrap().iter().map(size).sum::<u64>() / 1_000_000
    );

    for arguments in [
        "show call_0500_gate",
        "show call_huge_gate",
        "show call_0500_00100",
        "show call_huge_39000",
        "show session-0500",
        "alerts",
        "sessions",
        "report session-long -o page.html",
    ] {
        let time = || {
            let start = Instant::now();
            scene.run(arguments);
            start.elapsed()
        };
        let mut times: [_; RUNS] = std::array::from_fn(|_| time());
        times.sort();
        println!("{arguments:36} best {:>8.1?}  median {:>8.1?}", times[0], times[RUNS / 2]);
    }
}
