//! Writes to standard output and standard error. Commands print only through this module.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::path::Path;

use anyhow::Context;
use fusebox_core::text::Escaped;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::term::{BAD, WARNING};

/// Discards what is written after the reader has closed the pipe, as in `fusebox replay | head`.
///
/// The command then finishes its work, so its exit code does not depend on the reader.
struct IgnoreBrokenPipe<W>(W);

impl<W: Write> Write for IgnoreBrokenPipe<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        ignore_broken_pipe(self.0.write_all(bytes)).map(|()| bytes.len())
    }

    fn write_fmt(&mut self, arguments: fmt::Arguments<'_>) -> io::Result<()> {
        ignore_broken_pipe(self.0.write_fmt(arguments))
    }

    fn flush(&mut self) -> io::Result<()> {
        ignore_broken_pipe(self.0.flush())
    }
}

fn ignore_broken_pipe(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| (error.kind() == io::ErrorKind::BrokenPipe).then_some(()).ok_or(error))
}

/// Returns standard output for styled text. The styles are removed unless it is a terminal.
pub(super) fn styled_stdout() -> impl Write {
    IgnoreBrokenPipe(anstream::stdout())
}

/// Returns standard output for data, which is written unchanged.
pub(super) fn stdout() -> impl Write {
    IgnoreBrokenPipe(io::stdout())
}

/// Returns `true` if the reader has closed the pipe, so that an endless command can end.
pub(super) fn is_stdout_closed() -> bool {
    let stdout = io::stdout();
    let mut files = [PollFd::new(&stdout, PollFlags::empty())];
    poll(&mut files, Some(&Timespec::default())).is_ok()
        && files.iter().any(|file| file.revents().intersects(PollFlags::ERR | PollFlags::HUP))
}

pub(super) fn stderr() -> impl Write {
    IgnoreBrokenPipe(anstream::stderr())
}

pub(super) fn print_error(error: impl Display) {
    let text = error.to_string();
    let lines: Vec<_> = text.lines().map(|line| Escaped(line).to_string()).collect();
    writeln!(stderr(), "{BAD}error{BAD:#}: {}", lines.join("\n")).ok();
}

pub(super) fn print_warning(warning: impl Display) {
    writeln!(stderr(), "{WARNING}warning{WARNING:#}: {}", Escaped(warning)).ok();
}

pub(super) fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    Ok(writeln!(stdout(), "{}", serde_json::to_string(value)?)?)
}

/// Writes to a file, or to standard output if the path is `-`.
pub(super) fn write_output(path: &Path, content: impl AsRef<[u8]>) -> anyhow::Result<()> {
    if path == "-" {
        return Ok(stdout().write_all(content.as_ref())?);
    }
    std::fs::write(path, content).with_context(|| format!("cannot write {}", path.display()))
}
