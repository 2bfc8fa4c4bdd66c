//! The founding case, for a person to watch.

use std::ffi::OsString;

use anyhow::Result;
use whoasked_fixtures::Stage;

use crate::{
    install,
    shell::{Run, as_root, build},
};

pub fn run(arguments: &[OsString]) -> Result<()> {
    let codex = install::codex()?;
    let both = "cargo build --locked --bins --package whoasked --package whoasked-fixtures";
    let (monitor, scenario) = (build(both, "whoasked")?, build(both, "scenario")?);

    let mut demo = as_root(scenario);
    demo.arg("--codex").arg(codex).arg("--monitor").arg(monitor).args(arguments);
    if arguments.is_empty() {
        // A demonstration that caught nothing has failed.
        demo.arg("--then").arg(format!("grep -q call_gate {}/alerts.jsonl", Stage::STORE));
    }
    demo.run()
}
