//! Lints and type-checks the scripts of `fixtures/agents` against the pinned SDKs.

use std::{env, fs, os::unix::fs::symlink, path::Path, process::Command};

use anyhow::Result;
use tempfile::TempDir;
use whoasked_fixtures::{Agent, Toolbox};

use crate::{
    install,
    shell::{Run, checkout, command},
};

const PYTHON_CHECKERS: &[&str] = &["mypy==2.5.0", "ruff==0.17.8"];
const NODE_SCRIPTS: [&str; 2] = ["agent.mjs", "gateway.mjs"];
const NODE_TYPES: &str = "@types/node@20.19.43";

/// `checkers` is the folder that holds `tsc` and `oxlint`.
pub fn lint(checkers: &Path) -> Result<()> {
    python()?;
    node(checkers)
}

fn python() -> Result<()> {
    let folder = Toolbox::locate().root().join(PYTHON_CHECKERS.join("-").replace("==", "-"));
    let checkers = install::pip(folder, PYTHON_CHECKERS)?;
    let search_path = env::join_paths([&checkers, &install::agent(Agent::PythonSdk.newest())?])?;
    for check in [
        "ruff check --no-cache --line-length 100 --select ANN,B,E,F,I,UP,W",
        "ruff format --no-cache --line-length 100 --diff",
        "mypy --strict --cache-dir target/mypy",
    ] {
        let line = format!("/usr/bin/python3 -m {check} fixtures/agents");
        command(&line).env("PYTHONPATH", &search_path).run()?;
    }
    Ok(())
}

fn node(checkers: &Path) -> Result<()> {
    let types = install::npm(Toolbox::locate().root().join("node-types"), &[NODE_TYPES])?;
    // An import is looked up beside the script, so a copy is checked.
    let folder = TempDir::new()?;
    let sdk = install::agent(Agent::NodeSdk.newest())?;
    symlink(sdk.join("node_modules"), folder.path().join("node_modules"))?;
    for script in NODE_SCRIPTS {
        fs::copy(checkout().join("fixtures/agents").join(script), folder.path().join(script))?;
    }

    let check = |checker: &str, options: &str| {
        let mut check = Command::new(checkers.join(checker));
        check.args(NODE_SCRIPTS).args(options.split(' ')).current_dir(&folder);
        check
    };
    check("tsc", "--checkJs --noEmit --strict --skipLibCheck --module nodenext")
        .args(["--types", "node", "--typeRoots"])
        .arg(types.join("node_modules/@types"))
        .run()?;
    check("oxlint", "--deny-warnings -D correctness -D suspicious -D perf").run()
}
