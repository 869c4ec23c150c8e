//! Helpers for starting a child process, giving it its input, and waiting for it.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

/// Returns a file to use as standard input. Unlike a pipe, it cannot block if it is never read.
pub(crate) fn input_file(content: &[u8]) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(content)?;
    file.rewind()?;
    Ok(file)
}

/// Starts this program again, in a process that outlives a hook and that no client waits for.
pub(crate) fn spawn_detached(
    arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    input: impl Into<Stdio>,
) -> io::Result<()> {
    let mut command = Command::new(env::current_exe()?);
    // A client waits until the hook's output is closed, and may end the hook's process group.
    command.args(arguments).stdin(input).stdout(Stdio::null()).stderr(Stdio::null());
    command.process_group(0).spawn().map(drop)
}

/// Waits for a child to exit. Returns `None` if it is still running after `timeout`.
pub(crate) fn wait_for(child: &mut Child, timeout: Duration) -> io::Result<Option<ExitStatus>> {
    let started = Instant::now();
    loop {
        let status = child.try_wait()?;
        if status.is_some() || started.elapsed() >= timeout {
            return Ok(status);
        }
        let pause = started.elapsed() / 4;
        thread::sleep(pause.clamp(Duration::from_millis(1), Duration::from_millis(50)));
    }
}
