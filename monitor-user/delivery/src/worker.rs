//! What the threads of the sinks and the bucket have in common.

use std::{
    fmt,
    io::{self, Write},
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use whoasked_output::visible;

/// The state that a thread shares with capture. Nobody does I/O while holding it.
#[derive(Default)]
pub struct Shared<T> {
    state: Mutex<T>,
    changed: Condvar,
}

impl<T> Shared<T> {
    pub fn new(state: T) -> Self {
        Self { state: Mutex::new(state), changed: Condvar::new() }
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn change(&self, change: impl FnOnce(&mut T)) {
        change(&mut self.lock());
        self.changed.notify_all();
    }

    /// Returns at `until`, or earlier on a change.
    pub fn wait(&self, state: MutexGuard<'_, T>, until: Instant) {
        drop(self.changed.wait_timeout(state, until.saturating_duration_since(Instant::now())));
    }
}

/// The pause after this many failures in a row: 1 s, doubling up to 32 s.
pub fn backoff(failures: u32) -> Duration {
    Duration::from_secs(1 << failures.saturating_sub(1).min(5))
}

/// Warns of a failure, and of the same one again only after a while.
#[derive(Default)]
pub struct Warner(Option<(String, Instant)>);

impl Warner {
    pub fn warn(&mut self, text: fmt::Arguments<'_>) {
        const AGAIN: Duration = Duration::from_secs(600);

        let text = text.to_string();
        if self.0.as_ref().is_none_or(|(last, at)| *last != text || at.elapsed() > AGAIN) {
            // Not `eprintln`, which panics when standard error is closed.
            _ = writeln!(io::stderr(), "whoasked: {}", visible(&text));
            self.0 = Some((text, Instant::now()));
        }
    }
}
