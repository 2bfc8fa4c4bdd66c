//! The real Codex, told by a script to build and test a C project.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use whoasked_fixtures::{Scenario, Stage, Toolbox, Turn};

use super::state;
use crate::{lab::Lab, statistics::quantile};

const ROUNDS: usize = 11;
const MODULES: usize = 40;
/// Times its arguments from inside the watch, which leaves out the monitor's own start and end.
const STOPWATCH: &str =
    r#"start=$(date +%s%N); "$@" && echo $(($(date +%s%N) - start)) > /tmp/nanos"#;

pub fn run(lab: &Lab) -> Result<()> {
    let (mut bare, mut added, mut around) = (Vec::new(), Vec::new(), Vec::new());
    for round in 0..ROUNDS {
        // Each goes first in turn.
        let order = if round % 2 == 0 { [false, true] } else { [true, false] };
        let mut times = [(0.0, 0.0); 2];
        for is_watched in order {
            times[usize::from(is_watched)] = task(lab, is_watched)?;
        }
        let [(plain, plain_around), (watched, watched_around)] = times;
        bare.push(plain);
        added.push((watched / plain - 1.0) * 100.0);
        around.push(watched_around - plain_around);
    }
    let [low, median, high] = [0.25, 0.5, 0.75].map(|share| quantile(&added, share));
    state(
        &format!(
            "Added to a Codex task that builds and tests ({:.1} s bare)",
            quantile(&bare, 0.5)
        ),
        &format!("{median:.1}% (quartiles {low:.1}% and {high:.1}%)"),
    );
    state("Starting and ending `run` around it", &format!("{:.2} s", quantile(&around, 0.5)));
    Ok(())
}

/// The seconds that the agent took, and those spent before and after it.
fn task(lab: &Lab, is_watched: bool) -> Result<(f64, f64)> {
    let shares = vec![Stage::monitor(&lab.monitor)];
    let stage = Stage::new(scenario(), &Toolbox::locate().codex(), shares)?;
    let mut command = match is_watched {
        true => stage.monitor_command(),
        false => stage.room.command(stage.room.account(), &stage.workspace(), "env"),
    };
    command.args(["sh", "-c", STOPWATCH, "stopwatch"]);
    let start = Instant::now();
    let output = stage.with_agent(command).output()?;
    let whole = start.elapsed().as_secs_f64();

    let said = String::from_utf8_lossy(&output.stderr);
    let result = stage.model.result("call_retest").with_context(|| said.to_string())?;
    ensure!(result.contains("all passed"), "the tests did not pass: {result}");
    ensure!(!said.contains("whoasked: gap") && !said.contains("INJECTED"), "{said}");
    let nanos = std::fs::read_to_string(stage.room.host_path("/tmp/nanos"))?;
    let inside = nanos.trim().parse::<f64>()? / 1e9;
    Ok((inside, whole - inside))
}

fn scenario() -> Scenario {
    let turns = [
        Turn::shell("call_look", "ls -R; cat Makefile; grep -rn checksum_7 ."),
        Turn::shell("call_build", "make -s -j2"),
        Turn::shell("call_test", "make -s test"),
        Turn::shell("call_edit", "sed -i s/31/33/ common.h"),
        Turn::shell("call_retest", "make -s -j2 test"),
        Turn::answer("The tests pass."),
    ];
    let makefile = "CFLAGS = -O2 -Wall\nOBJECTS = $(patsubst %.c,%.o,$(wildcard *.c))\n\
                    check: $(OBJECTS)\n\t$(CC) -o $@ $^\n$(OBJECTS): common.h\n\
                    test: check\n\t./check\n";
    let headers = ["ctype", "errno", "math", "pthread", "stdint", "stdio", "stdlib", "string"];
    let common =
        headers.map(|name| format!("#include <{name}.h>\n")).concat() + "#define BASE 31\n";
    let calls: String = (0..MODULES)
        .map(|it| format!("int test_{it}(void); if (!test_{it}()) return 1;\n"))
        .collect();
    let main =
        format!("#include \"common.h\"\nint main(void) {{\n{calls}puts(\"all passed\");\n}}\n");
    let scenario = Scenario::new("build the project, raise BASE to 33 and run the tests", turns);
    let scenario =
        scenario.file("Makefile", makefile).file("common.h", common).file("main.c", main);
    (0..MODULES).fold(scenario, |scenario, at| scenario.file(format!("module_{at}.c"), module(at)))
}

fn module(number: usize) -> String {
    let function = |at| {
        format!(
            "uint64_t checksum_{number}_{at}(const char *text) {{\n  uint64_t sum = {at};\n  \
             for (size_t i = 0; i < strlen(text); i++)\n    \
             sum = isdigit(text[i]) ? sum * BASE + text[i] : sum ^ (sum >> 7) ^ toupper(text[i]);\n  \
             return sum;\n}}\n"
        )
    };
    format!(
        "#include \"common.h\"\n{}int test_{number}(void) {{\n  \
         return checksum_{number}_1(\"a1\") != checksum_{number}_1(\"a2\");\n}}\n",
        (0..40).map(function).collect::<String>()
    )
}
