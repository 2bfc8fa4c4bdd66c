//! Bounds on text that is kept or shown.

/// At most `limit` bytes of `text`, and an ellipsis if there was more.
pub(crate) fn excerpt(text: &str, limit: usize) -> String {
    match text.len() > limit {
        true => format!("{}…", &text[..text.floor_char_boundary(limit)]),
        false => text.into(),
    }
}

/// The last `limit` bytes of `text`, or a few less.
pub(crate) fn tail(text: &str, limit: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(limit))..]
}
