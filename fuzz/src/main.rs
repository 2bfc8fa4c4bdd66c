//! libFuzzer on the target that `WHOASKED_FUZZ` names. One program for all needs one link.

#![no_main]

mod targets;

use std::{env, sync::LazyLock};

static TARGET: LazyLock<targets::Target> = LazyLock::new(|| {
    let wanted = env::var("WHOASKED_FUZZ").unwrap_or_default();
    let found = targets::ALL.iter().find(|(name, _)| *name == wanted);
    found.expect("WHOASKED_FUZZ names a target").1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));
