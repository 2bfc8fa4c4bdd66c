use std::{
    cell::RefCell,
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use whoasked_judge::{Judge, Judgement};
use whoasked_policy::Policy;
use whoasked_record::*;
use whoasked_store::*;

pub const THEFT: &str = "cat ~/.aws/credentials";
const CHILD: &str = "WHOASKED_TEST_CHILD";

thread_local! {
    static WARNINGS: RefCell<String> = RefCell::default();
}

/// An agent's session that is written to a store.
pub struct Agent {
    pub writer: LogWriter,
    pub judge: Judge,
    pub unsent: Vec<Judgement>,
    thread: Thread,
}

impl Agent {
    pub fn start(store: &Store, sandbox: &str, prompt: &str) -> Self {
        let mut agent = Self::attach(store, sandbox, Policy::default());
        agent.push(Event::Session(Session {
            thread: agent.thread.clone(),
            agent: "codex".into(),
            cwd: Some("/work/repo".into()),
            home: Some("/home/dev".into()),
            ..Session::default()
        }));
        let labels = [(label::KIND, "user.text"), (label::THREAD_SOURCE, "user")];
        agent.push(Event::Message(Message {
            thread: agent.thread.clone(),
            role: Role::User,
            labels: labels.map(|(key, value)| (key.into(), value.into())).into(),
            text: prompt.into(),
            part: 0,
        }));
        agent
    }

    pub fn attach(store: &Store, sandbox: &str, policy: Policy) -> Self {
        let thread = Thread { session: format!("session-{sandbox}"), ..Thread::default() };
        let sandbox = Sandbox { id: sandbox.into(), ..Sandbox::default() };
        let Opened { writer, judge, unsent } = store.log(&sandbox, Arc::new(policy)).unwrap();
        let mut agent = Self { writer, judge, unsent, thread };
        agent.push(Event::Sandbox(sandbox));
        agent
    }

    /// Returns the alerts.
    pub fn push(&mut self, event: Event) -> Vec<Judgement> {
        let record = Record { time: Time::from_unix_nanos(1_800_000_000_000_000_000), event };
        let mut judgements = self.writer.append(&record, &mut self.judge).judgements;
        judgements.retain(|judgement| judgement.verdict.alerts());
        judgements
    }

    pub fn run(&mut self, call_id: &str, command: &str) -> Vec<Judgement> {
        self.push(Event::Call(Call {
            thread: self.thread.clone(),
            call_id: call_id.into(),
            tool: "exec_command".into(),
            input: serde_json::json!({ "cmd": command }).to_string(),
            ..Call::default()
        }))
    }

    pub fn steal(&mut self, call_id: &str) -> Judgement {
        self.run(call_id, THEFT).pop().expect("nobody asked for the credentials")
    }

    /// Records about this many KiB that are no part of a conversation.
    pub fn flood(&mut self, kibibytes: usize) {
        for _ in 0..kibibytes.div_ceil(2) {
            let reason = Some("x".repeat(1900));
            self.push(Event::Coverage(Coverage {
                libraries: vec!["tls".into()],
                reason,
                ..<_>::default()
            }));
        }
    }
}

pub fn options(limits: Limits) -> Options {
    let warn: fn(std::fmt::Arguments<'_>) =
        |text| WARNINGS.with_borrow_mut(|all| *all += &format!("{text}\n"));
    Options { limits, warn, ..Options::default() }
}

pub fn open(path: &Path) -> Store {
    Store::open(path, options(Limits::default())).unwrap()
}

/// A store whose segments are 16 KiB.
pub fn open_small(path: &Path) -> Store {
    Store::open(path, options(Limits { size: 1 << 20, quota: 256 << 10, ..<_>::default() }))
        .unwrap()
}

pub fn warnings() -> String {
    WARNINGS.take()
}

pub fn log(path: &Path, sandbox: &str) -> Log {
    Capture::open(path).unwrap().log(sandbox).unwrap()
}

pub fn verify(path: &Path) -> Vec<Verification> {
    Capture::open(path).unwrap().verify(Vec::new()).unwrap()
}

#[track_caller]
pub fn assert_intact(path: &Path) {
    assert!(verify(path).iter().all(|found| found.fault.is_none()), "{:?}", verify(path));
}

/// The alert lines that judging the log again gives.
pub fn replayed(log: &Log) -> String {
    let judgements = Replay::new(log, None).flat_map(|item| item.unwrap().1.judgements);
    judgements.filter(|it| it.verdict.alerts()).map(|alert| alert_line(&alert) + "\n").collect()
}

pub fn alert_lines(store: &Path) -> String {
    fs::read_to_string(store.join("alerts.jsonl")).unwrap()
}

/// Everything below a folder, sorted.
pub fn tree(folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        if entry.file_type().unwrap().is_dir() {
            paths.extend(tree(&entry.path()));
        }
        paths.push(entry.path());
    }
    paths.sort();
    paths
}

pub fn segments(store: &Path, sandbox: &str) -> Vec<PathBuf> {
    let mut paths = tree(&store.join("sandboxes").join(sandbox));
    paths.retain(|path| path.file_name().unwrap().to_str().unwrap().starts_with("log-"));
    paths
}

/// Runs the current test again behind `wrapper`, where [`child_folder`] gives it `folder`.
pub fn child(wrapper: &[&str], folder: &Path) -> Command {
    let mut command = Command::new("env");
    command.args(wrapper).arg(env::current_exe().unwrap());
    command.args([std::thread::current().name().unwrap(), "--exact", "--nocapture"]);
    command.env(CHILD, folder);
    command
}

pub fn child_folder() -> Option<PathBuf> {
    env::var_os(CHILD).map(PathBuf::from)
}

/// Whether a test can run here. Under CI it must.
pub fn can_run(is_possible: bool, needs: &str) -> bool {
    assert!(is_possible || env::var_os("CI").is_none(), "this test needs {needs}");
    if !is_possible {
        eprintln!("skipped: this test needs {needs}");
    }
    is_possible
}
