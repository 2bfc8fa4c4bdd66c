use std::{fs, io::Read, path::Path, sync::Arc, vec};

use memchr::memmem;
use whoasked_judge::Judgement;
use whoasked_record::Sandbox;

use super::{Entries, Replay};
use crate::{
    Error, FORMAT, Hit, Kind, Owner, Result, Summary,
    dir::Dir,
    error::{At, optional},
    format::{Frame, JUDGEMENT_START, declared_format, push_line, quoted, record_number},
    layout::{Part, SUMMARY, is_sandbox_id},
    lines::Lines,
    summary::Summarizer,
};

/// The segments that one sandbox had when this was opened.
#[derive(Clone, Debug)]
pub struct Log {
    id: String,
    pub(super) dir: Arc<Dir>,
    /// Each file of records, with the number of its first.
    pub(super) segments: Vec<(u64, String)>,
    /// The files of judgements beside the segments, or `None` for a single file.
    sidecars: Option<Vec<String>>,
}

impl Log {
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The bytes of records that a replay reads.
    pub fn size(&self) -> u64 {
        let files = self.segments.iter().filter_map(|(_, name)| self.dir.stat(name).ok());
        files.map(|file| file.st_size as u64).sum()
    }

    pub fn entries(&self) -> Entries {
        self.entries_from(0)
    }

    /// The records from this number on. In a store, at most one segment is passed over for it.
    pub fn entries_from(&self, number: u64) -> Entries {
        let skipped = self.segments.partition_point(|(first, _)| *first <= number);
        Entries::new(self.lines_from(skipped.saturating_sub(1)), number)
    }

    /// Every judgement made when the records were stored, alerting or not, in order.
    pub fn judgements(&self) -> Result<Vec<Judgement>> {
        self.judgements_holding("")
    }

    /// The latest judgement with this id, or on the call with this id.
    pub fn judgement(&self, id: &str) -> Result<Option<Judgement>> {
        let candidates = self.judgements_holding(&quoted(id))?;
        Ok(candidates.into_iter().rfind(|it| it.id == id || it.call_id.as_deref() == Some(id)))
    }

    pub fn summary(&self) -> Result<Summary> {
        if let Some(summary) = self.stored_summary()? {
            return Ok(summary);
        }
        let mut summarizer = Summarizer::new(self.sandbox()?);
        for item in Replay::new(self, None) {
            let (entry, step) = item?;
            summarizer.observe(entry.number, &entry.record, &step);
            summarizer.index.clear();
            summarizer.summary.records = entry.number + 1;
            summarizer.summary.chain = entry.chain;
        }
        Ok(summarizer.summary)
    }

    /// The sandbox as the first segment that is left describes it.
    pub fn sandbox(&self) -> Result<Sandbox> {
        let mut lines = self.lines_from(0);
        while let Some(line) = lines.next()? {
            match line.parse()? {
                Frame::Segment(header) => return Ok(header.sandbox),
                Frame::Export(manifest) => return Ok(manifest.summary.sandbox),
                Frame::Missing(_) | Frame::Judgement(_) => {}
            }
        }
        Ok(Sandbox { id: self.id.clone(), ..Sandbox::default() })
    }

    pub(crate) fn of_sandbox(sandboxes: &Dir, id: &str) -> Result<Option<Self>> {
        if !is_sandbox_id(id) {
            return Ok(None);
        }
        let Some(dir) = optional(sandboxes.child(id))? else { return Ok(None) };
        Self::list(Arc::new(dir), id)
    }

    pub(super) fn of_folder(dir: Dir) -> Result<Option<Self>> {
        Self::list(Arc::new(dir), "")?.map(Self::named).transpose()
    }

    pub(super) fn of_file(path: &Path) -> Result<Self> {
        let not_a_capture = || Error::NotACapture { path: path.to_owned() };
        let real = fs::canonicalize(path).at(path)?;
        let (Some(folder), Some(name)) = (real.parent(), real.file_name().and_then(|n| n.to_str()))
        else {
            return Err(not_a_capture());
        };
        let dir = Arc::new(Dir::open(folder, Owner::current())?);
        if !is_readable_format(&dir, name)? {
            return Err(not_a_capture());
        }
        let segments = vec![(0, name.to_owned())];
        Self { id: String::new(), dir, segments, sidecars: None }.named()
    }

    /// The same log with the segments that it has now.
    pub(super) fn refreshed(&self) -> Result<Self> {
        let listed = self.sidecars.as_ref().map(|_| Self::list(self.dir.clone(), &self.id));
        Ok(listed.transpose()?.flatten().unwrap_or_else(|| self.clone()))
    }

    pub(super) fn is_in(dir: &Dir) -> bool {
        let is_segment = |name: &String| matches!(Part::parse(name), Some((Part::Log, _)));
        dir.names().is_ok_and(|names| names.iter().any(is_segment))
    }

