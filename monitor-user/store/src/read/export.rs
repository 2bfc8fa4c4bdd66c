use std::{
    io::{BufWriter, Write},
    path::Path,
};

use super::Log;
use crate::{
    FORMAT, Owner, Result,
    error::At,
    format::{EXPORT_START, Frame, JUDGEMENT_START, Manifest, RELEASE, line},
    write_private,
};

impl Log {
    /// Writes the log as one file that is private to `owner`, whole or not at all.
    pub fn export(&self, path: &Path, owner: Owner) -> Result<()> {
        write_private(path, owner, |file| self.export_to(file, path))
    }

    /// Segments are copied byte for byte, so the chain holds. `name` is for error messages.
    pub fn export_to(&self, out: impl Write, name: &Path) -> Result<()> {
        let mut out = BufWriter::with_capacity(64 << 10, out);
        let (summary, judgements) = (self.summary()?, self.judgements()?);
        // A live writer may have begun segments since this log was opened.
        let log = self.refreshed()?;
        let manifest = Manifest { format: FORMAT, release: RELEASE.to_owned(), summary };
        out.write_all(&line(&Frame::Export(Box::new(manifest)))).at(name)?;
        for judgement in judgements {
            out.write_all(&line(&Frame::Judgement(Box::new(judgement)))).at(name)?;
        }

        let mut lines = log.lines_from(0);
        while let Some(line) = lines.next()? {
            let line = line.current();
            if !line.starts_with(EXPORT_START) && !line.starts_with(JUDGEMENT_START) {
                out.write_all(line).and_then(|()| out.write_all(b"\n")).at(name)?;
            }
        }
        out.flush().at(name)
    }
}
