use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use rustix::fs::{Mode, OFlags};
use whoasked_fingerprints::{Error, Findings, Recipes};

const NO_TLS: &str = "no known TLS library in this file. If it loads one, name that library \
    (`ldd` lists them); for another library, add a recipe with --recipes";

/// Show the TLS hook points in a binary, and how each was found
///
/// Exits 0 if every TLS library in it can be hooked, 1 if it has none or one was refused, and 2 on
/// an error.
#[derive(clap::Args)]
pub struct Args {
    /// An x86-64 executable or shared library. It is read, never run
    binary: PathBuf,
    /// How to print the result
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// A folder of recipes to use besides the built-in ones
    #[arg(long, value_name = "DIR", env = "WHOASKED_RECIPES")]
    recipes: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let mut recipes = Recipes::builtin();
        if let Some(folder) = &self.recipes {
            recipes.load_folder(folder)?;
        }
        let findings = self.examine(&recipes).with_context(|| format!("{:?}", self.binary))?;

        let mut out = io::stdout().lock();
        match self.format {
            Format::Json => writeln!(out, "{}", serde_json::to_string(&findings)?)?,
            Format::Text if findings == Findings::default() => writeln!(out, "{NO_TLS}")?,
            Format::Text => write!(out, "{findings}")?,
        }
        let complete = !findings.hooks.is_empty() && findings.refusals.is_empty();
        Ok(if complete { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn examine(&self, recipes: &Recipes) -> Result<Findings> {
        // Without NONBLOCK, opening a FIFO would wait for a writer.
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(&self.binary, flags, Mode::empty())?);
        match recipes.examine(&file) {
            Err(error @ Error::NotElf) => bail!(
                "{error}. For a script or an npm launcher, name its interpreter or the native \
                 binary that it starts"
            ),
            outcome => Ok(outcome?),
        }
    }
}
