//! Turns a connection's plaintext into requests, replies and messages.
