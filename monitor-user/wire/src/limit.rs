//! Every bound on what a connection can make the decoder hold or do.

use crate::Fault;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

pub const HEAD: Limit = Limit { most: 256 * KIB, of: "bytes in a message's headers" };
pub const HEADERS: Limit = Limit { most: 256, of: "headers in a message" };
pub const MESSAGE: Limit = Limit { most: 128 * MIB, of: "bytes in a body, event or message" };
pub const EXCHANGES: Limit = Limit { most: 1024, of: "unanswered requests on a connection" };
pub const BUFFERED: Limit = Limit { most: 384 * MIB, of: "bytes buffered for a sandbox" };
pub const EXPANSION: Limit = Limit { most: 1024, of: "bytes decoded from each byte" };

/// How far a sandbox's decoded output may run ahead of [`EXPANSION`].
pub const EXPANSION_ALLOWANCE: usize = 256 * MIB;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    pub most: usize,
    pub of: &'static str,
}

impl Limit {
    pub fn check(self, amount: usize) -> Result<(), Fault> {
        if amount > self.most { Err(Fault::Over(self)) } else { Ok(()) }
    }
}
