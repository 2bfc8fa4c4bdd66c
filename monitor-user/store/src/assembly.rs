//! Puts copied files together as a temporary store.

use std::{
    collections::BTreeMap,
    env,
    fs::{File, Permissions},
    io::{self, Read},
    os::unix::fs::PermissionsExt,
};

use whoasked_judge::Judgement;

use crate::{
    Capture, Error, Result, Summary,
    dir::Dir,
    error::{At, optional},
    format::{Frame, Sealed, line},
    layout::{ALERTS, Part, SANDBOXES, SUMMARY, is_sandbox_id},
    lines::Lines,
};

/// The files are removed once the capture and all its logs are dropped.
pub struct Assembly {
    root: Dir,
    sandboxes: Dir,
}

impl Assembly {
    pub fn new() -> Result<Self> {
        let mut folder = tempfile::Builder::new();
        folder.prefix("whoasked-").permissions(Permissions::from_mode(0o700));
        let root = Dir::temporary(folder.tempdir().at(env::temp_dir())?)?;
        Ok(Self { sandboxes: root.create_child(SANDBOXES)?, root })
    }

    /// Makes a sandbox's folder. Its files can then be added from several threads.
    pub fn begin(&self, sandbox: &str) -> Result<()> {
        if !is_sandbox_id(sandbox) {
            return Err(Error::BadSandboxId { id: sandbox.to_owned() });
        }
        self.sandboxes.create_child(sandbox).map(drop)
    }

    pub fn add_part(&self, sandbox: &str, part: Part, first: u64, from: impl Read) -> Result<()> {
        self.add(sandbox, &part.name(first), from)
    }

    pub fn add_summary(&self, sandbox: &str, from: impl Read) -> Result<()> {
        self.add(sandbox, SUMMARY, from)
    }

    /// Puts each mark in the place of its segment, unless all of that was copied before it was
    /// evicted. Call it after the segments are in.
    pub fn add_marks(&self, sandbox: &str, marks: &[u8]) -> Result<()> {
        let dir = self.sandboxes.child(sandbox)?;
        let frames = serde_json::Deserializer::from_slice(marks).into_iter();
        for frame in frames.map_while(std::result::Result::ok) {
            let Frame::Missing(mark) = &frame else { continue };
            let name = Part::Log.name(mark.first);
            let last = optional(dir.lines(&name))?.map(last_record).transpose()?.flatten();
            if last < Some(mark.last) {
                dir.replace(&name, &line(&frame))?;
            }
        }
        Ok(())
    }

    /// Has a log's judgements and summary name its folder, to tell it from another of its sandbox.
    pub fn relabel(&self, sandbox: &str) -> Result<()> {
        let dir = self.sandboxes.child(sandbox)?;
        for name in dir.names()? {
            if name == SUMMARY {
                let Ok(mut summary) = serde_json::from_slice::<Summary>(&dir.read(&name)?) else {
                    continue;
                };
                sandbox.clone_into(&mut summary.sandbox.id);
                dir.replace(&name, &line(&summary))?;
            } else if Part::parse(&name).is_some_and(|(part, _)| part != Part::Log) {
                let (mut lines, mut relabelled) = (dir.lines(&name)?, Vec::new());
                while lines.advance()? {
                    let sandbox = sandbox.to_owned();
                    relabelled.extend(line(&Judgement { sandbox, ..lines.parse()? }));
                }
                dir.replace(&name, &relabelled)?;
            }
        }
        Ok(())
    }

    /// Gathers the sandboxes' alerts in `alerts.jsonl`.
    pub fn finish(self) -> Result<Capture> {
        for sandbox in self.sandboxes.names()? {
            let dir = self.sandboxes.child(&sandbox)?;
            let parts =
                dir.names()?.into_iter().filter_map(|name| Some((Part::parse(&name)?, name)));
            for ((part, _), name) in BTreeMap::from_iter(parts) {
                if part == Part::Alerts {
                    self.root.append(ALERTS, &dir.read(&name)?)?;
                }
            }
        }
        Capture::of_store(self.root)
    }

    fn add(&self, sandbox: &str, name: &str, mut from: impl Read) -> Result<()> {
        let dir = self.sandboxes.child(sandbox)?;
        let copy = |file: &mut File| io::copy(&mut from, file).at(dir.path().join(name));
        dir.replace_with(name, copy).map(drop)
    }
}

fn last_record(mut lines: Lines) -> Result<Option<u64>> {
    let mut last = None;
    while lines.advance()? {
        last = Sealed::parse(lines.current()).map(|sealed| sealed.number).or(last);
    }
    Ok(last)
}
