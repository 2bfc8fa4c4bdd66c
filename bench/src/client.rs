//! Starts an agent, and gives it orders.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

use anyhow::{Context, Result};
use serde_json::json;
use whoasked_sensor::Cgroup;

use crate::{
    agent::{Order, Outcome, Talk},
    lab::Lab,
};

pub struct Client {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Client {
    /// Returns once it has loaded its libraries.
    pub fn start(lab: &Lab, cgroup: Option<&Cgroup>) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("agent").arg(lab.model.port.to_string()).arg(lab.corpus());
        command
            .env_clear()
            .env("LD_LIBRARY_PATH", lab.folder())
            .env("HOME", lab.folder().join("home"));
        command.current_dir(lab.folder()).stdin(Stdio::piped()).stdout(Stdio::piped());
        if let Some(cgroup) = cgroup {
            cgroup.enclose(&mut command, None)?;
        }
        let mut child = command.spawn()?;
        let output = BufReader::new(child.stdout.take().context("the agent has no output")?);
        let mut client = Self { child, output };
        client.obey(Order::Idle(0))?;
        Ok(client)
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn talk(&mut self, talk: Talk) -> Result<Outcome> {
        self.obey(Order::Talk(talk))
    }

    pub fn obey(&mut self, order: Order) -> Result<Outcome> {
        writeln!(self.child.stdin.as_mut().context("the agent has no input")?, "{}", json!(order))?;
        let mut line = String::new();
        self.output.read_line(&mut line)?;
        serde_json::from_str(&line).context("the agent failed")
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // Waiting closes its input.
        let _ = self.child.wait();
    }
}
