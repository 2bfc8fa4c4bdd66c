//! What can be checked of `deploy/` without a cluster.

use std::{fs, path::PathBuf, process::Command};

use anyhow::{Result, ensure};

use super::Tools;
use crate::shell::{Run, checkout};

const MANIFEST: &str = "whoasked.yaml";
const HEADER: &str = "# Generated from the chart's defaults by `cargo xtask manifest`. \
                      See docs/kubernetes.md.";

pub fn update_manifest() -> Result<()> {
    Ok(fs::write(folder().join(MANIFEST), manifest(&Tools::install()?)?)?)
}

pub fn check(tools: &Tools) -> Result<()> {
    helm(tools, "lint chart --strict --quiet --set metrics.operator.enabled=true").run()?;
    ensure!(
        fs::read_to_string(folder().join(MANIFEST))? == manifest(tools)?,
        "deploy/{MANIFEST} does not match the chart: run `cargo xtask manifest`"
    );
    let promtool = || program(tools.debian.join("usr/bin/promtool"));
    promtool().args(["check", "rules", "--lint-fatal", "chart/rules.yaml"]).run()?;
    promtool().args(["test", "rules", "rules.test.yaml"]).run()
}

pub fn folder() -> PathBuf {
    checkout().join("deploy")
}

fn manifest(tools: &Tools) -> Result<String> {
    let objects = helm(tools, "template whoasked chart --namespace whoasked").read()?;
    let namespace = fs::read_to_string(folder().join("namespace.yaml"))?;
    Ok(format!("{HEADER}\n{namespace}{objects}\n"))
}

fn helm(tools: &Tools, arguments: &str) -> Command {
    let mut helm = program(tools.conda.join("bin/helm"));
    helm.args(arguments.split(' ')).env("KUBECONFIG", "/dev/null");
    helm
}

fn program(path: PathBuf) -> Command {
    let mut program = Command::new(path);
    program.current_dir(folder());
    program
}
