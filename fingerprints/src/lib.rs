//! Finds the TLS hook points in an ELF file.

use serde::Serialize;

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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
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
