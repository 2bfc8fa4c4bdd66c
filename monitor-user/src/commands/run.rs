use std::{
    env,
    ffi::{CString, OsString},
    io,
    os::unix::process::ExitStatusExt,
    path::PathBuf,
    process::{Command, ExitCode, ExitStatus},
    time::{Duration, Instant},
};

use anyhow::Result;
use whoasked_output::{Tone, enforced};
use whoasked_record::{Event, Gap, GapKind, Sandbox, Time};
use whoasked_sensor::{Account, Cgroup, Launched, gate::Place};

use super::gate::GateArgs;
use super::options::{Caller, KnowledgeArgs, LimitArgs, PolicyArgs, StoreArgs, TicketArgs};
use crate::live::{Console, Monitor, local_sandbox};

/// Watch a command and all that it starts
///
/// The command keeps its terminal, signals and exit status. Under sudo, it runs as the caller.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    ticket: TicketArgs,
    #[command(flatten)]
    store: StoreArgs,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    knowledge: KnowledgeArgs,
    /// How long to go on watching processes that outlive the command [default: until they end]
    #[arg(long, value_name = "SECONDS")]
    linger: Option<u64>,
    #[command(flatten, next_help_heading = "Gate")]
    gate: GateArgs,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD", help_heading = None)]
    command: Vec<OsString>,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let ticket = self.ticket.load()?;
        let gate = self.gate.settings(&self.store, &self.limits, ticket.as_deref())?;
        let mut monitor = Monitor::start(self.policy.load()?, self.knowledge.load()?)?;
        let store = self.store.open(&self.limits)?;
        let armed = gate.map(|gate| monitor.arm(gate)).transpose()?;
        let cgroup = Cgroup::create()?;
        let sandbox =
            monitor.watch(cgroup.path(), Sandbox { ticket, ..self.sandbox()? }, &store)?;
        let mut console = Console::new(self.store.dir()?);
        if let Some(armed) = armed {
            let text = |path: PathBuf| path.to_string_lossy().into_owned();
            let (home, workspace) = (Caller::find().home, env::current_dir().ok());
            let workspace = workspace.map(text).filter(|folder| folder != "/");
            monitor.guard(sandbox, Place { home: home.map(text), workspace }, &mut console)?;
            console.say(Tone::Plain, &enforced(armed));
        }

        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]);
        let account = become_caller(&mut command)?;
        cgroup.enclose(&mut command, account)?;
        let mut launched = match Launched::spawn(&mut command) {
            Ok(launched) => launched,
            Err(error) => {
                monitor.end(sandbox, None, &mut console);
                return Ok(cannot_start(&self.command[0], &error));
            }
        };
        // Only now, so that the command does not inherit it.
        let _ = rustix::process::nice(-10);

        let status = loop {
            monitor.poll(&mut console)?;
            if let Some(status) = launched.tend()? {
                break status;
            }
        };
        let left = self.linger(&mut monitor, sandbox, &mut launched, &mut console)?;
        let detail = format!("the watch ended while {left} of its processes still ran");
        let gap = Gap { kind: GapKind::KernelEvents, detail, ..Gap::default() };
        monitor.end(sandbox, (left > 0).then_some(Event::Gap(gap)), &mut console);
        console.finish();
        drop((monitor, cgroup, store));
        Launched::echo_death(status);
        Ok(exit_code(status))
    }

    /// A daemon can wait until the agent has gone. Returns how many processes are left unwatched.
    fn linger(
        &self,
        monitor: &mut Monitor,
        sandbox: u32,
        launched: &mut Launched,
        console: &mut Console,
    ) -> Result<usize> {
        let (ended, mut has_said) = (Instant::now(), false);
        loop {
            let left = monitor.population(sandbox);
            let is_over = self.linger.is_some_and(|limit| ended.elapsed().as_secs() >= limit);
            if left == 0 || is_over || launched.is_interrupted() {
                return Ok(left);
            }
            if ended.elapsed() > Duration::from_secs(1) && !std::mem::replace(&mut has_said, true) {
                let text = format!("the command left {left} running: watching on (Ctrl-C to stop)");
                console.say(Tone::Caution, &text);
            }
            monitor.poll(console)?;
        }
    }

    fn sandbox(&self) -> Result<Sandbox> {
        let own_files = self.policy.policy.clone().into_iter().chain([self.store.dir()?]);
        let own_files = own_files.chain(self.ticket.ticket.clone());
        let words: Vec<_> = self.command.iter().map(|word| word.to_string_lossy()).collect();
        Ok(Sandbox {
            id: format!("run-{}-{}", Time::now().0.strftime("%Y%m%d-%H%M%S"), std::process::id()),
            subject: words.join(" "),
            ..local_sandbox(own_files)?
        })
    }
}

/// Under sudo, gives the command the caller's environment and returns the caller's account.
fn become_caller(command: &mut Command) -> Result<Option<Account>> {
    let Caller { uid, gid, name, home } = Caller::find();
    if uid == rustix::process::geteuid().as_raw() {
        return Ok(None);
    }
    for variable in ["SUDO_UID", "SUDO_GID", "SUDO_USER", "SUDO_HOME", "SUDO_COMMAND", "HOME"] {
        command.env_remove(variable);
    }
    command.envs(home.map(|home| ("HOME", home)));
    let mut groups = vec![gid];
    if let Some(name) = name {
        command.env("USER", &name).env("LOGNAME", &name);
        let listed = nix::unistd::getgrouplist(&CString::new(name)?, gid.into())?;
        groups = listed.into_iter().map(|group| group.as_raw()).collect();
    }
    Ok(Some(Account { uid, gid, groups }))
}

/// With the shell's exit codes.
fn cannot_start(program: &OsString, error: &io::Error) -> ExitCode {
    if error.kind() != io::ErrorKind::NotFound {
        eprintln!("whoasked: cannot run {program:?}: {error}");
        return ExitCode::from(126);
    }
    eprintln!(
        "whoasked: {program:?} was not found: sudo resets PATH, so try \
         `sudo env \"PATH=$PATH\" whoasked run ...`"
    );
    ExitCode::from(127)
}

fn exit_code(status: ExitStatus) -> ExitCode {
    ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}
