//! Ends the descendants of a program that have left its process group.
//!
//! They are found by a variable that they inherit. Adopting them as a subreaper would also find
//! those that clear their environment, but would leave zombies that look alive to the agent.

use std::collections::HashSet;
use std::fs;
use std::process::Command;

use jiff::Timestamp;
use rustix::process::{Pid, Signal, kill_process};

const VARIABLE: &str = "FUSEBOX_JOB";

/// Dropping this kills the processes. It finds none on a system without `/proc`.
pub(crate) struct Descendants {
    /// The variable and its value, as they appear in an environment.
    entry: String,
}

impl Descendants {
    pub(crate) fn of(command: &mut Command) -> Self {
        let id = format!("{}-{}", std::process::id(), Timestamp::now().as_nanosecond());
        command.env(VARIABLE, &id);
        Self { entry: format!("{VARIABLE}={id}") }
    }

    fn find(&self) -> impl Iterator<Item = Pid> {
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|process| {
            let pid = Pid::from_raw(process.file_name().to_str()?.parse().ok()?)?;
            let environment = fs::read(process.path().join("environ")).ok()?;
            environment
                .split(|&byte| byte == 0)
                .any(|entry| entry == self.entry.as_bytes())
                .then_some(pid)
        })
    }
}

impl Drop for Descendants {
    fn drop(&mut self) {
        // A process can start another one during a pass.
        let mut killed = HashSet::new();
        let mut kill = |&pid: &Pid| killed.insert(pid) && kill_process(pid, Signal::KILL).is_ok();
        while self.find().filter(&mut kill).count() > 0 {}
    }
}
