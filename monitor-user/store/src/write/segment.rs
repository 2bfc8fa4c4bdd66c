//! The segment being written.

use std::{fs::File, io::Write, time::SystemTime};

use whoasked_judge::Judgement;
use whoasked_record::Record;

use super::ledger::{Piece, Worth};
use crate::{
    Result,
    chain::{Chain, Hash},
    dir::Dir,
    error::At,
    format::{Frame, Header, line, push_line, push_record},
    layout::Part,
};

/// Records wait in memory up to this many bytes.
const BUFFER: usize = 32 << 10;

pub struct Segment {
    pub first: u64,
    pub worth: Worth,
    chain: Chain,
    records: Vec<u8>,
    verdicts: Vec<u8>,
    file: Option<File>,
    written: u64,
    /// The bytes of judgements in the files beside it.
    pub beside: u64,
}

impl Segment {
    pub fn new(header: Header) -> Self {
        let (first, mut chain) = (header.first, Chain::new(header.after));
        let records = line(&Frame::Segment(Box::new(header)));
        chain.absorb(&records);
        let (worth, verdicts) = (Worth::Activity, Vec::new());
        Self { first, worth, chain, records, verdicts, file: None, written: 0, beside: 0 }
    }

    /// The head at the record, unless it is too large to keep.
    pub fn push(&mut self, number: u64, record: &Record) -> Option<Hash> {
        push_record(&mut self.records, &mut self.chain, number, record)
    }

    pub fn push_verdict(&mut self, judgement: &Judgement) {
        push_line(&mut self.verdicts, judgement);
    }

    pub fn bytes(&self) -> u64 {
        self.written + self.beside + self.records.len() as u64
    }

    pub fn is_buffer_full(&self) -> bool {
        self.records.len() + self.verdicts.len() >= BUFFER
    }

    /// What is on disk, if anything is.
    pub fn piece(&self) -> Option<Piece> {
        let (bytes, worth) = (self.written + self.beside, Some(self.worth));
        (self.written > 0).then(|| Piece { bytes, modified: SystemTime::now(), worth })
    }

    /// Writes all the waiting records or none. After an error the segment must be dropped.
    pub fn flush_records(&mut self, dir: &Dir) -> Result<()> {
        let name = Part::Log.name(self.first);
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(dir.open_lines(&name)?),
        };
        if let Err(error) = file.write_all(&self.records) {
            match self.written {
                0 => dir.remove(&name)?,
                written => file.set_len(written).at(dir.path().join(&name))?,
            }
            return Err(error).at(dir.path().join(name));
        }
        self.written += self.records.len() as u64;
        self.records.clear();
        self.records.shrink_to(2 * BUFFER);
        Ok(())
    }

    pub fn flush_verdicts(&mut self, dir: &Dir) -> Result<()> {
        let verdicts = std::mem::take(&mut self.verdicts);
        if !verdicts.is_empty() {
            dir.append(&Part::Verdicts.name(self.first), &verdicts)?;
            self.beside += verdicts.len() as u64;
        }
        Ok(())
    }
}
