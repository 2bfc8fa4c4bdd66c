use std::{
    fs,
    io::{self, BufWriter, Write},
    path::{self, Path},
};

use super::Log;
use crate::{
    FORMAT, Owner, Result,
    dir::Dir,
    error::At,
    format::{Frame, Manifest, RELEASE, line},
};

impl Log {
    /// Writes the log as one file that is private to `owner`, whole or not at all.
    pub fn export(&self, path: &Path, owner: Owner) -> Result<()> {
        let path = path::absolute(path).at(path)?;
        let name = path.file_name().and_then(|name| name.to_str());
        let is_special = fs::symlink_metadata(&path).is_ok_and(|found| !found.is_file());
        let (Some(folder), Some(name), false) = (path.parent(), name, is_special) else {
            return Err(io::Error::other("not a regular file")).at(&path);
        };
        Dir::open(folder, owner)?.replace_with(name, |file| self.export_to(file, &path))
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
            if !line.starts_with(b"{\"export\":") && !line.starts_with(b"{\"judgement\":") {
                out.write_all(line).and_then(|()| out.write_all(b"\n")).at(name)?;
            }
        }
        out.flush().at(name)
    }
}
