use whoasked_fingerprints::Convention::{SslRead, SslWrite};

use crate::{Binary, examine, named};

/// As Bun is built.
const NO_UNWIND_TABLES: &str = "-O2 -no-pie -fno-pie -fno-asynchronous-unwind-tables";

#[test]
fn read_and_write_are_told_from_peek_and_their_neighbours() {
    for flags in [NO_UNWIND_TABLES, "-Os -fno-asynchronous-unwind-tables", "-O2", "-O0"] {
        for flags in ["-UCALLS_PEEK", "-DCALLS_PEEK"].map(|peek| format!("{flags} {peek}")) {
            let hooked = Binary::compile("boringssl", &flags).hooked();
            assert_eq!(hooked, named(&[("SSL_write", SslWrite), ("SSL_read", SslRead)]), "{flags}");
        }
    }
}

#[test]
fn symbols_and_structure_agree_and_one_recipe_claims_them() {
    let binary = Binary::compile("boringssl", NO_UNWIND_TABLES);
    let places = |path| {
        examine(path).hooks.into_iter().map(|hook| (hook.library, hook.offset)).collect::<Vec<_>>()
    };
    assert_eq!(places(&binary.full), places(&binary.stripped));
}

#[test]
fn a_copy_inlined_into_a_callback_makes_the_match_ambiguous() {
    let binary = Binary::compile("boringssl", &format!("{NO_UNWIND_TABLES} -DINLINED_COPY"));
    assert!(binary.refusal().ends_with("both fit SSL_read"), "{}", binary.refusal());
}

#[test]
fn a_guessed_start_is_never_probed() {
    let binary = Binary::compile("boringssl", &format!("{NO_UNWIND_TABLES} -DUNCALLED"));
    assert!(binary.refusal().contains("nothing confirms that SSL_write"), "{}", binary.refusal());
}
