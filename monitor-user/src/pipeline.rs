//! Redacts, stores and judges each record, in that order.
