//! AgentSight's `sslsniff`, on one process and a private library. Left alone, it traces everything.

use std::{
    fs::File,
    io::{BufRead, BufReader},
    process::{Child, ChildStderr, Command, Stdio},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};
use serde::Deserialize;
use tempfile::NamedTempFile;

use crate::{client::Client, lab::Lab};

pub struct Peer {
    child: Child,
    output: NamedTempFile,
    /// Kept open, so that a warning does not end it.
    _errors: BufReader<ChildStderr>,
}

#[derive(Deserialize)]
struct Line {
    function: String,
    #[serde(default)]
    buf_size: u64,
}

impl Peer {
    pub fn start(lab: &Lab, client: &Client) -> Result<Self> {
        let libraries = lab.peer.join("glibc/x86_64-conda-linux-gnu/sysroot/lib64");
        let output = NamedTempFile::new()?;
        let mut command = Command::new(libraries.join("ld-linux-x86-64.so.2"));
        command
            .arg("--library-path")
            .arg(format!("{}:/usr/lib/x86_64-linux-gnu", libraries.display()));
        command.arg(lab.peer.join("sslsniff")).args(["-p", &client.pid().to_string()]);
        command
            .args(["--no-openssl", "--no-gnutls", "--no-nss", "--binary-path"])
            .arg(lab.libssl());
        command.env("SSLSNIFF_READY", "1").stdout(output.reopen()?).stderr(Stdio::piped());
        let mut child = command.spawn()?;
        let mut errors = BufReader::new(child.stderr.take().context("the peer has no output")?);
        let mut said = String::new();
        while !said.contains("SSL_READY") {
            ensure!(errors.read_line(&mut said)? > 0, "the peer did not start: {said}");
        }
        Ok(Self { child, output, _errors: errors })
    }

    /// Stops it, and returns how many of the written bytes it printed.
    pub fn finish(mut self) -> Result<u64> {
        thread::sleep(Duration::from_millis(300));
        self.stop()?;
        let mut bytes = 0;
        for line in BufReader::new(File::open(self.output.path())?).split(b'\n') {
            let Ok(Line { function, buf_size }) = serde_json::from_slice(&line?) else { continue };
            bytes += if function.contains("WRITE") { buf_size } else { 0 };
        }
        Ok(bytes)
    }

    fn stop(&mut self) -> Result<()> {
        if self.child.try_wait()?.is_none() {
            kill_process(Pid::from_child(&self.child), Signal::INT)?;
            self.child.wait()?;
        }
        Ok(())
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.stop();
    }
}
