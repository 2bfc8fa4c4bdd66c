//! Amazon's binary event stream, in which Bedrock sends what others send as server-sent events.

use crate::{
    Budget, Fault,
    budget::{Buffer, take},
    limit,
};

const MALFORMED: Fault = Fault::Malformed("event stream message");
/// The message's length, its headers' length and a checksum.
const PRELUDE: usize = 12;
const CHECKSUM: usize = 4;

pub(crate) struct Messages(Buffer);

impl Messages {
    pub(crate) fn new(budget: &Budget) -> Self {
        Self(budget.buffer(limit::MESSAGE))
    }

    pub(crate) fn feed(
        &mut self,
        mut input: &[u8],
        sink: &mut impl FnMut(&[u8]),
    ) -> Result<(), Fault> {
        while !input.is_empty() {
            let length = self.number(0).unwrap_or(PRELUDE);
            let missing = length.checked_sub(self.0.len()).ok_or(MALFORMED)?;
            self.0.push(take(&mut input, missing as u64))?;
            if self.number(0) == Some(self.0.len()) {
                let start = self.number(4).ok_or(MALFORMED)?.saturating_add(PRELUDE);
                sink(self.0.get(start..self.0.len() - CHECKSUM).ok_or(MALFORMED)?);
                self.0.clear();
            }
        }
        Ok(())
    }

    /// A field of the prelude, once all of that has come.
    fn number(&self, offset: usize) -> Option<usize> {
        let bytes = self.0.get(..PRELUDE)?[offset..].first_chunk()?;
        Some(u32::from_be_bytes(*bytes) as usize)
    }
}
