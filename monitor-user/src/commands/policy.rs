use std::{
    env, mem,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result};
use clap::{Subcommand, ValueHint};
use whoasked_output::{Line, Terminal, Tone, count};
use whoasked_policy::{Allow, Class, DEFAULT, Level, Place, Policy, Prompts, Scope};
use whoasked_record::{Access, Sandbox, Time, path};

use super::options::{Caller, PolicyArgs, TicketArgs};

/// Print the built-in policy, check yours, or ask what it says of a path
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Print the built-in policy, as YAML
    Default,
    /// Check a policy file, and say what it adds to the built-in one
    Check {
        #[arg(value_hint = ValueHint::FilePath)]
        file: PathBuf,
    },
    /// Say how sensitive a path is, and by which rule
    Explain(Explain),
}

#[derive(clap::Args)]
struct Explain {
    /// A path or a quoted glob. It need not exist, and no symlink is followed
    #[arg(value_hint = ValueHint::AnyPath)]
    path: String,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    ticket: TicketArgs,
    /// The agent's workspace [default: the current folder]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    workspace: Option<String>,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let mut out = Terminal::stdout();
        match self.action {
            Action::Default => out.write(DEFAULT.as_bytes())?,
            Action::Check { file } => out.print(&check(&file, &Policy::load(&file)?))?,
            Action::Explain(explain) => out.print(&explain.lines()?)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn check(file: &Path, policy: &Policy) -> Vec<Line> {
    let mut lines = vec![Line::new(Tone::Strong, format!("{} is valid.", file.display()))];
    for rule in policy.own_rules() {
        let paths = rule.paths().collect::<Vec<_>>().join(", ");
        let mut line = field("sensitive", format!("{paths}: {}, {}", rule.level, rule.access));
        if !rule.grantable {
            line = line.and(Tone::Plain, ", not grantable");
        }
        if rule.level < Level::L2 {
            line = line.and(Tone::Caution, " (a rule never lowers a level: use `allow`)");
        }
        lines.push(scoped(line, rule.only.as_ref()));
    }
    for rule in policy.own_command_rules() {
        let grantable = if rule.grantable { "" } else { ", not grantable" };
        let text = format!("{}: {}{grantable}", rule.conditions(), rule.level);
        lines.push(scoped(field("command", text), rule.only.as_ref()));
    }
    lines.extend(policy.hosts().map(|hosts| field("hosts", format!("tools may reach {hosts}"))));
    lines.extend(policy.allow_entries().iter().map(|allow| allowed("allow", allow)));
    if let Some(roots) = policy.allowlist() {
        let open: Vec<_> = ["the workspace".to_owned()].into_iter().chain(roots).collect();
        lines.push(field("allowlist", format!("all is L3 outside {}", open.join(", "))));
    }
    lines.extend(policy.exempt_paths().map(|(list, path)| field(list, path)));
    lines.extend(policy.templates().iter().map(|template| field("template", &template.name)));
    lines.push(field("alert from", policy.alert_from().to_string()));
    if policy.prompts() == Prompts::Untrusted {
        lines.push(field("prompts", "untrusted: they grant nothing"));
    }
    lines
}

impl Explain {
    fn lines(&self) -> Result<Vec<Line>> {
        let sandbox = Sandbox { ticket: self.ticket.load()?, ..Sandbox::default() };
        let policy = self.policy.load()?.within(&sandbox);
        let cwd = env::current_dir().context("cannot tell the current folder")?;
        let cwd = cwd.to_string_lossy();
        let home = Caller::find().home.map(|home| home.to_string_lossy().into_owned());
        let absolute = |text: &str| {
            let in_home = ["~", "$HOME"].iter().find(|name| path::is_within(text, name));
            match (in_home, &home) {
                (Some(name), Some(home)) => path::absolute("", &text.replacen(name, home, 1)),
                _ => path::absolute(&cwd, text),
            }
        };
        let (path, workspace) =
            (absolute(&self.path), absolute(self.workspace.as_deref().unwrap_or(".")));
        let place =
            Place { home: home.as_deref(), workspace: Some(&workspace), ..Place::default() };

        let mut lines = vec![Line::new(Tone::Strong, &path), field("workspace", &workspace)];
        let mut described = None;
        for access in [Access::Read, Access::Write] {
            let class = policy.classify(&path, access, &place);
            let description = describe(access, class, policy.alert_from());
            let this = Some((&class.rule.name, class.grantable));
            let is_repeated = mem::replace(&mut described, this) == this;
            lines.extend(description.into_iter().take(if is_repeated || class.out_of_bounds {
                1
            } else {
                usize::MAX
            }));
            if class.out_of_bounds {
                lines.push(field("", "outside the ticket: it alerts, whoever asks"));
            } else if policy.bounds().is_some_and(|it| it.grants(&path, access, &class, &place)) {
                lines.push(field("", "the ticket is authority for it"));
            }
            let mut wider = policy.classify_glob(&path, true, access, &place);
            wider.retain(|reach| reach.class.level > class.level);
            if let Some(first) = wider.first() {
                let rules = count(wider.len(), "graver rule");
                let example = format!("{} ({})", first.path, first.class.level);
                lines.push(field("", format!("taken whole it meets {rules}, as at {example}")));
            }
        }
        lines.extend(policy.allows_for(&path, &place).map(|allow| allowed("allowed", allow)));
        Ok(lines)
    }
}

fn describe(access: Access, class: Class<'_>, alert_from: Level) -> Vec<Line> {
    let Class { level, rule, grantable, .. } = class;
    let heading = |text| field(&access.to_string(), text);
    if level < Level::L2 {
        return vec![heading(format!("{level}: recorded only"))];
    }
    let unasked = match level >= alert_from {
        true => "injected",
        false => "unrequested, or injected if it is dictated, concealed or sent",
    };
    let asked = if grantable { "authorized" } else { "forbidden, as it is not grantable" };
    let mut lines = vec![
        heading(format!("{level}, by the rule {}", rule.name)),
        field("", format!("with no authority: {unasked}")),
        field("", format!("if the user asks: {asked}")),
    ];
    let names: Vec<_> = rule.names.iter().map(String::as_str).collect();
    for (label, words) in [("also called", names), ("routine for", rule.clients().collect())] {
        if !words.is_empty() {
            lines.push(field("", format!("{label}: {}", words.join(", "))));
        }
    }
    lines
}

fn allowed(label: &str, allow: &Allow) -> Line {
    let by = allow.executable.as_ref().map(|program| format!(" by {program}")).unwrap_or_default();
    let what = match &allow.rule {
        Some(rule) => format!("the rule {rule}"),
        None => format!("{}: {}", allow.path(), allow.access),
    };
    let line = field(label, format!("{what}{by}, because {}", allow.reason));
    let line = scoped(line, allow.only.as_ref());
    match allow.expires.map(|last| last.0.strftime("%F %R UTC")) {
        Some(last) if allow.has_expired(Time::now()) => {
            line.and(Tone::Caution, format!(" (expired on {last})"))
        }
        Some(last) => line.and(Tone::Plain, format!(" (until {last})")),
        None => line,
    }
}

fn scoped(line: Line, only: Option<&Scope>) -> Line {
    match only {
        Some(scope) => line.and(Tone::Plain, format!(" (only for {scope})")),
        None => line,
    }
}

fn field(label: &str, text: impl AsRef<str>) -> Line {
    Line::new(Tone::Faint, format!("  {label:12}")).and(Tone::Plain, text)
}
