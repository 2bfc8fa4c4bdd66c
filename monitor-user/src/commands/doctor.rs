use std::process::ExitCode;

use anyhow::Result;
use whoasked_output::{Line, Terminal, Tone, UNENFORCED};
use whoasked_sensor::{Cgroup, Check, Config, Error, Sensor, checks, gate::Gate};

use super::gate::keeper;

/// Say what this kernel and these privileges allow
///
/// Exits with 1 if live capture cannot work here. It watches nothing.
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let (mut checks, mut gate) = (checks(), Vec::new());
        if checks.iter().all(|check| check.result.is_ok()) {
            match Sensor::start(Config::default()) {
                Ok(mut sensor) => {
                    gate = try_gate(&mut sensor);
                    checks.extend(try_out(sensor));
                }
                Err(error) => checks.push(Check { name: "probes", result: Err(error) }),
            }
        }

        let mut lines: Vec<_> = checks.iter().map(line).chain(gate).collect();
        let works = checks.iter().all(|check| check.result.is_ok());
        lines.push(match works {
            true => Line::new(Tone::Strong, "Live capture works here."),
            false => Line::new(Tone::Strong, "Live capture cannot work here. `replay` does."),
        });
        Terminal::stdout().print(&lines)?;
        Ok(if works { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn try_out(mut sensor: Sensor) -> [Check; 3] {
    let files = match sensor.security_probes_refusal() {
        None => "tracepoints and fentry: io_uring is seen, and paths cannot be raced".into(),
        Some(_) => {
            "tracepoints only, as the kernel refuses fentry: io_uring is reported as a gap".into()
        }
    };
    let hold = || -> Result<String, Error> {
        sensor.watch(Cgroup::create()?.path())?;
        Ok("a new connection waits for its process's probes".into())
    };
    [
        Check { name: "hold", result: { hold }() },
        Check { name: "probes", result: Ok("tracepoints and sleepable uprobes load".into()) },
        Check { name: "files", result: Ok(files) },
    ]
}

/// What `--mode deny` and `ask` would enforce. Capture works without any of it.
fn try_gate(sensor: &mut Sensor) -> Vec<Line> {
    let limit = |name, text: String| {
        Line::new(Tone::Caution, "--")
            .and(Tone::Strong, format!("  {name:<12}"))
            .and(Tone::Plain, text)
    };
    let works = |name, text: &str| line(&Check { name, result: Ok(text.into()) });
    let gate = match Gate::start(sensor, keeper(Vec::new())) {
        Ok(gate) => gate,
        Err(error) => return vec![limit("gate", format!("only --mode observe works: {error}"))],
    };
    let names = match gate.names_refusal() {
        None => works("gate", "BPF LSM refuses renames, links and deletes of L3 files"),
        Some(cause) => {
            limit("gate", format!("renames, links and deletes only alert: no BPF LSM ({cause})"))
        }
    };
    let opens = works("gate", "fanotify holds opens of L3 files, under --mode deny and ask");
    vec![opens, names, limit("gate", format!("never enforced: {UNENFORCED}"))]
}

fn line(check: &Check) -> Line {
    let (tone, mark, text) = match &check.result {
        Ok(found) => (Tone::User, "ok", found.clone()),
        Err(error) => (Tone::Alarm, "NO", error.to_string()),
    };
    Line::new(tone, mark).and(Tone::Strong, format!("  {:<12}", check.name)).and(Tone::Plain, text)
}
