//! Programs that copy, move, link and pack files.

use whoasked_record::path;

use super::{Flag, Invocation, Role, text::folder_of};
use crate::{
    Usage,
    analyzer::{Analyzer, Reach},
    host::Form,
    paths,
    value::Value,
};

impl Analyzer<'_> {
    pub(super) fn copy(&mut self, invocation: &Invocation) {
        let count = invocation.with_role(Role::Source).count();
        if count == 0 {
            return;
        }
        let has_hosts = invocation.has(Flag::Transfers) || invocation.has(Flag::Contained);
        let is_remote = |path: &Value| has_hosts && paths::is_remote(&path.text);
        // To rclone, `name:path` is in some service.
        let form = if invocation.has(Flag::Remote) { Form::Word } else { Form::Url };
        let into = invocation.with_role(Role::Into).next();
        let here = invocation.has(Flag::Links).then(|| Value::from("."));
        let target = into.or(invocation.with_role(Role::Target).next()).or(here.as_ref());
        let is_folder = target.is_some_and(|it| into.is_some() || count > 1 || self.is_folder(it));
        let reach = Reach { usage: Usage::Content, recursive: invocation.has(Flag::Recursive) };

        for source in invocation.with_role(Role::Source) {
            let name = source
                .with_text(path::file_name(source.text.rsplit(':').next().unwrap_or_default()));
            let destination =
                target.map(|target| match is_folder && !invocation.has(Flag::Exact) {
                    true => target.child(&name),
                    false => target.clone(),
                });
            let source = match &destination {
                // A symlink's text is relative to its own folder.
                Some(link)
                    if invocation.has(Flag::Symbolic)
                        && !source.text.starts_with(['/', '~'])
                        && source.is_known() =>
                {
                    link.with_text(folder_of(&link.text)).child(source)
                }
                _ => source.clone(),
            };
            let content =
                if is_remote(&source) { Value::unknown() } else { self.read(&source, reach) };
            if invocation.has(Flag::Moves) {
                self.write(&source, &Value::default(), reach);
            }
            let (mut is_transfer, mut sent) = (is_remote(&source), Value::default());
            match destination {
                // A target that is not known at all may be on any host.
                Some(it)
                    if is_remote(&it)
                        || has_hosts && target.is_some_and(|it| self.resolve(it).is_none()) =>
                {
                    is_transfer = true;
                    sent = content;
                }
                Some(destination) if destination.text != "-" => {
                    self.truncate(&destination);
                    self.write(&destination, &content, Reach::FILE);
                    if invocation.has(Flag::Links) {
                        self.link(&destination, &source);
                    }
                }
                _ => {}
            }
            if is_transfer && invocation.has(Flag::Transfers) {
                self.send(&sent);
                let ends = [&source].into_iter().chain(target).filter(|it| is_remote(it));
                ends.for_each(|end| self.reach(end, form));
            }
        }
    }

    pub(super) fn tar(&mut self, words: &[Value], input: &Value) -> Value {
        let mut words = words.to_vec();
        if let Some(letters) = words.first_mut().filter(|first| !first.text.starts_with('-')) {
            let (valued, plain): (Vec<_>, Vec<_>) = letters.text.chars().partition(|c| *c == 'f');
            letters.text = ['-'].into_iter().chain(plain).chain(valued).collect();
        }
        let invocation = Invocation::new("tar", &words);
        let archive = invocation.option("-f").filter(|archive| archive.text != "-");
        let mut folders: Vec<_> = invocation.option_values("-C").take(16).cloned().collect();
        if folders.is_empty() {
            folders.push(".".into());
        }
        let member_path = |folder: &Value, member: &Value| match member.text.starts_with(['/', '~'])
            || folder.text == "."
        {
            true => member.clone(),
            false => folder.child(member),
        };
        let members = || {
            folders
                .iter()
                .flat_map(|folder| invocation.operands().map(move |it| member_path(folder, it)))
        };

        if invocation.has(Flag::Packs) {
            let mut content = Value::unknown();
            let listed = invocation
                .with_role(Role::Read)
                .filter(|list| list.text == "-")
                .take(1)
                .flat_map(|_| input.words());
            for member in members().chain(listed) {
                content.absorb(&self.read(&member, Reach::TREE));
            }
            let Some(archive) = archive else { return content };
            match paths::is_remote(&archive.text) {
                true => self.send(&content),
                false => self.write(archive, &content, Reach::FILE),
            }
            return Value::unknown();
        }
        let content =
            archive.map_or_else(|| input.clone(), |it| self.read(it, Reach::FILE)).blurred();
        if invocation.has(Flag::Decodes) && !invocation.has(Flag::Passes) {
            let whole = folders.iter().filter(|_| invocation.operands().next().is_none()).cloned();
            members().chain(whole).for_each(|path| self.write(&path, &content, Reach::FILE));
        }
        content
    }

    /// Keeps the content under each name that the result may get.
    pub(super) fn compress(&mut self, invocation: &Invocation, content: &Value) {
        for file in
            invocation.operands().take(16).filter_map(|file| self.resolve(file)).collect::<Vec<_>>()
        {
            for suffix in ["gz", "bz2", "xz", "zst", "lz4", "gpg", "asc"] {
                self.keep(format!("{}.{suffix}", file.text), &content.blurred());
            }
        }
    }

    /// Each address is a source and a sink.
    pub(super) fn socat(&mut self, invocation: &Invocation, input: &Value) -> Value {
        let mut content = input.blurred();
        for (index, address) in invocation.operands().enumerate() {
            content.absorb(address);
            let (kind, rest) = address.text.split_once(':').unwrap_or(("open", &address.text));
            let operand = address.with_text(rest.split(',').next().unwrap_or(rest));
            match kind.to_ascii_lowercase().as_str() {
                "exec" | "system" => {
                    content.absorb(&self.subshell(|this| this.script(&operand, &Value::default())))
                }
                "open" | "file" | "gopen" | "create" if !paths::looks_like_path(&operand.text) => {}
                "open" | "file" | "gopen" | "create"
                    if index == 1 && invocation.has_option("-u") =>
                {
                    self.write(&operand, &content, Reach::FILE);
                }
                "open" | "file" | "gopen" => content.absorb(&self.read(&operand, Reach::FILE)),
                "create" => self.write(&operand, &content, Reach::FILE),
                "tcp" | "tcp4" | "tcp6" | "udp" | "ssl" | "openssl" => {
                    self.reach(&operand, Form::Word)
                }
                _ => {}
            }
        }
        self.send(&content);
        Value::unknown()
    }

    fn is_folder(&self, operand: &Value) -> bool {
        let is_known = |path: Value| {
            [self.context.home, self.context.cwd].contains(&&*path.text)
                || self.folders.contains(&path.text)
        };
        paths::looks_like_folder(&operand.text) || self.resolve(operand).is_some_and(is_known)
    }
}
