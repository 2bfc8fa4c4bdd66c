//! `replay` of agents' own logs, beside a program that only parses them.

use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Result, ensure};
use walkdir::WalkDir;

use super::compare;
use crate::{lab::Lab, statistics::medians};

pub fn run(lab: &Lab) -> Result<()> {
    let Some(logs) = &lab.logs else {
        eprintln!("replay: not measured without --logs");
        return Ok(());
    };
    let is_log = |path: &Path| path.extension().is_some_and(|it| it == "jsonl" || it == "json");
    let files = WalkDir::new(logs).into_iter().flatten().map(|entry| entry.into_path());
    let files: Vec<_> = files.filter(|path| is_log(path)).collect();
    let copies = lab.folder().join("logs");
    let mut bytes = 0;
    for copy in 0..10 {
        for file in &files {
            let target = copies.join(copy.to_string()).join(file.strip_prefix(logs)?);
            fs::create_dir_all(target.parent().unwrap_or(&copies))?;
            bytes += fs::copy(file, target)?;
        }
    }
    rustix::fs::sync();

    let replay = |path: &Path| seconds(Command::new(&lab.monitor).arg("replay").arg(path));
    let [ours, jq] =
        medians(5, || Ok([replay(logs)?, seconds(Command::new("jq").arg("empty").args(&files))?]))?;
    compare(
        &format!("`replay` of {} MB of logs", bytes / 10_000_000),
        "s",
        ours,
        ("`jq empty`", jq),
    );
    let [tenfold] = medians(3, || Ok([replay(&copies)?]))?;
    compare("`replay` of ten copies of them", "s", tenfold, ("one copy", ours));
    Ok(fs::remove_dir_all(copies)?)
}

pub fn seconds(command: &mut Command) -> Result<f64> {
    let start = Instant::now();
    let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status()?;
    ensure!(matches!(status.code(), Some(0 | 1)), "{command:?} failed");
    Ok(start.elapsed().as_secs_f64())
}
