//! Runs each fuzz target on its seeds, and on the inputs that once broke it.

#[path = "../../fuzz/src/targets/mod.rs"]
mod targets;

use std::{fs, path::Path};

#[test]
fn every_kept_input_passes_its_target() {
    let inputs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fuzz/inputs");
    assert_eq!(fs::read_dir(&inputs).unwrap().count(), targets::ALL.len());
    for (name, target) in targets::ALL {
        for file in fs::read_dir(inputs.join(name)).unwrap().map(|entry| entry.unwrap().path()) {
            // Shown when the test fails.
            println!("{}", file.display());
            target(&fs::read(file).unwrap());
        }
    }
}
