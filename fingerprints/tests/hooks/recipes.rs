use std::fs::{self, File};

use tempfile::TempDir;
use whoasked_fingerprints::{RecipeError, Recipes};

use crate::Binary;

const SYMBOLS: &str = "
symbols:
  - { name: SSL_peek, convention: { kind: ssl_read } }
  - { name: main, convention: { kind: ssl_write } }
";

#[test]
fn a_recipe_adds_a_library_or_replaces_the_one_of_its_name() {
    let binary = Binary::compile("openssl", "-O2");
    let libraries = |text: String| {
        let hooks = load(&text).unwrap().find(&File::open(&binary.full).unwrap()).unwrap();
        hooks.into_iter().map(|hook| hook.library).collect::<Vec<_>>().join(" ")
    };
    assert!(libraries(format!("library: mine{SYMBOLS}")).ends_with("openssl mine mine"));
    assert_eq!(libraries(format!("library: openssl{SYMBOLS}")), "openssl openssl");
    let saved_on_windows = format!("\u{feff}library: openssl{SYMBOLS}").replace('\n', "\r\n");
    assert_eq!(libraries(saved_on_windows), "openssl openssl");
}

#[test]
fn a_bad_recipe_is_refused_with_its_file_and_the_cause() {
    for (rest, cause) in [
        ("", "needs `symbols`"),
        ("symbol: []", "unknown field `symbol`"),
        ("symbols: [{ name: a, convention: { kind: ssl_read } }]", "4 to 200 bytes"),
        ("functions: [{ name: f, cites: '****', shapes: [] }]", "4 to 200 bytes"),
        ("symbols: [{ name: read, convention: { kind: peek } }]", "unknown variant `peek`"),
        (
            "symbols: [{ name: read, convention: { kind: ssl_read_ex, count_argument: 6 } }]",
            "only the first 6 arguments",
        ),
        (
            "functions: [{ name: f, cites: read, shapes: [] }]\n\
             trait_objects: { present_if: lib.rs, groups: [] }",
            "not both",
        ),
    ] {
        let error = load(&format!("library: mine\n{rest}")).unwrap_err().to_string();
        assert!(error.contains("mine.yaml: ") && error.contains(cause), "{error}");
    }
}

#[test]
fn a_folder_without_recipes_is_an_error() {
    let error = Recipes::builtin().load_folder(TempDir::new().unwrap().path()).unwrap_err();
    assert_eq!(error.reason, "holds no .yaml file");
}

fn load(text: &str) -> Result<Recipes, RecipeError> {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("mine.yaml"), text).unwrap();
    let mut recipes = Recipes::builtin();
    recipes.load_folder(folder.path()).map(|()| recipes)
}
