//! Finds the TLS hook points in an ELF file.
//!
//! [`Recipes`] say what each library's read and write functions look like, and [`HookCache`]
//! remembers the answer for each file. Files are hostile: they are read in small pieces, never
//! mapped, and the work spent on one is bounded.

mod cache;
mod code;
mod elf;
mod error;
mod method;
mod recipe;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use cache::HookCache;
pub use error::{Error, RecipeError};
pub use recipe::Recipes;

/// What one file holds. With neither hooks nor refusals, it has no TLS library that a recipe knows.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Findings {
    /// No two of these see the same bytes, and each library has both directions.
    pub hooks: Vec<Hook>,
    pub refusals: Vec<Refusal>,
}

/// A table of the hooks, then a line for each refusal. None of the text comes from the file.
impl fmt::Display for Findings {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut row = |library: &str, function: &str, offset: &str, evidence: &str| {
            writeln!(out, "{library:<10} {function:<18} {offset:>10}  {evidence}")
        };
        if !self.hooks.is_empty() {
            row("LIBRARY", "FUNCTION", "OFFSET", "FOUND BY")?;
        }
        for hook in &self.hooks {
            row(&hook.library, &hook.function, &format!("{:#x}", hook.offset), &hook.evidence)?;
        }
        self.refusals.iter().try_for_each(|refusal| writeln!(out, "{refusal}"))
    }
}

/// A library that is in the file but cannot be probed safely, so its traffic goes unread.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Refusal {
    pub library: String,
    pub reason: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} cannot be hooked: {}", self.library, self.reason)
    }
}

/// One place to probe.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Hook {
    /// The recipe that found it: `rustls`, `openssl`, `boringssl`.
    pub library: String,
    pub function: String,
    pub convention: Convention,
    /// A file offset on an instruction boundary. The stack pointer and the argument registers are
    /// as they were at the function's entry, so a return probe can be placed here too.
    pub offset: u64,
    /// How it was found, for a person to read.
    pub evidence: String,
}

/// Where a hooked function keeps the plaintext, which decides the probe that reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Convention {
    /// `MessageEncrypter::encrypt`: rsi self, rdx the message, rcx the sequence number.
    RustlsEncrypt,
    /// `MessageDecrypter::decrypt` for TLS 1.3: the same registers, decrypted in place.
    RustlsDecrypt13,
    /// The same for TLS 1.2, whose records have no inner type byte.
    RustlsDecrypt12,
    /// rdi the connection, rsi the buffer; the count is the return value.
    SslWrite,
    SslRead,
    /// The same, with success as the return value and the count stored through `count_argument`,
    /// which is numbered from 0.
    SslWriteEx {
        count_argument: u8,
    },
    SslReadEx {
        count_argument: u8,
    },
}

impl Convention {
    /// Whether the plaintext is on its way out of the process.
    pub fn is_write(self) -> bool {
        matches!(self, Self::RustlsEncrypt | Self::SslWrite | Self::SslWriteEx { .. })
    }

    fn count_argument(self) -> Option<u8> {
        match self {
            Self::SslWriteEx { count_argument } | Self::SslReadEx { count_argument } => {
                Some(count_argument)
            }
            _ => None,
        }
    }
}
