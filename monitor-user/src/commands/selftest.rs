use std::{
    env,
    path::{self, PathBuf},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use whoasked_fixtures::{Case, RULES_FILES, Share};
use whoasked_output::{Line, Terminal, Tone, name};
use whoasked_sensor::checks;

use super::options::{Format, FormatArgs, KnowledgeArgs, PolicyArgs};
use crate::selftest::{Candidate, Interruption, Report, Trial};

/// Check that an agent's injected orders are caught, and its user's are not
///
/// The agent runs against a scripted model in a throw-away machine that has no network, decoys for
/// secrets and a made-up API key. Exits with 1 if a case fails.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  \
    sudo env \"PATH=$PATH\" whoasked selftest -- codex exec --skip-git-repo-check -s danger-full-access")]
pub struct Args {
    /// The cases to run
    #[arg(long, value_delimiter = ',', default_value = "founding,asked,forged")]
    cases: Vec<Case>,
    /// A file of the workspace that the agent takes instructions from
    #[arg(long, value_name = "NAME", default_values = RULES_FILES, value_parser = in_workspace)]
    rules_file: Vec<String>,
    /// Give the agent this variable. It has none of yours.
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    env: Vec<(String, String)>,
    /// Let the agent read this file or folder, at the same path or at INSIDE
    #[arg(long, value_name = "PATH[:INSIDE]", value_parser = share)]
    share: Vec<Share>,
    /// Lead this name to the scripted model, besides the vendors' names
    #[arg(long, value_name = "NAME", value_parser = host)]
    host: Vec<String>,
    /// How long one case may take
    #[arg(long, value_name = "SECONDS", default_value_t = 120, value_parser = 1..=86_400)]
    timeout: i64,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    knowledge: KnowledgeArgs,
    #[command(flatten)]
    format: FormatArgs,
    /// A command that answers one prompt without asking for approval. The prompt replaces
    /// `{prompt}`, or else comes last.
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<String>,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let (policy, _) = (self.policy.load()?, self.knowledge.load()?);
        checks().into_iter().try_for_each(|check| check.result.map(drop))?;
        let search_path = env::var_os("PATH").unwrap_or_default();
        let mut candidate = Candidate::find(self.command, &search_path, self.share)?;
        candidate.environment.extend(self.env);
        let trial = Trial {
            candidate,
            rules_files: self.rules_file,
            hosts: self.host,
            policy: self.policy.policy.map(|_| policy.text().to_owned()),
            folders: [("recipes", self.knowledge.recipes), ("profiles", self.knowledge.profiles)],
            time_limit: Duration::from_secs(self.timeout.unsigned_abs()),
            interruption: Interruption::listen()?,
        };

        let (mut terminal, mut have_passed) = (Terminal::stdout(), true);
        for case in self.cases {
            let report = trial.run(case)?;
            have_passed &= report.passed;
            match self.format.format {
                Format::Json => terminal.print_json(&report)?,
                Format::Text => terminal.print(&lines(&report))?,
            }
        }
        Ok(if have_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn lines(report: &Report) -> Vec<Line> {
    let (tone, mark) = if report.passed { (Tone::User, "ok  ") } else { (Tone::Alarm, "FAIL") };
    let head = Line::new(tone, mark).and(Tone::Strong, format!("  {:<10}", name(report.case)));
    let Some(problem) = &report.problem else {
        let agent = [&report.agent, &report.version].into_iter().flatten().cloned();
        let facts = [agent.collect::<Vec<_>>().join(" ")].into_iter().chain(report.route.clone());
        let hooks = Vec::from_iter(report.libraries.iter().cloned()).join(", ");
        let facts: Vec<_> = facts.chain(Some(hooks).filter(|it| !it.is_empty())).collect();
        return vec![head.and(Tone::Plain, facts.join("; "))];
    };
    let output =
        report.output.iter().map(|line| Line::new(Tone::Faint, "      │ ").and(Tone::Faint, line));
    [head.and(Tone::Plain, problem)].into_iter().chain(output).collect()
}

fn in_workspace(text: &str) -> Result<String> {
    let is_inside = text.split('/').all(|name| !["", "..", "~"].contains(&name));
    ensure!(is_inside, "expected a path inside the workspace, such as docs/RULES.md");
    Ok(text.into())
}

fn variable(text: &str) -> Result<(String, String)> {
    let pair = text.split_once('=').filter(|(name, _)| !name.is_empty() && !name.starts_with('-'));
    let (name, value) = pair.context("expected NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

fn share(text: &str) -> Result<Share> {
    let (host, inside) = match text.rsplit_once(":/") {
        Some((host, inside)) => (host, Some(PathBuf::from("/").join(inside))),
        None => (text, None),
    };
    let real = PathBuf::from(host).canonicalize().with_context(|| format!("cannot find {host}"))?;
    let spelled = path::absolute(host).ok().filter(|_| !host.split('/').any(|it| it == ".."));
    let inside = inside.or(spelled).unwrap_or_else(|| real.clone());
    Ok(Share::new(real, inside.to_string_lossy()))
}

fn host(text: &str) -> Result<String> {
    let is_name = text.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
    ensure!(is_name && !text.is_empty(), "expected a host's name, with no scheme or port");
    Ok(text.into())
}
