use std::fs;

use whoasked_fingerprints::Convention::{SslRead, SslReadEx, SslWrite, SslWriteEx};

use crate::{Binary, examine, examine_bytes, named};

#[test]
fn a_static_copy_is_found_however_it_was_built() {
    for flags in ["-O0", "-O2 -fcf-protection", "-Os", "-O2 -no-pie -fno-pie", "-O2 -static"] {
        for (version, count_argument) in [("-DFLAGS", 4), ("-UFLAGS", 3)] {
            let hooked = Binary::compile("openssl", &format!("{flags} {version}")).hooked();
            let expected = [
                ("ssl_write_internal", SslWriteEx { count_argument }),
                ("ssl_read_internal", SslReadEx { count_argument: 3 }),
            ];
            assert_eq!(hooked, named(&expected), "{flags} {version}");
        }
    }
}

#[test]
fn an_export_that_calls_another_is_left_out() {
    // The inner functions are refused. The call goes through the PLT, through the GOT, or straight there.
    for flags in ["-O2", "-O0 -fcf-protection", "-O2 -fno-plt", "-O2 -Wl,-Bsymbolic"] {
        let hooked =
            Binary::compile("openssl", &format!("-shared -fPIC -DFLAGS -DSWAPPED {flags}"))
                .hooked();
        let expected = [
            ("SSL_write", SslWrite),
            ("SSL_write_ex2", SslWriteEx { count_argument: 4 }),
            ("SSL_read", SslRead),
            ("SSL_read_ex", SslReadEx { count_argument: 3 }),
        ];
        assert_eq!(hooked, named(&expected), "{flags}");
    }
}

#[test]
fn section_headers_are_not_needed() {
    for flags in ["-O2", "-O2 -shared -fPIC"] {
        let binary = Binary::compile("openssl", flags);
        let mut bytes = fs::read(&binary.stripped).unwrap();
        // e_shoff
        bytes[40..48].fill(0xff);
        assert_eq!(examine_bytes(&bytes).unwrap(), examine(&binary.stripped), "{flags}");
    }
}

#[test]
fn an_inlined_copy_makes_the_match_ambiguous() {
    let refusal = Binary::compile("openssl", "-O2 -DINLINED_COPY").refusal();
    assert!(refusal.ends_with("both fit ssl_read_internal"), "{refusal}");
}

#[test]
fn another_signature_is_refused() {
    let refusal = Binary::compile("openssl", "-O2 -DSWAPPED").refusal();
    assert!(refusal.ends_with("has an unknown signature"), "{refusal}");
}

#[test]
fn the_systems_library_is_hooked_inside_its_exports() {
    let found = std::process::Command::new("cc").arg("-print-file-name=libssl.so.3").output();
    let path = String::from_utf8(found.unwrap().stdout).unwrap();
    let path = std::path::Path::new(path.trim());
    assert!(path.is_absolute(), "this test needs OpenSSL 3 to be installed");

    let (hooks, bytes) = (examine(path).hooks, fs::read(path).unwrap());
    let names: Vec<_> = hooks.iter().map(|hook| hook.function.as_str()).collect();
    assert_eq!(names, ["ssl_write_internal", "ssl_read_internal"]);
    for hook in hooks {
        let is_push =
            matches!(bytes[hook.offset as usize..], [0x50..=0x57, ..] | [0x41, 0x50..=0x57, ..]);
        assert!(is_push, "{hook:?}");
    }
}

#[test]
fn a_program_without_tls_has_no_findings() {
    assert_eq!(examine("/bin/sh".as_ref()), Default::default());
}
