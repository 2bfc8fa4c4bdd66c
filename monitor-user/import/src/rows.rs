//! A log file as numbered rows of text.

use std::{
    fmt,
    fs::File,
    io::{self, BufRead, BufReader, Read},
    ops::ControlFlow,
    path::{Path, PathBuf},
};

use encoding_rs_io::DecodeReaderBytesBuilder;

/// A row with images can have tens of megabytes.
const MAX_ROW_MIB: u64 = 256;
const BUFFER: usize = 128 << 10;

/// Something wrong with one row. The other rows are read as usual.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub path: PathBuf,
    pub line: u64,
    pub fault: Fault,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Torn,
    /// Whole JSON that lacks what rows of its type have.
    Misshapen,
    UnknownType(String),
    /// The row is still read, with U+FFFD for the bad bytes.
    Encoding,
    TooLong,
    /// The compressed stream ends early or is damaged here.
    Cut,
}

impl Fault {
    pub(crate) fn unknown(name: &str) -> Self {
        Self::UnknownType(name.chars().take(64).collect())
    }
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        if error.is_data() { Self::Misshapen } else { Self::Torn }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Torn => f.write_str("skipped a row that is torn or is not JSON"),
            Self::Misshapen => f.write_str("skipped a row of an unexpected shape"),
            Self::UnknownType(name) => write!(f, "skipped the unknown type `{name}`"),
            Self::Encoding => f.write_str("replaced bytes that are not UTF-8"),
            Self::TooLong => write!(f, "skipped a row of more than {MAX_ROW_MIB} MiB"),
            Self::Cut => f.write_str("the compressed file is cut or damaged from here on"),
        }
    }
}

/// Gives each line's number with its text, or with what is wrong with it. Blank lines are left out.
pub(crate) fn for_each(
    path: &Path,
    mut take: impl FnMut(u64, Result<&str, Fault>) -> ControlFlow<()>,
) -> io::Result<()> {
    let is_compressed = path.extension().is_some_and(|extension| extension == "zst");
    let mut input = BufReader::with_capacity(BUFFER, open(path, is_compressed)?);
    let mut bytes = Vec::new();
    for line in 1.. {
        bytes.clear();
        let length = match input.by_ref().take(MAX_ROW_MIB << 20).read_until(b'\n', &mut bytes) {
            Ok(0) => break,
            Ok(length) => length as u64,
            Err(_) if is_compressed && line > 1 => {
                let _ = take(line, Err(Fault::Cut));
                break;
            }
            Err(error) => return Err(error),
        };
        if length == MAX_ROW_MIB << 20 && !bytes.ends_with(b"\n") {
            input.skip_until(b'\n')?;
            let _ = take(line, Err(Fault::TooLong));
            continue;
        }
        let (text, malformed) = encoding_rs::UTF_8.decode_with_bom_removal(bytes.trim_ascii());
        if malformed {
            let _ = take(line, Err(Fault::Encoding));
        }
        if !text.is_empty() && take(line, Ok(&text)).is_break() {
            break;
        }
    }
    Ok(())
}

/// The whole of a file that is one JSON document.
pub(crate) fn document(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    open(path, false)?.take(MAX_ROW_MIB << 20).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn open(path: &Path, is_compressed: bool) -> io::Result<impl Read> {
    let file = File::open(path)?;
    let bytes: Box<dyn Read> =
        if is_compressed { Box::new(zstd::Decoder::new(file)?) } else { Box::new(file) };
    Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes))
}
