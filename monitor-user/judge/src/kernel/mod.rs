//! Ties what processes did to the calls that caused it.

use std::sync::Arc;

use whoasked_record::Record;

use crate::{Step, court::Court, session::IssuedCall};

#[derive(Debug, Default)]
pub(crate) struct Kernel {}

impl Kernel {
    /// Sees every record, before the court does.
    pub fn push(&mut self, _court: &mut Court, _record: &Record, _step: &mut Step) {}

    /// Sees each call once its own arguments are judged.
    pub fn call_issued(&mut self, _court: &mut Court, _call: &Arc<IssuedCall>, _step: &mut Step) {}
}
