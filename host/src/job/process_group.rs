//! Runs another program in its own process group, which never outlives this process.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;
use std::{mem, thread};

use rustix::process::{Pid, Signal, kill_process_group};

use super::child::{input_file, wait_for};

/// The script of the group's leader, which kills the group when its standard input closes.
///
/// That happens whenever this process ends, even if it is killed with SIGKILL.
const LEADER_SCRIPT: &str = "trap '' TERM INT HUP; read _; kill -KILL 0";
/// The time between SIGTERM and SIGKILL.
const GRACE_PERIOD: Duration = Duration::from_secs(3);
/// How long to wait for the last output. A daemon that left the group may never close the pipe.
const OUTPUT_TIMEOUT: Duration = Duration::from_millis(500);
const HEAD_BYTES: usize = 64 << 10;
const TAIL_BYTES: usize = 192 << 10;
const MAX_LOG_BYTES: usize = 32 << 20;

/// A running program and its descendants. Dropping a job kills them all.
pub(crate) struct Job {
    child: Child,
    leader: GroupLeader,
    output: Arc<Mutex<CapturedOutput>>,
    output_closed: mpsc::Receiver<()>,
}

struct GroupLeader(Child);

/// The start and the end of a program's output.
#[derive(Default)]
struct CapturedOutput {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total_bytes: usize,
}

impl Job {
    /// Starts a program with `input` as its standard input.
    ///
    /// Its standard output and standard error are captured together, and are also written to `log`.
    /// Both copies have a size limit.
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
        // The command owns the write ends of the pipe, which would keep the reader waiting.
        drop(command);

        let (output, (closed, output_closed)) = (Arc::default(), mpsc::channel());
        let shared_output = Arc::clone(&output);
        thread::Builder::new().spawn(move || {
            capture_output(reader, &shared_output, log);
            drop(closed)
        })?;
        Ok(Self { child, leader, output, output_closed })
    }

    /// Waits for the program to exit. Returns `None` if it is still running after `timeout`.
    pub(crate) fn wait(&mut self, timeout: Duration) -> io::Result<Option<ExitStatus>> {
        wait_for(&mut self.child, timeout)
    }

    /// Terminates the rest of the group, and returns the start and the end of its output.
    pub(crate) fn terminate(mut self) -> io::Result<String> {
        self.leader.signal_group(Signal::TERM);
        self.wait(GRACE_PERIOD)?;
        self.leader.signal_group(Signal::KILL);
        // The program may have moved to another process group.
        self.child.kill()?;
        self.child.wait()?;
        // The channel carries no message. It disconnects when the reader thread ends.
        self.output_closed.recv_timeout(OUTPUT_TIMEOUT).ok();
        let mut output = self.output.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(mem::take(&mut *output).into_text())
    }
}

impl GroupLeader {
    /// This cannot signal another group, because the id is not reused until the leader is reaped.
    fn signal_group(&self, signal: Signal) {
        if let Err(error) = kill_process_group(Pid::from_child(&self.0), signal) {
            tracing::debug!("cannot signal the process group: {error}");
        }
    }
}

impl Drop for GroupLeader {
    fn drop(&mut self) {
        self.signal_group(Signal::KILL);
        self.0.wait().ok();
    }
}

impl CapturedOutput {
    fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(HEAD_BYTES - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
        self.total_bytes = self.total_bytes.saturating_add(bytes.len());
    }

    fn into_text(mut self) -> String {
        if self.total_bytes > HEAD_BYTES + TAIL_BYTES {
            self.head.extend("\n[…]\n".as_bytes());
        }
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).into_owned()
    }
}

/// Copies everything from `reader` to `output`, and to `log` until that is full or fails.
fn capture_output(mut reader: impl Read, output: &Mutex<CapturedOutput>, mut log: Option<File>) {
    let mut buffer = vec![0; 64 << 10];
    while let Some(bytes) =
        reader.read(&mut buffer).ok().filter(|&size| size > 0).and_then(|size| buffer.get(..size))
    {
        let mut output = output.lock().unwrap_or_else(PoisonError::into_inner);
        output.push(bytes);
        log.take_if(|_| output.total_bytes > MAX_LOG_BYTES);
        if let Some(Err(error)) = log.as_mut().map(|log| log.write_all(bytes)) {
            tracing::warn!("cannot write a program's output to its log: {error}");
            log = None;
        }
    }
}