    pub(super) fn lines_from(&self, segment: usize) -> LogLines {
        let names = self.segments[segment..].iter().map(|(_, name)| name.clone());
        LogLines { dir: self.dir.clone(), names: Vec::from_iter(names).into_iter(), file: None }
    }

    /// The summary is a cache, so one that is lost or damaged is no error.
    pub(crate) fn stored_summary(&self) -> Result<Option<Summary>> {
        if self.sidecars.is_some() {
            let bytes = optional(self.dir.read(SUMMARY))?;
            return Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()));
        }
        Ok(match self.lines_from(0).next()?.map(Lines::parse) {
            Some(Ok(Frame::Export(manifest))) => Some(manifest.summary),
            _ => None,
        })
    }

    /// The lines that a store's index has for this log.
    pub(super) fn index(&self) -> Result<Vec<u8>> {
        let mut summarizer = Summarizer::new(Sandbox { id: self.id.clone(), ..Sandbox::default() });
        for entry in self.entries().filter_map(Result::ok) {
            summarizer.observe(entry.number, &entry.record, &<_>::default());
        }
        let mut index = summarizer.index;
        push_line(&mut index, &Hit::new(&self.id, Kind::Sandbox, &self.id, 0));
        for judgement in self.judgements()? {
            let hit = Hit::new(&judgement.id, Kind::Judgement, &self.id, judgement.record);
            push_line(&mut index, &hit);
        }
        Ok(index)
    }

    fn list(dir: Arc<Dir>, id: &str) -> Result<Option<Self>> {
        let (mut segments, mut sidecars) = (Vec::new(), Vec::new());
        for name in dir.names()? {
            match Part::parse(&name) {
                Some((Part::Log, first)) => segments.push((first, name)),
                Some(_) => sidecars.push(name),
                None => {}
            }
        }
        segments.sort_unstable();
        let (id, sidecars) = (id.to_owned(), Some(sidecars));
        Ok((!segments.is_empty()).then_some(Self { id, dir, segments, sidecars }))
    }

    fn named(mut self) -> Result<Self> {
        self.id = self.sandbox()?.id;
        Ok(self)
    }

    /// Only lines that hold `text` are parsed.
    fn judgements_holding(&self, text: &str) -> Result<Vec<Judgement>> {
        let text = memmem::Finder::new(text);
        let mut judgements = Vec::<Judgement>::new();
        let Some(sidecars) = &self.sidecars else {
            let mut lines = self.lines_from(0);
            while let Some(line) = lines.next()?
                && record_number(line.current()).is_none()
            {
                if line.current().starts_with(JUDGEMENT_START)
                    && text.find(line.current()).is_some()
                    && let Frame::Judgement(judgement) = line.parse()?
                {
                    judgements.push(*judgement);
                }
            }
            return Ok(judgements);
        };
        for name in sidecars {
            let Some(mut lines) = optional(self.dir.lines(name))? else { continue };
            while lines.advance()? {
                if text.find(lines.current()).is_some() {
                    judgements.push(lines.parse()?);
                }
            }
        }
        judgements.sort_by_key(|judgement| judgement.record);
        Ok(judgements)
    }
}

/// The lines of a log, from one file into the next.
pub(super) struct LogLines {
    dir: Arc<Dir>,
    names: vec::IntoIter<String>,
    file: Option<Lines>,
}

impl LogLines {
    /// After an error, reading goes on with the next file.
    pub fn next(&mut self) -> Result<Option<&Lines>> {
        loop {
            match self.file.as_mut().map(Lines::advance) {
                Some(Ok(true)) => return Ok(self.file.as_ref()),
                Some(Err(error)) => {
                    self.file = None;
                    return Err(error);
                }
                _ => {}
            }
            let Some(name) = self.names.next() else { return Ok(None) };
            self.file = None;
            let trimmed = || Error::Trimmed { path: self.dir.path().join(&name) };
            optional(is_readable_format(&self.dir, &name))?.ok_or_else(trimmed)?;
            self.file = Some(optional(self.dir.lines(&name))?.ok_or_else(trimmed)?);
        }
    }

    /// Whether the last file ended in the middle of a line.
    pub fn is_torn(&self) -> bool {
        self.file.as_ref().is_some_and(Lines::is_torn)
    }
}

/// Whether the file starts as a capture does. A newer format is an error.
fn is_readable_format(dir: &Dir, name: &str) -> Result<bool> {
    let (mut start, path) = (Vec::new(), dir.path().join(name));
    dir.open_file(name)?.take(64).read_to_end(&mut start).at(&path)?;
    match declared_format(&start) {
        Some(found) if found > FORMAT => Err(Error::NewerFormat { path, found }),
        format => Ok(format.is_some()),
    }
}
