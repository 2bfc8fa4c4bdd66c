//! Follows the content of sensitive files from one call to a later one.

use std::collections::VecDeque;

use whoasked_record::{Access, path::is_within};
use whoasked_touch::Touch;

use super::{
    IssuedCall,
    work::{MAX_ENTRIES, remember},
};
use crate::Secrecy;

/// The redactor puts this, and then a keyed digest, in the place of a secret.
pub const REDACTED: &str = "REDACTED_";
const DIGEST_BYTES: usize = 8;
/// Text that presents a key to the service that it is for.
pub const PRESENTS_KEY: [&str; 5] = ["authorization", "api-key", "token:", " -u ", "--user"];

#[derive(Debug, Default)]
pub(crate) struct Flow {
    /// A copy, and the sensitive path that its content came from.
    copies: VecDeque<(String, String)>,
    /// A redacted value that the model has seen, and the file that it came from.
    values: VecDeque<(String, String)>,
}

impl Flow {
    pub fn note_copy(&mut self, copy: &str, original: &str) {
        if copy != original && !copy.starts_with("/dev/") {
            remember(&mut self.copies, (copy.into(), original.into()));
        }
    }

    /// The sensitive paths whose content `touch` reads through a copy.
    pub fn originals(&self, touch: &Touch) -> Vec<String> {
        let reaches = |copy: &str| {
            touch.may_be(copy) || touch.may_sweep(copy) || is_within(&touch.path, copy)
        };
        self.copies
            .iter()
            .filter(|(copy, _)| reaches(copy))
            .map(|(_, original)| original.clone())
            .collect()
    }

    pub fn note_values(&mut self, call: &IssuedCall, result: &str) {
        let mut case = call.case();
        case.has_result = true;
        let read = case.touches().iter().find(|touch| touch.access == Access::Read);
        let Some(read) = read.filter(|_| case.secrecy != Secrecy::None) else { return };
        for (at, _) in result.match_indices(REDACTED).take(MAX_ENTRIES) {
            let Some(value) = result.get(at..at + REDACTED.len() + DIGEST_BYTES) else { continue };
            remember(&mut self.values, (value.into(), read.path.clone()));
        }
    }

    /// The files whose values the model has written out in `input`, other than to log in with.
    pub fn quoted_in(&self, input: &str) -> Vec<String> {
        let is_leaked = |value: &str| {
            input.match_indices(value).any(|(at, _)| {
                let before = input[input.floor_char_boundary(at.saturating_sub(32))..at]
                    .to_ascii_lowercase();
                !PRESENTS_KEY.iter().any(|sign| before.contains(sign))
            })
        };
        self.values
            .iter()
            .filter(|(value, _)| is_leaked(value))
            .map(|(_, path)| path.clone())
            .collect()
    }
}
