//! Helpers for giving a child process its input, and for waiting for it.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::process::{Child, ExitStatus};
use std::thread;
use std::time::{Duration, Instant};

/// Returns a file to use as standard input. Unlike a pipe, it cannot block if it is never read.
pub(crate) fn input_file(content: &[u8]) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(content)?;
    file.rewind()?;
    Ok(file)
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
