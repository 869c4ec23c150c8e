//! Runs another program in a process group of its own, which never outlives this process.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

use super::child::{input_file, wait_for};

/// Leads the group, and ends it when its input closes: even SIGKILL of this process does that.
const LEADER_SCRIPT: &str = "trap '' TERM INT HUP; read _; kill -KILL 0";
const GRACE: Duration = Duration::from_secs(3);
/// A daemon that left the group may keep the output open for ever.
const LAST_OUTPUT: Duration = Duration::from_millis(500);
const HEAD_BYTES: usize = 64 << 10;
const TAIL_BYTES: usize = 192 << 10;
const MAX_LOG_BYTES: usize = 32 << 20;

pub(crate) struct Job {
    child: Child,
    leader: GroupLeader,
    output: Arc<Mutex<Output>>,
    output_closed: mpsc::Receiver<()>,
}

struct GroupLeader(Child);

#[derive(Default)]
struct Output {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: usize,
}

impl Job {
    /// Both of its output streams are kept, within bounds, and also go to `log`.
    pub(crate) fn start(mut command: Command, input: &[u8], log: Option<File>) -> io::Result<Self> {
        let stdin = input_file(input)?;
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", LEADER_SCRIPT])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let leader = GroupLeader(shell.process_group(0).spawn()?);

        let (reader, writer) = io::pipe()?;
        command.stdin(stdin).stdout(writer.try_clone()?).stderr(writer);
        let child = command.process_group(leader.0.id().cast_signed()).spawn()?;
        drop(command);

        let (output, (closed, output_closed)) = (Arc::default(), mpsc::channel());
        let kept = Arc::clone(&output);
        thread::Builder::new().spawn(move || {
            collect(reader, &kept, log);
            drop(closed)
        })?;
        Ok(Self { child, leader, output, output_closed })
    }

    /// Returns `None` if it is still running after `patience`.
    pub(crate) fn wait(&mut self, timeout: Duration) -> io::Result<Option<ExitStatus>> {
        wait_for(&mut self.child, timeout)
    }

    /// Ends whatever is left of the group, and returns the start and the end of what it printed.
    pub(crate) fn end(mut self) -> io::Result<String> {
        self.leader.signal_group(Signal::TERM);
        self.wait(GRACE)?;
        self.leader.signal_group(Signal::KILL);
        // It may have left the group.
        self.child.kill()?;
        self.child.wait()?;
        self.output_closed.recv_timeout(LAST_OUTPUT).ok();
        Ok(std::mem::take(&mut *self.output.lock().unwrap_or_else(PoisonError::into_inner))
            .into_text())
    }
}

impl GroupLeader {
    /// Until the warden is waited for, no other group can have its id.
    fn signal_group(&self, signal: Signal) {
        kill_process_group(Pid::from_child(&self.0), signal).ok();
    }
}

impl Drop for GroupLeader {
    fn drop(&mut self) {
        self.signal_group(Signal::KILL);
        self.0.wait().ok();
    }
}

impl Output {
    fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(HEAD_BYTES - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
        self.total = self.total.saturating_add(bytes.len());
    }

    fn into_text(mut self) -> String {
        if self.total > HEAD_BYTES + TAIL_BYTES {
            self.head.extend("\n[…]\n".as_bytes());
        }
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).into_owned()
    }
}

fn collect(mut reader: impl Read, output: &Mutex<Output>, mut log: Option<File>) {
    let mut buffer = vec![0; 64 << 10];
    while let Some(bytes) =
        reader.read(&mut buffer).ok().filter(|&size| size > 0).and_then(|size| buffer.get(..size))
    {
        let mut output = output.lock().unwrap_or_else(PoisonError::into_inner);
        output.push(bytes);
        log.take_if(|log| output.total > MAX_LOG_BYTES || log.write_all(bytes).is_err());
    }
}
