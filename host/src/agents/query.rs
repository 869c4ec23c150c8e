//! Runs a client for a moment in order to ask it something.

use std::io::{self, BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

const TIMEOUT: Duration = Duration::from_secs(15);

/// A running client, which is killed when this is dropped.
pub(super) struct Query {
    child: Child,
    lines: Receiver<String>,
    deadline: Instant,
}

impl Query {
    pub(super) fn start(command: &mut Command) -> io::Result<Self> {
        let mut child =
            command.stdout(Stdio::piped()).stderr(Stdio::null()).process_group(0).spawn()?;
        let (output, (sender, lines)) = (child.stdout.take(), mpsc::channel());
        thread::spawn(move || {
            let mut lines = BufReader::new(output?).lines().map_while(Result::ok);
            lines.try_for_each(|line| sender.send(line).ok())
        });
        Ok(Self { child, lines, deadline: Instant::now() + TIMEOUT })
    }

    pub(super) fn input(&mut self) -> Option<&mut ChildStdin> {
        self.child.stdin.as_mut()
    }

    pub(super) fn has_timed_out(&self) -> bool {
        Instant::now() >= self.deadline
    }

    /// Returns the lines of output, until the client exits or the time is up.
    pub(super) fn lines(&mut self) -> impl Iterator<Item = String> {
        std::iter::from_fn(|| {
            self.lines.recv_timeout(self.deadline.saturating_duration_since(Instant::now())).ok()
        })
    }
}

impl Drop for Query {
    fn drop(&mut self) {
        // An npm package's launcher runs the real program as a child, so the group is killed.
        if let Err(error) = kill_process_group(Pid::from_child(&self.child), Signal::KILL) {
            tracing::debug!("cannot stop the client: {error}");
        }
        self.child.wait().ok();
    }
}
