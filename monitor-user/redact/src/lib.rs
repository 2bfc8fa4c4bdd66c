//! Removes secrets from records before they are judged or stored.
