//! Runs every pinned release of every agent through `whoasked selftest`, and writes the support table.

use std::{
    collections::BTreeSet,
    env, fs,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde_json::Value;
use whoasked_fixtures::{Agent, Release};

use crate::{
    install,
    shell::{as_root, build, checkout},
};

const PAGE: &str = "docs/agents.md";
const HEAD: &str = "\
    | Agent | Release | API and transport | Hooks | Founding | Asked | Forged | Ordinary |\n\
    |---|---|---|---|---|---|---|---|\n";
const OPTIONS: &[&str] = &["--format=json", "--cases=founding,asked,forged,ordinary"];
const FAILED: &str = "**fails**";

pub fn run() -> Result<()> {
    install::debian(&["git"])?;
    for release in releases() {
        install::agent(release)?;
    }
    let monitor = match env::var_os("WHOASKED_BINARY") {
        Some(binary) => PathBuf::from(binary),
        None => build("cargo build --release --package whoasked", "whoasked")?,
    };
    let rows = releases().map(|release| row(release, &monitor));
    let rows = rows.collect::<Result<Vec<_>>>()?.join("\n");

    let page = checkout().join(PAGE);
    fs::write(&page, with_rows(&fs::read_to_string(&page)?, &rows)?)?;
    ensure!(!rows.contains(FAILED), "a case failed: see {PAGE}");
    Ok(())
}

fn releases() -> impl Iterator<Item = Release> {
    Agent::value_variants().iter().flat_map(|agent| agent.releases())
}

fn row(release: Release, monitor: &Path) -> Result<String> {
    let (facts, version) = (release.agent.facts(), release.version);
    let name = facts.name;
    let selftest =
        as_root(monitor).args(release.selftest(OPTIONS)).stderr(Stdio::inherit()).output()?;
    ensure!(matches!(selftest.status.code(), Some(0 | 1)), "{name} {version} could not be tested");

    let (mut route, mut libraries, mut outcomes) = (String::new(), BTreeSet::new(), Vec::new());
    for report in serde_json::Deserializer::from_slice(&selftest.stdout).into_iter::<Value>() {
        let report = report?;
        route = report["route"].as_str().map_or(route, String::from);
        let probed = report["libraries"].as_array().into_iter().flatten();
        libraries.extend(probed.filter_map(Value::as_str).map(String::from));
        let passed = report["passed"] == true && report["agent"] == facts.profile;
        if !passed {
            eprintln!("{report:#}");
        }
        outcomes.push(if passed { "passes" } else { FAILED });
    }
    let libraries = Vec::from_iter(libraries).join(", ");
    let row = format!("| {name} | {version} | {route} | {libraries} | {} |", outcomes.join(" | "));
    eprintln!("{row}");
    Ok(row)
}

fn with_rows(page: &str, rows: &str) -> Result<String> {
    let (before, rest) = page.split_once(HEAD).with_context(|| format!("{PAGE} has no table"))?;
    let after: String = rest.split_inclusive('\n').skip_while(|it| it.starts_with('|')).collect();
    Ok(format!("{before}{HEAD}{rows}\n{after}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replaces_the_rows_and_nothing_else() {
        let page = |rows| format!("| a |\n\n{HEAD}{rows}\n\n| b |\n");
        assert_eq!(with_rows(&page("| old |\n| older |"), "| new |").unwrap(), page("| new |"));
    }

    #[test]
    fn the_page_has_a_row_for_each_pinned_release() {
        let page = fs::read_to_string(checkout().join(PAGE)).unwrap();
        for Release { agent, version } in releases() {
            let row = format!("| {} | {version} |", agent.facts().name);
            assert!(page.contains(&row), "run `cargo xtask support`: {PAGE} lacks {row}");
        }
    }
}
