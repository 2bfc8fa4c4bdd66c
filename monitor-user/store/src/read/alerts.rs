use std::{collections::VecDeque, io::Seek, os::unix::fs::MetadataExt, sync::Arc};

use whoasked_judge::Judgement;

use crate::{
    Result,
    dir::Dir,
    error::{At, optional},
    layout::ALERTS,
    lines::Lines,
};

const COMPRESSED: [&str; 4] = [".gz", ".xz", ".zst", ".bz2"];

/// Alert lines in the order written. To follow a store, call `next` again after `None`: it yields
/// what was appended meanwhile, also across a rotation.
pub struct Alerts {
    exported: VecDeque<Judgement>,
    root: Option<Arc<Dir>>,
    /// The last one stays open at its end.
    files: VecDeque<Lines>,
}

impl Alerts {
    pub(super) fn of_store(root: Arc<Dir>) -> Result<Self> {
        let mut files = Vec::new();
        for name in root.names()?.iter().filter(|name| holds_alerts(name)) {
            let Some(lines) = optional(root.lines(name))? else { continue };
            let modified = lines.file().metadata().and_then(|file| file.modified());
            files.push(((name == ALERTS, modified.at(root.path().join(name))?), lines));
        }
        files.sort_by_key(|(order, _)| *order);
        let files = files.into_iter().map(|(_, lines)| lines).collect();
        Ok(Self { exported: VecDeque::new(), root: Some(root), files })
    }

    pub(super) fn of_judgements(mut judgements: Vec<Judgement>) -> Self {
        judgements.retain(|judgement| judgement.verdict.alerts());
        Self { exported: judgements.into(), root: None, files: VecDeque::new() }
    }

    fn read(&mut self) -> Result<Option<Judgement>> {
        loop {
            if let Some(lines) = self.files.front_mut()
                && lines.advance()?
            {
                return lines.parse().map(Some);
            }
            if self.files.len() > 1 {
                self.files.pop_front();
            } else if let Some(successor) = self.successor()? {
                // The old file is read once more, for a line written just before the rotation.
                self.files.push_back(successor);
            } else {
                return Ok(None);
            }
        }
    }

    /// `alerts.jsonl`, if that is no longer the file being read or was cut short.
    fn successor(&self) -> Result<Option<Lines>> {
        let Some(root) = &self.root else { return Ok(None) };
        let Some(named) = optional(root.lines(ALERTS))? else { return Ok(None) };
        let Some(mut open) = self.files.back().map(Lines::file) else { return Ok(Some(named)) };
        let found = named.file().metadata().at(root.path())?;
        let is_same = found.ino() == open.metadata().at(root.path())?.ino()
            && found.len() >= open.stream_position().at(root.path())?;
        Ok((!is_same).then_some(named))
    }
}

impl Iterator for Alerts {
    type Item = Result<Judgement>;

    fn next(&mut self) -> Option<Self::Item> {
        self.exported.pop_front().map(Ok).or_else(|| self.read().transpose())
    }
}

fn holds_alerts(name: &str) -> bool {
    let is_rotated = name.starts_with("alerts") && name.contains(".jsonl");
    is_rotated && !COMPRESSED.iter().any(|end| name.ends_with(end))
}
