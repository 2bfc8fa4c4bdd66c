//! Starts a command inside a cgroup, and stands in for it towards the shell.

use std::{
    io::{self, Write},
    os::unix::process::{CommandExt, ExitStatusExt},
    process::{Command, ExitStatus},
};

use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU, SIGUSR1, SIGUSR2};
use rustix::{
    process::{Gid, Pid, Signal, Uid, WaitOptions, kill_process, waitpid},
    thread::{set_thread_groups, set_thread_res_gid, set_thread_res_uid},
};
use signal_hook::{
    iterator::{SignalsInfo, exfiltrator::WithRawSiginfo},
    low_level::emulate_default_handler,
};

use crate::Cgroup;

const FORWARDED: [i32; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];

/// Who a command runs as.
#[derive(Clone, Debug)]
pub struct Account {
    pub uid: u32,
    pub gid: u32,
    pub groups: Vec<u32>,
}

pub struct Launched {
    pid: Pid,
    signals: SignalsInfo<WithRawSiginfo>,
    status: Option<ExitStatus>,
}

impl Cgroup {
    /// Makes `command` enter the cgroup, and then become `account`, before it runs.
    #[allow(unsafe_code, reason = "only code between fork and exec can move a new process")]
    pub fn enclose(&self, command: &mut Command, account: Option<Account>) -> io::Result<()> {
        let door = self.door()?;
        let account = account.map(|Account { uid, gid, groups }| {
            let groups: Vec<_> = groups.into_iter().map(Gid::from_raw).collect();
            (Uid::from_raw(uid), Gid::from_raw(gid), groups)
        });
        let enter = move || {
            (&door).write_all(b"0")?;
            let Some((uid, gid, groups)) = &account else { return Ok(()) };
            set_thread_groups(groups)?;
            set_thread_res_gid(*gid, *gid, *gid)?;
            Ok(set_thread_res_uid(*uid, *uid, *uid)?)
        };
        // SAFETY: the closure makes system calls only. It allocates nothing and takes no lock.
        unsafe { command.pre_exec(enter) };
        Ok(())
    }
}

impl Launched {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let pid = Pid::from_child(&command.spawn()?);
        // Only now, so that the command inherits the dispositions that we were given.
        Ok(Self { pid, signals: SignalsInfo::new(FORWARDED)?, status: None })
    }

    /// Passes signals on, and returns the command's status once it has ended.
    pub fn tend(&mut self) -> io::Result<Option<ExitStatus>> {
        if self.status.is_some() {
            return Ok(self.status);
        }
        // What the terminal sends, the kernel sends to the command too.
        for sent in self.signals.pending().filter(|info| info.si_code != libc::SI_KERNEL) {
            if let Some(signal) = Signal::from_named_raw(sent.si_signo) {
                kill_process(self.pid, signal)?;
            }
        }
        let options = WaitOptions::NOHANG | WaitOptions::UNTRACED;
        let Some((_, status)) = waitpid(Some(self.pid), options)? else { return Ok(None) };
        match status.stopping_signal() {
            // The shell waits for us, and must see the job stop.
            Some(signal @ (SIGTSTP | SIGTTIN | SIGTTOU)) if owns_terminal() => {
                emulate_default_handler(signal)?;
            }
            Some(_) => {}
            None => self.status = Some(ExitStatus::from_raw(status.as_raw())),
        }
        Ok(self.status)
    }

    /// Whether a signal has come since the command ended, which can only be meant for us.
    pub fn is_interrupted(&mut self) -> bool {
        self.status.is_some() && self.signals.pending().next().is_some()
    }

    /// Ends this process by the signal that ended the command, if one did.
    pub fn echo_death(status: ExitStatus) {
        if let Some(signal) = status.signal() {
            // The core would be ours, with every session's plaintext in it.
            let _ = rustix::process::set_dumpable_behavior(
                rustix::process::DumpableBehavior::NotDumpable,
            );
            let _ = emulate_default_handler(signal);
        }
    }
}

/// Without a shell to continue us, stopping would only let the command blind the monitor.
fn owns_terminal() -> bool {
    let terminal = std::fs::File::open("/dev/tty");
    terminal.is_ok_and(|it| rustix::termios::tcgetpgrp(it) == Ok(rustix::process::getpgrp()))
}
