//! Hooks found in stripped binaries are checked against the symbols of the unstripped ones.

mod boringssl;
mod cache;
mod hostile;
mod openssl;
mod recipes;
mod rustls;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SymbolKind};
use tempfile::TempDir;
use whoasked_fingerprints::{Convention, Error, Findings, Recipes};

const ENDBR64: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];

/// A binary with its symbols, and a stripped copy.
struct Binary {
    full: PathBuf,
    stripped: PathBuf,
    _folder: TempDir,
}

impl Binary {
    /// Compiles `programs/NAME.c`.
    fn compile(name: &str, flags: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let full = folder.path().join("full");
        let source = format!("{}/tests/hooks/programs/{name}.c", env!("CARGO_MANIFEST_DIR"));
        run(Command::new("cc").args(flags.split(' ')).arg(source).arg("-o").arg(&full));
        Self::strip(full, folder, &[])
    }

    fn strip(full: PathBuf, folder: TempDir, flags: &[&str]) -> Self {
        let stripped = folder.path().join("stripped");
        run(Command::new("strip").args(flags).arg(&full).arg("-o").arg(&stripped));
        Self { full, stripped, _folder: folder }
    }

    /// For each hook in the stripped copy, the name that the symbols give it and its convention.
    fn hooked(&self) -> Vec<(String, Convention)> {
        let findings = examine(&self.stripped);
        assert_ne!(findings.hooks, [], "{findings}");
        let functions = functions(&self.full, &self.stripped);
        let name = |offset| functions.iter().find(|it| it.1 == offset).expect("a function's start");
        findings.hooks.iter().map(|hook| (name(hook.offset).0.clone(), hook.convention)).collect()
    }

    /// Why the stripped copy's only library was refused.
    fn refusal(&self) -> String {
        let findings = examine(&self.stripped);
        assert_eq!((findings.hooks, findings.refusals.len()), (vec![], 1));
        findings.refusals[0].to_string()
    }
}

fn run(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

fn examine(path: &Path) -> Findings {
    Recipes::builtin().examine(&File::open(path).unwrap()).unwrap()
}

fn examine_bytes(bytes: &[u8]) -> Result<Findings, Error> {
    let mut file = tempfile::tempfile().unwrap();
    std::io::Write::write_all(&mut file, bytes).unwrap();
    Recipes::builtin().examine(&file)
}

/// The name of each function in `symbols_from`, and the offset in `path` of its first instruction
/// after any `endbr64`.
fn functions(symbols_from: &Path, path: &Path) -> Vec<(String, u64)> {
    let (symbols, bytes) = (fs::read(symbols_from).unwrap(), fs::read(path).unwrap());
    let [symbols, elf] =
        [&symbols, &bytes].map(|it| ElfFile64::<LittleEndian>::parse(&**it).unwrap());
    let text = elf.section_by_name(".text").unwrap();
    (symbols.symbols().chain(symbols.dynamic_symbols()))
        .filter(|symbol| symbol.kind() == SymbolKind::Text)
        .filter_map(|symbol| {
            let offset = text.file_range()?.0 + symbol.address().checked_sub(text.address())?;
            let skipped = if bytes.get(offset as usize..)?.starts_with(&ENDBR64) { 4 } else { 0 };
            Some((symbol.name().ok()?.to_owned(), offset + skipped))
        })
        .collect()
}

fn named(hooks: &[(&str, Convention)]) -> Vec<(String, Convention)> {
    hooks.iter().map(|&(name, convention)| (name.to_owned(), convention)).collect()
}
