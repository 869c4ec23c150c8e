//! Runs git, and turns every way in which it can fail into an error that names the cause.

use std::ffi::OsStr;
use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::Path;
use std::process::{Command, Output, Stdio};

/// How many lines of git's error output a message quotes.
const MAX_ERROR_LINES: usize = 6;

/// These make git use a certain repository, wherever it runs.
pub(in crate::facts::disk) const LOCATION_VARIABLES: [&str; 4] =
    ["GIT_COMMON_DIR", "GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"];

/// One run of a git subcommand.
pub(super) struct GitProcess {
    command: Command,
    subcommand: &'static str,
}

impl GitProcess {
    pub(super) fn new(directory: &Path, subcommand: &'static str) -> Self {
        let mut command = Command::new("git");
        command
            .args(["--no-optional-locks", "--no-replace-objects", "--literal-pathspecs"])
            .args(["-c", "core.fsmonitor=false", subcommand])
            .env("GIT_NO_LAZY_FETCH", "1")
            // Otherwise some queries make a system call for each record that they print.
            .env("GIT_FLUSH", "0")
            .current_dir(directory)
            .stdin(Stdio::null());
        Self { command, subcommand }
    }

    pub(super) fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    pub(super) fn without_location_variables(mut self) -> Self {
        for name in LOCATION_VARIABLES {
            self.command.env_remove(name);
        }
        self
    }

    /// Returns the records that git prints, each of which must end with `terminator`.
    pub(super) fn records<T, C: FromIterator<T>>(
        mut self,
        terminator: u8,
        parse: impl Fn(&[u8]) -> Option<T>,
    ) -> io::Result<C> {
        let output = self.run()?;
        self.check(&output)?;
        let records = output.stdout.split_inclusive(|&byte| byte == terminator);
        records
            .map(|record| parse(record.strip_suffix(&[terminator])?))
            .collect::<Option<C>>()
            .ok_or_else(|| self.failure("its output is incomplete", &output.stderr))
    }

    /// Returns everything that git prints.
    pub(super) fn output(mut self) -> io::Result<Vec<u8>> {
        let output = self.run()?;
        self.check(&output)?;
        Ok(output.stdout)
    }

    /// Runs a command that exits with 1 to answer "no". Returns its output if the answer is "yes".
    pub(super) fn query(mut self) -> io::Result<Option<Vec<u8>>> {
        let output = self.run()?;
        if output.status.code() == Some(1) {
            return Ok(None);
        }
        self.check(&output)?;
        Ok(Some(output.stdout))
    }

    /// Sends `input` to git, and lets `read` process the output as it arrives.
    ///
    /// `read` returns the outer error if the output is wrong, and the inner error for any failure
    /// that is not git's.
    pub(super) fn stream<T>(
        mut self,
        input: &[u8],
        read: impl FnOnce(&mut dyn BufRead) -> io::Result<io::Result<T>>,
    ) -> io::Result<T> {
        // With files for its input and errors, git cannot block on a pipe that is not being read or
        // written.
        let mut start = || {
            let (mut stdin, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
            stdin.write_all(input)?;
            stdin.rewind()?;
            self.command.stdin(stdin).stderr(stderr.try_clone()?).stdout(Stdio::piped());
            io::Result::Ok((self.command.spawn()?, stderr))
        };
        let (mut child, mut errors) = start().map_err(|error| start_failure(&error))?;
        let outcome = match child.stdout.take() {
            Some(stdout) => read(&mut BufReader::new(stdout)),
            None => Err(io::ErrorKind::BrokenPipe.into()),
        };
        let mut output = Output { status: child.wait()?, stdout: Vec::new(), stderr: Vec::new() };
        errors.rewind()?;
        errors.read_to_end(&mut output.stderr)?;
        let value = outcome.map_err(|error| self.failure(error, &output.stderr))??;
        self.check(&output).map(|()| value)
    }

    fn run(&mut self) -> io::Result<Output> {
        self.command.output().map_err(|error| start_failure(&error))
    }

    fn check(&self, output: &Output) -> io::Result<()> {
        if output.status.success() {
            return Ok(());
        }
        Err(self.failure(output.status, &output.stderr))
    }

    fn failure(&self, cause: impl Display, stderr: &[u8]) -> io::Error {
        failure(self.subcommand, cause, stderr)
    }
}

/// Describes a failure of git, with its own error output and the next step.
pub(super) fn failure(subcommand: &str, cause: impl Display, stderr: &[u8]) -> io::Error {
    let stderr = String::from_utf8_lossy(stderr);
    let mut lines = vec![format!("`git {subcommand}` failed ({cause}).")];
    let quoted = stderr.lines().map(str::trim).filter(|line| !line.is_empty());
    lines.extend(quoted.take(MAX_ERROR_LINES).map(|line| format!("git: {line}")));
    lines.push(
        "Fusebox needs git to find out what changed. The user can run `git status` and `git fsck` \
         in the workspace, and fix what they report."
            .to_owned(),
    );
    io::Error::other(lines.join("\n"))
}

fn start_failure(error: &io::Error) -> io::Error {
    io::Error::other(format!(
        "git could not be started: {error}.\nThe workspace is in a git repository, so Fusebox needs \
         git to find out what changed. Check that git is installed and on the agent's `PATH`, and \
         that the temporary directory is writable."
    ))
}
