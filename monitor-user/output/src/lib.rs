//! Shows alerts and sessions to people.
