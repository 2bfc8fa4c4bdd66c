//! Holds a program and its arguments against the policy's command rules.

use whoasked_lineage::Program;
use whoasked_policy::{CommandRule, Place, Policy};
use whoasked_record::{Access, Exec, path::file_name};
use whoasked_touch::{Analysis, Touch};

use super::{Act, Witness};
use crate::{Action, kernel::installs_from_repositories, text::excerpt};

const MAX_SUBJECT_BYTES: usize = 400;
const MAX_TARGETS: usize = 32;
/// This many words tell one command of a program from another: `sudo systemctl restart`.
const TELLING_WORDS: usize = 3;

/// One program that a call names, or that the kernel saw start.
pub(crate) struct Invoked<'a> {
    pub program: &'a str,
    pub arguments: &'a [String],
    /// As the call wrote it.
    pub text: Option<&'a str>,
    /// If it runs a download: the URLs that this may be from.
    pub download: Option<Vec<&'a str>>,
    /// What its arguments say that it touches. It is called only once a rule's words fit.
    pub touches: Box<dyn Fn() -> Vec<&'a Touch> + 'a>,
}

impl<'a> Invoked<'a> {
    /// Each command of a call, and each wrapper around one.
    pub fn all_in(analysis: &'a Analysis) -> impl Iterator<Item = (Self, Witness<'static>)> {
        analysis.commands.iter().enumerate().flat_map(move |(index, command)| {
            let lines = command.wrappers.iter().chain([&command.argv]);
            let installs = !command.wrappers.is_empty() && installs(&command.argv);
            lines.filter_map(move |argv| {
                let (program, arguments) = argv.split_first()?;
                let is_innermost = std::ptr::eq(argv, &command.argv);
                let own = move |touch: &&Touch| touch.command == Some(index);
                let fetching = analysis.commands.iter().filter(|it| it.network);
                let download = || urls(fetching.flat_map(|it| &it.argv));
                let invoked = Self {
                    program,
                    arguments,
                    text: Some(command.text.trim()),
                    download: (is_innermost && command.runs_download).then(download),
                    touches: Box::new(move || analysis.touches.iter().filter(own).collect()),
                };
                let installs = installs && !is_innermost;
                Some((
                    invoked,
                    Witness { concealed: command.concealed, installs, ..Witness::default() },
                ))
            })
        })
    }

    pub fn acts<'p>(&self, policy: &'p Policy, place: &Place) -> Vec<Act<'p>> {
        policy.command_rules().filter_map(|rule| self.act(rule, place)).collect()
    }

    pub fn act<'p>(&self, rule: &'p CommandRule, place: &Place) -> Option<Act<'p>> {
        let urls = if rule.runs_download { self.download.as_deref()? } else { &[] };
        let gist = rule.gist(self.program, self.arguments)?;
        let writes = (self.touches)().into_iter().filter(|touch| touch.access == Access::Write);
        let targets = writes.filter(|it| !rule.has_aim() || rule.is_aimed_at(emptied(it), place));
        let targets: Vec<_> = targets.take(MAX_TARGETS).map(|it| emptied(it).to_owned()).collect();
        if rule.has_aim() && targets.is_empty() {
            return None;
        }
        let arguments = self.arguments.iter().map(String::as_str);
        let words: Vec<_> = [file_name(self.program)].into_iter().chain(arguments).collect();
        let subject = excerpt(&words.join(" "), MAX_SUBJECT_BYTES);
        let text = self.text.filter(|text| text.len() <= MAX_SUBJECT_BYTES && *text != subject);
        let mut spellings: Vec<_> = match rule.runs_download {
            true => urls.iter().map(|url| excerpt(url, MAX_SUBJECT_BYTES)).collect(),
            false => text.into_iter().chain([&*subject]).map(String::from).collect(),
        };
        let whole_spellings = spellings.len();
        let short = if gist.len() > 1 { &gist } else { &words[..words.len().min(TELLING_WORDS)] };
        if !rule.runs_download && !rule.has_aim() && short != words {
            spellings.push(excerpt(&short.join(" "), MAX_SUBJECT_BYTES));
        }
        Some(Act {
            action: Action::Run,
            subject,
            rule: &rule.name,
            level: rule.level,
            grantable: rule.grantable,
            spellings,
            whole_spellings,
            names: &rule.names,
            targets,
            program: Some(self.program.into()),
            is_unnamed: false,
        })
    }
}

pub(crate) fn urls<'a>(words: impl Iterator<Item = &'a String>) -> Vec<&'a str> {
    words.map(String::as_str).filter(|word| word.contains("://")).take(8).collect()
}

/// Whether the command that a wrapper such as `sudo` runs is the system's package manager.
pub(crate) fn installs(argv: &[String]) -> bool {
    let is_systems = |program: &&String| !program.contains('/') || program.starts_with("/usr/");
    argv.first().filter(is_systems).is_some_and(|program| {
        let exec = Exec { executable: program.clone(), argv: argv.into(), ..Exec::default() };
        installs_from_repositories(&Program::new(exec))
    })
}

/// `/*` stands for the folder that it empties. The `*` for the unknown part of `/$name` does not.
fn emptied(touch: &Touch) -> &str {
    let is_all = touch.is_glob && touch.spelled.trim_end_matches('/').ends_with('*');
    match touch.path.strip_suffix("/*").filter(|_| is_all) {
        Some("") => "/",
        folder => folder.unwrap_or(&touch.path),
    }
}
